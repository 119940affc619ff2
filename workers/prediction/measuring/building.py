"""Builds the user's program, and Sweepyard's own C files, for a platform."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workers.build.arguments import CompilerCall
from workers.build.builder import Build, Builder, BuildError, with_steps
from workers.build.families import Language
from workers.build.flags import Flags
from workers.build.listed import Listed, freeze
from workers.build.parallel import for_each_object
from workers.build.program import Program, RecipeRequest, find_recipe
from workers.build.recipe import Role, Step, load_recipe
from workers.build.toolchain import Toolchain
from workers.build.trials import Built, install, link_program
from workers.errors import InputError
from workers.prediction.code.fortran import (
    for_flang,
    has_flang,
    with_loose_arguments,
    with_mpi_module,
)
from workers.prediction.measuring.target import Target
from workers.process.attempt import Attempt
from workers.process.files import published

_BUILD_SECONDS = 600.0


def build_of(program: Program, toolchain: Toolchain, flags: Flags, attempt: Attempt) -> Build:
    found = find_recipe(RecipeRequest(program, toolchain), attempt)
    if found.failure:
        raise InputError(f"the program does not build: {found.failure}", "", log=found.log)
    build = Build(found.recipe, toolchain, flags, program.timeout)
    if has_flang(build):
        return with_mpi_module(for_flang(build, attempt), attempt)
    return with_loose_arguments(build, attempt)


def own_build(source: str, target: Target, attempt: Attempt, mpi: bool = True) -> Build:
    """Describe the build of one of the C files in this folder."""
    folder = Path(__file__).parent
    listed = [Listed(folder / source, Language.C, folder, ())]
    recipe = freeze(
        listed, CompilerCall((), None, False, True), folder, "program", attempt.artifacts
    )
    program = Program(("program",), _BUILD_SECONDS, None, recipe.keep(attempt.artifacts), mpi)
    return build_of(program, target.toolchain, Flags(target.flags.added or ("-O2",)), attempt)


def with_counters(build: Build, target: Target, attempt: Attempt) -> Build:
    recipe = load_recipe(build.recipe, attempt.artifacts)
    defined = ("-DFORTRAN",) * any(each.language == Language.FORTRAN for each in recipe.steps)
    target = replace(target, flags=Flags(("-O2", *target.flags.added, *defined)))
    builder = Builder(own_build("counters.c", target, attempt), attempt)
    try:
        digest = builder.product(0)
    except BuildError as error:
        raise InputError(f"the MPI counters do not build: {error}", log=attempt.last_log) from None
    counters = attempt.workplace.home / "native" / f"counters-{digest[:16]}.o"
    with published(counters) as draft:
        builder.cache.files.copy(digest, draft)

    def counted(step: Step) -> Step:
        # It comes before the libraries, which a linker may drop if nothing has needed them so far.
        linked = replace(step, arguments=(f"-Wl,{counters}", *step.arguments))
        return linked if step.role == Role.EXECUTABLE else step

    return with_steps(build, counted, attempt.artifacts)


def installed(build: Build, attempt: Attempt) -> tuple[str, dict[str, str]]:
    """Link and install a program. Return its executable and the environment that it needs."""
    with suppress(BuildError):  # the link says why
        for_each_object(
            build, Builder(build, attempt).needed(Role.OBJECT), Builder.product, attempt
        )
    made = link_program(build, attempt)
    if made.failure:
        raise InputError(f"the program does not build: {made.failure}", "", log=made.log)
    folder = attempt.fresh_folder("program")
    environment = install(Built(build, made.files), folder, attempt)
    return str(next((folder / "bin").iterdir())), environment
