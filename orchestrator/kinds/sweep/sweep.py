"""A sweep's stages.

The baseline comes first, so that a broken one stops the run early. Then the variants are built
and checked side by side, and each verdict is stored as soon as it is known. Timing and bisection
add to the stored results.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from orchestrator.kinds.sweep.interactions import Interaction, find_interactions
from orchestrator.kinds.sweep.plan import SweepPlan
from orchestrator.kinds.sweep.results import Outcome, result_of, result_set_aside
from orchestrator.kinds.sweep.summary import (
    Reported,
    SweepSummary,
    by_rounding,
    effects_of,
    overall,
    summarise_test,
)
from orchestrator.model.result import Finding
from orchestrator.plugin.contract import Run
from orchestrator.stages.blame.answer import Bisection, Level
from orchestrator.stages.blame.causes import Difference, find_causes
from orchestrator.stages.build.building import VariantBuild
from orchestrator.stages.build.changes import flag_change, not_varied
from orchestrator.stages.checks import Check, check_build, judge_check
from orchestrator.stages.rounding import judge_checks
from orchestrator.stages.test.baseline import Examined, examine
from orchestrator.stages.test.reference import Reference, SetAside
from orchestrator.stages.timing import time_checks, worth_timing
from workers.build.recipe import Role
from workers.process.conditions import Conditions
from workers.process.timing import Policy
from workers.variability.compare import Agreement
from workers.variability.search.inquiry import Inquiry

MAX_CAUSES = 10
"""Under a flag such as -ffast-math, each of a project's hundreds of tests may have its own."""


@dataclass
class _Cell:
    """One variant on one test."""

    number: int
    build: VariantBuild
    reference: Reference
    check: Check | None
    bisection: Bisection | None = None
    least: str = ""
    """The least of its variant that has its outcome, if that was looked for."""


