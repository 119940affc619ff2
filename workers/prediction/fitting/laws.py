"""Extrapolates a quantity from small runs, by the law that describes them most briefly.

One candidate is a power law, `c * x**a * y**b`. The others are sums of a few `terms`, found by a
beam search. Counts have no noise, so such a sum is often exact, and then wins by far. All are
fitted by weighted least squares on relative errors.

The interval spans the 90% prediction intervals of the best law and of those nearly as good. Each
is widened by how far its estimate moves without the runs that are largest in a variable, or by
how far it misses the run that is nearest to the question.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.special import stdtrit

from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.sizes import deciding, is_scale_model, nearest_to, sizes_of
from workers.prediction.fitting.terms import Family, Shape, families
from workers.prediction.fitting.variables import Variables, variables_of
from workers.prediction.prediction import Interval
from workers.prediction.symbolic.evaluate import Array

_EXACT = 1e-7
_MAX_TERMS, _BEAM = 6, 48
_NEARLY = 2.5
"""The difference in description length, in nats, within which laws are rivals."""
_UNCHECKED_POWER = 0.5
"""How far an exponent may be off that rests on two values of its variable."""
_DOUBT = 50
"""The ratio of how far an exponent may be off beyond the runs to the scatter among them. What a
law misses is a sign that data decides, and data can level off, as a solver does at its limit."""
_LEAST_NOISE = 0.01
"""A few runs can agree more closely than the next one would."""
_CHANCE = 0.1
"""The least width where terms cancel and have under three runs each, as may be exact by chance."""
_MAX_WIDTH, _MAX_LOGARITHM = math.log(1000), 100.0

Observed = Sequence[tuple[Question, float]]


@dataclass(frozen=True)
class Extrapolation:
    value: float
    interval: Interval | None
    """None if the runs were too few to tell."""
    formula: str = ""
    variables: Mapping[str, float] | None = None
    """The formula's, at the question."""
    shapes: frozenset[Shape] = frozenset()
    """The process grids that the program may have, if only laws with a grid are exact."""


def looseness(interval: Interval | None) -> float:
    """Measure an interval's width, from 0 for a point to 1 for one that starts at zero."""
    if not interval:
        return math.inf
    return 1 - interval[0] / interval[1] if interval[1] else 0


def extrapolated(
    question: Question, observed: Observed, shapes: Container[Shape] | None = None
) -> Extrapolation:
    """Sums are tried for these `shapes`, or for all. None of them leaves the quick power law."""
    for run, value in observed:
        if run.case == question.case:
            return Extrapolation(value, (value, value), f"{value:.6g}")
    subsets = [each for each in _subsets(question, observed) if 2 < len(each) < len(observed)]
    choices = (_fitted(question, each, shapes) for each in (observed, *subsets))
    return min(choices, key=lambda each: looseness(each.interval))


def _subsets(question: Question, observed: Observed) -> Iterator[Observed]:
    """Yield the runs that are like the question in some way, and so may follow a simpler law."""
    yield [each for each in observed if is_scale_model(each[0], question)]
    # Many programs treat powers of two apart.
    yield [each for each in observed if (each[0].ranks * question.ranks).bit_count() == 1]
    asked, matter = sizes_of(question), deciding(observed)
    nearest = nearest_to(question, [run for run, _ in observed])
    sharing = [
        [each for each in observed if all(sizes_of(each[0]).get(n) == asked.get(n) for n in names)]
        for names in sorted(matter, key=sorted)
    ]
    for some in ([each for each in observed if each[0] in nearest], *sharing):
        # They must not be blind to what the other runs show.
        shared = (n for n in asked if all(sizes_of(run).get(n) == asked[n] for run, _ in some))
        seen = set(shared).union(*deciding(some))
        if all(names & seen for names in matter):
            yield some


def _fitted(
    question: Question, observed: Observed, shapes: Container[Shape] | None
) -> Extrapolation:
    positive = [each for each in observed if each[1] > 0] or observed
    variables = variables_of(question, [run for run, _ in positive])
    values = np.array([value for _, value in positive], float)
    if not np.ptp(values):
        best = Extrapolation(float(values[0]), (float(values[0]),) * 2, f"{values[0]:.6g}")
    else:
        best = _best(variables, values, shapes)
    if not (variables.is_spanned and best.interval):
        return replace(best, interval=None)
    # What only some runs have may be missing at the question too. One rank often sends nothing.
    is_patchy = any(value <= 0 < values[0] and run.ranks > 1 for run, value in observed)
    return replace(best, interval=(0 if is_patchy else best.interval[0], best.interval[1]))


