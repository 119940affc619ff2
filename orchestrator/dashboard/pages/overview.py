"""What a team looks at in the morning: what changed, what did not run, and what is running."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.events import Topic, by_size, incident_rows, topic_of
from orchestrator.model.event import Incident
from orchestrator.model.run import RunState, Status
from orchestrator.nightly.calendar import missed_nights, series_of
from orchestrator.reporting.describe import run_document
from orchestrator.store import listings, nights
from orchestrator.trends.listing import list_incidents

CAMPAIGNS_SHOWN = 100
EVENTS_SHOWN = 8
MISSED_DAYS = 7


def overview(source: Source, asked: Filter) -> Page:
    store, now = source.store, datetime.now(UTC)
    incidents = by_size(list_incidents(store, only_open=True))
    open_events = Counter(each.event.campaign for each in incidents)
    topics: dict[Topic, list[Incident]] = {each: [] for each in Topic}
    for incident in incidents:
        topics[topic_of(incident) or Topic.CHANGED].append(incident)
    schedules = nights.list_schedules(store)
    newest = listings.newest_runs(store, None)
    newest.sort(key=lambda run: run.name not in schedules and run.name not in open_events)
    missed = {series_of(each): each for each in missed_nights(store, now - timedelta(MISSED_DAYS))}
    have_events = {each.change.series for each in listings.events_of_series(store, missed)}
    document = {
        "open_events": open_events.total(),
        "topics": {
            topic: {"count": len(all_), "events": incident_rows(store, all_[:EVENTS_SHOWN], asked)}
            for topic, all_ in topics.items()
        },
        "unfinished": [run_document(each) for each in newest if _has_stopped(each, now)],
        "missed": [
            {"campaign": each.campaign, "due": each.due, "problem": each.problem}
            for key, each in missed.items()
            if key not in have_events
        ],
        "running": list(map(run_document, listings.running(store))),
        "campaigns": [
            {
                **run_document(run),
                "open_events": open_events[run.name],
                "next": next(each.cron.after(now)) if (each := schedules.get(run.name)) else None,
            }
            for run in newest[:CAMPAIGNS_SHOWN]
        ],
    }
    extras = {
        "missed_days": MISSED_DAYS,
        "campaign_count": len(newest),
        "unreviewed": [e.name for e in newest if e.status == Status.COMPLETE and not e.reviewed],
    }
    return Page("overview", "Overview", document, extras)


def _has_stopped(run: RunState, now: datetime) -> bool:
    is_recent = now - run.created < timedelta(MISSED_DAYS)
    return is_recent and run.status in (Status.FAILED, Status.INTERRUPTED) and not run.given_up
