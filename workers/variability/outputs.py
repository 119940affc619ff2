"""What a test wrote, as parts that can each be compared with the baseline's."""

import hashlib
import re
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers.process.artifacts import Artifacts
from workers.variability.arrays import array_reader, numeric_parts
from workers.variability.text.bits import BitsLog
from workers.variability.text.lines import Role
from workers.variability.text.reading import Text, Unclaimed, read_texts

STDOUT, STDERR = STREAMS = "stdout", "stderr"
"""The names of the two streams among the files that a test wrote."""

Ignored = dict[str, tuple[Role, ...]]
"""By part, the roles of its timers."""
WHOLE_PART: Role = ("", "", -1)
"""Among those roles, it leaves all of the part out."""
WHOLE_LINES = -2
"""As the slot of a role: its shape is a pattern, like those under `ignore`."""
UNCLAIMED = ""
"""In a part's place, for the values that the program formats and that no output shows."""

_RUNTIME_NOTES = (
    "^Note: The following floating-point exceptions are signalling",
    r"^(Warning|Note): ieee_\w+ is signaling",
    "^IEEE arithmetic exceptions signaled",
)
"""What Fortran run-time libraries say at a `stop`. Harmless flags come and go with optimisation."""


@dataclass(frozen=True)
class Outputs:
    files: dict[str, str] = field(default_factory=dict)
    """Digests by name. Standard error is among them if it is not empty."""
    bits: str = ""
    """The digest of the log of exact values."""
    truncated: bool = False
    literals: str = ""
    """The digest of a list of the numbers that the program and its inputs hold as text."""
    static: bool = False
    """Whether the program is linked statically, so that no library could see into it."""

    def same_as(self, other: "Outputs") -> bool:
        return (self.files, self.bits, self.static) == (other.files, other.bits, other.static)


@dataclass(frozen=True)
class Array:
    array: NDArray[Any]

    def digest(self, ignored: Collection[Role]) -> bytes:
        content = repr(self.array.tolist()).encode() if self.array.dtype.hasobject else self.array
        return hashlib.sha256(np.ascontiguousarray(content).tobytes()).digest()


@dataclass(frozen=True)
class Opaque:
    """A binary file of no known format: only its bytes count."""

    content: str

    def digest(self, ignored: Collection[Role]) -> bytes:
        return self.content.encode()


Part = Text | Array | Opaque


@dataclass(frozen=True)
class Parts:
    by_name: dict[str, Part]
    """By file, or by `file:variable`."""
    undecoded: dict[str, str]
    """The files that are named as arrays and cannot be read as such, with the reason."""
    unclaimed: Unclaimed


def read_parts(
    outputs: Outputs,
    ignore: Sequence[str],
    banners: Sequence[str],
    artifacts: Artifacts,
    chatter: Mapping[str, Sequence[str]],
    types: Mapping[str, str],
) -> Parts:
    """Read a run's outputs.

    `ignore` drops lines of text and variables by that name; `chatter` does so for one text each.
    `types` are those of raw binary files, by a pattern for their names.
    """
    parts: dict[str, Part] = {}
    undecoded, texts = {}, {}
    for name, digest in outputs.files.items():
        path = artifacts.existing(digest)
        if reader := array_reader(name, types):
            try:
                parts |= {
                    f"{name}:{variable}": Array(array)
                    for stored in reader(path)
                    for variable, array in numeric_parts(*stored)
                    if not any(re.search(pattern, f"{name}:{variable}") for pattern in ignore)
                }
                continue
            except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
                undecoded[name] = str(error).replace(str(path), name)[:200]
        if name in STREAMS or is_text(path):
            texts[name] = path
        else:
            parts[name] = Opaque(digest)
    log = BitsLog(artifacts.existing(outputs.bits) if outputs.bits else None)
    literals = set(artifacts.read(outputs.literals).decode().split() if outputs.literals else ())
    patterns = {name: (*ignore, *chatter.get(name, ())) for name in (*texts, STDERR)}
    patterns[STDERR] += _RUNTIME_NOTES
    read, unclaimed = read_texts(texts, patterns, banners, log, literals)
    if STDERR in read and not len(read[STDERR].lines.layout):
        del read[STDERR]
    return Parts({**read, **parts}, undecoded, unclaimed)


def is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return all(b"\0" not in block for block in iter(lambda: file.read(2**20), b""))
