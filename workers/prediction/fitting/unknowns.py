"""Fits the unknowns that the analysis named to their means in the small runs."""

from collections.abc import Mapping, Sequence

from workers.prediction.analysis.passes import Question
from workers.prediction.counts import bounded_loops, unknowns_in
from workers.prediction.fitting.laws import Estimate, extrapolated
from workers.prediction.fitting.sizes import sizes_of
from workers.prediction.prediction import TO_ITS_LIMIT
from workers.prediction.skeleton import Skeleton, UnknownKind

Observed = Sequence[tuple[Question, Mapping[str, float]]]
"""Each run, with the means of the unknowns that it reached."""
UNSEEN = Estimate(0, None, "no run reached it")


def estimates(
    skeleton: Skeleton, question: Question, observed: Observed, limits: Mapping[str, float]
) -> dict[str, Estimate]:
    """`limits` are the bounds to which loops ran in the largest run."""
    bounded, found = bounded_loops(skeleton), {}
    for unknown in unknowns_in(skeleton):
        if unknown.value is not None or unknown.sort is UnknownKind.VALUE:
            continue
        name, most = unknown.name, 1 if unknown.sort is UnknownKind.SHARE else TO_ITS_LIMIT
        values = [(run, means[name]) for run, means in observed if name in means]
        if name in limits:
            found[name] = Estimate(most, (limits[name], most), "it ran to its limit")
        elif values:
            free = [each for each in values if not (name in bounded and _is_a_size(*each))]
            found[name] = _at_most(extrapolated(question, free or values), most)
        else:
            found[name] = UNSEEN
    return found


def _is_a_size(run: Question, trips: float) -> bool:
    """Such a loop was likely ended by its bound, and says nothing of when data would."""
    return any(abs(trips - each) <= 1 for each in sizes_of(run).values() if each > 2)


def _at_most(estimate: Estimate, most: float) -> Estimate:
    ends = estimate.interval
    interval = ends and (min(ends[0], most), min(ends[1], most))
    return Estimate(min(estimate.value, most), interval, estimate.formula)
