"""Every page's address."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlencode

from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page
from orchestrator.dashboard.pages import compare, events, history, overview, result, run, runs


class Route(NamedTuple):
    make: Callable[..., Page]
    """It takes the source, the filter, and the parts of the path by name."""
    filter: type[Filter]


ROUTES = {
    "/": Route(overview.overview, Filter),
    "/runs": Route(runs.runs, runs.RunsFilter),
    "/runs/{name:path}/results/{number:int}": Route(result.result, Filter),
    "/runs/{name:path}": Route(run.run, run.RunFilter),
    "/events": Route(events.events, events.EventFilter),
    "/events/{number:int}": Route(events.event, Filter),
    "/history": Route(history.campaign, history.CampaignFilter),
    "/history/{key}": Route(history.one_series, history.SeriesFilter),
    "/compare": Route(compare.compare, compare.CompareFilter),
}


def address(path: str, /, **query: object) -> str:
    return f"{path}?{urlencode(query, doseq=True)}" if query else path
