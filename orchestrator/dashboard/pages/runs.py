"""Every run, newest first."""

from orchestrator.dashboard.filters import Paged, RunSearch
from orchestrator.dashboard.page import Page, Source, portion
from orchestrator.reporting.describe import run_document
from orchestrator.store import listings


class RunsFilter(Paged):
    campaign: str = ""
    kind: str = ""
    find: RunSearch = ""


def runs(source: Source, asked: RunsFilter) -> Page:
    found = portion(
        asked,
        lambda offset, limit: listings.runs_like(
            source.store, offset, limit, asked.find, name=asked.campaign, kind=asked.kind.lower()
        ),
    )
    newest = listings.newest_runs(source.store, None)
    document = {"runs": list(map(run_document, found.rows)), "has_more": found.has_more}
    choices = {"names": sorted(e.name for e in newest), "kinds": sorted({e.kind for e in newest})}
    return Page("runs", "Runs", document, choices)
