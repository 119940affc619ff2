"""The node's side of dispatch: attempts a chunk of trials, one after another."""

import dataclasses
import importlib
import os
import secrets
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.model.codec import decode, encode
from orchestrator.model.trial import Needs, Order, Record, signature
from workers.errors import InputError, UnfinishedError
from workers.process.attempt import Attempt, Workplace
from workers.process.cores import claimed_cores
from workers.process.files import published
from workers.process.machine import this_machine
from workers.process.watcher import Watcher, WatcherLostError

CHUNK_SECONDS = 1.0
"""After this long a chunk hands its remaining trials back, so that slow ones spread out."""

_watchers: dict[tuple[Path, bool], Watcher] = {}


@dataclass(eq=False)
class Chunk:
    """Trials with the same needs, which one worker attempts in turn."""

    workplace: Workplace
    orders: list[Order]
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def needs(self) -> Needs:
        return self.orders[0].needs

    @property
    def early_file(self) -> Path:
        """Where its finished records go if a slow trial holds it up. A task returns only once."""
        return self.workplace.home / "chunks" / self.id


@dataclass
class Delivery:
    """Records for the first trials of a chunk, and why the next one has none."""

    records: list[Record] = field(default_factory=list)
    lost: str = ""
    error: InputError | UnfinishedError | None = None


def attempt_trial(order: Order, attempt: Attempt) -> Record:
    """Call a trial's function. Record its own error, and raise one of the node or the input."""
    started = time.time()
    answer, fault = None, ""
    try:
        if order.module:
            importlib.import_module(order.module)
        function, description, _ = signature(order.function)
        answer = encode(function(decode(order.description, description), attempt))
    except (InputError, UnfinishedError, WatcherLostError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and not _is_about_own_file(error, attempt):
            raise
        fault = traceback.format_exc()
    added = " ".join(sorted(attempt.artifacts.added))
    seconds = time.time() - started
    return Record(
        answer, fault, encode(attempt.executions), added, started, seconds, this_machine()
    )


def _is_about_own_file(error: OSError, attempt: Attempt) -> bool:
    is_absent = isinstance(error, FileNotFoundError) and attempt.folder.is_dir()
    return is_absent and Path(str(error.filename)).is_relative_to(attempt.folder)


def attempt_chunk(chunk: Chunk, gpus: str = "") -> Delivery:
    """Attempt its trials on these GPUs, or on those that Ray has named."""
    workplace, needs = chunk.workplace, chunk.needs
    # Ray names the GPUs of a task that asked for some, but hides none from a task that did not.
    gpus = (gpus or os.environ.get("CUDA_VISIBLE_DEVICES", "")) if needs.gpus else ""
    environment = {**workplace.environment, "CUDA_VISIBLE_DEVICES": gpus}
    delivery = Delivery()
    try:
        workplace = dataclasses.replace(workplace, environment=environment)
        with _delivering_early(chunk, delivery.records):
            _attempt_in_turn(workplace, needs, chunk.orders, delivery.records)
    except WatcherLostError:
        _watchers.pop((workplace.home, needs.nodes > 1)).close()
        delivery.lost = "its supervising process was killed"
    except (InputError, UnfinishedError) as error:
        delivery.error = error
    except OSError as error:
        delivery.error = UnfinishedError(f"on {this_machine().host}: {error}")
    return delivery


@contextmanager
def _delivering_early(chunk: Chunk, records: list[Record]) -> Iterator[None]:
    """By the time that this writes, the chunk is past its deadline and starts no further trial."""

    def write() -> None:
        with suppress(OSError), published(chunk.early_file) as draft:
            draft.touch(0o600)
            draft.write_bytes(encode(list(records)))

    timer = threading.Timer(2 * CHUNK_SECONDS, write)
    if len(chunk.orders) > 1:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()


def _attempt_in_turn(
    workplace: Workplace, needs: Needs, orders: Sequence[Order], records: list[Record]
) -> None:
    deadline = time.monotonic() + CHUNK_SECONDS
    home, spans_nodes = workplace.home, needs.nodes > 1
    if (home, spans_nodes) not in _watchers:
        _watchers[home, spans_nodes] = Watcher(home, shared=spans_nodes)
    watcher = _watchers[home, spans_nodes]
    count = len(os.sched_getaffinity(0)) if needs.whole_node else needs.cores
    with claimed_cores(count) as cores:
        for order in orders:
            with Attempt(workplace, watcher, cores) as attempt:
                records.append(attempt_trial(order, attempt))
            if time.monotonic() > deadline:
                break
