"""Gives the registers that an instruction writes their symbolic values."""

from functools import lru_cache

from workers.divergence.analysis.values import as_signed
from workers.divergence.ptx.opcodes import PURE, TAKE_CARRY, is_integer
from workers.divergence.ptx.syntax import (
    WARP,
    Address,
    Function,
    Group,
    Instruction,
    Modified,
    Number,
    Operand,
    Register,
    Symbol,
    bits_of,
)
from workers.divergence.simulation import integers
from workers.divergence.simulation.block import Opaque, SimulatedBlock, Symbolic, most_opaque
from workers.divergence.simulation.comparisons import compare
from workers.divergence.simulation.lanesets import LaneSet, Split
from workers.divergence.simulation.polynomials import Polynomial

Registers = dict[Register | Address, Symbolic]
"""With the arguments and results of calls, under their addresses in parameter space."""


class Evaluator:
    def __init__(self, block: SimulatedBlock, kernel: Function) -> None:
        self._block = block
        self._sets = block.sets
        self._positions: dict[Operand, int] = {
            Symbol(each.name): at for at, each in enumerate(kernel.parameters)
        }
        self._named: dict[Operand, Symbolic] = {}

    def operand(
        self, operand: Operand, registers: Registers, function: Function, bits: int = 64
    ) -> Symbolic:
        if type(operand) is Register:
            return registers.get(operand) or Opaque.UNTRACKED
        match operand:
            case Number(number) if bits == 1:
                return self._block.everyone if number else self._sets.empty
            case Number(int(number)):
                return _literal(number, bits)
            case Number():
                return self._block.unknown()
            case Symbol(name) if name[0] == "%":
                return self._block.special.get(name, Opaque.UNTRACKED)
            case Symbol(name) if variable := function.variables.get(name):
                if operand not in self._named:
                    address = self._block.unknown(variable.alignment, low=0, variable=variable)
                    self._named[operand] = address
                return self._named[operand]
            case Address(base, offset):
                value = self.operand(base, registers, function)
                if offset and isinstance(value, Polynomial):
                    return value.with_constant(value.constant + as_signed(offset, 64))
                return value
            case Modified(register, "!", "") if isinstance(
                held := registers.get(register), LaneSet
            ):
                return self._sets.difference(self._block.everyone, held)
        return Opaque.UNTRACKED

    def as_set(self, value: Symbolic, at: Instruction) -> LaneSet:
        """Read a value as a predicate. One that is not known becomes a new test."""
        if isinstance(value, LaneSet):
            return value
        if isinstance(value, Opaque):
            split = value.value
        else:
            differs = self._block.differs_by_warp(value, self._block.everyone.possible)
            split = Split.BETWEEN_WARPS if differs else Split.NONE
        return self._sets.unknown(split, at, self._block.everyone.possible)

    def results(
        self, instruction: Instruction, registers: Registers, function: Function, lanes: LaneSet
    ) -> list[Symbolic]:
        """Return a value for each register written, as the lanes that execute it get it."""
        opcode, written = instruction.opcode, instruction.written
        bits = 64 if "wide" in opcode.modifiers else min(bits_of(opcode.type), 64) or 64
        sources = [
            self.operand(each, registers, function, bits) for each in instruction.operands[1:]
        ]
        if opcode.name in ("ld", "ldu"):
            values = self._load(instruction, sources[0], registers, lanes)
        elif opcode.name == "setp":
            values = self._set_predicates(instruction, sources, lanes)
        elif opcode.name in PURE and written == instruction.operands[:1]:
            values = [self._pure(instruction, sources, lanes)]
        else:
            values = [self._other(instruction, sources, lanes) for _ in written]
        if len(written) == 1 and written[0].bits != 1:
            return values
        return [
            self.as_set(value, instruction) if register.bits == 1 else value
            for register, value in zip(written, values, strict=False)
        ]

    def _from_uniform(self, sources: list[Symbolic], lanes: LaneSet, factor: int = 1) -> Symbolic:
        """Return the result of an unmodelled function: a new unknown, if the lanes agree on it."""
        block, among = self._block, lanes.possible
        known = [each for each in sources if isinstance(each, Polynomial)]
        if len(known) < len(sources) or not all(block.is_warp_uniform(k, among) for k in known):
            return most_opaque(*sources)
        differs = any(block.differs_by_warp(each, among) for each in known)
        return block.unknown(factor, differs_by_warp=differs)

    def _load(
        self, load: Instruction, address: Symbolic, registers: Registers, lanes: LaneSet
    ) -> list[Symbolic]:
        space, source = load.opcode.space, load.operands[1]
        if space == "param" and isinstance(source, Address) and isinstance(source.base, Symbol):
            size = bits_of(load.opcode.type) // 8
            target = load.operands[0]
            parts = target.items if isinstance(target, Group) else (target,)
            return [
                self._parameter(Address(source.base, source.offset + at * size), size, registers)
                for at, part in enumerate(parts)
                if isinstance(part, Register)
            ]
        if not isinstance(address, Polynomial):
            return [address] * len(load.written)
        if space == "local" or space_of(address) == "local":
            return [Opaque.UNTRACKED] * len(load.written)
        if not self._block.is_warp_uniform(address, lanes.possible):
            return [Opaque.DATA] * len(load.written)
        return [self._from_uniform([address], lanes) for _ in load.written]

    def _parameter(self, address: Address, size: int, registers: Registers) -> Symbolic:
        if address in registers:
            return registers[address] if size >= 4 else Opaque.UNTRACKED
        position = self._positions.get(address.base)
        if position is None:
            return Opaque.UNTRACKED
        if address not in self._named:
            self._named[address] = self._block.unknown(parameter=position, may_be_pointer=size == 8)
        return self._named[address]

    def _set_predicates(
        self, setp: Instruction, sources: list[Symbolic], lanes: LaneSet
    ) -> list[Symbolic]:
        a, b, *third = sources
        holds = None
        if isinstance(a, Polynomial) and isinstance(b, Polynomial) and is_integer(setp.opcode.type):
            holds = compare(self._block, setp, a, b, lanes.possible)
        holds = holds or self.as_set(self._from_uniform([a, b], lanes), setp)
        if not third and setp.written == setp.operands[:1]:
            return [holds]
        outcomes = [holds, self._sets.difference(self._block.everyone, holds)]
        if third:
            name = next(word for word in setp.opcode.modifiers if word in ("and", "or", "xor"))
            outcomes = [self._logic(name, each, self.as_set(third[0], setp)) for each in outcomes]
        target = setp.operands[0]
        targets = target.items if isinstance(target, Group) else (target,)
        return [each for each, to in zip(outcomes, targets, strict=False) if to in setp.written]

    def _logic(self, name: str, a: LaneSet, b: LaneSet) -> LaneSet:
        sets = self._sets
        combine = {"and": sets.intersection, "or": sets.union, "xor": sets.symmetric_difference}
        return combine[name](a, b)

    def _pure(self, instruction: Instruction, sources: list[Symbolic], lanes: LaneSet) -> Symbolic:
        opcode, sets = instruction.opcode, self._sets
        if opcode.name in ("mov", "cvta"):
            return sources[0]
        if opcode.name == "selp":
            chosen = self.as_set(sources[2], instruction)
            first, second = sets.intersection(lanes, chosen), sets.difference(lanes, chosen)
            return self._block.join(first, sources[0], second, sources[1])
        if opcode.type == "pred" and opcode.name in ("and", "or", "xor", "not"):
            a, b, *_ = *(self.as_set(each, instruction) for each in sources), self._block.everyone
            return self._logic("xor" if opcode.name == "not" else opcode.name, a, b)
        if opcode.name in TAKE_CARRY:
            return Opaque.UNTRACKED
        known = [each for each in sources if isinstance(each, Polynomial)]
        is_integral = opcode.types and all(map(is_integer, opcode.types))
        if len(known) < len(sources) or not is_integral or "sat" in opcode.modifiers:
            return self._from_uniform(sources, lanes)
        exact = integers.compute(opcode, known, instruction.written[0].bits)
        return exact or self._approximate(instruction, known, lanes)

    def _approximate(self, at: Instruction, sources: list[Polynomial], lanes: LaneSet) -> Symbolic:
        """Keep what can be kept of an integer result that is no polynomial of its sources."""
        name, bits = at.opcode.name, bits_of(at.opcode.type)
        value, number = sources[0], sources[-1].number
        if name == "shr" and number == bits - 1 and bits >= 32:
            is_index = not self._block.is_warp_uniform(value, lanes.possible)
            if is_index or value.bounds()[0].min() >= 0:
                return Polynomial.of(0)  # the sign, with which a signed division starts
        if name == "shl" and sources[1].terms and len(value.terms) < integers.MAX_TERMS:
            scale = self._from_uniform([sources[1]], lanes)
            return value * scale if isinstance(scale, Polynomial) else scale
        if name == "rem" and len(value.terms) + len(sources[1].terms) < integers.MAX_TERMS:
            # Compilers write x / n * n as x - x % n, which must stay a multiple of n.
            quotient = self._from_uniform(list(sources), lanes)
            return value - quotient * sources[1] if isinstance(quotient, Polynomial) else quotient
        factor = number & -number if name == "and" and number else 1
        return self._from_uniform(list(sources), lanes, factor)

    def _other(self, instruction: Instruction, sources: list[Symbolic], lanes: LaneSet) -> Symbolic:
        opcode, block = instruction.opcode, self._block
        if opcode.name in ("bar", "barrier"):
            return block.unknown(differs_by_warp=len(instruction.operands) > 3)
        if opcode.name == "atom":
            return Opaque.DATA
        numbers = [each.number if isinstance(each, Polynomial) else None for each in sources]
        if "sync" in opcode.modifiers and numbers[-1:] == [-1]:
            is_broadcast = "idx" in opcode.modifiers and numbers[1] is not None
            if opcode.name in ("vote", "redux") or (is_broadcast and numbers[2] == WARP - 1):
                return block.unknown(differs_by_warp=True)
        return Opaque.UNTRACKED


@lru_cache(maxsize=4096)
def _literal(number: int, bits: int) -> Polynomial:
    return Polynomial.of(as_signed(number, bits))


def space_of(address: Polynomial) -> str:
    """Return the state space of the variable that an address lies in, or nothing."""
    variables = [unknown.variable for monomial in address.terms for unknown in monomial]
    return next((variable.space for variable in variables if variable), "")
