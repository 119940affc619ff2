"""Extrapolates a quantity from small runs, by the `laws` that describe them most briefly.

The interval spans those of the best law and of the ones that are nearly as good.
"""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.laws import Law, laws_for
from workers.prediction.fitting.sizes import (
    influential,
    is_implicit_scale_model,
    is_scale_model,
    nearest_to,
    sizes_of,
)
from workers.prediction.fitting.terms import SHAPES, Shape
from workers.prediction.fitting.variables import variables_of
from workers.prediction.prediction import Interval

_NEARLY = 2.5
"""The difference in description length, in nats, within which laws are rivals."""

Observed = Sequence[tuple[Question, float]]


@dataclass(frozen=True)
class Extrapolation:
    value: float
    interval: Interval | None
    """None if the runs were too few to tell."""
    formula: str = ""
    variables: Mapping[str, float] | None = None
    """The formula's, at the question."""
    shapes: frozenset[Shape] = SHAPES
    """The process grids that the program may have. An exact law can rule some out."""


def looseness(interval: Interval | None) -> float:
    """Measure an interval's width, from 0 for a point to 1 for one that starts at zero."""
    if not interval:
        return math.inf
    return 1 - interval[0] / interval[1] if interval[1] else 0


def extrapolated(
    question: Question, observed: Observed, shapes: Container[Shape] = SHAPES
) -> Extrapolation:
    """Sums are tried for these `shapes`. With none there is only the quick power law."""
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
    asked, matter = sizes_of(question), influential(observed)
    nearest = nearest_to(question, [run for run, _ in observed])
    sharing = [
        [each for each in observed if all(sizes_of(each[0]).get(n) == asked.get(n) for n in names)]
        for names in sorted(matter, key=sorted)
    ]
    for some in ([each for each in observed if each[0] in nearest], *sharing):
        # They must not be blind to what the other runs show.
        shared = (n for n in asked if all(sizes_of(run).get(n) == asked[n] for run, _ in some))
        seen = set(shared).union(*influential(some))
        if all(names & seen for names in matter):
            yield some


def _fitted(question: Question, observed: Observed, shapes: Container[Shape]) -> Extrapolation:
    positive = [each for each in observed if each[1] > 0] or observed
    variables = variables_of(question, [run for run, _ in positive])
    values = np.array([value for _, value in positive], float)
    if not np.ptp(values):
        best = Extrapolation(float(values[0]), (float(values[0]),) * 2, f"{values[0]:.6g}")
    else:
        laws = laws_for(variables, values, shapes)
        best = _anchored(_best(laws), laws[0], question, [run for run, _ in positive])
    if not (variables.is_spanned and best.interval):
        return replace(best, interval=None)
    # What only some runs have may be missing at the question too. One rank often sends nothing.
    is_patchy = any(value <= 0 < values[0] and run.ranks > 1 for run, value in observed)
    return replace(best, interval=(0 if is_patchy else best.interval[0], best.interval[1]))


def _anchored(
    found: Extrapolation, law: Law, question: Question, runs: Sequence[Question]
) -> Extrapolation:
    """What the law misses in a scale model, such as the fit of cells, it misses at the question."""
    for run, miss in zip(runs, law.misses, strict=True):
        if not law.is_exact and is_implicit_scale_model(run, question, law.shape.dimensions):
            factor = math.exp(miss)
            value, formula = found.value * factor, f"{factor:.4g}*({found.formula})"
            ends = found.interval
            ends = ends and (ends[0] * min(factor, 1), ends[1] * max(factor, 1))
            return replace(found, value=value, interval=ends, formula=formula)
    return found


def _best(laws: Sequence[Law]) -> Extrapolation:
    best, rivals = laws[0], [each for each in laws if each.length <= laws[0].length + _NEARLY]
    if not best.freedom:
        return Extrapolation(best.value, None, *best.written())
    ends = [each.value * math.exp(way * each.width()) for each in rivals for way in (-1, 1)]
    found = frozenset(each.shape for each in rivals)
    is_telling = best.is_exact and all(each.dimensions for each in found)
    interval = min(ends), max(ends)
    return Extrapolation(best.value, interval, *best.written(), found if is_telling else SHAPES)
