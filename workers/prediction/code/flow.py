"""Control-flow analysis: finds a function's loops, and the edges that can only lead to an error."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from workers.graphs import reachable, strongly_connected_components
from workers.llvm.codes import Opcode
from workers.prediction.code.model import Block, Function, Instruction, Loop, Operand
from workers.prediction.symbolic.terms import Role, Term

EXITS = frozenset(
    {"exit", "_exit", "_Exit", "quick_exit", "_FortranAStopStatement", "_FortranAExit"}
)
_SILENT = "Abort|Finalize|Initialized|Wtime|Comm_rank|Comm_size|Error_|.*_free"
_SENDING = re.compile(f"P?MPI_(?!{_SILENT})")


class _IrreducibleError(Exception):
    pass


def region_of(function: Function) -> list[Block | Loop] | None:
    """Return its blocks and loops in topological order, or None if a loop is irreducible."""
    users = defaultdict(set)
    for block in function.blocks:
        for operand in _used_in(block):
            users[operand].add(block)
    try:
        return _region(function.blocks[0], set(function.blocks), users)
    except _IrreducibleError:
        return None


def _region(
    entry: Block, inside: set[Block], users: dict[Operand, set[Block]]
) -> list[Block | Loop]:
    def onward(block: Block) -> list[Block]:
        return [each for each in reversed(block.successors) if each in inside and each is not entry]

    region: list[Block | Loop] = []
    entered: set[Block] = set()
    for component in strongly_connected_components([entry], onward):
        header, *others = component
        if not entered.isdisjoint(others):
            raise _IrreducibleError
        is_loop = others or header in onward(header)
        region.append(_loop(header, set(component), component, users) if is_loop else header)
        entered.update(each for block in component for each in onward(block))
    return region


def _loop(
    header: Block, members: set[Block], order: list[Block], users: dict[Operand, set[Block]]
) -> Loop:
    defined = (each for block in order for each in (*block.phis, *block.body))
    # Only the back edge is sure to be the loop's own, and not inlined into it.
    ends = [block.end for block in order if header in block.successors]
    places = [each.place for each in ends if each.place] or filter(None, [header.end.place])
    results = [each for each in defined if not users[each] <= members]
    return Loop(
        header, members, _region(header, members, users), min(places, default=None), results
    )


def _used_in(block: Block) -> Iterator[Operand]:
    """Yield the values that a block uses. A phi's operand is used in its predecessor."""
    for instruction in (*block.body, block.end):
        yield from instruction.operands
    for successor in block.successors:
        yield from (sources[block] for sources in successor.phis.values())


def callee_of(instruction: Instruction) -> Function | None:
    target = instruction.operands[0] if instruction.opcode is Opcode.CALL else None
    key = target.key if isinstance(target, Term) and target.role is Role.ADDRESS else None
    return key if isinstance(key, Function) else None


@functools.lru_cache(maxsize=4096)
def mentioned_by(function: Function) -> set[Term]:
    """The functions and variables that it mentions, directly or not."""
    return set(reachable(function.mentions, lambda each: getattr(each.key, "mentions", ())))


def may_send(functions: Iterable[Function]) -> bool:
    names = (e.name for f in functions for e in (f, *(each.key for each in mentioned_by(f))))
    return any(_SENDING.match(each) for each in names)


def callees_from(start: Block) -> Iterator[Function]:
    """Yield the functions called directly by this block or any block reachable from it."""
    for block in reachable([start], lambda each: each.successors):
        yield from filter(None, map(callee_of, block.body))


def mark_failing(functions: Iterable[Function], main: Function) -> None:
    functions = [each for each in functions if each.blocks]
    fatal: set[Function] = set()
    while True:
        found = {each for each in functions if _mark(each, each is main, fatal)}
        if found == fatal:
            return
        fatal = found


def _mark(function: Function, is_main: bool, fatal: set[Function]) -> bool:
    """Mark the function's failing edges, and return whether it always fails."""
    succeeding: set[Block] = set()
    stopping = _early_stops(function)
    candidates = [e for e in function.blocks if not (e in stopping or _fails(e, fatal))]

    def may_succeed(block: Block, successor: Block) -> bool:
        return successor in succeeding and not (is_main and _returns_error(block, successor))

    count = -1
    while count != len(succeeding):
        count = len(succeeding)
        for block in reversed(candidates):
            if not block.successors or any(may_succeed(block, each) for each in block.successors):
                succeeding.add(block)
    for block in function.blocks:
        block.failing = {each for each in block.successors if not may_succeed(block, each)}
    return function.blocks[0] not in succeeding


def _early_stops(function: Function) -> set[Block]:
    """Find each STOP with no MPI_Finalize before it, which is how Fortran reports errors."""

    def calls(block: Block, name: str) -> bool:
        return any(each and each.name == name for each in map(callee_of, block.body))

    stops = {each for each in function.blocks if calls(each, "_FortranAStopStatement")}
    if not stops:
        return stops
    used = [each.key for each in function.mentions if isinstance(each.key, Function)]
    ending = {f for f in used if "MPI_Finalize" in (f.name, *(e.key.name for e in mentioned_by(f)))}
    ended = [e for e in function.blocks if not ending.isdisjoint(map(callee_of, e.body))]
    return stops.difference(reachable(ended, lambda each: each.successors))


def _fails(block: Block, fatal: set[Function]) -> bool:
    for instruction in block.body:
        if callee := callee_of(instruction):
            if callee in fatal or callee.name == "MPI_Abort":
                return True
            is_last = instruction is block.body[-1] and block.end.opcode is Opcode.UNREACHABLE
            if callee.name in EXITS or (callee.blocks and is_last):
                # `exit(status)` may be the way out of a program that went well.
                return any(isinstance(each, Term) and each.number for each in instruction.operands)
    return block.end.opcode is Opcode.UNREACHABLE


def _returns_error(block: Block, successor: Block) -> bool:
    """Whether this edge settles that the function's result is not zero."""
    values: dict[Operand, Operand] = {}
    for _ in range(16):
        incoming = {phi: sources[block] for phi, sources in successor.phis.items()}
        values |= {phi: values.get(source, source) for phi, source in incoming.items()}
        if successor.end.opcode is Opcode.RET:
            results = (values.get(each, each) for each in successor.end.operands)
            return any(isinstance(each, Term) and each.number for each in results)
        if len(successor.successors) != 1:
            break
        block, successor = successor, successor.successors[0]
    return False
