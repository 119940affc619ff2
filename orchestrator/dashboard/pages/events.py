"""The events that have been found, one for each cause."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Literal

from orchestrator.campaign.fields import suggest
from orchestrator.dashboard.filters import Filter, Paged
from orchestrator.dashboard.page import Page, Portion, Source, portion
from orchestrator.model.event import HARMLESS, Evidence, Incident, Verdict, gravity
from orchestrator.reporting.describe import event_document, incident_document
from orchestrator.store import listings, queries, triage
from orchestrator.store.database import Store
from orchestrator.store.queries import MissingError
from orchestrator.trends.listing import gathered


class Topic(StrEnum):
    """Each is ranked by itself, so that many events of one never hide a large one of another."""

    CONFIRMED = "confirmed"
    CHANGED = "changed"
    SUSPECTED = "suspected"
    NIGHTS = "nights"
    GONE = "gone"


class EventFilter(Paged):
    campaign: str = ""
    verdict: Literal[""] | Verdict = ""
    topic: Literal[""] | Topic = ""
    assignee: str = ""
    first_bad: str = ""
    show: Literal["open", "all"] = "open"


def events(source: Source, asked: EventFilter) -> Page:
    store = source.store
    names = sorted(run.name for run in listings.newest_runs(store, None))
    if asked.campaign and not listings.runs_like(store, 0, 1, name=asked.campaign):
        problem = f"there is no campaign `{asked.campaign}`"
        raise MissingError(problem, suggest(asked.campaign, names))
    like = {name: getattr(asked, name) for name in ("campaign", "verdict", "assignee")}
    like["first_bad"] = asked.first_bad and queries.find_run(store, asked.first_bad).id

    def on_topic(incidents: list[Incident]) -> list[Incident]:
        return [each for each in by_size(incidents) if asked.topic in ("", topic_of(each))]

    if asked.show == "open" and asked.verdict not in HARMLESS:
        ranked = on_topic(gathered(store, listings.events_like(store, True, **like)))
        found = portion(asked, lambda offset, limit: ranked[offset : offset + limit])
    else:
        runs = portion(asked, lambda *window: listings.events_by_run(store, *window, **like))
        places = {each[0].first_bad: place for place, each in enumerate(runs.rows) if each}
        ranked = on_topic(gathered(store, (event for each in runs.rows for event in each)))
        found = Portion(sorted(ranked, key=lambda e: places[e.event.first_bad]), runs.has_more)
    document = {"events": incident_rows(store, found.rows, asked), "has_more": found.has_more}
    verdicts = [each for each in Verdict if each != Verdict.NEW]
    return Page("events", "Events", document, {"names": names, "verdicts": verdicts})


def topic_of(incident: Incident) -> Topic:
    event, change = incident.event, incident.event.change
    if change.verdict in (Verdict.NIGHT_FAILED, Verdict.GONE):
        return Topic.GONE if change.verdict == Verdict.GONE else Topic.NIGHTS
    if event.evidence == Evidence.SUSPECTED or change.verdict == Verdict.INCONCLUSIVE:
        return Topic.SUSPECTED
    return Topic.CONFIRMED if change.metric else Topic.CHANGED


def by_size(incidents: list[Incident]) -> list[Incident]:
    """Rank them by their largest change, and then by the series that they reach."""
    return sorted(
        incidents, key=lambda e: (min(gravity(x.change) for x in e.events), -len(e.others))
    )


def incident_rows(
    store: Store, incidents: Sequence[Incident], asked: Filter
) -> list[dict[str, Any]]:
    """Only JSON lists each incident's other events, which may be thousands."""
    runs = listings.runs_with_ids(store, {each.event.first_bad for each in incidents})
    notes = triage.notes_on(store, [each.event.number for each in incidents])
    return [
        {
            **(incident_document(each) if asked.format == "json" else event_document(each.event)),
            "since": runs[each.event.first_bad].created,
            "others": len(each.others),
            "is_open": each.event.is_open,
            "notes": notes[each.event.number],
        }
        for each in incidents
    ]