class Sweep:
    def __init__(self, plan: SweepPlan, run: Run) -> None:
        self._plan = plan
        self._run = run
        self._building = plan.subject.building(run)
        self._tests: list[Examined] = []
        self._references: list[Reference] = []
        self._built_first: dict[int, VariantBuild] = {}
        self._checks: dict[Hashable, Check] = {}
        self._interactions: list[Interaction] = []
        self._reported: dict[int, Reported] = {}

    def carry_out(self) -> SweepSummary:
        plan, run = self._plan, self._run
        self._tests = run.stage("baseline", lambda: examine(run, plan.subject, self._building))
        self._references = [each for each in self._tests if isinstance(each, Reference)]
        rows = run.stage("check", self._check_variants)
        by_test = [cell for column in zip(*rows, strict=True) for cell in column]
        conditions, bisections = [], []
        run.stage("rounding", lambda: self._judge(by_test))
        if plan.is_covering:
            self._interactions = run.stage("flags", lambda: self._find_interactions(rows))
        if policy := plan.timing:
            conditions = run.stage("time", lambda: self._time(by_test, policy))
        if inquiry := plan.inquiry:
            bisections = run.stage("bisect", lambda: self._bisect(by_test, inquiry))
        return self._summary(rows, conditions, bisections)

    def _check_variants(self) -> list[list[_Cell]]:
        variants = self._plan.variants
        self._run.stage("build", lambda: self._building.find_recipes(variants))
        if any(each.needs.nodes > 1 for each in self._references):
            # A test that spans nodes lets nothing else run, so the builds would wait on each one.
            builds = self._run.stage("build", lambda: self._building.build(variants))
            self._built_first = dict(enumerate(builds))
        return self._run.side_by_side(self._check_variant, range(len(variants)))

    def _check_variant(self, position: int) -> list[_Cell]:
        run, tests = self._run, self._tests
        variant = self._plan.variants[position]
        if not (build := self._built_first.get(position)):
            (build,) = run.stage("build", lambda: self._building.build([variant]))
        if not self._plan.is_covering:  # there it would cost a build for each flag of each variant
            run.stage("flags", lambda: self._building.find_idle_flags([build]))

        def check_test(numbered: tuple[int, Examined]) -> _Cell | None:
            number, test = numbered
            if isinstance(test, SetAside):
                baseline, node_type = (
                    self._plan.subject.baseline,
                    self._references[0].needs.node_type,
                )
                run.report(result_set_aside(variant, baseline, test, node_type), number)
                return None
            if check := check_build(run, test, build):
                check = self._checks.setdefault(check.identity, check)
            self._report([cell := _Cell(number, build, test, check)])
            return cell

        cells = run.side_by_side(check_test, list(enumerate(tests, position * len(tests) + 1)))
        return list(filter(None, cells))

    def _judge(self, cells: list[_Cell]) -> None:
        checks = dict.fromkeys(cell.check for cell in cells if cell.check)
        budget = self._plan.subject.rounding_budget
        judged = judge_checks(self._run, checks, budget) if budget else []
        # Under `tolerance: rounding`, a later night is held against agreeing results by it too.
        agreeing = [
            each
            for each in checks
            if each.reference.plan.rules.by_rounding and each.verdict and each.verdict.agrees
        ]
        self._run.side_by_side(lambda check: judge_check(self._run, check), agreeing)
        changed = {*judged, *agreeing}
        self._report(cell for cell in cells if cell.check in changed)

    def _find_interactions(self, rows: list[list[_Cell]]) -> list[Interaction]:
        def of_test(cells: tuple[_Cell, ...]) -> list[Interaction]:
            outcomes = {c.build.variant: self._reported[c.number].result.outcome for c in cells}
            found = list(find_interactions(self._run, self._building, cells[0].reference, outcomes))
            least = {name: each.least for each in found for name in each.variants}
            for cell in cells:
                cell.least = least.get(cell.build.variant.name, "")
            self._report(cell for cell in cells if cell.least)
            return found

        by_test = self._run.side_by_side(of_test, list(zip(*rows, strict=True)))
        return [each for found in by_test for each in found]

    def _time(self, cells: list[_Cell], policy: Policy) -> list[Conditions]:
        sharing: dict[Check, list[_Cell]] = defaultdict(list)
        suite = self._plan.subject.suite
        timed = worth_timing(self._references, suite.timed) if suite else self._references
        cells = [cell for cell in cells if cell.reference in timed]
        for cell in cells:
            if cell.check:
                sharing[cell.check].append(cell)

        def on_timed(block: Iterable[Check]) -> None:
            self._report(cell for check in block for cell in sharing[check])

        conditions = time_checks(self._run, list(sharing), policy, on_timed)
        self._report(cells)  # a timed run of the baseline may have shown that it varies
        return conditions

    def _bisect(self, cells: list[_Cell], inquiry: Inquiry) -> list[Bisection]:
        """Bisect each distinct cause once, on its cheapest test, under the fewest flags."""
        alike: dict[Hashable, list[_Cell]] = defaultdict(list)
        for cell in cells:
            if cell.check and (difference := _difference(cell.check)):
                alike[cell.reference.plan.name, difference].append(cell)
        groups = [
            sorted(each, key=lambda c: len(c.build.variant.flags.added)) for each in alike.values()
        ]
        differences = [Difference(group[0].reference, group[0].build) for group in groups]

        def on_blamed(index: int, bisection: Bisection) -> None:
            for cell in groups[index]:
                cell.bisection = bisection
            self._report(groups[index])

        most = MAX_CAUSES if self._plan.subject.suite else None
        return find_causes(self._run, differences, inquiry, most, on_blamed)

    def _report(self, cells: Iterable[_Cell]) -> None:
        for cell in cells:
            result = result_of(cell.build, cell.reference, cell.check)
            causes = [Finding(f"it takes only `{cell.least}`")] if cell.least else []
            causes += _blamed(cell)
            result = dataclasses.replace(result, findings=(*result.findings, *causes))
            verdict = cell.check.verdict if cell.check else None
            numbers = verdict.result if verdict and result.outcome != Outcome.UNSTABLE else None
            self._reported[cell.number] = Reported(cell.number, result, numbers)
            self._run.report(result, cell.number)

    def _summary(
        self, rows: list[list[_Cell]], conditions: list[Conditions], bisections: list[Bisection]
    ) -> SweepSummary:
        subject, recipes = self._plan.subject, self._building.recipes
        reported = [[self._reported[cell.number] for cell in row] for row in rows]
        tests = {
            reference.plan.name: summarise_test(reference, [row[test] for row in reported])
            for test, reference in enumerate(self._references)
        }
        builds = [row[0].build for row in rows]
        everything = [self._references[0].baseline, *builds]
        programs = sorted({name for each in self._references for name in each.programs})
        executables = {tuple(map(e.executables.get, programs)) for e in everything if e.built}
        results = {tuple(each.numbers for each in row) for row in reported}
        steps = [step for recipe in recipes.values() for step in recipe.steps]
        languages = {step.language for step in steps if step.role == Role.OBJECT}
        fastest_equal, fastest_trusted = overall(tests.values(), subject.baseline.name)
        return SweepSummary(
            baseline=subject.baseline.name,
            variants=len(builds),
            distinct_executables=len(executables),
            distinct_results=len({each for each in results if any(each)}) + 1,  # and the baseline's
            compilations=self._building.commands_run,
            fastest_equal=fastest_equal,
            fastest_within_tolerance=fastest_trusted,
            tests=tests,
            toolchains={
                name: {
                    each: compiler
                    for each, compiler in chain.compilers.items()
                    if each in languages
                }
                for name, chain in subject.toolchains.items()
            },
            flags={
                each.variant.name: flag_change(
                    each.variant,
                    recipes[each.variant.toolchain],
                    subject.toolchains[each.variant.toolchain].dialect,
                )
                for each in everything
                if each.variant.toolchain in recipes
            },
            not_varied=sorted({name for recipe in recipes.values() for name in not_varied(recipe)}),
            timing=conditions,
            bisections=tuple(bisections),
            idle_flags={
                each.variant.name: list(each.idle_flags) for each in builds if each.idle_flags
            },
            set_aside={e.plan.name: e.reason for e in self._tests if isinstance(e, SetAside)},
            effects=effects_of(tests),
            interactions=self._interactions,
            rounding=by_rounding(tests.values()),
            unbisected=sum(1 for row in rows for cell in row if _awaits_bisection(cell))
            if self._plan.inquiry
            else 0,
        )


def _awaits_bisection(cell: _Cell) -> bool:
    return bool(cell.check and _difference(cell.check) and not cell.bisection)


def _difference(check: Check) -> Hashable:
    """Return what tells its result from others that differ, or nothing if it does not differ."""
    if check.reference.calibration.instability or check.reference.leader or not check.observation:
        return None
    if not check.observation.has_passed:
        return check  # two crashes need have nothing in common
    verdict = check.verdict
    return verdict.result if verdict and verdict.agreement == Agreement.DIFFERS else None


def _blamed(cell: _Cell) -> list[Finding]:
    """Another test's bisection has been checked against this one only as far as its files."""
    if not (bisection := cell.bisection):
        return []
    if bisection.test == cell.reference.plan.name:
        return [each.finding for each in bisection.culprits]
    levels = (each for each in bisection.levels if each.level in (Level.LINK, Level.FILE))
    return [each.finding for level in levels for each in level.culprits]
