"""Finds the series whose last few nights have stepped away from the nights before.

For each length of step, its size is fitted by generalised least squares under the series' own
autoregressive noise, and tested with Student's t and Bonferroni's correction.

- What all series do together on a night is taken out first. Only if that itself makes a lasting
  step is it left in, so that a slowdown of everything is found.
- A step must hold on nearly each of its nights, and for three at least, so outliers make none.
- A series that has been to and fro between two levels makes no step by going there again.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from workers.history.noise import MIN_FOR_A_CROWD, Floats, Noise, count_of, median, noise_of

NIGHTS_READ = 120
MIN_BEFORE, MAX_BEFORE = 4, 30
MIN_BETWEEN = 2
MIN_SURE, LONGEST = 3, 14
FALSE_ALARMS_A_NIGHT = 0.03
"""Bonferroni's bound. The tests overlap, so there are far fewer."""
MIN_STEP = 0.02
MIN_VISITS, MIN_NIGHTS_THERE = 2, 4
"""Before a level counts as one of a series' own."""


@dataclass(frozen=True)
class Step:
    series: int
    first: int
    """The column of its first night."""
    before: float
    after: float
    sure: bool
    """Otherwise it is large, but too young to be told from an outlier."""


def find_steps(values: Floats, starts: NDArray[np.intp], metrics: int = 1) -> list[Step]:
    """Find steps in a matrix of series by night, which has NaN for no value.

    `starts` are the columns at which the series last stepped. All are of one metric, since a
    slow night does not move bytes or counts; `metrics` is how many share the false alarms.
    """
    signs = np.sign(values)
    sizes = np.where((signs == signs[:, -1:]) & (signs != 0), np.abs(values), np.nan)
    by_ratio = (
        replace(s, before=s.before * (sign := float(signs[s.series, -1])), after=s.after * sign)
        for s in _steps_in_size(sizes, starts, FALSE_ALARMS_A_NIGHT / metrics)
    )
    return [*by_ratio, *_steps_in_sign(values)]


def _steps_in_sign(values: Floats) -> Iterator[Step]:
    """Find steps to, from or across zero, which have no ratio. Both sides must be steady."""
    first = values.shape[1] - MIN_SURE
    if first >= MIN_BEFORE:
        before, after = values[:, max(first - LONGEST, 0) : first], values[:, first:]
        was, now = np.sign(before), np.sign(after)
        is_steady = (was == was[:, :1]).all(axis=1) & (now == now[:, :1]).all(axis=1)
        for series in map(int, np.flatnonzero(is_steady & (was[:, 0] != now[:, 0]))):
            levels = (float(np.median(side[series])) for side in (before, after))
            yield Step(series, first, next(levels), next(levels), sure=True)


def _steps_in_size(values: Floats, starts: NDArray[np.intp], risk: float) -> list[Step]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # the mean of no nights is rightly NaN
        own = np.log(values)
        shown = np.where(np.arange(own.shape[1]) >= starts[:, None], own, np.nan)
        crowd = _crowd(own) if len(own) >= MIN_FOR_A_CROWD else np.zeros(own.shape[1])
        noise = _usual_noise(own - crowd)
        together = _steps(crowd[None], crowd[None], _usual_noise(crowd[None]), risk)
        if together and together[0].sure:
            crowd = np.where(
                np.arange(len(crowd)) >= together[0].first,
                crowd - np.log(together[0].after / together[0].before),
                crowd,
            )
        return [
            step
            for step in _steps(shown - crowd, shown, noise, risk, count_of(own) > count_of(shown))
            if not _has_been_there(step, own[step.series], noise.deviation[step.series])
        ]


def _usual_noise(logarithms: Floats) -> Noise:
    """Leave out the nights that are in question, as far as a series has enough others."""
    spare = np.clip(count_of(logarithms) - 2 * LONGEST, 0, LONGEST)
    is_recent = np.arange(logarithms.shape[1])[::-1] < spare[:, None]
    return noise_of(np.where(is_recent, np.nan, logarithms))


