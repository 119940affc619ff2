"""A run: its kind's own view, its results, and its provenance."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from orchestrator.dashboard.drawing.listing import excerpt_of
from orchestrator.dashboard.filters import ResultFilter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.explorer import explore
from orchestrator.dashboard.pages.leads import MAX_FOLLOW_UPS, follow_up_row, origin_of
from orchestrator.dashboard.pages.table import result_table
from orchestrator.launcher.follow_up import follow_ups_for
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
    state = source.as_now(queries.find_run(store, name))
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
    first = queries.results_numbered(store, state, [1]).get(1)
    children = listings.runs_like(store, 0, MAX_FOLLOW_UPS, parent=state.id)
    document = {
        **describe.run_document(state if asked.format == "json" else replace(state, summary=None)),
        **table.document,
        "plot": explore(store, state, table, axes, asked.colour)
        if any(vars(axes).values())
        else None,
        "events": listings.numbers_begun_in(store, state.id, MAX_EVENTS),
        "origin": origin_of(store, state, first),
        "follow_ups": [follow_up_row(source, each) for each in children],
        "accepted": history.references(store).get(state.name),
        "previous": previous and previous.id,
        "provenance": definition.provenance,
    }
    extras: dict[str, object] = {
        "blocks": blocks,
        "table": table,
        "units": definition.metrics,
        "state": state,
    }
    extras["offered"] = (
        follow_ups_for(state, definition, first) if first and state.result_count == 1 else []
    )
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
