"""Runs and events, a page at a time, and without the runs' summaries."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Engine, Text, cast, func, or_, select, union

from orchestrator.model.event import Cause, Event
from orchestrator.model.run import RunState, Status
from orchestrator.store.history import IS_OPEN, events_where
from orchestrator.store.queries import states
from orchestrator.store.schema import IN_TIME, events, runs


def runs_like(
    engine: Engine, offset: int, limit: int | None, text: str = "", **values: str | int
) -> list[RunState]:
    """List the matching runs, newest first. An empty value stands for any.

    Each word of `text` is in a run's name or kind, or begins its id, its commit or its date.
    """
    conditions = [runs.c[name] == value for name, value in values.items() if value]
    starts = (runs.c.id, runs.c.git_commit, cast(runs.c.created, Text))
    conditions += (
        or_(
            *(each.icontains(word, autoescape=True) for each in (runs.c.name, runs.c.kind)),
            *(each.istartswith(word, autoescape=True) for each in starts),
        )
        for word in text.split()
    )
    with engine.connect() as connection:
        return states(connection, *conditions, limit=limit, offset=offset, summaries=False)


def whole_commit(engine: Engine, start: str) -> str:
    """Complete a hash, if only one that is known starts so."""
    known = (runs.c.git_commit, events.c.culprit)
    query = union(*(select(e).where(e.startswith(start.lower(), autoescape=True)) for e in known))
    with engine.connect() as connection:
        found = connection.scalars(query.limit(2)).all()
    return found[0] if len(found) == 1 else start


def runs_with_ids(engine: Engine, ids: Collection[str]) -> dict[str, RunState]:
    with engine.connect() as connection:
        found = states(connection, runs.c.id.in_(ids), limit=None, summaries=False)
    return {each.id: each for each in found}


def newest_runs(engine: Engine, limit: int | None) -> list[RunState]:
    """List the newest run of each campaign."""
    latest_first = [each.desc() for each in IN_TIME]
    place = func.row_number().over(partition_by=runs.c.name, order_by=latest_first).label("place")
    ranked = select(runs.c.number, place).where(runs.c.parent.is_(None)).subquery()
    newest = select(ranked.c.number).where(ranked.c.place == 1)
    with engine.connect() as connection:
        return states(connection, runs.c.number.in_(newest), limit=limit, summaries=False)


def running(engine: Engine) -> list[RunState]:
    candidates = (
        runs.c.finished.is_(None),
        runs.c.lease_holder.is_not(None) | runs.c.site.is_not(None),
    )
    with engine.connect() as connection:
        found = states(connection, *candidates, limit=None, summaries=False)
    return [each for each in found if each.status == Status.RUNNING]


def complete_before(engine: Engine, campaign: str, time: datetime) -> RunState | None:
    earlier = (
        runs.c.name == campaign,
        runs.c.created < time,
        runs.c.status == Status.COMPLETE,
    )
    with engine.connect() as connection:
        return next(iter(states(connection, *earlier, limit=1, summaries=False)), None)


def events_like(engine: Engine, only_open: bool, **values: str) -> list[Event]:
    """List the matching events, newest first. An empty value stands for any."""
    return events_where(engine, _like(values) + [IS_OPEN] * only_open)


def runs_with_events(engine: Engine, offset: int, limit: int, **values: str) -> Sequence[str]:
    """List the runs in which matching events began, newest first."""
    begun = select(events.c.first_bad).where(*_like(values))
    newest = select(runs.c.id).where(runs.c.id.in_(begun)).order_by(*(e.desc() for e in IN_TIME))
    with engine.connect() as connection:
        return connection.scalars(newest.offset(offset).limit(limit)).all()


def events_begun_in(engine: Engine, ids: Collection[str], **values: str) -> list[Event]:
    return events_where(engine, [events.c.first_bad.in_(ids), *_like(values)])


def numbers_begun_in(engine: Engine, run_id: str, most: int) -> Sequence[int]:
    query = select(events.c.number).where(events.c.first_bad == run_id).order_by(events.c.number)
    with engine.connect() as connection:
        return connection.scalars(query.limit(most)).all()


def events_begun_at(engine: Engine, commit: str) -> list[Event]:
    of_commit = select(runs.c.id).where(runs.c.git_commit == commit)
    return events_where(engine, [events.c.first_bad.in_(of_commit)])


def _like(values: Mapping[str, str]) -> list[ColumnElement[bool]]:
    return [
        events.c[name].icontains(value, autoescape=True)
        if name == "assignee"
        else events.c[name] == value
        for name, value in values.items()
        if value
    ]


def events_with_functions(engine: Engine, run_id: str) -> list[Event]:
    """List the slowdowns that were profiled in this run's sources."""
    return events_where(engine, [events.c.found_in == run_id, events.c.functions != "[]"])


def events_of_series(engine: Engine, series: Collection[str]) -> list[Event]:
    """List their events, newest first, without those that came to nothing."""
    return events_where(engine, [events.c.series.in_(series), events.c.cause != Cause.NOISE])
