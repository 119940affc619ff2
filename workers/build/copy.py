"""The copy of a tree that the user's own build runs in, and what watches it there."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from workers.build.families import language_of
from workers.build.frozen import lay_out_tree
from workers.process import snapshot
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.native import preloadable

ARCHIVE_MAGIC = (b"!<arch>\n", b"!<thin>\n")
INTERCEPT = Path(__file__).with_name("intercept.c")
SOURCE_TIME = 1_600_000_000
MAX_BUILD_FILE_BYTES = 2**24
ELF = b"\x7fELF"
BINARY_MAGIC = (ELF, b"BC\xc0\xde", *ARCHIVE_MAGIC)
READ, WROTE, RAN, MISSED, LISTED = "read", "wrote", "ran", "missed", "listed"
_PASSING = ("/proc", "/sys", "/dev", "/run")


def lay_out_as_unbuilt(
    tree: snapshot.Snapshot, root: Path, artifacts: Artifacts, original: str
) -> list[Path]:
    """Lay a tree out.

    Binaries look older than all else, so make remakes those that it can and keeps the rest.

    All else has one time, so that nothing like `configure` looks out of date. Returns the files
    that can no longer be had.
    """
    lost = lay_out_tree(tree, root, artifacts, original)
    for name, entry in tree.items():
        if entry.digest and (root / name).exists():
            is_old = start_of(root / name).startswith(BINARY_MAGIC) or name.endswith(".mod")
            if not (is_old or language_of(name)):
                _point_at_copy(root / name, original, root)
            os.utime(root / name, (SOURCE_TIME - 3600 * is_old,) * 2)
    return lost


def in_copy(text: str, original: str, root: Path) -> str:
    """Make a command or a build file name the copy wherever it named the user's own tree."""
    # It may follow a flag such as -I, but not the start of a longer path.
    named = rf"((?<![\w./-])(?:-[A-Za-z]+)?){re.escape(original)}(?![\w.+-])"
    return re.sub(named, lambda found: f"{found[1]}{root}", text)


def _point_at_copy(file: Path, original: str, root: Path) -> None:
    """Rewrite a file to name the copy, since a configured tree holds its own path."""
    data = file.read_bytes() if file.stat().st_size <= MAX_BUILD_FILE_BYTES else b""
    if os.fsencode(original) in data and b"\0" not in data:
        mode = file.stat().st_mode
        file.unlink()
        file.write_bytes(os.fsencode(in_copy(os.fsdecode(data), original, root)))
        file.chmod(mode)


def start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(8)


def watching(folder: Path, original: str, attempt: Attempt) -> dict[str, str]:
    """Return variables under which a command notes in `folder` what it reads, and spares
    `original`."""
    return {
        **logging_misses(folder, attempt),
        "SWEEPYARD_ORIGINAL": "" if folder.is_relative_to(original) else original,
        "SWEEPYARD_LISTED": str(folder / LISTED),
        **logging_reads(folder),
    }


def logging_misses(folder: Path, attempt: Attempt) -> dict[str, str]:
    return {
        "LD_PRELOAD": preloadable(INTERCEPT, attempt.workplace.home, attempt.scratch),
        "SWEEPYARD_MISSED": str(folder / MISSED),
        "SWEEPYARD_COMPILERS": "^$",
    }


def logging_reads(folder: Path) -> dict[str, str]:
    caught = ("COMPILERS", "OTHER_COMPILERS", "DRIVERS")
    nothing = {f"SWEEPYARD_{name}": "^$" for name in caught}
    return {"SWEEPYARD_READ": str(folder / READ), "SWEEPYARD_RAN": str(folder / RAN), **nothing}


def logged(folder: Path, what: str = READ) -> list[Path]:
    """Return the files that were read, or the programs that ran, of those that are still there."""
    return [path for path in all_logged(folder, what) if os.path.isfile(path)]


def all_logged(folder: Path, what: str) -> list[Path]:
    log = folder / what
    names = os.fsdecode(log.read_bytes()).split("\0") if log.exists() else []
    return [Path(name) for name in sorted(set(names)) if name]


def outside(paths: Iterable[Path], *ours: Path) -> list[Path]:
    """Keep the paths that are neither in these folders nor the kernel's own."""
    starts = tuple(f"{each}/" for each in (*ours, *_PASSING))
    return [path for path in paths if not f"{path}/".startswith(starts)]


def absent_paths(folder: Path, *ours: Path) -> tuple[str, ...]:
    """Return what was looked for in vain outside these folders, each cut to its first
    missing part."""
    absent = set()
    for path in map(str, outside(all_logged(folder, MISSED), *ours)):
        while not os.path.exists(parent := os.path.dirname(path)):
            path = parent
        if not os.path.exists(path):
            absent.add(path)
    return tuple(sorted(absent))
