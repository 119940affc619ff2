"""Compares the speed of programs on a machine whose own speed drifts.

Each round runs the baseline and every unsettled candidate once, in a shuffled order. A
candidate's speed-up is estimated from its per-round ratios to the baseline, so drift that is
slower than a round cancels.
"""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workers.statistics import ROUNDS_TO_SETTLE, Estimate, estimate, paired

MIN_ROUNDS = 3
MAX_ROUNDS = 200

Stopwatch = Callable[[], float | None]
"""Runs a program once and gives its seconds, or None if it failed."""


@dataclass(frozen=True, slots=True)
class Policy:
    precision: float = 0.02
    """The half-width, as a fraction, at which an interval is tight."""
    budget: float = 5.0
    """Seconds that one candidate may use."""
    drops_losers: bool = False
    """Whether a candidate stops as soon as it is clearly slower than the baseline."""


@dataclass(frozen=True, slots=True)
class Timing:
    seconds: tuple[float, ...]
    baseline_seconds: tuple[float, ...]
    speedup: Estimate
    tight: bool


def interleave(
    baseline: Stopwatch, candidates: Sequence[Stopwatch], policy: Policy
) -> list[Timing | None]:
    """Time each candidate against the baseline. One that fails a run has no timing."""
    shuffler = random.Random(0)
    watches = [*candidates, baseline]
    samples: list[list[float]] = [[] for _ in watches]
    costs = [0.0] * len(watches)
    timings: list[Timing | None] = [None] * len(candidates)
    unsettled = set(range(len(candidates)))
    for watch in watches:
        watch()  # fills the page cache

    while unsettled:
        order = [*sorted(unsettled), len(candidates)]
        shuffler.shuffle(order)
        for index in order:
            began = time.monotonic()
            if (seconds := watches[index]()) is not None:
                samples[index].append(seconds)
                costs[index] += max(seconds, time.monotonic() - began)
            elif index == len(candidates):
                return timings
            else:
                unsettled.remove(index)
        if len(samples[-1]) < MIN_ROUNDS:
            continue
        for index in sorted(unsettled):
            timing = _timing(samples[index], samples[-1], policy)
            # The baseline's runs are shared, and so is their cost.
            spent = costs[index] + costs[-1] / len(candidates)
            has_lost = policy.drops_losers and timing.speedup.high < 1
            if (
                timing.tight
                or has_lost
                or spent >= policy.budget
                or len(samples[index]) >= MAX_ROUNDS
            ):
                timings[index] = timing
                unsettled.remove(index)
    return timings


def _timing(seconds: list[float], baseline: list[float], policy: Policy) -> Timing:
    speedup = estimate(paired(baseline, seconds))
    narrow = speedup.high / speedup.value - 1 <= policy.precision
    tight = narrow and len(seconds) >= ROUNDS_TO_SETTLE
    return Timing(tuple(seconds), tuple(baseline), speedup, tight)
