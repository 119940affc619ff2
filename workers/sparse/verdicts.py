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
    """exp of a weighted sum of independent means, with Welch's 95% interval."""
    mean = math.fsum(weight * logs.mean() for weight, logs in terms)
    variances = np.array([weight**2 * logs.var(ddof=1) / len(logs) for weight, logs in terms])
    margin = 0.0
    if variance := variances.sum():
        shares = (variances / variance) ** 2 / [len(logs) - 1 for _, logs in terms]
        margin = float(stdtrit(1 / shares.sum(), 0.975)) * math.sqrt(variance)
    return Estimate(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


def estimate(logs: Logs) -> Estimate:
    return geometric_mean([(1, logs)])


def verdict(speedup: Estimate, control: float = 1.0) -> Verdict:
    """The whole interval has to clear what two copies of one executable seemed to differ by."""
    if speedup.low == speedup.high == 1:
        return Verdict.IDENTICAL
    bar = max(1 + LEAST_DIFFERENCE, control, 1 / control)
    if speedup.low > bar:
        return Verdict.FASTER
    return Verdict.SLOWER if speedup.high < 1 / bar else Verdict.INCONCLUSIVE
