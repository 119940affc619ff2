"""A trial in its three states: as a kind describes it, as it travels, and as it is kept."""

import functools
import hashlib
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from orchestrator.model.codec import encode
from workers.process.attempt import Attempt
from workers.process.machine import Machine, without_gpus
from workers.registry import function_named, name_of

Answer = TypeVar("Answer")

KEY_BYTES = 16
DECISION = "decision"
"""Stands for the function in the record of a choice that a run made; see `Run.decide`."""


@dataclass(frozen=True, slots=True)
class Needs:
    cores: int = 1
    gpus: int = 0
    node_type: str = ""
    whole_node: bool = False
    nodes: int = 1
    """More than one are all held whole. The trial runs on the first, and is told the others."""

    def __str__(self) -> str:
        gpus = f" and {self.gpus} GPUs" if self.gpus else ""
        node_type = f" on a node of type {self.node_type}" if self.node_type else ""
        return f"{self.cores} core{'s' * (self.cores != 1)}{gpus}{node_type}"


ONE_CORE = Needs()


@dataclass(frozen=True, slots=True)
class Capacity:
    """What one node offers."""

    cores: int
    gpus: int
    node_type: str

    def meets(self, needs: Needs) -> bool:
        right_type = needs.node_type in ("", self.node_type, without_gpus(self.node_type))
        return right_type and self.cores >= needs.cores and self.gpus >= needs.gpus

    def slots(self, needs: Needs) -> int:
        if needs.whole_node:
            return 1
        by_cores = self.cores // needs.cores
        return min(by_cores, self.gpus // needs.gpus) if needs.gpus else by_cores

    def __str__(self) -> str:
        return f"{self.node_type} with {self.cores} cores and {self.gpus} GPUs"


class Order(NamedTuple):
    """A trial on its way to a node. Within a run, equal keys mean the same trial."""

    key: bytes
    function: str
    description: bytes
    needs: Needs
    repeat: int
    module: str = ""
    """What a worker imports to register the function. It is not stored."""

    @staticmethod
    def of(
        function: str, description: bytes, needs: Needs, repeat: int, module: str = ""
    ) -> "Order":
        # Spelled out, so that a new field of Needs does not change the keys already stored.
        asked = (needs.cores, needs.gpus, needs.node_type, needs.whole_node, needs.nodes)
        identity = encode((function, description, asked, repeat))
        key = hashlib.blake2b(identity, digest_size=KEY_BYTES).digest()
        return Order(key, function, description, needs, repeat, module)


@dataclass(frozen=True, slots=True)
class Trial(Generic[Answer]):
    """A call of a module-level function, `function(description, attempt)`, on some node.

    The function's annotations say how its description and its answer are read back, so both
    are built from dataclasses, enums and plain values.
    """

    function: Callable[[Any, Attempt], Answer]
    description: Any
    needs: Needs = ONE_CORE
    repeat: int = 0

    def order(self) -> Order:
        name, module = name_of(self.function), self.function.__module__
        return Order.of(name, encode(self.description), self.needs, self.repeat, module)


class Answered(NamedTuple):
    """The part of a record that a run reads again."""

    answer: bytes | None
    fault: str
    node_type: str


class Record(NamedTuple):
    """The attempt that is kept. With no answer the trial was abandoned, and `fault` says why."""

    answer: bytes | None
    fault: str
    executions: bytes
    artifacts: str
    """The digests that the trial added, separated by spaces."""
    started: float
    seconds: float
    machine: Machine | None
    attempts: int = 1

    @property
    def answered(self) -> Answered:
        return Answered(self.answer, self.fault, self.machine.node_type if self.machine else "")


@dataclass(frozen=True, slots=True)
class Finished(Generic[Answer]):
    """What a kind learns of a trial. `answer` is None if it was abandoned."""

    key: bytes
    answer: Answer | None
    fault: str
    node_type: str


class Signature(NamedTuple):
    function: Callable[[Any, Attempt], Any]
    description: Any
    answer: Any


@functools.cache
def signature(name: str) -> Signature:
    function = function_named(name)
    hints = typing.get_type_hints(function)
    return Signature(function, next(iter(hints.values())), hints["return"])
