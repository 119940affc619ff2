"""Gives each field that can be pointed to its place in a row of bits.

A 64-bit word holds whole objects, all with the same number of fields: the word's period. An offset
then rotates every object of a word at once, and never looks at another word. Functions come first,
so that a call reads only the start of a row, and then constants, whose part never changes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workers.pointsto.constraints import System

Integers = NDArray[np.int32]

WORD_BITS = 64
BLOCK_WORDS = 8
BLOCK_BITS = WORD_BITS * BLOCK_WORDS

_FUNCTION, _CONSTANT, _WRITABLE = range(3)


@dataclass(frozen=True)
class Columns:
    fields: Integers
    """By column. One that is only padding has NOTHING."""
    is_writable: NDArray[np.bool_]
    periods: Integers
    """By word."""
    of_field: Integers
    """By variable; -1 for one that nothing can point to."""
    functions: int
    """So many columns, the first ones, are of functions."""

    def __len__(self) -> int:
        return len(self.fields)


def lay_out(system: System) -> Columns:
    first, size, is_constant = system.objects.array().T
    is_taken = np.zeros(len(first), np.bool_)
    is_taken[np.searchsorted(first, system.addresses.array()[:, 1], side="right") - 1] = True
    is_function = np.isin(first, [each.address for each in system.functions])
    sort = np.where(is_function, _FUNCTION, np.where(is_constant, _CONSTANT, _WRITABLE))

    words, periods, writable = [np.zeros((0, WORD_BITS), np.int32)], [], []
    for each_sort, period in sorted(
        {*zip(sort[is_taken].tolist(), size[is_taken].tolist(), strict=True)}
    ):
        members = first[is_taken & (sort == each_sort) & (size == period)]
        words.append(_packed(members, int(period)))
        periods += [period] * len(words[-1])
        writable += [each_sort == _WRITABLE] * len(words[-1])
    padding = -len(periods) % BLOCK_WORDS if periods else BLOCK_WORDS
    fields = np.pad(np.concatenate(words), ((0, padding), (0, 0))).ravel()

    of_field = np.full(system.variables, -1, np.int32)
    of_field[fields[fields > 0]] = np.flatnonzero(fields)
    is_writable = np.repeat(writable + [False] * padding, WORD_BITS) & (fields > 0)
    all_periods = np.array(periods + [1] * padding, np.int32)
    return Columns(fields, is_writable, all_periods, of_field, int((is_taken & is_function).sum()))


def _packed(firsts: Integers, period: int) -> Integers:
    """Pack the fields of these objects into rows of one word each."""
    used = WORD_BITS // period * period
    fields = (firsts[:, None] + np.arange(period, dtype=np.int32)).ravel()
    rows = np.pad(fields, (0, -len(fields) % used)).reshape(-1, used)
    return np.pad(rows, ((0, 0), (0, WORD_BITS - used)))
