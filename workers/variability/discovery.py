"""Finds the files that a test reads, by running it once in a copy of all that is around it.

The kernel says which files were opened, so it does not matter how the program opens them. Past a
budget, files are copied as empty stand-ins; if the test opens one, it runs again with the real one.
"""

import dataclasses
import os
import re
import shutil
from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from workers.build.elf import constant_data
from workers.build.recipe import load_recipe
from workers.process.attempt import Attempt
from workers.process.folder import Files
from workers.process.inotify import Activity
from workers.process.inputs import freeze_inputs
from workers.process.snapshot import VERSION_CONTROL, Entry, Snapshot, is_entered, load_snapshot
from workers.registry import trial_function
from workers.variability.observe import Observation, ObservationRequest, Observer

MAX_ENTRIES = 20_000
COPY_BUDGET = 64 * 2**20
MAX_RUNS = 8

_UPWARD_PATH = re.compile(rb"(?<![\w./])(?:\.\./)+\w[\w.-]*")


@dataclass(frozen=True)
class DiscoveryRequest:
    observing: ObservationRequest
    folder: str
    """The user's own, for which the test's working folder stands."""
    top: str
    """The folder at or above it that is copied."""


@dataclass(frozen=True)
class Discovery:
    observation: Observation
    files: Files
    """The test's own, with those that it was seen to read."""
    executions: int
    doubt: str = ""
    """Why some may have been missed."""
    programs: tuple[str, ...] = ()
    """Those that one of the project's own tests uses."""
    missed: tuple[str, ...] = ()
    """If it did not pass, what it looked for in vain in the tree."""
    compiles: bool = False
    """Whether it ran a compiler."""


@trial_function("test.discover")
def discover(request: DiscoveryRequest, attempt: Attempt) -> Discovery:
    observing, folder = request.observing, Path(request.folder)
    observer = Observer(observing.built, attempt, attempt.artifacts)
    if not os.path.isdir(request.folder):
        observation = observer.observe(observing.test, observing.timeout)
        doubt = f"{os.uname().nodename} cannot see its folder"
        doubt = doubt if request.folder else "the run began under a version that did not look"
        return Discovery(observation, observing.test.files, 1, doubt)

    files = observing.test.files
    code = (observer.installation.folder / name for name in observing.built.files)
    above = _named_above(folder, code)
    top = Path(os.path.commonpath([request.top, _root_of(files, folder), *above]))
    test = dataclasses.replace(observing.test, files=_rebased(files, folder, top))
    recipe = load_recipe(observing.built.build.recipe, attempt.artifacts)
    tree = load_snapshot(recipe.tree, attempt.artifacts)
    unstored = {Path(recipe.root, name) for name, entry in tree.items() if not entry.stored}
    wanted: set[Path] = set()
    for executions in range(1, MAX_RUNS + 1):  # noqa: B007
        with Activity() as activity:
            mirror = _Mirror(top, folder, wanted, activity, attempt)
            for parent in {path.parent for path in unstored}:
                activity.watch(parent)
            observation = observer.observe(test, observing.timeout, prepare=mirror.fill)
        if not (lacking := mirror.read() & mirror.stand_ins):
            break
        wanted |= lacking

    keep_compiled_in(activity.read & unstored, Path(recipe.root), attempt)
    doubt = activity.doubt or mirror.doubt
    if lacking:
        doubt = f"it went on opening further large files for {MAX_RUNS} runs"
    found, directory = freeze_inputs(folder, mirror.read_by_any_name(), (), attempt)
    found = _rebased(Files(found, directory), folder, top).inputs
    inputs = {**mirror.used_folders(), **found, **test.files.inputs}
    if inputs != test.files.inputs:
        files = dataclasses.replace(test.files, inputs=inputs, readers=attempt.artifacts.readers)
    return Discovery(observation, files, executions, doubt)


def _named_above(folder: Path, binaries: Iterable[Path]) -> list[Path]:
    """Return the folders above it through which a path in the program, such as `../data`, leads."""
    names = {each for path in binaries for each in _UPWARD_PATH.findall(constant_data(path))}
    paths = (Path(os.path.normpath(folder / os.fsdecode(name))) for name in names)
    return [path.parent for path in paths if os.path.exists(path)]


def _root_of(files: Files, folder: Path) -> Path:
    depth = len(Path(files.directory).parts)
    return folder.parents[depth - 1] if depth else folder


def _rebased(files: Files, folder: Path, top: Path) -> Files:
    """Rename the files from `top`. What lies outside it takes the place of the link to it."""
    root = _root_of(files, folder)
    if not root.is_relative_to(top):
        return Files(_without_outside_links(files.inputs, root, top), os.path.relpath(folder, top))
    inputs = {os.path.relpath(root / name, top): entry for name, entry in files.inputs.items()}
    return dataclasses.replace(files, inputs=inputs, directory=os.path.relpath(folder, top))


