"""What a solver finds: for each variable a row of bits, kept as shared blocks."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from workers.pointsto.columns import BLOCK_BITS, BLOCK_WORDS, WORD_BITS, Columns, Integers

Words = NDArray[np.uint64]


@dataclass(frozen=True)
class Solution:
    columns: Columns
    row_of: Integers
    """By variable. Equal sets mostly share a row, but need not."""
    rows: Integers
    """Each row's blocks."""
    blocks: Words
    counters: Mapping[str, int] = field(default_factory=dict)
    """What the solver did, such as `rounds`."""

    @staticmethod
    def of_words(
        columns: Columns, row_of: Integers, words: Words, counters: Mapping[str, int]
    ) -> "Solution":
        blocks = words.reshape(-1, BLOCK_WORDS)
        rows = np.arange(len(blocks), dtype=np.int32).reshape(len(words), -1)
        return Solution(columns, row_of, rows, blocks, counters)

    def words(self, row: int) -> Words:
        return np.ravel(self.blocks[self.rows[row]])

    def bits(self, row: int) -> int:
        return int.from_bytes(self.words(row).data, "little")

    def fields_of_row(self, row: int) -> Integers:
        bits = np.unpackbits(self.words(row).view(np.uint8), bitorder="little")
        return self.columns.fields[bits.view(np.bool_)]

    def has_columns(self, row: int, columns: Integers) -> NDArray[np.bool_]:
        words = self.words(row)[columns // WORD_BITS]
        return (words >> (columns % WORD_BITS).astype(np.uint64) & np.uint64(1)).astype(np.bool_)

    def holders(self, field: int) -> NDArray[np.bool_]:
        """Tell of each variable whether it may point to the field."""
        block, bit = divmod(int(self.columns.of_field[field]), BLOCK_BITS)
        words = self.blocks[self.rows[:, block], bit // WORD_BITS]
        return np.asarray(words >> np.uint64(bit % WORD_BITS) & np.uint64(1), np.bool_)[self.row_of]

    @functools.cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Return the size of each variable's set."""
        of_blocks = np.bitwise_count(self.blocks).sum(axis=1, dtype=np.int32)
        return np.asarray(of_blocks[self.rows].sum(axis=1, dtype=np.int64)[self.row_of])

    @property
    def pairs(self) -> int:
        return int(self.sizes.sum())

    @functools.cached_property
    def digest(self) -> str:
        """Hash every variable's bits, however the solver happened to share them."""
        each = [hashlib.sha256(self.words(row).data).digest() for row in range(len(self.rows))]
        by_row = np.frombuffer(b"".join(each), np.uint8).reshape(len(each), -1)
        return hashlib.sha256(by_row[self.row_of].tobytes()).hexdigest()
