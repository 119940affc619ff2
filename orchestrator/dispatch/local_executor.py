"""The executor that runs chunks of trials in child processes, on this machine's cores."""

import os
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from multiprocessing import connection

from orchestrator.dispatch.execute import Chunk, Delivery, attempt_chunk
from orchestrator.dispatch.executor import Death, Executor, Node, Task
from orchestrator.model.trial import Capacity, Needs
from workers.process.child import Child, ChildDiedError
from workers.process.machine import this_machine, visible_gpus


@dataclass(eq=False)
class _Task:
    chunk: Chunk
    cores: int
    gpus: tuple[str, ...] = ()


def this_node() -> Node:
    machine = this_machine()
    capacity = Capacity(len(os.sched_getaffinity(0)), len(visible_gpus()), machine.node_type)
    return Node("local", machine.host, capacity)


class LocalExecutor(Executor):
    """Chunks start in the order given, so one that needs the whole machine is not starved."""

    def __init__(self, node: Node | None = None) -> None:
        """`node` says how much of this machine to use, if not all."""
        self.nodes = [node or this_node()]
        self._gpus = visible_gpus()[: self.nodes[0].capacity.gpus]
        self._queue: deque[_Task] = deque()
        self._running: dict[Child, _Task] = {}
        self._idle = [Child(preload=attempt_chunk.__module__)]

    def start(self, chunk: Chunk, on: Node | None = None) -> Task:
        is_whole = chunk.needs.whole_node or chunk.needs.nodes > 1
        cores = self.nodes[0].capacity.cores if is_whole else chunk.needs.cores
        self._queue.append(task := _Task(chunk, cores))
        self._start_queued()
        return task

    def wait(
        self, tasks: list[Task], timeout: float, *wakers: connection.Connection
    ) -> dict[Task, Delivery | Death]:
        """It also returns when one of `wakers` can be read."""
        self._abandon_all_but(set(tasks))
        self._start_queued()
        ready = connection.wait([*(child.connection for child in self._running), *wakers], timeout)
        ended: dict[Task, Delivery | Death] = {}
        for child in [each for each in self._running if each.connection in ready]:
            task = self._running.pop(child)
            try:
                ended[task] = child.result()
                if task.gpus:  # a CUDA context keeps its memory until its process ends
                    child.close()
                else:
                    self._idle.append(child)
            except ChildDiedError as error:
                ended[task] = Death(str(error))
        self._start_queued()
        return ended

    @property
    def has_queue(self) -> bool:
        return bool(self._queue)

    def withdraw(self, needs: Collection[Needs]) -> list[Task]:
        """Take out the tasks with any of these needs that have yet to start."""
        withdrawn: list[Task] = [task for task in self._queue if task.chunk.needs in needs]
        self._queue = deque(task for task in self._queue if task.chunk.needs not in needs)
        return withdrawn

    def close(self) -> None:
        self._abandon_all_but(set())
        for child in self._idle:
            child.close()

    def _abandon_all_but(self, tasks: set[Task]) -> None:
        """Drop the other tasks, which are left from an earlier run that stopped short."""
        self._queue = deque(task for task in self._queue if task in tasks)
        for child in [each for each, task in self._running.items() if task not in tasks]:
            del self._running[child]
            child.close()

    def _start_queued(self) -> None:
        while self._queue:
            task, running = self._queue[0], self._running.values()
            free_cores = self.nodes[0].capacity.cores - sum(each.cores for each in running)
            held_gpus = {gpu for each in running for gpu in each.gpus}
            free_gpus = tuple(gpu for gpu in self._gpus if gpu not in held_gpus)
            gpus = task.chunk.needs.gpus
            if task.cores > free_cores or gpus > len(free_gpus):
                return
            task.gpus = free_gpus[:gpus]
            child = self._idle.pop() if self._idle else Child()
            child.call(attempt_chunk, task.chunk, ",".join(task.gpus))
            self._running[child] = self._queue.popleft()
