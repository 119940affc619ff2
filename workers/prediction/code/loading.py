"""Compiles and links a program into one simplified LLVM module, and loads that as `Code`."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from workers.build.builder import Build, Builder, BuildError
from workers.build.families import Language
from workers.build.flags import Flags
from workers.build.recipe import Role, Step
from workers.errors import InputError
from workers.graphs import reachable
from workers.llvm.emit import gives_ir
from workers.llvm.flags import EMIT
from workers.llvm.library import library_of
from workers.llvm.reader import Reader, Unit
from workers.prediction.code.fortran import CONSTANTS, has_flang
from workers.prediction.code.lowering import Lowering
from workers.prediction.code.model import Code, Place
from workers.prediction.code.openmp import parallel_lines
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt

_HERE = Path(__file__).parent
_OPTIONS = (
    *("-c", *EMIT, "-O2", "-g"),
    *("-fno-discard-value-names", "-fno-openmp", "-fno-sanitize=all", "-U_FORTIFY_SOURCE"),
    *("-Wno-error=implicit-function-declaration", "-Wno-error=implicit-int", "-D__NO_CTYPE"),
)
_FLANG = ("-c", "-emit-llvm", "-O0", "-g", "-fno-lto")
# No instcombine, and no pass over loops: they would hide the source's own formulas.
_TIDY = "function(sroa,early-cse,instsimplify,simplifycfg)"
_PASSES = f"{_TIDY},cgscc(inline,{_TIDY}),globaldce"


class UnreadableError(InputError):
    """There is no IR for the program, though another compiler may build it."""


@dataclass(frozen=True)
class Bitcode:
    """A whole program, linked and simplified."""

    digest: str
    clang: str
    root: str
    """Where the sources stood when it was made."""
    shown_from: str = "."
    """The folder, under the root, to which the names of files are relative."""
    parallel: tuple[tuple[str, int, bool], ...] = ()
    """The lines under an OpenMP directive, as `parallel_lines` gives them."""

    def source_name(self, path: str) -> str | None:
        """Respell a source's path for the user, or return None for a system header."""
        if not Path(path).is_relative_to(self.root):
            return None
        return os.path.relpath(path, Path(self.root, self.shown_from))


def readable_objects(builder: Builder) -> list[int]:
    """The steps that compile the executable's C, C++ and Fortran."""
    steps = builder.recipe.steps
    linked = set(reachable(builder.executables[:1], lambda i: steps[i].inputs))
    own = (i for i in builder.recipe.having(Role.OBJECT) if i in linked)
    return [i for i in own if _is_fortran(steps[i]) or gives_ir(builder, i)]


def _is_fortran(step: Step) -> bool:
    return step.language == Language.FORTRAN and not step.compiler


def make_bitcode(build: Build, is_listed: bool, attempt: Attempt) -> Bitcode:
    builder = Builder(build, attempt)
    steps = builder.recipe.steps
    readable = readable_objects(builder)
    if not readable:
        raise InputError("no source is C, C++ or Fortran", "predictions are only for those")
    if any(map(_is_fortran, (steps[each] for each in readable))) and not has_flang(build):
        raise UnreadableError(
            "Fortran is read with flang 19 or later, and none was found", "install it"
        )
    clang = build.toolchain.compiler(Language.C).real_path
    in_c = [index for index in readable if not _is_fortran(steps[index])]
    with Reader(library_of(clang)) as reader:
        units = [
            reader.read(_ir(builder, i, attempt), steps[i].name, trusted=True) for i in readable
        ]
        probes = [_constants(builder, in_c), _constants(builder, sorted({*readable} - {*in_c}))]
        if not any(probes):
            raise InputError("no file of the program can include mpi.h", "is it an MPI program?")
        units += [reader.read(each, "MPI's constants", trusted=True) for each in probes if each]
        unit = reader.link(units)
        unit.run_passes(_PASSES)
        digest = attempt.artifacts.keep(unit.bitcode())
    # Listed sources are linked from the user's own folder; a build's names start at its root.
    folder = steps[-1].directory if is_listed else "."
    parallel = {each for index in in_c for each in _parallel_lines(builder, index, build.flags)}
    return Bitcode(digest, clang, builder.recipe.root, folder, tuple(sorted(parallel)))


def _ir(builder: Builder, index: int, attempt: Attempt) -> bytes:
    step, forced = builder.recipe.steps[index], ("-include", str(_HERE / "whole_strings.h"))
    try:
        return builder.translate(index, _FLANG if _is_fortran(step) else [*_OPTIONS, *forced])
    except BuildError:
        if "module 'mpi_f08'" in attempt.last_log:
            problem = f"{step.name} uses `mpi_f08`, which flang cannot read here"
            raise UnreadableError(problem, "use `mpi`") from None
        problem = f"{step.name} does not compile"
        raise UnreadableError(problem, "the compiler says:", log=attempt.last_log) from None


def _parallel_lines(builder: Builder, index: int, flags: Flags) -> Iterator[tuple[str, int, bool]]:
    if any(
        re.match("-[fq]openmp($|=)", e) for e in (*builder.recipe.steps[index].words, *flags.added)
    ):
        text = builder.translate(index, ["-E", "-idirafter", str(_HERE)]).decode(errors="replace")
        for file, line, is_loop in parallel_lines(text):
            yield os.path.join(builder.recipe.root, builder.source_name(index, file)), line, is_loop


def _constants(builder: Builder, objects: list[int]) -> bytes | None:
    """Compile the probe for MPI's constants, with the flags of the first file that finds MPI."""
    for index in objects:
        language = builder.recipe.steps[index].language
        options = [*_OPTIONS, "-g0", "-x", "c++" if language == Language.CXX else "c"]
        text = (_HERE / "constants.c").read_bytes()
        if language == Language.FORTRAN:
            options, text = [*_FLANG, "-ffree-form", "-x", "f95-cpp-input"], CONSTANTS.encode()
        with suppress(BuildError):
            return builder.translate(index, options, text)
    return None


@contextmanager
def opened(bitcode: Bitcode, artifacts: Path) -> Iterator[tuple[Unit, Lowering]]:
    with Reader(library_of(bitcode.clang)) as reader:
        unit = reader.read(Artifacts(artifacts).read(bitcode.digest), "the program", trusted=True)
        yield unit, Lowering(unit, bitcode.source_name)


@functools.lru_cache(maxsize=2)
def load_code(bitcode: Bitcode, artifacts: Path) -> Code:
    with opened(bitcode, artifacts) as (_, lowering):
        return code_of(bitcode, lowering)


def code_of(bitcode: Bitcode, lowering: Lowering) -> Code:
    parallel = {
        Place(bitcode.source_name(f) or f, n): is_loop for f, n, is_loop in bitcode.parallel
    }
    return replace(lowering.code(), parallel=parallel)
