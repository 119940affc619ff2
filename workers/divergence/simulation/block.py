"""The simulated block: its threads, what they know of themselves, and how their values join."""

import itertools
import math
from enum import Enum
from typing import Any

import numpy as np

from workers.divergence.analysis.threads import MAX_SHAPE, Shape
from workers.divergence.ptx.syntax import WARP
from workers.divergence.simulation.lanesets import LaneSet, LaneSets, Split, split_between
from workers.divergence.simulation.polynomials import Lanes, Polynomial, Unknown, common_divisor

SAMPLE_THREADS = 256
"""How many threads of a row are simulated if the block's shape is unknown."""


class Opaque(Enum):
    """A value of which no lane's is known."""

    DATA = Split.BY_DATA
    """It comes from what the lanes loaded from different addresses."""
    UNTRACKED = Split.UNTRACKED
    """The simulation lost it, so the lanes may well agree on it."""


Symbolic = Polynomial | Opaque | LaneSet
"""A register's value. That of a predicate is the set of threads in which it is true."""


def most_opaque(*values: Symbolic) -> Opaque:
    is_data = Opaque.DATA in values and Opaque.UNTRACKED not in values
    return Opaque.DATA if is_data else Opaque.UNTRACKED


class SimulatedBlock:
    def __init__(self, shape: Shape | None, max_threads: int, is_swapped: bool = False) -> None:
        """With `is_swapped`, neighbouring lanes differ in `tid.y` instead of `tid.x`."""
        self.sets = LaneSets()
        self.threads = math.prod(shape) if shape else min(max_threads, SAMPLE_THREADS)
        self.warps = -(-self.threads // WARP)
        self.everyone = self.sets.exactly((1 << self.threads) - 1)
        self._numbers = itertools.count()
        self._flags: dict[int, Lanes] = {}
        self._first_lanes: dict[int, Lanes] = {}
        self.special = self._special_registers(shape, max_threads, is_swapped)

    def _special_registers(
        self, shape: Shape | None, max_threads: int, is_swapped: bool
    ) -> dict[str, Polynomial]:
        thread = np.arange(self.warps * WARP).reshape(-1, WARP)
        special = {"%laneid": Polynomial.of(thread % WARP)}
        stride = 1
        for axis in (1, 0, 2) if is_swapped else (0, 1, 2):
            if shape:
                length = Polynomial.of(shape[axis])
                index = Polynomial.of(thread // stride % shape[axis] if shape[axis] > 1 else 0)
            elif stride == 1:
                length = self.unknown(WARP, low=1, high=max(1, max_threads // WARP))
                index = Polynomial.of(thread)
            else:
                length = self.unknown(low=1, high=MAX_SHAPE[axis])
                index = self.unknown(low=0, high=MAX_SHAPE[axis] - 1, differs_by_warp=True)
            stride *= shape[axis] if shape else WARP
            letter = "xyz"[axis]
            special[f"%tid.{letter}"], special[f"%ntid.{letter}"] = index, length
            special[f"%ctaid.{letter}"] = self.unknown(low=0)
            special[f"%nctaid.{letter}"] = self.unknown(low=1)
        return special

    def unknown(self, factor: int = 1, **facts: Any) -> Polynomial:
        """Return a multiple of a new unknown."""
        factor = factor if factor < 2**63 else 2**62  # a multiple of 2^63 is one of 2^62
        return Polynomial.of_unknown(Unknown(next(self._numbers), **facts), factor)

    def flags(self, mask: int) -> Lanes:
        """Turn a bit mask of threads into a Boolean for each lane."""
        if mask not in self._flags:
            octets = np.frombuffer(mask.to_bytes(self.warps * WARP // 8, "little"), np.uint8)
            self._flags[mask] = np.unpackbits(octets, bitorder="little").reshape(-1, WARP) != 0
        return self._flags[mask]

    def mask(self, flags: Lanes) -> int:
        existing = flags & self.flags(self.everyone.possible)
        return int.from_bytes(np.packbits(existing, bitorder="little").tobytes(), "little")

    def first_of_warp(self, numbers: Lanes, among: int) -> Lanes:
        """Return, for each warp, what its first thread among some has."""
        if numbers.size == 1:
            return numbers
        if among not in self._first_lanes:
            first = np.arange(self.warps) * WARP + self.flags(among).argmax(axis=1)
            self._first_lanes[among] = first[:, None]
        return numbers.take(self._first_lanes[among])

    def varies_in_warp(self, numbers: Lanes, among: int) -> bool:
        if numbers.size == 1:
            return False
        differing = (numbers != self.first_of_warp(numbers, among)) & self.flags(among)
        return bool(np.count_nonzero(differing))

    def is_warp_uniform(self, value: Polynomial, among: int) -> bool:
        return not any(self.varies_in_warp(each, among) for each in value.coefficients)

    def differs_by_warp(self, value: Polynomial, among: int) -> bool:
        if any(unknown.differs_by_warp for monomial in value.terms for unknown in monomial):
            return True
        active = self.flags(among)
        return any(each.size > 1 and np.ptp(each[active]) for each in value.coefficients)

    def step_between(self, one: Polynomial, other: Polynomial, among: int) -> int | None:
        """Return what divides the values' difference: zero if they are equal, and None if the
        lanes of a warp differ by different amounts."""
        difference = other - one
        if not self.is_warp_uniform(difference, among):
            return None
        active = self.flags(among)
        return common_divisor([c[active] if c.size > 1 else c for c in difference.coefficients])

    def join(self, first: LaneSet, a: Symbolic, second: LaneSet, b: Symbolic) -> Symbolic:
        """Return the value that is `a` in the first set of threads, and `b` in the second."""
        if a is b or not second.possible:
            return a
        if not first.possible:
            return b
        if isinstance(a, LaneSet) and isinstance(b, LaneSet):
            sets = self.sets
            return sets.union(sets.intersection(first, a), sets.intersection(second, b))
        if not (isinstance(a, Polynomial) and isinstance(b, Polynomial)):
            return most_opaque(a, b)
        only_second = second.possible & ~first.possible
        joined = a.replaced(self.flags(only_second), b) if only_second else a
        in_doubt = first.possible & second.possible
        step = self.step_between(a, b, in_doubt) if in_doubt else 0
        if step == 0:
            return joined
        split = split_between(first, second)
        if split >= Split.BY_DATA:
            return Opaque(split)
        masks = first.masks | second.masks
        if step is None or any(self.varies_in_warp(self.flags(each), in_doubt) for each in masks):
            return Opaque.UNTRACKED
        differs = split > Split.NONE or self.differs_by_warp(b - a, in_doubt)
        differs = differs or any(each & in_doubt not in (0, in_doubt) for each in masks)
        moved = joined + self.unknown(step, differs_by_warp=differs)
        is_for_all = in_doubt == first.possible | second.possible
        return moved if is_for_all else joined.replaced(self.flags(in_doubt), moved)
