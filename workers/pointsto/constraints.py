"""A system of inclusion constraints. Its one answer is the least that satisfies them all.

Memory is made of objects, and an object of fields: one for each word, counted modulo their number.
So an array is as many fields as one element has words, and no arithmetic can lead out of an
object. Any number of fields is sound, and a well-chosen one is precise.

Variables are numbered. A field is a variable too, and a variable's answer is a set of fields.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workers.pointsto.rows import Rows
from workers.pointsto.signatures import CAST, listed, supplies

MAX_FIELDS = 64
"""The fields of an object are bits of one machine word, which an offset rotates."""
NOTHING = 0
"""The variable that points nowhere. It stands for an argument or result that holds no pointer."""
FEW_FUNCTIONS = 64
"""A call whose pointer holds no more functions than this may have been cast from any of them."""


class Step(NamedTuple):
    """Moves a pointer by `shift + i * stride` fields, for every i below `times`."""

    shift: int
    stride: int = 0
    times: int = 1

    def from_each(self, words: Iterable[int], fields: int) -> set[int]:
        """Return the words that it leads to, in an object of so many fields."""
        moves = [self.shift + i * self.stride for i in range(min(self.times, fields))]
        return {(word + move) % fields for word in words for move in moves}


STAY = Step(0)
ANYWHERE = Step(0, 1, MAX_FIELDS)


class Object(NamedTuple):
    first: int
    """Its fields are the variables from this one on."""
    fields: int
    is_constant: bool = False
    """Stores through pointers leave it alone."""


class Function(NamedTuple):
    """A constant object of one field, and the variables through which calls reach it."""

    address: int
    result: int
    parameters: tuple[int, ...]
    rest: int = NOTHING
    """Takes the arguments after those."""
    fewest: int = 0
    """A call through a pointer reaches it only with at least this many arguments."""
    signature: str = ""
    """Those of the calls that reach it, between `|`. A function or call with none matches any."""
    uses: str = ""
    """Its cast signature, if it may be cast. A call that supplies that reaches it too, where the
    call's pointer holds few functions."""

    def accepts(self, arguments: int, signature: str) -> bool:
        if arguments < self.fewest:
            return False
        if signature.startswith(CAST):
            return supplies(signature, self.uses)
        return not (signature and self.signature) or signature in listed(self.signature)

    def parameter(self, position: int) -> int:
        return self.parameters[position] if position < len(self.parameters) else self.rest


class Acceptance:
    """Answers as `accepts` does, for many functions at once."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._fewest = np.array([each.fewest for each in functions], np.int32)
        self._signatures = _numbered(each.signature for each in functions)
        self._uses = _numbered(each.uses for each in functions)

    def of(self, arguments: int, signature: str) -> NDArray[np.bool_]:
        if signature.startswith(CAST):
            texts, numbers = self._uses
            answers = [supplies(signature, each) for each in texts]
        else:
            texts, numbers = self._signatures
            answers = [not (signature and each) or signature in listed(each) for each in texts]
        return np.array(answers, np.bool_)[numbers] & (self._fewest <= arguments)


def _numbered(texts: Iterable[str]) -> tuple[list[str], NDArray[np.intp]]:
    """Return the distinct texts, and the place of each text among those."""
    places: dict[str, int] = {}
    numbers = np.array([places.setdefault(each, len(places)) for each in texts], np.intp)
    return list(places), numbers


class Call(NamedTuple):
    result: int
    pointer: int
    arguments: tuple[int, ...]
    signature: str = ""


class Condition(IntEnum):
    """Of a guard."""

    REBASE = 0
    """`tested` is empty, or `source` has a field in common with it and also one that it lacks."""
    FALLBACK = 1
    """`tested` is empty."""
    FEW = 2
    """`tested` holds a function, and no more than FEW_FUNCTIONS. Only `guards.py` makes these."""


class Guard(NamedTuple):
    """The copy `target = source`, which takes effect only if a condition holds.

    Conditions are not monotone, so they are tested in stages: whenever all else is satisfied, every
    guard whose condition holds becomes a plain copy. That leaves a system with one answer.
    """

    target: int
    source: int
    tested: int
    condition: int


@dataclass
class System:
    """In each pair the target comes first, as in an assignment. NOTHING is never a target."""

    variables: int = 1
    objects: Rows = field(default_factory=lambda: Rows(3))
    functions: list[Function] = field(default_factory=list)
    addresses: Rows = field(default_factory=lambda: Rows(2))
    """p = &field"""
    copies: Rows = field(default_factory=lambda: Rows(2))
    """p = q"""
    offsets: Rows = field(default_factory=lambda: Rows(5))
    """p = q + step, with the step's three numbers"""
    loads: Rows = field(default_factory=lambda: Rows(2))
    """p = *q"""
    stores: Rows = field(default_factory=lambda: Rows(2))
    """*p = q"""
    calls: list[Call] = field(default_factory=list)
    guards: Rows = field(default_factory=lambda: Rows(4))

    def __len__(self) -> int:
        pairs = len(self.addresses) + len(self.copies) + len(self.loads) + len(self.stores)
        return pairs + len(self.offsets) + len(self.calls) + len(self.guards)

    def variable(self) -> int:
        self.variables += 1
        return self.variables - 1

    def object(self, fields: int, is_constant: bool = False) -> Object:
        self.objects.append(made := Object(self.variables, fields, is_constant))
        self.variables += fields
        return made

    def owners(self) -> dict[int, Object]:
        """Return the object of each field."""
        objects = map(Object._make, self.objects)
        return {each.first + at: each for each in objects for at in range(each.fields)}

    def copy(self, target: int, source: int) -> None:
        if target and source and target != source:
            self.copies.append((target, source))
