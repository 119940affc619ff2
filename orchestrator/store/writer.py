"""A run's one writer.

Trials and results are gathered into numbered batches. A batch is one transaction that first
checks the lease and the batch count, so sending it again after a lost reply changes nothing.
"""

import contextlib
import functools
import json
import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Engine,
    Table,
    Update,
    delete,
    func,
    select,
)
from sqlalchemy.exc import DBAPIError

from orchestrator.model.codec import encode, short_digest
from orchestrator.model.result import Result
from orchestrator.model.run import Definition, Progress, Status
from orchestrator.model.trial import Answered, Order, Record
from orchestrator.store import dialects, lease
from orchestrator.store.database import cause, describe, is_outage, retry_for
from orchestrator.store.schema import (
    index_key,
    machines,
    measurements,
    parameter_index,
    results,
    runs,
    storable,
    to_bits,
    trials,
)
from workers.errors import InputError, UnfinishedError
from workers.process.machine import Machine

BATCH_ROWS = 4000
BATCH_SECONDS = 0.5
OUTAGE_SECONDS = 60.0

Value = TypeVar("Value")

_machine_id = functools.cache(short_digest)

_ANSWERS = select(*trials.c["key", "answer", "fault"], machines.c.node_type).outerjoin(
    machines, machines.c.id == trials.c.machine
)


class DrivenError(InputError):
    """The run has a driver already."""


