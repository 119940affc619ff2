"""Numbers as C, Fortran and people spell them."""

import math
import re

_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dDqQ](?=[-+]?\d+$)|(?<=\d{3})(?=[-+]\d{3}$)")
"""`1.5D+03`, and `1.500+103`, where a third digit has pushed the letter out."""


def read_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        pass
    try:
        if "0x" in text.lower():
            return float.fromhex(text)
        return float(_FORTRAN_EXPONENT.sub("e", text))
    except OverflowError:
        return -math.inf if text.startswith("-") else math.inf
    except ValueError:
        return None
