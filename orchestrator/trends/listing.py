"""Stored events, as one incident for each cause."""

from collections.abc import Iterable

from orchestrator.model.event import Event, Incident
from orchestrator.store import history, listings
from orchestrator.store.database import Store
from orchestrator.trends.causes import incidents


def list_incidents(
    store: Store, campaign: str | None = None, only_open: bool = False
) -> list[Incident]:
    return gathered(store, history.list_events(store, campaign, only_open))


def gathered(store: Store, events: Iterable[Event]) -> list[Incident]:
    return incidents(events, history.run_places(store))


def incidents_of(store: Store, numbers: Iterable[int]) -> dict[int, Incident]:
    """Return the incident of each of these events."""
    asked = [history.find_event(store, each) for each in numbers]
    alike = {
        event.number: event
        for campaign, verdict, is_open in {(e.campaign, e.change.verdict, e.is_open) for e in asked}
        for event in listings.events_like(store, is_open, campaign=campaign, verdict=verdict)
    }
    found = {e.number: each for each in gathered(store, alike.values()) for e in each.events}
    return {each.number: found.get(each.number, Incident(each, [])) for each in asked}


def with_their_like(store: Store, numbers: Iterable[int]) -> list[int]:
    """Add the other events of each incident that one of these stands for."""
    found = []
    for number, incident in incidents_of(store, numbers).items():
        is_leader = incident.event.number == number
        found += [each.number for each in incident.events] if is_leader else [number]
    return list(dict.fromkeys(found))
