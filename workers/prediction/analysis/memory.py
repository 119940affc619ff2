"""Symbolic memory on the current path. A pointer is an object's address symbol plus an offset."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from workers.graphs import reachable
from workers.prediction.analysis import layers
from workers.prediction.analysis.layers import BLANK, ZEROES, Cells, Clobber, Extent, Layer
from workers.prediction.code.model import WORD, Shape, Variable
from workers.prediction.skeleton import Reader
from workers.prediction.symbolic.algebra import both, equal, negated, select
from workers.prediction.symbolic.facts import Facts
from workers.prediction.symbolic.guards import ALWAYS, Guard
from workers.prediction.symbolic.terms import (
    DATA,
    ONE,
    UNDEFINED,
    Cause,
    Role,
    Term,
    causes_of,
    constant,
    opaque,
    remembered,
    symbol,
)

_MAX_STRUCT = 256
Contents = dict[Term, Layer]
"""By address. A global variable is missing until it is written."""


@dataclass(frozen=True)
class Write:
    """An entry in the journal, from which a loop's effect is worked out."""

    address: Term
    extent: Extent
    causes: frozenset[Cause]
    guard: Guard = ALWAYS
    offset: Term | None = None
    value: Term | None = None
    """With `offset`, if one value was stored."""


@dataclass
class AccessLog:
    writes: list[Write] = field(default_factory=list)
    read: set[Term] = field(default_factory=set)


class Memory:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.contents: Contents = {}
        self.guard = ALWAYS
        """Of the path, from the start of the innermost loop's iteration."""
        self.log = AccessLog()
        self.sizes: dict[Term, Term] = {}
        self.allocated_in_loops: set[Term] = set()
        """The addresses that stand for all that a loop allocated at one place."""
        self.pointees: dict[Term, frozenset[Term]] = defaultdict(frozenset)
        """The points-to set of each object."""
        self.links = 0
        """Counts the changes to `pointees`."""
        self._initial: Contents = {}
        self._shapes: dict[tuple[Term | None, int], Shape] = {}
        self._linked: set[tuple[frozenset[Term], frozenset[Term]]] = set()
        self._unions: dict[tuple[frozenset[Term], int], frozenset[Term]] = {}

    def allocate(self, key: Hashable, size: Term, layer: Layer = BLANK) -> Term:
        address = symbol(Role.ADDRESS, key)
        self.contents[address], self.sizes[address] = layer, size
        return address

    def layer(self, address: Term, contents: Contents) -> Layer:
        if address in contents:
            return contents[address]
        if not isinstance(variable := address.key, Variable):
            return BLANK
        if address not in self._initial:
            cells = variable.cells
            self._initial[address] = (
                Clobber(Extent(), DATA, BLANK) if cells is None else Cells(cells, ZEROES)
            )
            self.sizes[address] = constant(variable.size)
            self.pointees[address] |= _objects(value for _, value in (cells or {}).values())
        return self._initial[address]

    def load(self, pointer: Term, shape: Shape) -> Term:
        if shape.real and pointer.varies:
            return opaque(real=True, varies=pointer.varies)
        return self._load(pointer, shape, self.contents)

    def reader(self, pointer: Term) -> Reader:
        """Snapshot the memory behind a pointer, to be read later."""
        self.log.read |= pointer.objects
        kept = {address: self.layer(address, self.contents) for address in pointer.objects}
        return lambda offset, shape: self._load(pointer + offset, shape, kept)

    def _load(self, pointer: Term, shape: Shape, contents: Contents) -> Term:
        self.log.read |= pointer.objects
        value = UNDEFINED
        for condition, address, offset in targets(pointer):
            if address is None:
                held = opaque(DATA if shape.real else causes_of(offset), shape.real)
            else:
                held = self.layer(address, contents).read(offset, shape, self.facts)
            value = select(condition, held, value)
        if value is UNDEFINED or not value.causes:
            return value
        if value.role is Role.OPAQUE and value.objects:
            return value
        pointees = self._pointed_to(pointer.objects)
        is_loose = shape == WORD and pointees and not value.objects
        if is_loose or pointer.varies - value.varies:
            objects = value.objects | pointees if shape == WORD else ()
            return opaque(value.causes, shape.real, objects, pointer.varies | value.varies)
        return value

    def store(self, pointer: Term, shape: Shape, value: Term, when: Term = ONE) -> None:
        self.point(pointer, value.objects)
        for condition, address, offset in targets(pointer):
            if address is None or (shape.real and offset.number is None):
                causes = DATA if shape.real else offset.causes | value.causes or DATA
                self._clobber(address, offset, shape.size, shape, causes)
                continue
            layer, stored = self.layer(address, self.contents), value
            if (condition := both(condition, when)) is not ONE:
                self.log.read.add(address)
                stored = select(condition, value, layer.read(offset, shape, self.facts))
            if offset.number is None:
                self.contents[address] = layers.single(offset, shape, stored, layer, self.facts)
            else:
                self.contents[address] = layers.with_cell(layer, offset.number, shape, stored)
                self._shapes[address, offset.number] = shape
            extent = layers.extent_of(offset, shape.size, shape, self.facts)
            self.log.writes.append(
                Write(address, extent, stored.causes, self.guard, offset, stored)
            )

    def cover(self, pointer: Term, length: Term, reader: Reader, when: Term = ONE) -> None:
        """Write `length` bytes, taken from `reader`."""
        for condition, address, offset in targets(pointer):
            if address is None or offset.causes or length.causes:
                self._clobber(address, offset, length, None, offset.causes | length.causes or DATA)
                continue
            before = self.layer(address, self.contents)
            after = layers.span(offset, length, reader, before, self.facts)
            if (condition := both(condition, when)) is not ONE:
                after = layers.either_layer(condition, after, before, self.facts)
            self.contents[address] = after
            extent = layers.extent_of(offset, length, None, self.facts)
            self.log.writes.append(Write(address, extent, frozenset()))

    def copy(self, target: Term, source: Term, length: Term) -> None:
        reader = self.reader(source)
        self.point(target, self._pointed_to(source.objects))
        done = 0
        for at, shape in self._members(source, length) if _is_fixed(target) else ():
            if at >= done:
                self._cover_part(target, done, constant(at), reader)
                self.store(target + at, shape, reader(constant(at), shape))
                done = at + shape.size
        self._cover_part(target, done, length, reader)

    def _cover_part(self, target: Term, start: int, end: Term, reader: Reader) -> None:
        if end.number != start:
            self.cover(target + start, end - start, lambda at, shape: reader(at + start, shape))

    def _members(self, pointer: Term, length: Term) -> list[tuple[int, Shape]]:
        """List the numbers stored in a small struct, so that a loop can carry each by itself."""
        if not (_is_fixed(pointer) and (length.number or 0) in range(1, _MAX_STRUCT)):
            return []
        ((_, address, start),) = targets(pointer)
        shapes = (
            (at, self._shapes.get((address, start.number + at))) for at in range(length.number)
        )
        return [(at, e) for at, e in shapes if e and 1 < e.size <= length.number - at]

    def clobber(
        self,
        pointer: Term,
        length: Term | None = None,
        causes: frozenset[Cause] = DATA,
        shape: Shape | None = None,
    ) -> None:
        """Overwrite with unknown values, to the end of the object if there is no length."""
        for _, address, offset in targets(pointer):
            self._clobber(address, offset, length or opaque(), shape, causes)

    def _clobber(
        self,
        address: Term | None,
        offset: Term,
        length: Term | int,
        shape: Shape | None,
        causes: frozenset[Cause],
    ) -> None:
        extent = (
            layers.extent_of(offset, length, shape, self.facts) if address else Extent(shape=shape)
        )
        for each in [address] if address else offset.objects:
            if not getattr(each.key, "is_constant", False):
                self.contents[each] = layers.clobbered(
                    self.layer(each, self.contents), extent, causes
                )
                self.log.writes.append(Write(each, extent, causes))

    def point(self, pointer: Term, objects: frozenset[Term]) -> None:
        if not objects or (pointer.objects, objects) in self._linked:
            return
        self._linked.add((pointer.objects, objects))
        for address in pointer.objects:
            if not objects <= self.pointees[address]:
                self.pointees[address] |= objects
                self.links += 1

    def reachable(self, addresses: Iterable[Term]) -> set[Term]:
        return set(reachable(addresses, self._pointees_of))

    def _pointed_to(self, objects: frozenset[Term]) -> frozenset[Term]:
        if (key := (objects, self.links)) not in self._unions:
            self._unions[key] = frozenset().union(*map(self._pointees_of, objects))
        return self._unions[key]

    def _pointees_of(self, address: Term) -> frozenset[Term]:
        self.layer(address, self.contents)  # a global's initialiser is read on first use
        return self.pointees[address]

    def joined(self, condition: Term, then: Contents, otherwise: Contents) -> Contents:
        joined = otherwise | then
        for address in joined:
            if then.get(address) is not otherwise.get(address):
                mine, theirs = self.layer(address, then), self.layer(address, otherwise)
                if BLANK in (mine, theirs) or mine is theirs:
                    joined[address] = theirs if mine is BLANK else mine
                else:
                    joined[address] = layers.either_layer(condition, mine, theirs, self.facts)
        return joined


