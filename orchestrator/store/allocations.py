"""The batch jobs behind a run. While a run has a site, some job is meant to drive it.

A job's start, end and signs of life are timed by the database's clock.
"""

import contextlib
import time
from typing import Any

from sqlalchemy import Connection, Engine, Update, case, func, select
from sqlalchemy.exc import DBAPIError

from orchestrator.model.codec import decode, encode
from orchestrator.model.run import Status
from orchestrator.model.site import Allocation, ClusterSite
from orchestrator.store import dialects
from orchestrator.store.lease import LEASE_SECONDS
from orchestrator.store.queries import number_of
from orchestrator.store.schema import allocations, runs, trials


def begin(engine: Engine, run_id: str, site: ClusterSite) -> bool:
    """Give a run its site, unless it has one. Earlier jobs are no longer wanted."""
    anew = {"finished": None, "status": Status.INTERRUPTED, "given_up": False}
    siteless = runs.update().where(runs.c.id == run_id, runs.c.site.is_(None))
    with engine.begin() as connection:
        if is_ours := connection.execute(siteless.values(site=encode(site), **anew)).rowcount == 1:
            connection.execute(_ending(connection, run_id))
    return is_ours


def finish(engine: Engine, run_id: str) -> None:
    """Take a run's site away, and end all its allocations."""
    with engine.begin() as connection:
        connection.execute(runs.update().where(runs.c.id == run_id).values(site=None))
        connection.execute(_ending(connection, run_id))


def site_of(engine: Engine, run_id: str) -> ClusterSite | None:
    with engine.connect() as connection:
        stored = connection.scalar(select(runs.c.site).where(runs.c.id == run_id))
    return decode(stored, ClusterSite) if stored else None


def reserve(
    engine: Engine, run_id: str, site: ClusterSite, follows: str, shortest: float
) -> Allocation | None:
    """Add an allocation, cut to what is left of the site's budget, unless that is too short."""
    with engine.begin() as connection:
        # This also makes the run's other jobs wait, so that no two spend the same hours.
        wanted = runs.update().where(runs.c.id == run_id, runs.c.site.is_not(None))
        if not connection.execute(wanted.values(site=runs.c.site)).rowcount:
            return None
        known, seconds = _allocations(connection, run_id), site.seconds
        if site.node_hours is not None:
            spent = sum(each.seconds_reserved * (each.site or site).nodes for each in known)
            left = (site.node_hours * 3600 - spent) / site.nodes
            if (seconds := min(seconds, left)) < min(shortest, site.seconds):
                return None
        number = max((each.number for each in known), default=0) + 1
        row = {"number": number, "job": "", "limit_seconds": seconds, "follows": follows}
        row |= {"asked": time.time(), "site": encode(site)}
        connection.execute(allocations.insert().values(run=run_id, **row))
        return _allocations(connection, run_id)[-1]


def submitted(engine: Engine, run_id: str, number: int, job: str) -> None:
    """Record an allocation's job, or that it got none. A job that has started has named itself."""
    with engine.begin() as connection:
        unnamed = _change(run_id, number).where(allocations.c.job == "")
        outcome = {"job": job} if job else {"ended": dialects.clock(connection)}
        connection.execute(unnamed.values(outcome))


def start(engine: Engine, run_id: str, number: int, job: str) -> bool:
    """Claim an allocation for a job that has started. Only one job's claim ever succeeds."""
    count = select(func.count()).where(trials.c.run == number_of(run_id)).scalar_subquery()
    free = _change(run_id, number).where(allocations.c.started.is_(None), _IS_UNENDED)
    with engine.begin() as connection:
        now = dialects.clock(connection)
        claim = free.values(job=job, started=now, seen=now, trials_before=count)
        if not connection.execute(claim).rowcount:
            return False
        # The job that this one waited for has ended, though it may not have lived to say so.
        (own,) = (each for each in _allocations(connection, run_id) if each.number == number)
        if own.follows:
            before = allocations.c.job == own.follows, allocations.c.number < number, _IS_UNENDED
            ended = allocations.update().where(allocations.c.run == run_id, *before)
            connection.execute(ended.values(ended=func.coalesce(allocations.c.seen, now)))
    return True


def beat(engine: Engine, run_id: str, number: int) -> None:
    with contextlib.suppress(DBAPIError), engine.begin() as connection:
        connection.execute(_change(run_id, number).values(seen=dialects.clock(connection)))


def end(engine: Engine, run_id: str, number: int) -> None:
    with engine.begin() as connection:
        unended = _change(run_id, number).where(_IS_UNENDED)
        connection.execute(unended.values(ended=dialects.clock(connection)))


def note(engine: Engine, run_id: str, number: int, **changes: Any) -> None:
    with engine.begin() as connection:
        connection.execute(_change(run_id, number).values(changes))


def allocations_of(engine: Engine, run_id: str) -> list[Allocation]:
    with engine.connect() as connection:
        return _allocations(connection, run_id)


_IS_UNENDED = allocations.c.ended.is_(None)


def _change(run_id: str, number: int) -> Update:
    return allocations.update().where(allocations.c.run == run_id, allocations.c.number == number)


def _ending(connection: Connection, run_id: str) -> Update:
    """End a run's allocations: those that are silent, when they were last heard from."""
    now, seen = dialects.clock(connection), allocations.c.seen
    unended = allocations.update().where(allocations.c.run == run_id, _IS_UNENDED)
    return unended.values(ended=case((seen < now - LEASE_SECONDS, seen), else_=now))


def _allocations(connection: Connection, run_id: str) -> list[Allocation]:
    is_alive = _IS_UNENDED & (allocations.c.seen > dialects.clock(connection) - LEASE_SECONDS)
    columns = [column for column in allocations.c if column is not allocations.c.run]
    query = select(*columns, is_alive.label("is_alive")).where(allocations.c.run == run_id)
    rows = (row._asdict() for row in connection.execute(query.order_by(allocations.c.number)))
    return list(map(_allocation, rows))


def _allocation(row: dict[str, Any]) -> Allocation:
    site = row["site"] and decode(row["site"], ClusterSite)
    return Allocation(**{**row, "site": site, "is_alive": bool(row["is_alive"])})
