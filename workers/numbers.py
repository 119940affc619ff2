"""Numbers as C, Fortran and people spell them."""

import math
import re

_FORTRAN = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))[dDqQ]([-+]?\d+)|([-+]?\d*\.\d*)([-+][1-9]\d\d)")
"""`1.5D+03`, and `1.5+103`, where a third digit has pushed the letter out."""


def read_number(text: str) -> float | None:
    if "_" in text:  # only Python writes 1_000
        return None
    try:
        return float(text)
    except ValueError:
        pass
    try:
        if "0x" in text.lower():
            return float.fromhex(text)
        found = _FORTRAN.fullmatch(text.strip())
        return float("e".join(filter(None, found.groups()))) if found else None
    except OverflowError:
        return -math.inf if text.startswith("-") else math.inf
    except ValueError:
        return None
