"""Decides which indirect calls may reach which functions, by their types.

A call reaches a function of its own signature. It reaches one of another signature where casts can
bring the two together, as they do in real programs, and the arguments that the function uses
arrive. `casts.py` finds where they can.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workers.pointsto.constraints import Call, Function, System
from workers.pointsto.front.casts import CastInference
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.options import Options
from workers.pointsto.front.tables import Table

ANY = ""
_NO_CALL = "-"


class CallSignature(NamedTuple):
    """What is known of an indirect call's type. As text it is such as `i4.p8@#2`."""

    types: str
    """Those of the result and the parameters, or ANY."""
    slot: str
    """In a vtable, as `vtables.hpp` spells it, if the call looks like a virtual one."""

    def __str__(self) -> str:
        return f"{self.types}@{self.slot}" if self.slot else self.types

    @staticmethod
    def parse(text: str) -> "CallSignature":
        types, _, slot = text.partition("@")
        return CallSignature(types, slot)

    @property
    def is_surely_virtual(self) -> bool:
        """It names its class. Without that, it may be C's `object->table[2](object)`."""
        return bool(self.slot) and not self.slot.startswith("#")


def virtual_calls_among(calls: Iterable[Call]) -> str:
    """Return the signatures of those that may be virtual, as `Function` lists them."""
    return "|".join(sorted({call.signature for call in calls if "@" in call.signature})) or _NO_CALL


def match_signatures(
    linked: Linked, system: System, statements: Table, options: Options, outside: int, home: Path
) -> None:
    """Say which calls each function accepts. `outside` holds what unknown code may call."""
    of_calls = frozenset(call.signature for call in system.calls)
    if of_calls <= {ANY}:
        return
    # In a program only `dlsym` can give the address of any other, as one of any type.
    owners = linked["functions"]["owner"]
    rows = np.flatnonzero(np.isin(owners, linked.address_taken() if linked.main else owners))
    described = linked["functions"].take(rows)[["owner", "signature", "used"]].tolist()
    functions = [system.functions[row] for row in rows.tolist()]
    matcher = _Matcher(linked, options, of_calls)

    def accepted_given(casts: Iterable[frozenset[str]]) -> list[frozenset[str]]:
        return [
            matcher.accepted_by(pointer, types, used, cast_to)
            for (pointer, types, used), cast_to in zip(described, casts, strict=True)
        ]

    hides_casts = linked.is_optimised and not options.strict_calls
    accepted = accepted_given([of_calls if hides_casts else frozenset()] * len(rows))
    if not (hides_casts or options.strict_calls or options.loose_calls):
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
    for row, function, signatures in zip(rows.tolist(), functions, accepted, strict=True):
        system.functions[row] = Function(*function[:-1], texts[signatures])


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

    def _find_accepted(
        self, own: str, used: int, slots: frozenset[str] | None, cast_to: frozenset[str]
    ) -> frozenset[str]:
        candidates = cast_to & {ANY} if slots else cast_to
        cast = [each for each in candidates if not each or _fits(self._of_calls[each], own, used)]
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


@functools.lru_cache(maxsize=2**16)
def _fits(call: CallSignature, own: str, used: int) -> bool:
    """Tell whether the arguments that a function of another signature uses would arrive."""
    parameters, arguments = own.split(".")[1 : used + 1], call.types.split(".")[1:]
    if call.is_surely_virtual or len(arguments) < len(parameters):
        return False
    return all(map(_can_receive, parameters, arguments))


def _reaches_method(call: CallSignature, own: str, slots: frozenset[str]) -> bool:
    """Tell whether a call may reach a virtual function that is in these slots."""
    if not call.is_surely_virtual and call.types != own and ANY not in (own, call.types):
        return False
    if not call.slot:  # as for a call through a pointer to a member
        return True
    index = call.slot.rpartition("#")[2]
    return not slots.isdisjoint((call.slot, f"?#{index}"))


def _can_receive(wanted: str, given: str) -> bool:
    """Tell whether a value such as `i4` arrives whole where another, such as `p8`, is expected."""
    if wanted[0] in "ip" and given[0] in "ip":
        return wanted[0] == "i" or int(given[1:]) >= int(wanted[1:])
    return wanted == given
