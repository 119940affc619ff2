"""Gives a command large inputs, or a whole tree, where they lie: copy-on-write, at no cost.

The command's working folder is the upper layer of an overlay file system, mounted in a namespace
of its own (see protect.h). The user's folder is the lowest, and a mask between them hides all but
those inputs. The kernel copies one into the working folder if the command changes it.
"""

import functools
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from workers.process.artifacts import digest_of
from workers.process.attempt import Attempt
from workers.process.scratch import remove_folder
from workers.process.snapshot import Reference

MAX_MASKED = 10_000


def overlay_for(inputs: Mapping[str, Reference], root: Path, attempt: Attempt) -> Path | None:
    """Return the folder of layers to mount over `root`, or None if the inputs must be copied."""
    for reference in inputs.values():
        reference.check()
    lowers = {each.path.removesuffix(f"/{name}") for name, each in inputs.items()}
    if len(lowers) != 1 or not os.path.isdir(lower := Path(*lowers)):
        return None
    folders = sorted({lower / folder for name in inputs for folder in Path(name).parents})
    listings = tuple((folder, folder.stat().st_mtime_ns) for folder in folders)
    layers = attempt.scratch / "layers" / digest_of(repr((root, listings, sorted(inputs))))[:16]
    if not layers.exists():
        layers.mkdir(parents=True)
        shown = {*folders, *(lower / name for name in inputs)}
        (layers / "target").symlink_to(root)
        if not _prepare(layers, lower, shown, root, attempt):
            (layers / "refused").touch()
    return None if (layers / "refused").exists() else _with_fresh_work_folder(layers)


def overlay_on(tree: Path, upper: Path, attempt: Attempt) -> Path | None:
    """Return layers under which a command sees `upper` in `tree`, and writes only to `upper`."""
    layers = attempt.scratch / "layers" / digest_of(repr((tree, upper)))[:16]
    if not layers.exists():
        layers.mkdir(parents=True)
        (layers / "target").symlink_to(tree)
        if not _prepare(layers, tree, set(), upper, attempt):
            (layers / "refused").touch()
    return None if (layers / "refused").exists() else _with_fresh_work_folder(layers)


def _prepare(layers: Path, lower: Path, shown: set[Path], root: Path, attempt: Attempt) -> bool:
    """Make the layers, and try them: many kernels and file systems cannot do this."""
    (layers / "lower").symlink_to(lower)
    (layers / "upper").symlink_to(root)
    try:
        os.setxattr(layers, "user.sweepyard", b"")  # the upper layer needs such attributes
        if not all(map(functools.partial(_can_be_copied_up, lower), shown)):
            return False
        hidden = [e for f in shown if f.is_dir() for e in f.iterdir() if e not in shown]
        if len(hidden) > MAX_MASKED:
            return False
        (layers / "mask").mkdir()
        for path in hidden:
            whiteout = layers / "mask" / path.relative_to(lower)
            whiteout.parent.mkdir(parents=True, exist_ok=True)
            os.mknod(whiteout, stat.S_IFCHR, 0)
    except OSError:
        return False
    tried = attempt.run(
        ["true"],
        timeout=60,
        folder=root,
        environment={"PATH": os.defpath},
        record=False,
        protect=attempt.workplace.originals.protected,
        overlay=_with_fresh_work_folder(layers),
    )
    return tried.exit.ok


def _can_be_copied_up(lower: Path, path: Path) -> bool:
    """Tell whether the overlay could copy it.

    A user namespace knows one user and one group, and a layer is one file system.
    """
    status = path.lstat()
    is_ours = (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
    return status.st_dev == lower.stat().st_dev and (is_ours or path.is_dir())


def _with_fresh_work_folder(layers: Path) -> Path:
    remove_folder(layers / "work")
    (layers / "work").mkdir()
    return layers
