"""Hash-consed symbolic terms: equal terms are one object.

Integers are kept as polynomials over atoms, so that `end - start` cancels and a loop counter's
coefficient can be read off. A condition is an atom worth 0 or 1.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

Number = int | float
Pure = TypeVar("Pure", bound=Callable[..., Any])
Monomial = tuple["Term", ...]

MAX_PRODUCT = 48
"""The most monomials to which a product is expanded."""
CONDITIONS = frozenset({"positive", "zero", "not", "and", "or", "compare", "chance"})
OVER_RANKS = {
    **dict.fromkeys(["group", "peers", "position", "total", "largest", "smallest", "prefix"], 1),
    "at": 1,
    "member": 2,
}
"""Operations on all ranks at once, with how many of their arguments belong to the asking rank."""
BINDERS = frozenset({"sum", "first", "recurrence"})
"""Their first argument is a counter of their own. A `recurrence` goes on with its variables, their
first values and their next ones; `state` asks it for one of them after so many steps."""


class Role(Enum):
    RANK = auto()
    PARAMETER = auto()
    UNSET = auto()
    """A parameter that has no value, so that nothing may be decided by it."""
    INDEX = auto()
    STATE = auto()
    """A variable of a recurrence."""
    ADDRESS = auto()
    OPAQUE = auto()


class Loss(Enum):
    DATA = auto()
    INHERITED = auto()
    CARRIED = auto()
    """A variable of a loop, for which there is no closed form."""
    LOOP = auto()
    MESSAGE = auto()


@dataclass(eq=False)
class Cause:
    """Why a value is opaque. Refinement may recover what a loop or a message hid."""

    loss: Loss
    key: Hashable = None
    parents: set["Cause"] = field(default_factory=set)


DATA = frozenset({Cause(Loss.DATA)})

_NONE: frozenset[Any] = frozenset()
_serials = itertools.count()
_interned: "WeakValueDictionary[Hashable, Term]" = WeakValueDictionary()


def remembered(function: Pure) -> Pure:
    """A loop's body is executed several times, and most of its arithmetic is the same each time."""
    return cast(Pure, functools.lru_cache(maxsize=1 << 16, typed=True)(function))


