"""A program's constraints, with what is needed to speak of them in the terms of its source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from workers.pointsto.constraints import Step, System


class Storage(StrEnum):
    FUNCTION = "function"
    GLOBAL = "global"
    LOCAL = "local"
    HEAP = "heap"
    EXTERNAL = "external"
    """Memory that a library owns."""
    UNNAMED = "unnamed"
    """Literals, and what the compiler keeps for itself."""


@dataclass(frozen=True, slots=True)
class Origin:
    """What an object is in the source."""

    name: str
    storage: Storage
    file: str = ""
    line: int = 0
    members: Mapping[str, tuple[Step, ...]] = field(default_factory=dict)
    """For each path, such as `.next`, the steps that lead to it from the first field."""


@dataclass(slots=True)
class Named:
    """A variable of the source. In registers it is many values, and in memory many fields."""

    name: str
    function: str
    file: str
    line: int
    values: list[int] = field(default_factory=list)
    homes: list[int] = field(default_factory=list)
    """The first fields of the objects that hold it."""
    is_aggregate: bool = False
    """It is a struct in its caller's memory, and `values` stand for all its members."""


@dataclass(frozen=True, slots=True)
class Site:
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


@dataclass
class Program:
    system: System = field(default_factory=System)
    origins: dict[int, Origin] = field(default_factory=dict)
    """By each object's first field."""
    names: list[Named] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    direct_calls: set[tuple[int, int]] = field(default_factory=set)
    """The addresses of caller and callee."""
    unmodelled: dict[str, str] = field(default_factory=dict)
    """Each with the `file:line` of a use, if one is known."""
