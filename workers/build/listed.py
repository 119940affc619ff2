"""A recipe from a list of compile commands: a campaign's `sources`, or a compilation database."""

import dataclasses
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.build import arguments
from workers.build.arguments import CompilerCall, Option, absolute, flattened, relocatable
from workers.build.elf import soname
from workers.build.families import Language
from workers.build.includes import IncludeScanner, fortran_modules, module_files
from workers.build.recipe import Recipe, Role, Step, in_module_order, load_recipe
from workers.build.toolchain import PROBE_SECONDS, Toolchain, setup_environment
from workers.build.tree import ready_tree, tree_root
from workers.errors import InputError
from workers.process import snapshot, template
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt

_ALSO_FOR_LINKING = re.compile(
    r"-[fq]?openmp.*|-fopenacc|-pthread|-fsanitize.*|-stdlib=.*|--coverage|-pg|-f(no-)?lto.*|-m.+"
    r"|-O.*|-f(no-)?(fast-math|unsafe-math-optimizations)|--sysroot.*|--gcc-toolchain.*|-fcoarray.*"
)
_MPI_WRAPPERS = {Language.C: "mpicc", Language.CXX: "mpicxx", Language.FORTRAN: "mpifort"}


@dataclass(frozen=True)
class Listed:
    source: Path
    language: Language
    directory: Path
    options: tuple[Option, ...]
    compiler: str = ""
    """Set for a compiler that is not the toolchain's to replace."""


def freeze(
    listed: Sequence[Listed], link: CompilerCall, folder: Path, name: str, artifacts: Artifacts
) -> Recipe:
    """Keep the files that these commands need. `link` is given from `folder`."""
    is_ours = _project(listed, folder)
    needed = _needed_files(listed, is_ours) | {folder} | {each.directory for each in listed}
    linked = {
        option: path
        for option in link.options
        if (path := arguments.linked_file(option, link, folder)) and is_ours(path)
    }
    scripts = (
        absolute(w, folder) for word in flattened(link.options) for w in re.split("[,=]", word)
    )
    needed |= {path for path in scripts if is_ours(path) and os.path.isfile(path)} - {
        *linked.values()
    }
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in needed]))

    steps = [
        Step(
            role=Role.OBJECT,
            name=os.path.relpath(each.source, root),
            language=each.language,
            directory=os.path.relpath(each.directory, root),
            arguments=flattened(relocatable(o, each.directory, is_ours) for o in each.options),
            compiler=each.compiler,
        )
        for each in listed
    ]
    shared = set.intersection(*(set(each.options) for each in listed if not each.compiler))
    carried = (o for each in listed if not each.compiler for o in each.options)
    words: list[str | int] = [
        *flattened(dict.fromkeys(o for o in carried if _is_for_linking(o, shared))),
        *range(len(steps)),
    ]
    for option in link.options:
        if path := linked.get(option):
            given = soname(path) or path.name
            steps.append(Step(Role.GIVEN, given, digest=artifacts.keep_original(path)))
            words.append(len(steps) - 1)
        else:
            words += relocatable(option, folder, is_ours)
    languages = {each.language for each in listed}
    language = next(
        each for each in (Language.CXX, Language.FORTRAN, Language.C) if each in languages
    )
    directory = os.path.relpath(folder, root)
    steps.append(Step(Role.EXECUTABLE, name, language, directory, (*words, "-lm")))
    tree = snapshot.keep_snapshot(snapshot.take(root, needed, artifacts), artifacts)
    return Recipe(tree, "", in_module_order(steps, root))


def _project(listed: Sequence[Listed], folder: Path) -> Callable[[Path], bool]:
    """Make a test that tells the project's files, which are frozen, from installed ones, which are
    only hashed."""
    tops = {folder, Path(os.path.commonpath([each.source.parent for each in listed]))}
    for each in listed:
        tops |= {each.directory, each.source.parent}
        named = arguments.include_names(each.options)
        tops |= {absolute(name, each.directory) for name in named if not os.path.isabs(name)}
    # A header beside the sources' folder, as in `../include/a.h`, is the project's too.
    tops |= {top.parent for top in tops}
    tops -= {Path("/"), Path("/usr"), Path("/opt"), Path("/usr/local")}
    return lambda path: any(map(path.is_relative_to, tops))


def _needed_files(listed: Sequence[Listed], is_ours: Callable[[Path], bool]) -> set[Path]:
    scanner = IncludeScanner(is_ours)
    needed: set[Path] = set()
    provided: set[str] = set()
    ready_made: list[Path] = []
    for each in listed:
        folders = [each.source.parent, *arguments.include_folders(each.options, each.directory)]
        forced = [
            path
            for name in arguments.forced_includes(each.options)
            for place in (each.directory, *folders)
            if (path := absolute(name, place)).is_file() and is_ours(path)
        ]
        files = scanner.closure([each.source, *forced], folders)
        needed |= files | {folder for folder in folders if is_ours(folder) and folder.is_dir()}
        needed.update(filter(is_ours, arguments.named_files(each.options, each.directory)))
        if each.language == Language.FORTRAN:
            modules = fortran_modules(sorted(files))
            provided |= modules.provided
            ready_made += module_files(modules.used, [each.directory, *folders])
    return needed | {path for path in ready_made if is_ours(path) and path.stem not in provided}


def _is_for_linking(option: Option, shared: set[Option]) -> bool:
    """Tell whether a compile flag goes to the link too.

    One file's `-fopenmp` calls for a library; one file's `-O0` is that file's own affair.
    """
    names_a_library = option[0].startswith(("-fopenmp", "-qopenmp", "-pthread", "-fsanitize"))
    return bool(_ALSO_FOR_LINKING.fullmatch(option[0])) and (names_a_library or option in shared)


def for_toolchain(frozen: str, mpi: bool, toolchain: Toolchain, attempt: Attempt) -> Recipe:
    """Add what depends on the toolchain: MPI's flags, and Fortran's run-time library."""
    recipe = load_recipe(frozen, attempt.artifacts)
    languages = sorted({recipe.steps[index].language for index in recipe.having(Role.OBJECT)})
    wrappers = {each: _mpi_call(each, toolchain, attempt) for each in languages if mpi}
    steps = []
    for step in recipe.steps:
        more: list[str] = []
        if step.role == Role.OBJECT and mpi:
            more += flattened(wrappers[step.language].compile_options)
        if step.role == Role.EXECUTABLE:
            more += (word for call in wrappers.values() for word in flattened(call.options))
            if Language.FORTRAN in languages and step.language != Language.FORTRAN:
                more += toolchain.family(Language.FORTRAN).fortran_runtime
        steps.append(dataclasses.replace(step, arguments=(*step.arguments, *more)))
    root = ready_tree(tree_root(recipe.tree, attempt.artifacts), recipe.tree, attempt)
    return Recipe(recipe.tree, str(root), tuple(steps))


def _mpi_call(language: Language, toolchain: Toolchain, attempt: Attempt) -> CompilerCall:
    wrapper = _MPI_WRAPPERS[language]
    environment = setup_environment(toolchain.setup, attempt)
    shown = attempt.run([wrapper, "-show"], timeout=PROBE_SECONDS, environment=environment)
    if not shown.exit.ok:
        remedy = "install MPI, or give its flags yourself and write `mpi: false` under `program:`"
        raise InputError(f"`{wrapper} -show` failed with {shown.complaint}", remedy)
    return arguments.read_call(template.split(shown.text)[1:], attempt.folder)
