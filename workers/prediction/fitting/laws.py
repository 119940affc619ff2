"""The laws that a count may follow, fitted to small runs by weighted least squares.

One candidate is a power law, `c * x**a * y**b`. The others are sums of a few `terms`, found by a
beam search. Counts have no noise, so such a sum is often exact, and then wins by far.

A law's width is its 90% prediction interval. It is widened by how far the estimate moves without
the runs that are largest in a variable, or by how far it misses the run nearest to the question.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from itertools import compress

import numpy as np
from scipy.special import stdtrit

from workers.prediction.fitting.terms import Family, Shape, families
from workers.prediction.fitting.variables import Variables
from workers.prediction.symbolic.evaluate import Array

_EXACT = 1e-7
_MAX_TERMS, _BEAM = 6, 48
_UNCHECKED_POWER = 0.5
"""How far an exponent may be off that rests on two values of its variable."""
_DOUBT = 50
"""The ratio of how far an exponent may be off beyond the runs to the scatter among them. What a
law misses is a sign that data decides, and data can level off, as a solver does at its limit."""
_LEAST_NOISE = 0.01
"""A few runs can agree more closely than the next one would."""
_CHANCE = 0.1
"""The least width where terms cancel and have under three runs each, as may be exact by chance."""
_FAINT = 0.1
"""A share of a run's count."""
_MAX_WIDTH, _MAX_LOGARITHM = math.log(1000), 100.0


def laws_for(variables: Variables, values: Array, shapes: Container[Shape]) -> list["Law"]:
    """List them by description length."""
    power = _PowerLaw(variables, values)
    tried = families(variables, values, power.powers)
    sums = (e for f in tried if f.shape in shapes for e in _sums(f, power))
    return sorted([power, *sums], key=lambda each: each.length)


class Law(ABC):
    """A weighted regression. `design` has a row for each run, and `at` is the question's."""

    shape = Shape(0, False)

    def __init__(self, variables: Variables, design: Array, wanted: Array, at: Array) -> None:
        self.variables, self._at = variables, at
        self._design, self._wanted = design * variables.weights[:, None], wanted * variables.weights
        self.coefficients, _, rank, _ = np.linalg.lstsq(self._design, self._wanted)
        self.freedom = int(len(wanted) - rank)
        self.misses = self._missed(design @ self.coefficients, wanted)
        residual = np.linalg.norm(self.misses * variables.weights)
        self.scatter = max(float(residual) / math.sqrt(self.freedom or 1), _EXACT)
        self.length = self.freedom * math.log(self.scatter)
        """In nats, up to a constant."""
        self.value = self._valued(self.coefficients)

    @property
    def is_exact(self) -> bool:
        return self.scatter == _EXACT

    def _valued(self, coefficients: Array) -> float:
        return float(self._at @ coefficients)

    @abstractmethod
    def _missed(self, fitted: Array, wanted: Array) -> Array:
        """Return the logarithm of each run's count over the law's."""

    def _leverage(self) -> float:
        return float(np.sum((self._at @ np.linalg.pinv(self._design)) ** 2))

    def width(self) -> float:
        """Return the logarithm of the factor by which the estimate may be off."""
        at_nearest = abs(float(self.misses[self.variables.weights.argmax()]))
        width = max([at_nearest, *self._moves()]) + (0 if self.is_exact else self._doubt())
        return min(width, _MAX_WIDTH) if width > _EXACT else 0

    def _moves(self) -> Iterator[float]:
        """Yield how far the estimate moves without the runs that are largest in each variable."""
        for column in self.variables.logarithms.T:
            kept = column < column.max()
            fewer, _, rank, _ = np.linalg.lstsq(self._design[kept], self._wanted[kept])
            if rank == len(self._wanted) - self.freedom:
                yield abs(math.log(max(self._valued(fewer) / self.value, _EXACT)))
            elif len(set(column)) < 3:
                yield _UNCHECKED_POWER * float(np.abs(column).min())

    def _doubt(self) -> float:
        noise = stdtrit(self.freedom, 0.95) * self.scatter * math.sqrt(1 + self._leverage())
        beyond = np.maximum(-self.variables.logarithms.max(axis=0), 0).sum()
        return float(_LEAST_NOISE + noise + min(_DOUBT * self.scatter, _UNCHECKED_POWER) * beyond)

    @abstractmethod
    def written(self) -> tuple[str, dict[str, float]]:
        """Return the formula, and the values of its variables at the question."""


