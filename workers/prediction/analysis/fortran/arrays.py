"""Models the calls on array descriptors: allocation, assignment and reductions."""

import functools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from workers.prediction.analysis.invocation import Invocation, Models
from workers.prediction.analysis.memory import Memory
from workers.prediction.code.model import BYTE, WORD, Shape
from workers.prediction.skeleton import Operation
from workers.prediction.symbolic.algebra import (
    both,
    either,
    equal,
    less,
    maximum,
    minimum,
    remainder,
    rounded_up,
)
from workers.prediction.symbolic.terms import ONE, ZERO, Term, constant, opaque

MODELS = Models("_FortranA")

_LENGTH, _RANK, _TYPE, _ATTRIBUTE, _DIMENSIONS = 8, 20, 21, 22, 24
_LOWER, _EXTENT, _STRIDE = 0, 8, 16
"""Offsets in a `CFI_cdesc_t`, and in each of its dimensions."""
_ALLOCATABLE, _REALS, _DERIVED = 2, range(25, 39), 42
_FEW = 32
"""The most elements that are followed one by one."""
_ONLY_READS = re.compile(
    r"(Sum|Product|M(ax|in)val|DotProduct|Norm2_)(Integer|Real|Logical)?\d+|All|Any|Count|Size(Dim)?"
    r"|[LU]boundDim|PointerIsAssociated.*|ClassIs|Destroy.*|Program(Start|EndStatement)|Flush"
)
_REDUCTIONS = {"Sum": Term.__add__, "Product": Term.__mul__, "Maxval": maximum, "Minval": minimum}


@dataclass(frozen=True)
class Descriptor:
    memory: Memory
    address: Term

    def get(self, offset: int, shape: Shape = WORD) -> Term:
        return self.memory.load(self.address + offset, shape)

    def put(self, offset: int | Term, value: Term) -> None:
        self.memory.store(self.address + offset, WORD, value)

    @property
    def base(self) -> Term:
        return self.get(0)

    @property
    def length(self) -> Term:
        """The bytes of one element."""
        return self.get(_LENGTH)

    @property
    def rank(self) -> int | None:
        return self.get(_RANK, BYTE).number  # type: ignore[no-any-return]

    @property
    def is_real(self) -> bool:
        return self.get(_TYPE, BYTE).number in _REALS

    def column(self, field: int) -> list[Term]:
        return [self.get(_DIMENSIONS * (1 + at) + field) for at in range(self.rank or 0)]

    def set_column(self, field: int, values: list[Term]) -> None:
        for at, value in enumerate(values):
            self.put(_DIMENSIONS * (1 + at) + field, value)

    @property
    def count(self) -> Term:
        return opaque() if self.rank is None else math.prod(self.column(_EXTENT), start=ONE)

    @property
    def dense_strides(self) -> list[Term]:
        extents = self.column(_EXTENT)
        return [math.prod(extents[:at], start=self.length) for at in range(len(extents))]

    @property
    def is_contiguous(self) -> Term:
        rows = zip(self.column(_STRIDE), self.dense_strides, self.column(_EXTENT), strict=True)
        tests = (either(equal(own, dense), less(extent, 2)) for own, dense, extent in rows)
        return functools.reduce(both, tests, ONE)

    def elements(self) -> Iterator[Term]:
        """Yield the address of each element, in array order. The extents must be constants."""
        for number in range(self.count.number):
            address = self.base
            for extent, stride in zip(self.column(_EXTENT), self.column(_STRIDE), strict=True):
                number, at = divmod(number, extent.number)
                address += stride * at
            yield address

    @property
    def is_short(self) -> bool:
        return 0 < (self.count.number or 0) <= _FEW

    def clobber(self) -> None:
        """Overwrite the elements with unknown values."""
        length = self.count * self.length if self.is_contiguous is ONE else None
        base = self.base if length else self.base + opaque()
        self.memory.clobber(base, length, shape=WORD._replace(real=True) if self.is_real else None)


def described(call: Invocation, position: int = 0) -> Descriptor:
    return Descriptor(call.trace.memory, call.args[position])


def other_call(call: Invocation) -> Term:
    """Model any other function of the library: it may write all that its arguments lead to."""
    memory = call.trace.memory
    if not _ONLY_READS.fullmatch(call.name.removeprefix("_FortranA")):
        # A function whose result is an array has that first, and only reads the others.
        has_result = not call.instruction.layout and call.args and described(call).base is ZERO
        written = call.args[:1] if has_result else call.args
        for address in memory.reachable(a for each in written for a in each.objects):
            memory.clobber(address)
    return call.unknown()


