"""Summarises a loop's effect on memory.

A scalar that it writes is loop-carried, like a variable. An array that it writes and reads is
clobbered while the body is executed. Afterwards an integer array that was filled element by
element, such as the counts of an MPI_Gatherv, is known again; any other stays clobbered.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from workers.prediction.analysis import layers
from workers.prediction.analysis.carried import LoopCarried
from workers.prediction.analysis.layers import BLANK, Extent, Layer, Row
from workers.prediction.analysis.memory import AccessLog, Contents, Memory, Write
from workers.prediction.analysis.trace import Edge
from workers.prediction.code.model import Shape, Variable
from workers.prediction.symbolic.algebra import substitute
from workers.prediction.symbolic.guards import NEVER, Guard, restrict
from workers.prediction.symbolic.terms import (
    DATA,
    UNDEFINED,
    Cause,
    Loss,
    Term,
    constant,
    linear,
    opaque,
)

Cell = tuple[Term, int, Shape]

_FAR_APART = 1 << 28


class Effects:
    def __init__(self, memory: Memory, before: Contents, index: Term) -> None:
        self.cells: dict[Cell, LoopCarried] = {}
        self.counting = Cause(Loss.INHERITED)
        """Its parents are whatever keeps the loop's count from being known."""
        self.cause = Cause(Loss.LOOP, index.key, {self.counting})
        self._memory, self._before, self._index = memory, before, index
        self._facts = memory.facts
        self._clobbers: dict[tuple[Term, Shape | None], tuple[Extent, Cause]] = {}
        self._scalars: dict[Cell, None] = {}
        self._arrays: dict[Term, list[Write]] = {}
        self._made: list[Term] = []
        self._is_guess = False

    def expect(self, cell: Cell) -> LoopCarried | None:
        """Carry a scalar that the loop is known to write, if it is there before the loop."""
        if cell[0] in self._before or isinstance(cell[0].key, Variable):
            start = self.following(cell, self._before)
            self.cells[cell] = LoopCarried.unsolved(start, self._index, cell[2].real)
        return self.cells.get(cell)

    @property
    def extents(self) -> list[tuple[Term, Extent]]:
        """The parts of arrays that the body both writes and reads."""
        return [(address, extent) for (address, _), (extent, _) in self._clobbers.items()]

    def expect_arrays(self, extents: Iterable[tuple[Term, Extent]]) -> None:
        """Clobber at once what the loop overwrote when it was last summarised."""
        for address, extent in extents:
            if address in self._before or isinstance(address.key, Variable):
                self._widen(Write(address, extent, frozenset()))
                self._is_guess = True

    def _drops_guess(self, writes: Iterable[Write]) -> bool:
        """Start afresh if this execution wrote less than was expected."""
        hulls: dict[tuple[Term, Shape | None], Extent] = {}
        for each in writes:
            key = each.address, each.extent.shape
            hulls[key] = each.extent.joined(hulls.get(key))
        is_wrong = self._is_guess and not all(
            key in hulls and hulls[key].holds(extent) for key, (extent, _) in self._clobbers.items()
        )
        self._clobbers, self._is_guess = {} if is_wrong else self._clobbers, False
        return is_wrong

    def at_top(self) -> Contents:
        """Return the memory at the start of an arbitrary iteration."""
        contents = dict(self._before)
        for (address, shape), (extent, cause) in self._clobbers.items():
            causes = DATA if shape and shape.real else frozenset({cause})
            contents[address] = layers.clobbered(self._layer(address, contents), extent, causes)
        for (address, at, shape), cell in self.cells.items():
            contents[address] = layers.with_cell(
                self._layer(address, contents), at, shape, cell.value
            )
        return contents

    def learn(self, log: AccessLog, back: Edge, exits: Sequence[Edge]) -> bool:
        """Take in one execution of the body. Return whether it must be repeated, because it assumed
        wrong or needlessly imprecise memory."""
        self._scalars, self._arrays = {}, defaultdict(list)
        ends = [edge.contents for edge in (back, *exits)]
        made = (address for contents in ends for address in contents.keys() - self._before.keys())
        self._made = [each for each in dict.fromkeys(made) if not isinstance(each.key, Variable)]
        for write in log.writes:
            address, before = write.address, self._layer(write.address, self._before)
            is_old = address in self._before or isinstance(address.key, Variable)
            if not is_old or all(self._layer(address, each) is before for each in ends):
                continue
            if write.offset and write.offset.number is not None and write.extent.shape:
                self._scalars[address, write.offset.number, write.extent.shape] = None
            else:
                self._arrays[address].append(write)
        read = [w for address in self._arrays if address in log.read for w in self._arrays[address]]
        if self._drops_guess(read):
            return True
        news = [self._widen(write) for write in read]
        news += [
            self._carry(cell, back.contents) for cell in self._scalars if cell not in self.cells
        ]
        return any(news)

    def following(self, cell: Cell, contents: Contents) -> Term:
        address, at, shape = cell
        return self._layer(address, contents).read(constant(at), shape, self._facts)

    def _widen(self, write: Write) -> bool:
        key = write.address, write.extent.shape
        extent, cause = self._clobbers.get(
            key, (None, Cause(Loss.LOOP, self._index.key, {self.cause}))
        )
        cause.parents |= write.causes
        if not extent and (shape := write.extent.shape) and shape.size and not shape.real:
            # What the array held before may shine through.
            earlier = self._layer(write.address, self._before).read(
                constant(int(write.extent.low)), shape, self._facts
            )
            cause.parents |= set() if earlier is UNDEFINED else earlier.causes
        if extent and extent.holds(write.extent):
            return False
        self._clobbers[key] = write.extent.joined(extent), cause
        return True

    def _carry(self, cell: Cell, contents: Contents) -> bool:
        start, following = self.following(cell, self._before), self.following(cell, contents)
        is_data = cell[2].real and start is not UNDEFINED and start.causes & following.causes & DATA
        if following is start or is_data:
            return False
        self.cells[cell] = LoopCarried.unsolved(start, self._index, cell[2].real)
        return True

    def at_iteration(self, term: Term, number: Term) -> Term:
        """Instantiate a term at one iteration. The loop's allocations are laid end to end."""
        values = {self._index: number}
        for address in term.objects.intersection(self._made):
            values[address] = address + number * self._pitch(address)
            self._memory.allocated_in_loops.add(address)
        return substitute(term, values)

    def _pitch(self, address: Term) -> Term:
        size = self._memory.sizes[address]
        return size if size.known else constant(_FAR_APART)

    def after(self, back: Guard, count: Term, guard: Guard) -> Callable[[Edge], Contents]:
        """Log the loop's writes, and give the memory at each exit after `count` iterations."""
        memory, contents = self._memory, dict(self._before)
        for address, writes in self._arrays.items():
            contents[address] = self._array(address, writes, back, count, guard)
        for address in self._made:
            contents[address] = layers.clobbered(BLANK, Extent(), frozenset({self.cause}))

        def at(edge: Edge) -> Contents:
            result = dict(contents)
            for cell in self._scalars:
                address, offset, shape = cell
                value = self.at_iteration(self.following(cell, edge.contents), count)
                value = opaque(value.causes, True) if shape.real and value.causes else value
                result[address] = layers.with_cell(
                    self._layer(address, result), offset, shape, value
                )
                extent = Extent(offset, offset + shape.size, shape)
                memory.log.writes.append(
                    Write(address, extent, value.causes, guard, constant(offset), value)
                )
            return result

        return at

    def _array(
        self, address: Term, writes: list[Write], back: Guard, count: Term, guard: Guard
    ) -> Layer:
        layer = self._layer(address, self._before)
        rows = [row for write in writes if (row := self._row(write, back, count))]
        is_known = len(rows) == len(writes) and all(_in_step(rows[0], each) for each in rows)
        for write in writes:
            shape = write.extent.shape
            _, cause = self._clobbers.get((address, shape), (None, self.cause))
            causes = write.causes | (frozenset() if is_known else {cause})
            causes = DATA if shape and shape.real else causes
            self._memory.log.writes.append(
                replace(write, causes=causes, guard=guard, offset=None, value=None)
            )
            if not is_known:
                layer = layers.clobbered(layer, write.extent, causes)
        for row in rows if is_known else ():
            layer = layers.row(row, layer, self._facts)
        return layer

    def _row(self, write: Write, back: Guard, count: Term) -> Row | None:
        value, shape = write.value, write.extent.shape
        line = write.offset and linear(write.offset, self._index)
        if not (value and shape and line and line[1].number) or value.causes or count.causes:
            return None
        is_also_last = write.guard & ~back is not NEVER
        test = (write.guard if is_also_last else restrict(write.guard, back)).term
        if test.causes or line[0].causes or abs(line[1].number) < shape.size:
            return None
        return Row(
            start=line[0],
            stride=line[1].number,
            count=count + int(is_also_last),
            shape=shape,
            written=lambda number: self.at_iteration(test, number),
            value=lambda number: self.at_iteration(value, number),
        )

    def _layer(self, address: Term, contents: Contents) -> Layer:
        return self._memory.layer(address, contents)


def _in_step(one: Row, other: Row) -> bool:
    """Whether no iteration overwrites what another wrote."""
    gap = (one.start - other.start).number
    return one.stride == other.stride and abs(math.inf if gap is None else gap) < abs(one.stride)
