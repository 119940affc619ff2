"""From samples to geometric means with intervals, and from those to a verdict.

An interval covers the noise of measuring these cases. It says nothing of other matrices.
"""

import math
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from workers.process.timing import Estimate

LEAST_DIFFERENCE = 0.01
"""No smaller difference is ever called one. This also makes up for stopping a heat as soon as its
interval is tight, which on its own would raise false alarms above the interval's 5%."""
TRIMMED = 0.2
"""Of each tail. A neighbour that wakes up in mid-round makes a ratio that says nothing of code."""

Logs = NDArray[np.float64]


class Verdict(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    INCONCLUSIVE = "inconclusive"
    IDENTICAL = "identical"
    """They are the same executable, which was timed once."""


def paired(theirs: Sequence[float] | Logs, ours: Sequence[float] | Logs) -> Logs:
    """The logarithm of the ratio in each round that both took part in."""
    rounds = min(len(theirs), len(ours))
    return np.log(np.divide(theirs[:rounds], ours[:rounds]))


def geometric_mean(terms: Sequence[tuple[float, Logs]]) -> Estimate:
    """exp of a weighted sum of independent trimmed means, with Yuen's 95% interval."""
    weights = np.array([weight for weight, _ in terms])
    means, variances, freedoms = np.transpose([_trimmed(logs) for _, logs in terms])
    mean, variances = float(weights @ means), weights**2 * variances
    margin = 0.0
    if variance := variances.sum():
        freedom = 1 / ((variances / variance) ** 2 / freedoms).sum()
        margin = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    return Estimate(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


def _trimmed(logs: Logs) -> tuple[float, float, int]:
    """The mean without both tails, its variance, and the degrees of freedom of that."""
    ordered, cut = np.sort(logs), int(TRIMMED * len(logs))
    kept = ordered[cut : len(logs) - cut]
    winsorised = ordered.clip(kept[0], kept[-1])
    variance = winsorised.var() * len(logs) / (len(kept) * (len(kept) - 1))
    return kept.mean(), variance, len(kept) - 1


def estimate(logs: Logs) -> Estimate:
    return geometric_mean([(1, logs)])


def typical(seconds: Sequence[float]) -> float:
    return estimate(np.log(seconds)).value


def verdict(speedup: Estimate, control: Estimate | None = None) -> Verdict:
    """The whole interval has to clear any bias that two copies of one executable have shown."""
    if speedup.low == speedup.high == 1:
        return Verdict.IDENTICAL
    bias = max(control.low, 1 / control.high) if control else 1
    bar = max(1 + LEAST_DIFFERENCE, bias)
    if speedup.low > bar:
        return Verdict.FASTER
    return Verdict.SLOWER if speedup.high < 1 / bar else Verdict.INCONCLUSIVE
