"""The interface behind which chunks of trials run: on this machine, or on Ray."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

from orchestrator.dispatch.execute import Chunk, Delivery
from orchestrator.model.trial import Capacity, Needs
from workers.errors import UnfinishedError
from workers.process.attempt import Span

Task = Hashable


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    capacity: Capacity
    span: Span | None = None
    """How ranks start from here on the nodes of its allocation, all of which it names."""


@dataclass(frozen=True)
class Death:
    """A task's worker died, alone or with its node."""

    cause: str
    of_node: bool = False


class Executor(ABC):
    """Starts each task once its needs are free, and never repeats one."""

    nodes: list[Node]
    depth = 2
    """How many tasks to give it for each that it can run, so that no core waits for the driver."""

    @abstractmethod
    def start(self, chunk: Chunk, on: Node | None = None) -> Task:
        """Queue a chunk as one task. With `on`, it holds that node."""

    @abstractmethod
    def wait(self, tasks: list[Task], timeout: float) -> dict[Task, Delivery | Death]:
        """Return the tasks that have ended, as soon as there is one."""

    def refresh(self) -> None:
        """Notice nodes that have come or gone."""
        return

    def are_alive(self, nodes: list[Node]) -> bool:
        return True

    def suited_to(self, needs: Needs) -> list[Node]:
        if len(nodes := self._meeting(needs)) < needs.nodes:
            raise UnfinishedError(f"too few of the nodes that are left have {needs}")
        return nodes

    @functools.cached_property
    def kept_to(self) -> dict[tuple[str, bool], str]:
        """The type of node that was chosen, by the type asked for and whether GPUs are."""
        return {}

    def _meeting(self, needs: Needs) -> list[Node]:
        nodes = [node for node in self.nodes if node.capacity.meets(needs)]
        if needs.node_type and nodes:
            # A type that names no GPU fits nodes with any, but timings must come from one model.
            nearest = min(node.capacity.node_type for node in nodes)
            nearest = self.kept_to.setdefault((needs.node_type, bool(needs.gpus)), nearest)
            nodes = [node for node in nodes if node.capacity.node_type == nearest]
        if not needs.whole_node or needs.nodes > 1:
            return nodes
        # One task asks for one number of cores, and it must be all of them wherever it lands.
        most = max((node.capacity.cores for node in nodes), default=0)
        return [node for node in nodes if node.capacity.cores == most]

    def slots(self, needs: Needs) -> int:
        """Count how many such trials can run at once."""
        return sum(node.capacity.slots(needs) for node in self.suited_to(needs))
