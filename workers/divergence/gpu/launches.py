"""Reads a launch file: a TOML list of kernels, each with its grid, block and arguments."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workers.divergence.analysis.threads import Shape, padded, read_shape
from workers.divergence.checking.launch import Array, Launch
from workers.divergence.checking.state import dtype_of
from workers.divergence.ptx.syntax import Function
from workers.errors import InputError

MAX_BUFFER_BYTES = 2**35

_KEYS = {"file": str, "flags": str, "kernel": str, "shared": int, "arguments": list}
_SHAPES = ("grid", "block")
_TYPE = r"([su](?:8|16|32|64)|f(?:16|32|64))"
_SCALAR = re.compile(rf"{_TYPE}\s+(\S+)")
_BUFFER = re.compile(rf"{_TYPE}\s*\[\s*([1-9][\d_]*)\s*\](?:\s+(\S+)\s+to\s+(\S+))?")
_FORMS = "write `s32 7`, `f32[1024]`, `f32[1024] 0 to 1`, or the name of a .npy file"


@dataclass(frozen=True)
class LaunchEntry:
    place: str
    folder: Path
    file: str
    flags: str
    kernel: str
    grid: Shape
    block: Shape
    shared: int
    arguments: tuple[str, ...]

    def launch(self, kernel: Function) -> Launch:
        """Make the arguments, which are the same every time."""
        generator = np.random.default_rng(0)
        try:
            arguments = [_argument(each, self.folder, generator) for each in self.arguments]
        except InputError as error:
            raise error.at(self.place) from None
        given = [8 if isinstance(each, np.ndarray) else each.nbytes for each in arguments]
        wanted = [parameter.size for parameter in kernel.parameters]
        if given != wanted:
            problem = f"`{self.kernel}` takes arguments of {wanted} bytes, and these have {given}"
            raise InputError(problem, "give one for each parameter", self.place)
        return Launch(self.grid, self.block, arguments, self.shared)


def read_launches(file: Path) -> list[LaunchEntry]:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        tables = tomllib.loads(text).get("launch")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}", "check the path") from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"line (\d+)", str(error))
        raise InputError(str(error), "write TOML", f"{file}:{at[1] if at else 1}") from None
    lines = [
        n for n, row in enumerate(text.split("\n"), 1) if re.match(r"\s*\[\[\s*launch\s*]]", row)
    ]
    if not isinstance(tables, list) or not lines or len(tables) != len(lines):
        raise InputError("there are no launches here", "start each with [[launch]]", f"{file}:1")
    entries = []
    for table, line in zip(tables, lines, strict=True):
        try:
            entries.append(_entry(table, file.parent, f"{file}:{line}"))
        except InputError as error:
            raise error.at(f"{file}:{line}") from None
    return entries


def _entry(table: dict[str, Any], folder: Path, place: str) -> LaunchEntry:
    for key, value in table.items():
        if key not in (*_KEYS, *_SHAPES):
            raise InputError(f"`{key}` is not a key here", f"use {', '.join([*_KEYS, *_SHAPES])}")
        is_negative = isinstance(value, int) and value < 0
        if is_negative or not isinstance(value, _KEYS.get(key, object)):
            raise InputError(f"`{key}` cannot be {value!r}", "correct it")
    for key in ("file", "kernel", *_SHAPES):
        if key not in table:
            raise InputError(f"`{key}` is missing", "add it")
    grid = table["grid"] if isinstance(table["grid"], list) else [table["grid"]]
    if not (0 < len(grid) <= 3 and all(type(each) is int and each > 0 for each in grid)):
        raise InputError(f"`grid` cannot be {table['grid']!r}", "write it as 64 or [8, 8]")
    return LaunchEntry(
        place,
        folder,
        table["file"],
        table.get("flags", ""),
        table["kernel"],
        padded(tuple(grid)),
        read_shape(str(table["block"])),
        table.get("shared", 0),
        tuple(str(each).strip() for each in table.get("arguments", ())),
    )


def _argument(text: str, folder: Path, generator: np.random.Generator) -> Array | np.generic:
    try:
        if text.endswith(".npy"):
            return np.ascontiguousarray(np.load(folder / text))
        if scalar := _SCALAR.fullmatch(text.lower()):
            number: np.generic = dtype_of(scalar[1]).type(scalar[2])
            return number
        if buffer := _BUFFER.fullmatch(text.lower()):
            dtype, count = dtype_of(buffer[1]), int(buffer[2])
            if count * dtype.itemsize > MAX_BUFFER_BYTES:
                raise InputError(f"`{text}` is over {MAX_BUFFER_BYTES >> 30} GiB", "use less")
            if not buffer[3]:
                return np.zeros(count, dtype)
            if dtype.kind == "f":
                return generator.uniform(float(buffer[3]), float(buffer[4]), count).astype(dtype)
            return generator.integers(int(buffer[3]), int(buffer[4]), count, dtype, endpoint=True)
    except (OSError, ValueError, OverflowError, EOFError) as error:
        raise InputError(f"cannot make the argument `{text}`: {error}", _FORMS) from None
    raise InputError(f"`{text}` is not an argument", _FORMS)
