"""The events that have been found, one for each cause."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Literal

from orchestrator.campaign.fields import suggest
from orchestrator.dashboard.filters import Filter, Paged
from orchestrator.dashboard.page import Page, Portion, Source, portion
from orchestrator.model.event import HARMLESS, Event, Evidence, Incident, Verdict, gravity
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


_TOPICS = {
    Verdict.REGRESSION: Topic.CONFIRMED,
    Verdict.CHANGED: Topic.CHANGED,
    Verdict.INCONCLUSIVE: Topic.SUSPECTED,
    Verdict.NIGHT_FAILED: Topic.NIGHTS,
    Verdict.GONE: Topic.GONE,
}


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
    seen = triage.seen_now(store)
    first_bad = asked.first_bad and queries.find_run(store, asked.first_bad).id
    of_a_cause = {"campaign": asked.campaign, "verdict": asked.verdict}

    def chosen(found: Iterable[Event]) -> list[Incident]:
        """Filter whole incidents, so that a tick means what its row says."""
        return [
            each
            for each in by_size(gathered(store, found))
            if asked.topic in ("", topic_of(each))
            and any(asked.assignee.casefold() in event.assignee.casefold() for event in each.events)
            and first_bad in ("", *(event.first_bad for event in each.events))
        ]

    if asked.show == "open" and asked.verdict not in HARMLESS:
        ranked = chosen(listings.events_like(store, True, **of_a_cause))
        shown = portion(asked, lambda offset, limit: ranked[offset : offset + limit])
    else:
        like = {**of_a_cause, "assignee": asked.assignee, "first_bad": first_bad}
        runs = portion(asked, lambda at, most: listings.runs_with_events(store, at, most, **like))
        ranked = chosen(listings.events_begun_in(store, runs.rows, **of_a_cause))
        shown = Portion(
            sorted(ranked, key=lambda e: runs.rows.index(e.event.first_bad)), runs.has_more
        )
    document = {"events": incident_rows(store, shown.rows, asked), "has_more": shown.has_more}
    verdicts = [each for each in Verdict if each != Verdict.NEW]
    return Page("events", "Events", document, {"names": names, "verdicts": verdicts, "seen": seen})


def topic_of(incident: Incident) -> Topic | None:
    topic = _TOPICS.get(incident.event.change.verdict)
    return Topic.SUSPECTED if topic and incident.event.evidence == Evidence.SUSPECTED else topic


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
