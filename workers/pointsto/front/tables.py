"""The tables of summaries as NumPy's structured arrays.

NumPy copies such rows a column at a time when it joins or masks them, which takes several times as
long as copying their bytes.
"""

import functools
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from workers.pointsto.summary.tables import COLUMNS

Table = NDArray[np.void]


@functools.cache
def row_type(table: str) -> np.dtype[np.void]:
    return np.dtype([(column, np.int32) for column in COLUMNS[table].split()])


def joined(table: str, parts: Iterable[bytes | Table]) -> Table:
    buffers = (each if isinstance(each, bytes) else each.data for each in parts)
    return np.frombuffer(bytearray().join(buffers), row_type(table))


def kept(rows: Table, is_kept: NDArray[np.bool_]) -> Table:
    return rows.take(np.flatnonzero(is_kept))
