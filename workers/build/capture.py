"""Watches the user's own build, in a copy of their tree, to learn its recipe."""

import dataclasses
import json
import os
import platform
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from workers.build import recorder
from workers.build.arguments import absolute, grouped, include_folders
from workers.build.builder import BuildError
from workers.build.cache import BuildCache, CacheEntry, files_read
from workers.build.copy import (
    ARCHIVE_MAGIC,
    LISTED,
    MISSED,
    RAN,
    absent_paths,
    all_logged,
    in_copy,
    lay_out_as_unbuilt,
    logged,
    outside,
    start_of,
    watching,
)
from workers.build.elf import soname
from workers.build.families import Language, families
from workers.build.frozen import check_none_needed, freeze_built_tree, lay_out_tree
from workers.build.includes import IncludeScanner
from workers.build.recipe import Recipe, Role, Step, fortran_needs, in_module_order, load_recipe
from workers.build.suites.listing import SuiteReader, leave_stand_in
from workers.build.suites.test import MPI_LAUNCHER
from workers.build.toolchain import Toolchain, check_unchanged, setup_environment
from workers.build.trace import HIDDEN_COMPILER, Tracer
from workers.build.tree import emptied, tree_lock, tree_root
from workers.errors import InputError
from workers.process import snapshot
from workers.process.artifacts import Artifacts, digest_of, file_digest
from workers.process.attempt import Attempt
from workers.process.inputs import looks_private
from workers.process.limits import own_umask
from workers.process.machine import this_machine
from workers.process.scratch import SAME_EVERYWHERE
from workers.process.template import SHELL
from workers.process.watcher import Completion

OTHER_COMPILERS = ("nvcc", "hipcc")
_NO_DRIVERS = ("cc1", "f951")
"""They look like `cc` and `f95` with a version, but are parts of gcc, which `cpp` starts."""
_REFUSED = re.compile("is in your own tree|Read-only file system|Permission denied")
_DRIVER_VARIABLES = {
    Language.C: ("CC",),
    Language.CXX: ("CXX",),
    Language.FORTRAN: ("FC", "F77", "F90"),
}


@dataclasses.dataclass(frozen=True)
class OwnBuild:
    tree: str
    command: str
    executables: tuple[str, ...]
    original: str = dataclasses.field(repr=False)
    """Where the user has the tree. It is no part of any cache key."""
    protected: bool = dataclasses.field(default=True, repr=False)
    tests: str = ""
    """The runner of its own tests. With no `executables`, the recipe has all that it links."""


def captured(build: OwnBuild, toolchain: Toolchain, timeout: float, attempt: Attempt) -> Recipe:
    """Watch the build and return its recipe. Raise BuildError if it fails under this toolchain."""
    variables = {**attempt.workplace.environment, **setup_environment(toolchain.setup, attempt)}
    variables.pop("CUDA_VISIBLE_DEVICES", None)
    compilers = [compiler.digest for compiler in toolchain.compilers.values()]
    identity = repr((build, compilers, sorted(variables.items()), this_machine().node_type))
    root = tree_root(identity, attempt.artifacts)
    key = digest_of(f"{identity} {root}")
    cache = BuildCache(attempt)

    def from_cache() -> Recipe | None:
        for entry in cache.entries(key, root) if attempt.workplace.reuse_builds else ():
            if all(digest in attempt.artifacts for digest in entry.outputs.values()):
                attempt.artifacts.added.update(entry.outputs.values())
                attempt.executions.append(entry.execution)
                return load_recipe(entry.outputs["recipe"], attempt.artifacts)
        return None

    with tree_lock(root):
        if recipe := from_cache():
            return recipe
        with emptied(root):
            folder = attempt.fresh_folder("capture")
            recipe = _watch(build, toolchain, timeout, root, folder, attempt)
        _check_no_secret(recipe, attempt)
        outputs = {"recipe": recipe.keep(attempt.artifacts)}
        outputs |= {digest: digest for digest in attempt.artifacts.added}
        ours = (root, attempt.scratch)
        listed = set(all_logged(folder, LISTED)) - {Path(SAME_EVERYWHERE)}
        read = files_read(outside([*logged(folder), *listed], *ours), root)
        absent = absent_paths(folder, *ours)
        BuildCache(attempt).add(key, CacheEntry(outputs, read, attempt.executions[-1], (), absent))
    return recipe


