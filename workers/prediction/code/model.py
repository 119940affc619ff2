"""The analysis's own IR: functions, loops, blocks and instructions, with terms for constants."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workers.llvm.codes import Opcode
from workers.prediction.symbolic.terms import Term

LIBRARIES = ("Open MPI", "MPICH", "SimGrid")
"""Any other is taken to behave as the first."""


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Shape(NamedTuple):
    """The size and kind of a scalar in memory. A pointer is an integer."""

    size: int
    real: bool = False


BYTE, INT, WORD, DOUBLE = Shape(1), Shape(4), Shape(8), Shape(8, real=True)
TEXT = Shape(0)
"""Characters that end somewhere in their own array, and so overwrite no number."""
Layout = tuple[tuple[int, Shape], ...]
"""The scalars of a type, each with its offset."""


@dataclass(eq=False, slots=True)
class Instruction:
    """An instruction, or a function's parameter, which has no opcode."""

    opcode: Opcode
    layout: Layout = ()
    """Of its result, or of what it stores."""
    bits: int = 0
    """Of an integer result."""
    is_record: bool = False
    operands: tuple["Operand", ...] = ()
    detail: Any = None
    """A predicate, an operand's width, strides, a size or a record's fields; and of a call,
    whether it was written in a header of the system's."""
    place: Place | None = None
    """None in the system's headers."""
    name: str = ""
    """Of the variable that gets its value."""

    @property
    def real(self) -> bool:
        return bool(self.layout) and self.layout[0][1].real


Operand = Instruction | Term


@dataclass(eq=False)
class Block:
    body: list[Instruction] = field(default_factory=list)
    end: Instruction = field(default_factory=lambda: Instruction(Opcode.UNREACHABLE))
    successors: list["Block"] = field(default_factory=list)
    phis: dict[Instruction, dict["Block", Operand]] = field(default_factory=dict)
    failing: set["Block"] = field(default_factory=set)
    """The successors from which the program can only end in an error."""


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: set[Block]
    region: list["Block | Loop"]
    """Its blocks and inner loops in topological order, ignoring its back edges."""
    place: Place | None
    results: list[Instruction]
    """Its live-out values."""


@dataclass(eq=False)
class Function:
    name: str
    """Its symbol."""
    title: str
    place: Place | None = None
    parameters: list[Instruction] = field(default_factory=list)
    copied: dict[int, int] = field(default_factory=dict)
    """The sizes of the structs that it takes by value, by position."""
    blocks: list[Block] = field(default_factory=list)
    """There are none if it is defined elsewhere."""
    region: list[Block | Loop] | None = None
    """Its blocks and loops in topological order, or None if a loop is irreducible."""
    mentions: set[Term] = field(default_factory=set)
    is_binding: bool = False
    """Whether it is MPI's for Fortran. It then has the name of the one for C."""


@dataclass(eq=False)
class Variable:
    """A global variable. `cells` is its initialiser, with zeros omitted, or None if not known."""

    name: str
    size: int
    is_constant: bool
    cells: dict[int, tuple[Shape, Term]] | None = None

    @property
    def title(self) -> str:
        """Its name in the source, without the function or module that it belongs to."""
        return re.sub(r"^_Q[FM].*E|.*\.", "", self.name)


@dataclass(frozen=True)
class Interface:
    """MPI as the program's own mpi.h or mpif.h declares it."""

    constants: dict[str, Term]
    type_sizes: dict[Term, Shape]
    """Of the predefined datatypes, by handle."""
    is_fortran: bool = False


@dataclass
class Code:
    """A whole program. A function's or variable's address is a symbol with it as the key."""

    main: Function
    constructors: list[Function]
    variables: dict[str, Term]
    interfaces: list[Interface]
    library: str
    """The MPI library whose MPI_Dims_create is assumed."""
    parallel: dict[Place, bool] = field(default_factory=dict)
    """The lines under an OpenMP directive, and whether each is a loop that the threads share."""
