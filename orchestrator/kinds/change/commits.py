"""The kind `compare-commits`: each variant of a branch against the same one of its merge base."""

import dataclasses
from collections.abc import Iterator

from orchestrator.kinds.change.plan import CommitsCampaign, CommitsPlan, make_plan
from orchestrator.kinds.change.speed import (
    PROFILE_SHARE,
    Pair,
    SpeedChange,
    compare_speed,
    explained,
)
from orchestrator.kinds.change.view import Comparison, view_of
from orchestrator.model.event import RESULT, Change, Verdict, gravest_first
from orchestrator.model.result import Finding, Parameter, Result
from orchestrator.plugin.contract import Forecast, Run
from orchestrator.stages.build.building import Building, VariantBuild
from orchestrator.stages.build.variants import Variant
from orchestrator.stages.checks import Check, check_build, judge_check
from orchestrator.stages.test.baseline import examine
from orchestrator.stages.test.kind import ProgramKind
from orchestrator.stages.test.noise import estimated_seconds
from orchestrator.stages.test.reference import Reference, SetAside
from orchestrator.stages.timing import worth_timing
from workers.errors import InputError
from workers.variability.compare import Agreement
from workers.variability.observe import ObservationRequest

SECONDS = "seconds"
MIN_PROFILE_SECONDS = 15.0
"""Sampling stops sooner once a function stands out."""


class CommitsKind(ProgramKind[CommitsCampaign, CommitsPlan, Comparison]):
    section = CommitsCampaign
    plan = CommitsPlan
    summary = Comparison
    failures = (Verdict.REGRESSION, Verdict.CHANGED)
    outcomes = (*failures, Verdict.IMPROVEMENT, Verdict.INCONCLUSIVE, Verdict.UNCHANGED)
    fetches = False
    prepare = staticmethod(make_plan)
    view = staticmethod(view_of)

    def forecast(self, plan: CommitsPlan) -> Forecast:
        builds, subject = 2 * len(plan.variants), plan.subject
        return Forecast(builds * len(subject.tests), builds * (subject.objects or 0), subject.needs)

    def stages(self, plan: CommitsPlan, run: Run) -> Comparison:
        compared = _Compared(plan, run)
        changes = [change for variant in plan.variants for change in compared.under(variant)]
        return Comparison(plan.before, plan.after, gravest_first(changes))


class _Compared:
    def __init__(self, plan: CommitsPlan, run: Run) -> None:
        subject = plan.subject
        self._plan = plan
        self._run = run
        self._before = subject.building(run)
        self._after = Building(run, plan.program, subject.toolchains, subject.most_needed)
        self._rounding_seconds = subject.rounding_budget

    def under(self, variant: Variant) -> Iterator[Change]:
        plan, run = self._plan, self._run
        subject = dataclasses.replace(plan.subject, baseline=variant)
        old, new = run.stage("build", lambda: self._builds(variant))
        for build, name in ((old, f"the merge base {plan.before}"), (new, plan.after)):
            if not build.built:
                problem = f"{name} does not build under `{variant.name}`: {build.failure}"
                raise InputError(problem, "mend it, or name another commit", log=build.log)
        tests = run.stage("baseline", lambda: examine(run, subject, self._before))
        references = [each for each in tests if isinstance(each, Reference)]

        def check_new(reference: Reference) -> Check | None:
            """A project's own test may have changed where its program has not."""
            return check_build(run, reference, new, is_shared=not subject.suite)

        checks = run.stage("check", lambda: run.side_by_side(check_new, references))
        timed = worth_timing(references, subject.suite.timed) if subject.suite else references
        for test in (each for each in tests if isinstance(each, SetAside) and not each.is_skipped):
            why = f"the merge base fails it: {test.reason}"
            parameters = {"variant": variant.name, **test.plan.parameters}
            yield self._reported(Change(parameters, RESULT, Verdict.INCONCLUSIVE, message=why), ())
        for reference, check in zip(references, checks, strict=True):
            parameters = {"variant": variant.name, **reference.plan.parameters}
            failure = new.failure_for(reference.plan.test)
            verdict, why = self._numbers(check) if check else (Verdict.CHANGED, failure)
            trials = check.trials if check else ()
            yield self._reported(Change(parameters, RESULT, verdict, message=why), trials)
            if check and check.ran and reference in timed:
                yield from self._time(parameters, check)

    def _builds(self, variant: Variant) -> list[VariantBuild]:
        """One after the other, since the second takes most of its objects from the first."""
        buildings = (self._before, self._after)
        self._run.side_by_side(lambda each: each.find_recipes([variant]), buildings)
        return [each.build([variant])[0] for each in buildings]

    def _numbers(self, check: Check) -> tuple[Verdict, str]:
        reference, observation = check.reference, check.observation
        if observation and not observation.has_passed:
            return Verdict.CHANGED, f"it now fails: {observation.report or observation.complaint}"
        if instability := reference.calibration.instability:
            return Verdict.INCONCLUSIVE, f"the merge base differs from itself: {instability}"
        if check.has_difference and not reference.plan.rules.by_rounding:
            self._judge(check)
        if not (verdict := check.verdict):
            return Verdict.INCONCLUSIVE, "a trial was abandoned"
        said = "; ".join(filter(None, [verdict.message, str(check.judgement or "")]))
        is_changed = verdict.agreement == Agreement.DIFFERS
        return Verdict.CHANGED if is_changed else Verdict.UNCHANGED, said

    def _judge(self, check: Check) -> None:
        if (seconds := estimated_seconds(check.reference)) <= self._rounding_seconds:
            self._rounding_seconds -= seconds
            judge_check(self._run, check)
        elif self._plan.subject.rounding_budget:
            check.unjudged = "`rounding: budget` leaves no time to measure its noise"

    def _time(self, parameters: dict[str, Parameter], check: Check) -> Iterator[Change]:
        run, reference, policy = self._run, check.reference, self._plan.timing
        if not policy or reference.why_not_timed(check.built.build.toolchain):
            return
        speed = SpeedChange(Verdict.UNCHANGED, "the code is the same")
        if not check.is_baseline:
            test, timeout = reference.plan.test, reference.timeout
            sides = (
                ObservationRequest(each, test, timeout) for each in (reference.built, check.built)
            )
            pair = Pair(next(sides), next(sides), reference.needs)
            speed = run.stage("time", lambda: compare_speed(run, pair, policy))
            if self._plan.finds_functions:
                seconds = max(PROFILE_SHARE * policy.budget, MIN_PROFILE_SECONDS)
                speed = run.stage("profile", lambda: explained(run, pair, speed, seconds))
        figures = (speed.before, speed.after, speed.message)
        change = Change(parameters, SECONDS, speed.verdict, *figures, functions=speed.functions)
        yield self._reported(change, speed.trials)

    def _reported(self, change: Change, trials: tuple[bytes, ...]) -> Change:
        findings = [Finding(change.message)] if change.message else []
        findings += (Finding(str(each), each.file, each.line) for each in change.functions)
        parameters = {**change.parameters, "in": change.metric or "numbers"}
        self._run.report(Result(parameters, change.verdict, {}, tuple(findings), trials=trials))
        return change
