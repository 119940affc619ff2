"""Runs and results as data frames. The store is slow to import, so that waits for a call."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from orchestrator.model.settings import Settings, load_saved_variables
from workers.errors import InputError

if TYPE_CHECKING:
    import pandas


def name_of_run(run: object) -> str:
    return str(run["run"] if isinstance(run, Mapping) else run)


def results(run: str | Mapping[str, Any] = "last") -> "pandas.DataFrame":
    """Return a row for each result, with the columns of `sweepyard export`.

    `run` is a report, an id or the start of one, a campaign's name, or `last`.
    """
    from orchestrator.reporting.formats import Export, cells_of, columns_of
    from orchestrator.store import database, queries

    with database.open_store(_settings()) as store:
        state = queries.find_run(store, name_of_run(run))
        found = list(queries.results_of(store, state))
        export = Export(state, queries.definition_of(store, state.id), lambda: iter(found))
    columns, headings, _ = columns_of(export)
    rows = [list(map(row.get, columns)) for row in itertools.starmap(cells_of, found)]
    return _frame(rows, headings).set_index("result")


def runs(campaign: str = "") -> "pandas.DataFrame":
    """Return a row for each run, newest first, with its id as the index."""
    from orchestrator.store import database, listings

    with database.open_store(_settings()) as store:
        found = listings.runs_like(store, 0, None, name=campaign)
    rows = [
        [e.id, e.name, e.kind, e.status.value, e.created, e.finished, e.commit, e.result_count]
        for e in found
    ]
    headings = ["run", "campaign", "kind", "status", "created", "finished", "commit", "results"]
    return _frame(rows, headings).set_index("run")


def _settings() -> Settings:
    load_saved_variables()
    return Settings.from_environment()


def _frame(rows: list[list[Any]], headings: list[str]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError:
        raise InputError("data frames need pandas", "install Sweepyard's `pandas` extra") from None
    return pandas.DataFrame(rows, columns=headings)
