"""Estimates how series vary by themselves, as first-order autoregressive noise.

The estimates come from differences between nights (a variogram) with outliers left out, so earlier
steps hardly touch them, and drift counts as correlation. Each is pooled with the other series' as
far as they are alike (Smyth, 2004).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

MIN_NOISE = 0.002
MIN_FOR_A_CROWD = 12
FAR_LAGS = range(4, 9)
MAX_CORRELATION = 0.9
PRIOR_CORRELATION, PRIOR_SPREAD = 0.3, 0.3
"""For series that are too few to tell their own."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Noise:
    """By series."""

    innovation: Floats
    """The standard deviation of a night, given the one before."""
    correlation: Floats
    freedom: Floats

    @property
    def deviation(self) -> Floats:
        return self.innovation / np.sqrt(1 - self.correlation**2)


def noise_of(logarithms: Floats) -> Noise:
    """Take a matrix of series by night, which has NaN for no value."""
    near, count = _semivariance(logarithms, range(1, 2))
    far, far_count = _semivariance(logarithms, FAR_LAGS)
    correlation = _pooled_correlation(1 - near / far, far_count / len(FAR_LAGS))
    variance, freedom = _pooled_variance(near, 2 / 3 * count)  # differences share their nights
    return Noise(np.sqrt(variance * (1 + correlation)), correlation, freedom)


def _semivariance(logarithms: Floats, lags: range) -> tuple[Floats, Floats]:
    """Return half the mean square of the differences at these lags, and their count."""
    differences = [logarithms[:, lag:] - logarithms[:, :-lag] for lag in lags]
    moves = np.abs(np.hstack(differences)) / np.sqrt(2)
    typical = np.maximum(median(moves) / 0.6745, MIN_NOISE)
    moves = np.where(moves > 4.5 * typical[:, None], np.nan, moves)
    return np.maximum(np.nanmean(moves**2, axis=1), MIN_NOISE**2), count_of(moves)


def _pooled_correlation(own: Floats, nights: Floats) -> Floats:
    """Shrink each towards the others', and add its remaining doubt to be on the safe side."""
    known = nights >= 2
    mean, variance = PRIOR_CORRELATION, PRIOR_SPREAD**2
    if known.sum() >= MIN_FOR_A_CROWD:
        mean = float(np.median(own[known]))
        variance = max(own[known].var() - np.mean(0.7 / nights[known]), 0.05**2)
    precision = np.where(known, nights, 0) + 1 / variance
    shrunk = (np.where(known, nights * own, 0) + mean / variance) / precision
    clipped: Floats = np.clip(shrunk + precision**-0.5, 0, MAX_CORRELATION)
    return clipped


def _pooled_variance(variance: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    known = freedom >= 2
    if known.sum() < MIN_FOR_A_CROWD:
        return variance, freedom
    half = freedom[known] / 2
    unbiased = np.log(variance[known]) - special.digamma(half) + np.log(half)
    unlike = max(unbiased.var() - special.polygamma(1, half).mean(), 0)
    prior = 2 / (unlike + 1 / len(half))
    pooled = (prior * np.exp(unbiased.mean()) + freedom * variance) / (prior + freedom)
    return pooled, freedom + prior


def count_of(rows: Floats) -> Floats:
    counts: Floats = np.sum(~np.isnan(rows), axis=1, dtype=float)
    return counts


def median(rows: Floats) -> Floats:
    """Do as `np.nanmedian` along rows, which is several times slower on short ones."""
    ordered = np.sort(np.pad(rows, ((0, 0), (0, 1)), constant_values=np.nan))
    counts = count_of(rows).astype(int)[:, None]
    low, high = np.take_along_axis(ordered, np.hstack([(counts - 1) // 2, counts // 2]), 1).T
    middle: Floats = (low + high) / 2
    return middle
