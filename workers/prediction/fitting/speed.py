"""Scales the modelled computation to what the largest small runs took, and bounds the seconds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workers.prediction.prediction import Basis, Prediction
from workers.prediction.timing.parts import COMPUTATION
from workers.prediction.timing.platform import Platform

MIN_SECONDS = 0.005
"""A run that computes for less says more of its start than of its loops."""

_NOISE, _PER_DOUBLING = 0.15, 0.03
"""In logarithms: what a repeat may differ by, and what each doubling of the work may add."""
_UNTIMED_ERROR, _ROUTED_ERROR, UNROUTED_ERROR = 2, 1.25, 2
"""The factors by which computation may be off with no run, and communication with and without
knowing its routes."""


class Timed(NamedTuple):
    measured: float
    """The processor seconds of the busiest rank, outside MPI."""
    modelled: Prediction

    @property
    def ratio(self) -> float:
        assert self.modelled.times
        return self.measured / self.modelled.times.computation


def slowdown(timed: Sequence[Timed]) -> float:
    """Average the measured over the modelled seconds. A longer run weighs more."""
    weights = [each.measured for each in timed]
    return math.exp(np.average([math.log(each.ratio) for each in timed], weights=weights))


def with_interval(
    prediction: Prediction, timed: Sequence[Timed], platform: Platform | None
) -> Prediction:
    """Widen the interval that the unknowns give, by the doubt on each part of the critical path."""
    if not (platform and prediction.times and (total := prediction.seconds)):
        return prediction
    is_timed = bool(timed and prediction.times.computation)
    working = _error_of_work(prediction, timed) if is_timed else _UNTIMED_ERROR
    talking = _ROUTED_ERROR if platform.knows_routes(prediction.ranks) else UNROUTED_ERROR
    work = sum(e for part, e in prediction.critical_path.items() if part.startswith(COMPUTATION))
    low, high = prediction.intervals.get("seconds", (total, total))
    low *= (work / working + (total - work) / talking) / total
    high *= (work * working + (total - work) * talking) / total
    basis = Basis.PARTLY_FITTED if is_timed else prediction.seconds_basis
    intervals = prediction.intervals | {"seconds": (low, high)}
    return replace(prediction, intervals=intervals, seconds_basis=basis)


def _error_of_work(prediction: Prediction, timed: Sequence[Timed]) -> float:
    """Allow for the runs' scatter, for the distance from them, and for half of what the model
    says that leaving a cache does to an operation's cost."""
    assert prediction.times
    factor, largest = slowdown(timed), max(timed, key=lambda each: each.measured)
    scatter = max(abs(math.log(each.ratio / factor)) for each in timed)
    doublings = abs(math.log2(prediction.times.computation / largest.measured))
    caches = abs(math.log(_per_operation(prediction) / factor / _per_operation(largest.modelled)))
    return math.exp(_NOISE + _PER_DOUBLING * doublings + math.hypot(scatter, caches / 2))


def _per_operation(prediction: Prediction) -> float:
    assert prediction.times
    return prediction.times.computation * prediction.ranks / (prediction.operations or 1)
