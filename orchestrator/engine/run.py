"""What a kind's stages call: answers trials from the journal, or has them attempted.

Jobs that run side by side are greenlets. One runs until it has to wait for a trial, so they share
data without locks.
"""

import contextvars
import dataclasses
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, Protocol, TypeVar

from greenlet import getcurrent, greenlet
from msgspec import ValidationError

from orchestrator.dispatch.dispatcher import MAX_CHUNK, Dispatcher
from orchestrator.model.codec import decode, encode
from orchestrator.model.result import Result
from orchestrator.model.run import Progress
from orchestrator.model.trial import (
    DECISION,
    ONE_CORE,
    Answer,
    Answered,
    Finished,
    Order,
    Record,
    Trial,
    signature,
)
from orchestrator.plugin.contract import Run
from workers.errors import InputError
from workers.process.artifacts import Artifacts
from workers.process.machine import without_gpus

WINDOW = 50_000
"""How far ahead of its oldest unanswered trial a stage may get. It bounds the driver's memory."""
LOOKUP = 500
POLL_SECONDS = 0.2
MAX_JOBS = 1000
JOB_BACKLOG = 2
"""No job starts while each core has this many trials queued, so the first jobs end first."""

Value = TypeVar("Value")
_Inbox = deque[tuple[int, Order, Answered]]
"""Answers that one caller has yet to take, with their trials' positions."""

_trial_stage = contextvars.ContextVar("the innermost stage", default="")


class Journal(Protocol):
    """Where a run's answers and results go."""

    def answers(self, keys: Sequence[bytes]) -> Mapping[bytes, Answered]: ...
    def add_trial(self, stage: str, order: Order, record: Record) -> Answered: ...
    def add_result(self, number: int, result: Result) -> None: ...


class _Job(greenlet):
    pass


