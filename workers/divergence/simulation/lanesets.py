"""Sets of threads that depend on tests whose outcome is unknown.

A set is a reduced, ordered decision diagram. An inner node is a test, and a leaf is a bit mask of
the block's threads. Equal sets are one object, so the two sides of a branch add up to the very set
that entered it, and the test drops out where lanes reconverge.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from workers.divergence.ptx.syntax import Instruction

MAX_TESTS = 250
"""On which one set may depend. It bounds the depth of recursion."""
MAX_COMBINATIONS = 200_000


class TooComplexError(Exception):
    """The simulation has met one of its limits, which the message names."""


class Split(IntEnum):
    """How a test of unknown outcome may divide a block, from the mildest up."""

    NONE = 0
    BETWEEN_WARPS = 1
    AT_BOUND = 2
    """An index is compared with a bound. Only a warp that straddles the bound is divided."""
    BY_DATA = 3
    UNTRACKED = 4


@dataclass(frozen=True, slots=True, eq=False)
class UnknownTest:
    number: int
    split: Split
    instruction: Instruction


@dataclass(frozen=True, slots=True, eq=False)
class LaneSet:
    decision: "tuple[UnknownTest, LaneSet, LaneSet] | None"
    """The newest test, the set if it holds, and the set if it fails. A leaf has none."""
    masks: frozenset[int]
    """What the set may turn out to be."""
    possible: int
    """The union of the masks."""
    tests: frozenset[UnknownTest] = frozenset()
    required: frozenset[tuple[UnknownTest, bool]] = frozenset()
    """The outcomes without which the set is empty."""

    @property
    def split(self) -> Split:
        return max((test.split for test in self.tests), default=Split.NONE)

    @property
    def fullest(self) -> int:
        return max(self.masks, key=lambda mask: (mask.bit_count(), mask))

    def given(self, test: UnknownTest, holds: bool) -> "LaneSet":
        """Fix the outcome of a test that is at least as new as any in this set."""
        if self.decision and self.decision[0] is test:
            return self.decision[1] if holds else self.decision[2]
        return self


def tests_between(one: LaneSet, other: LaneSet) -> frozenset[UnknownTest]:
    """Return the tests that may decide which of two sets a thread is in."""
    return (one.tests | other.tests) - {test for test, _ in one.required & other.required}


def split_between(one: LaneSet, other: LaneSet) -> Split:
    return max((test.split for test in tests_between(one, other)), default=Split.NONE)


def _and_not(one: int, other: int) -> int:
    return one & ~other


class LaneSets:
    """Makes and combines the sets of one simulation."""

    def __init__(self) -> None:
        self._tests = 0
        self._leaves: dict[int, LaneSet] = {}
        self._decisions: dict[tuple[UnknownTest, LaneSet, LaneSet], LaneSet] = {}
        self._combined: dict[tuple[object, LaneSet, LaneSet], LaneSet] = {}
        self.empty = self.exactly(0)

    def exactly(self, mask: int) -> LaneSet:
        if mask not in self._leaves:
            self._leaves[mask] = LaneSet(None, frozenset([mask]), mask)
        return self._leaves[mask]

    def unknown(self, split: Split, at: Instruction, if_true: int, if_false: int = 0) -> LaneSet:
        """Return a set that a new test decides."""
        self._tests += 1
        test = UnknownTest(self._tests, split, at)
        return self._decide(test, self.exactly(if_true), self.exactly(if_false))

    def intersection(self, one: LaneSet, other: LaneSet) -> LaneSet:
        return self._combine(operator.and_, one, other)

    def union(self, one: LaneSet, other: LaneSet) -> LaneSet:
        return self._combine(operator.or_, one, other)

    def difference(self, one: LaneSet, other: LaneSet) -> LaneSet:
        return self._combine(_and_not, one, other)

    def symmetric_difference(self, one: LaneSet, other: LaneSet) -> LaneSet:
        return self._combine(operator.xor, one, other)

    def _combine(self, on_masks: Callable[[int, int], int], a: LaneSet, b: LaneSet) -> LaneSet:
        if not (a.decision or b.decision):
            return self.exactly(on_masks(a.possible, b.possible))
        if a is b:
            return a if on_masks(1, 1) else self.empty
        if not a.possible:
            return b if on_masks(0, 1) else self.empty
        if not b.possible:
            return a if on_masks(1, 0) else self.empty
        key = (on_masks, a, b)
        if key not in self._combined:
            tests = [each.decision[0] for each in (a, b) if each.decision]
            if len(self._combined) > MAX_COMBINATIONS:
                raise TooComplexError("its conditions combine in too many ways")
            test = max(tests, key=lambda each: each.number)
            if_true = self._combine(on_masks, a.given(test, True), b.given(test, True))
            if_false = self._combine(on_masks, a.given(test, False), b.given(test, False))
            self._combined[key] = self._decide(test, if_true, if_false)
        return self._combined[key]

    def _decide(self, test: UnknownTest, if_true: LaneSet, if_false: LaneSet) -> LaneSet:
        if if_true is if_false:
            return if_true
        decision = (test, if_true, if_false)
        if decision not in self._decisions:
            if not if_false.possible:
                required = if_true.required | {(test, True)}
            elif not if_true.possible:
                required = if_false.required | {(test, False)}
            else:
                required = if_true.required & if_false.required
            tests = if_true.tests | if_false.tests | {test}
            if len(tests) > MAX_TESTS:
                raise TooComplexError(f"a path depends on over {MAX_TESTS} conditions")
            masks, possible = if_true.masks | if_false.masks, if_true.possible | if_false.possible
            self._decisions[decision] = LaneSet(decision, masks, possible, tests, required)
        return self._decisions[decision]
