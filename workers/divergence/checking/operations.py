"""What instructions compute, as functions of NumPy arrays. None of it is shared with the analysis.

Integers are exact. Floating point is repeatable, but need not round as a GPU does.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workers.divergence.checking.launch import Array, CannotRunError
from workers.divergence.checking.state import WINDOWS, dtype_of
from workers.divergence.ptx.syntax import Opcode, bits_of

Function = Callable[..., Array]

_DIRECT: dict[str, Function] = {
    "mov": lambda a: a,
    "add": operator.add,
    "sub": operator.sub,
    "neg": operator.neg,
    "abs": np.abs,
    "min": np.fmin,
    "max": np.fmax,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "fma": lambda a, b, c: (a.astype(np.float64) * b + c).astype(a.dtype),
    "copysign": lambda a, b: np.copysign(b, a),
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
}
_COMPARISONS: dict[str, Function] = {
    "eq": operator.eq,
    "ne": lambda a, b: (a < b) | (a > b),
    **dict.fromkeys(("lt", "lo"), operator.lt),
    **dict.fromkeys(("le", "ls"), operator.le),
    **dict.fromkeys(("gt", "hi"), operator.gt),
    **dict.fromkeys(("ge", "hs"), operator.ge),
    "num": lambda a, b: (a == a) & (b == b),
}
_OPPOSITES = {"equ": "ne", "neu": "eq", "ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt"}
_ROUNDINGS: dict[str, Function] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


@dataclass(frozen=True)
class Operation:
    function: Function
    source_types: tuple[str, ...]


def operation_of(opcode: Opcode) -> Operation:
    name, modifiers, own = opcode.name, opcode.modifiers, opcode.type
    if name == "cvta":
        window = np.uint64(WINDOWS[opcode.space])
        return Operation(lambda a: a - window if "to" in modifiers else a + window, (own,))
    if name == "cvt":
        return Operation(_conversion(opcode), (own,))
    if "sat" in modifiers or "cc" in modifiers:
        raise CannotRunError(f"the interpreter has no `{opcode}`")
    if name in _DIRECT:
        return Operation(_DIRECT[name], (own,) * 3)
    if name in ("mul", "mad", "mul24", "mad24"):
        product = _product(opcode)
        sum_type = f"{own[0]}{2 * bits_of(own)}" if "wide" in modifiers else own
        function = product if name[:3] == "mul" else lambda a, b, c: product(a, b) + c
        return Operation(function, (own, own, sum_type))
    match name:
        case "shl":  # NumPy, like PTX, shifts every bit out when the count is too large
            return Operation(lambda a, n: a << np.minimum(n, 64).astype(a.dtype), (own, "u32"))
        case "shr":
            return Operation(lambda a, n: a >> np.minimum(n, 64).astype(a.dtype), (own, "u32"))
        case "div":
            return Operation(operator.truediv if own[0] == "f" else _quotient, (own, own))
        case "rem":
            return Operation(np.fmod, (own, own))
        case "popc":
            return Operation(np.bitwise_count, (own,))
        case "selp":
            return Operation(lambda a, b, p: np.asarray(np.where(p, a, b)), (own, own, "pred"))
        case "setp":
            return Operation(_comparison(modifiers), (own, own, "pred"))
        case "bfe" if own[0] == "u":
            return Operation(_extract, (own, "u8", "u8"))
        case "bfi":
            return Operation(_insert, (own, own, "u8", "u8"))
    raise CannotRunError(f"the interpreter has no `{opcode}`")


def _quotient(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b)


def _ones(like: Array, length: Array) -> Array:
    return ~(~np.zeros_like(like) << length)


def _extract(a: Array, start: Array, length: Array) -> Array:
    return np.asarray((a >> start) & _ones(a, length))


def _insert(a: Array, b: Array, start: Array, length: Array) -> Array:
    field = _ones(a, length) << start
    return np.asarray((b & ~field) | ((a << start) & field))


def _product(opcode: Opcode) -> Function:
    bits = bits_of(opcode.type)
    if opcode.name.endswith("24") and "lo" in opcode.modifiers:
        return lambda a, b: (a << 8 >> 8) * (b << 8 >> 8)
    if "wide" in opcode.modifiers:
        wide = dtype_of(f"{opcode.type[0]}{2 * bits}")
        return lambda a, b: a.astype(wide) * b
    if "hi" in opcode.modifiers:
        shift = 16 if opcode.name.endswith("24") else bits
        return lambda a, b: np.array(
            [(x * y >> shift) % 2**64 for x, y in zip(a.tolist(), b.tolist(), strict=True)],
            np.uint64,
        ).astype(a.dtype)
    return operator.mul


def _comparison(modifiers: tuple[str, ...]) -> Function:
    word = modifiers[0]
    test = _COMPARISONS[(_OPPOSITES | {"nan": "num"}).get(word, word)]
    combine = _DIRECT.get(modifiers[1])

    def compare(a: Array, b: Array, *other: Array) -> Array:
        result = test(a, b) if word in _COMPARISONS else ~test(a, b)
        return combine(result, *other) if combine else result

    return compare


def _conversion(opcode: Opcode) -> Function:
    target = dtype_of(opcode.types[0])
    rounding = next((_ROUNDINGS[word] for word in opcode.modifiers if word in _ROUNDINGS), None)

    def convert(a: Array) -> Array:
        a = rounding(a) if rounding else a
        if target.kind != "f" and (rounding or "sat" in opcode.modifiers):
            limits = np.iinfo(target)
            a = np.clip(np.nan_to_num(a.astype(np.longdouble)), limits.min, limits.max)
        elif "sat" in opcode.modifiers:
            a = np.clip(np.nan_to_num(a), 0, 1)
        return a.astype(target)

    return convert
