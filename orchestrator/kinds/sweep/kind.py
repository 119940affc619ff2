"""The kind `sweep`."""

from collections.abc import Mapping, Sequence

from orchestrator.kinds.sweep.plan import SweepPlan, make_plan
from orchestrator.kinds.sweep.results import ACCEPTED, METRICS, Outcome
from orchestrator.kinds.sweep.section import SweepCampaign
from orchestrator.kinds.sweep.summary import SweepSummary
from orchestrator.kinds.sweep.sweep import Sweep
from orchestrator.kinds.sweep.view import view_of
from orchestrator.model.result import Metric, Parameter
from orchestrator.plugin.contract import Excuse, Forecast, Run
from orchestrator.stages.test.kind import ProgramKind
from workers.process.artifacts import Artifacts
from workers.variability.compare import Comparison, compare_parts
from workers.variability.errors import INCOMPARABLE
from workers.variability.outputs import Part
from workers.variability.rounding.fields import Reading
from workers.variability.rounding.judgement import Rounding, judge
from workers.variability.rounding.noise import load_noise


class SweepKind(ProgramKind[SweepCampaign, SweepPlan, SweepSummary]):
    section = SweepCampaign
    plan = SweepPlan
    summary = SweepSummary
    outcomes = tuple(Outcome)
    failures = tuple(set(Outcome) - {*ACCEPTED, Outcome.SKIPPED})
    prepare = staticmethod(make_plan)
    view = staticmethod(view_of)

    def forecast(self, plan: SweepPlan) -> Forecast:
        remark = (
            f"That is each test of each of {len(plan.variants):,} variants; "
            "identical builds will share theirs."
        )
        if plan.subject.suite:
            remark = "That is for one test; the project's own will be known once it is built."
        elif plan.subject.objects is None:
            remark += " The compilations will be known once the build has been watched."
        return Forecast(
            trials=len(plan.variants) * max(len(plan.subject.tests), 1),
            compilations=(len(plan.variants) + 1) * (plan.subject.objects or 0),
            needs=plan.subject.needs,
            remark=remark,
        )

    def metrics(self, plan: SweepPlan) -> dict[str, Metric]:
        return METRICS

    def stages(self, plan: SweepPlan, run: Run) -> SweepSummary:
        return Sweep(plan, run).carry_out()

    def narrowed(self, plan: SweepPlan, parameters: Mapping[str, Parameter]) -> SweepPlan:
        variants = tuple(each for each in plan.variants if each.name == parameters["variant"])
        return SweepPlan(
            plan.subject.with_only(str(parameters["test"])), variants, plan.timing, None
        )

    def contrast(
        self, before: Sequence[object], after: Sequence[object], artifacts: Artifacts
    ) -> str:
        if not (found := _outputs(before, after, artifacts)):
            return ""
        old, new, comparison = found
        return compare_parts(old, new, comparison.ignored, None).message

    def excuse(self, plan: SweepPlan) -> Excuse | None:
        suite, tests = plan.subject.suite, plan.subject.tests
        rules = [suite.rules] if suite else [each.rules for each in tests]
        return _is_rounding if any(each.by_rounding for each in rules) else None


def _is_rounding(before: Sequence[object], after: Sequence[object], artifacts: Artifacts) -> bool:
    if not (found := _outputs(before, after, artifacts)):
        return False
    old, new, comparison = found
    rules, ignored = comparison.rules, comparison.ignored
    if not (rules.by_rounding and rules.noise):
        return False
    if compare_parts(old, new, ignored, None).errors == INCOMPARABLE:
        return False
    sides = (Reading.of(each, ignored) for each in (new, old))
    return judge(load_noise(rules.noise, artifacts), *sides).rounding == Rounding.WITHIN


def _outputs(
    before: Sequence[object], after: Sequence[object], artifacts: Artifacts
) -> tuple[dict[str, Part], dict[str, Part], Comparison] | None:
    """Read what a variant gave in two runs, and say how the second compared it."""
    was, now = ([e for e in side if isinstance(e, Comparison)] for side in (before, after))
    if not (was and now):
        return None
    old, new = (e.rules.read(e.variant, artifacts, e.ignored).by_name for e in (was[0], now[0]))
    return old, new, now[0]
