"""The trials that make a variant, and how a later trial gets hold of what they made."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from workers.build.builder import Build, Builder, BuildError
from workers.build.cache import BuildCache
from workers.build.elf import fingerprint, is_static, loaded_libraries
from workers.build.recipe import Recipe, load_recipe
from workers.build.toolchain import setup_environment
from workers.build.tree import ready_tree
from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.process.native import preloadable
from workers.registry import trial_function

_PLUG_INS = Path(__file__).with_name("plug_ins.c")


@dataclass(frozen=True)
class Compilation:
    build: Build
    step: int


@dataclass(frozen=True)
class Executable:
    fingerprint: str
    """Equal for builds that load the same code and data, libraries included."""
    static: bool


@dataclass(frozen=True)
class Made:
    commands_run: int
    """Zero if the cache had it all."""
    failure: str = ""
    log: str = ""
    files: dict[str, str] = field(default_factory=dict)
    """After a link: digests in the cache, as `bin/NAME` and `lib/NAME`."""
    executables: dict[str, Executable] = field(default_factory=dict)
    linked_with: tuple[str, ...] = ()
    unbuilt: dict[str, str] = field(default_factory=dict)
    """Why each program failed, of a project whose other tests can do without it."""


@dataclass(frozen=True)
class Built:
    """A linked variant, with the means to build it again."""

    build: Build
    files: dict[str, str]
    variables: dict[str, str | None] = field(default_factory=dict)
    """To run under, in place of what its toolchain's set-up gives. None undoes the set-up."""

    def narrowed(self, programs: Collection[str], recipe: Recipe) -> "Built":
        """Keep only what these programs need."""
        steps = recipe.programs(programs) if programs else []
        files = {name: self.files[name] for step in steps for name in recipe.files_of(step)}
        return Built(dataclasses.replace(self.build, only=tuple(programs)), files, self.variables)


@trial_function("build.compile", revision=2)
def compile_object(compilation: Compilation, attempt: Attempt) -> Made:
    builder = Builder(compilation.build, attempt)
    try:
        builder.outputs(compilation.step, shown=True)
    except BuildError as error:
        return Made(builder.commands_run, str(error), attempt.last_log)
    return Made(builder.commands_run)


@trial_function("build.link", revision=2)
def link_program(build: Build, attempt: Attempt) -> Made:
    builder = Builder(build, attempt)
    recipe = builder.recipe
    files, unbuilt, log = dict[str, str](), dict[str, str](), ""
    for index in builder.executables:
        try:
            files |= _linked_files(builder, index)
        except BuildError as error:
            unbuilt[recipe.steps[index].name], log = str(error), log or attempt.last_log
            if not recipe.tests:
                break
    if unbuilt and not (files and recipe.tests):
        return Made(builder.commands_run, next(iter(unbuilt.values())), log)
    folder = attempt.fresh_folder("installed")
    environment = install(Built(build, files), folder, attempt)
    executables = {}
    for index in (each for each in builder.executables if recipe.steps[each].name not in unbuilt):
        own = [folder / name for name in recipe.files_of(index)]
        # Another architecture's loader cannot be asked; its libraries come with its compiler.
        others = [] if build.toolchain.target else loaded_libraries(own[0], environment, attempt)
        loaded = fingerprint(list(dict.fromkeys([own[0], *others, *own])))
        executables[own[0].name] = Executable(loaded, is_static(own[0]))
    linked_with = tuple(sorted(builder.linked_with))
    return Made(builder.commands_run, "", log, files, executables, linked_with, unbuilt)


def install(built: Built, folder: Path, attempt: Attempt) -> dict[str, str]:
    """Put the executables in `folder`/bin, and return the environment that they run under."""
    cache = BuildCache(attempt)
    files = built.files
    if not all(map(cache.holds, files.values())):
        try:
            builder = Builder(built.build, attempt)
            steps = (
                i
                for i in builder.executables
                if built.files.keys() >= builder.recipe.files_of(i).keys()
            )
            files = {k: v for step in steps for k, v in _linked_files(builder, step).items()}
        except BuildError as error:
            problem = f"a build that was purged from the cache no longer builds: {error}"
            raise InputError(problem, "start a new run") from None
    for name, digest in files.items():
        cache.files.copy(digest, folder / name, executable=True)
    # A program may have been compiled to find its data in its source tree.
    recipe = load_recipe(built.build.recipe, attempt.artifacts)
    ready_tree(Path(recipe.root), recipe.tree, attempt)

    environment = setup_environment(built.build.toolchain.setup, attempt)
    changed = environment | built.variables
    environment = {name: value for name, value in changed.items() if value is not None}
    if (folder / "lib").exists():
        others = {**attempt.workplace.environment, **environment}.get("LD_LIBRARY_PATH")
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(folder / "lib"), others]))
    if recipe.plug_ins:
        library = preloadable(
            _PLUG_INS, attempt.workplace.home, attempt.scratch, built.build.toolchain.cross_compiler
        )
        others = {**attempt.workplace.environment, **environment}.get("LD_PRELOAD")
        environment["LD_PRELOAD"] = ":".join(filter(None, [library, others]))
        environment["SWEEPYARD_PLUG_INS"] = str(folder / "lib")
    return environment


def _linked_files(builder: Builder, program: int) -> dict[str, str]:
    builder.outputs(program, shown=True)
    return {name: builder.product(step) for name, step in builder.recipe.files_of(program).items()}
