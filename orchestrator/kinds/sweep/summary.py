"""What a sweep comes to: which variants agree, and which are fastest for how much error."""

import math
import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.kinds.sweep.interactions import Interaction
from orchestrator.kinds.sweep.results import ACCEPTED, Outcome
from orchestrator.model.result import Result
from orchestrator.stages.blame.answer import Bisection
from orchestrator.stages.build.changes import FlagChange
from orchestrator.stages.test.reference import Reference
from workers.build.families import Language
from workers.build.toolchain import Compiler
from workers.process.conditions import Conditions
from workers.variability.compare import error_measure
from workers.variability.rounding.judgement import Rounding

_EQUAL = (Outcome.EQUAL,)
_TRUSTED = ACCEPTED
_COMPARED = (*_TRUSTED, Outcome.DIFFERS)
_UNREMARKABLE = (Outcome.SKIPPED, *_TRUSTED, Outcome.UNSTABLE)
_BY_BADNESS = (*_UNREMARKABLE, Outcome.DIFFERS, Outcome.TEST_FAILED)
"""Any other outcome is worse still."""
WORST_KEPT = 10
_ROUNDINGS = ("", *Rounding)


@dataclass(frozen=True)
class Standing:
    """One variant on one test, or on all of them together."""

    variant: str
    outcome: str
    result: int | None = None
    error: float | None = None
    speedup: float | None = None
    interval: tuple[float, float] | None = None
    remark: str = ""
    rounding: str = ""

    @property
    def label(self) -> str:
        is_judged = self.rounding and self.outcome == Outcome.DIFFERS
        return f"{self.outcome} ({self.rounding})" if is_judged else self.outcome


@dataclass(frozen=True)
class Group:
    """Variants that give the same numbers."""

    outcome: str
    errors: dict[str, float]
    variants: list[str]
    where: str
    rounding: str = ""


@dataclass(frozen=True)
class Winner:
    variant: str
    speedup: float
    interval: tuple[float, float] | None
    ties: list[str]
    """Others that qualify, and whose intervals reach this one's."""


@dataclass(frozen=True)
class TestSummary:
    standings: list[Standing]
    groups: list[Group]
    """The first has the baseline's numbers, even if no variant does."""
    pareto_front: list[str]
    fastest_equal: Winner | None
    fastest_within_tolerance: Winner | None
    error_measure: str
    values_compared: int | None
    ignored: list[str]
    ignored_on_request: list[str]
    instability: str
    blind_spots: list[str]
    baseline_seconds: float
    unsteady: list[str] = field(default_factory=list)
    ignore_patterns: list[str] = field(default_factory=list)
    """If it is unstable, all that varies, and what would leave that out."""
    digits: dict[str, float] = field(default_factory=dict)
    """If its noise was measured, the significant digits of the fields that have the fewest."""
    tolerance: float | None = None
    noise: float | None = None
    """Both in the error's measure."""


@dataclass(frozen=True)
class Effect:
    """Variants under which every test has the same outcome."""

    variants: list[str]
    outcomes: dict[str, int]
    """Counts of tests."""
    worst_tests: list[str]


@dataclass(frozen=True)
class SweepSummary:
    baseline: str
    variants: int
    distinct_executables: int
    distinct_results: int
    """Both count the baseline's. Results are distinct if they differ on any test."""
    compilations: int
    """Compile, link and build commands that had to run."""
    fastest_equal: Winner | None
    fastest_within_tolerance: Winner | None
    """On every test, by the geometric mean of their speed-ups."""
    tests: dict[str, TestSummary]
    toolchains: dict[str, dict[Language, Compiler]]
    flags: dict[str, FlagChange]
    not_varied: list[str]
    timing: list[Conditions]
    bisections: tuple[Bisection, ...] = ()
    idle_flags: dict[str, list[str]] = field(default_factory=dict)
    """By variant, a remark on each of its flags that does nothing."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """By test, why no variant was held to it."""
    effects: list[Effect] = field(default_factory=list)
    """The worst first."""
    interactions: list[Interaction] = field(default_factory=list)
    unbisected: int = 0
    rounding: dict[str, list[str]] = field(default_factory=dict)
    """The variants that differ, by the worst judgement on any of their tests."""


@dataclass(frozen=True)
class Reported:
    number: int
    result: Result
    numbers: str | None
    """Stands for the numbers that it gave; empty for the baseline's."""


def summarise_test(reference: Reference, reported: Sequence[Reported]) -> TestSummary:
    standings = list(map(_standing, reported))
    baseline = reference.baseline.variant.name
    rules, calibration = reference.plan.rules, reference.calibration
    measure = "your command's" if rules.judge else error_measure(rules.tolerance)
    return TestSummary(
        standings=standings,
        groups=[] if calibration.instability else _groups(reported),
        pareto_front=pareto_front(with_baseline(standings, baseline)),
        fastest_equal=fastest(with_baseline(standings, baseline), _EQUAL),
        fastest_within_tolerance=fastest(with_baseline(standings, baseline), _TRUSTED),
        error_measure=measure,
        values_compared=calibration.values,
        ignored=reference.left_out,
        ignored_on_request=list(rules.ignore),
        instability=calibration.instability,
        blind_spots=reference.blind_spots,
        baseline_seconds=reference.observation.exit.seconds,
        digits={each.name: each.digits for each in reversed(reference.noise.digits[:WORST_KEPT])}
        if reference.noise
        else {},
        tolerance=getattr(rules.tolerance, measure, None),
        noise=getattr(reference.noise and reference.noise.errors, measure, None),
        unsteady=list(calibration.unsteady),
        ignore_patterns=list(calibration.ignore_patterns),
    )


