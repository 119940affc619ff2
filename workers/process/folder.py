"""A command's private working folder: the inputs that go in, and the files that come out."""

import fnmatch
import glob
import os
from dataclasses import dataclass, field
from pathlib import Path

from workers.process.artifacts import Artifacts
from workers.process.snapshot import Snapshot, lay_out

_LAID_OUT_AT = 10**18
"""Inputs get this time, in nanoseconds, so that a write to one shows however quick it was."""


@dataclass(frozen=True, slots=True)
class Files:
    inputs: Snapshot = field(default_factory=dict)
    directory: str = "."
    """Where the command starts, from the inputs' root. It stands for the campaign's folder."""
    stdin: str = ""
    """An input's name or, if it has a line end in it, the text itself."""
    outputs: tuple[str, ...] = ()
    """Patterns for the files to keep."""


def furnish(files: Files, root: Path, artifacts: Artifacts) -> Path:
    """Put the inputs under an empty `root`, and return the folder to start in."""
    lay_out(files.inputs, root, artifacts)
    for name, entry in files.inputs.items():
        if entry.digest or (entry.reference and not entry.in_place):
            os.utime(root / name, ns=(_LAID_OUT_AT, _LAID_OUT_AT))
    if files.directory == "." and not files.outputs:
        return root
    start = root / files.directory
    for pattern in ("", *files.outputs):
        if not glob.has_magic(parent := os.path.dirname(pattern)):
            (start / parent).mkdir(parents=True, exist_ok=True)
    return start


def stdin_path(files: Files, start: Path, artifacts: Artifacts) -> str:
    if "\n" in files.stdin:
        return str(artifacts.path(artifacts.keep(files.stdin.encode())))
    return files.stdin and str(start / files.stdin)


def written(files: Files, start: Path) -> dict[str, Path]:
    """The files that the command made or changed, of those named or in the folders named."""
    named = [start / name for pattern in files.outputs for name in matches(pattern, start)]
    return _changed(named, start)


def unlisted(files: Files, start: Path) -> list[str]:
    """The other files that it made or changed."""
    return sorted(_changed([start], start).keys() - written(files, start).keys())


def _changed(named: list[Path], start: Path) -> dict[str, Path]:
    return {
        os.fsencode(path.relative_to(start)).decode(errors="backslashreplace"): path
        for path in sorted({*named, *(inner for each in named for inner in each.rglob("*"))})
        if path.is_file() and not path.is_symlink() and path.stat().st_mtime_ns != _LAID_OUT_AT
    }


def matches(pattern: str, start: Path) -> list[str]:
    """The names that a pattern stands for. A file's own name wins over its reading as a pattern."""
    if os.path.exists(start / pattern):
        return [os.path.normpath(pattern)]
    return sorted(map(os.path.normpath, glob.glob(pattern, root_dir=start, recursive=True)))


def is_named(name: str, pattern: str) -> bool:
    """Whether a pattern stands for this name, or for a folder that holds it."""
    pattern = pattern.replace("**/", "*")
    inside = name.startswith(f"{pattern}/") or fnmatch.fnmatchcase(name, f"{pattern}/*")
    return inside or fnmatch.fnmatchcase(name, pattern)
