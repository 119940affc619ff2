"""A set of the user's files, frozen as artifacts so that a run never reads the originals again."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from workers.errors import InputError
from workers.process.artifacts import Artifacts

LARGE_FILE = 256 * 2**20
MOST_FILES = 200_000
VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})


@dataclass(frozen=True, slots=True)
class Reference:
    """A file too large to copy. It has to stay as it is until the run is over."""

    path: str
    size: int
    modified: int

    def check(self) -> None:
        if not os.path.exists(self.path) or _reference(Path(self.path)) != self:
            raise InputError(
                f"{self.path} is used in place, and has changed or gone since the run began",
                "put it back, or start a new run",
            )


@dataclass(frozen=True, slots=True)
class Entry:
    """A kept file, a reference or a link; with none of them, a folder."""

    digest: str = ""
    executable: bool = False
    reference: Reference | None = None
    link: str = ""


Snapshot = dict[str, Entry]
"""Entries by their path from the snapshot's root."""


def take(root: Path, paths: Iterable[Path], artifacts: Artifacts) -> Snapshot:
    """Freeze these files and folders. Links are followed."""
    return {os.path.relpath(path, root): _entry(path, artifacts) for path in sorted(set(paths))}


def take_tree(root: Path, paths: Iterable[Path], artifacts: Artifacts) -> Snapshot:
    """Freeze what `walk` found. A link stays a link, and one to a file outside is followed."""
    snapshot = {}
    for path in paths:
        target = path.resolve() if path.is_symlink() else path
        if target == path or (target.is_file() and not target.is_relative_to(root)):
            entry = _entry(path, artifacts)
        elif target.is_relative_to(root):
            entry = Entry(link=os.path.relpath(target, path.parent))
        else:
            entry = Entry(link=str(target))
        snapshot[os.path.relpath(path, root)] = entry
    return snapshot


def walk(root: Path, skip: Iterable[Path] = ()) -> Iterator[Path]:
    """Everything under a folder, in order, but version control's files and devices."""
    skipped = set(skip)
    count = 0
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(
            name for name in set(folders) - VERSION_CONTROL if Path(parent, name) not in skipped
        )
        for name in [*folders, *sorted(set(files) - VERSION_CONTROL)]:
            path = Path(parent, name)
            if path not in skipped and (path.is_file() or path.is_dir() or path.is_symlink()):
                yield path
                count += 1
        if count > MOST_FILES:
            raise InputError(f"{root} holds over {MOST_FILES:,} files", "name a smaller folder")


def _entry(path: Path, artifacts: Artifacts) -> Entry:
    try:
        str(path).encode()
        if path.is_dir():
            return Entry()
        if path.stat().st_size > LARGE_FILE:
            return Entry(reference=_reference(path))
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
            path.symlink_to(entry.reference.path)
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
