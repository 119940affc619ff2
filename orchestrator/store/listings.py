"""Runs and events, a page at a time, and without the runs' summaries."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Engine, func, select

from orchestrator.model.event import Cause, Event
from orchestrator.model.run import RunState, Status
from orchestrator.store.history import IS_OPEN, events_where
from orchestrator.store.queries import states
from orchestrator.store.schema import IN_TIME, events, runs


@dataclass(frozen=True)
class Cluster:
    """The open events that began between the same two runs, and so probably for one reason."""

    campaign: str
    last_good: str
    first_bad: str
    count: int


def runs_like(engine: Engine, offset: int, limit: int | None, **values: str) -> list[RunState]:
    """List the matching runs, newest first. An empty value stands for any."""
    conditions = [runs.c[name] == value for name, value in values.items() if value]
    with engine.connect() as connection:
        return states(connection, *conditions, limit=limit, offset=offset, summaries=False)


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


def open_clusters(engine: Engine) -> list[Cluster]:
    """List the groups of open events, newest first."""
    pair = events.c["campaign", "last_good", "first_bad"]
    query = select(*pair, func.count().label("count")).where(IS_OPEN).group_by(*pair)
    with engine.connect() as connection:
        rows = connection.execute(query.order_by(func.max(events.c.number).desc()))
        return [Cluster(**row._asdict()) for row in rows]


def events_like(
    engine: Engine, offset: int, limit: int | None, only_open: bool, **values: str
) -> list[Event]:
    """List the matching events, newest first. An empty value stands for any."""
    conditions = [events.c[name] == value for name, value in values.items() if value]
    return events_where(engine, [*conditions, *[IS_OPEN] * only_open], limit, offset)


def events_of_series(engine: Engine, series: Collection[str]) -> list[Event]:
    """List their events, newest first, without those that came to nothing."""
    return events_where(engine, [events.c.series.in_(series), events.c.cause != Cause.NOISE])