def _check_no_secret(recipe: Recipe, attempt: Attempt) -> None:
    """Refuse a recipe that holds a secret, since its commands and their code are stored."""
    given = [(f"the compiler for {step.name}", step.words) for step in recipe.steps]
    given += (("a test", [*test.command, *test.environment.values()]) for test in recipe.tests)
    for receiver, words in given:
        text = os.fsencode(" ".join(words))
        if attempt.redactor.text(text) != text:
            problem = f"the build gives a secret to {receiver}"
            raise InputError(problem, "have the program read it from its environment as it runs")


def _watch(
    build: OwnBuild,
    toolchain: Toolchain,
    timeout: float,
    root: Path,
    folder: Path,
    attempt: Attempt,
) -> Recipe:
    for language in toolchain.compilers:
        check_unchanged(toolchain, language, attempt)
    before = snapshot.load_snapshot(build.tree, attempt.artifacts)
    lost = lay_out_as_unbuilt(before, root, attempt.artifacts, build.original)
    environment = _environment(build, toolchain, root, folder, attempt)

    def shell(command: str, more: Mapping[str, str]) -> Completion:
        return attempt.run(
            [*SHELL, f"set -e\n{in_copy(command, build.original, root)}"],
            timeout=timeout,
            folder=root,
            environment={**environment, **more},
            protect=[build.original] if build.protected else [],
        )

    completion = shell(build.command, {})
    missed = {Path(os.path.normpath(path)) for path in all_logged(folder, MISSED)}
    check_none_needed(lost, missed, root, build.original)
    if not completion.exit.ok:
        check_none_needed(lost, [p for p in lost if p.name in completion.log], root, build.original)
        raise BuildError(f"the build: {build_complaint(completion)}")
    ran, suite = logged(folder, RAN), None
    if build.tests:
        variables = {**attempt.workplace.environment, **attempt.workplace.secrets, **environment}
        suite = SuiteReader(build.tests, root, folder, variables, attempt)
        suite.watch(shell)
        restored = {name: each for name, each in before.items() if root / name in suite.overwritten}
        lay_out_tree(restored, root, attempt.artifacts, build.original)
    notes = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
    tracer = Tracer(notes, root, Artifacts(folder / "kept"), attempt.artifacts)
    traced = _traced(build, tracer, suite, ran, root)
    original = Path(build.original)
    needed = {
        *_compiled_files(traced.steps, notes, root),
        *_public_files_read(logged(folder), root, original, attempt),
    }
    files = _without_products(root, notes, traced.steps)
    tree = freeze_built_tree(root, files, before, needed, original, attempt)
    return dataclasses.replace(traced, tree=snapshot.keep_snapshot(tree, attempt.artifacts))


def _traced(
    build: OwnBuild, tracer: Tracer, suite: SuiteReader | None, ran: Sequence[Path], root: Path
) -> Recipe:
    """Return the recipe, as yet without its tree. `ran` are the programs that the build ran."""
    for executable in build.executables:
        tracer.add_executable(executable)
    walked = () if build.executables else snapshot.walk(root)
    files = [path for path in walked if path.is_file() and not path.is_symlink()]
    programs = tracer.add_programs(files)
    plug_ins = tracer.add_plug_ins()
    places = programs | tracer.add_libraries(files)
    tests = suite.tests(tracer, places) if suite else ()
    if not any(step.role == Role.OBJECT for step in tracer.steps):
        raise BuildError(f"the build was seen to compile no program from source; {HIDDEN_COMPILER}")
    for place, name in programs.items():
        leave_stand_in(root / place, name, root)
    tested = {*map(os.path.normpath, build.executables), *(p for t in tests for p in t.programs)}
    fixed = tracer.generators(path for path in ran if os.path.relpath(path, root) not in tested)
    steps = in_module_order(tracer.steps, root)
    return Recipe("", str(root), steps, tuple(fixed), plug_ins, tests, places)


def build_complaint(completion: Completion) -> str:
    if not _REFUSED.search(completion.log):
        return completion.complaint
    return (
        f"{completion.complaint} (Sweepyard builds in a copy, and your own tree is read-only; "
        "have the build take its top from the folder that it runs in)"
    )


def _compiled_files(
    steps: Sequence[Step], notes: Sequence[recorder.Note], root: Path
) -> Iterator[Path]:
    """Yield what the compilers read, may read under other flags, or write the path of into the
    code."""
    yield from (Path(name) for note in notes for name in note["read"])
    scanner = IncludeScanner(lambda path: path.is_relative_to(root))
    for step in steps:
        yield from map(Path, re.findall(rf'{re.escape(str(root))}/[^"\n]+', "\n".join(step.words)))
        if step.role == Role.OBJECT:
            folders = include_folders(grouped(step.words), root / step.directory)
            yield from scanner.closure([absolute(step.name, root)], folders)


