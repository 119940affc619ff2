"""The executor for a large Ray that one run has to itself, with an actor on each node.

A Ray task for each chunk costs the driver two milliseconds, and a Ray worker for each core costs
the driver, the head and the node some open files each. Here both grow with the nodes, not the
cores. Ray is not told which cores are busy, so this is not for a Ray that others use.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray

from orchestrator.dispatch.execute import Chunk, Delivery
from orchestrator.dispatch.executor import Death, Node, Task
from orchestrator.dispatch.local_executor import LocalExecutor
from orchestrator.dispatch.node_pool import NodePool
from orchestrator.dispatch.ray_executor import NODE_LABEL, RayExecutor, last_line
from orchestrator.dispatch.survey import Survey
from orchestrator.model.trial import Needs

REPLIES_A_SECOND = 100
"""From all the nodes together, while each has work in hand."""
MAX_LINGER_SECONDS = 0.25
BALANCE_SECONDS = 0.5
LOSSES_TO_BAR = 3

_NodePool: Any = ray.remote(NodePool)


@dataclass(eq=False)
class _Pool:
    node: Node
    actor: Any
    chunks: dict[str, Chunk] = field(default_factory=dict)
    load: int = 0
    """The cores that its chunks need, whether they run or wait."""
    unsent: list[Chunk] = field(default_factory=list)
    abandoned: set[str] = field(default_factory=set)
    recalled: set[Needs] = field(default_factory=set)
    collecting: Any = None

    def cost(self, needs: Needs) -> int:
        capacity = self.node.capacity
        return capacity.cores if needs.nodes > 1 else capacity.cores // capacity.slots(needs)

    def remove(self, chunk: Chunk) -> None:
        del self.chunks[chunk.id]
        self.load -= self.cost(chunk.needs)


class PoolExecutor(RayExecutor):
    """A task is its chunk."""

    depth = 5
    """Enough for a driver that a slow database holds up. What waits too long is recalled."""
    on_node: Callable[[Node], LocalExecutor] = LocalExecutor

    def __init__(self, home: Path) -> None:
        self._pools: dict[str, _Pool] = {}
        self._calls: dict[Any, _Pool] = {}
        self._losses = Counter[str]()
        self._balanced = time.monotonic()
        super().__init__(home)

    def start(self, chunk: Chunk, on: Node | None = None) -> Task:
        pools = map(self._pool_on, [on] if on else self.suited_to(chunk.needs))
        pool = min(pools, key=lambda pool: pool.load / pool.node.capacity.cores)
        pool.chunks[chunk.id] = chunk
        pool.load += pool.cost(chunk.needs)
        pool.unsent.append(chunk)
        return chunk

    def wait(self, tasks: list[Task], timeout: float) -> dict[Task, Delivery | Death]:
        if len(tasks) != sum(len(pool.chunks) for pool in self._pools.values()):
            self._abandon_all_but(set(tasks))
        ended: dict[Task, Delivery | Death] = {}
        for node in self._pools.keys() - {node.id for node in self.nodes}:
            ended |= self._lose(self._pools[node], "its node has gone")
        if time.monotonic() - self._balanced > BALANCE_SECONDS:
            self._recall_for_idle_nodes()
        for pool in self._pools.values():
            self._call(pool)
        for call in self._ready(list(self._calls), 0 if ended else timeout):
            if replier := self._calls.pop(call, None):
                ended |= self._receive(replier, call)
        return ended

    def close(self) -> None:
        for pool in self._pools.values():
            ray.kill(pool.actor)

    def _cores_of(self, found: Survey, resources: dict[str, float]) -> int:
        return found.cores

    def _pool_on(self, node: Node) -> _Pool:
        if node.id not in self._pools:
            pinned = _NodePool.options(
                num_cpus=0,
                num_gpus=node.capacity.gpus,
                max_concurrency=2,
                label_selector={NODE_LABEL: node.id},
            )
            self._pools[node.id] = _Pool(node, pinned.remote(node, type(self).on_node))
        return self._pools[node.id]

    def _call(self, pool: _Pool) -> None:
        if pool.unsent or pool.abandoned or pool.recalled:
            self._calls[pool.actor.order.remote(pool.unsent, pool.abandoned, pool.recalled)] = pool
            pool.unsent, pool.abandoned, pool.recalled = [], set(), set()
        if pool.chunks and pool.collecting is None:
            linger = min(len(self._pools) / REPLIES_A_SECOND, MAX_LINGER_SECONDS)
            pool.collecting = pool.actor.collect.remote(linger)
            self._calls[pool.collecting] = pool

    def _receive(self, pool: _Pool, call: Any) -> dict[Task, Delivery | Death]:
        if call == pool.collecting:
            pool.collecting = None
        try:
            endings = ray.get(call)
        except ray.exceptions.RayError as error:
            # A reply may have been lost with the call, so nothing more is known of this pool.
            return self._lose(pool, last_line(error))
        ended = {pool.chunks[id]: each for id, each in endings.items() if id in pool.chunks}
        for chunk in ended:
            pool.remove(chunk)
        if ended:
            self._losses[pool.node.id] = 0
        return dict(ended.items())

    def _lose(self, pool: _Pool, cause: str) -> dict[Task, Delivery | Death]:
        """Give a pool up. If its node lives, that is surveyed again and gets another."""
        ray.kill(pool.actor)
        del self._pools[pool.node.id]
        self._calls = {call: each for call, each in self._calls.items() if each is not pool}
        self._losses[pool.node.id] += 1
        is_hopeless = self._losses[pool.node.id] >= LOSSES_TO_BAR
        self._forget(pool.node, f"its workers keep dying ({cause})" if is_hopeless else "")
        return dict.fromkeys(pool.chunks.values(), Death(cause, of_node=True))

    def _recall_for_idle_nodes(self) -> None:
        """Take back what waits on one node while another could start it."""
        self._balanced = time.monotonic()
        full = [pool for pool in self._pools.values() if pool.load > pool.node.capacity.cores]
        for needs in {chunk.needs for pool in full for chunk in pool.chunks.values()}:
            pools = map(self._pool_on, self._meeting(needs))
            if any(pool.load + pool.cost(needs) <= pool.node.capacity.cores for pool in pools):
                for pool in full:
                    pool.recalled.add(needs)

    def _abandon_all_but(self, tasks: set[Task]) -> None:
        """Drop the other tasks, which are left from an earlier run that stopped short."""
        for pool in self._pools.values():
            for chunk in [each for each in pool.chunks.values() if each not in tasks]:
                pool.remove(chunk)
                pool.abandoned.add(chunk.id)
