"""The kind `tune`."""

from orchestrator.kinds.tune.plan import TuneCampaign, TunePlan, make_plan
from orchestrator.kinds.tune.summary import TuneSummary, view_of
from orchestrator.kinds.tune.track import Outcome
from orchestrator.kinds.tune.tuning import Tuning
from orchestrator.model.result import Direction, Metric
from orchestrator.plugin.contract import Forecast, Run
from orchestrator.stages.test.kind import ProgramKind


class TuneKind(ProgramKind[TuneCampaign, TunePlan, TuneSummary]):
    section = TuneCampaign
    plan = TunePlan
    summary = TuneSummary
    outcomes = tuple(Outcome)
    failures = ()  # a search has to try builds that are wrong
    prepare = staticmethod(make_plan)
    view = staticmethod(view_of)

    def forecast(self, plan: TunePlan) -> Forecast:
        builds = plan.budget.builds or 0
        return Forecast(
            trials=builds * max(len(plan.subject.tests), 1),
            compilations=builds * (plan.subject.objects or 0),
            needs=plan.subject.needs,
            remark="The builds follow from one another's times, until the budget is spent.",
        )

    def metrics(self, plan: TunePlan) -> dict[str, Metric]:
        return {"speedup": Metric("x", Direction.HIGHER), "error": Metric()}

    def stages(self, plan: TunePlan, run: Run) -> TuneSummary:
        return Tuning(plan, run).carry_out()
