"""Decides which indirect calls may reach which functions, by their types.

A call reaches a function of its own signature. Real programs also call one of another signature,
which works if the arguments that it uses arrive. So that is allowed wherever a call's pointer holds
few functions. Where it holds many, nearly all got there because the analysis cannot tell objects
apart, and one counts only if `casts.py` finds casts that bring it to such a call.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from workers.pointsto.constraints import FEW_FUNCTIONS, Call, Function
from workers.pointsto.front.casts import CastInference
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.options import Options
from workers.pointsto.front.tables import Table
from workers.pointsto.program import Program
from workers.pointsto.signatures import ANY, CallSignature, cast_signature, passed_by, supplies

_NO_CALL = "-"


def virtual_calls_among(calls: Iterable[Call]) -> str:
    """Return the signatures of those that may be virtual, as `Function` lists them."""
    return "|".join(sorted({call.signature for call in calls if "@" in call.signature})) or _NO_CALL


def match_signatures(
    linked: Linked, program: Program, statements: Table, options: Options, outside: int, home: Path
) -> None:
    """Say which calls each function accepts. `outside` holds what unknown code may call."""
    system = program.system
    of_calls = frozenset(call.signature for call in system.calls)
    if of_calls <= {ANY}:
        return
    # In a program only `dlsym` can give the address of any other, as one of any type.
    owners = linked["functions"]["owner"]
    rows = np.flatnonzero(linked.is_address_taken[owners] | (not linked.main))
    described = linked["functions"].take(rows)[["owner", "signature", "used"]].tolist()
    functions = [system.functions[row] for row in rows.tolist()]
    matcher = _Matcher(linked, options, of_calls)

    def accepted_given(casts: Iterable[frozenset[str]]) -> list[frozenset[str]]:
        return [
            matcher.accepted_by(pointer, types, used, cast_to)
            for (pointer, types, used), cast_to in zip(described, casts, strict=True)
        ]

    # An optimiser drops the types that casts are inferred from.
    casts_any = (linked.is_optimised or len(rows) <= FEW_FUNCTIONS) and not options.strict_calls
    infers_casts = not (casts_any or options.strict_calls or options.loose_calls)
    accepted = accepted_given([of_calls if casts_any else frozenset()] * len(rows))
    if infers_casts:
        by_pointer = dict(zip(owners[rows].tolist(), functions, strict=True))
        casts = CastInference(
            linked, statements, system.variables, system.calls, by_pointer, outside, home
        )
        while (more := accepted_given(casts.signatures_reached(accepted))) != accepted:
            accepted = more

    typed = of_calls - {ANY}
    texts = {
        each: ANY if each >= typed else "|".join(sorted(each - {ANY})) or _NO_CALL
        for each in set(accepted)
    }
    for row, function, about, signatures in zip(
        rows.tolist(), functions, described, accepted, strict=True
    ):
        uses = matcher.used_by(*about) if infers_casts else ""
        system.functions[row] = Function(*function[:-2], texts[signatures], uses)
        program.signatures[function.address] = linked.texts[about[1]]


class _Matcher:
    def __init__(self, linked: Linked, options: Options, of_calls: Iterable[str]) -> None:
        self._texts = linked.texts
        self._of_calls = {each: CallSignature.parse(each) for each in of_calls if each != ANY}
        self._is_loose = options.loose_calls and not options.strict_calls
        slots = defaultdict(set)
        for _, function, slot in linked["slots"].tolist():
            slots[function].add(linked.texts[slot])
        self._slots = {function: frozenset(each) for function, each in slots.items()}
        self._accepted = functools.cache(self._find_accepted)
        self._without_casts = functools.cache(self._find_without_casts)

    def accepted_by(
        self, function: int, types: int, used: int, cast_to: frozenset[str]
    ) -> frozenset[str]:
        """Return the signatures of the calls that may reach it.

        `used` is the number of its parameters that matter, and `cast_to` has the signatures of the
        calls to which casts may bring it.
        """
        return self._accepted(self._texts[types], used, self._slots.get(function), cast_to)

    def used_by(self, function: int, types: int, used: int) -> str:
        """Return its cast signature. A virtual function is cast to no other type."""
        return "" if function in self._slots else cast_signature(self._texts[types], used)

    def _find_accepted(
        self, own: str, used: int, slots: frozenset[str] | None, cast_to: frozenset[str]
    ) -> frozenset[str]:
        candidates, uses = cast_to & {ANY} if slots else cast_to, cast_signature(own, used)
        cast = [each for each in candidates if not each or supplies(passed_by(each), uses)]
        return self._without_casts(own, slots).union(cast)

    def _find_without_casts(self, own: str, slots: frozenset[str] | None) -> frozenset[str]:
        return frozenset(
            text
            for text, call in self._of_calls.items()
            if (_reaches_method(call, own, slots) if slots else self._reaches(call, own))
        )

    def _reaches(self, call: CallSignature, own: str) -> bool:
        """Tell whether a call may reach a function that is in no vtable."""
        is_alike = call.types == own or ANY in (own, call.types) or self._is_loose
        return is_alike and not call.is_surely_virtual


def _reaches_method(call: CallSignature, own: str, slots: frozenset[str]) -> bool:
    """Tell whether a call may reach a virtual function that is in these slots."""
    if not call.is_surely_virtual and call.types != own and ANY not in (own, call.types):
        return False
    if not call.slot:  # as for a call through a pointer to a member
        return True
    index = call.slot.rpartition("#")[2]
    return not slots.isdisjoint((call.slot, f"?#{index}"))
