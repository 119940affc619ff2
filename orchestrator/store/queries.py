"""Reads runs, results and trials. Large answers come a page at a time."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Engine, ScalarSelect, null, select

from orchestrator.model.codec import decode
from orchestrator.model.result import Finding, Measurement, Result
from orchestrator.model.run import Definition, Progress, RunState, Status
from orchestrator.model.trial import KEY_BYTES, Needs, Order, Record
from orchestrator.store import dialects, lease
from orchestrator.store.schema import (
    IN_TIME,
    from_bits,
    machines,
    measurements,
    results,
    runs,
    trials,
)
from workers.errors import InputError
from workers.process.machine import Machine

PAGE = 2000

_read_findings = msgspec.json.Decoder(tuple[Finding, ...]).decode


class MissingError(InputError):
    """The store has nothing of that name."""


@dataclass(frozen=True)
class StoredTrial:
    stage: str
    order: Order
    record: Record


def list_runs(engine: Engine, limit: int | None = None, name: str | None = None) -> list[RunState]:
    with engine.connect() as connection:
        return states(connection, *[runs.c.name == name] * (name is not None), limit=limit)


def find_run(engine: Engine, name: str) -> RunState:
    """Find a run by id, by the start of one, by its campaign's name (the newest), or `last`.

    `last` skips the runs that only help to explain another.
    """
    name = name.strip()
    with engine.connect() as connection:
        found = states(connection, runs.c.name == name, limit=1)
        if not found and name.lower() == "last":
            found = states(connection, runs.c.parent.is_(None), limit=1)
        if not found and name:
            found = states(connection, runs.c.id.startswith(name.lower(), autoescape=True), limit=2)
    if not found:
        raise MissingError(f"there is no run or campaign `{name}`", "`sweepyard runs` lists them")
    if len(found) > 1:
        raise InputError(f"more than one run starts with `{name}`", "give more of its id")
    return found[0]


def states(
    connection: Connection,
    *conditions: ColumnElement[bool],
    limit: int | None,
    offset: int = 0,
    summaries: bool = True,
) -> list[RunState]:
    """Read the matching runs' states, newest first."""
    seconds_left = (runs.c.lease_expires - dialects.clock(connection)).label("seconds_left")
    columns = [column for column in runs.c if column.name not in ("definition", "summary")]
    summary = runs.c.summary if summaries else null().label("summary")
    query = select(*columns, summary, seconds_left).where(*conditions)
    query = query.order_by(*(each.desc() for each in IN_TIME)).limit(limit).offset(offset)
    return [_state(row) for row in connection.execute(query)]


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
        number=row.number,
        commit=row.git_commit,
        reviewed=row.reviewed,
        flow_page=row.flow_page,
        batches=row.batches,
        given_up=row.given_up,
        thinned=row.thinned,
        node_hours=row.node_hours,
        idle_share=row.idle_share,
        parent=row.parent,
        parent_result=row.parent_result,
        started_by=row.started_by,
    )


def in_utc(time: datetime) -> datetime:
    """Give a time its zone. SQLite keeps none, and what is written is UTC."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def number_of(run_id: str) -> ScalarSelect[int]:
    return select(runs.c.number).where(runs.c.id == run_id).scalar_subquery()


def definition_of(engine: Engine, run_id: str) -> Definition:
    with engine.connect() as connection:
        stored = connection.execute(select(runs.c.definition).where(runs.c.id == run_id))
        return decode(stored.scalar_one(), Definition)


def machines_of(engine: Engine, run_id: str) -> list[Machine]:
    used = select(trials.c.machine).where(trials.c.run == number_of(run_id)).distinct()
    with engine.connect() as connection:
        stored = connection.scalars(select(machines.c.facts).where(machines.c.id.in_(used)))
        return [decode(facts, Machine) for facts in stored]


def result_numbers(engine: Engine, run: RunState) -> Sequence[int]:
    """Return them in order. An unfinished run may lack some of its earlier results."""
    if run.status == Status.COMPLETE:
        return range(1, run.result_count + 1)
    query = select(results.c.number).where(results.c.run == run.number).order_by(results.c.number)
    with engine.connect() as connection:
        return connection.scalars(query).all()


def results_of(engine: Engine, run: RunState) -> Iterator[tuple[int, Result]]:
    """Yield the run's results in order, each with its number."""
    numbers = result_numbers(engine, run)
    for start in range(0, len(numbers), PAGE):
        yield from results_numbered(engine, run, numbers[start : start + PAGE]).items()


def figures_of(engine: Engine, run: RunState) -> list[Result]:
    """Read a whole run at once, without the findings, artifacts and trials that comparing skips."""
    columns = results.c["number", "parameters", "outcome", "definition", "node_type", "numbers"]
    with engine.connect() as connection:
        query = select(*columns).where(results.c.run == run.number).order_by(results.c.number)
        rows = connection.execute(query).all()
        metrics = _metrics(connection, run)
    return [
        Result(msgspec.json.decode(parameters), outcome, metrics[number], (), {}, (), *rest)
        for number, parameters, outcome, *rest in rows
    ]


def result_of(engine: Engine, run: RunState, number: int) -> Result:
    found = results_numbered(engine, run, [number]) if 0 < number < 2**63 else {}
    if not found:
        remedy = f"it has {run.result_count}, which `sweepyard show {run.id} --results` lists"
        raise MissingError(f"run {run.id} has no result {number}", remedy)
    return found[number]


def results_numbered(engine: Engine, run: RunState, numbers: Sequence[int]) -> dict[int, Result]:
    """Read results in the order of `numbers`, without any that are missing."""
    with engine.connect() as connection:
        is_wanted = functools.partial(dialects.is_among, connection, numbers=numbers)
        rows = connection.execute(
            select(results).where(results.c.run == run.number, is_wanted(results.c.number))
        ).all()
        metrics = _metrics(connection, run, is_wanted(measurements.c.result))
    found = {row[1]: _result(row, metrics[row[1]]) for row in rows}
    return {number: found[number] for number in numbers if number in found}


def _metrics(
    connection: Connection, run: RunState, *conditions: ColumnElement[bool]
) -> dict[int, dict[str, Measurement]]:
    query = (
        select(*measurements.c["result", "metric", "bits", "has_interval"])
        .where(measurements.c.run == run.number, *conditions)
        .order_by(measurements.c.result, measurements.c.metric)
    )
    metrics: dict[int, dict[str, Measurement]] = defaultdict(dict)
    for number, name, bits, has_interval in connection.execute(query).all():
        metrics[number][name] = from_bits(bits, has_interval)
    return metrics


def _result(row: Any, metrics: dict[str, Measurement]) -> Result:
    parameters, outcome, findings, artifacts, keys, definition, node_type = row[2:9]
    numbers, verdicts = row[10:]
    return Result(
        parameters=msgspec.json.decode(parameters),
        outcome=outcome,
        metrics=metrics,
        findings=_read_findings(findings),
        artifacts=msgspec.json.decode(artifacts),
        trials=tuple(keys[i : i + KEY_BYTES] for i in range(0, len(keys), KEY_BYTES)),
        definition=definition,
        node_type=node_type,
        numbers=numbers,
        verdicts=msgspec.json.decode(verdicts),
    )


def trials_with_keys(engine: Engine, run_id: str, keys: Sequence[bytes]) -> list[StoredTrial]:
    """Read trials in the order of `keys`, without any that are missing."""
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
        .where(trials.c.run == number_of(run_id), condition)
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
