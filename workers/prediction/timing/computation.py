"""Estimates what a skeleton's loops cost on a processor.

A kernel is an innermost loop; short loops of fixed length count as part of its body. Each kernel is
costed once, on its busiest rank and in its middle iteration.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from workers.llvm.codes import Opcode
from workers.prediction.code.model import Instruction, Place
from workers.prediction.counts import summed_over
from workers.prediction.skeleton import Access, Node, Operation, Repeat, Skeleton, Work, walk
from workers.prediction.symbolic.algebra import substitute
from workers.prediction.symbolic.evaluate import Point, Rows
from workers.prediction.symbolic.terms import ONE, ZERO, Loss, Term, polynomial
from workers.prediction.timing.platform import Processor, Stride
from workers.prediction.timing.reuse import IRREGULAR, LINE, PAGE, Reuse, Stream

_NOMINAL_OPERATION = 5e-10
_SHORT_LOOP = 8
_OUT_OF_ORDER = 24
"""Iterations after which a chain of dependences holds the processor up."""
_SERIAL = (Operation.FUNCTION, Operation.REMAINDER, Operation.BRANCH, Operation.SLEEP)
_ISSUED = (Operation.FLOP, Operation.INTEGER, "load", "store", "turn")
_OWN_PORTS = (Operation.FLOP, Operation.DIVISION, "load", "store")


@dataclass(eq=False)
class Kernel:
    place: Place
    around: tuple[Repeat, ...]
    """The loops, its own last. Code outside any loop has none."""
    works: list[tuple[Work, tuple[Repeat, ...]]] = field(default_factory=list)
    """Each with the short loops around it."""
    iterations: Term = ONE
    operations: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """In one iteration."""
    streams: dict[Stream, bool] = field(default_factory=dict)
    """Its memory streams, and whether each one stores."""
    chain: float = 0
    """The length of its loop-carried dependence chain, in floating-point operations."""
    working_set: float = 0
    seconds: float = 0
    """For one iteration."""

    @property
    def size(self) -> float:
        return sum(self.operations.values())


class Computation:
    def __init__(
        self,
        skeleton: Skeleton,
        point: Point,
        processor: Processor | None,
        threads: Mapping[Place, float],
        slowdown: float = 1,
    ) -> None:
        """`threads` share the loops at these places. `slowdown` scales every cost."""
        self._skeleton, self._point = skeleton, point
        self._trips: dict[Repeat, float] = {}
        self.costs: dict[Node, float] = {}
        """The seconds of one execution of each piece of work; nominal, without a processor."""
        self._sizes: dict[Term | None, float] = {}
        self.kernels = list(self._kernels(skeleton.nodes))
        shares = {kernel: self._survey(kernel) for kernel in self.kernels}
        reuse = Reuse((s for each in self.kernels for s in each.streams), self._trips, self._sizes)
        touched = set[Term | None]()
        for kernel in self.kernels:
            misses = (each for stream in kernel.streams for each in reuse.misses(stream))
            kernel.working_set = max((size for size, share in misses if share > 0.01), default=0)
            self.costs |= {work: work.size * _NOMINAL_OPERATION for work in shares[kernel]}
            if not processor:
                continue
            faults = self._first_touch(kernel, reuse, touched) * processor.operations["page"]
            core, memory = _core(kernel, processor), _memory(kernel, reuse, processor)
            seconds = slowdown * (math.hypot(core, memory) + faults)
            kernel.seconds = seconds / _sharing(kernel, threads)
            total = sum(times * work.size for work, times in shares[kernel].items())
            self.costs |= {w: kernel.seconds * w.size / total for w in shares[kernel] if total}

    def _kernels(self, nodes: Sequence[Node]) -> Iterator[Kernel]:
        kernels: dict[tuple[Repeat, ...], Kernel] = {}
        for each, around in walk(nodes):
            if isinstance(each, Work):
                depth = len(around)
                while depth > 1 and (around[depth - 1].count.number or math.inf) <= _SHORT_LOOP:
                    depth -= 1
                place = around[depth - 1].place if around else each.place
                kernel = kernels.setdefault(around[:depth], Kernel(place, around[:depth]))
                kernel.works.append((each, around[depth:]))
        for kernel in kernels.values():
            kernel.iterations = summed_over(ONE, kernel.around)
            yield kernel

    def _survey(self, kernel: Kernel) -> dict[Work, float]:
        """Count the kernel's operations, and return how often each piece runs per iteration."""
        counts = self._point.by_rank(kernel.iterations * 1.0)
        rank = int(counts.argmax())
        rows = self._middle(kernel.around, rank)
        shares, seen = {}, set()
        for work, short in kernel.works:
            runs = self._point.by_rank(summed_over(work.when * 1.0, (*kernel.around, *short)))
            shares[work] = times = float(runs[rank] / counts[rank]) if counts[rank] else 0.0
            for name, count in work.operations.items():
                kernel.operations[name] += count * times
            for access in work.accesses:
                if (stream := self._stream(access, kernel.around, rows)) is None:
                    continue
                # The compiler keeps a value in a register that a short loop comes back to.
                repeats = math.prod(
                    e.count.number for e in short if e.index not in access.address.varies
                )
                if (access.address, access.is_store) not in seen:
                    kernel.operations["store" if access.is_store else "load"] += times / repeats
                seen.add((access.address, access.is_store))
                kernel.streams[stream] = access.is_store or kernel.streams.get(stream, False)
        inner = {loop: short for _, short in kernel.works for loop in short}
        kernel.operations["turn"] = 1 + sum(loop.count.number for loop in inner)
        if kernel.around:
            kernel.chain = _chain(kernel) * min(1, self._trips[kernel.around[-1]] / _OUT_OF_ORDER)
        return shares

    def _middle(self, loops: Sequence[Repeat], rank: int) -> Rows:
        """Build a row for the middle iteration, then one per loop with its counter advanced."""
        rows = Rows(np.full(len(loops) + 1, rank))
        for depth, loop in enumerate(loops):
            count, start = (float(self._point.column(e, rows)[0]) for e in (loop.count, loop.start))
            self._trips.setdefault(loop, count)
            counter = np.full(len(rows), int(start + max(count - 1, 0) // 2))
            counter[depth + 1] += 1
            rows = Rows(rows.rank, {**rows.counters, loop.index: counter})
        return rows

    def _stream(self, access: Access, loops: tuple[Repeat, ...], rows: Rows) -> Stream | None:
        """Find an access's strides. Return None if it is invariant in the innermost loop."""
        address = access.address
        if not loops or loops[-1].index not in address.varies:
            return None
        hidden = (e for e in address.monomials if any(atom.causes or atom.objects for atom in e[0]))
        others = polynomial(hidden)
        offset = address - others
        still = dict.fromkeys(offset.indices - rows.counters.keys(), np.zeros(len(rows), int))
        offsets = self._point.column(offset, Rows(rows.rank, {**rows.counters, **still}))
        strides = [abs(float(each - offsets[0])) for each in offsets[1:]]
        bases = (m[0] for m, c in others.monomials if len(m) == 1 and c == 1 and m[0].objects)
        target = next(bases, None)
        # Buffers that swap places are the same memory each time; a table of rows is not.
        is_swapped = others is target and any(e.loss is Loss.CARRIED for e in others.causes)
        for depth, loop in enumerate(loops):
            if loop.index in others.varies and not (is_swapped and loop is not loops[-1]):
                strides[depth] = IRREGULAR
        if target:
            self._sizes[target] = max(self._size_of(each) for each in target.objects)
        return Stream(target, loops, tuple(strides), access.size)

    def _size_of(self, address: Term) -> float:
        size = self._skeleton.sizes.get(address, ZERO)
        return (size.known and float(self._point.by_rank(size).max())) or math.inf

    def _first_touch(self, kernel: Kernel, reuse: Reuse, touched: set[Term | None]) -> float:
        """Count the page faults per iteration, from objects that this kernel writes first."""
        new = {s.target for s, stores in kernel.streams.items() if stores} - touched
        pages = 0.0
        for target in filter(None, new):
            fresh = [each for each in target.objects if each not in touched]
            touched.update([target, *fresh])
            size = min(self._sizes[target], reuse.touched[target] * LINE)
            pages += len(fresh) * size / PAGE
        iterations = float(self._point.by_rank(kernel.iterations * 1.0).max())
        return pages / iterations if iterations else 0.0


def _sharing(kernel: Kernel, threads: Mapping[Place, float]) -> float:
    return max((threads.get(loop.place, 1) for loop in kernel.around), default=1)


def _core(kernel: Kernel, processor: Processor) -> float:
    """Time one iteration with all data in the first-level cache."""
    counts, cost = kernel.operations, processor.operations | {Operation.SLEEP: 1e-6}
    serial = sum(counts[each] * cost[each] for each in _SERIAL)
    issued = sum(counts[each] for each in _ISSUED) * cost["issue"]
    throughput = max(issued, *(counts[each] * cost[each] for each in _OWN_PORTS))
    is_dense = all(stream.strides[-1] == stream.size for stream in kernel.streams)
    if is_dense and not (serial or kernel.chain):
        throughput *= cost["vector"]
    return serial + max(throughput, kernel.chain * cost["latency"])


def _memory(kernel: Kernel, reuse: Reuse, processor: Processor) -> float:
    """Time one iteration's cache misses."""
    seconds = 0.0
    for stream, stores in kernel.streams.items():
        use = "update" if stores else "read"
        own = processor.memory[f"{use} {stream.sort}"].rising
        is_far = stream.sort in (Stride.PAGES, Stride.ALIGNED)
        curve = processor.memory[f"{use} {Stride.LINES}"].rising if is_far else own
        for working_set, share in reuse.misses(stream):
            cost = curve.level(working_set)
            if is_far:  # what counts is how many pages, or lines of one set, a sweep goes through
                cost = max(cost, own.level(min(working_set, reuse.sweep(stream))))
            seconds += share * math.sqrt(max(cost**2 - curve.seconds[0] ** 2, 0))
    return seconds


def _chain(kernel: Kernel) -> float:
    """Measure the longest loop-carried dependence, through a variable or through memory."""
    loop = kernel.around[-1]
    lengths = [0.0]
    for phi, sources in loop.loop.header.phis.items() if loop.loop else ():
        if phi.real:
            lengths += (_depth(value, {phi}, {}) for value in sources.values())
    accesses = [each for work, _ in kernel.works for each in work.accesses if each.instruction]
    loads = defaultdict(set)
    for each in accesses:
        if not each.is_store and not each.address.causes:
            loads[substitute(each.address, {loop.index: loop.index + 1})].add(each.instruction)
    for each in accesses:
        if each.is_store and each.instruction and each.address in loads:
            lengths.append(_depth(each.instruction.operands[0], loads[each.address], {}))
    return max(lengths)


def _depth(
    value: object, sources: set[Instruction | None], done: dict[Instruction, float]
) -> float:
    """The longest path of floating-point operations from one of the sources."""
    if not isinstance(value, Instruction) or not value.real:
        return -math.inf
    if value in sources:
        return 0
    if value not in done:
        done[value] = -math.inf
        own = {Opcode.FDIV: 4, Opcode.FNEG: 0, Opcode.LOAD: -math.inf}.get(value.opcode, 1)
        depths = [_depth(each, sources, done) for each in value.operands]
        if value.opcode is Opcode.CALL and len(depths) == 4:  # a product, and then a sum
            depths[1:3] = (each + 1 for each in depths[1:3])
        done[value] = own + max(depths, default=-math.inf)
    return done[value]
