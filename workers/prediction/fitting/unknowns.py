"""Fits the unknowns that the analysis named to their means in the small runs."""

import math
from collections.abc import Iterator, Mapping, Sequence

from workers.prediction.analysis.passes import Question
from workers.prediction.counts import unknowns_in
from workers.prediction.fitting.laws import Estimate, extrapolated
from workers.prediction.fitting.sizes import sizes_of
from workers.prediction.prediction import TO_ITS_LIMIT
from workers.prediction.skeleton import Repeat, Skeleton, UnknownKind, walk
from workers.prediction.symbolic.terms import subterms

Observed = Sequence[tuple[Question, Mapping[str, float]]]
"""Each run, with the means of the unknowns that it reached."""

UNSEEN = Estimate(0, None, "no run reached it")


def estimates(skeleton: Skeleton, question: Question, observed: Observed) -> dict[str, Estimate]:
    limits, found = dict(_limits(skeleton)), {}
    for unknown in unknowns_in(skeleton):
        if unknown.value is None and unknown.sort is not UnknownKind.VALUE:
            name, is_share = unknown.name, unknown.sort is UnknownKind.SHARE
            values = [(run, means[name]) for run, means in observed if name in means]
            estimate = _estimate(question, values, limits.get(name)) if values else UNSEEN
            found[name] = _at_most(estimate, 1 if is_share else TO_ITS_LIMIT)
    return found


def _estimate(
    question: Question, values: Sequence[tuple[Question, float]], limit: float | None
) -> Estimate:
    """A loop that ran to a limit only shows that data would not have ended it sooner."""
    if limit is None:
        return extrapolated(question, values)
    free = [
        (run, value)
        for run, value in values
        if value < limit
        and all(abs(value - each) > 1 for each in sizes_of(run).values() if each > 2)
    ]
    if values[-1] in free:
        return extrapolated(question, free)
    return Estimate(TO_ITS_LIMIT, (values[-1][1], TO_ITS_LIMIT), "it ran to its limit")


def _limits(skeleton: Skeleton) -> Iterator[tuple[str, float]]:
    """Yield the unknown trip counts of the loops that also have a bound, and that bound."""
    for loop, _ in walk(skeleton.nodes):
        if isinstance(loop, Repeat) and loop.at_most:
            limit = skeleton.point.by_rank(loop.at_most).max() if loop.at_most.known else math.inf
            symbols = (each for each in subterms(loop.count) if each in skeleton.unknowns)
            yield from ((skeleton.unknowns[e].name, limit) for e in symbols if limit < math.inf)


def _at_most(estimate: Estimate, most: float) -> Estimate:
    interval = estimate.interval and (
        min(estimate.interval[0], most),
        min(estimate.interval[1], most),
    )
    return Estimate(min(estimate.value, most), interval, estimate.formula)
