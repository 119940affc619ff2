"""The types of calls and functions, as text.

A signature such as `i4.p8.f8` has the sort and size of the result, and then of each parameter. A
cast signature such as `~p8.f8` has only what a call passes, or the parameters that a function uses.
"""

import functools
from typing import NamedTuple

ANY = ""
CAST = "~"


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


@functools.cache
def passed_by(signature: str) -> str:
    """Return a call's cast signature, or nothing if no cast can add to its targets."""
    call = CallSignature.parse(signature)
    return "" if call.types == ANY or call.is_surely_virtual else cast_signature(call.types)


@functools.cache
def cast_signature(types: str, parameters: int | None = None) -> str:
    return CAST + ".".join(types.split(".")[1:][:parameters])


@functools.lru_cache(maxsize=2**16)
def supplies(passed: str, used: str) -> bool:
    """Tell whether each argument that a function uses arrives whole. Both are cast signatures."""
    if not (passed and used):
        return False
    given, wanted = (each[1:].replace(".", " ").split() for each in (passed, used))
    return len(given) >= len(wanted) and all(map(_can_receive, wanted, given))


def _can_receive(wanted: str, given: str) -> bool:
    if wanted[0] in "ip" and given[0] in "ip":
        return wanted[0] == "i" or given[1:] == wanted[1:]
    return wanted == given


@functools.cache
def listed(signatures: str) -> frozenset[str]:
    return frozenset(signatures.split("|"))
