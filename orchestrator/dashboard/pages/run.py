"""A run: its kind's own view, its results, and its provenance."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from orchestrator.dashboard.drawing.listing import excerpt_of
from orchestrator.dashboard.filters import ResultFilter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.explorer import explore
from orchestrator.dashboard.pages.table import result_table
from orchestrator.model.result import Result
from orchestrator.model.view import Explorer, Listing, Table
from orchestrator.reporting import describe
from orchestrator.reporting.formats import Export
from orchestrator.store import history, listings, queries, selection

MAX_EVENTS = 100


class RunFilter(ResultFilter):
    format: Literal["html", "json", "csv"] = "html"  # type: ignore[assignment]
    x: str = ""
    y: str = ""
    colour: str = ""


def run(source: Source, asked: RunFilter, name: str) -> Page:
    store = source.store
    state = queries.find_run(store, name)
    definition = queries.definition_of(store, state.id)
    table = result_table(store, state, definition, asked)
    view = list(describe.summary_view(state))
    blocks = [
        excerpt_of(block, definition.provenance.sources, source.artifacts)
        if isinstance(block, Listing)
        else block
        for block in view
        if not (isinstance(block, Explorer) or (isinstance(block, Table) and block.excerpt))
    ]
    default = next((block for block in view if isinstance(block, Explorer)), Explorer("", ""))
    axes = Explorer(asked.x or default.parameter, asked.y or default.metric)
    previous = listings.complete_before(store, state.name, state.created)
    document = {
        **describe.run_document(state if asked.format == "json" else replace(state, summary=None)),
        **table.document,
        "plot": explore(store, state, table, axes, asked.colour)
        if any(vars(axes).values())
        else None,
        "events": [
            each.number
            for each in listings.events_like(store, 0, MAX_EVENTS, False, first_bad=state.id)
        ],
        "accepted": history.references(store).get(state.name),
        "previous": previous and previous.id,
        "provenance": definition.provenance,
    }
    extras = {"blocks": blocks, "table": table, "units": definition.metrics, "purged": state.purged}
    return Page("run", f"{state.name}: run {state.id[:8]}", document, extras)


def export(source: Source, asked: RunFilter, name: str) -> Export:
    """Export all the results that the filters leave, and not one page of them."""
    store = source.store
    state = queries.find_run(store, name)
    definition = queries.definition_of(store, state.id)
    chosen = result_table(store, state, definition, asked).chosen
    numbers = selection.pick(store, state, chosen, 0, None)

    def results() -> Iterator[tuple[int, Result]]:
        for start in range(0, len(numbers), queries.PAGE):
            page = numbers[start : start + queries.PAGE]
            yield from queries.results_numbered(store, state, page).items()

    return Export(state, definition, results)
