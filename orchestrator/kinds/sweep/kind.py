"""The kind `sweep`."""

from collections.abc import Mapping, Sequence

from orchestrator.kinds.sweep.plan import SweepPlan, make_plan
from orchestrator.kinds.sweep.results import ACCEPTED, METRICS, Outcome
from orchestrator.kinds.sweep.section import SweepCampaign
from orchestrator.kinds.sweep.summary import SweepSummary
from orchestrator.kinds.sweep.sweep import Sweep
from orchestrator.kinds.sweep.view import view_of
from orchestrator.model.result import Metric, Parameter
from orchestrator.plugin.contract import Forecast, Run
from orchestrator.stages.test.kind import ProgramKind
from workers.process.artifacts import Artifacts
from workers.variability.compare import Comparison, compare_parts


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
        was, now = (
            [each for each in side if isinstance(each, Comparison)] for side in (before, after)
        )
        if not (was and now):
            return ""
        old, new = (e.rules.read(e.variant, artifacts, e.ignored).by_name for e in (was[0], now[0]))
        return compare_parts(old, new, now[0].ignored, None).message
