"""A run that looks further into one stored result, from the snapshot that the result came of."""

import dataclasses
from enum import StrEnum

from orchestrator.engine.prepare import check_whole, kind_of
from orchestrator.kinds.bisect.kind import BisectPlan
from orchestrator.kinds.repair.kind import RepairPlan
from orchestrator.kinds.sweep.plan import SweepPlan
from orchestrator.kinds.sweep.results import Outcome
from orchestrator.model.codec import decode, encode
from orchestrator.model.result import ABANDONED, Result
from orchestrator.model.run import Definition, RunState
from orchestrator.plugin.contract import Kind
from orchestrator.plugin.registry import load_kind
from orchestrator.stages.blame.answer import Status
from orchestrator.stages.blame.question import Question, on_its_own
from orchestrator.stages.test.section import TimingSection
from orchestrator.store import queries
from orchestrator.store.database import Store
from workers.errors import InputError
from workers.variability.search.inquiry import Depth, Inquiry


class FollowUp(StrEnum):
    BISECT = "bisect"
    REPAIR = "repair"
    RERUN = "rerun"


_TRACEABLE = (Outcome.DIFFERS, Outcome.TEST_FAILED, Outcome.CRASHED, Outcome.TIMED_OUT)
_RERUN_NAME = "run again"


def follow_ups_for(run: RunState, definition: Definition, result: Result) -> list[FollowUp]:
    try:
        check_whole(run)
        kind = kind_of(definition)
    except InputError:
        return []
    is_traceable = run.kind == "sweep" and result.outcome in _TRACEABLE
    applies = {
        FollowUp.BISECT: is_traceable,
        FollowUp.REPAIR: is_traceable or (run.kind, result.outcome) == ("bisect", Status.FOUND),
        FollowUp.RERUN: type(kind).narrowed is not Kind.narrowed,
    }
    return [each for each in FollowUp if applies[each]]


def campaign_of(run: RunState) -> str:
    """Name the campaign that a bisection, a repair or a rerun is about."""
    return run.name.removesuffix(f", {run.kind}").removesuffix(f", {_RERUN_NAME}")


def name_of(run: RunState, follow_up: FollowUp) -> str:
    return f"{campaign_of(run)}, {_RERUN_NAME if follow_up == FollowUp.RERUN else follow_up}"


def define(
    store: Store, run: RunState, number: int, follow_up: FollowUp, author: str
) -> Definition:
    check_whole(run)
    result = queries.result_of(store, run, number)
    definition = queries.definition_of(store, run.id)
    kind, kind_name = kind_of(definition), run.kind
    if follow_up not in follow_ups_for(run, definition, result):
        problem = f"`{follow_up}` is not for a `{run.kind}` result that is `{result.outcome}`"
        raise InputError(problem, "its page offers what is")
    plan = kind.narrowed(decode(definition.plan, kind.plan), result.parameters)
    if follow_up != FollowUp.RERUN:
        kind, kind_name = load_kind(follow_up), follow_up
        plan = _asking(follow_up, plan, str(result.parameters["test"]))
    return dataclasses.replace(
        definition,
        name=name_of(run, follow_up),
        kind=kind_name,
        plan=encode(plan),
        metrics=kind.metrics(plan),
        failures=(*kind.failures, ABANDONED),
        format=kind.format,
        parent=run.id,
        parent_result=number,
        started_by=author,
    )


def _asking(follow_up: FollowUp, plan: SweepPlan | Question, test: str) -> Question:
    if isinstance(plan, SweepPlan):
        variant, timing = plan.variants[0], plan.timing
    else:
        variant, timing = plan.variant, TimingSection().policy
    subject = on_its_own(plan.subject).with_only(test)
    if follow_up == FollowUp.REPAIR:
        return RepairPlan(subject, variant, timing)
    return BisectPlan(subject, variant, Inquiry(Depth.LINE))
