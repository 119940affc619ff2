"""A function's control-flow graph, its loops, and which registers are live where.

Blocks are numbered so that every edge but a back edge goes forwards, and the blocks of a loop
are consecutive. Unreachable code has no block.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from workers.divergence.ptx.opcodes import ENDINGS, JUMPS
from workers.divergence.ptx.syntax import Function, Instruction, Label, Register
from workers.errors import InputError

MOST_NESTED_LOOPS = 100


@dataclass(eq=False, slots=True)
class Loop:
    parent: "Loop | None"
    depth: int
    headers: "list[Block]"
    tangled: bool
    """It or a loop around it has several entries, so lanes cannot be said to share an iteration."""
    first: int = 0
    last: int = 0

    def holds(self, block: "Block") -> bool:
        return self.first <= block.number <= self.last


@dataclass(eq=False, slots=True)
class Block:
    instructions: list[Instruction] = field(default_factory=list)
    targets: "list[Block]" = field(default_factory=list)
    """Where its last instruction may jump, in the instruction's order."""
    following: "Block | None" = None
    """Where control goes otherwise."""
    successors: "list[Block]" = field(default_factory=list)
    predecessors: "list[Block]" = field(default_factory=list)
    number: int = -1
    loop: Loop | None = None
    live: set[Register] = field(default_factory=set)
    """On entry."""

    @property
    def depth(self) -> int:
        return self.loop.depth if self.loop else 0

    @property
    def is_header(self) -> bool:
        return self.loop is not None and self in self.loop.headers

    def loops(self) -> Iterator[Loop]:
        """From the innermost out."""
        loop = self.loop
        while loop:
            yield loop
            loop = loop.parent

    def live_out(self) -> set[Register]:
        return set().union(*(successor.live for successor in self.successors))


def graph_of(function: Function) -> list[Block]:
    """The first block is empty, and so is the one to which every `ret` and `exit` leads."""
    reachable = _postorder([_linked(function)], None)
    for block in reachable:
        for successor in block.successors:
            successor.predecessors.append(block)
    blocks: list[Block] = []
    _arrange(set(reachable), reachable[-1:], None, blocks)
    _find_live_registers(blocks)
    return blocks


def _linked(function: Function) -> Block:
    entry, end = Block(), Block()
    current = entry.following = Block()
    blocks = [entry, current]
    labelled: dict[Label, Block] = {}

    def start_another(is_reached: bool) -> Block:
        blocks.append(Block())
        current.following = blocks[-1] if is_reached else None
        return blocks[-1]

    for statement in function.body:
        if isinstance(statement, Instruction):
            current.instructions.append(statement)
            if statement.opcode.name in JUMPS or statement.opcode.name in ENDINGS:
                current = start_another(is_reached=statement.guard is not None)
        elif isinstance(statement, Label):
            if current.instructions:
                current = start_another(is_reached=True)
            labelled[statement] = current
    current.following = end
    for block in blocks:
        for last in block.instructions[-1:]:
            returns = last.opcode.name in ("ret", "exit")
            block.targets = [end] if returns else [labelled[label] for label in last.targets]
        block.successors = list(dict.fromkeys(filter(None, (*block.targets, block.following))))
    return entry


def _postorder(roots: Iterable[Block], within: set[Block] | None) -> list[Block]:
    order: list[Block] = []
    seen: set[Block] = set()
    for root in roots:
        seen.add(root)
        stack = [(root, iter(root.successors))]
        while stack:
            for block in stack[-1][1]:
                if block not in seen and (within is None or block in within):
                    seen.add(block)
                    stack.append((block, iter(block.successors)))
                    break
            else:
                order.append(stack.pop()[0])
    return order


def _arrange(region: set[Block], entries: list[Block], loop: Loop | None, out: list[Block]) -> None:
    """Number a region's blocks. Without the edges to its entries, each cycle is an inner loop.

    This is Kosaraju's algorithm, which finds the components in topological order.
    """
    order = _postorder(entries, region.difference(entries))[::-1]
    rank = {block: position for position, block in enumerate(order)}
    unplaced = set(region)
    for root in order:
        if root not in unplaced:
            continue
        unplaced.remove(root)
        component = [root]
        for member in () if root in entries else component:
            joining = [block for block in member.predecessors if block in unplaced]
            unplaced.difference_update(joining)
            component += joining
        if len(component) == 1 and (root in entries or root not in root.successors):
            root.number, root.loop = len(out), loop
            out.append(root)
            continue
        members = set(component)
        headers = [block for block in component if not members.issuperset(block.predecessors)]
        headers.sort(key=rank.__getitem__)
        tangled = len(headers) > 1 or bool(loop and loop.tangled)
        inner = Loop(loop, loop.depth + 1 if loop else 1, headers, tangled, first=len(out))
        if inner.depth > MOST_NESTED_LOOPS:
            raise InputError(f"loops nest more than {MOST_NESTED_LOOPS} deep", "flatten them")
        _arrange(members, headers, inner, out)
        inner.last = len(out) - 1


def _find_live_registers(blocks: list[Block]) -> None:
    written: dict[Block, set[Register]] = {}
    for block in blocks:
        defined = written.setdefault(block, set())
        for instruction in block.instructions:
            block.live.update([each for each in instruction.read if each not in defined])
            defined.update(instruction.written)
    stale = set(blocks)
    while stale:
        for block in reversed(blocks):
            if block in stale:
                stale.remove(block)
                known = len(block.live)
                for successor in block.successors:
                    block.live |= successor.live - written[block]
                if len(block.live) > known:
                    stale.update(block.predecessors)


def reached_from(starts: Iterable[Block], forwards: bool = True) -> set[Block]:
    """The blocks at one edge's distance or more."""
    found: set[Block] = set()
    unvisited = list(starts)
    while unvisited:
        block = unvisited.pop()
        for neighbour in block.successors if forwards else block.predecessors:
            if neighbour not in found:
                found.add(neighbour)
                unvisited.append(neighbour)
    return found
