"""The way from a result to its bisections, repairs and reruns, and back."""

from dataclasses import replace
from typing import Any

from orchestrator.dashboard.page import Source
from orchestrator.launcher.follow_up import FollowUp, campaign_of, name_of
from orchestrator.model.result import Result
from orchestrator.model.run import RunState
from orchestrator.reporting.describe import run_document
from orchestrator.store import listings, queries, selection, series
from orchestrator.store.database import Store
from orchestrator.store.selection import Column, Condition, Group

MAX_FOLLOW_UPS = 10
_QUESTION = ("variant", "test")
"""The parameters that a bisection or a repair shares with a sweep's result."""


def follow_ups_of(
    source: Source, run: RunState, number: int, result: Result
) -> list[dict[str, Any]]:
    """List those started from it, and then others of its sources, variant and test."""
    store = source.store
    found = listings.runs_like(store, 0, MAX_FOLLOW_UPS, parent=run.id, parent_result=number)
    if all(name in result.parameters for name in _QUESTION):
        asked = replace(result, parameters={name: result.parameters[name] for name in _QUESTION})
        keys = [asked.series(name_of(run, each)) for each in (FollowUp.BISECT, FollowUp.REPAIR)]
        ids = {each.run for each in series.entries_of(store, keys, MAX_FOLLOW_UPS)}
        others = listings.runs_with_ids(store, ids - {each.id for each in (run, *found)})
        found += (each for each in others.values() if _have_one_source(store, run, each))
    return [follow_up_row(source, each) for each in found]


def follow_up_row(source: Source, run: RunState) -> dict[str, Any]:
    first = queries.results_numbered(source.store, run, [1]).values()
    return {
        **run_document(source.as_now(run)),
        "started_by": run.started_by,
        "findings": [finding for each in first for finding in each.findings],
    }


def origin_of(store: Store, run: RunState, result: Result | None) -> dict[str, Any] | None:
    """Find what a run follows up. One from the command line is about the sweep before it."""
    if run.parent:
        return {"run": run.parent, "result": run.parent_result}
    if campaign_of(run) == run.name or not (result and set(_QUESTION) <= result.parameters.keys()):
        return None
    sweep = listings.complete_before(store, campaign_of(run), run.created)
    if sweep and _have_one_source(store, run, sweep):
        same = [
            Condition(Column(Group.PARAMETERS, n), "=", result.parameters[n]) for n in _QUESTION
        ]
        for number in selection.some_matches(store, sweep, same, 1):
            return {"run": sweep.id, "result": number}
    return None


def _have_one_source(store: Store, asked: RunState, other: RunState) -> bool:
    """A run of one test keeps fewer inputs than one of all, so either may hold the other's."""
    first, second = (queries.definition_of(store, e.id).provenance.sources for e in (asked, other))
    return first.items() <= second.items() or second.items() <= first.items()
