"""The executor that runs chunks of trials as Ray tasks, on any number of nodes."""

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import ray

from orchestrator.dispatch.execute import Chunk, Delivery, attempt_chunk, survey
from orchestrator.dispatch.executor import Death, Executor, Node, Task
from orchestrator.model.trial import Capacity
from workers.errors import InputError, UnfinishedError

NODE_LABEL = "ray.io/node-id"
REFRESH_SECONDS = 5.0
SURVEY_SECONDS = 120.0

_survey = ray.remote(num_cpus=0, max_retries=2)(survey)
_attempt_chunk = ray.remote(max_retries=0)(attempt_chunk)
_attempt_on_gpus = ray.remote(max_retries=0, max_calls=1)(attempt_chunk)
"""Its worker ends with it, since a CUDA context keeps its memory until then."""
_NODE_FAULTS = (
    ray.exceptions.NodeDiedError,
    ray.exceptions.LocalRayletDiedError,
    ray.exceptions.ObjectLostError,
    ray.exceptions.TaskCancelledError,
    ray.exceptions.TaskUnschedulableError,  # the nodes that it names have all gone
)
_WORKER_FAULTS = (
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.RayTaskError,
)


class RayExecutor(Executor):
    def __init__(self, home: Path) -> None:
        self.nodes = []
        self._home = home
        self._refreshed = -REFRESH_SECONDS
        self.refresh()

    def start(self, chunk: Chunk, on: Node | None = None) -> Task:
        needs = chunk.needs
        nodes = [on] if on else self.suited_to(needs)
        cores = nodes[0].capacity.cores if needs.whole_node or on else needs.cores
        selector = {NODE_LABEL: f"in({','.join(node.id for node in nodes)})"}
        function = _attempt_on_gpus if needs.gpus else _attempt_chunk
        task = function.options(num_cpus=cores, num_gpus=needs.gpus, label_selector=selector)
        started: Task = task.remote(chunk)
        return started

    def wait(self, tasks: list[Any], timeout: float) -> dict[Task, Delivery | Death]:
        ready, _ = ray.wait(tasks, timeout=timeout)
        if ready:
            ready, _ = ray.wait(tasks, num_returns=len(tasks), timeout=0)
        return {task: _ending(task) for task in ready}

    def await_nodes(self, count: int, check: Callable[[], None]) -> None:
        """Wait for the nodes, and do without any that never come. `check` raises if none will."""
        deadline = time.monotonic() + SURVEY_SECONDS
        while len(self.nodes) < count and time.monotonic() < deadline:
            check()
            time.sleep(0.2)
            self._refreshed = -REFRESH_SECONDS
            self.refresh()

    def on_every_node(self, function: Callable[..., str], *arguments: Any) -> dict[str, str]:
        """Call a function on each node, and return its answers by the nodes' names."""
        task = ray.remote(num_cpus=0)(function)
        pending = [
            task.options(label_selector={NODE_LABEL: n.id}).remote(*arguments) for n in self.nodes
        ]
        return dict(
            zip(
                (node.name for node in self.nodes),
                ray.get(pending, timeout=SURVEY_SECONDS),
                strict=True,
            )
        )

    def refresh(self) -> None:
        if time.monotonic() - self._refreshed < REFRESH_SECONDS:
            return
        living = {
            node["NodeID"]: node["Resources"]
            for node in ray.nodes()  # type: ignore[no-untyped-call]
            if node["Alive"] and node["Resources"].get("CPU")
        }
        self.nodes = [node for node in self.nodes if node.id in living]
        surveys = {
            node: _survey.options(label_selector={NODE_LABEL: node}).remote(self._home)
            for node in living.keys() - {node.id for node in self.nodes}
        }
        for node, pending in sorted(surveys.items()):
            try:
                machine, name, sees_home = ray.get(pending, timeout=SURVEY_SECONDS)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise UnfinishedError(f"a Ray node cannot run Sweepyard: {cause}") from None
            if not sees_home:
                remedy = "set SWEEPYARD_HOME to a folder that all nodes share"
                raise InputError(f"the node {name} cannot see {self._home}", remedy)
            cores, gpus = int(living[node]["CPU"]), int(living[node].get("GPU", 0))
            self.nodes.append(Node(node, name, Capacity(cores, gpus, machine.node_type)))
        self._refreshed = time.monotonic()

    def are_alive(self, nodes: list[Node]) -> bool:
        """Ask the nodes themselves, since Ray takes many seconds to give one up."""
        pending = [
            _survey.options(label_selector={NODE_LABEL: node.id}).remote(self._home)
            for node in nodes
        ]
        try:
            ray.get(pending, timeout=SURVEY_SECONDS / 4)
        except ray.exceptions.RayError:
            for each in pending:
                ray.cancel(each)
            return False
        return True


def _ending(task: Any) -> Delivery | Death:
    try:
        delivery: Delivery = ray.get(task)
    except (*_NODE_FAULTS, *_WORKER_FAULTS) as error:
        return Death(type(error).__name__, of_node=isinstance(error, _NODE_FAULTS))
    return delivery


@contextmanager
def connected(address: str, home: Path) -> Iterator[RayExecutor]:
    remedy = "give the HOST:PORT of a running head, with its RAY_AUTH_TOKEN if it has one"
    try:
        if address != "auto":
            host, _, port = address.rpartition(":")
            # Ray itself would keep trying for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        with chdir("/"):  # or workers would import from the user's folder first
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot join Ray at {address}: {cause}", remedy) from None
    try:
        yield RayExecutor(home)
    except ray.exceptions.RayError as error:
        raise UnfinishedError(f"Ray failed: {error}") from None
    finally:
        ray.shutdown()