def by_rounding(tests: Collection[TestSummary]) -> dict[str, list[str]]:
    variants: dict[str, list[str]] = {}
    for row in zip(*(test.standings for test in tests), strict=True):
        if judged := [each.rounding for each in row if each.rounding]:
            variants.setdefault(max(judged, key=_ROUNDINGS.index), []).append(row[0].variant)
    return variants


def badness(standing: Standing) -> tuple[int, int, float]:
    rank = (
        _BY_BADNESS.index(standing.outcome) if standing.outcome in _BY_BADNESS else len(_BY_BADNESS)
    )
    return rank, _ROUNDINGS.index(standing.rounding), standing.error or 0.0


def effects_of(tests: Mapping[str, TestSummary]) -> list[Effect]:
    alike: dict[tuple[str, ...], list[Sequence[Standing]]] = {}
    for row in zip(*(test.standings for test in tests.values()), strict=True):
        alike.setdefault(tuple(each.label for each in row), []).append(row)
    effects = []
    for outcomes, rows in alike.items():
        worst = (max(map(badness, column)) for column in zip(*rows, strict=True))
        ranked = sorted(
            zip(worst, tests, outcomes, strict=True), key=lambda each: each[0], reverse=True
        )
        names = [name for _, name, outcome in ranked if outcome not in _UNREMARKABLE]
        counts = Counter(outcome for _, _, outcome in ranked)
        effect = Effect([row[0].variant for row in rows], dict(counts), names[:WORST_KEPT])
        effects.append(((ranked[0][0][:2], len(names)), effect))
    return [effect for _, effect in sorted(effects, key=lambda each: each[0], reverse=True)]


def with_baseline(standings: Sequence[Standing], baseline: str) -> list[Standing]:
    """Add the baseline to the standings, once there are speeds to compete with."""
    if not any(each.speedup and each.outcome in _COMPARED for each in standings):
        return []
    return [Standing(baseline, Outcome.EQUAL, None, 0.0, 1.0, (1.0, 1.0)), *standings]


def _standing(reported: Reported) -> Standing:
    result = reported.result
    error, speedup = result.metrics.get("error"), result.metrics.get("speedup")
    return Standing(
        variant=str(result.parameters["variant"]),
        outcome=result.outcome,
        result=reported.number,
        error=error.value if error else None,
        speedup=speedup.value if speedup else None,
        interval=speedup.interval if speedup else None,
        remark="; ".join(finding.message for finding in result.findings),
        rounding=result.verdicts.get("rounding", ""),
    )


def _groups(reported: Sequence[Reported]) -> list[Group]:
    groups = {"": Group(Outcome.EQUAL, {"error": 0.0}, [], "")}
    for each in reported:
        if each.numbers is None:
            continue
        result = each.result
        errors = {name: m.value for name, m in result.metrics.items() if name.endswith("error")}
        where = result.findings[0].message if result.findings else ""
        key = each.numbers or ("" if result.outcome == Outcome.EQUAL else result.outcome)
        if "error" not in errors:
            continue
        group = groups.setdefault(
            key, Group(result.outcome, errors, [], where, result.verdicts.get("rounding", ""))
        )
        group.variants.append(str(result.parameters["variant"]))
    return sorted(groups.values(), key=lambda group: group.errors["error"])


def pareto_front(standings: Sequence[Standing]) -> list[str]:
    """Return the variants that none beats in both speed and error, from the most exact."""
    candidates = [
        (each.outcome != Outcome.EQUAL, each.error, -each.speedup, position)
        for position, each in enumerate(standings)
        if each.outcome in _COMPARED and each.speedup and each.error is not None
    ]
    front, best = [], 0.0
    for _, error, negated_speedup, position in sorted(candidates):
        if -negated_speedup > best and math.isfinite(error):
            front.append(standings[position].variant)
            best = -negated_speedup
    return front


def fastest(standings: Sequence[Standing], outcomes: Collection[str]) -> Winner | None:
    qualified = [each for each in standings if each.outcome in outcomes and each.speedup]
    if not qualified:
        return None
    best = max(qualified, key=lambda each: each.speedup or 0)
    low = best.interval[0] if best.interval else math.inf
    ties = [e.variant for e in qualified if e is not best and e.interval and e.interval[1] >= low]
    return Winner(best.variant, best.speedup or 0, best.interval, ties)


def overall(tests: Collection[TestSummary], baseline: str) -> tuple[Winner | None, Winner | None]:
    """Return the fastest that is equal on every test, and the fastest that is trusted on all."""
    is_timed = [any(each.speedup for each in test.standings) for test in tests]
    by_variant = zip(*(test.standings for test in tests), strict=True)
    combined = [_combined(rows, is_timed) for rows in by_variant]
    standings = with_baseline(combined, baseline)
    return fastest(standings, _EQUAL), fastest(standings, _TRUSTED)


def _combined(rows: Sequence[Standing], is_timed: Sequence[bool]) -> Standing:
    timed = [(row.speedup, *row.interval) for row in rows if row.speedup and row.interval]
    if len(timed) < sum(is_timed) or not timed or any(row.outcome not in _COMPARED for row in rows):
        return Standing(rows[0].variant, Outcome.UNSTABLE)
    outcome = max((Outcome(row.outcome) for row in rows), key=_COMPARED.index)
    # The ends' own means make an interval that is, if anything, too wide.
    speedup, low, high = map(statistics.geometric_mean, zip(*timed, strict=True))
    return Standing(rows[0].variant, outcome, None, None, speedup, (low, high))
