"""The events that have been found, and one of them with what may have caused it."""

from typing import Literal

from orchestrator.campaign.fields import suggest
from orchestrator.dashboard.filters import Filter, Paged
from orchestrator.dashboard.page import Page, Source, portion
from orchestrator.model.event import HARMLESS, RESULT, Verdict
from orchestrator.reporting.describe import event_document, run_document
from orchestrator.store import history, listings, queries, series, triage
from orchestrator.store.queries import MissingError
from orchestrator.trends.origins import differences
from orchestrator.trends.patches import between, patches

RUNS_READ = 400
RUNS_AROUND = 30
_HEADINGS = {
    Verdict.CHANGED: "The result changed",
    Verdict.GONE: "The result is gone",
    Verdict.NIGHT_FAILED: "A night failed",
    Verdict.MACHINE: "The machine changed",
}


class EventFilter(Paged):
    campaign: str = ""
    verdict: Literal[""] | Verdict = ""
    first_bad: str = ""
    show: Literal["open", "all"] = "open"


def events(source: Source, asked: EventFilter) -> Page:
    store = source.store
    names = sorted(run.name for run in listings.newest_runs(store, None))
    if asked.campaign and asked.campaign not in names:
        raise MissingError(
            f"there is no campaign `{asked.campaign}`", suggest(asked.campaign, names)
        )
    first_bad = asked.first_bad and queries.find_run(store, asked.first_bad).id
    only_open = asked.show == "open" and asked.verdict not in HARMLESS
    like = {"campaign": asked.campaign, "verdict": asked.verdict, "first_bad": first_bad}
    found = portion(
        asked, lambda offset, limit: listings.events_like(store, offset, limit, only_open, **like)
    )
    runs = listings.runs_with_ids(source.store, {each.first_bad for each in found.rows})
    rows = [{**event_document(e), "since": runs[e.first_bad].created} for e in found.rows]
    return Page("events", "Events", {"events": rows, "has_more": found.has_more}, {"names": names})


def event(source: Source, asked: Filter, number: int) -> Page:
    store = source.store
    found = history.find_event(store, number)
    key, pair = found.change.series, (found.last_good, found.first_bad)
    runs = listings.runs_with_ids(store, pair)
    entries = series.entries_of(store, [key], RUNS_READ)
    first = next((i for i, each in enumerate(entries) if each.run == found.first_bad), 0)
    numbers = {each: series.result_in(store, runs[each], key) for each in pair}
    kept = [queries.result_of(store, runs[run], n).artifacts for run, n in numbers.items() if n]
    is_shown = len(kept) == len(pair) and found.change.metric == RESULT
    document = {
        **event_document(found),
        "sides": [{**run_document(runs[each]), "result": numbers[each]} for each in pair],
        "outputs": between(source.artifacts, *kept) if is_shown else [],
        "notes": triage.notes_on(store, [number])[number],
        "provenance": differences(store, *pair),
        "patches": patches(store, source.artifacts, *pair),
        "history": entries[max(first - RUNS_AROUND, 0) : first + RUNS_AROUND],
    }
    metric = queries.definition_of(store, found.first_bad).metrics.get(found.change.metric)
    extras: dict[str, object] = {"unit": metric.unit if metric else "", "headings": _HEADINGS}
    extras |= {"standing": found.standing, "is_open": found.is_open}
    return Page("event", f"Event {number}", document, extras)
