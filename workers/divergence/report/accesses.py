"""What one warp's access costs: sectors of global memory, or turns at shared memory's banks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from workers.divergence.ptx.opcodes import access_bytes
from workers.divergence.ptx.syntax import WARP, Address, Instruction, Number

SECTOR = 32
BANKS = 32
WORD = 4

_OPERATIONS = {"ld": "load", "ldu": "load", "st": "store", "atom": "atomic", "red": "atomic"}

Offsets = tuple[int, ...]
"""Each lane's address, less something that all share."""


@dataclass(frozen=True, slots=True)
class Touch:
    operation: str
    space: str
    address: Address
    size: int


def touches(instruction: Instruction) -> Iterator[Touch]:
    opcode = instruction.opcode
    if opcode.name in _OPERATIONS and opcode.space != "param":
        for operand in instruction.operands[:2]:
            if isinstance(operand, Address) and (size := access_bytes(opcode)):
                yield Touch(_OPERATIONS[opcode.name], opcode.space, operand, size)
    elif opcode.name == "cp" and opcode.modifiers[1:2] in (("ca",), ("cg",)):
        match instruction.operands:
            case (Address() as target, Address() as source, Number(4 | 8 | 16 as count), *_):
                yield Touch("load", "global", source, int(count))
                yield Touch("store", "shared", target, int(count))


@lru_cache(maxsize=4096)
def sectors(offsets: Offsets, size: int) -> tuple[int, int]:
    """Those touched, and the fewest that could hold as many bytes. The lowest lane is aligned."""
    starts = {offset - min(offsets) for offset in offsets}
    touched = {byte // SECTOR for start in starts for byte in (start, start + size - 1)}
    return len(touched), -(-len(starts) * size // SECTOR)


@lru_cache(maxsize=4096)
def turns(offsets: Offsets, size: int) -> tuple[int, int]:
    """Those taken, and the fewest. Wide accesses are served a half or a quarter warp at a time."""
    served = min(WARP, BANKS * WORD // size)
    phases = [offsets[first : first + served] for first in range(0, len(offsets), served)]
    taken = 0
    for phase in phases:
        words = {(offset + byte) // WORD for offset in phase for byte in range(0, size, WORD)}
        taken += max(Counter(word % BANKS for word in words).values())
    return taken, len(phases)
