"""The executor that runs chunks of trials as Ray tasks, on any number of nodes."""

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from typing import Any

import ray

from orchestrator.dispatch.execute import Chunk, Delivery, attempt_chunk
from orchestrator.dispatch.executor import Death, Executor, Node, Task
from orchestrator.dispatch.survey import Survey, survey
from orchestrator.model.terminal import say
from orchestrator.model.trial import Capacity, Needs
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
        self._resources: dict[str, dict[str, float]] = {}
        self._surveys: dict[str, Any] = {}
        self._barred: set[str] = set()
        self._check: Callable[[], str] | None = None
        self._refreshed = time.monotonic()
        self._survey_all()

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
        return {task: _ending(task) for task in self._ready(tasks, timeout)}

    def close(self) -> None:
        """Tasks end with the connection."""

    def await_nodes(self, is_enough: Callable[[int], bool]) -> None:
        """Wait until there are enough nodes, and do without any that never come."""
        deadline = time.monotonic() + SURVEY_SECONDS
        while not is_enough(len(self.nodes)) and time.monotonic() < deadline:
            time.sleep(0.2)
            self._survey_all()

    def require(self, check: Callable[[], str]) -> None:
        """Have every node say what it lacks, and refuse to go on if any does.

        A node that joins later is asked too, and left out if it lacks anything.
        """
        self._check, self.nodes = check, []
        self._survey_all()

    def refresh(self) -> None:
        """This does not wait for a new node, which may take long to answer."""
        if time.monotonic() - self._refreshed >= REFRESH_SECONDS:
            self._list_nodes()
        self._admit(0, self._leave_out)

    def suited_to(self, needs: Needs) -> list[Node]:
        if len(nodes := self._meeting(needs)) >= needs.nodes:
            return nodes
        self._list_nodes()
        self._admit(SURVEY_SECONDS, self._leave_out)
        return super().suited_to(needs)

    def _ready(self, calls: list[Any], timeout: float) -> list[Any]:
        ready, _ = ray.wait(calls, timeout=timeout)
        if ready:
            ready, _ = ray.wait(calls, num_returns=len(calls), timeout=0)
        return list(ready)

    def _survey_all(self) -> None:
        def refuse(node: str, error: Exception) -> None:
            raise error

        self._list_nodes()
        self._admit(SURVEY_SECONDS, refuse)

    def _list_nodes(self) -> None:
        self._resources = living = {
            node["NodeID"]: node["Resources"]
            for node in ray.nodes()  # type: ignore[no-untyped-call]
            if node["Alive"] and node["Resources"].get("CPU")
        }
        for gone in (node for node in self.nodes if node.id not in living):
            say(f"node {gone.name} has gone")
        self.nodes = [node for node in self.nodes if node.id in living]
        self._surveys = {node: each for node, each in self._surveys.items() if node in living}
        for node in living.keys() - {*self._surveys, *self._barred, *(n.id for n in self.nodes)}:
            pinned = _survey.options(label_selector={NODE_LABEL: node})
            self._surveys[node] = pinned.remote(self._home, self._check)
        self._refreshed = time.monotonic()

    def _admit(self, patience: float, on_unfit: Callable[[str, Exception], None]) -> None:
        if not (pending := list(self._surveys.values())):
            return
        ready, _ = ray.wait(pending, num_returns=len(pending), timeout=patience)
        for node in sorted(node for node, each in self._surveys.items() if each in ready):
            try:
                self.nodes.append(self._node(node, ray.get(self._surveys.pop(node))))
            except (*_NODE_FAULTS, ray.exceptions.WorkerCrashedError):
                continue  # if it is still there, it is asked again
            except ray.exceptions.RayError as error:
                problem = f"a Ray node cannot run Sweepyard: {last_line(error)}"
                on_unfit(node, UnfinishedError(problem))
            except InputError as error:
                on_unfit(node, error)

    def _node(self, node: str, found: Survey) -> Node:
        if not found.sees_home:
            remedy = "set SWEEPYARD_HOME to a folder that all nodes share"
            raise InputError(f"the node {found.name} cannot see {self._home}", remedy)
        if found.problem:
            raise InputError(f"on node {found.name}: {found.problem}")
        resources = self._resources[node]
        cores, gpus = self._cores_of(found, resources), int(resources.get("GPU", 0))
        return Node(node, found.name, Capacity(cores, gpus, found.machine.node_type), found.span)

    def _cores_of(self, found: Survey, resources: dict[str, float]) -> int:
        return int(resources["CPU"])

    def _leave_out(self, node: str, why: object) -> None:
        self._barred.add(node)
        say(f"a node is left out: {why}")

    def _forget(self, node: Node, for_good_because: str = "") -> None:
        self.nodes = [each for each in self.nodes if each.id != node.id]
        self._refreshed = -REFRESH_SECONDS
        if for_good_because:
            self._leave_out(node.id, f"on node {node.name}: {for_good_because}")

    def are_alive(self, nodes: list[Node]) -> bool:
        """Ask the nodes themselves, since Ray takes many seconds to give one up."""
        pending = [
            _survey.options(label_selector={NODE_LABEL: node.id}).remote(self._home, None)
            for node in nodes
        ]
        try:
            ray.get(pending, timeout=SURVEY_SECONDS / 4)
        except ray.exceptions.RayError:
            for each in pending:
                ray.cancel(each)
            return False
        return True


def last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]


def _ending(task: Any) -> Delivery | Death:
    try:
        delivery: Delivery = ray.get(task)
    except (*_NODE_FAULTS, *_WORKER_FAULTS) as error:
        return Death(type(error).__name__, of_node=isinstance(error, _NODE_FAULTS))
    return delivery


@contextmanager
def connected(
    address: str, home: Path, executor: type[RayExecutor] = RayExecutor
) -> Iterator[RayExecutor]:
    remedy = "give the HOST:PORT of a running head, with its RAY_AUTH_TOKEN if it has one"
    try:
        if address != "auto":
            host, _, port = address.rpartition(":")
            # Ray itself would keep trying for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        # Ray would print a page of its log on standard output for each node that leaves.
        ray._private.worker.print_to_stdstream = lambda *arguments, **options: None
        with chdir("/"):  # or workers would import from the user's folder first
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot join Ray at {address}: {cause}", remedy) from None
    try:
        with closing(executor(home)) as made:
            yield made
    except ray.exceptions.RayError as error:
        raise UnfinishedError(f"Ray failed: {error}") from None
    finally:
        ray.shutdown()
