"""The kind `rerun`: an earlier night's builds against tonight's, within a budget."""

from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign, CampaignSection
from orchestrator.kinds.change.speed import (
    PROFILE_SHARE,
    Pair,
    SpeedChange,
    compare_speed,
    explained,
)
from orchestrator.model.event import Verdict
from orchestrator.model.result import Finding, Parameter, Result
from orchestrator.model.view import Block, Table, describe
from orchestrator.plugin.contract import Forecast, Kind, Run
from orchestrator.stages.clock import RunClock
from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.process.timing import MIN_ROUNDS, Policy

PRECISION = 0.015
RACE_SHARE = 0.05
"""Of the whole budget."""


@dataclass(frozen=True)
class Suspect:
    parameters: dict[str, Parameter]
    series: str
    last_good: str
    pair: Pair
    seconds: float
    """About what one run takes."""


@dataclass(frozen=True)
class RerunPlan:
    suspects: tuple[Suspect, ...]
    """The likeliest first."""
    budget: float


@dataclass(frozen=True)
class Reruns:
    changes: list[tuple[dict[str, Parameter], SpeedChange]]
    """For each suspect."""


class RerunKind(Kind[CampaignSection, RerunPlan, Reruns]):
    section = CampaignSection
    plan = RerunPlan
    summary = Reruns
    outcomes = (Verdict.REGRESSION, Verdict.IMPROVEMENT, Verdict.UNCHANGED, Verdict.INCONCLUSIVE)
    failures = (Verdict.REGRESSION,)

    def prepare(self, section: CampaignSection, campaign: Campaign, attempt: Attempt) -> RerunPlan:
        raise InputError("a rerun has no campaign of its own", "`sweepyard night` starts one")

    def forecast(self, plan: RerunPlan) -> Forecast:
        return Forecast(len(plan.suspects))

    def stages(self, plan: RerunPlan, run: Run) -> Reruns:
        policy, clock = Policy(PRECISION, RACE_SHARE * plan.budget), RunClock(run)
        found: dict[str, SpeedChange] = {}
        changes = []
        for suspect in plan.suspects:
            if (key := _identity(suspect.pair)) not in found:
                found[key] = self._rerun(run, suspect, policy, plan.budget - clock.read())
            change = found[key]
            findings = (Finding(str(each), each.file, each.line) for each in change.functions)
            run.report(
                Result(
                    parameters=suspect.parameters,
                    outcome=change.verdict,
                    findings=(Finding(change.message), *findings),
                    trials=change.trials,
                )
            )
            changes.append((suspect.parameters, change))
        return Reruns(changes)

    def _rerun(self, run: Run, suspect: Suspect, policy: Policy, left: float) -> SpeedChange:
        if 2 * 2 * (MIN_ROUNDS + 1) * suspect.seconds > left:  # two races, of two builds
            return SpeedChange(Verdict.INCONCLUSIVE, "`confirm` leaves no time to run it again")
        change = run.stage("time", lambda: compare_speed(run, suspect.pair, policy, left / 2))
        seconds = min(PROFILE_SHARE * policy.budget, left / 2)
        return run.stage("profile", lambda: explained(run, suspect.pair, change, seconds))

    def view(self, summary: Reruns) -> list[Block]:
        rows = [(describe(of), each.verdict, each.message) for of, each in summary.changes]
        return [Table("Tonight's builds against earlier ones", ("of", "verdict", "time"), rows)]


def _identity(pair: Pair) -> str:
    """Variants that give the same two executables share their rerun."""
    return repr([(each.built.files, each.test) for each in (pair.before, pair.after)])