def _best(variables: Variables, values: Array, shapes: Container[Shape] | None) -> Extrapolation:
    power = _PowerLaw(variables, values)
    tried = (
        e for e in families(variables, values, power.powers) if shapes is None or e.shape in shapes
    )
    sums = (each for family in tried for each in _sums(family, power))
    laws = sorted([power, *sums], key=lambda each: each.length)
    best, rivals = laws[0], [each for each in laws if each.length <= laws[0].length + _NEARLY]
    if not best.freedom:
        return Extrapolation(best.value, None, *best.written())
    ends = [each.value * math.exp(way * each.width()) for each in rivals for way in (-1, 1)]
    found = frozenset(each.shape for each in rivals)
    is_telling = best.scatter == _EXACT and all(each.dimensions for each in found)
    interval = min(ends), max(ends)
    return Extrapolation(
        best.value, interval, *best.written(), found if is_telling else frozenset()
    )


class _Law(ABC):
    """A weighted regression. `design` has a row for each run, and `at` is the question's."""

    shape = Shape(0, False)

    def __init__(self, variables: Variables, design: Array, wanted: Array, at: Array) -> None:
        self.variables, self._at = variables, at
        self._design, self._wanted = design * variables.weights[:, None], wanted * variables.weights
        self.coefficients, _, rank, _ = np.linalg.lstsq(self._design, self._wanted)
        self.freedom = int(len(wanted) - rank)
        self._misses = self._missed(design @ self.coefficients, wanted)
        residual = np.linalg.norm(self._misses * variables.weights)
        self.scatter = max(float(residual) / math.sqrt(self.freedom or 1), _EXACT)
        self.length = self.freedom * math.log(self.scatter)
        """In nats, up to a constant."""
        self.value = self._valued(self.coefficients)

    def _valued(self, coefficients: Array) -> float:
        return float(self._at @ coefficients)

    @abstractmethod
    def _missed(self, fitted: Array, wanted: Array) -> Array:
        """Return the logarithm of each run's count over the law's."""

    def _leverage(self) -> float:
        return float(np.sum((self._at @ np.linalg.pinv(self._design)) ** 2))

    def width(self) -> float:
        """Return the logarithm of the factor by which the estimate may be off."""
        moved = [0.0]
        for column in self.variables.logarithms.T:
            kept = column < column.max()
            fewer, _, rank, _ = np.linalg.lstsq(self._design[kept], self._wanted[kept])
            if rank == len(self._wanted) - self.freedom:
                moved.append(abs(math.log(max(self._valued(fewer) / self.value, _EXACT))))
            elif len(set(column)) < 3:
                moved.append(_UNCHECKED_POWER * float(np.abs(column).min()))
        noise = stdtrit(self.freedom, 0.95) * self.scatter * math.sqrt(1 + self._leverage())
        beyond = np.maximum(-self.variables.logarithms.max(axis=0), 0).sum()
        doubt = _LEAST_NOISE + noise + min(_DOUBT * self.scatter, _UNCHECKED_POWER) * beyond
        moved.append(abs(float(self._misses[self.variables.weights.argmax()])))
        width = max(moved) + (float(doubt) if self.scatter > _EXACT else 0)
        return min(width, _MAX_WIDTH) if width > _EXACT else 0

    @abstractmethod
    def written(self) -> tuple[str, dict[str, float]]:
        """Return the formula, and the values of its variables at the question."""


class _PowerLaw(_Law):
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


class _Sum(_Law):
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
        return self.value > 0 and (self.scatter == _EXACT or self.coefficients.min() > 0)

    def width(self) -> float:
        may_be_chance = self.coefficients.min() < -_EXACT and self.freedom < 2 * len(self._names)
        return max(super().width(), _CHANCE * may_be_chance)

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
        yield from (each for each in sums if each.is_plausible)
        if any(each.scatter == _EXACT for each in sums):
            return