class JournalledRun(Run):
    def __init__(
        self,
        journal: Journal,
        dispatcher: Dispatcher,
        artifacts: Artifacts,
        as_task: Callable[[str, Callable[[], Any]], Any] = lambda name, work: work(),
        on_progress: Callable[[Progress], None] = lambda progress: None,
        former_keys: Mapping[bytes, bytes] | None = None,
    ) -> None:
        """`on_progress` is called several times a second, and may raise to stop the run."""
        self.artifacts = artifacts
        self._journal = journal
        self._dispatcher = dispatcher
        self._as_task = as_task
        self._on_progress = on_progress
        self._former_keys = former_keys
        self._askers: dict[bytes, list[tuple[str, _Inbox, int]]] = {}
        self._fuller_types: dict[bytes, str] = {}
        """Where trials ran whose needs name a node type without its GPUs."""
        self.last_result = 0
        self._stage = ""
        self._done = 0
        self._total: int | None = 0
        self._share_started = 1.0

    def stage(self, name: str, work: Callable[[], Value]) -> Value:
        is_nested = _trial_stage.get() or isinstance(getcurrent(), _Job)
        outer = _trial_stage.set(name)
        try:
            if is_nested:
                return work()
            self._stage, self._done, self._total = name, 0, 0
            value: Value = self._as_task(name, work)
            self._tick()
            return value
        finally:
            _trial_stage.reset(outer)

    def report(self, result: Result, number: int | None = None) -> int:
        number = self.last_result + 1 if number is None else number
        if number < 1:
            raise InputError(f"the kind has reported a result numbered {number}", "number from 1")
        self.last_result = max(number, self.last_result)
        if self._fuller_types:
            result = self._with_gpus_named(result)
        self._journal.add_result(number, result)
        return number

    def decide(self, question: object, proposal: Value, shape: type[Value]) -> Value:
        order = Order.of(DECISION, encode(question), ONE_CORE, 0)
        if not (stored := self._journal.answers([order.key]).get(order.key)):
            record = Record(encode(proposal), "", encode([]), "", time.time(), 0.0, None)
            stored = self._journal.add_trial(_trial_stage.get(), order, record)
        return decode(stored.answer or b"", shape)

    def as_completed(
        self, trials: Iterable[Trial[Answer]], total: int | None = None
    ) -> Iterator[tuple[int, Finished[Answer]]]:
        total = len(trials) if isinstance(trials, Sized) else total
        self._total = None if total is None or self._total is None else self._total + total
        orders = enumerate(trial.order() for trial in trials)
        inbox: _Inbox = deque()
        unanswered: dict[int, Order] = {}
        more = True
        while more or unanswered:
            if more and self._has_room(unanswered):
                batch = dict(itertools.islice(orders, LOOKUP))
                more = len(batch) == LOOKUP
                unanswered |= batch
                self._ask(batch, inbox)
                if more and not isinstance(getcurrent(), _Job):
                    self._collect(0)  # or the nodes would idle until the whole window is read
            elif not inbox:
                self._wait()
            while inbox:
                position, order, (answer, fault, node_type) = inbox.popleft()
                del unanswered[position]
                if node_type and order.needs.node_type not in ("", node_type):
                    self._fuller_types[order.key] = node_type
                    asked = (order.needs.node_type, bool(order.needs.gpus))
                    self._dispatcher.executor.kept_to[asked] = node_type  # as before a resumption
                yield position, Finished(order.key, _value(order, answer), fault, node_type)

    def side_by_side(self, work: Callable[[Any], Value], items: Sequence[Any]) -> list[Value]:
        values: dict[int, Value] = {}
        unstarted, jobs = deque(enumerate(items)), list[_Job]()

        def do(position: int, item: Any) -> None:
            values[position] = work(item)

        while True:
            while unstarted and len(jobs) < MAX_JOBS and self._has_idle_cores(jobs):
                job, arguments = _Job(do), unstarted.popleft()
                if not isinstance(getcurrent(), _Job):
                    self._share_started = 1 - len(unstarted) / len(items)
                job.gr_context = contextvars.copy_context()
                job.switch(*arguments)
                if not job.dead:
                    jobs.append(job)
            if not jobs:
                return [values[position] for position in range(len(items))]
            self._wait()
            for job in jobs:
                job.switch()
            jobs = [job for job in jobs if not job.dead]

    def _with_gpus_named(self, result: Result) -> Result:
        """Name the GPUs in a result's node type, so that different cards never share a series."""
        for key in reversed(result.trials):
            fuller = self._fuller_types.get(key)
            if fuller and without_gpus(fuller) == result.node_type:
                return dataclasses.replace(result, node_type=fuller)
        return result

    def _has_room(self, unanswered: dict[int, Order]) -> bool:
        if not unanswered:
            return True
        ahead = next(reversed(unanswered)) - next(iter(unanswered))
        return ahead < WINDOW and self._dispatcher.backlog < 2 * MAX_CHUNK

    def _has_idle_cores(self, jobs: list[_Job]) -> bool:
        return not jobs or self._dispatcher.backlog < JOB_BACKLOG

    def _ask(self, orders: dict[int, Order], inbox: _Inbox) -> None:
        if former := self._former_keys:
            orders = {i: o._replace(key=former.get(o.key, o.key)) for i, o in orders.items()}
        stored = self._journal.answers([order.key for order in orders.values()])
        stage = _trial_stage.get()
        for position, order in orders.items():
            if order.key in stored:
                self._done += 1
                inbox.append((position, order, stored[order.key]))
                continue
            if order.key not in self._askers:
                self._dispatcher.submit(order)
            self._askers.setdefault(order.key, []).append((stage, inbox, position))
        self._tick()

    def _wait(self) -> None:
        """Let the other jobs run, and then take in the trials that have finished."""
        if isinstance(job := getcurrent(), _Job) and job.parent:
            job.parent.switch()
        else:
            self._collect(POLL_SECONDS)

    def _collect(self, timeout: float) -> None:
        for order, record in self._dispatcher.collect(timeout):
            askers = self._askers.pop(order.key)
            answered = self._journal.add_trial(askers[0][0], order, record)
            self._done += len(askers)
            for _, inbox, position in askers:
                inbox.append((position, order, answered))
        self._tick()

    def _tick(self) -> None:
        """Report progress. Jobs yet to start are expected to need as many trials as the others."""
        total = self._total and round(self._total / self._share_started)
        self._on_progress(Progress(self._stage, self._done, total))


def _value(order: Order, answer: bytes | None) -> Any:
    try:
        return None if answer is None else decode(answer, signature(order.function).answer)
    except ValidationError as error:
        problem = f"the answer of {order.function} is not of its annotated type: {error}"
        raise InputError(problem, "correct the kind") from None