def _without_outside_links(inputs: Snapshot, root: Path, top: Path) -> Snapshot:
    places = {root / name: entry for name, entry in inputs.items()}
    inside = {path: entry for path, entry in places.items() if path.is_relative_to(top)}
    for link in [path for path, entry in inside.items() if entry.link]:
        if not (target := link.resolve()).is_relative_to(top):
            del inside[link]
            behind = (path for path in places if path.is_relative_to(target))
            inside |= {link / path.relative_to(target): places[path] for path in behind}
    return {os.path.relpath(path, top): entry for path, entry in inside.items()}


def keep_compiled_in(read: Collection[Path], root: Path, attempt: Attempt) -> None:
    """Keep the data that a program was compiled to find in its source tree."""
    for path in read:
        original = Path(attempt.workplace.originals.tree, path.relative_to(root))
        if os.path.isfile(original) and not attempt.redactor.is_in(path):
            attempt.artifacts.keep_file(path, attempt.artifacts.restrict_to_readers_of(original))


class _Mirror:
    """Fills a working folder with copies of the user's files, the nearest first."""

    def __init__(
        self, top: Path, start: Path, wanted: set[Path], activity: Activity, attempt: Attempt
    ) -> None:
        self.stand_ins: set[Path] = set()
        self.doubt = ""
        self._top = top
        self._start = start
        self._wanted = wanted
        self._activity = activity
        self._skipped = (attempt.workplace.home, attempt.scratch.parent)
        self._root = attempt.folder
        self._files: dict[Path, tuple[Path, int]] = {}
        """By each copy, its original, and the change time that the copy was left with."""
        self._links: list[Path] = []
        self._folders: dict[Path, Path] = {}
        self._budget = COPY_BUDGET

    def fill(self, root: Path) -> None:
        self._root = root
        unlisted = deque([self._start, self._top])
        while unlisted:
            folder = unlisted.popleft()
            if self._copy_of(folder) in self._folders or self._copy_of(folder).is_symlink():
                continue
            self._copy_of(folder).mkdir(parents=True, exist_ok=True)
            self._folders[self._copy_of(folder)] = folder
            if not os.access(folder, os.R_OK | os.X_OK):
                continue
            for name in sorted(set(os.listdir(folder)) - VERSION_CONTROL):
                if len(self._files) + len(unlisted) + len(self._folders) > MAX_ENTRIES:
                    self.doubt = f"{self._top} holds over {MAX_ENTRIES:,} files"
                elif (path := folder / name) not in self._skipped and self._add(path):
                    unlisted.append(path)
        for copy in self._folders:
            self._activity.watch(copy)

    def read(self) -> set[Path]:
        """Return the originals of the files that were read, or were opened and not overwritten."""
        return {
            original
            for copy, (original, changed) in self._files.items()
            if copy in self._activity.read
            or (copy in self._activity.opened and _change_time(copy) == changed)
        }

    def read_by_any_name(self) -> set[Path]:
        read = self.read()
        linked = {
            link / path.relative_to(target)
            for link, target in ((each, each.resolve()) for each in self._links)
            for path in read
            if path.is_relative_to(target)
        }
        return read | linked

    def used_folders(self) -> Snapshot:
        """Return the folders that it listed, or made files in."""
        used = {path.parent for path in self._activity.created} | self._activity.opened
        folders = (self._folders[copy] for copy in used & self._folders.keys())
        return {
            os.path.relpath(folder, self._top): Entry()
            for folder in sorted(folders)
            if not self._start.is_relative_to(folder)
        }

    def _add(self, path: Path) -> bool:
        """Copy a path in, and return whether it is a folder to enter."""
        copy = self._copy_of(path)
        try:
            if is_entered(path, self._top):
                return True
            if os.path.lexists(copy):
                return False
            if path.is_symlink() and (target := path.resolve()).is_relative_to(self._top):
                copy.symlink_to(os.path.relpath(self._copy_of(target), copy.parent))
                self._links.append(path)
            elif path.is_file():
                self._add_file(path, copy)
        except (PermissionError, FileNotFoundError, RuntimeError):
            pass  # closed to us, gone meanwhile, or a circle of links: the test cannot read it
        return False

    def _add_file(self, path: Path, copy: Path) -> None:
        size = path.stat().st_size
        if path in self._wanted or size <= self._budget // 4:
            self._budget = max(self._budget - size, 0)
            shutil.copyfile(path, copy)
        else:
            copy.touch()
            self.stand_ins.add(path)
        shutil.copystat(path, copy)
        self._files[copy] = path, _change_time(copy)

    def _copy_of(self, path: Path) -> Path:
        return self._root / path.relative_to(self._top)


def _change_time(path: Path) -> int:
    """Return a file's change time, or 0 if it has gone.

    Its own time is added, which a write in the same tick moves.
    """
    if not os.path.exists(path):
        return 0
    return path.stat().st_ctime_ns + path.stat().st_mtime_ns
