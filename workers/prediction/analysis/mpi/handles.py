"""Tracks MPI's handles, and gives each model its call's arguments by name."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from workers.prediction.analysis.invocation import Invocation
from workers.prediction.analysis.trace import Trace
from workers.prediction.code.model import INT, Interface, Shape
from workers.prediction.skeleton import Call, Communicator, Pattern
from workers.prediction.symbolic.algebra import equal, select, summed
from workers.prediction.symbolic.terms import (
    ONE,
    RANK,
    UNDEFINED,
    ZERO,
    Role,
    Term,
    causes_of,
    constant,
    node,
    opaque,
    symbol,
)

Item = TypeVar("Item")

_FIRST_HANDLE = 0x7E00_0000
_MAX_LIST = 256


@dataclass(frozen=True)
class Datatype:
    size: Term
    extent: Term
    shape: Shape | None = None
    """If it is predefined and is one number."""
    blocks: tuple[tuple[Term, Term], ...] | None = None
    """The start and length of each stretch that it takes. None if they are not listed."""
    real: Shape | None = None
    """If it holds nothing but floating-point numbers of one shape."""

    @property
    def is_dense(self) -> bool:
        return self.blocks == ((ZERO, self.extent),)


def dense(size: Term, shape: Shape | None = None) -> Datatype:
    return Datatype(size, size, shape, ((ZERO, size),), shape if shape and shape.real else None)


@dataclass(frozen=True)
class Group:
    size: Term
    member: Callable[[Term], Term]
    """The rank in the world, by the rank in the group."""


def member(communicator: Communicator, rank: Term) -> Term:
    if communicator.color is ZERO and communicator.key is RANK:
        return rank
    if communicator.color is RANK:
        return RANK
    return node("member", RANK, rank, communicator.color, communicator.key)


class Table(Generic[Item]):
    def __init__(self, trace: Trace, predefined: Mapping[Term, Item]) -> None:
        self.items = dict(predefined)
        self._trace = trace

    def add(self, item: Item) -> Term:
        handle = constant(_FIRST_HANDLE + len(self.items))
        self.items[handle] = item
        return handle

    def cases(self, handle: Term) -> list[tuple[Term, Term]]:
        """List each value that the handle has on some rank here, with its condition."""
        if handle in self.items:
            return [(ONE, handle)]
        if not handle.known:
            return []
        facts = self._trace.facts
        by_value = {facts.point.value(each): each for each in self.items}
        values = facts.values_of(handle, self._trace.where)
        if not by_value.keys() >= set(values):
            return []
        return [(equal(handle, by_value[each]), by_value[each]) for each in values]


class Handles:
    def __init__(self, trace: Trace, interface: Interface) -> None:
        self.constants = interface.constants
        self.shape = Shape(self.constants["handle_size"].number)
        self.communicators = Table(
            trace,
            {
                self.constants["MPI_COMM_WORLD"]: Communicator(),
                self.constants["MPI_COMM_SELF"]: Communicator(1, RANK, ZERO, ZERO, ONE),
            },
        )
        self.types = Table(
            trace,
            {
                handle: dense(constant(abs(shape.size)), shape if shape.size > 0 else None)
                for handle, shape in interface.type_sizes.items()
            },
        )
        self.groups: Table[Group] = Table(trace, {})
        self.requests: Table[Callable[[Term], None]] = Table(trace, {})


@dataclass(frozen=True)
class MpiCall:
    """A call's arguments, by the names in its signature."""

    plain: Invocation
    handles: Handles
    args: Mapping[str, Term]
    communicator: Communicator
    key: Hashable
    """Of this execution. It is kept because buffers are read long after the call."""

    def __getitem__(self, name: str) -> Term:
        return self.args[name]

    @property
    def trace(self) -> Trace:
        return self.plain.trace

    @property
    def name(self) -> str:
        return self.plain.name

    def constant(self, name: str) -> Term:
        return self.handles.constants[name]

    def type(self, name: str = "type") -> Datatype:
        return self.type_of(self[name])

    def type_of(self, handle: Term) -> Datatype:
        items, cases = self.handles.types.items, self.handles.types.cases(handle)
        size = extent = UNDEFINED if cases else opaque(causes_of(handle))
        for condition, each in cases:
            size = select(condition, items[each].size, size)
            extent = select(condition, items[each].extent, extent)
        if not (size.indices | extent.indices) <= set(self.trace.counters):
            return Datatype(opaque(causes_of(size, extent)), opaque())
        return items[cases[0][1]] if len(cases) == 1 else Datatype(size, extent)

    def element(self, name: str, position: Term | int, shape: Shape = INT) -> Term:
        return self.trace.memory.load(self[name] + position * shape.size, shape)

    def elements(self, name: str, count: Term, shape: Shape = INT) -> list[Term] | None:
        """Read a short array, or return None if its length is not known."""
        length = self.trace.concrete(count)
        if length is None or length > _MAX_LIST:
            return None
        return [self.element(name, each, shape) for each in range(length)]

    def put(self, name: str, value: Term, shape: Shape = INT, position: int = 0) -> None:
        self.trace.memory.store(self[name] + position * shape.size, shape, value)

    @property
    def counter(self) -> Term:
        """A loop counter private to this call, for summing over an array."""
        return symbol(Role.INDEX, self.key)

    def total(self, count: Term, term: Callable[[Term], Term]) -> Term:
        self.trace.facts.limit(self.counter, count)
        return summed(self.counter, count, term(self.counter))

    def node(self, pattern: Pattern, **fields: Any) -> Call:
        return Call(
            place=self.trace.place,
            name=self.name,
            pattern=pattern,
            instruction=self.plain.instruction,
            key=self.key,
            communicator=self.communicator,
            **fields,
        )

    @property
    def is_called_by_all(self) -> bool:
        """Whether all ranks of the communicator make this call from this call site."""
        facts = self.trace.facts
        here, colors = (
            facts.ranks_in(self.trace.where),
            facts.point.by_rank(self.communicator.color),
        )
        return not np.isin(colors[~here], colors[here]).any()


Handler = Callable[[MpiCall], Term | None]


class Handlers(dict[str, tuple[list[str], Handler]]):
    def of(self, names: str, signature: str = "") -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.update({f"MPI_{name}": (signature.split(), handler) for name in names.split()})
            return handler

        return register
