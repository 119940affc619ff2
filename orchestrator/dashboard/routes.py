"""Every page's address."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote, urlencode

from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page
from orchestrator.dashboard.pages import (
    code,
    compare,
    event,
    events,
    history,
    overview,
    result,
    run,
    runs,
)


class Route(NamedTuple):
    make: Callable[..., Page]
    """It takes the source, the filter, and the parts of the path by name."""
    filter: type[Filter]


RESULT_PAGE = "/runs/{name:path}/results/{number:int}"
ROUTES = {
    "/": Route(overview.overview, Filter),
    "/runs": Route(runs.runs, runs.RunsFilter),
    RESULT_PAGE: Route(result.result, Filter),
    "/runs/{name:path}": Route(run.run, run.RunFilter),
    "/events": Route(events.events, events.EventFilter),
    "/events/{number:int}": Route(event.event, Filter),
    "/history": Route(history.campaign, history.CampaignFilter),
    "/history/{key}": Route(history.one_series, history.SeriesFilter),
    "/chart": Route(history.together, history.TogetherFilter),
    "/compare": Route(compare.compare, compare.CompareFilter),
    "/commits/{commit}": Route(code.commit, Filter),
    "/source": Route(code.source_file, code.SourceFilter),
    "/diff": Route(code.diff, code.DiffFilter),
}


def address(path: str, /, **query: object) -> str:
    return quote(path) + f"?{urlencode(query, doseq=True)}" * bool(query)
