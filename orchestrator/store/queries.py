"""Everything that reads the store. Large answers come a page at a time."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, ScalarSelect, select

from orchestrator.model.codec import decode
from orchestrator.model.result import Finding, Measurement, Result
from orchestrator.model.run import Definition, Progress, RunState, Status
from orchestrator.model.trial import KEY_BYTES, Needs, Order, Record
from orchestrator.store import dialects, lease
from orchestrator.store.schema import from_bits, machines, measurements, results, runs, trials
from workers.errors import InputError
from workers.process.machine import Machine

PAGE = 2000


@dataclass(frozen=True)
class StoredTrial:
    stage: str
    order: Order
    record: Record


def list_runs(engine: Engine, limit: int | None = None, name: str | None = None) -> list[RunState]:
    with engine.connect() as connection:
        return _states(connection, *[runs.c.name == name] * (name is not None), limit=limit)


def find_run(engine: Engine, name: str) -> RunState:
    """By id, by the start of one, by its campaign's name (the newest), or `last`."""
    name = name.strip()
    with engine.connect() as connection:
        found = _states(connection, runs.c.name == name, limit=1)
        if not found and name.lower() == "last":
            found = _states(connection, limit=1)
        if not found and name:
            found = _states(
                connection, runs.c.id.startswith(name.lower(), autoescape=True), limit=2
            )
    if not found:
        raise InputError(f"there is no run `{name}`", "`sweepyard runs` lists them")
    if len(found) > 1:
        raise InputError(f"more than one run starts with `{name}`", "give more of its id")
    return found[0]


def _states(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None
) -> list[RunState]:
    seconds_left = (runs.c.lease_expires - dialects.clock(connection)).label("seconds_left")
    columns = [column for column in runs.c if column is not runs.c.definition]
    query = select(*columns, seconds_left).where(*conditions).order_by(runs.c.number.desc())
    return [_state(row) for row in connection.execute(query.limit(limit))]


def _state(row: Any) -> RunState:
    status, message = Status(row.status), row.message
    is_driven = lease.is_held(row.lease_holder, row.seconds_left)
    if row.site is not None and not is_driven and not row.finished:
        status, message = Status.RUNNING, "it is waiting for an allocation"
    elif status == Status.RUNNING and not is_driven:
        status, message = Status.INTERRUPTED, "its driver stopped without a word"
    return RunState(
        id=row.id,
        name=row.name,
        kind=row.kind,
        status=status,
        created=in_utc(row.created),
        finished=row.finished and in_utc(row.finished),
        progress=Progress(row.stage, row.stage_done, row.stage_total),
        outcomes=json.loads(row.outcomes),
        summary=row.summary,
        message=message,
        driven=is_driven,
        purged=row.purged,
    )


def in_utc(time: datetime) -> datetime:
    """SQLite keeps no zone, and what is written is UTC."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _number(run_id: str) -> ScalarSelect[int]:
    return select(runs.c.number).where(runs.c.id == run_id).scalar_subquery()


def definition_of(engine: Engine, run_id: str) -> Definition:
    with engine.connect() as connection:
        stored = connection.execute(select(runs.c.definition).where(runs.c.id == run_id))
        return decode(stored.scalar_one(), Definition)


def machines_of(engine: Engine, run_id: str) -> list[Machine]:
    used = select(trials.c.machine).where(trials.c.run == _number(run_id)).distinct()
    with engine.connect() as connection:
        stored = connection.scalars(select(machines.c.facts).where(machines.c.id.in_(used)))
        return [decode(facts, Machine) for facts in stored]


def results_of(engine: Engine, run: RunState) -> Iterator[tuple[int, Result]]:
    """Each result that the run had when its state was read, in order and with its number."""
    last = sum(run.outcomes.values())
    for first in range(1, last + 1, PAGE):
        yield from _results_between(engine, run.id, first, min(first + PAGE - 1, last))


def result_of(engine: Engine, run: RunState, number: int) -> Result:
    count = sum(run.outcomes.values())
    found = _results_between(engine, run.id, number, number) if 0 < number <= count else []
    if not found:
        remedy = f"it has {count}, which `sweepyard show {run.id} --results` lists"
        raise InputError(f"run {run.id} has no result {number}", remedy)
    return found[0][1]


def _results_between(
    engine: Engine, run_id: str, first: int, last: int
) -> list[tuple[int, Result]]:
    run = _number(run_id)
    with engine.connect() as connection:
        rows = connection.execute(
            select(results)
            .where(results.c.run == run, results.c.number.between(first, last))
            .order_by(results.c.number)
        ).all()
        measured = connection.execute(
            select(measurements)
            .where(measurements.c.run == run, measurements.c.result.between(first, last))
            .order_by(measurements.c.result, measurements.c.metric)
        ).all()
    metrics: dict[int, dict[str, Measurement]] = defaultdict(dict)
    for row in measured:
        metrics[row.result][row.metric] = from_bits(row.bits, row.has_interval)
    return [(row.number, _result(row, metrics[row.number])) for row in rows]


def _result(row: Any, metrics: dict[str, Measurement]) -> Result:
    return Result(
        parameters=json.loads(row.parameters),
        outcome=row.outcome,
        metrics=metrics,
        findings=tuple(Finding(**finding) for finding in json.loads(row.findings)),
        artifacts=json.loads(row.artifacts),
        trials=tuple(row.trials[i : i + KEY_BYTES] for i in range(0, len(row.trials), KEY_BYTES)),
        definition=row.definition,
        node_type=row.node_type,
        numbers=row.numbers,
    )


def trials_with_keys(engine: Engine, run_id: str, keys: Sequence[bytes]) -> list[StoredTrial]:
    """In the order of `keys`, without any that are missing."""
    found = {
        trial.order.key: trial
        for start in range(0, len(keys), PAGE)
        for trial in _trials(engine, run_id, trials.c.key.in_(keys[start : start + PAGE]))
    }
    return [found[key] for key in keys if key in found]


def find_trial(engine: Engine, run_id: str, prefix: str) -> StoredTrial:
    digits = 2 * KEY_BYTES
    try:
        low, high = (bytes.fromhex(prefix.ljust(digits, filler)) for filler in "0f")
        found = _trials(engine, run_id, trials.c.key.between(low, high), limit=2)
    except ValueError:
        found = []
    if len(found) != 1:
        problem = f"run {run_id} has {'several trials' if found else 'no trial'} `{prefix}`"
        raise InputError(problem, f"`sweepyard show {run_id} --result N` lists a result's trials")
    return found[0]


def trials_of(engine: Engine, run_id: str) -> Iterator[StoredTrial]:
    after = b""
    while page := _trials(engine, run_id, trials.c.key > after):
        yield from page
        after = page[-1].order.key


def _trials(
    engine: Engine, run_id: str, condition: ColumnElement[bool], limit: int = PAGE
) -> list[StoredTrial]:
    query = (
        select(trials, machines.c.facts)
        .outerjoin(machines, machines.c.id == trials.c.machine)
        .where(trials.c.run == _number(run_id), condition)
        .order_by(trials.c.key)
        .limit(limit)
    )
    with engine.connect() as connection:
        return [_trial(row) for row in connection.execute(query)]


def _trial(row: Any) -> StoredTrial:
    order = Order(row.key, row.function, row.description, decode(row.needs, Needs), row.repeat)
    record = Record(
        answer=row.answer,
        fault=row.fault,
        executions=row.executions,
        artifacts=row.artifacts,
        started=row.started,
        seconds=row.seconds,
        attempts=row.attempts,
        machine=row.facts and decode(row.facts, Machine),
    )
    return StoredTrial(row.stage, order, record)
