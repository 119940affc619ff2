"""Compares two runs, result by result."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from orchestrator.model.event import RESULT, Change, Verdict, gravest_first
from orchestrator.model.result import (
    ABANDONED,
    Direction,
    Measurement,
    Metric,
    Parameter,
    Result,
    text_of,
)
from workers.history import welch
from workers.history.steps import MIN_STEP

OTHER_NUMBERS = "its output has other numbers"
_UNDECLARED = Metric()


class _Measured(NamedTuple):
    """One metric of one result, in both runs."""

    parameters: Mapping[str, Parameter]
    name: str
    before: Measurement
    after: Measurement

    def change(self, verdict: Verdict, message: str = "") -> Change:
        values = self.before.value, self.after.value
        return Change(self.parameters, self.name, verdict, *values, message)


def compare_runs(
    before: Iterable[Result], after: Iterable[Result], metrics: Mapping[str, Metric]
) -> list[Change]:
    earlier = {parameters_of(result): result for result in before}
    followed = sorted(name for name, each in metrics.items() if each.is_followed)
    changes: list[Change] = []
    repeated: list[_Measured] = []
    for result in after:
        if (old := earlier.pop(parameters_of(result), None)) is None:
            changes.append(Change(result.parameters, RESULT, Verdict.NEW))
            continue
        changes.append(compare_results(old, result, metrics))
        for name in followed:
            is_in_both = name in old.metrics and name in result.metrics
            if not is_in_both or is_exact(name, result, metrics):
                continue
            measured = _Measured(result.parameters, name, old.metrics[name], result.metrics[name])
            if _has_repeats(measured.before) and _has_repeats(measured.after):
                repeated.append(measured)
            else:
                changes.append(_without_repeats(measured))
    changes += (Change(old.parameters, RESULT, Verdict.GONE) for old in earlier.values())
    sides = [e.before.samples for e in repeated], [e.after.samples for e in repeated]
    changes += (_judged(repeated[each.pair], each, metrics) for each in welch.ratios(*sides))
    return gravest_first(changes)


def parameters_of(result: Result) -> frozenset[tuple[str, str]]:
    return frozenset(zip(result.parameters, map(text_of, result.parameters.values()), strict=True))


def is_exact(name: str, result: Result, metrics: Mapping[str, Metric]) -> bool:
    """Tell whether a metric is part of the result, and no measurement of how it was got."""
    if name not in metrics:
        return True
    if metrics[name].better != Direction.UNCHANGED:
        return False
    return len(set(map(repr, result.metrics[name].samples))) <= 1


def compare_results(before: Result, after: Result, metrics: Mapping[str, Metric]) -> Change:
    """Compare outcomes, numbers, metrics that must not change, and any no longer finite."""
    if ABANDONED in (before.outcome, after.outcome):
        return Change(
            after.parameters, RESULT, Verdict.INCONCLUSIVE, message="a trial was abandoned"
        )
    differences = []
    if before.outcome != after.outcome:
        differences.append(f"{after.outcome} in place of {before.outcome}")
    # A digest's length tells how it was made, and only digests that were made alike compare.
    if before.numbers != after.numbers and len(before.numbers) == len(after.numbers):
        differences.append(OTHER_NUMBERS)
    if before.outcome == after.outcome:
        differences += _exact_differences(before, after, metrics)
    verdict = Verdict.CHANGED if differences else Verdict.UNCHANGED
    return Change(after.parameters, RESULT, verdict, message="; ".join(differences))


def _exact_differences(
    before: Result, after: Result, metrics: Mapping[str, Metric]
) -> Iterator[str]:
    for name in sorted(before.metrics.keys() | after.metrics.keys()):
        old, new = before.metrics.get(name), after.metrics.get(name)
        metric = metrics.get(name, _UNDECLARED)
        is_same = old and new and old.value == new.value != 0
        may_move = metric.better != Direction.UNCHANGED
        if is_same or not metric.is_followed:
            continue
        if old and new and may_move and math.isfinite(old.value) == math.isfinite(new.value):
            continue
        sides = [each for each in (before, after) if name in each.metrics]
        is_finite = {math.isfinite(each.metrics[name].value) for each in sides}
        if len(is_finite) > 1 or all(is_exact(name, each, metrics) for each in sides):
            was, now = (
                repr(each.metrics[name].value) if name in each.metrics else "absent"
                for each in (before, after)
            )
            if was != now:
                yield f"{name} is {now} in place of {was}"


def verdict_on(before: float, after: float, metric: Metric) -> Verdict:
    if metric.better == Direction.UNCHANGED:
        return Verdict.CHANGED
    is_better = (after < before) == (metric.better == Direction.LOWER)
    return Verdict.IMPROVEMENT if is_better else Verdict.REGRESSION


def _has_repeats(measurement: Measurement) -> bool:
    samples = measurement.samples
    return len(samples) > 1 and sum(samples) < math.inf and min(samples) > 0


def _without_repeats(measured: _Measured) -> Change:
    if repr(measured.before.value) == repr(measured.after.value):
        return measured.change(Verdict.UNCHANGED)
    return measured.change(Verdict.INCONCLUSIVE, "there are no repeats to judge by")


def _judged(measured: _Measured, ratio: welch.Ratio, metrics: Mapping[str, Metric]) -> Change:
    """Give a ratio its verdict. `unchanged` has to be shown too."""
    before, after = measured.before.value, measured.after.value
    if ratio.is_significant and abs(ratio.logarithm) >= MIN_STEP:
        # The change in the reported values, which need not be their samples' means.
        shown = after / before - 1 if before and after else _share(ratio.logarithm)
        return measured.change(verdict_on(before, after, metrics[measured.name]), f"{shown:+.1%}")
    if abs(ratio.logarithm) + ratio.margin < MIN_STEP:
        return measured.change(Verdict.UNCHANGED)
    low, high = _share(ratio.logarithm - ratio.margin), _share(ratio.logarithm + ratio.margin)
    return measured.change(Verdict.INCONCLUSIVE, f"between {low:+.1%} and {high:+.1%}")


def _share(logarithm: float) -> float:
    return math.expm1(min(logarithm, 100))
