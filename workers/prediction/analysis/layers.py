"""Models one object's contents as an immutable stack of writes, which paths can share.

Offsets are terms. A read walks down the stack, collecting the condition under which it overlaps
each write. As under strict aliasing, floating-point and integer accesses do not overlap.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from workers.prediction.code.model import TEXT, Shape
from workers.prediction.skeleton import Reader
from workers.prediction.symbolic.algebra import (
    apply,
    both,
    equal,
    less,
    quotient,
    remainder,
    select,
)
from workers.prediction.symbolic.facts import Facts
from workers.prediction.symbolic.terms import (
    DATA,
    ONE,
    UNDEFINED,
    ZERO,
    Cause,
    Term,
    constant,
    node,
    opaque,
)

_MAX_WIDTH = 16


@dataclass(frozen=True)
class Extent:
    """The bytes from `low` to below `high`, where they are of this shape, or of any."""

    low: float = 0
    high: float = math.inf
    shape: Shape | None = None

    def meets(self, other: "Extent") -> bool:
        mine, theirs = self.shape, other.shape
        if mine == TEXT and theirs and theirs.size > 1:
            return False
        if mine and theirs and mine.real != theirs.real and min(mine.size, theirs.size) > 1:
            return False
        return self.low < other.high and other.low < self.high

    def joined(self, other: "Extent | None") -> "Extent":
        other = other or self
        return Extent(min(self.low, other.low), max(self.high, other.high), self.shape)

    def holds(self, other: "Extent") -> bool:
        return (
            self.low <= other.low and other.high <= self.high and self.shape in (None, other.shape)
        )


def extent_of(offset: Term, length: Term | int, shape: Shape | None, facts: Facts) -> Extent:
    low, high = facts.extremes(offset)
    end = high + length if isinstance(length, int) else facts.extremes(offset + length)[1]
    return Extent(max(low, 0), end, shape)


class Layer(ABC):
    def __init__(self) -> None:
        self._answers: dict[tuple[Term, Shape, int], Term] = {}

    def read(self, offset: Term, shape: Shape, facts: Facts) -> Term:
        question = (offset, shape, facts.epoch if offset.indices else 0)
        if question not in self._answers:
            self._answers[question] = self._read(offset, shape, facts)
        return self._answers[question]

    @abstractmethod
    def _read(self, offset: Term, shape: Shape, facts: Facts) -> Term: ...


class Uniform(Layer):
    def __init__(self, value: Term) -> None:
        self._value = value

    def read(self, offset: Term, shape: Shape, facts: Facts) -> Term:
        return constant(0.0) if shape.real and self._value is ZERO else self._value

    _read = read


BLANK, ZEROES = Uniform(UNDEFINED), Uniform(ZERO)


class Clobber(Layer):
    """A write of unknown values to an extent."""

    def __init__(self, extent: Extent, causes: Iterable[Cause], below: Layer) -> None:
        self.extent, self.causes, self._below = extent, frozenset(causes), below

    def read(self, offset: Term, shape: Shape, facts: Facts) -> Term:
        extent = extent_of(offset, shape.size, shape, facts)
        layer: Layer = self
        while isinstance(layer, Clobber):
            if layer.extent.meets(extent):
                return opaque(layer.causes, shape.real)
            layer = layer._below
        return layer.read(offset, shape, facts)

    _read = read


def clobbered(layer: Layer, extent: Extent, causes: frozenset[Cause]) -> Layer:
    causes = DATA & causes or causes
    is_so = isinstance(layer, Clobber) and layer.extent.holds(extent) and layer.causes >= causes
    return layer if is_so else Clobber(extent, causes, layer)


class Overlay(Layer):
    """A write of `value` wherever `covers` holds. Both are evaluated lazily, on a read."""

    def __init__(self, covers: Reader, value: Reader, below: Layer) -> None:
        super().__init__()
        self._covers, self._value, self._below = covers, value, below

    def _read(self, offset: Term, shape: Shape, facts: Facts) -> Term:
        covered = self._covers(offset, shape)
        if covered is ZERO:
            return self._below.read(offset, shape, facts)
        value = self._value(offset, shape)
        return (
            value
            if covered is ONE
            else select(covered, value, self._below.read(offset, shape, facts))
        )


def either_layer(condition: Term, then: Layer, otherwise: Layer, facts: Facts) -> Layer:
    return Overlay(lambda *_: condition, lambda at, shape: then.read(at, shape, facts), otherwise)


def span(start: Term, length: Term, reader: Reader, below: Layer, facts: Facts) -> Layer:
    """Write `length` bytes from `reader`, whose offsets are relative to `start`."""

    def covers(offset: Term, shape: Shape) -> Term:
        begun = facts.settled(less(start - shape.size, offset))
        return ZERO if begun is ZERO else both(begun, facts.settled(less(offset, start + length)))

    def value(offset: Term, shape: Shape) -> Term:
        at = offset - start
        is_astride = any(0 < (edge.number or 0) < shape.size for edge in (-at, length - at))
        return opaque(real=shape.real) if is_astride else reader(at, shape)

    return Overlay(covers, value, below)


@dataclass(frozen=True)
class Row:
    """A strided write. `written` and `value` take an element's index."""

    start: Term
    stride: int
    count: Term
    shape: Shape
    written: Callable[[Term], Term]
    value: Callable[[Term], Term]


