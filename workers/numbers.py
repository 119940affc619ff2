"""Numbers as C, Fortran and people spell them."""

import math
import re

_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dDqQ](?=[-+]?\d+$)|(?<=\d)(?=[-+]\d{3}$)")
"""`1.5D+03`, and `1.5+103`, where a third digit has pushed the letter out."""


def read_number(text: str) -> float | None:
    try:
        if "x" in text or "X" in text:
            return float.fromhex(text) if "0x" in text.lower() else None
        return float(
            _FORTRAN_EXPONENT.sub("e", text) if "." in text or "d" in text.lower() else text
        )
    except OverflowError:
        return -math.inf if text.startswith("-") else math.inf
    except ValueError:
        return None
