"""What is reported of a kernel. These are the fields of the JSON."""

from dataclasses import dataclass, field
from enum import StrEnum


class Trouble(StrEnum):
    """The sorts of finding, from the gravest down."""

    DIVERGENT_BARRIER = "divergent_barrier"
    SHUFFLE_MASK = "shuffle_mask"
    UNCOALESCED = "uncoalesced"
    BANK_CONFLICT = "bank_conflict"
    LOCAL_ARRAY = "local_array"
    DIVERGENT_BRANCH = "divergent_branch"
    IRREGULAR = "irregular"
    UNKNOWN_INSTRUCTION = "unknown_instruction"


BUGS = (Trouble.DIVERGENT_BARRIER, Trouble.SHUFFLE_MASK)
"""These can make a kernel hang or compute the wrong result. The others only cost time."""
FAULTS = (*BUGS, Trouble.UNCOALESCED, Trouble.BANK_CONFLICT, Trouble.LOCAL_ARRAY)
"""The sorts whose warnings decide a kernel's outcome in a campaign, from the gravest down."""


@dataclass(frozen=True, slots=True)
class ChainStep:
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
    chain: tuple[ChainStep, ...]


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
    """The sectors of global memory, or wavefronts of shared memory, of its worst request."""
    fewest: int | None
    """The transactions that the same bytes would take at best."""


@dataclass(frozen=True, slots=True)
class UnknownInstruction:
    file: str
    line: int
    ptx_line: int
    opcode: str


@dataclass(frozen=True, slots=True)
class KernelFinding:
    file: str
    line: int
    trouble: Trouble
    message: str
    chain: tuple[ChainStep, ...] = ()
    remedy: str = ""
    cost: float = 0.0
    """What a warp wastes here, in issue slots, with every loop taken to run `LOOP_WEIGHT` times."""
    minor: bool = False
    """It is cheap or uncertain, and is printed only on request."""
    fingerprint: str = ""
    """Identifies it from one run to the next, even if its line moves."""

    @property
    def text(self) -> str:
        return f"{self.message}; {self.remedy}" if self.remedy else self.message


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
    unknown: list[UnknownInstruction] = field(default_factory=list)
    findings: list[KernelFinding] = field(default_factory=list)
    """One for each line and sort, however often the compiler copied the line. Worst first."""
    cut_short: str = ""
    """Why the lanes could not be followed to the kernel's end."""

    @property
    def gravest_fault(self) -> Trouble | None:
        found = {each.trouble for each in self.findings if not each.minor}
        return next((fault for fault in FAULTS if fault in found), None)

    def lines_with(self, trouble: Trouble) -> int:
        return len({(each.file, each.line) for each in self.findings if each.trouble == trouble})
