"""Where each register's value could live, if not in a register.

A warp's slot is safe because every lane writes it before reading it, and all write the same bits.
If it is written more than once, the lanes must also meet before each write, or a fast lane would
overwrite what a slow one has yet to read. They can meet only where all live lanes come.
"""

from collections.abc import Container
from dataclasses import dataclass

from workers.divergence.analysis import ordering
from workers.divergence.analysis.calls import callee_of
from workers.divergence.analysis.graph import Block
from workers.divergence.analysis.solve import Analysis
from workers.divergence.analysis.ssa import Node
from workers.divergence.analysis.transfer import ORDERINGS
from workers.divergence.analysis.values import Factors, Value
from workers.divergence.ptx import opcodes
from workers.divergence.ptx.syntax import Instruction, Register, Symbol

LONGEST_REPLAY = 6
_CHEAP = frozenset(
    {"mov", "cvta", "cvt", "add", "sub", "mul", "mad", "shl", "shr", "and", "or", "xor", "neg"}
)
_STEADY = ("%tid.", "%ntid.", "%ctaid.", "%nctaid.", "%laneid")


@dataclass(frozen=True)
class Formula:
    """A constant, or affine with a constant base."""

    value: Value


@dataclass(frozen=True)
class Slot:
    """Uniform or affine: the base goes to the warp's slot in shared memory."""

    factors: Factors
    is_rewritten: bool


@dataclass(frozen=True)
class Replay:
    """Set once, by a cheap instruction whose operands need no register either."""

    instruction: Instruction
    length: int
    slots: frozenset[Register]
    is_free: bool
    """A parameter or a constant, which machine code names directly."""


@dataclass(frozen=True)
class Local:
    pass


Home = Formula | Slot | Replay | Local


def may_wait(instruction: Instruction) -> bool:
    """Whether a lane could be held here, or in a loop around here, by another lane."""
    opcode = instruction.opcode
    polls = opcode.name == "atom" or (opcode.name == "ld" and ORDERINGS & {*opcode.modifiers})
    return bool(polls) or ordering.synchronises(instruction)


def can_meet(analysis: Analysis, waiting_functions: Container[str]) -> bool:
    """A new barrier would hang a lane that waits for what another does after that barrier."""
    blocks = analysis.ssa.blocks
    if ordering.sites_of(blocks, lambda each: callee_of(each) in waiting_functions):
        return False
    for site in ordering.sites_of(blocks, may_wait):
        instruction = site.instruction
        name = instruction.opcode.name
        if name in opcodes.COLLECTIVE or ordering.is_unaligned_barrier(instruction):
            has_mask = name in ("bar", "shfl", "vote", "match", "redux", "elect")
            mask = analysis.operand(instruction, instruction.operands[-1]) if has_mask else None
            if analysis.is_apart(site) or (mask and not mask.is_uniform):
                return False
        elif name not in opcodes.BARRIERS and site.block.loop and site.block in analysis.apart:
            return False
    return True


def homes_of(analysis: Analysis, may_meet: bool) -> dict[Register, Home]:
    """Predicates, and the registers of inline assembly, stay where they are."""
    ssa = analysis.ssa
    definitions: dict[Register, list[tuple[Block, Instruction, Value]]] = {}
    staying: set[Register] = set()
    for block in ssa.blocks:
        for instruction in block.instructions:
            for register, node in zip(instruction.written, ssa.results[instruction], strict=True):
                entry = (block, instruction, analysis.values[node])
                definitions.setdefault(register, []).append(entry)
                if register.bits not in (16, 32, 64) or register.nested or _may_fuse(node):
                    staying.add(register)

    homes: dict[Register, Home] = {}
    steady: dict[Register, Home] = {}
    for register, found in definitions.items():
        if register in staying:
            continue
        blocks, instructions, values = zip(*found, strict=True)
        first = values[0]
        is_affine = first.is_affine and all(each.factors == first.factors for each in values)
        is_affine &= first.is_uniform or opcodes.is_integer(register.type)
        is_once = len(found) == 1 and not blocks[0].loop
        is_together = may_meet and analysis.apart.keys().isdisjoint(blocks)
        # Only a definition that comes before every use can be repeated at one.
        is_steady = len(found) == 1 and register not in ssa.blocks[0].live
        replay = _replay(analysis, instructions[0], steady) if is_steady else None

        home: Home = Local()
        if replay and replay.is_free:
            home = replay
        elif is_affine and all(each.is_fixed and each.residue == first.residue for each in values):
            home = Formula(first)
        elif is_affine and (is_once or is_together) and not any(i.guard for i in instructions):
            home = Slot(first.factors, is_rewritten=not is_once)
        elif replay:
            home = replay
        homes[register] = home
        if is_steady and home != Local() and not _may_be_hidden(analysis, register):
            steady[register] = home
    return homes


def _may_fuse(node: Node) -> bool:
    """ptxas may fuse such a product with a sum. Storing it would round it, and change results."""
    while node.instruction and node.instruction.opcode.name == "neg" and node.inputs:
        node = node.inputs[0]
    opcode = node.instruction.opcode if node.instruction else None
    if opcode is None or opcode.name != "mul" or opcodes.is_integer(opcode.type):
        return False
    return {"rn", "rz", "rm", "rp"}.isdisjoint(opcode.modifiers)


def _may_be_hidden(analysis: Analysis, register: Register) -> bool:
    names = analysis.ssa.function.nested_names
    return register.name in names or register.name.rstrip("0123456789") in names


def _replay(
    analysis: Analysis, instruction: Instruction, steady: dict[Register, Home]
) -> Replay | None:
    opcode = instruction.opcode
    if instruction.guard or instruction.written != instruction.operands[:1]:
        return None
    symbols = [each.name for each in instruction.operands if isinstance(each, Symbol)]
    if (opcode.name, opcode.space) == ("ld", "param"):
        is_parameter = analysis.values[analysis.ssa.results[instruction][0]].is_uniform
        return (
            Replay(instruction, 1, frozenset(), True)
            if is_parameter and not instruction.read
            else None
        )
    is_cheap = opcode.name in _CHEAP and (
        opcode.name == "mov" or all(map(opcodes.is_integer, opcode.types))
    )
    is_hidden = not analysis.ssa.function.nested_names.isdisjoint(symbols)
    if not is_cheap or is_hidden or any(s[0] == "%" and not s.startswith(_STEADY) for s in symbols):
        return None

    length = 1
    slots: set[Register] = set()
    is_free = opcode.name in ("mov", "cvta") and not any(s.startswith("%") for s in symbols)
    for register in set(instruction.read):
        match steady.get(register):
            case None:
                return None
            case Replay() as source:
                length += source.length * (not source.is_free)
                slots |= source.slots
                is_free &= source.is_free and source.length < LONGEST_REPLAY
            case source:
                length, is_free = length + 2, False
                slots |= {register} if isinstance(source, Slot) else set()
    if is_free:
        length += sum(
            each.length for r in instruction.read if isinstance(each := steady[r], Replay)
        )
    return (
        Replay(instruction, length, frozenset(slots), is_free) if length <= LONGEST_REPLAY else None
    )
