"""A campaign's series side by side, and one of them over time."""

from typing import Annotated

from pydantic import Field

from orchestrator.campaign.fields import suggest
from orchestrator.dashboard.conditions import Columns
from orchestrator.dashboard.filters import Filter, ResultFilter, bad_filter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.table import result_table
from orchestrator.model.event import machine_series
from orchestrator.model.result import Direction, Metric
from orchestrator.model.run import Status
from orchestrator.reporting.describe import event_document, run_document
from orchestrator.store import history, listings, queries, series
from orchestrator.store.queries import MissingError

RECENT_RUNS = 30
MAX_RUNS = 5000


class CampaignFilter(ResultFilter):
    campaign: str = ""
    metric: str = ""


class SeriesFilter(Filter):
    metric: str = ""
    last: Annotated[int, Field(ge=1, le=MAX_RUNS)] = 366


def campaign(source: Source, asked: CampaignFilter) -> Page:
    """List the series of a campaign's newest complete run."""
    store = source.store
    if not asked.campaign:
        newest = sorted(listings.newest_runs(store, None), key=lambda run: run.name)
        return Page("campaigns", "History", {"campaigns": list(map(run_document, newest))})
    complete = listings.runs_like(store, 0, 1, name=asked.campaign, status=Status.COMPLETE)
    if not (found := complete or listings.runs_like(store, 0, 1, name=asked.campaign)):
        raise MissingError(
            f"there is no campaign `{asked.campaign}`", "`sweepyard runs` names them"
        )
    run = found[0]
    definition = queries.definition_of(store, run.id)
    table = result_table(store, run, definition, asked)
    if asked.metric:
        Columns(store, run).named(f"metrics.{asked.metric}", "metric")
    metric = asked.metric or next(iter(_watched_first(table.metrics, definition.metrics)), "")
    keys = [result.series(run.name) for result in table.results.values()]
    recent = series.recent_values(store, run, keys, metric, RECENT_RUNS)
    events = listings.events_like(store, 0, None, only_open=True, campaign=run.name)
    open_events = {each.change.series: event_document(each) for each in reversed(events)}
    document = {"campaign": run.name, "run": run.id, "metric": metric, **table.document}
    document["accepted"] = history.references(store).get(run.name)
    for key, row in zip(keys, document["results"], strict=True):
        row |= {"series": key, "recent": recent.get(key, []), "event": open_events.get(key)}
    extras = {"state": run, "table": table, "units": definition.metrics, "recent_runs": RECENT_RUNS}
    return Page("campaign", f"{run.name}: history", document, extras)


def one_series(source: Source, asked: SeriesFilter, key: str) -> Page:
    store = source.store
    if not (entries := series.entries_of(store, [key], 1)):
        raise MissingError(f"there is no series `{key}`", "each result's page links to its own")
    newest = entries[-1]
    run = listings.runs_with_ids(store, [newest.run])[newest.run]
    result = queries.result_of(store, run, newest.result)
    keys = series.on_any_node(store, run.name, result)
    entries = series.entries_of(store, keys, asked.last)
    units = queries.definition_of(store, run.id).metrics
    metrics = _watched_first(list({n: None for each in entries for n in each.metrics}), units)
    if asked.metric and asked.metric not in metrics:
        problem = f"this series has no metric `{asked.metric}`"
        raise bad_filter("metric", problem, suggest(asked.metric, metrics))
    events = listings.events_of_series(store, [*keys, machine_series(run.name)])
    document = {
        "campaign": run.name,
        "series": key,
        "parameters": result.parameters,
        "metrics": metrics,
        "history": entries,
        "events": list(map(event_document, events)),
    }
    constant = [name for name in metrics if _is_constant(name, entries)]
    extras = {"kind": run.kind, "units": units, "constant": constant}
    return Page("series", f"{run.name}: a series", document, extras)


def _is_constant(metric: str, entries: list[series.Entry]) -> bool:
    values = {each.metrics[metric].value if metric in each.metrics else None for each in entries}
    return len(values) == 1


def _watched_first(names: list[str], metrics: dict[str, Metric]) -> list[str]:
    """Sort the metrics that can regress to the front, in their kind's order."""
    places = {name: place for place, name in enumerate(metrics)}

    def rank(name: str) -> tuple[bool, int]:
        return metrics.get(name, Metric()).better == Direction.UNCHANGED, places.get(name, 0)

    return sorted(names, key=rank)
