"""Finds the functions that wrap `malloc`, so that each call of one can have an object of its own.

Such a function returns only null, one of its parameters, or what it has just allocated with a size
that it was given. Inside it the allocation stands for all its callers' objects, so whatever else it
does with the memory is still seen.
"""

import ast
import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from workers.pointsto.front.linker import Linked
from workers.pointsto.front.models import Model, Models, position_of
from workers.pointsto.front.tables import Table, kept
from workers.pointsto.summary.tables import (
    FROM_ELSEWHERE,
    FROM_NULL,
    Argument,
    CallKind,
    Linkage,
)

_MAX_DEPTH = 8
_FIELDS_FOR_SOME_ARRAY = 12


def fields_of_allocation(factors: Sequence[Argument]) -> int:
    """Guess the fields of an object whose size in bytes is the product of `factors`."""
    factors = [each for each in factors if each.constant != 1]
    if len(factors) == 1:
        return factors[0].fields
    elements = [each.element_fields for each in factors if each.element_fields]
    return elements[-1] if elements else _FIELDS_FOR_SOME_ARRAY


@dataclass
class Allocator:
    sizes: set[int] = field(default_factory=set)
    """The arguments whose product is the size."""
    element_fields: int = 0
    """The fields of an element, if it multiplies that product by the size of one."""
    returned: set[int] = field(default_factory=set)
    """The arguments that it may return instead, as `realloc` may."""
    calls: list[tuple[int, int]] = field(default_factory=list)
    """The result and the callee of each of its own calls of an allocator."""

    def fields(self, arguments: Sequence[Argument]) -> int:
        sizes = [each for at, each in enumerate(arguments) if at in self.sizes]
        return self.element_fields or fields_of_allocation(sizes)


class Allocators:
    def __init__(self, linked: Linked, models: Models) -> None:
        self._linked = linked
        self._models = models
        symbols = linked["symbols"]
        self._declared = dict(
            symbols[symbols["linkage"] == Linkage.DECLARED][["pointer", "name"]].tolist()
        )
        self._returns: dict[int, list[tuple[int, int]]] = defaultdict(list)
        returns, calls = _returns_of_candidates(linked)
        for owner, call_result, parameter in returns.tolist():
            self._returns[owner].append((call_result, parameter))
        self._calls = {call.result: (call, given) for call, given in linked.with_arguments(calls)}
        self._found: dict[int, Allocator | None] = {}

    def wrappers(self) -> dict[int, Allocator]:
        """Return those that have a body, by their pointer."""
        found = {function: self._of(function, 0) for function in list(self._returns)}
        return {function: each for function, each in found.items() if each and each.calls}

    def _of(self, function: int, depth: int) -> Allocator | None:
        if function not in self._found and depth < _MAX_DEPTH:
            self._found[function] = None  # which is what a recursive call then finds
            if function in self._declared:
                found = _of_model(
                    self._models.of(self._linked.texts[self._declared[function]]) or ()
                )
            else:
                found = self._of_body(function, depth)
            self._found[function] = found if found and found.sizes else None
        return self._found.get(function)

    def _of_body(self, function: int, depth: int) -> Allocator | None:
        found = Allocator()
        parameters = [parameter for result, parameter in self._returns[function] if not result]
        if FROM_ELSEWHERE in parameters:
            return None
        for result in (result for result, _ in self._returns[function] if result):
            if result not in self._calls:
                return None
            call, arguments = self._calls[result]
            if call.kind != CallKind.DIRECT or not (inner := self._of(call.callee, depth + 1)):
                return None
            found.calls.append((result, call.callee))
            found.element_fields = found.element_fields or inner.element_fields
            for at, argument in enumerate(arguments):
                if at in inner.returned:
                    parameters.append(argument.parameter)
                if at in inner.sizes:
                    found.sizes.update(bit for bit in range(31) if argument.factors >> bit & 1)
                    if argument.constant != 1:
                        found.element_fields = found.element_fields or argument.element_fields
        found.returned = set(parameters) - {FROM_NULL}
        return None if FROM_ELSEWHERE in parameters else found


def _returns_of_candidates(linked: Linked) -> tuple[Table, Table]:
    """Return what is returned by each function that may pass a size on, and the calls in that."""
    returns, calls = linked["returns"], linked["calls"]
    calls = kept(calls, np.isin(calls["result"], returns["call_result"]) & (calls["result"] != 0))
    has_size = linked.arguments_of(calls)[0]["factors"] != 0
    candidates = np.repeat(calls["owner"], calls["arguments"])[has_size]
    return kept(returns, np.isin(returns["owner"], candidates)), kept(
        calls, np.isin(calls["owner"], candidates)
    )


@functools.lru_cache(maxsize=1024)
def is_allocator(model: Model) -> bool:
    found = _of_model(model)
    return bool(found and found.sizes)


def _of_model(model: Model) -> Allocator | None:
    found = Allocator()
    for statement in model:
        match statement:
            case ast.Assign([ast.Name("result")], ast.Call(ast.Name("new"), sizes)):
                found.sizes.update(at for each in sizes if (at := position_of(each)) is not None)
            case ast.Assign([ast.Name("result")], value) if (at := position_of(value)) is not None:
                found.returned.add(at)
            case _:
                return None
    return found
