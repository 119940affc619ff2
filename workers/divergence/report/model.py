"""What is reported of a kernel. These are the fields of the JSON."""

from dataclasses import dataclass, field
from enum import StrEnum


class Trouble(StrEnum):
    """From the gravest down."""

    DIVERGENT_BARRIER = "divergent_barrier"
    UNCOALESCED = "uncoalesced"
    BANK_CONFLICT = "bank_conflict"
    DIVERGENT_BRANCH = "divergent_branch"
    IRREGULAR = "irregular"
    UNKNOWN_INSTRUCTION = "unknown_instruction"


@dataclass(frozen=True, slots=True)
class Step:
    """One link in the chain of values behind a divergence."""

    file: str
    line: int
    what: str


@dataclass(frozen=True, slots=True)
class Decision:
    """A branch, or a barrier that a branch may keep some threads from."""

    file: str
    line: int
    ptx_line: int
    divergent: bool
    chain: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Access:
    file: str
    line: int
    ptx_line: int
    space: str
    operation: str
    bytes: int
    stride: int | None
    assumed: bool
    """The stride and the counts rest on the kernel's `assumptions`."""
    transactions: int | None
    """32-byte sectors of global memory, or turns at the banks of shared memory, for one warp."""
    fewest: int | None
    """The transactions that the same bytes would take at best."""


@dataclass(frozen=True, slots=True)
class Unknown:
    file: str
    line: int
    ptx_line: int
    opcode: str


@dataclass(frozen=True, slots=True)
class Remark:
    file: str
    line: int
    trouble: Trouble
    message: str
    chain: tuple[Step, ...] = ()


@dataclass
class KernelReport:
    name: str
    signature: str
    file: str
    line: int
    block: tuple[int, int, int] | None
    assumptions: str
    instructions: int = 0
    values: dict[str, int] = field(default_factory=dict)
    branches: list[Decision] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    barriers: list[Decision] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    findings: list[Remark] = field(default_factory=list)
    """One for each line and message, however often the compiler copied the line."""

    def lines_with(self, trouble: Trouble) -> int:
        return len({(each.file, each.line) for each in self.findings if each.trouble == trouble})
