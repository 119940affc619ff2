"""The store for a server, which starts and lives on without it, and never hangs with it.

No time limit tells a long query from a frozen database. So work that takes long is left to go on
for as long as the database answers a trivial query beside it.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from sqlalchemy import select

from orchestrator.model.settings import Settings
from orchestrator.store import dialects
from orchestrator.store.database import (
    Store,
    UnusableError,
    bring_up_to_date,
    describe,
    engine_of,
    explaining,
)

Value = TypeVar("Value")

SECONDS_BETWEEN_PROBES, PROBE_SECONDS = 1.0, 3.0


class ServedStore:
    def __init__(self, settings: Settings) -> None:
        self._reader, self._writer = engine_of(settings), engine_of(settings)
        dialects.for_a_server(self._reader, only_reads=True)
        dialects.for_a_server(self._writer, only_reads=False)
        self._is_current = False
        self._migrating, self._probing = threading.Lock(), threading.Lock()
        self._probe: Future[None] | None = None

    def read(self, work: Callable[[Store], Value]) -> Value:
        if self._probe and not self._probe.done():  # do not pile threads up behind it
            self._check_answering()
        return self._watched(self._reader, work)

    def write(self, work: Callable[[Store], Value]) -> Value:
        self._check_answering()  # work that is given up on may yet be done, so begin none in vain
        return self._watched(self._writer, work)

    def _watched(self, store: Store, work: Callable[[Store], Value]) -> Value:
        def when_current() -> Value:
            with explaining(store):
                with self._migrating:
                    if not self._is_current:
                        bring_up_to_date(self._writer)
                        self._is_current = True
                return work(store)

        working = _in_background(when_current)
        while not wait([working], SECONDS_BETWEEN_PROBES).done:
            self._check_answering()
        return working.result()

    def _check_answering(self) -> None:
        def ask() -> None:
            with explaining(self._writer), self._writer.connect() as connection:
                connection.scalar(select(1))

        with self._probing:
            if not self._probe or self._probe.done():
                self._probe = _in_background(ask)
            probe = self._probe
        if not wait([probe], PROBE_SECONDS).done:
            problem = f"{describe(self._writer)} has stopped answering"
            raise UnusableError(problem, "check its server, and the network to it")
        probe.result()


def _in_background(work: Callable[[], Value]) -> Future[Value]:
    """Use a daemon thread, since a pool's would keep the process from ending."""
    future: Future[Value] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future
