"""The log of exact values that preload/bits.c wrote."""

import functools
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from workers.numbers import read_number
from workers.variability.text.spelling import checksums_of, read_spellings

_BLOCK = 2**16

Exact = tuple[float, int]
"""The nearest double, and a checksum of all the bits, which a wider type has more of."""


class BitsLog:
    """An *entry* is the index of one of its lines."""

    def __init__(self, path: Path | None) -> None:
        columns = [bytearray() for _ in range(4)]
        if path:
            with path.open(errors="replace") as file:
                while lines := file.readlines(_BLOCK):
                    for column, values in zip(columns, _columns(lines), strict=True):
                        column += values.tobytes()
        self.keys = np.frombuffer(columns[0], np.int64)
        self.values = np.frombuffer(columns[1], np.float64)
        self.checksums = np.frombuffer(columns[2], np.uint32)
        self.fortran_widths = np.frombuffer(columns[3], np.uint8)
        """For gfortran's entries the characters that the number needs, and otherwise 0."""
        self.has_fortran = bool(self.fortran_widths.any())

    def exact(self, entry: int) -> Exact:
        return float(self.values[entry]), int(self.checksums[entry])

    def has(self, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        if not len(self.keys):
            return np.zeros(len(keys), np.bool_)
        places = np.searchsorted(self._sorted_keys, keys).clip(max=len(self.keys) - 1)
        return np.asarray(self._sorted_keys[places] == keys)

    @functools.cached_property
    def _sorted_keys(self) -> NDArray[np.int64]:
        return np.sort(self.keys)


def _columns(lines: list[str]) -> tuple[NDArray[np.generic], ...]:
    words = "".join(lines).split()
    if len(words) != 2 * len(lines):  # a process was killed in mid-line
        words = [word for line in lines if len(pair := line.split()) == 2 for word in pair]
    printed, exact = words[::2], words[1::2]
    try:
        values = np.fromiter(map(float.fromhex, exact), np.float64, len(exact))
    except (OverflowError, ValueError):  # beyond a double's range
        values = np.array([read_number(each) or math.nan for each in exact], np.float64)
    widths = [min(len(text) - 1, 255) if text[0] == "+" else 0 for text in printed]
    return (
        read_spellings(printed).keys,
        values,
        checksums_of(exact),
        np.array(widths, np.uint8),
    )