def row(written: Row, below: Layer, facts: Facts) -> Layer:
    ends = (written.start, written.start + (written.count - 1) * written.stride)
    low, high = zip(*map(facts.extremes, ends), strict=True)
    extent = Extent(min(low), max(high) + written.shape.size)

    def covers(offset: Term, shape: Shape) -> Term:
        gap = offset - written.start
        is_single = written.count is ONE
        if _never_meet(gap, 0 if is_single else written.stride, shape, written.shape):
            return ZERO
        if shape != written.shape:
            return ONE if extent.meets(extent_of(offset, shape.size, shape, facts)) else ZERO
        if is_single:
            return both(facts.settled(equal(gap)), written.written(ZERO))
        number = quotient(gap, written.stride, "floor")
        tests = [equal(remainder(gap, abs(written.stride), "modulo")), less(-1, number)]
        inside = both(*map(facts.settled, tests))
        inside = both(inside, facts.settled(less(number, written.count)))
        return ZERO if inside is ZERO else both(inside, written.written(number))

    def value(offset: Term, shape: Shape) -> Term:
        if shape != written.shape:
            gap = offset - written.start
            within = remainder(gap, abs(written.stride), "modulo").number
            if within is None or within + shape.size > written.shape.size:
                return _in_halves(layer, offset, shape, facts, written.shape.size)
            return _part(
                layer.read(offset - within, written.shape, facts), written.shape, within, shape
            )
        return written.value(quotient(offset - written.start, written.stride, "floor"))

    layer = Overlay(covers, value, below)
    return layer


def single(offset: Term, shape: Shape, value: Term, below: Layer, facts: Facts) -> Layer:
    return row(Row(offset, shape.size, ONE, shape, lambda _: ONE, lambda _: value), below, facts)


def _never_meet(gap: Term, stride: int, read: Shape, written: Shape) -> bool:
    """Whether a read lies between writes, as one field of an array of structs does to another."""
    if read.real != written.real and min(read.size, written.size) > 1:
        return True
    fixed = sum(int(c) for monomial, c in gap.monomials if not monomial)
    period = math.gcd(stride, *(int(c) for monomial, c in gap.monomials if monomial))
    if not period:
        return not -read.size < fixed < written.size
    return written.size <= fixed % period <= period - read.size


def _part(value: Term, held: Shape, within: int, shape: Shape) -> Term:
    if value.number == 0:
        return constant(0.0) if shape.real else ZERO
    if held.real or shape.real:
        return opaque(real=shape.real)
    low = remainder(quotient(value, 256**within, "floor"), 256**shape.size, "modulo")
    return apply("wrap", low.args[0] if low.op == "modulo" else low, data=shape.size * 8)


def _in_halves(layer: Layer, offset: Term, shape: Shape, facts: Facts, piece: int) -> Term:
    """Read an integer that was written in smaller pieces, like a struct passed in a register."""
    if shape.real or shape.size <= piece or shape.size not in (2, 4, 8):
        return opaque(real=shape.real)
    half = Shape(shape.size // 2)
    low, high = (layer.read(offset + at, half, facts) for at in (0, half.size))
    return paired(low, high, half.size * 8)


def paired(low: Term, high: Term, bits: int) -> Term:
    if high is UNDEFINED:
        return low if low is UNDEFINED else remainder(low, 1 << bits, "modulo")
    return high * (1 << bits) + (ZERO if low is UNDEFINED else remainder(low, 1 << bits, "modulo"))


class Cells(Layer):
    """Writes at fixed offsets, none of which overlap."""

    def __init__(self, cells: Mapping[int, tuple[Shape, Term]], below: Layer) -> None:
        super().__init__()
        self.cells, self.below = cells, below

    def touched(self, at: int, size: int) -> list[int]:
        near = (start for start in range(at - _MAX_WIDTH + 1, at + size) if start in self.cells)
        return [start for start in near if start + self.cells[start][0].size > at]

    def _read(self, offset: Term, shape: Shape, facts: Facts) -> Term:
        if (at := offset.number) is None:
            return self._chosen(offset, shape, facts)
        if at in self.cells and self.cells[at][0] == shape:
            return self.cells[at][1]
        if not (touched := self.touched(at, shape.size)):
            return self.below.read(offset, shape, facts)
        start = touched[0]
        held, value = self.cells[start]
        if at < start or at + shape.size > start + held.size:
            return _in_halves(self, offset, shape, facts, 1)
        return _part(value, held, at - start, shape)

    def _chosen(self, offset: Term, shape: Shape, facts: Facts) -> Term:
        extent = extent_of(offset, shape.size, shape, facts)
        near = (at for at in self.cells if extent.low - _MAX_WIDTH < at < extent.high)
        met = {
            at: self.cells[at]
            for at in near
            if extent.meets(Extent(at, at + self.cells[at][0].size, self.cells[at][0]))
            and not _never_meet(offset - at, 0, shape, self.cells[at][0])
        }
        if any(held != shape for held, _ in met.values()):
            return opaque(real=shape.real)
        step = math.gcd(*(int(c) for monomial, c in offset.monomials if monomial))
        is_whole = len(met) > (extent.high - shape.size - extent.low) / step
        default = UNDEFINED if is_whole else self.below.read(offset, shape, facts)
        choices = {at: value for at, (_, value) in met.items() if value is not UNDEFINED}
        return picked(offset, choices, default)


def picked(key: Term, choices: Mapping[int, Term], default: Term) -> Term:
    default = next(iter(choices.values()), default) if default is UNDEFINED else default
    if all(value is default for value in choices.values()):
        return default
    return node("pick", key, default, *choices.values(), data=tuple(choices), real=default.real)


def with_cell(layer: Layer, at: int, shape: Shape, value: Term) -> Layer:
    if isinstance(layer, Cells):
        replaces = at in layer.cells and layer.cells[at][0] == shape
        if replaces or not layer.touched(at, shape.size):
            return Cells({**layer.cells, at: (shape, value)}, layer.below)
    return Cells({at: (shape, value)}, layer)
