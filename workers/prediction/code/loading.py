"""From a build to one simplified module of IR, and from that to `Code`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workers.build.builder import Build, Builder, BuildError
from workers.build.families import Language
from workers.build.recipe import Role, reachable
from workers.errors import InputError
from workers.llvm.emit import gives_ir
from workers.llvm.library import library_of
from workers.llvm.reader import Reader, Unit
from workers.prediction.code.lowering import Lowering
from workers.prediction.code.model import Code
from workers.process.attempt import Attempt

_HERE = Path(__file__).parent
_OPTIONS = (
    *("-c", "-emit-llvm", "-O2", "-Xclang", "-disable-llvm-passes", "-g", "-fno-lto"),
    *("-fno-discard-value-names", "-fno-openmp", "-fno-sanitize=all", "-U_FORTIFY_SOURCE"),
    *("-Wno-error=implicit-function-declaration", "-Wno-error=implicit-int"),
)
# No instcombine, and no pass over loops: they would hide the source's own formulas.
_TIDY = "function(sroa,early-cse,instsimplify,simplifycfg)"
_PASSES = f"{_TIDY},cgscc(inline,{_TIDY}),globaldce"


@dataclass(frozen=True)
class Bitcode:
    """A whole program, linked and simplified."""

    digest: str
    clang: str
    root: str
    """Where the sources stood when it was made."""
    shown_from: str = "."
    """The folder, under the root, to which the names of files are relative."""


def make_bitcode(build: Build, attempt: Attempt) -> Bitcode:
    builder = Builder(build, attempt)
    steps = builder.recipe.steps
    linked = reachable(builder.executables[:1], {i: set(s.inputs) for i, s in enumerate(steps)})
    objects = [index for index in builder.recipe.having(Role.OBJECT) if index in linked]
    readable = [index for index in objects if gives_ir(builder, index)]
    if not readable:
        raise InputError("no source is C or C++", "predictions are only for those two languages")
    clang = build.toolchain.compiler(steps[readable[0]].language).real_path
    forced = ("-include", str(_HERE / "whole_strings.h"))
    with Reader(library_of(clang)) as reader:
        units = []
        for index in readable:
            try:
                content = builder.translate(index, [*_OPTIONS, *forced])
            except BuildError:
                problem = f"{steps[index].name} does not compile"
                raise InputError(problem, "the compiler says:", log=attempt.last_log) from None
            units.append(reader.read(content, steps[index].name, trusted=True))
        units.append(reader.read(_constants(builder, readable), "constants.c", trusted=True))
        unit = reader.link(units)
        unit.run_passes(_PASSES)
        digest = attempt.artifacts.keep(unit.bitcode())
    folder = "." if len(steps) != len(objects) + 1 else steps[-1].directory
    return Bitcode(digest, clang, builder.recipe.root, folder)


def _constants(builder: Builder, objects: list[int]) -> bytes:
    """Compiled with the flags of the first file that can find mpi.h."""
    for index in objects:
        language = "c++" if builder.recipe.steps[index].language == Language.CXX else "c"
        text = (_HERE / "constants.c").read_bytes()
        try:
            return builder.translate(index, [*_OPTIONS, "-g0", "-x", language], text)
        except BuildError:
            continue
    raise InputError("no file of the program can include mpi.h", "is it an MPI program?")


@contextmanager
def opened(bitcode: Bitcode, attempt: Attempt) -> Iterator[tuple[Unit, Lowering]]:
    def source_name(path: str) -> str | None:
        if not Path(path).is_relative_to(bitcode.root):
            return None
        return os.path.relpath(path, Path(bitcode.root, bitcode.shown_from))

    with Reader(library_of(bitcode.clang)) as reader:
        unit = reader.read(attempt.artifacts.read(bitcode.digest), "the program", trusted=True)
        yield unit, Lowering(unit, source_name)


def load_code(bitcode: Bitcode, attempt: Attempt) -> Code:
    with opened(bitcode, attempt) as (_, lowering):
        return lowering.code()
