"""One page of a run's results, filtered and sorted."""

from dataclasses import dataclass
from typing import Any

from orchestrator.campaign.fields import suggest
from orchestrator.dashboard.filters import ResultFilter, bad_filter
from orchestrator.dashboard.page import portion
from orchestrator.dashboard.tones import tones_of
from orchestrator.model.result import Result
from orchestrator.model.run import Definition, RunState
from orchestrator.reporting.describe import result_document
from orchestrator.store import queries, selection
from orchestrator.store.database import Store

MOST_COUNTED = 10_000


@dataclass(frozen=True)
class ResultTable:
    chosen: selection.Selection
    results: dict[int, Result]
    matching: int
    has_more: bool
    parameters: list[str]
    metrics: list[str]

    @property
    def document(self) -> dict[str, Any]:
        return {
            "results": [result_document(*each) for each in self.results.items()],
            "matching": self.matching,
            "has_more": self.has_more,
        }

    @property
    def is_count_cut(self) -> bool:
        return bool(self.chosen.conditions) and self.matching == MOST_COUNTED


def result_table(
    store: Store, run: RunState, definition: Definition, asked: ResultFilter
) -> ResultTable:
    outcomes = [*run.outcomes, *tones_of(run.kind)]
    if asked.outcome and asked.outcome.lower() not in outcomes:
        problem = f"kind `{run.kind}` has no outcome `{asked.outcome}`"
        raise bad_filter("outcome", problem, suggest(asked.outcome, outcomes))
    chosen = asked.selection(store, run)
    numbers = portion(
        asked, lambda offset, limit: selection.pick(store, run, chosen, offset, limit)
    )
    results = queries.results_numbered(store, run, numbers.rows)
    matching = asked.offset + len(results)
    if numbers.has_more or (asked.offset and not results):
        matching = selection.count(store, run, chosen.conditions, MOST_COUNTED)
    measured = dict.fromkeys(name for each in results.values() for name in each.metrics)
    return ResultTable(
        chosen,
        results,
        matching,
        numbers.has_more,
        parameters=list(dict.fromkeys(n for each in results.values() for n in each.parameters)),
        metrics=[name for name in {**definition.metrics, **measured} if name in measured],
    )