def _has_been_there(step: Step, logarithms: Floats, deviation: float) -> bool:
    earlier = logarithms[: step.first][~np.isnan(logarithms[: step.first])]
    reach = min(3 * deviation, abs(np.log(step.after / step.before)) / 4)
    is_there = np.abs(earlier - np.log(step.after)) < reach
    is_away = np.abs(earlier - np.log(step.after)) > abs(np.log(step.after / step.before)) * 0.75
    there = is_there[is_there | is_away]
    visits = np.count_nonzero(there[:-1] & ~there[1:])
    return bool(visits >= MIN_VISITS and there.sum() >= MIN_NIGHTS_THERE)


def _crowd(logarithms: Floats) -> Floats:
    levels = median(logarithms)[:, None]
    return np.nan_to_num(median((logarithms - levels).T))


def _steps(
    tested: Floats, shown: Floats, noise: Noise, risk: float, has_stepped: ArrayLike = False
) -> list[Step]:
    """Find each series' best-fitting step. `shown` must have moved as `tested` has."""
    columns = np.argsort(~np.isnan(tested), axis=1, kind="stable")  # closes the gaps
    has_tonight = ~np.isnan(tested[:, -1])
    tested, shown = (np.take_along_axis(each, columns, axis=1) for each in (tested, shown))
    best = -special.stdtrit(noise.freedom, risk / (2 * LONGEST * len(tested)))
    steps: dict[int, Step] = {}
    for length in range(1, min(LONGEST, tested.shape[1] - MIN_BEFORE) + 1):
        first = tested.shape[1] - length
        sides = (slice(max(first - MAX_BEFORE, 0), first), slice(first, None))
        earlier, later = (_without_outliers(tested[:, each], noise) for each in sides)
        shift, error = _fitted_step(earlier, later, noise)
        holding = (tested[:, first:] - median(earlier)[:, None]) / shift[:, None] > 0.5
        before, after = (median(shown[:, each]) for each in sides)
        found = (
            has_tonight
            & (np.abs(shift) / error > best)
            & (count_of(earlier) >= np.where(has_stepped, MIN_BETWEEN, MIN_BEFORE))
            & (np.abs(after - before) >= MIN_STEP)
            & ((after - before) / shift > 0.25)
            & holding[:, [0, -1]].all(axis=1)
            & (holding.sum(axis=1) >= max(0.75 * length, min(length, MIN_SURE)))
        )
        # A step that has lasted is preferred to a shorter one that merely fits better.
        best = np.where(found & (length >= MIN_SURE), np.abs(shift) / error, best)
        for series in map(int, np.flatnonzero(found)):
            was, now = float(np.exp(before[series])), float(np.exp(after[series]))
            steps[series] = Step(series, int(columns[series, first]), was, now, length >= MIN_SURE)
    return list(steps.values())


def _without_outliers(nights: Floats, noise: Noise) -> Floats:
    middle, reach = median(nights)[:, None], 2.5 * noise.deviation[:, None]
    return np.clip(nights, middle - reach, middle + reach)


def _fitted_step(earlier: Floats, later: Floats, noise: Noise) -> tuple[Floats, Floats]:
    """Return the step between them, and its standard error.

    Take from each night the share that the one before predicts. What is left is independent, and
    holds the whole step on its first night, and the other share of it on the rest.
    """
    nights, length = np.hstack([earlier, later]), later.shape[1]
    left = nights[:, 1:] - noise.correlation[:, None] * nights[:, :-1]
    share = 1 - noise.correlation
    count = count_of(left)
    weights = np.where(np.arange(length), share[:, None], 1)
    spread = np.sum(weights**2, axis=1) - np.sum(weights, axis=1) ** 2 / count
    centred = left[:, -length:] - np.nanmean(left, axis=1, keepdims=True)
    return np.sum(weights * centred, axis=1) / spread, noise.innovation / np.sqrt(spread)
