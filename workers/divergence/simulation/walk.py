"""Takes the block's threads through a kernel in lockstep, and records what they do.

Both sides of an unknown test are followed, and join again where control flow does. A loop is
followed iteration by iteration at first. Then the registers that it changes are widened, until one
more iteration stands for all the rest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from workers.divergence.analysis.calls import callee_of
from workers.divergence.analysis.gating import Stop, bare_endings, stop_of
from workers.divergence.analysis.graph import LOOP_WEIGHT, Block, Loop
from workers.divergence.analysis.ssa import Ssa
from workers.divergence.analysis.threads import Shape, thread_limit
from workers.divergence.ptx import opcodes
from workers.divergence.ptx.syntax import (
    Address,
    Group,
    Instruction,
    Operand,
    Register,
    Symbol,
    bits_of,
)
from workers.divergence.simulation.block import Opaque, SimulatedBlock, Symbolic
from workers.divergence.simulation.evaluate import Evaluator, Registers
from workers.divergence.simulation.lanesets import LaneSet, Split, TooComplexError
from workers.divergence.simulation.polynomials import Polynomial
from workers.divergence.simulation.trace import Trace, Visit
from workers.divergence.simulation.widening import Widening

MAX_ITERATIONS = 12
"""Followed one by one. A tree reduction over the largest block has fewer."""
MAX_UNCERTAIN_ITERATIONS = 2
"""The same, if it is not known whether they happen."""
STEPS_IN_DETAIL = 10_000
"""After this many instructions, loops are widened at once."""
MAX_STEPS = 400_000
MAX_CALL_DEPTH = 16


def simulate(
    kernel: Ssa, callees: Mapping[str, Ssa], shape: Shape | None, is_swapped: bool = False
) -> Trace:
    """Run one block of a kernel, following only its calls to `callees`."""
    block = SimulatedBlock(shape, thread_limit(kernel.function), is_swapped)
    trace = Trace(block)
    simulation = _Simulation(trace, Evaluator(block, kernel.function), callees, block.sets.empty)
    try:
        _Frame(simulation, kernel, (), 1).run(_Arrival(block.everyone, {}))
    except TooComplexError as reason:
        trace.cut_short = str(reason)
    return trace


@dataclass
class _Simulation:
    trace: Trace
    evaluator: Evaluator
    callees: Mapping[str, Ssa]
    exited: LaneSet
    steps: int = 0
    slices: dict[Block, list[tuple[Instruction, bool]]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Arrival:
    lanes: LaneSet
    registers: Registers


@dataclass
class _LoopState:
    entered: LaneSet
    start: _Arrival
    """Of the latest iteration."""
    iterations: int = 1
    widening: Widening | None = None
    exits: dict[Block, tuple[Block, Registers]] = field(default_factory=dict)
    """Those taken in the latest iteration: by their target, the source and the registers."""


class _Frame:
    """One call of one function."""

    def __init__(
        self, simulation: _Simulation, ssa: Ssa, calls: tuple[Instruction, ...], weight: int
    ) -> None:
        self._simulation = simulation
        self._block = simulation.trace.block
        self._sets = self._block.sets
        self._evaluator = simulation.evaluator
        self._ssa = ssa
        self._calls = calls
        self._weight = weight
        self._endings = bare_endings(ssa.blocks, ("exit", "trap") if calls else opcodes.ENDINGS)
        self._pending: dict[tuple[Stop, int], _Arrival] = {}
        self._loops: dict[Loop, _LoopState] = {}
        simulation.trace.call_weights.setdefault(ssa.function, {})[calls] = weight

    def run(self, entry: _Arrival) -> Registers:
        """Return the registers with which the function returns."""
        returned: Registers = {}
        self._pending[(0, 0), 0] = entry
        while self._pending:
            stop, number = min(self._pending)
            block = self._ssa.blocks[number]
            arrival: _Arrival | None = self._pending.pop((stop, number))
            if arrival and block.loop and block.is_header:
                arrival = self._start_iteration(block, block.loop, arrival, is_first=not stop[1])
            if arrival:
                self._run_block(block, arrival.lanes, dict(arrival.registers))
                if not (block.successors or block.instructions):
                    returned = arrival.registers
        return returned

    def _run_block(self, block: Block, lanes: LaneSet, registers: Registers) -> None:
        self._simulation.steps += len(block.instructions) + 1
        if self._simulation.steps > MAX_STEPS:
            raise TooComplexError(f"it takes over {MAX_STEPS:,} steps to follow")
        for instruction, is_needed in self._worth_running(block):
            name = instruction.opcode.name
            active, skipping = self._guarded(instruction, lanes, registers)
            if name not in opcodes.PURE and instruction.opcode.space != "param":
                self._record(instruction, active, skipping, registers)
            if name in opcodes.JUMPS or name in opcodes.ENDINGS:
                self._jump(block, instruction, active, registers)
                lanes = skipping
            elif not active.possible:
                continue
            elif name == "call":
                self._call(block, instruction, active, registers)
            elif name == "st" and instruction.opcode.space == "param":
                self._pass(instruction, registers)
            elif is_needed:
                values = self._evaluator.results(instruction, registers, self._ssa.function, active)
                for register, value in zip(instruction.written, values, strict=False):
                    old = registers.get(register, value)
                    registers[register] = self._block.join(active, value, skipping, old)
        if block.following:
            self._send(block, block.following, lanes, registers)

    def _worth_running(self, block: Block) -> list[tuple[Instruction, bool]]:
        """Leave out arithmetic that steers nothing, and say of the rest if its result does."""
        slices, ssa = self._simulation.slices, self._ssa
        if block not in slices:
            flagged = ((i, not ssa.steering.isdisjoint(ssa.results[i])) for i in block.instructions)
            slices[block] = [
                (each, is_needed)
                for each, is_needed in flagged
                if is_needed or each.opcode.name not in opcodes.PURE
            ]
        return slices[block]

    def _value(self, operand: Operand, registers: Registers, bits: int = 64) -> Symbolic:
        return self._evaluator.operand(operand, registers, self._ssa.function, bits)

    def _guarded(
        self, instruction: Instruction, lanes: LaneSet, registers: Registers
    ) -> tuple[LaneSet, LaneSet]:
        """Return the lanes that an instruction's guard lets through, and the others."""
        if not instruction.guard:
            return lanes, self._sets.empty
        guard = self._evaluator.as_set(self._value(instruction.guard, registers), instruction)
        true, false = self._sets.intersection(lanes, guard), self._sets.difference(lanes, guard)
        return (false, true) if instruction.negated else (true, false)

    def _record(
        self, instruction: Instruction, active: LaneSet, skipping: LaneSet, registers: Registers
    ) -> None:
        evaluate, function = self._evaluator.operand, self._ssa.function
        operands = tuple([evaluate(each, registers, function) for each in instruction.operands])
        visit = Visit(active, skipping, self._simulation.exited, operands)
        self._simulation.trace.visits[instruction].append(visit)

    def _jump(self, block: Block, jump: Instruction, lanes: LaneSet, registers: Registers) -> None:
        if jump.opcode.name in ("exit", "trap"):
            self._simulation.exited = self._sets.union(self._simulation.exited, lanes)
            return
        index = self._value(jump.operands[0], registers) if jump.opcode.name == "brx" else None
        for position, target in enumerate(block.targets[:-1]):
            chosen = self._choosing(jump, index, position, lanes)
            self._send(block, target, self._sets.intersection(lanes, chosen), registers)
            lanes = self._sets.difference(lanes, chosen)
        self._send(block, block.targets[-1], lanes, registers)

    def _choosing(
        self, jump: Instruction, index: Symbolic | None, position: int, lanes: LaneSet
    ) -> LaneSet:
        """Return the threads that take one entry of a jump table."""
        if isinstance(index, Polynomial) and not index.terms:
            return self._sets.exactly(self._block.mask(index.constant == position))
        if isinstance(index, Polynomial) and not self._block.is_warp_uniform(index, lanes.possible):
            index = None
        return self._evaluator.as_set(index or Opaque.UNTRACKED, jump)

    def _send(self, source: Block, target: Block, lanes: LaneSet, registers: Registers) -> None:
        if not lanes.possible:
            return
        for loop in source.loops():
            if not loop.holds(target):
                self._loops[loop].exits[target] = (source, registers)
        if target in self._endings:
            self._simulation.exited = self._sets.union(self._simulation.exited, lanes)
            return
        live = {
            key: value
            for key, value in registers.items()
            if type(key) is Address or key in target.live
        }
        place = (stop_of(source, target), target.number)
        if earlier := self._pending.get(place):
            for key, value in earlier.registers.items():
                live[key] = self._block.join(earlier.lanes, value, lanes, live.get(key, value))
            lanes = self._sets.union(earlier.lanes, lanes)
        self._pending[place] = _Arrival(lanes, live)

    def _start_iteration(
        self, header: Block, loop: Loop, arrival: _Arrival, is_first: bool
    ) -> _Arrival | None:
        """Return what the iteration starts with, or None if earlier ones stand for it."""
        if loop.irreducible:
            raise TooComplexError("it has an irreducible loop")
        if is_first:
            self._loops[loop] = _LoopState(arrival.lanes, arrival)
            return arrival
        state = self._loops[loop]
        is_uncertain = not arrival.lanes.tests <= state.entered.tests
        limit = MAX_UNCERTAIN_ITERATIONS if is_uncertain else MAX_ITERATIONS
        if state.iterations >= limit or self._simulation.steps > STEPS_IN_DETAIL:
            back_edge = next(each for each in reversed(header.predecessors) if loop.holds(each))
            at = next(b.instructions[-1] for b in (back_edge, header) if b.instructions)
            state.widening = state.widening or Widening(self._block, at)
            before, among = state.start.registers, arrival.lanes.possible
            registers = state.widening.widened(before, arrival.registers, among)
            if registers is None:
                self._leave(state, arrival.lanes, at)
                return None
            arrival = _Arrival(arrival.lanes, registers)
        state.start, state.exits = arrival, {}
        state.iterations += 1
        return arrival

    def _leave(self, state: _LoopState, lanes: LaneSet, at: Instruction) -> None:
        """Send the threads that are still in a loop out by the exits of its last iteration."""
        deciding = lanes.tests - state.entered.tests
        split = max((test.split for test in deciding), default=Split.NONE)
        exits = list(state.exits.items())
        for position, (target, (source, registers)) in enumerate(exits, 1):
            leaving = lanes
            if position < len(exits):
                chosen = self._sets.unknown(split, at, self._block.everyone.possible)
                leaving = self._sets.intersection(lanes, chosen)
            self._send(source, target, leaving, registers)
            lanes = self._sets.difference(lanes, leaving)

    def _pass(self, store: Instruction, registers: Registers) -> None:
        """Store a call's argument, or a function's result."""
        address, source = store.operands[:2]
        if isinstance(address, Address):
            bits = min(bits_of(store.opcode.type), 64) or 64
            for at, part in enumerate(source.items if isinstance(source, Group) else (source,)):
                place = Address(address.base, address.offset + at * bits // 8)
                registers[place] = self._value(part, registers, bits)

    def _call(self, block: Block, call: Instruction, lanes: LaneSet, registers: Registers) -> None:
        first, last = call.operands[0], call.operands[-1]
        results = first.items if isinstance(first, Group) else ()
        arguments = last.items if isinstance(last, Group) else ()
        passed = {key: registers.pop(key) for key in list(registers) if _is_in(key, arguments)}
        for key in [key for key in registers if _is_in(key, results)]:
            del registers[key]
        registers.update(dict.fromkeys(call.written, Opaque.UNTRACKED))
        callee = self._simulation.callees.get(callee_of(call))
        if callee is None or call in self._calls or len(self._calls) >= MAX_CALL_DEPTH:
            return
        names = (Symbol(each.name) for each in callee.function.parameters)
        renamed = dict(zip(arguments, names, strict=False))
        entry: Registers = {
            Address(renamed[key.base], key.offset): value
            for key, value in passed.items()
            if isinstance(key, Address) and key.base in renamed
        }
        weight = self._weight * LOOP_WEIGHT**block.depth
        frame = _Frame(self._simulation, callee, (*self._calls, call), weight)
        not_results = {*renamed.values(), *map(Symbol, callee.function.nested_names)}
        for key, value in frame.run(_Arrival(lanes, entry)).items():
            if results and isinstance(key, Address) and key.base not in not_results:
                registers[Address(results[0], key.offset)] = value


def _is_in(key: Register | Address, parameters: tuple[Operand, ...]) -> bool:
    return isinstance(key, Address) and key.base in parameters
