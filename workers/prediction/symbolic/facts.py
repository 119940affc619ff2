"""Decides conditions and bounds terms, for one rank count and one set of arguments.

The analysis follows only the branches taken at that point. Each decision is recorded as an
assumption, and the formulas hold wherever all assumptions do.
"""

import functools
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from workers.prediction.symbolic.algebra import either, less, negated
from workers.prediction.symbolic.evaluate import Array, Point
from workers.prediction.symbolic.guards import ALWAYS, NEVER, Guard, literal
from workers.prediction.symbolic.terms import CONDITIONS, ONE, ZERO, Role, Term, constant

Interval = tuple[Any, Any]
"""Each end is a number, or an array by rank."""

_ANY = (-math.inf, math.inf)


class Facts:
    def __init__(self, point: Point) -> None:
        self.point = point
        self.assumptions: dict[Term, None] = {}
        """Conditions that hold on every rank."""
        self.epoch = 0
        """Changes whenever the limit of a counter does."""
        self._counts: dict[Term, Term | None] = {}
        self._intervals: dict[Hashable, Interval] = {}
        self._extremes: dict[Hashable, tuple[float, float]] = {}
        self._masks = {ALWAYS: np.ones(point.ranks, bool), NEVER: np.zeros(point.ranks, bool)}
        self._decided: dict[tuple[Term, Guard], bool | None] = {}
        self._relaxed = {ALWAYS: ALWAYS, NEVER: NEVER}

    def relaxed(self, guard: Guard) -> Guard:
        """Over-approximate a guard by dropping the tests that cannot be evaluated."""
        if guard not in self._relaxed:
            then, otherwise = self.relaxed(guard.then), self.relaxed(guard.otherwise)
            if guard.test.known:
                test = literal(guard.test)
                then, otherwise = test & then, ~test & otherwise
            self._relaxed[guard] = then | otherwise
        return self._relaxed[guard]

    def ranks_in(self, guard: Guard) -> Array:
        """Select the ranks on which the guard may hold."""
        if guard not in self._masks:
            then, otherwise = self.ranks_in(guard.then), self.ranks_in(guard.otherwise)
            if guard.test.known:
                self._masks[guard] = np.where(self.point.value(guard.test), then, otherwise)
            else:
                self._masks[guard] = then | otherwise
        return self._masks[guard]

    def decide(self, condition: Term, where: Guard = ALWAYS) -> bool | None:
        """Return the condition's truth if the ranks in `where` agree, and record that
        assumption."""
        if condition.op == "constant":
            return bool(condition.data)
        if not condition.known:
            return None
        if (condition, where) not in self._decided:
            self._decided[condition, where] = self._decide(condition, where)
        return self._decided[condition, where]

    def _decide(self, condition: Term, where: Guard) -> bool | None:
        values = self.point.value(condition)
        if not np.ndim(values) or values.all() or not values.any():
            truth, where = bool(np.all(values)), ALWAYS
        elif (here := values[self.ranks_in(where)]).all() or not here.any():
            truth = bool(here.any())
        else:
            return None
        held = condition if truth else negated(condition)
        self.assumptions[either(negated(self.relaxed(where).term), held)] = None
        return truth

    def settled(self, condition: Term) -> Term:
        """Fold a comparison to 0 or 1, if it is the same on every rank and in every iteration."""
        if (truth := self.decide(condition)) is not None:
            return constant(int(truth))
        if condition.known or condition.op not in ("positive", "zero"):
            return condition
        low, high = self.extremes(condition.args[0])
        if condition.op == "zero":
            return ZERO if low > 0 or high < 0 else condition
        return ONE if low > 0 else ZERO if high <= 0 else condition

    def values_of(self, term: Term, where: Guard) -> list[Any]:
        """List the distinct values of a known term on the ranks in `where`."""
        value = self.point.value(term)
        if not np.ndim(value):
            return [value]
        return list(np.unique(value[self.ranks_in(where)]).tolist())

    def limit(self, index: Term, count: Term | None) -> None:
        """Bound a loop counter to below `count`, or remove its bound."""
        if count is not self._counts.get(index):
            self._counts[index], self.epoch = count, self.epoch + 1

    def never_negative(self, term: Term, where: Guard = ALWAYS) -> bool:
        if term.known:
            return bool(self.decide(less(-1, term), where))
        lowest = np.broadcast_to(self.interval(term)[0], self.point.ranks)
        return bool((lowest >= 0)[self.ranks_in(where)].all())

    def extremes(self, term: Term) -> tuple[float, float]:
        if term.op == "constant":
            return term.data, term.data
        if (key := self._bounded(term)) not in self._extremes:
            low, high = self.interval(term)
            self._extremes[key] = float(np.min(low)), float(np.max(high))
        return self._extremes[key]

    def interval(self, term: Term) -> Interval:
        if term.known:
            return (self.point.value(term),) * 2
        if (key := self._bounded(term)) not in self._intervals:
            self._intervals[key] = self._interval(term)
        return self._intervals[key]

    def _bounded(self, term: Term) -> Hashable:
        """Pair a term with all that its interval depends on: the limits of its counters."""
        limits = (self._counts.get(each) for each in term.indices)
        return term, *(each and self._bounded(each) for each in limits)

    def _interval(self, term: Term) -> Interval:
        if term.role is Role.INDEX:
            count = self._counts.get(term)
            return 0, np.maximum(self.interval(count)[1] - 1, 0) if count else math.inf
        if term.op in CONDITIONS:
            return 0, 1
        if term.op == "polynomial":
            low = high = 0.0
            for monomial, coefficient in term.data:
                factors = [self.interval(atom) for atom in monomial] or [(1, 1)]
                ends = [float(coefficient) * each for each in functools.reduce(_times, factors)]
                low, high = low + ends[coefficient < 0], high + ends[coefficient > 0]
            return low, high
        if term.op == "state":
            return _ANY
        if term.op in ("first", "doublings"):
            return 0, math.inf
        if term.op == "sum":
            return (0, math.inf) if np.all(self.interval(term.args[2])[0] >= 0) else _ANY
        return _through(term.op, [self.interval(each) for each in term.args])