class Term:
    def __init__(self, op: str, args: tuple["Term", ...], data: Any, real: bool) -> None:
        self.op, self.args, self.data, self.real = op, args, data, real
        self.serial = next(_serials)
        self.ranked = self.unset = False
        self.indices: frozenset[Term] = _NONE
        """The loop counters that it is a function of."""
        self.varies: frozenset[Term] = _NONE
        """Those, and the ones with which its opaque parts change."""
        self.causes: frozenset[Cause] = _NONE
        self.objects: frozenset[Term] = _NONE
        """The addresses that it may point into."""
        for each in args:
            self.ranked |= each.ranked
            self.unset |= each.unset
            if each.varies:
                self.indices |= each.indices
                self.varies |= each.varies
            if each.causes:
                self.causes |= each.causes
            if each.objects and op not in CONDITIONS:
                self.objects |= each.objects
        if op in OVER_RANKS:
            self.ranked = any(each.ranked for each in args[: OVER_RANKS[op]])
        if op in BINDERS:
            own = args[: 1 + len(args) // 3] if op == "recurrence" else args[:1]
            self.indices, self.varies = self.indices.difference(own), self.varies.difference(own)

    @property
    def role(self) -> Role | None:
        return self.data[0] if self.op == "symbol" else None

    @property
    def key(self) -> Any:
        """A symbol's name, or the object that it stands for."""
        return self.data[1]

    @property
    def number(self) -> Any:
        """The value of a constant, or None for any other term."""
        return self.data if self.op == "constant" else None

    @property
    def known(self) -> bool:
        """Whether it has one value on each rank, which can be worked out."""
        return not (self.indices or self.causes or self.unset)

    @property
    def monomials(self) -> Iterable[tuple[Monomial, Number]]:
        if self.op == "polynomial":
            return self.data  # type: ignore[no-any-return]
        if self.op == "constant":
            return (((), self.data),) if self.data else ()
        return (((self,), 1),)

    @remembered
    def __add__(self, other: "Term | Number") -> "Term":
        if self.op == "constant" and isinstance(other, int):
            return constant(self.data + other)
        other = lifted(other)
        if other is ZERO or self is ZERO:
            return self if other is ZERO else other
        return polynomial([*self.monomials, *other.monomials])

    @remembered
    def __sub__(self, other: "Term | Number") -> "Term":
        return polynomial([*self.monomials, *((m, -c) for m, c in lifted(other).monomials)])

    def __rsub__(self, other: Number) -> "Term":
        return constant(other) - self

    def __neg__(self) -> "Term":
        return self * -1

    @remembered
    def __mul__(self, other: "Term | Number") -> "Term":
        other = lifted(other)
        if other is ONE or self is ONE:
            return self if other is ONE else other
        left, right = list(self.monomials), list(other.monomials)
        if min(len(left), len(right)) > 1 and len(left) * len(right) > MAX_PRODUCT:
            left, right = _bracketed(left), _bracketed(right)
        return polynomial((_product(m, n), c * d) for m, c in left for n, d in right)

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        if self.op == "polynomial":
            return "(" + " + ".join("*".join(map(str, (c, *m))) for m, c in self.data) + ")"
        if self.op == "symbol":
            return self.key if isinstance(self.key, str) else f"{self.data[0].name}{self.serial}"
        return f"{self.op}{self.args}" if self.args else str(self.data)


def node(op: str, *args: Term, data: Hashable = None, real: bool = False) -> Term:
    """Intern a term without simplifying it."""
    key = (op, args, data, real)
    if (term := _interned.get(key)) is None:
        term = _interned[key] = Term(op, args, data, real)
    return term


def terms_made() -> int:
    """Count the terms made so far, as a measure of work that does not depend on the machine."""
    return next(_serials)


@remembered
def constant(number: Number) -> Term:
    return node("constant", data=number, real=isinstance(number, float))


def lifted(value: Term | Number) -> Term:
    return value if isinstance(value, Term) else constant(value)


def symbol(role: Role, key: Hashable, real: bool = False) -> Term:
    term = node("symbol", data=(role, key), real=real)
    term.ranked, term.unset = role is Role.RANK, role is Role.UNSET
    if role in (Role.INDEX, Role.STATE):
        term.indices = term.varies = frozenset({term})
    elif role is Role.ADDRESS:
        term.objects = frozenset({term})
    return term


def opaque(
    causes: Iterable[Cause] = DATA,
    real: bool = False,
    objects: Iterable[Term] = _NONE,
    varies: frozenset[Term] = _NONE,
) -> Term:
    """Make a fresh symbol for a value that is not known."""
    term = Term("symbol", (), (Role.OPAQUE, None), real)
    term.causes, term.objects, term.varies = frozenset(causes), frozenset(objects), varies
    return term


def causes_of(*terms: Term) -> frozenset[Cause]:
    """Collect why these terms are not known, including the loops whose counters they use."""
    loops = (Cause(Loss.LOOP, index.key) for term in terms for index in term.indices)
    return _NONE.union(loops, *(term.causes for term in terms)) or DATA


def polynomial(monomials: Iterable[tuple[Monomial, Number]]) -> Term:
    collected: dict[Monomial, Number] = {}
    for monomial, coefficient in monomials:
        collected[monomial] = collected.get(monomial, 0) + coefficient
    kept = [each for each in collected.items() if each[1]]
    if not kept:
        return ZERO
    if len(kept) > 1:
        kept.sort(key=lambda each: [atom.serial for atom in each[0]])
    elif not kept[0][0]:
        return constant(kept[0][1])
    elif kept[0][1] == 1 and len(kept[0][0]) == 1:
        return kept[0][0][0]
    atoms = dict.fromkeys(atom for monomial, _ in kept for atom in monomial)
    is_real = any(isinstance(coefficient, float) for _, coefficient in kept)
    return node("polynomial", *atoms, data=tuple(kept), real=is_real)


def added(terms: Iterable[Term]) -> Term:
    return polynomial(monomial for term in terms for monomial in term.monomials)


@remembered
def linear(term: Term, atom: Term) -> tuple[Term, Term] | None:
    """Split a term as `a + b * atom`, if neither `a` nor `b` depends on the atom's counters."""
    rest: list[tuple[Monomial, Number]] = []
    slope: list[tuple[Monomial, Number]] = []
    for monomial, coefficient in term.monomials:
        others = tuple(each for each in monomial if each is not atom)
        if len(monomial) - len(others) > 1 or any(e.indices & atom.indices for e in others):
            return None
        (slope if len(others) < len(monomial) else rest).append((others, coefficient))
    return polynomial(rest), polynomial(slope)


def subterms(*terms: Term) -> list[Term]:
    """List the distinct subterms in post-order."""
    found: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in found:
            for each in term.args:
                visit(each)
            found[term] = None

    for term in terms:
        visit(term)
    return list(found)


def _product(left: Monomial, right: Monomial) -> Monomial:
    if not (left and right):
        return left or right
    new = (atom for atom in right if atom.op not in CONDITIONS or atom not in left)
    return tuple(sorted((*left, *new), key=lambda atom: atom.serial))


def _bracketed(monomials: list[tuple[Monomial, Number]]) -> list[tuple[Monomial, Number]]:
    """Group a sum by its products of counters and addresses, making each cofactor one atom."""
    groups: dict[Monomial, list[tuple[Monomial, Number]]] = {}
    for monomial, coefficient in monomials:
        moving = tuple(a for a in monomial if a.role in (Role.INDEX, Role.ADDRESS))
        still = tuple(a for a in monomial if a not in moving)
        groups.setdefault(moving, []).append((still, coefficient))
    return [(_product(m, (node("bracket", polynomial(rest)),)), 1) for m, rest in groups.items()]


ZERO, ONE = constant(0), constant(1)
RANK = symbol(Role.RANK, "r")
RANKS = symbol(Role.PARAMETER, "p")
UNDEFINED = opaque()
"""An uninitialised value. No correct program uses it, so a select drops it."""
