"""Extrapolates a quantity from small runs, as `c * (x + s)**a * (y + t)**b * ...`.

The fit is by weighted least squares on logarithms, and runs near the question weigh more. A shift
such as `s` is used only if a plain power does not fit and its variable took enough values. The
interval is the regression's 90% prediction interval, widened by how far the estimate moves when
the runs with the largest value of a variable are left out.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.special import stdtrit

from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.sizes import process_grid, sizes_of
from workers.prediction.prediction import Interval
from workers.prediction.symbolic.evaluate import Array

_EXACT = 1e-6
_MAX_WIDTH, _MAX_LOGARITHM = math.log(1000), 100.0


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval | None
    """None if the runs were too few to tell."""
    formula: str = ""
    variables: Mapping[str, float] | None = None
    """The formula's, at the question."""


def extrapolated(question: Question, observed: Sequence[tuple[Question, float]]) -> Estimate:
    for run, value in observed:
        if (run.ranks, run.arguments, run.files) == (
            question.ranks,
            question.arguments,
            question.files,
        ):
            return Estimate(value, (value, value), f"{value:.6g}")
    positive = [each for each in observed if each[1] > 0] or observed
    names, points, target, is_spanned = _variables(question, [run for run, _ in positive])
    values = np.array([value for _, value in positive], float)
    if not np.ptp(values) and len(positive) == len(observed):
        value = float(values[0])
        return Estimate(value, (value, value) if is_spanned else None, f"{value:.6g}")
    law = _Law(points, np.log(values), target)
    moved = [0.0]
    for column in points.T:
        if len(set(column)) > 2:
            kept = column < column.max()
            moved.append(abs(_Law(points[kept], np.log(values[kept]), target).at - law.at))
    value, width = (
        math.exp(min(law.at, _MAX_LOGARITHM)),
        math.exp(min(law.error + max(moved), _MAX_WIDTH)),
    )
    low = value / width if len(positive) == len(observed) else 0.0
    interval = (low, value * width) if is_spanned and math.isfinite(law.error) else None
    return Estimate(value, interval, *law.written(names))


def _variables(
    question: Question, runs: Sequence[Question]
) -> tuple[list[str], Array, Array, bool]:
    """Name the numbers that vary among the runs, and give them for the runs and the question.

    Numbers that always moved together are one variable. The last result tells whether the
    question differs from the runs in those variables alone.
    """
    rows = [{"p": each.ranks, **sizes_of(each)} for each in (question, *runs)]
    grid = process_grid(question)
    is_grid = all(math.prod(row.get(name, 0) for name in grid) == row["p"] for row in rows)
    groups: dict[tuple[int, ...], list[str]] = {}
    is_spanned = all(_words(each) == _words(question) for each in runs)
    for name in (each for each in rows[0] if not (is_grid and each in grid)):
        asked, *column = (row.get(name, 0) for row in rows)
        if len(set(column)) > 1 and min(asked, *column) > 0:
            groups.setdefault(tuple(column), []).append(name)
        else:
            is_spanned &= set(column) == {asked}
    names, target = [], []
    for group in groups.values():
        asked_for = [rows[0][name] for name in group]
        is_one = len(set(asked_for)) == 1
        names.append(group[0] if is_one else f"mean_{'_'.join(group)}")
        target.append(asked_for[0] if is_one else math.prod(asked_for) ** (1 / len(group)))
    points = np.array(list(groups), float).reshape(len(groups), len(runs)).T
    return names, points, np.array(target, float), is_spanned


def _words(question: Question) -> list[str]:
    return [each.rstrip("0123456789") for each in question.arguments]


class _Law:
    """`at` is the logarithm of the estimate, and `error` half the width of its interval."""

    def __init__(self, points: Array, logarithms: Array, target: Array) -> None:
        self._points, self._logarithms, self._target = points, logarithms, target
        distances = 1 + np.abs(np.log(points / target)).sum(axis=1)
        self._weights = (distances.min() / distances) ** 2
        self._shifts = np.zeros(len(target))
        # Three values suffice for a shift only if it gives a whole power, as in `steps + 1`.
        free: list[int] = []
        for least in (3, 4) if np.abs(self._residuals()).max() > _EXACT else ():
            free = [at for at, column in enumerate(points.T) if len(set(column)) >= least]
            free = free[: max(len(points) - len(target) - 2, 0)]
            self._fit_shifts(free)
            if np.allclose(self._coefficients[1:], self._coefficients[1:].round(), atol=1e-3):
                break
        residuals, freedom = self._residuals(), len(points) - len(target) - 1 - len(free)
        self.at = float(self._coefficients[0])
        if np.abs(residuals).max() < _EXACT and freedom > 0:
            self.error = 0.0
        elif freedom > 0:
            leverage = np.linalg.pinv(self._design.T @ self._design)[0, 0]
            variance = residuals @ residuals / freedom * (1 + leverage)
            self.error = float(stdtrit(freedom, 0.95) * math.sqrt(variance))
        else:
            self.error = math.inf

    def _residuals(self) -> Array:
        """Solve for the exponents. Columns are relative to the question, so the constant is its."""
        columns = np.log((self._points + self._shifts) / (self._target + self._shifts))
        self._design = np.column_stack([np.ones(len(columns)), columns]) * self._weights[:, None]
        wanted = self._logarithms * self._weights
        self._coefficients = np.linalg.lstsq(self._design, wanted)[0]
        return np.asarray(self._design @ self._coefficients - wanted)

    def _fit_shifts(self, free: list[int]) -> None:
        least = np.minimum(self._points.min(axis=0), self._target)[free]

        def residuals(shifts: Array) -> Array:
            self._shifts[free] = shifts
            return self._residuals()

        self._shifts[:] = 0
        bounds = -0.9 * least, 2 * least
        residuals(
            least_squares(residuals, 0 * least, bounds=bounds, gtol=1e-14).x if free else least
        )

    def written(self, names: Sequence[str]) -> tuple[str, dict[str, float]]:
        """Round the shifts and exponents, and choose the constant that keeps the estimate."""
        factors, variables, constant = [], {}, math.exp(min(self.at, _MAX_LOGARITHM))
        exponents, shifts = self._coefficients[1:].round(2), self._shifts.round(1)
        for name, value, shift, power in zip(names, self._target, shifts, exponents, strict=True):
            if power:
                base = f"({name} {'+-'[int(shift < 0)]} {abs(shift):g})" if shift else name
                factors.append(base if power == 1 else f"{base}**{power:g}")
                variables[name] = float(value)
                constant /= (value + shift) ** power
        return "*".join([f"{constant:.5g}", *factors]), variables