def _through(op: str, args: list[Interval]) -> Interval:
    lows, highs = [low for low, _ in args], [high for _, high in args]
    match op:
        case "bracket":
            return args[0]
        case "min":
            return np.minimum(*lows), np.minimum(*highs)
        case "max":
            return np.maximum(*lows), np.maximum(*highs)
        case "select":
            return np.minimum(*lows[1:]), np.maximum(*highs[1:])
        case "pick":
            ends = np.broadcast_arrays(*lows[1:], *highs[1:])
            return np.min(ends, axis=0), np.max(ends, axis=0)
        case "modulo" if np.all(lows[1] >= 0):
            return 0, np.maximum(highs[1] - 1, 0)
        case "power" if np.all(lows[0] > 0):
            return 1, math.inf
        case "floor" if np.all(lows[1] >= 0):
            return np.minimum(lows[0], 0), np.floor(
                np.maximum(highs[0], 0) / np.maximum(lows[1], 1)
            )
        case "bit_xor" | "bit_or" | "bit_and" if all(np.all(low >= 0) for low in lows):
            return 0, highs[0] + highs[1]
    return _ANY


def _times(left: Interval, right: Interval) -> Interval:
    if not any(isinstance(end, np.ndarray) for end in (*left, *right)):
        products = [float(a) * float(b) if a and b else 0.0 for a in left for b in right]
        return min(products), max(products)
    with np.errstate(invalid="ignore"):
        corners = np.array(np.broadcast_arrays(*(a * 1.0 * b for a in left for b in right)))
    corners[np.isnan(corners)] = 0
    return corners.min(axis=0), corners.max(axis=0)
