"""A connection to Ray, and what is known of its nodes."""

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from orchestrator.dispatch.execute import survey
from orchestrator.model.trial import Capacity, Needs
from workers.errors import InputError, UnfinishedError

NODE_LABEL = "ray.io/node-id"
REFRESH_SECONDS = 5.0
SURVEY_SECONDS = 120.0

_survey = ray.remote(num_cpus=0, max_retries=2)(survey)


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    capacity: Capacity


class Cluster:
    def __init__(self, home: Path) -> None:
        self.nodes: list[Node] = []
        self._home = home
        self._refreshed = -REFRESH_SECONDS
        self.refresh()

    def await_nodes(self, count: int, check: Callable[[], None]) -> None:
        """A node that never comes is done without. `check` raises if none ever will."""
        deadline = time.monotonic() + SURVEY_SECONDS
        while len(self.nodes) < count and time.monotonic() < deadline:
            check()
            time.sleep(0.2)
            self._refreshed = -REFRESH_SECONDS
            self.refresh()

    def on_every_node(self, function: Callable[..., str], *arguments: Any) -> dict[str, str]:
        """Its answers, by the nodes' names."""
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
        """Notice nodes that have come or gone."""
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
        """By asking them, since Ray takes many seconds to give a node up."""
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

    def suited_to(self, needs: Needs) -> list[Node]:
        nodes = [node for node in self.nodes if node.capacity.meets(needs)]
        if len(nodes) < needs.nodes:
            # Ray would wait for such a node for ever, in silence.
            raise UnfinishedError(f"too few of the nodes that are left have {needs}")
        if not needs.whole_node or needs.nodes > 1:
            return nodes
        # One task asks for one number of cores, and it must be all of them wherever it lands.
        most = max(node.capacity.cores for node in nodes)
        return [node for node in nodes if node.capacity.cores == most]

    def slots(self, needs: Needs) -> int:
        """How many such trials can run at once."""
        return sum(node.capacity.slots(needs) for node in self.suited_to(needs))

    def task_options(self, needs: Needs, on: Node | None = None) -> dict[str, Any]:
        nodes = [on] if on else self.suited_to(needs)
        cores = nodes[0].capacity.cores if needs.whole_node or on else needs.cores
        selector = {NODE_LABEL: f"in({','.join(node.id for node in nodes)})"}
        return {"num_cpus": cores, "num_gpus": needs.gpus, "label_selector": selector}


@contextmanager
def connected(address: str, home: Path) -> Iterator[Cluster]:
    remedy = "give the HOST:PORT of a running head, with its RAY_AUTH_TOKEN if it has one"
    try:
        if address != "auto":
            host, _, port = address.rpartition(":")
            # Ray itself would keep trying for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot join Ray at {address}: {cause}", remedy) from None
    try:
        yield Cluster(home)
    except ray.exceptions.RayError as error:
        raise UnfinishedError(f"Ray failed: {error}") from None
    finally:
        ray.shutdown()
