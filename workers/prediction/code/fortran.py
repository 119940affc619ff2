"""What reading Fortran takes beyond C: an `mpi` module for flang, and the constants of mpif.h."""

import codecs
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from workers.build.builder import Build, with_steps
from workers.build.families import Language
from workers.build.recipe import Role, Step, load_recipe, modules_of
from workers.prediction.code.model import Shape
from workers.prediction.code.openmp import DEFINED, is_threaded, without_openmp
from workers.process.attempt import Attempt

TYPES = {
    **dict.fromkeys(["BYTE", "PACKED", "CHARACTER", "INTEGER1"], Shape(1)),
    **dict.fromkeys(["INTEGER", "INTEGER4", "LOGICAL"], Shape(4)),
    "INTEGER2": Shape(2),
    "INTEGER8": Shape(8),
    **dict.fromkeys(["REAL", "REAL4"], Shape(4, real=True)),
    **dict.fromkeys(["DOUBLE_PRECISION", "REAL8"], Shape(8, real=True)),
    **dict.fromkeys(["COMPLEX", "COMPLEX8", "2INTEGER", "2REAL"], Shape(-8)),
    **dict.fromkeys(["DOUBLE_COMPLEX", "COMPLEX16", "2DOUBLE_PRECISION"], Shape(-16)),
}
"""A pair has a negative size, as in constants.c."""
_PLAIN = (
    "COMM_WORLD COMM_SELF COMM_NULL PROC_NULL ANY_SOURCE ANY_TAG UNDEFINED SUM MAX MIN LAND LOR"
)
NUMBERS = {
    **{f"MPI_{each}": f"MPI_{each}" for each in (*_PLAIN.split(), *TYPES)},
    **{f"MPI_{each}": f"4 * (MPI_{each} - 1)" for each in ("SOURCE", "TAG", "ERROR")},
    "status_size": "4 * MPI_STATUS_SIZE",
    "handle_size": "4",
}
SENTINELS = ("MPI_IN_PLACE", "MPI_STATUS_IGNORE")
PROBE = "sweepyard_fortran"

_ITEMS = ", &\n".join(NUMBERS.values())
CONSTANTS = f"""
subroutine probe() bind(c, name="{PROBE}")
  include 'mpif.h'
  integer, save :: numbers({len(NUMBERS)}) = [ &\n{_ITEMS}]
  call sweepyard_note(numbers, {", ".join(SENTINELS)})
end subroutine

integer function power(base, exponent) bind(c, name="__mlir_math_ipowi_i32")
  integer, value :: base, exponent
  interface
    integer function modelled(base, exponent) bind(c, name="sweepyard_power")
      integer, value :: base, exponent
    end function
  end interface
  power = modelled(base, exponent)
end function
"""
"""Linked into the program's IR. It also replaces the loop that flang writes for `**`."""
_CONDITIONAL = re.compile(rb"^([ \t]*!|[cC*])\$(?=[\s&\d])", re.MULTILINE)
_OF_NO_MEANING = re.compile(
    r"-W(?![lp],).*|-pedantic.*|-std=.*|-m(arch|tune|cpu)=.*|-f(no-)?(allow-|free-line-length|check"
    r"|backtrace|bounds-check|fpe-|range-check|recursive|max-|cray-pointer|unroll|tree-|lto"
    r"|inline|loop-|ipa-|prefetch|frontend-|omit-frame-pointer|unsafe-math|protect-parens).*"
)


def binding_of(symbol: str) -> str | None:
    """Name the MPI function of which this is the Fortran binding."""
    found = re.fullmatch(r"p?mpi_([a-z\d_]*[a-z\d])__?", symbol)
    return found and f"MPI_{found[1].capitalize()}"


def has_flang(build: Build) -> bool:
    compiler = build.toolchain.compilers.get(Language.FORTRAN)
    return bool(compiler and compiler.family == "clang")


def with_loose_arguments(build: Build, attempt: Attempt) -> Build:
    """Let gfortran pass buffers of any type to one procedure, as users of mpif.h must."""
    compiler = build.toolchain.compilers.get(Language.FORTRAN)
    if not compiler or compiler.family != "gcc":
        return build

    def loosened(step: Step) -> Step:
        is_fortran = step.language == Language.FORTRAN
        return replace(step, arguments=("-std=legacy", *step.arguments)) if is_fortran else step

    return with_steps(build, loosened, attempt.artifacts)


def for_flang(build: Build, attempt: Attempt) -> Build:
    """Leave out flags that flang may refuse, and that do not change what a program means."""

    def plain(step: Step) -> Step:
        kept = (each for each in step.arguments if not _OF_NO_MEANING.fullmatch(str(each)))
        return replace(step, arguments=tuple(kept)) if step.language == Language.FORTRAN else step

    return with_steps(build, plain, attempt.artifacts)


def emitting_ir(build: Build, attempt: Attempt) -> Build:
    """Make flang's objects bitcode, so that one compilation gives a file's modules and its IR."""
    root = Path(load_recipe(build.recipe, attempt.artifacts).root)

    def serial(step: Step) -> Step:
        is_source = step.role == Role.OBJECT and step.language == Language.FORTRAN
        return _serial(step, root, attempt) if is_source and is_threaded(step, build) else step

    # Debug information names the tree, so what is cached must not serve another.
    added = ("-emit-llvm", "-O0", "-g", "-fno-lto", f"-DSWEEPYARD_TREE_{root.name}")
    changed = without_openmp(with_steps(build, serial, attempt.artifacts), attempt)
    return replace(changed, flags=replace(changed.flags, added=(*changed.flags.added, *added)))


def _serial(step: Step, root: Path, attempt: Attempt) -> Step:
    """Keep what only OpenMP compiles. Flang has no flag for that without the directives."""
    source, step = root / step.name, replace(step, arguments=(*step.arguments, DEFINED))
    text, count = _CONDITIONAL.subn(lambda found: b" " * len(found[0]), source.read_bytes())
    if not count:
        return step
    copy = Path(tempfile.mkdtemp(dir=attempt.folder), source.name)
    copy.write_bytes(b'# 1 "%s"\n%s' % (bytes(source), text.removeprefix(codecs.BOM_UTF8)))
    return replace(step, name=str(copy), arguments=(f"-I{source.parent}", *step.arguments))


def with_mpi_module(build: Build, attempt: Attempt) -> Build:
    """Give flang a module `mpi` of its own, if the program uses one."""
    recipe = load_recipe(build.recipe, attempt.artifacts)
    own = [i for i in recipe.having(Role.OBJECT) if recipe.steps[i].language == Language.FORTRAN]
    modules = {index: modules_of(recipe.steps[index], Path(recipe.root)) for index in own}
    users = [index for index in own if "mpi" in modules[index].used]
    if not users or any("mpi" in each.provided for each in modules.values()):
        return build
    steps, new = list(recipe.steps), len(recipe.steps)
    searched = tuple(word for word in steps[users[0]].words if re.match("-I.", word))
    source = str(Path(__file__).with_name("mpi.f90"))
    module = replace(steps[users[0]], name=source, arguments=searched, modules_from=())
    for index in own:
        steps[index] = replace(steps[index], modules_from=(*steps[index].modules_from, new))
    for index in recipe.having(Role.EXECUTABLE):
        steps[index] = replace(steps[index], arguments=(new, *steps[index].arguments))
    return replace(build, recipe=replace(recipe, steps=(*steps, module)).keep(attempt.artifacts))
