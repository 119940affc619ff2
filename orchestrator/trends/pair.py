"""Compares two runs, result by result."""

import functools
import math
import statistics
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from scipy import special

from orchestrator.model.event import RESULT, Change, Verdict
from orchestrator.model.result import ABANDONED, Direction, Measurement, Metric, Result, text_of
from orchestrator.trends.steps import SMALLEST_STEP

OTHER_NUMBERS = "its output has other numbers"
FALSE_ALARMS = 0.05
"""The chance of any in one comparison, however many results it has."""


@dataclass(frozen=True)
class _Ratio:
    """A difference of mean logarithms, with what its samples say of it."""

    change: Change
    logarithm: float
    error: float
    freedom: float

    @property
    def shown(self) -> float:
        """The change in the reported values, which need not be their samples' means."""
        before, after = self.change.before, self.change.after
        return after / before - 1 if before and after else math.expm1(min(self.logarithm, 100))

    @functools.cached_property
    def chance(self) -> float:
        return 2 * float(special.stdtr(self.freedom, -abs(self.logarithm) / self.error))


def compare_runs(
    before: Iterable[Result], after: Iterable[Result], metrics: Mapping[str, Metric]
) -> list[Change]:
    earlier = {parameters_of(result): result for result in before}
    changes: list[Change] = []
    ratios: list[_Ratio] = []
    for result in after:
        if (old := earlier.pop(parameters_of(result), None)) is None:
            changes.append(Change(result.parameters, RESULT, Verdict.NEW))
            continue
        changes.append(compare_results(old, result, metrics))
        for name in sorted(old.metrics.keys() & result.metrics.keys()):
            if not is_exact(name, result, metrics):
                found = _measured(name, old.metrics[name], result, metrics[name])
                if isinstance(found, _Ratio):
                    ratios.append(found)
                else:
                    changes.append(found)
    changes += (Change(old.parameters, RESULT, Verdict.GONE) for old in earlier.values())
    order = list(Verdict)
    return sorted([*changes, *_corrected(ratios)], key=lambda each: order.index(each.verdict))


def parameters_of(result: Result) -> frozenset[tuple[str, str]]:
    return frozenset((name, text_of(value)) for name, value in result.parameters.items())


def is_exact(name: str, result: Result, metrics: Mapping[str, Metric]) -> bool:
    """Whether a metric is part of the result, and no measurement of how it was got."""
    if name not in metrics:
        return True
    must_stay = metrics[name].better == Direction.UNCHANGED
    return must_stay and len(set(map(repr, result.metrics[name].samples))) <= 1


def compare_results(before: Result, after: Result, metrics: Mapping[str, Metric]) -> Change:
    """Outcomes, numbers, the metrics that must not change, and any that stop being finite."""
    if ABANDONED in (before.outcome, after.outcome):
        return Change(
            after.parameters, RESULT, Verdict.INCONCLUSIVE, message="a trial was abandoned"
        )
    differences = []
    if before.outcome != after.outcome:
        differences.append(f"{after.outcome} in place of {before.outcome}")
    if before.numbers != after.numbers and before.numbers and after.numbers:
        differences.append(OTHER_NUMBERS)
    if before.outcome == after.outcome:
        differences += _exact_differences(before, after, metrics)
    verdict = Verdict.CHANGED if differences else Verdict.UNCHANGED
    return Change(after.parameters, RESULT, verdict, message="; ".join(differences))


def _exact_differences(
    before: Result, after: Result, metrics: Mapping[str, Metric]
) -> Iterator[str]:
    for name in sorted(before.metrics.keys() | after.metrics.keys()):
        sides = [each for each in (before, after) if name in each.metrics]
        if len(sides) == 2 and before.metrics[name].value == after.metrics[name].value != 0:
            continue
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


def _measured(name: str, before: Measurement, result: Result, metric: Metric) -> Change | _Ratio:
    after = result.metrics[name]
    verdict = verdict_on(before.value, after.value, metric)
    change = Change(result.parameters, name, verdict, before.value, after.value)
    sides = [each.samples for each in (before, after)]
    if not all(len(side) > 1 and all(0 < x < math.inf for x in side) for side in sides):
        if repr(before.value) == repr(after.value):
            return replace(change, verdict=Verdict.UNCHANGED)
        return replace(
            change, verdict=Verdict.INCONCLUSIVE, message="there are no repeats to judge by"
        )
    logarithms = [list(map(math.log, side)) for side in sides]
    shares = [max(_variance(side), 1e-12) / len(side) for side in logarithms]
    freedom = sum(shares) ** 2 / sum(
        s**2 / (len(side) - 1) for s, side in zip(shares, sides, strict=True)
    )
    difference = statistics.fmean(logarithms[1]) - statistics.fmean(logarithms[0])
    return _Ratio(change, difference, math.sqrt(sum(shares)), freedom)


def _variance(values: list[float]) -> float:
    """That of `statistics` is exact, and far slower."""
    mean = statistics.fmean(values)
    return sum((each - mean) ** 2 for each in values) / (len(values) - 1)


def _corrected(ratios: list[_Ratio]) -> Iterator[Change]:
    """Welch's test under Holm's correction. `unchanged` has to be shown too."""
    rejecting = True
    for rank, ratio in enumerate(sorted(ratios, key=lambda each: each.chance)):
        rejecting &= ratio.chance <= FALSE_ALARMS / (len(ratios) - rank)
        margin = float(special.stdtrit(ratio.freedom, 0.975)) * ratio.error
        if rejecting and abs(ratio.logarithm) >= SMALLEST_STEP:
            yield replace(ratio.change, message=f"{ratio.shown:+.1%}")
        elif abs(ratio.logarithm) + margin < SMALLEST_STEP:
            yield replace(ratio.change, verdict=Verdict.UNCHANGED)
        else:
            low, high = (math.expm1(ratio.logarithm + each) for each in (-margin, min(margin, 100)))
            yield replace(
                ratio.change,
                verdict=Verdict.INCONCLUSIVE,
                message=f"between {low:+.1%} and {high:+.1%}",
            )