def _public_files_read(
    read: Sequence[Path], root: Path, original: Path, attempt: Attempt
) -> Iterator[Path]:
    """Yield the public files that the build's other tools read.

    A private one only restricts what it led to.
    """
    umask = own_umask()
    for path in (each for each in read if each.is_relative_to(root)):
        name = path.relative_to(root)
        if not os.path.isfile(source := original / name):
            continue
        attempt.artifacts.restrict_to_readers_of(source)
        is_hidden = any(part.startswith(".") for part in name.parts)
        is_inside = source.resolve().is_relative_to(original)
        if is_inside and not is_hidden and not looks_private(source, umask):
            yield path


def _environment(
    build: OwnBuild, toolchain: Toolchain, root: Path, folder: Path, attempt: Attempt
) -> dict[str, str]:
    drivers = {language: compiler.path for language, compiler in toolchain.compilers.items()}
    names = [
        _literally(name)
        for family in families().values()
        for names in family.drivers.values()
        for name in names
        if not family.wrapper  # a wrapper runs, and the compiler behind it is caught
    ]
    pattern = "|".join(names)
    variables = {**attempt.workplace.environment, **setup_environment(toolchain.setup, attempt)}
    settings = recorder.Settings(
        notes=str(folder),
        root=str(root),
        drivers=drivers,
        began=time.time() - 1,
        search_paths={name: variables.get(name, "") for name in recorder.SEARCH_PATHS},
    )
    (folder / "tmp").mkdir()
    return {
        **setup_environment(toolchain.setup, attempt),
        # Builds split these at spaces. Any compiler's name leads to the toolchain's.
        **{
            name: families()["system"].drivers[each][-1] if " " in path else path
            for each, path in drivers.items()
            for name in _DRIVER_VARIABLES[each]
        },
        **watching(folder, build.original, attempt),
        "SWEEPYARD_COMPILERS": f"^(.*-)?({pattern})(-?[0-9][0-9.]*)?$",
        "SWEEPYARD_OTHER_COMPILERS": f"^({'|'.join(OTHER_COMPILERS + _NO_DRIVERS)})$",
        "SWEEPYARD_DRIVERS": f"^({'|'.join(map(_literally, drivers.values()))})$",
        "SWEEPYARD_LAUNCHERS": f"^({MPI_LAUNCHER.pattern})$",
        "SWEEPYARD_PYTHON": sys.executable,
        recorder.SETTINGS: json.dumps(settings),
        "CCACHE_DISABLE": "1",
        "CMAKE_BUILD_PARALLEL_LEVEL": str(len(attempt.cores or os.sched_getaffinity(0))),
        "SOURCE_DATE_EPOCH": "0",
        "TMPDIR": str(folder / "tmp"),
        # Autoconf then runs none of the programs that it compiles.
        **(
            {"host_alias": toolchain.target, "build_alias": platform.machine()}
            if toolchain.target
            else {}
        ),
    }


def _literally(text: str) -> str:
    """Escape text for one of POSIX's extended regular expressions."""
    return re.sub(r"[][\\.*+?(){}|^$]", r"\\\g<0>", text)


def _without_products(
    root: Path, notes: Sequence[recorder.Note], steps: Sequence[Step]
) -> list[Path]:
    """Return the tree's sources, old and generated.

    No variant may pick up what this build compiled.
    """
    linked = {step.name for step in steps if step.role == Role.LIBRARY}
    products = {digest for note in notes for digest in note["outputs"].values()}
    modules = {
        name
        for step in steps
        if step.role == Role.OBJECT and step.language == Language.FORTRAN
        for name in fortran_needs(step, root)[1].provided
    }

    def is_product(path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        if path.suffix in (".mod", ".smod"):
            return path.stem.lower() in modules
        if ".so" in path.suffixes:  # one that nothing links to may be a plug-in
            return (soname(path) or path.name) in linked
        is_archive = start_of(path) in ARCHIVE_MAGIC
        return (
            is_archive
            or path.suffix in (".gch", ".pch", ".gcm", ".pcm")
            or file_digest(path) in products
        )

    return [path for path in snapshot.walk(root) if not is_product(path)]