@MODELS.of("AllocatableSetBounds PointerSetBounds")
def _set_bounds(call: Invocation) -> None:
    _, dimension, lower, upper = call.args
    start = _DIMENSIONS * (dimension + 1)
    described(call).put(start + _LOWER, lower)
    described(call).put(start + _EXTENT, call.trace.at_least_zero(upper - lower + 1))


@MODELS.of("AllocatableAllocate PointerAllocate")
def allocate(call: Invocation) -> None:
    array, key = described(call), call.trace.key(call.instruction)
    array.put(0, array.memory.allocate(key, array.count * array.length))
    array.set_column(_STRIDE, array.dense_strides)
    if array.get(_TYPE, BYTE).number == _DERIVED:  # its components may have initial values
        array.clobber()


@MODELS.of("AllocatableDeallocate PointerDeallocate")
def _deallocate(call: Invocation) -> None:
    described(call).put(0, ZERO)


@MODELS.of("IsContiguous")
def _is_contiguous(call: Invocation) -> Term:
    return described(call).is_contiguous


@MODELS.of("RandomNumber")
def _randomise(call: Invocation) -> None:
    described(call).clobber()
    call.trace.bulk(described(call).count, {Operation.INTEGER: 8})


@MODELS.of("Assign AssignTemporary CopyInAssign CopyOutAssign")
def _assign(call: Invocation) -> Term | None:
    memory, target, source = call.trace.memory, described(call), described(call, 1)
    if target.address is ZERO:
        return None
    if call.name.endswith("CopyInAssign") and source.rank is not None:
        memory.copy(target.address, source.address, constant(_DIMENSIONS * (1 + source.rank)))
        allocate(call)
    elif None in (target.rank, source.rank):
        return other_call(call)
    elif target.get(_ATTRIBUTE, BYTE).number == _ALLOCATABLE and target.rank == source.rank:
        _reallocate(call, target, source)
    size = target.count * target.length
    is_dense = target.is_contiguous is ONE and source.is_contiguous is ONE
    if target.length is not source.length or (target.is_real and not target.is_short):
        target.clobber()
    elif is_dense and source.rank == target.rank:
        memory.copy(target.base, source.base, size)
    elif is_dense:
        scalar, length = memory.reader(source.base), source.length
        memory.cover(
            target.base, size, lambda at, shape: scalar(remainder(at, length, "modulo"), shape)
        )
    elif target.is_short and source.is_short:
        readers = [memory.reader(each) for each in source.elements()]
        for at, address in enumerate(target.elements()):
            memory.cover(address, target.length, readers[at % len(readers)])
    else:
        target.clobber()
    if not target.is_short:
        streams = [(target.base, True), *[(source.base, False)] * bool(source.rank)]
        call.trace.bulk(rounded_up(size, 8), {}, *streams)
    return None


def _reallocate(call: Invocation, target: Descriptor, source: Descriptor) -> None:
    """Give an allocatable variable the shape of what is assigned to it."""
    extents = source.column(_EXTENT)
    if target.base is ZERO or (target.column(_EXTENT), target.length) != (extents, source.length):
        is_same = functools.reduce(both, map(equal, target.column(_EXTENT), extents), ONE)
        is_kept = target.base is not ZERO and call.trace.facts.decide(is_same, call.trace.where)
        if not is_kept:
            lowers = [opaque() for _ in extents] if is_kept is None else source.column(_LOWER)
            target.set_column(_LOWER, lowers)
        target.put(_LENGTH, source.length)
        target.set_column(_EXTENT, extents)
        allocate(call)


@MODELS.of(" ".join(f"{r}{t}{k}" for r in _REDUCTIONS for t in ("Integer", "Real") for k in (4, 8)))
def _reduce(call: Invocation) -> Term:
    array, shape = described(call), call.instruction.layout[0][1]
    if array.is_short and not shape.real and call.args[-1] is ZERO:
        combine = next(each for name, each in _REDUCTIONS.items() if name in call.name)
        return functools.reduce(combine, (array.memory.load(e, shape) for e in array.elements()))
    call.trace.bulk(array.count, {Operation.FLOP: 1}, (array.base, False))
    return call.unknown()
