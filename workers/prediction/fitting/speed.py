"""Scales the modelled computation to what the largest of the small runs took."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workers.prediction.prediction import Basis, Prediction
from workers.prediction.timing.parts import COMPUTATION

MIN_SECONDS = 0.005
"""A run that computes for less says more of its start than of its loops."""

_NOISE, _PER_DOUBLING = 0.15, 0.03
"""In logarithms: what a repeat may differ by, and what each doubling of the work may add."""
_COMMUNICATION_ERROR, _UNTIMED_ERROR = 1.25, 2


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


def with_interval(prediction: Prediction, timed: Sequence[Timed]) -> Prediction:
    """Allow for the runs' scatter, for the distance from them, and for half of what the model
    says that leaving a cache does to an operation's cost."""
    if not (timed and prediction.times and prediction.times.computation):
        low, high = prediction.intervals.get("seconds", (0, 0))
        widened = {"seconds": (low / _UNTIMED_ERROR, high * _UNTIMED_ERROR)} if high else {}
        return replace(prediction, intervals=prediction.intervals | widened)
    factor, largest = slowdown(timed), max(timed, key=lambda each: each.measured)
    scatter = max(abs(math.log(each.ratio / factor)) for each in timed)
    doublings = abs(math.log2(prediction.times.computation / largest.measured))
    caches = abs(math.log(_per_operation(prediction) / factor / _per_operation(largest.modelled)))
    width = math.exp(_NOISE + _PER_DOUBLING * doublings + math.hypot(scatter, caches / 2))
    total = prediction.times.seconds
    work = sum(e for part, e in prediction.critical_path.items() if part.startswith(COMPUTATION))
    low, high = prediction.intervals.get("seconds", (total, total))
    low *= (work / width + (total - work) / _COMMUNICATION_ERROR) / total
    high *= (work * width + (total - work) * _COMMUNICATION_ERROR) / total
    intervals = prediction.intervals | {"seconds": (low, high)}
    return replace(prediction, intervals=intervals, seconds_basis=Basis.PARTLY_FITTED)


def _per_operation(prediction: Prediction) -> float:
    assert prediction.times
    return prediction.times.computation * prediction.ranks / (prediction.operations or 1)
