"""Drives a run from its prepared plan to its end, however that comes."""

import contextlib
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from msgspec import ValidationError

from orchestrator import __version__
from orchestrator.dispatch.dispatcher import Dispatcher
from orchestrator.dispatch.executor import Executor
from orchestrator.engine.prepare import Prepared, check_needs
from orchestrator.engine.run import JournalledRun
from orchestrator.model.codec import decode, encode
from orchestrator.model.run import Progress, Status
from orchestrator.model.trial import Order, signature
from orchestrator.store import queries
from orchestrator.store.database import Store
from orchestrator.store.writer import Writer
from workers.errors import InputError, UnfinishedError
from workers.process.artifacts import Artifacts

Value = TypeVar("Value")

_STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Backend:
    """Runs stages as plain calls, on an executor. A subclass may wrap them in a flow."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor

    def check_nodes(self, prepared: Prepared) -> None:
        check_needs(prepared.forecast, [node.capacity for node in self.executor.nodes])

    def check_alive(self) -> None:
        """Raise `UnfinishedError` if a service has died."""

    def as_flow(self, kind: str, writer: Writer, work: Callable[[], None]) -> None:
        work()

    def as_task(self, name: str, work: Callable[[], Value]) -> Value:
        return work()


class Observer(Protocol):
    def started(self, run_id: str) -> None: ...
    def progressed(self, progress: Progress) -> None: ...


def drive(
    store: Store,
    prepared: Prepared,
    run_id: Callable[[], str],
    backend: Backend,
    observer: Observer,
) -> str:
    """Return the run's id; its ending is in the store. An error before it exists is raised."""
    backend.check_nodes(prepared)
    workplace = prepared.workplace
    stop = _Stop()

    def on_progress(progress: Progress) -> None:
        writer.progress = progress
        writer.flush_if_due()
        stop.check()
        backend.check_alive()
        observer.progressed(progress)

    def run_stages() -> None:
        stop.listen()  # a backend may have put in a handler of its own
        is_upgraded = prepared.definition.provenance.sweepyard != __version__
        run = JournalledRun(
            writer,
            Dispatcher(backend.executor, workplace),
            Artifacts.in_home(workplace.home, workplace.originals.readers),
            backend.as_task,
            on_progress,
            _former_keys(store, writer.id) if is_upgraded else None,
        )
        summary = prepared.kind.stages(prepared.plan, run)
        writer.flush()
        if queries.find_run(store, writer.id).result_count < run.last_result:
            raise InputError("the kind has left gaps in its results' numbers", "number from 1")
        writer.close(Status.COMPLETE, encode(summary))

    with stop, _ending(writer := Writer(store, run_id())):
        observer.started(writer.id)
        backend.as_flow(prepared.definition.kind, writer, run_stages)
    return writer.id


def _former_keys(store: Store, run_id: str) -> dict[bytes, bytes]:
    """Map the keys that stored trials would have today to those that another version gave them.

    A key changes when its description gains a field, even one with a default.
    """
    former = {}
    for order in (trial.order for trial in queries.trials_of(store, run_id)):
        with contextlib.suppress(LookupError, ImportError, AttributeError, ValidationError):
            description = encode(decode(order.description, signature(order.function).description))
            former[Order.of(order.function, description, order.needs, order.repeat).key] = order.key
    return former


@contextmanager
def _ending(writer: Writer) -> Iterator[None]:
    """Store why a run stopped short. If even that fails, its lease runs out and says so."""
    try:
        yield
    except InputError as error:
        writer.close(Status.FAILED, message=str(error))
    except (UnfinishedError, OSError) as error:
        writer.close(Status.INTERRUPTED, message=str(error))
    except BaseException as error:
        with contextlib.suppress(UnfinishedError):
            writer.close(Status.INTERRUPTED, message=repr(error))
        raise


class _Stop:
    """Turns a signal into an exception at a moment of our choosing, between two batches."""

    _is_checked = False

    def __enter__(self) -> None:
        self._signal: signal.Signals | None = None
        self._handlers = {number: signal.getsignal(number) for number in _STOPPING_SIGNALS}
        self.listen()

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self._signal == signal.SIGINT and not self._is_checked:
            raise KeyboardInterrupt

    def listen(self) -> None:
        for number in _STOPPING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        self._signal = signal.Signals(number)

    def check(self) -> None:
        if self._signal:
            self._is_checked = True
            raise UnfinishedError(f"stopped by {self._signal.name}")
