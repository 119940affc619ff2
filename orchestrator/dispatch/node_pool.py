"""A node's workers, behind one Ray actor. The driver speaks to it of many chunks at a time."""

import contextlib
import os
import queue
import threading
import time
from collections.abc import Callable, Collection, Sequence
from multiprocessing import Pipe

from orchestrator.dispatch.execute import Chunk, Delivery
from orchestrator.dispatch.executor import Death, Node, Task
from orchestrator.dispatch.local_executor import LocalExecutor
from orchestrator.model.trial import Needs

Endings = dict[str, Delivery | Death]
"""By the chunks' ids."""

POLL_SECONDS = 10.0


class NodePool:
    """Its own thread keeps the cores busy between calls. Ray calls it from two others."""

    def __init__(self, node: Node, make_executor: Callable[[Node], LocalExecutor]) -> None:
        self._executor = make_executor(node)
        self._chunks: dict[Task, str] = {}
        self._requests = queue.SimpleQueue[Callable[[], None]]()
        self._doorbell, self._bell_push = Pipe(duplex=False)
        self._endings: Endings = {}
        self._failure: Exception | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, daemon=True).start()

    def order(
        self, chunks: Sequence[Chunk], abandoned: Collection[str], recalled: Collection[Needs]
    ) -> Endings:
        """Queue chunks, drop some, and hand back undone those with these needs that still wait."""

        def obey() -> None:
            if abandoned:
                self._chunks = {t: id for t, id in self._chunks.items() if id not in abandoned}
            self._publish(dict.fromkeys(self._executor.withdraw(recalled), Delivery()))
            for chunk in chunks:
                self._chunks[self._executor.start(chunk)] = chunk.id

        self._requests.put(obey)
        os.write(self._bell_push.fileno(), b".")
        return {}

    def collect(self, linger: float) -> Endings:
        """Wait for a chunk to end. While others are queued behind it, wait a little for more."""
        with self._changed:
            self._changed.wait_for(lambda: self._endings or self._failure, POLL_SECONDS)
        if self._executor.has_queue:
            time.sleep(linger)
        with self._changed:
            if self._failure:
                raise self._failure
            endings, self._endings = self._endings, {}
        return endings

    def _serve(self) -> None:
        try:
            while True:
                self._publish(self._executor.wait(list(self._chunks), POLL_SECONDS, self._doorbell))
                if self._doorbell.poll():
                    os.read(self._doorbell.fileno(), 4096)
                with contextlib.suppress(queue.Empty):
                    while True:
                        self._requests.get_nowait()()
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify()

    def _publish(self, endings: dict[Task, Delivery | Death]) -> None:
        if endings:
            with self._changed:
                self._endings |= {self._chunks.pop(task): each for task, each in endings.items()}
                self._changed.notify()
