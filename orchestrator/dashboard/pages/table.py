"""One page of a run's results, filtered and sorted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.dashboard.conditions import Columns, in_words
from orchestrator.dashboard.drawing.text import briefly
from orchestrator.dashboard.filters import ResultFilter
from orchestrator.dashboard.page import portion
from orchestrator.model.result import Result
from orchestrator.model.run import Definition, RunState
from orchestrator.reporting.describe import result_document
from orchestrator.store import queries, selection
from orchestrator.store.database import Store
from orchestrator.store.selection import Column, Condition, Group, Selection

MAX_COUNTED = 1000
SMALL_RUN = 20_000
"""Results. In a run of no more, all that match are counted."""


@dataclass(frozen=True)
class ResultTable:
    chosen: Selection
    meaning: list[str]
    """How the filter box was read."""
    why_none: str
    results: dict[int, Result]
    found: Sequence[int]
    """The numbers of all that match or, if those are too many, of some."""
    is_whole: bool
    matching: int | None
    outcomes: Mapping[str, int] | None
    """Of those that `where` leaves, unless they are too many to count."""
    has_more: bool
    parameters: list[str]
    metrics: list[str]

    @property
    def columns(self) -> list[str]:
        """The parameters, without those that only spell another out in every row."""
        rows = [each.parameters for each in self.results.values()]
        spelled = [row.keys() - briefly(row).keys() for row in rows]
        return [name for name in self.parameters if not all(name in each for each in spelled)]

    @property
    def document(self) -> dict[str, Any]:
        return {
            "results": [result_document(*each) for each in self.results.items()],
            "matching": self.matching,
            "matching_outcomes": self.outcomes,
            "has_more": self.has_more,
        }


def result_table(
    store: Store, run: RunState, definition: Definition, asked: ResultFilter
) -> ResultTable:
    columns = Columns(store, run)
    where = columns.where(asked)
    outcome = asked.outcome and columns.outcome(asked.outcome, "outcome")
    asked_for = [*where, Condition(Column(Group.OUTCOME), "=", outcome)] if outcome else where
    conditions = asked_for
    order = columns.named(asked.sort.removeprefix("-"), "sort")

    found = queries.result_numbers(store, run)
    if conditions:
        found = selection.some_matches(store, run, conditions, MAX_COUNTED + 1)
    is_whole = not conditions or len(found) <= MAX_COUNTED
    if conditions and is_whole:
        conditions = [selection.among(found)]
    chosen = Selection(conditions, order, asked.sort.startswith("-"))
    numbers = portion(
        asked, lambda offset, limit: selection.pick(store, run, chosen, offset, limit)
    )
    results = queries.results_numbered(store, run, numbers.rows)

    outcomes: Mapping[str, int] | None = run.outcomes
    if where:
        most = SMALL_RUN if run.result_count <= SMALL_RUN else MAX_COUNTED
        outcomes = selection.count_outcomes(store, run, where if outcome else conditions, most)
    matching = len(found) if is_whole else None
    if outcomes is not None and not is_whole:
        matching = outcomes.get(outcome, 0) if outcome else sum(outcomes.values())
    as_given = [name for each in results.values() for name in each.parameters]
    return ResultTable(
        chosen,
        list(map(in_words, where)),
        columns.why_none(asked_for) if asked_for and not found else "",
        results,
        found,
        is_whole,
        matching,
        outcomes,
        numbers.has_more,
        parameters=list(dict.fromkeys([*as_given, *columns.parameters])),
        metrics=[
            e
            for e in dict.fromkeys([*definition.metrics, *columns.metrics])
            if e in columns.metrics
        ],
    )
