"""Watches the user's own build, in a copy of their tree, to learn its recipe."""

import dataclasses
import json
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from workers.build import recorder
from workers.build.builder import BuildError
from workers.build.cache import BuildCache, CacheEntry, files_read
from workers.build.copy import (
    ARCHIVE_MAGIC,
    RAN,
    in_copy,
    lay_out_as_unbuilt,
    logged,
    start_of,
    watching,
)
from workers.build.elf import soname
from workers.build.families import Language, families
from workers.build.recipe import Recipe, Role, Step, fortran_needs, in_module_order, load_recipe
from workers.build.toolchain import Toolchain, check_unchanged, setup_environment
from workers.build.trace import Tracer
from workers.build.tree import emptied, tree_lock, tree_root
from workers.process import snapshot
from workers.process.artifacts import Artifacts, digest_of, file_digest
from workers.process.attempt import Attempt
from workers.process.machine import this_machine
from workers.process.template import SHELL

OTHER_COMPILERS = ("nvcc", "hipcc")
_NO_DRIVERS = ("cc1", "f951")
"""They look like `cc` and `f95` with a version, but are parts of gcc, which `cpp` starts."""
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


def captured(build: OwnBuild, toolchain: Toolchain, timeout: float, attempt: Attempt) -> Recipe:
    """Raises BuildError if the build fails under this toolchain."""
    variables = {**attempt.workplace.environment, **setup_environment(toolchain.setup, attempt)}
    variables.pop("CUDA_VISIBLE_DEVICES", None)
    compilers = [compiler.digest for compiler in toolchain.compilers.values()]
    identity = repr((build, compilers, sorted(variables.items()), this_machine().node_type))
    root = tree_root(identity, attempt.artifacts)
    key = digest_of(f"{identity} {root}")
    cache = BuildCache(attempt.workplace.home)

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
        outputs = {"recipe": recipe.keep(attempt.artifacts)}
        outputs |= {digest: digest for digest in attempt.artifacts.added}
        cache.add(key, CacheEntry(outputs, _outside_files(folder, root), attempt.executions[-1]))
    return recipe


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
    lay_out_as_unbuilt(
        snapshot.load_snapshot(build.tree, attempt.artifacts),
        root,
        attempt.artifacts,
        build.original,
    )
    completion = attempt.run(
        [*SHELL, f"set -e\n{in_copy(build.command, build.original, root)}"],
        timeout=timeout,
        folder=root,
        environment=_environment(build, toolchain, root, folder, attempt),
    )
    if not completion.exit.ok:
        raise BuildError(f"the build: {completion.complaint}")
    notes = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
    tracer = Tracer(notes, root, Artifacts(folder / "kept"), attempt.artifacts)
    for executable in build.executables:
        tracer.add_executable(executable)
    if not any(step.role == Role.OBJECT for step in tracer.steps):
        raise BuildError("the build compiled none of the program's objects from source")
    steps = in_module_order(tracer.steps, root)
    files = _without_products(root, notes, steps)
    tree = snapshot.take_tree(root, files, attempt.artifacts)
    fixed = (*tracer.plug_ins(files), *tracer.generators(logged(folder, RAN)))
    return Recipe(snapshot.keep_snapshot(tree, attempt.artifacts), str(root), steps, fixed)


def _outside_files(folder: Path, root: Path) -> dict[str, str]:
    """What the build's own tools read beyond the tree: included makefiles, package settings."""
    passing = (str(folder), str(root), "/proc", "/sys", "/dev", "/run")
    paths = logged(folder)
    return files_read((path for path in paths if not any(map(path.is_relative_to, passing))), root)


def _environment(
    build: OwnBuild, toolchain: Toolchain, root: Path, folder: Path, attempt: Attempt
) -> dict[str, str]:
    drivers = {language: compiler.path for language, compiler in toolchain.compilers.items()}
    names = [
        re.escape(name)
        for family in families().values()
        for names in family.drivers.values()
        for name in names
        if family.name != "mpi"  # a wrapper runs, and the compiler behind it is caught
    ]
    pattern = "|".join(names).replace("\\-", "-")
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
        **{name: path for each, path in drivers.items() for name in _DRIVER_VARIABLES[each]},
        **watching(folder, build.original, attempt),
        "SWEEPYARD_COMPILERS": f"^(.*-)?({pattern})(-?[0-9][0-9.]*)?$",
        "SWEEPYARD_OTHER_COMPILERS": f"^({'|'.join(OTHER_COMPILERS + _NO_DRIVERS)})$",
        "SWEEPYARD_PYTHON": sys.executable,
        recorder.SETTINGS: json.dumps(settings),
        "CCACHE_DISABLE": "1",
        "CMAKE_BUILD_PARALLEL_LEVEL": str(len(attempt.cores) or 1),
        "SOURCE_DATE_EPOCH": "0",
        "TMPDIR": str(folder / "tmp"),
    }


def _without_products(
    root: Path, notes: Sequence[recorder.Note], steps: Sequence[Step]
) -> list[Path]:
    """The tree's sources, old and generated. No variant may pick up what this build compiled."""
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
        return is_archive or path.suffix in (".gch", ".pch") or file_digest(path) in products

    return [path for path in snapshot.walk(root) if not is_product(path)]
