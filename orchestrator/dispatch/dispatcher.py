"""Sends trials to an executor in chunks, and repeats the attempts that are lost.

A chunk's size follows the time that such trials have taken, so short ones share the cost per
task and long ones travel alone. If one turns out slow, the rest of its chunk goes on without it.
The trials of a lost chunk are repeated singly, because any of
them may be the cause; one that is lost several times on its own is abandoned. An exception in a
trial's function counts as a loss, since it may come from the node.
"""

import dataclasses
import os
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

from orchestrator.dispatch.execute import CHUNK_SECONDS, Chunk, Delivery
from orchestrator.dispatch.executor import Death, Executor, Node, Task
from orchestrator.model.codec import decode, encode
from orchestrator.model.trial import Needs, Order, Record
from workers.errors import UnfinishedError
from workers.process.attempt import Workplace

AIM_SECONDS = 0.25
MAX_CHUNK = 250
LOSSES_TO_ABANDON = 3


class Dispatcher:
    def __init__(self, executor: Executor, workplace: Workplace) -> None:
        self.executor = executor
        self._workplace = workplace
        self._queues: dict[Needs, deque[Order]] = defaultdict(deque)
        self._chunks: dict[Task, Chunk] = {}
        self._taken_early: dict[Task, int] = {}
        self._looked = time.monotonic()
        self._held: dict[Task, list[Node]] = {}
        """The nodes of the tasks that span several."""
        self._sent = Counter[Needs]()
        self._seconds: dict[str, float] = {}
        self._losses = Counter[bytes]()
        self._own_losses = Counter[bytes]()

    def submit(self, order: Order) -> None:
        self._queues[order.needs].append(order)

    @property
    def backlog(self) -> float:
        """How many trials have yet to be sent, for each core."""
        cores = sum(node.capacity.cores for node in self.executor.nodes)
        return sum(map(len, self._queues.values())) / max(cores, 1)

    def collect(self, timeout: float) -> Iterator[tuple[Order, Record]]:
        """Keep the nodes fed, and yield what finishes within the time."""
        self.executor.refresh()
        self._send()
        for task, ending in self.executor.wait(list(self._chunks), timeout).items():
            yield from self._receive(task, ending)
        if time.monotonic() - self._looked > CHUNK_SECONDS:
            self._looked = time.monotonic()
            yield from self._receive_early()

    def _send(self) -> None:
        """Send trials that span nodes first and alone, or they would be starved of nodes."""
        spanning = [needs for needs, queue in self._queues.items() if queue and needs.nodes > 1]
        if not (spanning or self._held):
            self._send_chunks()
        elif len(self._held) == len(self._chunks):
            for needs in spanning:
                self._send_spanning(needs)

    def _send_spanning(self, needs: Needs) -> None:
        """Ranks can be started only on the nodes of one allocation."""
        held = [node for nodes in self._held.values() for node in nodes]
        allocations = defaultdict[tuple[str, ...], list[Node]](list)
        for node in self.executor.suited_to(needs):
            if node.span:
                allocations[node.span.hosts].append(node)
        if all(len(nodes) < needs.nodes for nodes in allocations.values()):
            raise UnfinishedError(f"a test spans {needs.nodes} nodes, and no allocation has them")
        for hosts, suited in allocations.items():
            # The job script's node goes first, since some launchers work only from there.
            free = sorted((n for n in suited if n not in held), key=lambda n: n.name != hosts[0])
            while self._queues[needs] and len(free) >= needs.nodes and (span := free[0].span):
                nodes, free = free[: needs.nodes], free[needs.nodes :]
                own = dataclasses.replace(span, hosts=tuple(node.name for node in nodes))
                workplace = dataclasses.replace(self._workplace, span=own)
                task = self._start([self._queues[needs].popleft()], workplace, nodes[0])
                self._held[task] = nodes

    def _start(self, orders: list[Order], workplace: Workplace, on: Node | None = None) -> Task:
        task = self.executor.start(chunk := Chunk(workplace, orders), on)
        self._chunks[task] = chunk
        self._sent[orders[0].needs] += 1
        return task

    def _send_chunks(self) -> None:
        for needs, queue in self._queues.items():
            if not queue and not self._sent[needs]:
                continue
            slots = self.executor.slots(needs)
            while queue and self._sent[needs] < self.executor.depth * slots:
                self._start(self._next_chunk(queue, slots), self._workplace)

    def _next_chunk(self, queue: deque[Order], slots: int) -> list[Order]:
        orders = [queue.popleft()]
        if orders[0].needs.gpus:  # its worker ends with it, which alone frees all of a GPU's memory
            return orders
        seconds = self._seconds.get(orders[0].function, AIM_SECONDS)
        size = min(AIM_SECONDS / max(seconds, 1e-6), MAX_CHUNK, len(queue) / slots)
        while len(orders) + 1 <= size and queue[0].function == orders[0].function:
            if orders[0].key in self._losses or queue[0].key in self._losses:
                break
            orders.append(queue.popleft())
        return orders

    def _receive_early(self) -> Iterator[tuple[Order, Record]]:
        """Leave each held-up chunk with only its slow trial."""
        for task, chunk in self._chunks.items():
            if len(chunk.orders) > 1 and os.access(chunk.early_file, os.R_OK):
                records = decode(chunk.early_file.read_bytes(), list[Record])
                chunk.early_file.unlink()
                count, orders = len(records), chunk.orders
                if count < len(orders):
                    self._chunks[task] = dataclasses.replace(chunk, orders=[orders[count]])
                    self._taken_early[task] = count
                    self._queues[chunk.needs].extendleft(reversed(orders[count + 1 :]))
                    yield from self._accept(orders, records)

    def _receive(self, task: Task, delivery: Delivery | Death) -> Iterator[tuple[Order, Record]]:
        chunk = self._chunks.pop(task)
        orders, needs = chunk.orders, chunk.needs
        if len(orders) > 1:
            chunk.early_file.unlink(missing_ok=True)
        self._sent[needs] -= 1
        held, taken = self._held.pop(task, []), self._taken_early.pop(task, 0)
        if isinstance(delivery, Death):
            blamed = len(orders) == 1 and not delivery.of_node
            for order in orders:
                yield from self._lose(order, f"its worker died ({delivery.cause})", blamed)
            return

        if held and not self.executor.are_alive(held):
            yield from self._lose(orders[0], "one of its nodes died", blamed=False)
            return
        records = delivery.records[taken:]
        yield from self._accept(orders, records)
        if delivery.error:
            raise delivery.error
        left = orders[len(records) :]
        if delivery.lost and left:
            yield from self._lose(left.pop(0), delivery.lost, blamed=True)
        self._queues[needs].extendleft(reversed(left))

    def _accept(self, orders: list[Order], records: list[Record]) -> Iterator[tuple[Order, Record]]:
        if records:
            mean = sum(record.seconds for record in records) / len(records)
            self._seconds[orders[0].function] = mean
        for order, record in zip(orders, records, strict=False):
            if record.answer is None and self._own_losses[order.key] + 1 < LOSSES_TO_ABANDON:
                yield from self._lose(order, record.fault, blamed=True)
                continue
            if losses := self._losses.pop(order.key, 0):
                record = record._replace(attempts=losses + 1)
            yield order, record

    def _lose(self, order: Order, cause: str, blamed: bool) -> Iterator[tuple[Order, Record]]:
        self._losses[order.key] += 1
        self._own_losses[order.key] += blamed
        if self._own_losses[order.key] < LOSSES_TO_ABANDON:
            self._queues[order.needs].appendleft(order)
            return
        attempts = self._losses.pop(order.key)
        fault = f"abandoned after {attempts} attempts: {cause}"
        yield order, Record(None, fault, encode([]), "", time.time(), 0.0, None, attempts)
