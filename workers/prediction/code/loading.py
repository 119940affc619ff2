"""Compiles and links a program into one simplified LLVM module, and loads that as `Code`."""

import functools
import os
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from workers.build.builder import Build, Builder, BuildError
from workers.build.families import Language
from workers.build.parallel import for_each_object
from workers.build.recipe import Role, Step
from workers.errors import InputError
from workers.graphs import reachable
from workers.llvm.emit import gives_ir
from workers.llvm.flags import EMIT
from workers.llvm.library import library_of
from workers.llvm.reader import Reader, Unit
from workers.prediction.code.fortran import CONSTANTS, emitting_ir, has_flang
from workers.prediction.code.lowering import Lowering
from workers.prediction.code.model import Code, Place
from workers.prediction.code.openmp import DEFINED, is_threaded, parallel_lines
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt

_HERE = Path(__file__).parent
_OPTIONS = (
    *("-c", *EMIT, "-O2", "-g"),
    *("-fno-discard-value-names", "-fno-openmp", "-fno-sanitize=all", "-U_FORTIFY_SOURCE"),
    *("-Wno-error=implicit-function-declaration", "-Wno-error=implicit-int", "-D__NO_CTYPE"),
)
_OWN_HEADERS = ("-idirafter", str(_HERE))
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
    in_fortran = [index for index in readable if index not in in_c]
    flang = emitting_ir(build, attempt)
    threaded = {index for index in readable if is_threaded(steps[index], build)}
    translate = functools.partial(_translated, threaded=threaded)
    translated = for_each_object(build, in_c, translate, attempt)
    translated |= for_each_object(flang, in_fortran, translate, attempt)
    with Reader(library_of(clang)) as reader:
        units = [reader.read(translated[i].ir, steps[i].name, trusted=True) for i in readable]
        probes = [_constants(builder, in_c), _constants(Builder(flang, attempt), in_fortran)]
        if not any(probes):
            raise InputError("no file of the program can include mpi.h", "is it an MPI program?")
        units += [reader.read(each, "MPI's constants", trusted=True) for each in probes if each]
        unit = reader.link(units)
        unit.run_passes(_PASSES)
        digest = attempt.artifacts.keep(unit.bitcode())
    # Listed sources are linked from the user's own folder; a build's names start at its root.
    folder = steps[-1].directory if is_listed else "."
    parallel = tuple(sorted({line for each in translated.values() for line in each.parallel}))
    return Bitcode(digest, clang, builder.recipe.root, folder, parallel)


class _Translated(NamedTuple):
    ir: bytes
    parallel: list[tuple[str, int, bool]]


def _translated(builder: Builder, index: int, threaded: Container[int]) -> _Translated:
    step, forced = builder.recipe.steps[index], ("-include", str(_HERE / "whole_strings.h"))
    try:
        if _is_fortran(step):
            ir = builder.cache.files.read(builder.product(index))
        else:
            openmp = (DEFINED, *_OWN_HEADERS) if index in threaded else ()
            ir = builder.translate(index, [*_OPTIONS, *forced, *openmp])
        return _Translated(ir, _parallel_lines(builder, index) if index in threaded else [])
    except BuildError as error:
        name = Path(step.name).name if os.path.isabs(step.name) else step.name
        if "module 'mpi_f08'" in error.log:
            problem = f"{name} uses `mpi_f08`, which flang cannot read here"
            raise UnreadableError(problem, "use `mpi`") from None
        problem = f"{name} does not compile"
        raise UnreadableError(problem, "the compiler says:", log=error.log) from None


def _parallel_lines(builder: Builder, index: int) -> list[tuple[str, int, bool]]:
    more = ["-fopenmp"] if _is_fortran(builder.recipe.steps[index]) else _OWN_HEADERS
    text = builder.translate(index, ["-E", *more]).decode(errors="replace")
    return [
        (os.path.join(builder.recipe.root, builder.source_name(index, file)), line, is_loop)
        for file, line, is_loop in parallel_lines(text)
    ]


def _constants(builder: Builder, objects: list[int]) -> bytes | None:
    """Compile the probe for MPI's constants, with the flags of the first file that finds MPI."""
    for index in objects:
        language = builder.recipe.steps[index].language
        options = [*_OPTIONS, "-g0", "-x", "c++" if language == Language.CXX else "c"]
        text = (_HERE / "constants.c").read_bytes()
        if language == Language.FORTRAN:
            options, text = ["-c", "-ffree-form", "-x", "f95-cpp-input"], CONSTANTS.encode()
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
