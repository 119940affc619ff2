"""A program skeleton: the loops, computation and MPI calls of a program, without its data.

Every count is a symbolic term. Each node's `when` is relative to the enclosing loop.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from workers.prediction.code.model import Block, Instruction, Loop, Place, Shape
from workers.prediction.symbolic.evaluate import Point
from workers.prediction.symbolic.guards import ALWAYS, Guard
from workers.prediction.symbolic.terms import DATA, ONE, RANK, RANKS, ZERO, Cause, Term, constant

ANY = constant(-1)
"""As a source or a tag."""

Reader = Callable[[Term, Shape], Term]
"""Reads a value from a buffer, given its offset and shape."""


class Operation(StrEnum):
    FLOP = "flop"
    DIVISION = "division"
    FUNCTION = "function"
    INTEGER = "integer"
    REMAINDER = "remainder"
    BRANCH = "branch"
    SLEEP = "sleep"
    """For a microsecond."""


class Pattern(Enum):
    SEND = auto()
    RECEIVE = auto()
    PROBE = auto()
    WAIT = auto()
    COLLECTIVE = auto()


@dataclass(frozen=True, slots=True)
class Access:
    address: Term
    size: int
    is_store: bool
    instruction: Instruction | None = None


@dataclass(frozen=True)
class Communicator:
    """A partition of the ranks, each part in the order of `key`."""

    context: int = 0
    color: Term = ZERO
    key: Term = RANK
    rank: Term = RANK
    size: Term = RANKS
    sides: tuple[Term, ...] = ()
    periodic: tuple[Term, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    place: Place
    guard: Guard = ALWAYS
    when: Term = ONE
    """The guard, once its unknowns have names. It lies between 0 and 1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Work(Node):
    operations: Mapping[Operation, int]
    accesses: Sequence[Access] = ()

    @property
    def size(self) -> int:
        return sum(self.operations.values()) + len(self.accesses)


@dataclass(frozen=True, eq=False, kw_only=True)
class Call(Node):
    name: str
    pattern: Pattern
    instruction: Instruction
    key: Hashable
    """Identifies the call across passes of the analysis."""
    communicator: Communicator = field(default_factory=Communicator)
    bytes: Term = ZERO
    """What this rank contributes."""
    peer: Term = ANY
    """The other end, or the root, as a rank of the world."""
    tag: Term = ANY
    request: Term | None = None
    """The address of the request that it starts, or of the first one that it waits for."""
    request_bytes: Term = ONE
    """The length of the array of requests that it waits for."""
    payload: Reader | None = None
    made: Term | None = None
    """The size of the communicator that it makes."""
    is_in_step: bool = False
    """For a matched send: whether it is always received in the same iteration of the same loops."""

    @property
    def operation(self) -> str:
        return blocking_name(self.name)


@dataclass(frozen=True, eq=False, kw_only=True)
class Repeat(Node):
    index: Term
    count: Term
    body: Sequence[Node]
    start: Term = ZERO
    """The counter's first value. A loop's last, partial iteration stands as a loop of its own."""
    at_most: Term | None = None
    """An upper bound, for a trip count that is not known."""
    counts_last: bool = False
    """Whether the count includes the iteration that leaves the loop."""
    loop: Loop | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Gap(Node):
    """Something that the analysis did not follow."""

    what: str
    hides_messages: bool = True
    causes: frozenset[Cause] = DATA


class UnknownKind(StrEnum):
    ITERATIONS = "iterations"
    SHARE = "share"
    BYTES = "bytes"
    VALUE = "value"


class Origin(NamedTuple):
    """Where a profiled run can watch an unknown."""

    subject: Loop | Block | Instruction
    flag: bool = False
    """Whether a loop's last iteration counts, or a share is of the times that a branch is taken."""


@dataclass(frozen=True)
class Unknown:
    name: str
    sort: UnknownKind
    place: Place
    symbol: Term
    value: float | None
    meaning: str
    origins: frozenset[Origin]


@dataclass(frozen=True)
class Skeleton:
    nodes: Sequence[Node]
    point: Point
    unknowns: Mapping[Term, Unknown]
    """By symbol. Not all of them are in the nodes."""
    assumptions: Sequence[Term]
    """The nodes are right wherever these hold on every rank."""
    notes: Sequence[tuple[Place, str]]
    names: Mapping[Term, str]
    """The variables of the source that hold these terms."""
    sizes: Mapping[Term, Term]
    """The size of each object, by address, except those that a loop allocates."""
    with_values: Callable[[Mapping[str, float]], "Skeleton"]
    """Gives its trip counts, shares and bytes that are unknown a value, with no new analysis."""


def walk(
    nodes: Sequence[Node], around: tuple[Repeat, ...] = ()
) -> Iterator[tuple[Node, tuple[Repeat, ...]]]:
    """Yield each node with its enclosing loops, outermost first."""
    for each in nodes:
        yield each, around
        if isinstance(each, Repeat):
            yield from walk(each.body, (*around, each))


def blocking_name(name: str) -> str:
    """Name the blocking form of a call: `MPI_Ibcast` gives `Bcast`."""
    return name.removeprefix("MPI_").removeprefix("I").capitalize()


def communicates(node: Node) -> bool:
    return any(isinstance(each, Call) for each, _ in walk([node]))
