"""Series over runs, the events found in them, and the runs that are accepted as references."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Engine, select

from orchestrator.model.event import RESULT, Change, Event, Verdict
from orchestrator.model.run import Status
from orchestrator.store import dialects
from orchestrator.store.queries import MissingError, in_utc
from orchestrator.store.schema import acceptances, events, measurements, results, runs

IS_OPEN = events.c.acknowledged.is_(None) & (events.c.verdict != Verdict.IMPROVEMENT)
"""An improvement needs no acknowledging."""


@dataclass(frozen=True)
class Acceptance:
    run: str
    reason: str
    author: str
    created: datetime


def complete_runs(engine: Engine, campaign: str) -> dict[str, bool]:
    """Oldest first, each with whether its events have been looked for."""
    query = select(runs.c.id, runs.c.reviewed).where(
        runs.c.name == campaign, runs.c.status == Status.COMPLETE
    )
    with engine.connect() as connection:
        return {row.id: row.reviewed for row in connection.execute(query.order_by(runs.c.number))}


def values_in(engine: Engine, run_id: str) -> dict[tuple[str, str], float]:
    """By series and metric; only those above zero, since trends are of ratios."""
    run = select(runs.c.number).where(runs.c.id == run_id).scalar_subquery()
    query = (
        select(results.c.series, measurements.c.metric, measurements.c.value)
        .join_from(
            results,
            measurements,
            (measurements.c.run == results.c.run) & (measurements.c.result == results.c.number),
        )
        .where(results.c.run == run, measurements.c.value > 0, measurements.c.value < 1e308)
    )
    with engine.connect() as connection:
        return {(series, metric): value for series, metric, value in connection.execute(query)}


def record_review(engine: Engine, run_id: str, found: Iterable[Event]) -> None:
    with engine.begin() as connection:
        for event in found:
            change = event.change
            row = {
                **{
                    name: getattr(event, name)
                    for name in ("campaign", "last_good", "first_bad", "found_in")
                },
                **vars(change),
                "parameters": json.dumps(change.parameters),
            }
            dialects.insert_if_new(connection, events, row)
        connection.execute(runs.update().where(runs.c.id == run_id).values(reviewed=True))


def list_events(
    engine: Engine, campaign: str | None = None, only_open: bool = False
) -> list[Event]:
    conditions = [events.c.campaign == campaign] * (campaign is not None)
    return events_where(engine, [*conditions, *[IS_OPEN] * only_open])


def find_event(engine: Engine, number: int) -> Event:
    if not (
        found := events_where(engine, [events.c.number == number]) if 0 < number < 2**31 else []
    ):
        raise MissingError(f"there is no event {number}", "`sweepyard events --all` lists them")
    return found[0]


def events_where(
    engine: Engine,
    conditions: Sequence[ColumnElement[bool]],
    limit: int | None = None,
    offset: int = 0,
) -> list[Event]:
    """Newest first."""
    query = select(events).where(*conditions).order_by(events.c.number.desc())
    with engine.connect() as connection:
        return list(map(_event, connection.execute(query.limit(limit).offset(offset))))


def _event(row: Any) -> Event:
    verdict, parameters = Verdict(row.verdict), json.loads(row.parameters)
    change = Change(parameters, row.metric, verdict, row.before, row.after, row.message, row.series)
    where = (row.last_good, row.first_bad, row.found_in)
    return Event(row.campaign, change, *where, row.number, row.acknowledged, row.culprit)


def annotate(engine: Engine, numbers: Sequence[int], **notes: str) -> None:
    with engine.begin() as connection:
        connection.execute(events.update().where(events.c.number.in_(numbers)).values(notes))


def accept(engine: Engine, campaign: str, run_id: str, reason: str, author: str) -> None:
    """This also closes the campaign's changed results."""
    changed = events.update().where(
        events.c.campaign == campaign, events.c.metric == RESULT, events.c.acknowledged.is_(None)
    )
    with engine.begin() as connection:
        row = {"run": run_id, "reason": reason, "author": author, "created": datetime.now(UTC)}
        connection.execute(acceptances.insert().values(row))
        connection.execute(changed.values(acknowledged=f"{author} accepted run {run_id}: {reason}"))


def references(engine: Engine) -> dict[str, Acceptance]:
    """By campaign, its newest acceptance."""
    query = (
        select(runs.c.name, acceptances).join_from(acceptances, runs).order_by(acceptances.c.number)
    )
    with engine.connect() as connection:
        return {
            row.name: Acceptance(row.run, row.reason, row.author, in_utc(row.created))
            for row in connection.execute(query)
        }
