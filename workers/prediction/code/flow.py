"""The shape of a function's control flow: its loops, and the paths that only lead to an error."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from workers.llvm.codes import Opcode
from workers.prediction.code.model import Block, Function, Instruction, Loop, Operand
from workers.prediction.symbolic.terms import Role, Term

EXITS = frozenset({"exit", "_exit", "_Exit", "quick_exit"})
_SILENT = "Abort|Finalize|Initialized|Wtime|Comm_rank|Comm_size|Error_|.*_free"
_SENDING = re.compile(f"P?MPI_(?!{_SILENT})")


class _TangledError(Exception):
    pass


def region_of(function: Function) -> list[Block | Loop] | None:
    """None if a loop can be entered elsewhere than at its head."""
    users = defaultdict(set)
    for block in function.blocks:
        for operand in _used_in(block):
            users[operand].add(block)
    try:
        return _region(function.blocks[0], set(function.blocks), users)
    except _TangledError:
        return None


def _region(
    entry: Block, inside: set[Block], users: dict[Operand, set[Block]]
) -> list[Block | Loop]:
    onward = {b: [s for s in b.successors if s in inside and s is not entry] for b in inside}
    backward = defaultdict(list)
    order = _postorder(entry, onward, set())[::-1]
    for block in order:
        for successor in onward[block]:
            backward[successor].append(block)
    # Kosaraju's algorithm, which gives the components in the order wanted.
    region: list[Block | Loop] = []
    placed: set[Block] = set()
    for block in order:
        members = set(_postorder(block, backward, placed))
        if len(members) > 1 or (members and block in onward[block]):
            if any(set(backward[each]) - members for each in members - {block}):
                raise _TangledError
            region.append(_loop(block, members, [each for each in order if each in members], users))
        elif members:
            region.append(block)
    return region


def _loop(
    header: Block, members: set[Block], order: list[Block], users: dict[Operand, set[Block]]
) -> Loop:
    defined = (each for block in order for each in (*block.phis, *block.body))
    # Only the way back is sure to be the loop's own, and not inlined into it.
    ends = [block.end for block in order if header in block.successors]
    places = [each.place for each in ends if each.place] or filter(None, [header.end.place])
    results = [each for each in defined if not users[each] <= members]
    return Loop(
        header, members, _region(header, members, users), min(places, default=None), results
    )


def _postorder(start: Block, edges: dict[Block, list[Block]], seen: set[Block]) -> list[Block]:
    if start in seen:
        return []
    seen.add(start)
    order, path = [], [(start, reversed(edges[start]))]
    while path:
        if following := next((each for each in path[-1][1] if each not in seen), None):
            seen.add(following)
            path.append((following, reversed(edges[following])))
        else:
            order.append(path.pop()[0])
    return order


def _used_in(block: Block) -> Iterator[Operand]:
    """A phi's operand counts as used where its edge starts."""
    for instruction in (*block.body, block.end):
        yield from instruction.operands
    for successor in block.successors:
        yield from (sources[block] for sources in successor.phis.values())


def callee_of(instruction: Instruction) -> Function | None:
    target = instruction.operands[0] if instruction.opcode is Opcode.CALL else None
    key = target.key if isinstance(target, Term) and target.role is Role.ADDRESS else None
    return key if isinstance(key, Function) else None


def reachable(function: Function) -> set[Term]:
    """The functions and variables that it mentions, directly or not."""
    found, waiting = set(), list(function.mentions)
    while waiting:
        if (address := waiting.pop()) not in found:
            found.add(address)
            waiting += getattr(address.key, "mentions", ())
    return found


def may_send(functions: Iterable[Function]) -> bool:
    names = (e.name for f in functions for e in (f, *(each.key for each in reachable(f))))
    return any(_SENDING.match(each) for each in names)


def callees_from(start: Block) -> Iterator[Function]:
    """Those that this block and all after it call by name."""
    seen, waiting = {start}, [start]
    while waiting:
        block = waiting.pop()
        yield from filter(None, map(callee_of, block.body))
        waiting += set(block.successors) - seen
        seen.update(block.successors)


def mark_failing(functions: Iterable[Function], main: Function) -> None:
    functions = [each for each in functions if each.blocks]
    fatal: set[Function] = set()
    while True:
        found = {each for each in functions if _mark(each, each is main, fatal)}
        if found == fatal:
            return
        fatal = found


def _mark(function: Function, is_main: bool, fatal: set[Function]) -> bool:
    """Whether the whole function can only fail."""
    hopeful: set[Block] = set()
    candidates = [block for block in function.blocks if not _fails(block, fatal)]

    def may_succeed(block: Block, successor: Block) -> bool:
        return successor in hopeful and not (is_main and _returns_error(block, successor))

    count = -1
    while count != len(hopeful):
        count = len(hopeful)
        for block in reversed(candidates):
            if not block.successors or any(may_succeed(block, each) for each in block.successors):
                hopeful.add(block)
    for block in function.blocks:
        block.failing = {each for each in block.successors if not may_succeed(block, each)}
    return function.blocks[0] not in hopeful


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