@remembered
def targets(pointer: Term, condition: Term = ONE) -> Sequence[tuple[Term, Term | None, Term]]:
    """List each object that the pointer may point into, with the condition and the offset. For an
    unknown object, list None and the pointer itself."""
    bases = [m[0] for m, c in pointer.monomials if c == 1 and len(m) == 1 and m[0].objects]
    base = min(bases, key=lambda each: (each.role is not Role.ADDRESS, not each.args), default=None)
    if base and base.role is Role.ADDRESS:
        return [(condition, base, pointer - base)]
    if base and base.op in ("select", "pick") and not base.args[0].causes:
        cases = ((case, choice) for case, choice in cases_of(base) if choice.number is None)
        return [e for c, to in cases for e in targets(pointer - base + to, both(condition, c))]
    return [(condition, None, pointer)] if pointer.number is None else []


def _is_fixed(pointer: Term) -> bool:
    """Whether it points at one place in one object."""
    found = targets(pointer)
    return len(found) == 1 and bool(found[0][1]) and found[0][2].number is not None


def cases_of(choice: Term) -> list[tuple[Term, Term]]:
    """Split a `select` or a `pick` into mutually exclusive conditions and their values."""
    test, first, *others = choice.args
    if choice.op == "select":
        return [(test, first), (negated(test), others[0])]
    cases = [(equal(test, key), value) for key, value in zip(choice.data, others, strict=True)]
    rest = ONE
    for case, _ in cases:
        rest = both(rest, negated(case))
    return [(rest, first), *cases]


def _objects(values: Iterable[Term]) -> frozenset[Term]:
    return frozenset().union(*(value.objects for value in values))
