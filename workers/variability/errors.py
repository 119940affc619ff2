"""How far one set of numbers is from another, and whether that is near enough."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Errors:
    """The largest of each kind. A NaN or an infinity against a number is infinitely far."""

    ulp: float = 0.0
    absolute: float = 0.0
    relative: float = 0.0
    """Of the baseline's value."""
    norm: float = 0.0
    """The Euclidean norm of the differences, over that of the baseline's values."""


INCOMPARABLE = Errors(math.inf, math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Tolerance:
    """A value passes if it meets any one of the first three; `norm` has to hold as well."""

    ulp: float | None = None
    absolute: float | None = None
    relative: float | None = None
    norm: float | None = None


@dataclass(frozen=True)
class Deviation:
    errors: Errors
    tolerated: bool
    worst: int
    """The index of the value to show the user."""


def largest(errors: Iterable[Errors]) -> Errors:
    return Errors(*map(max, zip(*map(astuple, errors), strict=True)))


def deviation(
    expected: Floats,
    actual: Floats,
    ulps: Floats,
    baseline_norm: float,
    tolerance: Tolerance | None,
) -> Deviation:
    """The arrays hold only the values that changed, and there is at least one."""
    with np.errstate(all="ignore"):
        alike = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
        finite = np.isfinite(expected) & np.isfinite(actual)

        def settled(distances: Floats) -> Floats:
            return np.where(alike, 0.0, np.where(finite, distances, np.inf))

        absolute = settled(np.abs(actual - expected))
        relative = settled(absolute / np.abs(expected))
        ulps = settled(ulps)
        size = euclidean_norm(absolute) if np.isfinite(absolute).all() else math.inf
        norm = float(np.float64(size) / baseline_norm) if size else 0.0

    failing = np.ones(len(expected), dtype=bool)
    if tolerance:
        limits = [
            (ulps, tolerance.ulp),
            (absolute, tolerance.absolute),
            (relative, tolerance.relative),
        ]
        passes = [distances <= limit for distances, limit in limits if limit is not None]
        failing = ~np.any(passes, axis=0) if passes else ~failing
    norm_holds = tolerance is None or tolerance.norm is None or norm <= tolerance.norm
    errors = Errors(float(ulps.max()), float(absolute.max()), float(relative.max()), norm)
    worst = np.argmax(np.where(failing, relative, -1) if failing.any() else relative)
    return Deviation(errors, norm_holds and not failing.any(), int(worst))


def euclidean_norm(values: Floats) -> float:
    """Of the finite values, scaled so that their squares neither overflow nor vanish."""
    values = np.abs(values[np.isfinite(values)])
    scale = float(values.max(initial=0.0))
    return scale and scale * float(np.sqrt(np.sum(np.square(values / scale))))


def ulps_between(expected: NDArray[np.floating], actual: NDArray[np.floating]) -> Floats:
    """How many representable numbers apart, in the arrays' own precision."""
    unsigned = np.dtype(f"u{expected.itemsize}")
    sign_bit = unsigned.type(1 << (8 * expected.itemsize - 1))
    first, second = (np.ascontiguousarray(each).view(unsigned) for each in (expected, actual))
    near, far = np.sort([first & ~sign_bit, second & ~sign_bit], axis=0)
    opposite = (first ^ second) >= sign_bit
    return np.asarray(np.where(opposite, far + near, far - near), dtype=np.float64)
