"""Series over runs, the events found in them, and the runs that are accepted as references."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Engine, func, select

from orchestrator.model.event import (
    HARMLESS,
    RESULT,
    Acknowledgement,
    Action,
    Cause,
    Change,
    Culprit,
    Event,
    Evidence,
    Verdict,
)
from orchestrator.model.run import Status
from orchestrator.store import dialects
from orchestrator.store.queries import MissingError, in_utc, number_of
from orchestrator.store.schema import (
    IN_TIME,
    acceptances,
    events,
    measurements,
    nights,
    results,
    runs,
    storable,
)
from orchestrator.store.triage import note_events
from workers.history.functions import SlowFunction

IS_OPEN = events.c.acknowledged_at.is_(None) & events.c.verdict.not_in(HARMLESS)
_read_functions = msgspec.json.Decoder(tuple[SlowFunction, ...]).decode


@dataclass(frozen=True)
class Acceptance:
    run: str
    reason: str
    author: str
    created: datetime


def complete_runs(engine: Engine, campaign: str) -> dict[str, bool]:
    """List them oldest first, each with whether its events have been looked for.

    Once a night has run on a clean tree, someone's run with uncommitted changes does not count.
    """
    is_night = runs.c.id.in_(select(nights.c.run).where(nights.c.campaign == campaign))
    is_accepted = runs.c.id.in_(select(acceptances.c.run))
    ours = runs.c.name == campaign, runs.c.status == Status.COMPLETE
    query = select(
        runs.c.id, runs.c.reviewed, runs.c.dirty, runs.c.git_commit, is_night, is_accepted
    )
    found, is_kept_clean = {}, False
    with engine.connect() as connection:
        for run, reviewed, dirty, commit, night, accepted in connection.execute(
            query.where(*ours).order_by(*IN_TIME)
        ):
            is_kept_clean = bool(commit and not dirty) if night else is_kept_clean
            if accepted or not (dirty and is_kept_clean):
                found[run] = reviewed
    return found


def values_in(engine: Engine, run_id: str) -> dict[tuple[str, str], float]:
    """Return a run's finite values, by series and metric."""
    of_result = (measurements.c.run == results.c.run) & (measurements.c.result == results.c.number)
    query = (
        select(results.c.series, measurements.c.metric, measurements.c.value)
        .join_from(results, measurements, of_result)
        .where(results.c.run == number_of(run_id), measurements.c.value.between(-1e308, 1e308))
    )
    with engine.connect() as connection:
        return {(series, metric): value for series, metric, value in connection.execute(query)}


def record_review(engine: Engine, run_id: str, found: Iterable[Event]) -> None:
    with engine.begin() as connection:
        _record(connection, found)
        connection.execute(runs.update().where(runs.c.id == run_id).values(reviewed=True))


def record_events(engine: Engine, found: Iterable[Event]) -> None:
    with engine.begin() as connection:
        _record(connection, found)


def _record(connection: Connection, found: Iterable[Event]) -> None:
    """Store each, or else bring up to date what is known of it. Its notes stay."""
    for event in found:
        change = event.change
        names = ("campaign", "last_good", "first_bad", "found_in", "cause", "evidence")
        row = {name: getattr(event, name) for name in names} | vars(change)
        row["message"] = storable(change.message)
        row["parameters"] = json.dumps(change.parameters)
        row["functions"] = msgspec.json.encode(change.functions).decode()
        if not dialects.insert_if_new(connection, events, row):
            is_same = [events.c[name] == row[name] for name in ("series", "metric", "first_bad")]
            if event.is_open and change.verdict != Verdict.INCONCLUSIVE:
                was_other = (
                    events.c.verdict != change.verdict,
                    events.c.acknowledged_at.is_not(None),
                )
                closed = connection.scalars(select(events.c.number).where(*is_same, *was_other))
                note_events(connection, closed.all(), "sweepyard", Action.REOPEN, "it is confirmed")
            connection.execute(events.update().where(*is_same).values(row))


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
    """List the matching events, newest first."""
    query = select(events).where(*conditions).order_by(events.c.number.desc())
    with engine.connect() as connection:
        return list(map(_event, connection.execute(query.limit(limit).offset(offset)).all()))


def _event(row: Any) -> Event:
    """Unpack by position, since a page may read thousands and a row's names are slow."""
    number, campaign, series, metric, parameters, verdict, before, after, message = row[:9]
    at, by, reason, commit, subject, skipped, cause, evidence, functions = row[12:21]
    resolution, *owners = row[21:]
    what = (json.loads(parameters), metric, Verdict(verdict), before, after, message)
    change = Change(*what, series, _read_functions(functions))
    seen = at and Acknowledgement(in_utc(at), by, reason, Action(resolution))
    culprit = commit and Culprit(commit, subject, tuple(skipped.split()))
    last_good, first_bad, found_in = row[9:12]
    known = (number, seen, culprit, Cause(cause), Evidence(evidence))
    return Event(campaign, change, last_good, first_bad, found_in, *known, *owners)


def blame(engine: Engine, number: int, culprit: Culprit) -> None:
    found = {"culprit_subject": culprit.subject, "culprit_skipped": " ".join(culprit.skipped)}
    with engine.begin() as connection:
        ours = events.update().where(events.c.number == number)
        connection.execute(ours.values(culprit=culprit.commit, **found))


def accept(engine: Engine, campaign: str, run_id: str, reason: str, author: str) -> None:
    """Make a run the reference, and close the campaign's changed results up to it."""
    accepted = select(runs.c.created).where(runs.c.id == run_id).scalar_subquery().correlate(None)
    earlier = select(runs.c.id).where(runs.c.name == campaign, runs.c.created <= accepted)
    changed = events.c.first_bad.in_(earlier), events.c.metric == RESULT, IS_OPEN
    with engine.begin() as connection:
        row = {"run": run_id, "reason": reason, "author": author, "created": datetime.now(UTC)}
        connection.execute(acceptances.insert().values(row))
        numbers = connection.scalars(select(events.c.number).where(*changed)).all()
        why = f"accepted run {run_id}: {reason}"
        note_events(connection, numbers, author, Action.ACKNOWLEDGE, why)


def references(engine: Engine) -> dict[str, Acceptance]:
    """Return each campaign's newest acceptance."""
    query = (
        select(runs.c.name, acceptances).join_from(acceptances, runs).order_by(acceptances.c.number)
    )
    with engine.connect() as connection:
        return {
            row.name: Acceptance(row.run, row.reason, row.author, in_utc(row.created))
            for row in connection.execute(query)
        }


def run_places(engine: Engine) -> dict[str, int]:
    """Number each campaign's complete runs in order."""
    place = func.row_number().over(partition_by=runs.c.name, order_by=IN_TIME)
    query = select(runs.c.id, place).where(runs.c.status == Status.COMPLETE)
    with engine.connect() as connection:
        return dict(connection.execute(query).all())