class _PowerLaw(Law):
    def __init__(self, variables: Variables, values: Array) -> None:
        design = np.column_stack([np.ones(len(values)), variables.logarithms])
        super().__init__(variables, design, np.log(values), np.eye(design.shape[1])[0])
        self.values = values
        self.powers = dict(zip(variables.columns, self.coefficients[1:].round(2), strict=True))

    def _valued(self, coefficients: Array) -> float:
        return math.exp(min(coefficients[0], _MAX_LOGARITHM))

    def _missed(self, fitted: Array, wanted: Array) -> Array:
        return np.asarray(wanted - fitted)

    def written(self) -> tuple[str, dict[str, float]]:
        """Round the exponents, and choose the constant that keeps the estimate."""
        powers = {name: power for name, power in self.powers.items() if power}
        at = {name: float(self.variables.columns[name][-1]) for name in powers}
        constant = self.value / math.prod(at[name] ** power for name, power in powers.items())
        factors = (name + f"**{power:g}" * bool(power != 1) for name, power in powers.items())
        return "*".join([f"{constant:.5g}", *factors]), at


class _Sum(Law):
    def __init__(self, family: Family, names: Sequence[str], power: _PowerLaw) -> None:
        table = np.column_stack([family.terms[name] for name in names])
        relative = table[:-1] / power.values[:, None]
        self._scales = np.linalg.norm(relative, axis=0)
        ones, at = np.ones(len(relative)), table[-1] / self._scales
        super().__init__(power.variables, relative / self._scales, ones, at)
        self._family, self._names, self.shape = family, names, family.shape
        self.length += len(names) * math.log(len(family.terms))

    @property
    def is_plausible(self) -> bool:
        """Terms that cancel fit anything, so one may be negative only in an exact law."""
        return self.value > 0 and (self.is_exact or self.coefficients.min() > 0)

    @property
    def interpolates(self) -> bool:
        """Whether it spends a term on one run, or on each value of a size, as a parabola does."""
        for name, column in zip(self.variables.columns, self.variables.logarithms.T, strict=True):
            is_extrapolated = name != "p" and column.max() < 0 and len(set(column)) > 2
            below = self._design[column < column.max()]
            if is_extrapolated and np.linalg.matrix_rank(below) < len(self._names):
                return True
        leverages = (np.linalg.qr(self._design)[0] ** 2).sum(axis=1)
        return bool(leverages.max() > 1 - _EXACT)

    def width(self) -> float:
        may_be_chance = self.coefficients.min() < -_EXACT and self.freedom < 2 * len(self._names)
        # A term that is faint in every run may be noise, however large it is at the question.
        shares = np.abs(self._design * self.coefficients) / self.variables.weights[:, None]
        is_shown = (shares.max(axis=0) > _FAINT) | self.is_exact
        shown = max(self._valued(self.coefficients * is_shown) / self.value, _EXACT)
        widened = super().width() + abs(math.log(shown)) * (not is_shown.all())
        return min(max(widened, _CHANCE * may_be_chance), _MAX_WIDTH)

    def _missed(self, fitted: Array, wanted: Array) -> Array:
        return np.asarray(-np.log(np.maximum(fitted, _EXACT)))

    def _leverage(self) -> float:
        return super()._leverage() / self.value**2

    def written(self) -> tuple[str, dict[str, float]]:
        needed = np.abs(self.coefficients) > _EXACT
        terms = zip(
            (self.coefficients / self._scales)[needed], compress(self._names, needed), strict=True
        )
        text = " + ".join("*".join(filter(None, [f"{c:.6g}", name])) for c, name in terms)
        symbols = self._family.symbols
        at = {name: float(column[-1]) for name, column in symbols.items() if name in text}
        return text.replace("+ -", "- "), at


def _sums(family: Family, power: _PowerLaw) -> Iterator[_Sum]:
    """Yield the best sums of one term, then of two, while two runs are left to check each term."""
    names = [name for name, column in family.terms.items() if column[:-1].any()]
    weights = power.variables.weights
    table = np.column_stack([family.terms[name][:-1] / power.values * weights for name in names])
    table, beam = table / np.linalg.norm(table, axis=0), [frozenset[int]()]
    for _ in range(min(len(weights) // 2, _MAX_TERMS)):
        misses: dict[frozenset[int], float] = {}
        for chosen in beam:
            basis = np.linalg.qr(table[:, sorted(chosen)])[0]
            rest, wanted = (each - basis @ (basis.T @ each) for each in (table, weights))
            sizes = (rest**2).sum(axis=0)
            left = wanted @ wanted - (wanted @ rest) ** 2 / np.maximum(sizes, _EXACT**2)
            news = (at for at in np.argsort(left)[:_BEAM].tolist() if sizes[at] > _EXACT**2)
            misses |= {chosen | {at}: left[at] for at in news}
        beam = sorted(misses, key=misses.__getitem__)[:_BEAM]
        sums = [_Sum(family, [names[at] for at in sorted(each)], power) for each in beam]
        sums = [each for each in sums if not (each.is_plausible and each.interpolates)]
        yield from (each for each in sums if each.is_plausible)
        if any(each.is_exact for each in sums):
            return
