"""Stored events, as one incident for each cause."""

from orchestrator.model.event import Incident
from orchestrator.store import history
from orchestrator.store.database import Store
from orchestrator.trends.causes import incidents


def list_incidents(
    store: Store, campaign: str | None = None, only_open: bool = False
) -> list[Incident]:
    events = history.list_events(store, campaign, only_open)
    places = {
        run: place
        for name in {each.campaign for each in events}
        for place, run in enumerate(history.complete_runs(store, name))
    }
    return incidents(events, places)


def incident_of(store: Store, number: int) -> Incident:
    event = history.find_event(store, number)
    candidates = list_incidents(store, event.campaign, event.is_open)
    return next(each for each in candidates if number in (e.number for e in each.events))


def with_their_like(store: Store, numbers: list[int]) -> list[int]:
    """Add the other events of each incident that one of these stands for."""
    found = []
    for number in numbers:
        incident = incident_of(store, number)
        is_leader = incident.event.number == number
        found += [each.number for each in incident.events] if is_leader else [number]
    return list(dict.fromkeys(found))
