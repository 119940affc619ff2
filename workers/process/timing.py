"""Compares the speed of programs on a machine whose own speed drifts.

Each round runs the baseline and every unsettled candidate once, in a shuffled order. A
candidate's speed-up is the geometric mean of its per-round ratios to the baseline, with
Student's 95% interval on their logarithms, so drift that is slower than a round cancels.
"""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

FEWEST_ROUNDS = 3
ROUNDS_TO_SETTLE = 8
"""A few samples can agree by chance, so no interval counts as tight before this many."""
MOST_ROUNDS = 200

Stopwatch = Callable[[], float | None]
"""Runs a program once and gives its seconds, or None if it failed."""


@dataclass(frozen=True, slots=True)
class Policy:
    precision: float = 0.02
    """The half-width, as a fraction, at which an interval is tight."""
    budget: float = 5.0
    """Seconds that one candidate may use."""


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Timing:
    seconds: tuple[float, ...]
    baseline_seconds: tuple[float, ...]
    speedup: Estimate
    tight: bool


def mean_estimate(samples: Sequence[float]) -> Estimate:
    """The mean of two or more finite samples, with its 95% interval."""
    from scipy.special import stdtrit  # slow to import, and most processes never time anything

    count = len(samples)
    mean = statistics.mean(samples)
    margin = float(stdtrit(count - 1, 0.975)) * statistics.stdev(samples) / math.sqrt(count)
    return Estimate(mean, mean - margin, mean + margin)


def interleave(
    baseline: Stopwatch, candidates: Sequence[Stopwatch], policy: Policy
) -> list[Timing | None]:
    """Time each candidate against the baseline. One that fails a run has no timing."""
    shuffler = random.Random(0)
    watches = [*candidates, baseline]
    samples: list[list[float]] = [[] for _ in watches]
    timings: list[Timing | None] = [None] * len(candidates)
    unsettled = set(range(len(candidates)))
    for watch in watches:
        watch()  # fills the page cache

    while unsettled:
        order = [*sorted(unsettled), len(candidates)]
        shuffler.shuffle(order)
        for index in order:
            if (seconds := watches[index]()) is not None:
                samples[index].append(seconds)
            elif index == len(candidates):
                return timings
            else:
                unsettled.remove(index)
        if len(samples[-1]) < FEWEST_ROUNDS:
            continue
        for index in sorted(unsettled):
            timing = _timing(samples[index], samples[-1], policy)
            # The baseline's runs are shared, and so is their cost.
            spent = sum(samples[index]) + sum(samples[-1]) / len(candidates)
            if timing.tight or spent >= policy.budget or len(samples[index]) >= MOST_ROUNDS:
                timings[index] = timing
                unsettled.remove(index)
    return timings


def _timing(seconds: list[float], baseline: list[float], policy: Policy) -> Timing:
    ratios = [math.log(theirs / ours) for theirs, ours in zip(baseline, seconds, strict=True)]
    logarithm = mean_estimate(ratios)
    speedup = Estimate(*map(math.exp, (logarithm.value, logarithm.low, logarithm.high)))
    narrow = speedup.high / speedup.value - 1 <= policy.precision
    tight = narrow and len(ratios) >= ROUNDS_TO_SETTLE
    return Timing(tuple(seconds), tuple(baseline), speedup, tight)
