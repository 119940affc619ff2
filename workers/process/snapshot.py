"""A set of the user's files, frozen as artifacts so that a run never reads the originals again."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from workers.errors import InputError
from workers.process.artifacts import Artifacts

LARGE_FILE = 256 * 2**20
MOST_FILES = 200_000
VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})


@dataclass(frozen=True, slots=True)
class Reference:
    """A file too large to keep. It has to stay as it is until the run is over."""

    path: str
    size: int
    modified: int

    def check(self) -> None:
        if not os.path.exists(self.path) or _reference(Path(self.path)) != self:
            raise InputError(
                f"{self.path} is too large to keep, and has changed or gone since the run began",
                "put it back, or start a new run",
            )


@dataclass(frozen=True, slots=True)
class Entry:
    """A kept file, a reference or a link; with none of them, a folder."""

    digest: str = ""
    executable: bool = False
    reference: Reference | None = None
    link: str = ""
    in_place: bool = False
    """Whether a reference is linked to and not copied, on the user's word that it is only read."""

    @property
    def content(self) -> str:
        return self.digest or (f"{self.reference.size} bytes" if self.reference else self.link)


Snapshot = dict[str, Entry]
"""Entries by their path from the snapshot's root."""


def take(
    root: Path, paths: Iterable[Path], artifacts: Artifacts, only_read: Collection[Path] = ()
) -> Snapshot:
    """Freeze these files and folders. Links are followed."""
    return {
        os.path.relpath(path, root): _entry(path, artifacts, path in only_read)
        for path in sorted(set(paths))
    }


def take_tree(root: Path, paths: Iterable[Path], artifacts: Artifacts) -> Snapshot:
    """Freeze what `walk` found. No link is left that leads to the user's own files."""
    snapshot = {}
    for path in paths:
        name = os.path.relpath(path, root)
        target = Path(os.path.realpath(path))
        if path.is_symlink() and target.is_relative_to(root):
            snapshot[name] = Entry(link=os.path.relpath(target, path.parent))
        elif not path.exists():
            snapshot[name] = Entry(link=str(target))
        elif path.is_file() or path.is_dir():
            snapshot[name] = _entry(path, artifacts)
    return snapshot


def walk(root: Path, skip: Iterable[Path] = ()) -> Iterator[Path]:
    """Everything under a folder, in order, but version control's files and devices.

    A link to a folder is entered if it leads out of `root`, and not round in a circle.
    """
    skipped = set(skip)
    count = 0
    for parent, folders, files in os.walk(root, followlinks=True):
        names = [*sorted(folders), *sorted(files)]
        paths = [Path(parent, name) for name in names if name not in VERSION_CONTROL]
        paths = [path for path in paths if path not in skipped]
        folders[:] = [path.name for path in paths if _is_entered(path, root)]
        yield from (path for path in paths if path.is_file() or path.is_dir() or path.is_symlink())
        if (count := count + len(paths)) > MOST_FILES:
            raise InputError(f"{root} holds over {MOST_FILES:,} files", "name a smaller folder")


def _is_entered(path: Path, root: Path) -> bool:
    if not (path.is_symlink() and path.is_dir()):
        return path.is_dir()
    target = path.resolve()
    circles = any(above.resolve().is_relative_to(target) for above in path.parents)
    return not circles and not target.is_relative_to(root.resolve())


def _entry(path: Path, artifacts: Artifacts, only_read: bool = False) -> Entry:
    try:
        str(path).encode()
        if path.is_dir():
            return Entry()
        if path.stat().st_size > LARGE_FILE:
            return Entry("", os.access(path, os.X_OK), _reference(path), in_place=only_read)
        return Entry(artifacts.keep_file(path), os.access(path, os.X_OK))
    except UnicodeEncodeError:
        raise InputError(f"the name {os.fsencode(path)!r} is not UTF-8", "rename it") from None
    except PermissionError as error:
        raise InputError(f"cannot open {error.filename}", "check its permissions") from None


def _reference(path: Path) -> Reference:
    status = path.stat()
    return Reference(str(path.resolve()), status.st_size, status.st_mtime_ns)


def lay_out(snapshot: Snapshot, root: Path, artifacts: Artifacts) -> None:
    for name, entry in snapshot.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.digest:
            artifacts.copy(entry.digest, path, entry.executable)
        elif entry.reference:
            entry.reference.check()
            (os.symlink if entry.in_place else shutil.copy)(entry.reference.path, path)
        elif entry.link:
            path.symlink_to(entry.link)
        else:
            path.mkdir(exist_ok=True)


def keep_snapshot(snapshot: Snapshot, artifacts: Artifacts) -> str:
    """Keep the list of entries itself, so that a trial can name a large tree by one digest."""
    entries = {name: asdict(entry) for name, entry in sorted(snapshot.items())}
    return artifacts.keep(json.dumps(entries).encode())


def load_snapshot(digest: str, artifacts: Artifacts) -> Snapshot:
    return {
        name: Entry(**entry | {"reference": entry["reference"] and Reference(**entry["reference"])})
        for name, entry in json.loads(artifacts.read(digest)).items()
    }


def digests(snapshot: Snapshot, directory: str = ".") -> dict[str, str]:
    """Of the files that it keeps, by their paths from one of its folders."""
    return {
        os.path.relpath(f"/{name}", f"/{directory}"): entry.digest
        for name, entry in snapshot.items()
        if entry.digest
    }