class Writer:
    def __init__(self, engine: Engine, run_id: str) -> None:
        """Take the lease of a run that has none, or whose holder has gone."""
        self.id = run_id
        self.progress = Progress()
        self._engine = engine
        self._token = secrets.token_hex(16)
        with engine.begin() as connection:
            dialects.end_if_abandoned(connection)
            row = self._take_lease(connection)
            highest = select(func.max(results.c.number)).where(results.c.run == row.number)
            self._highest: int = connection.scalar(highest) or 0
        self.last_flow_run: str | None = row.flow_run
        self._number: int = row.number
        self._name: str = row.name
        self._batches: int = row.batches
        self._unsent: dict[bytes, Answered] = {}
        self._trials: list[tuple[Any, ...]] = []
        self._results: dict[int, Result] = {}
        self._machines: dict[str, Machine] = {}
        self._sent_at = time.monotonic()
        self._has_ended = False
        self._closed = threading.Event()
        threading.Thread(target=self._renew_lease, name="lease", daemon=True).start()

    def answers(self, keys: Sequence[bytes]) -> dict[bytes, Answered]:
        """Return the answers that this run already has, of those asked for."""

        def read(connection: Connection) -> Any:
            asked = dialects.has_key(connection, self._number, keys)
            return connection.execute(_ANSWERS.where(asked)).all()

        rows = self._transact(read)
        stored = {key: Answered(answer, fault, node or "") for key, answer, fault, node in rows}
        return stored | {key: self._unsent[key] for key in keys if key in self._unsent}

    def add_trial(self, stage: str, order: Order, record: Record) -> Answered:
        machine = None
        if record.machine:
            machine = _machine_id(record.machine)
            self._machines[machine] = record.machine
        self._trials.append(
            (
                self._number,
                order.key,
                stage,
                order.function,
                order.description,
                encode(order.needs),
                order.repeat,
                record.answer,
                storable(record.fault),
                record.executions,
                record.artifacts,
                record.started,
                record.seconds,
                record.attempts,
                machine,
            )
        )
        answered = self._unsent[order.key] = record.answered
        return answered

    def add_result(self, number: int, result: Result) -> None:
        """Add it, or replace the one of that number."""
        self._results[number] = result
        self.flush_if_due()

    def flush_if_due(self) -> None:
        full = len(self._trials) + len(self._results) >= BATCH_ROWS
        if full or time.monotonic() - self._sent_at >= BATCH_SECONDS:
            self.flush()

    def flush(self, **changes: Any) -> None:
        """Send the batch, along with any changes to the run's own row."""
        self._transact(lambda connection: self._send(connection, changes))
        self._batches += 1
        self._highest = max([self._highest, *self._results])
        self._sent_at = time.monotonic()
        for gathered in (self._trials, self._results, self._unsent, self._machines):
            gathered.clear()

    def close(self, status: Status, summary: bytes | None = None, message: str = "") -> None:
        """End the run. Only the first call that succeeds counts."""
        if self._has_ended:
            return
        self._closed.set()
        self.flush(
            status=status,
            summary=summary,
            message=storable(message),
            finished=None if status == Status.INTERRUPTED else datetime.now(UTC),
            lease_holder=None,
        )
        self._has_ended = True

    def _take_lease(self, connection: Connection) -> Any:
        clock = dialects.clock(connection)
        this_run = runs.c.id == self.id
        held = select(runs.c.lease, runs.c.lease_holder, runs.c.lease_expires - clock)
        token, holder, seconds_left = connection.execute(held.where(this_run)).one()
        if lease.is_held(holder, seconds_left):
            raise DrivenError(
                f"run {self.id} is being driven by {lease.describe_holder(holder)}",
                f"if that has died, try again in {seconds_left:.0f} s",
            )
        taken = connection.execute(
            runs.update()
            .where(this_run, runs.c.lease.is_not_distinct_from(token))
            .values(
                lease=self._token,
                lease_holder=lease.this_holder(),
                lease_expires=clock + lease.LEASE_SECONDS,
                status=Status.RUNNING,
                message="",
                finished=None,
                given_up=False,
            )
        )
        if not taken.rowcount:
            raise DrivenError(f"run {self.id} has just been resumed elsewhere", "let that finish")
        ours = select(*runs.c["number", "name", "batches", "flow_run"]).where(this_run)
        return connection.execute(ours).one()

    def _renewal(self, connection: Connection) -> Update:
        expires = dialects.clock(connection) + lease.LEASE_SECONDS
        ours = runs.update().where(runs.c.number == self._number, runs.c.lease == self._token)
        return ours.values(lease_expires=expires)

    def _renew_lease(self) -> None:
        while not self._closed.wait(lease.LEASE_SECONDS / 6):
            # The next batch meets the same trouble, and reports it.
            with contextlib.suppress(DBAPIError), self._engine.begin() as connection:
                dialects.end_if_abandoned(connection)
                connection.execute(self._renewal(connection))

    def _send(self, connection: Connection, changes: dict[str, Any]) -> None:
        dialects.end_if_abandoned(connection)
        renewal = self._renewal(connection)
        if not connection.execute(renewal).rowcount:
            raise UnfinishedError(
                f"run {self.id} has been cancelled, or taken over by another driver"
            )
        counts = select(runs.c.batches, runs.c.outcomes).where(runs.c.number == self._number)
        stored = connection.execute(counts).one()
        if stored.batches > self._batches:
            return
        for identity, machine in self._machines.items():
            facts = {"host": machine.host, "node_type": machine.node_type, "facts": encode(machine)}
            dialects.insert_if_new(connection, machines, {"id": identity, **facts})
        dialects.insert_rows(connection, trials, self._trials)
        outcomes = Counter[str](json.loads(stored.outcomes))
        outcomes -= Counter(self._delete_replaced(connection))
        outcomes += Counter(str(each.outcome) for each in self._results.values())
        self._insert_results(connection)
        connection.execute(
            renewal.values(
                batches=self._batches + 1,
                outcomes=json.dumps(outcomes),
                stage=self.progress.stage,
                stage_done=self.progress.done,
                stage_total=self.progress.total,
                **changes,
            )
        )

    def _delete_replaced(self, connection: Connection) -> Sequence[str]:
        """Delete the stored results that this batch replaces, and return their outcomes."""
        if not (numbers := [each for each in self._results if each <= self._highest]):
            return ()

        def is_replaced(number: Column[Any]) -> ColumnElement[bool]:
            is_ours = number.table.c.run == self._number
            return is_ours & dialects.is_among(connection, number, numbers)

        outcomes = select(results.c.outcome).where(is_replaced(results.c.number))
        if replaced := connection.scalars(outcomes).all():
            for number in (results.c.number, parameter_index.c.result, measurements.c.result):
                connection.execute(delete(number.table).where(is_replaced(number)))
        return replaced

    def _insert_results(self, connection: Connection) -> None:
        rows: dict[Table, list[tuple[Any, ...]]] = defaultdict(list)
        for number, result in self._results.items():
            key = (self._number, number)
            said = (_json(result.parameters), str(result.outcome), _json(result.findings))
            evidence = (_json(result.artifacts), b"".join(result.trials))
            history = (result.definition, result.node_type, result.series(self._name))
            rows[results].append(
                (*key, *said, *evidence, *history, result.numbers, _json(result.verdicts))
            )
            for name, value in result.parameters.items():
                rows[parameter_index].append((*key, storable(name), *index_key(value)))
            for name, each in result.metrics.items():
                figures = (each.value, int(each.interval is not None), to_bits(each))
                rows[measurements].append((*key, name, *figures, *(each.interval or (None, None))))
        for table, of_table in rows.items():
            dialects.insert_rows(connection, table, of_table)

    def _transact(self, work: Callable[[Connection], Value]) -> Value:
        def transaction() -> Value:
            with self._engine.begin() as connection:
                return work(connection)

        try:
            return retry_for(OUTAGE_SECONDS, transaction)
        except DBAPIError as error:
            if not is_outage(error):
                raise
            raise UnfinishedError(
                f"cannot write to {describe(self._engine)}: {cause(error)}"
            ) from None


def create_run(
    engine: Engine, definition: Definition, run_id: str = "", created: datetime | None = None
) -> str:
    """Store a run that nobody drives yet, and return its id."""
    run_id, checkout = run_id or secrets.token_hex(8), definition.provenance.checkout
    with engine.begin() as connection:
        connection.execute(
            runs.insert().values(
                id=run_id,
                name=definition.name,
                kind=definition.kind,
                status=Status.INTERRUPTED,
                message="",
                created=created or datetime.now(UTC),
                definition=encode(definition),
                outcomes="{}",
                stage="",
                stage_done=0,
                batches=0,
                git_commit=checkout.commit if checkout and not checkout.dirty else None,
                dirty=bool(checkout and checkout.dirty),
                parent=definition.parent,
                parent_result=definition.parent_result,
                started_by=storable(definition.started_by),
            )
        )
    return run_id


def revoke(engine: Engine, run_id: str, message: str, given_up: bool = False) -> None:
    """End an unfinished run from outside. Its driver, if it has one, stops at its next batch."""
    unfinished = runs.update().where(runs.c.id == run_id, runs.c.finished.is_(None))
    ending = {"status": Status.INTERRUPTED, "message": storable(message), "site": None}
    with engine.begin() as connection:
        connection.execute(
            unfinished.values(lease=None, lease_holder=None, given_up=given_up, **ending)
        )


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
