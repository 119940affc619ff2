"""Fits the unknowns that the analysis named to their means in the small runs."""

from collections.abc import Mapping, Sequence

from workers.prediction.analysis.passes import Question
from workers.prediction.counts import bounded_loops, sites_of, unknowns_in
from workers.prediction.fitting.extrapolation import (
    Extrapolation,
    Observed,
    extrapolated,
    looseness,
)
from workers.prediction.fitting.sizes import sizes_of
from workers.prediction.fitting.terms import SHAPES
from workers.prediction.prediction import TO_ITS_LIMIT
from workers.prediction.skeleton import Skeleton, UnknownKind
from workers.prediction.symbolic.terms import subterms

Means = Sequence[tuple[Question, Mapping[str, float]]]
"""Each run, with the means of the unknowns that it reached."""
UNSEEN = Extrapolation(0, None, "no run reached it")
NEVER_TAKEN = Extrapolation(0, (0, 1), "no run took it")
"""A branch that data may yet take in a longer run."""


def estimates(
    skeleton: Skeleton, question: Question, observed: Means, limits: Mapping[str, float]
) -> dict[str, Extrapolation]:
    """`limits` are the bounds to which loops ran in the largest run."""
    bounded, found = bounded_loops(skeleton), {}
    sent = set(subterms(*(t for e in sites_of(skeleton.nodes) for t in (e.calls, e.bytes))))
    for unknown in unknowns_in(skeleton):
        if unknown.value is not None or unknown.sort is UnknownKind.VALUE:
            continue
        name, most = unknown.name, 1 if unknown.sort is UnknownKind.SHARE else TO_ITS_LIMIT
        values = [(run, means[name]) for run, means in observed if name in means]
        if name in limits:
            found[name] = Extrapolation(most, (limits[name], most), "it ran to its limit")
        elif most == 1 and values and not any(v or r.case == question.case for r, v in values):
            found[name] = NEVER_TAKEN
        elif values:
            free = [each for each in values if not (name in bounded and _is_a_size(*each))]
            found[name] = _at_most(_law(question, free or values, unknown.symbol in sent), most)
        else:
            found[name] = UNSEEN
    return found


def _law(question: Question, values: Observed, is_sent: bool) -> Extrapolation:
    """A mean over the ranks, such as of their neighbours, often has a law only as a total."""
    mean = extrapolated(question, values, SHAPES if is_sent else ())
    if not (is_sent and looseness(mean.interval)):
        return mean
    total, p = extrapolated(question, [(run, e * run.ranks) for run, e in values]), question.ranks
    if not total.interval or looseness(total.interval) >= looseness(mean.interval):
        return mean
    interval = total.interval[0] / p, total.interval[1] / p
    return Extrapolation(total.value / p, interval, f"({total.formula})/p")


def _is_a_size(run: Question, trips: float) -> bool:
    """Such a loop was likely ended by its bound, and says nothing of when data would."""
    return any(abs(trips - each) <= 1 for each in sizes_of(run).values() if each > 2)


def _at_most(estimate: Extrapolation, most: float) -> Extrapolation:
    ends = estimate.interval
    interval = ends and (min(ends[0], most), min(ends[1], most))
    return Extrapolation(min(estimate.value, most), interval, estimate.formula)
