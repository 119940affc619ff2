"""Integers as polynomials in unknowns that the lanes of a warp share.

Each coefficient is an array with a row for each warp and a column for each lane, or of shape
(1, 1) if all threads have the same. So `row * n + threadIdx.x` is exact without a value for `n`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers.divergence.ptx.syntax import Variable

Lanes = NDArray[Any]
"""Something for each lane of some warps."""

_ZERO = np.zeros((1, 1), np.int64)
_HUGE = 2.0**64
"""Stands for no bound. Unlike infinity, it can be multiplied by zero."""


@dataclass(frozen=True, slots=True, eq=False)
class Unknown:
    number: int
    low: float = -_HUGE
    high: float = _HUGE
    differs_by_warp: bool = False
    variable: Variable | None = None
    """The variable whose address this is, in units of its alignment."""
    parameter: int | None = None
    """The position of the kernel parameter that this was read from."""
    may_be_pointer: bool = False


Monomial = tuple[Unknown, ...]


@dataclass(slots=True, eq=False)
class Polynomial:
    """Never changed, and its parts are shared. Freezing it would make it slow to create."""

    constant: Lanes
    terms: dict[Monomial, Lanes]

    @staticmethod
    def of(numbers: int | Lanes) -> "Polynomial":
        return Polynomial(np.array(numbers, np.int64, ndmin=2), {})

    @staticmethod
    def of_unknown(unknown: Unknown, factor: int = 1) -> "Polynomial":
        return Polynomial(_ZERO, {(unknown,): np.full((1, 1), factor, np.int64)})

    @property
    def coefficients(self) -> list[Lanes]:
        return [self.constant, *self.terms.values()]

    @property
    def number(self) -> int | None:
        """The value, if it is one known number for all threads."""
        return None if self.terms or self.constant.size > 1 else int(self.constant.item())

    @property
    def period(self) -> int:
        """The greatest number that divides the unknown part, or zero if there is no such part."""
        return common_divisor(list(self.terms.values()))

    def with_constant(self, constant: Lanes) -> "Polynomial":
        return Polynomial(constant, self.terms)

    def map(self, change: Callable[[Lanes], Lanes]) -> "Polynomial":
        terms = {monomial: change(factor) for monomial, factor in self.terms.items()}
        return Polynomial(change(self.constant), _without_zeros(terms))

    def __add__(self, other: "Polynomial") -> "Polynomial":
        if not (self.terms and other.terms):
            return Polynomial(self.constant + other.constant, self.terms or other.terms)
        terms = self.terms | other.terms
        for monomial in self.terms.keys() & other.terms.keys():
            terms[monomial] = self.terms[monomial] + other.terms[monomial]
            if not np.count_nonzero(terms[monomial]):
                del terms[monomial]
        return Polynomial(self.constant + other.constant, terms)

    def __neg__(self) -> "Polynomial":
        return Polynomial(-self.constant, {key: -factor for key, factor in self.terms.items()})

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + -other

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        if not other.terms:
            return self.map(lambda coefficient: coefficient * other.constant)
        terms: dict[Monomial, Lanes] = {}
        for left, a in (((), self.constant), *self.terms.items()):
            for right, b in (((), other.constant), *other.terms.items()):
                monomial = tuple(sorted(left + right, key=lambda unknown: unknown.number))
                terms[monomial] = terms[monomial] + a * b if monomial in terms else a * b
        return Polynomial(terms.pop(()), _without_zeros(terms))

    def replaced(self, where: Lanes, other: "Polynomial") -> "Polynomial":
        """Return this value, with the other's in some lanes."""
        terms = {
            key: np.where(where, other.terms.get(key, _ZERO), self.terms.get(key, _ZERO))
            for key in self.terms | other.terms
        }
        return Polynomial(np.where(where, other.constant, self.constant), _without_zeros(terms))

    def bounds(self) -> tuple[Lanes, Lanes]:
        """Return the least and the greatest value that each lane may have."""
        low = high = self.constant.astype(float)
        for monomial, factor in self.terms.items():
            least, most = _range_of(monomial)
            low = low + np.minimum(factor * least, factor * most)
            high = high + np.maximum(factor * least, factor * most)
        return low, high


def common_divisor(arrays: list[Lanes]) -> int:
    divisors = (each if each.size == 1 else np.gcd.reduce(each, axis=None) for each in arrays)
    return math.gcd(*(int(each.item()) for each in divisors))


def _without_zeros(terms: dict[Monomial, Lanes]) -> dict[Monomial, Lanes]:
    return {monomial: factor for monomial, factor in terms.items() if np.count_nonzero(factor)}


def _range_of(monomial: Monomial) -> tuple[float, float]:
    low = high = 1.0
    for unknown in monomial:
        corners = [a * b for a in (low, high) for b in (unknown.low, unknown.high)]
        low, high = max(min(corners), -_HUGE), min(max(corners), _HUGE)
    return low, high
