"""A campaign's series side by side, and one of them over time."""

from typing import Annotated, Literal

from pydantic import Field

from orchestrator.campaign.fields import suggest
from orchestrator.dashboard.drawing.text import briefly
from orchestrator.dashboard.filters import Filter, ResultFilter, bad_filter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.events import incident_rows
from orchestrator.dashboard.pages.table import result_table
from orchestrator.model.event import Incident, machine_series
from orchestrator.model.result import Direction, Metric, Result
from orchestrator.model.run import RunState, Status
from orchestrator.model.view import describe
from orchestrator.reporting.describe import event_document, run_document
from orchestrator.store import history, listings, queries, series
from orchestrator.store.database import Store
from orchestrator.store.queries import MissingError

RECENT_RUNS = 30
RUNS_IN_A_YEAR, MAX_RUNS = 366, 5000
MAX_TOGETHER = 8
"""Series on one chart, as there are colours."""


class CampaignFilter(ResultFilter):
    campaign: str = ""
    metric: str = ""


class SeriesFilter(Filter):
    metric: str = ""
    last: Annotated[int, Field(ge=1, le=MAX_RUNS)] = RUNS_IN_A_YEAR


class TogetherFilter(SeriesFilter):
    series: tuple[str, ...] = ()
    scale: Literal["own", "relative"] = "own"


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
    if asked.metric and asked.metric not in table.metrics:
        problem = f"this campaign has no metric `{asked.metric}`"
        raise bad_filter("metric", problem, suggest(asked.metric, table.metrics))
    metric = asked.metric or next(iter(_watched_first(table.metrics, definition.metrics)), "")
    keys = [result.series(run.name) for result in table.results.values()]
    recent = series.recent_values(store, run, keys, metric, RECENT_RUNS)
    open_events = [each for each in listings.events_of_series(store, keys) if each.is_open]
    document = {"campaign": run.name, "run": run.id, "metric": metric, **table.document}
    document["accepted"] = history.references(store).get(run.name)
    for key, row in zip(keys, document["results"], strict=True):
        events = [event_document(each) for each in open_events if each.change.series == key]
        row |= {"series": key, "recent": recent.get(key, []), "events": events}
    extras = {"state": run, "table": table, "units": definition.metrics, "recent_runs": RECENT_RUNS}
    return Page("campaign", f"{run.name}: history", document, extras)


def one_series(source: Source, asked: SeriesFilter, key: str) -> Page:
    store = source.store
    run, result = _newest(store, key)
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
        "events": incident_rows(store, [Incident(each, []) for each in events], asked),
    }
    constant = [name for name in metrics if _is_constant(name, entries)]
    extras = {"kind": run.kind, "units": units, "constant": constant}
    return Page("series", f"{run.name}: a series", document, extras)


def together(source: Source, asked: TogetherFilter) -> Page:
    """Put one metric of several series on one time chart."""
    store, keys = source.store, list(dict.fromkeys(asked.series))
    if not 0 < len(keys) <= MAX_TOGETHER:
        raise bad_filter("series", f"there are {len(keys)}", f"tick from 1 to {MAX_TOGETHER}")
    run, first = _newest(store, keys[0])
    units = queries.definition_of(store, run.id).metrics
    metrics = _watched_first(list(first.metrics), units)
    metric = asked.metric or next(iter(metrics), "")
    found = series.time_lines(store, keys, metric, asked.last)
    for key in set(keys) - found.keys():
        raise _no_series(key)
    if not any(each.values for each in found.values()):
        raise bad_filter("metric", f"these series have no `{metric}`", suggest(metric, metrics))
    about = [
        {"campaign": line.campaign, **briefly(line.parameters), "node": line.node_type}
        for line in (found[key] for key in keys)
    ]
    shared = {name: v for name, v in about[0].items() if all(e.get(name) == v for e in about)}
    labels = [describe({n: v for n, v in e.items() if n not in shared} or e) for e in about]
    if len(set(labels)) < len(labels):  # they were measured in different ways
        labels = [f"{label} ({key[:6]})" for label, key in zip(labels, keys, strict=True)]
    lines = [{**vars(found[key]), "label": label} for key, label in zip(keys, labels, strict=True)]
    document = {"metric": metric, "metrics": metrics, "shared": shared, "lines": lines}
    return Page("together", f"{metric} over time", document, {"units": units})


def _no_series(key: str) -> MissingError:
    return MissingError(f"there is no series `{key}`", "each result's page links to its own")


def _newest(store: Store, key: str) -> tuple[RunState, Result]:
    if not (entries := series.entries_of(store, [key], 1)):
        raise _no_series(key)
    run = listings.runs_with_ids(store, [entries[0].run])[entries[0].run]
    return run, queries.result_of(store, run, entries[0].result)


def _is_constant(metric: str, entries: list[series.Entry]) -> bool:
    values = {each.metrics[metric].value if metric in each.metrics else None for each in entries}
    return len(values) == 1


def _watched_first(names: list[str], metrics: dict[str, Metric]) -> list[str]:
    """Sort the metrics that can regress to the front, in their kind's order."""
    places = {name: place for place, name in enumerate(metrics)}

    def rank(name: str) -> tuple[bool, int]:
        return metrics.get(name, Metric()).better == Direction.UNCHANGED, places.get(name, 0)

    return sorted(names, key=rank)
