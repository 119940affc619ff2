"""Source trees on a node's own disk.

Generated files and `-D` flags hold the absolute path that a build ran at, so a tree has one
path, the same on every node and in every run. It is laid out when first needed, is only read
from then on, and is removed after a day without use.
"""

import contextlib
import os
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from workers.build.frozen import lay_out_tree
from workers.process.artifacts import Artifacts, digest_of
from workers.process.attempt import Attempt
from workers.process.files import locked
from workers.process.scratch import SAME_EVERYWHERE, remove_folder, scratch_root
from workers.process.snapshot import load_snapshot

UNUSED_SECONDS = 24 * 3600


def tree_root(identity: str, artifacts: Artifacts) -> Path:
    return scratch_root(SAME_EVERYWHERE) / "trees" / digest_of(f"{artifacts.root} {identity}")[:16]


def ready_tree(root: Path, tree: str, attempt: Attempt) -> Path:
    if _holds(root, tree):
        _marker(root).touch()
        return root
    with tree_lock(root):
        _fill(root, tree, attempt)
    return root


@contextlib.contextmanager
def emptied(root: Path) -> Iterator[None]:
    """Yield an empty root to build in, gone afterwards. The caller holds its lock."""
    _empty(root)
    try:
        yield
    finally:
        remove_folder(root)


@contextlib.contextmanager
def borrowed(root: Path, tree: str, changes: Path, attempt: Attempt) -> Iterator[None]:
    """Lend the tree itself to one command, where no overlay can be mounted.

    It gets the files of `changes` on top. Afterwards those hold what it wrote, and the tree is as
    it was.
    """
    with tree_lock(root):
        _fill(root, tree, attempt)
        _marker(root).write_text("")  # if this process dies, the next one lays it out anew
        before = _stamps(root)
        for name in _stamps(changes):
            if not (changes / name).is_dir():
                (root / name).unlink(missing_ok=True)
        shutil.copytree(changes, root, symlinks=True, dirs_exist_ok=True)
        yield
        after = _stamps(root)
        remove_folder(changes)
        for name in sorted(
            (name for name in after if after[name] != before.get(name)), reverse=True
        ):
            (changes / name).parent.mkdir(parents=True, exist_ok=True)
            if after[name]:
                shutil.move(root / name, changes / name)
            else:
                (changes / name).mkdir(exist_ok=True)
                (root / name).rmdir()
        entries = load_snapshot(tree, attempt.artifacts)
        lost = {name: each for name, each in entries.items() if after.get(name) != before.get(name)}
        lay_out_tree(lost, root, attempt.artifacts, attempt.workplace.originals.tree)
        changes.mkdir(exist_ok=True)
        _marker(root).write_text(tree)


def _stamps(root: Path) -> dict[str, tuple[int, ...]]:
    """Return for each path what any change to it would alter; for a folder, nothing."""
    stamps: dict[str, tuple[int, ...]] = {}
    for parent, folders, files in os.walk(root):
        for path in (os.path.join(parent, name) for name in (*folders, *files)):
            status = os.lstat(path)
            stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
            stamps[os.path.relpath(path, root)] = () if stat.S_ISDIR(status.st_mode) else stamp
    return stamps


def _fill(root: Path, tree: str, attempt: Attempt) -> None:
    if not _holds(root, tree):
        _empty(root)
        entries = load_snapshot(tree, attempt.artifacts)
        lay_out_tree(entries, root, attempt.artifacts, attempt.workplace.originals.tree)
        _marker(root).write_text(tree)


def _marker(root: Path) -> Path:
    return root.with_suffix(".holds")


def _holds(root: Path, tree: str) -> bool:
    return root.is_dir() and _marker(root).exists() and _marker(root).read_text() == tree


def tree_lock(root: Path) -> contextlib.AbstractContextManager[None]:
    scratch_root(SAME_EVERYWHERE)  # on another node, this may be the first use of it
    return locked(root.with_suffix(".lock"))


def _empty(root: Path) -> None:
    _marker(root).write_text("")
    remove_folder(root)
    root.mkdir()
    for marker in root.parent.glob("*.holds"):
        with contextlib.suppress(FileNotFoundError):  # another worker got there first
            if time.time() - marker.stat().st_mtime > UNUSED_SECONDS:
                marker.unlink()
                remove_folder(marker.with_suffix(""))
                marker.with_suffix(".lock").unlink()
