"""A list of rows of 32-bit numbers, kept as one array, so that NumPy need not convert it."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray


class Rows:
    def __init__(self, width: int) -> None:
        self._width = width
        self._numbers = array("i")

    def __len__(self) -> int:
        return len(self._numbers) // self._width

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return zip(*[iter(self._numbers)] * self._width, strict=True)

    def __iadd__(self, rows: Iterable[tuple[int, ...]]) -> Self:
        self._numbers.extend(chain.from_iterable(rows))
        return self

    def append(self, row: tuple[int, ...]) -> None:
        self._numbers.extend(row)

    def add_columns(self, *columns: NDArray[np.integer]) -> None:
        self._numbers.frombytes(np.stack(columns, axis=1, dtype=np.int32).tobytes())

    def array(self) -> NDArray[np.int32]:
        return np.array(self._numbers, np.int32).reshape(-1, self._width)
