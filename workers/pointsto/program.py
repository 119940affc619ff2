"""A program's constraints, with what is needed to speak of them in the terms of its source."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workers.pointsto.constraints import Step, System
from workers.pointsto.rows import Rows


class Storage(StrEnum):
    FUNCTION = "function"
    GLOBAL = "global"
    LOCAL = "local"
    HEAP = "heap"
    EXTERNAL = "external"
    """Memory or code that a library owns."""
    UNNAMED = "unnamed"
    """Literals, and what the compiler keeps for itself."""


@dataclass(frozen=True, slots=True)
class Member:
    """A scalar in a variable, or all those that differ only in their indices."""

    steps: tuple[Step, ...]
    """They lead to it from the variable's first field."""
    pointees: tuple[int | None, ...] = ()
    """For each `*` that it can take, the bytes of what that gives, or 0 if they are not known.
    None stands for a `*` that only picks an array's element."""


class Origin(NamedTuple):
    """What an object is in the source."""

    name: str
    storage: Storage
    file: str = ""
    line: int = 0
    members: Mapping[str, Member] = MappingProxyType({})
    """By path, such as `.next` or `[].name`."""


class Origins(dict[int, Origin]):
    """By each object's first field. Few are ever needed, so one may be made when it is."""

    describe: Callable[[int], Origin]

    def __missing__(self, first: int) -> Origin:
        return self.setdefault(first, self.describe(first))


@dataclass(slots=True)
class Named:
    """A variable of the source. In registers it is many values, and in memory many fields."""

    name: str
    function: str
    file: str
    line: int
    members: Mapping[str, Member] = field(default_factory=dict)
    """By path, if its type is known. That of a scalar variable is empty."""
    values: list[int] = field(default_factory=list)
    homes: list[int] = field(default_factory=list)
    """The first fields of the objects that hold it."""
    addresses: list[int] = field(default_factory=list)
    """Pointers to it, if its memory is not its own."""


class IndirectCallSite(NamedTuple):
    """Where a call goes through a pointer."""

    call: int
    """Among the system's."""
    caller: int
    """The function's address."""
    file: str = ""
    line: int = 0
    column: int = 0
    through: str = ""
    """The library function that makes the call, if it is a callback."""


class SourceLine(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class Trace:
    """The assignments of a program with their places, from which an answer is explained."""

    statements: Callable[[], NDArray[np.void]]
    """Gives rows like those of a summary, after linking."""
    file_name: Callable[[int], str]
    field_at: Mapping[int, int]
    """For each pointer that is the address of an object, its first field."""


@dataclass
class Program:
    system: System = field(default_factory=System)
    origins: Origins = field(default_factory=Origins)
    names: Callable[[], list[Named]] = list
    """Only questions about variables need them."""
    sites: list[IndirectCallSite] = field(default_factory=list)
    direct_calls: Rows = field(default_factory=lambda: Rows(2))
    """The addresses of caller and callee. A pair may be repeated."""
    unmodelled: dict[str, str] = field(default_factory=dict)
    """Each with the `file:line` of a use, if one is known."""
    entries: set[int] = field(default_factory=set)
    """The addresses of the functions that are called from outside."""
    declared: set[int] = field(default_factory=set)
    """The addresses of the functions that have no body."""
    unseen: set[int] = field(default_factory=set)
    """The addresses of those that stand for code outside the program, such as `(unknown code)`."""
    signatures: dict[int, str] = field(default_factory=dict)
    """By address, the own signature of each function that a pointer may hold, if it is known."""
    word: int = 8
    """In bytes."""
    has_fields: bool = True
    is_library: bool = False
    integer_casts: list[SourceLine] = field(default_factory=list)
    """Where a number is cast to a pointer."""
    sentinels: list[SourceLine] = field(default_factory=list)
    """Where a constant near null is used as a pointer."""
    bounded_indices: list[SourceLine] = field(default_factory=list)
    """Where an index is taken to stay within an array member."""
    trace: Trace | None = None
