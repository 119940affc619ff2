"""Gathers the events of single series into one for each cause.

Events have one cause if they began in the same run with the same verdict, unless profiles blame
different functions or people closed them differently. Noise misplaces a few of a cause's many steps
by a run or two; those join it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from orchestrator.model.event import Event, Evidence, Incident, gravity

MAX_MISPLACED_RUNS, MAX_MISPLACED_SHARE = 2, 0.25


def incidents(events: Iterable[Event], places: Mapping[str, int]) -> list[Incident]:
    """Return them gravest first. `places` numbers each campaign's runs in order."""
    groups: dict[tuple[object, str], list[Event]] = defaultdict(list)
    for each in events:
        closed = each.acknowledged
        decision = closed and (closed.by, closed.resolution, closed.reason)
        groups[
            (each.campaign, each.change.verdict, _outcomes(each), each.cause, decision),
            each.first_bad,
        ].append(each)
    _gather_misplaced(groups, places)
    found = [incident for group in groups.values() for incident in _by_function(group)]
    return sorted(
        found, key=lambda each: (min(gravity(e.change) for e in each.events), -each.event.number)
    )


def _outcomes(event: Event) -> str:
    """Tell a result that now fails from one that has only other numbers."""
    found = re.match(r"[a-z_]+ in place of [a-z_]+(?=;|$)", event.change.message)
    return found[0] if found else ""


def _gather_misplaced(
    groups: dict[tuple[object, str], list[Event]], places: Mapping[str, int]
) -> None:
    keys = {(kind, places[run]): (kind, run) for kind, run in groups if run in places}
    for kind, place in sorted(keys, key=lambda each: len(groups[keys[each]])):
        few = groups[keys[kind, place]]
        if any(each.evidence not in (Evidence.HISTORY, Evidence.SUSPECTED) for each in few):
            continue
        near = range(place - MAX_MISPLACED_RUNS, place + MAX_MISPLACED_RUNS + 1)
        many = max((groups.get(keys.get((kind, n), (kind, "")), []) for n in near), key=len)
        if len(few) <= MAX_MISPLACED_SHARE * len(many):
            many += groups.pop(keys[kind, place])


def _by_function(events: list[Event]) -> Iterable[Incident]:
    """An event with no function joins the largest that has one."""
    groups: dict[object, list[Event]] = {}
    for each in sorted(events, key=lambda e: (not e.change.functions, gravity(e.change), e.number)):
        blamed = [(first.function, first.file) for first in each.change.functions[:1]]
        groups.setdefault(next(iter(blamed or groups), None), []).append(each)
    return (Incident(first, others) for first, *others in groups.values())
