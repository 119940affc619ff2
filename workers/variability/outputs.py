"""What a test wrote, as parts that can each be compared with the baseline's."""

import hashlib
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers.process.artifacts import Artifacts
from workers.process.watcher import OUTPUT_LIMIT
from workers.variability.arrays import array_reader, numeric_parts
from workers.variability.exact import ExactValues
from workers.variability.observe import STDOUT, Outputs
from workers.variability.text import Line, Role, Value, read_lines, without


@dataclass(frozen=True)
class Text:
    lines: list[Line]

    def values(self, ignored: Collection[Role] = ()) -> Iterator[tuple[Line, int, Value]]:
        """With their lines and slots, leaving out those whose roles are ignored."""
        for line in self.lines:
            for slot, value in enumerate(line.values):
                if not ignored or line.role(slot) not in ignored:
                    yield line, slot, value

    def digest(self, ignored: Collection[Role]) -> bytes:
        shapes = [line.shape for line in self.lines]
        values = [_identity(value) for _, _, value in self.values(ignored)]
        return hashlib.sha256(repr((shapes, values)).encode()).digest()


@dataclass(frozen=True)
class Array:
    array: NDArray[Any]

    def digest(self, ignored: Collection[Role]) -> bytes:
        content = repr(self.array.tolist()).encode() if self.array.dtype.hasobject else self.array
        return hashlib.sha256(np.ascontiguousarray(content).tobytes()).digest()


@dataclass(frozen=True)
class Opaque:
    """A binary file of no known format, or text too large to read: only its bytes count."""

    content: str

    def digest(self, ignored: Collection[Role]) -> bytes:
        return self.content.encode()


Part = Text | Array | Opaque


def _identity(value: Value) -> tuple[str, ...]:
    """A NaN's sign follows the order of operands, which any compilation may swap."""
    spellings = (value.exact or value.text, *value.others)
    return tuple("nan" if "nan" in each.lower() else each for each in spellings)


def read_parts(outputs: Outputs, ignore: Sequence[str], artifacts: Artifacts) -> dict[str, Part]:
    """By file, or by `file:variable`. `ignore` drops lines of text, and variables by that name."""
    exact = ExactValues(artifacts.read(outputs.bits) if outputs.bits else b"")
    parts: dict[str, Part] = {}
    for name, digest in outputs.files.items():
        path = artifacts.existing(digest)
        if reader := array_reader(name):
            try:
                parts |= {
                    f"{name}:{variable}": Array(array)
                    for stored in reader(path)
                    for variable, array in numeric_parts(*stored)
                    if not any(re.search(pattern, f"{name}:{variable}") for pattern in ignore)
                }
                continue
            except (OSError, ValueError, EOFError, zipfile.BadZipFile):
                pass  # not what its name says, or cut short: compare it as any other file
        is_small = name == STDOUT or path.stat().st_size <= OUTPUT_LIMIT
        if is_small and (b"\0" not in (data := path.read_bytes()) or name == STDOUT):
            lines = read_lines(data)
            exact.attach([value for line in lines for value in line.values])
            parts[name] = Text(without(lines, ignore))
        else:
            parts[name] = Opaque(digest)
    return parts
