"""What integer instructions compute from polynomials. None means that the result is not one.

Known numbers wrap around as on a GPU, and are held as signed. A value with an unknown part is
taken not to overflow, and not to be negative where it is divided.
"""

import operator
from collections.abc import Callable

import numpy as np

from workers.divergence.analysis.arithmetic import INDEX_BITS
from workers.divergence.ptx.syntax import Opcode, bits_of
from workers.divergence.simulation.polynomials import Lanes, Polynomial, common_divisor

MAX_TERMS = 24

_BITWISE: dict[str, Callable[..., Lanes]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_ON_NUMBERS: dict[str, Callable[..., Lanes]] = _BITWISE | {
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "div": lambda a, b: np.sign(a) * np.sign(b) * (abs(a) // np.maximum(abs(b), 1)),
    "rem": lambda a, b: np.fmod(a, np.where(b == 0, 1, b)),
    "shl": lambda a, count: a << np.minimum(count & 0xFFFFFFFF, 64),
    "shr": lambda a, count: a >> np.minimum(count & 0xFFFFFFFF, 63),
    "popc": np.bitwise_count,
}


def as_type(value: Polynomial, type_name: str) -> Polynomial:
    """Read a known value as a type. An unsigned 64-bit one stays signed, for want of room."""
    bits = bits_of(type_name)
    if value.terms or bits >= 64:
        return value
    if type_name[0] == "s":
        return value.with_constant(value.constant << (64 - bits) >> (64 - bits))
    return value.with_constant(value.constant & ((1 << bits) - 1))


def compute(opcode: Opcode, sources: list[Polynomial], result_bits: int) -> Polynomial | None:
    is_known = not any(source.terms for source in sources)
    if not is_known and min(map(bits_of, opcode.types)) < 32:
        return None  # a narrow value does overflow
    result = _ring_operation(opcode, sources)
    if result is None:
        result = _on_numbers(opcode, sources) if is_known else _on_low_bits(opcode, sources)
    if result is None or not result.terms:
        return result and as_type(result, f"s{result_bits}")
    is_hash = opcode.name in ("mul", "mad", "shl") and any(
        np.count_nonzero(np.abs(each) >> (result_bits - 2)) for each in result.coefficients
    )
    return None if is_hash or len(result.terms) > MAX_TERMS else result


def _ring_operation(opcode: Opcode, sources: list[Polynomial]) -> Polynomial | None:
    match opcode.name, sources:
        case "add", [a, b]:
            return a + b
        case "sub", [a, b]:
            return a - b
        case "neg", [a]:
            return -a
        case "not", [a]:
            return Polynomial.of(-1) - a
        case "cvt", [a]:
            return as_type(as_type(a, opcode.type), opcode.types[0])
        case "shl", [a, count] if not count.terms:
            return a * Polynomial.of(_ON_NUMBERS["shl"](1, count.constant))
        case "mul" | "mad" | "mul24" | "mad24", [a, b, *addend] if "hi" not in opcode.modifiers:
            if "wide" in opcode.modifiers:
                a, b = as_type(a, opcode.type), as_type(b, opcode.type)
            elif opcode.name.endswith("24") and any(abs(x.constant).max() >> 23 for x in (a, b)):
                return None
            return sum(addend, a * b)
    return None


def _on_numbers(opcode: Opcode, sources: list[Polynomial]) -> Polynomial | None:
    name, bits = opcode.name, bits_of(opcode.type)
    numbers = [as_type(source, opcode.type).constant for source in sources]
    is_too_large = bits == 64 and opcode.type[0] != "s" and any((n < 0).any() for n in numbers)
    if is_too_large and name not in _BITWISE:
        return None
    match name, numbers:
        case "mul", [a, b] if bits <= 32:
            return Polynomial.of(a * b >> bits)
        case "bfe", [a, start, length] if opcode.type[0] == "u":
            return Polynomial.of(a >> (start & 255) & ~(-1 << (length & 255)))
        case "bfi", [a, b, start, length]:
            field = ~(-1 << (length & 255)) << (start & 255)
            return Polynomial.of(b & ~field | a << (start & 255) & field)
        case (_, [_] | [_, _]) if name in _ON_NUMBERS:
            return Polynomial.of(_ON_NUMBERS[name](*numbers))
    return None


def _on_low_bits(opcode: Opcode, sources: list[Polynomial]) -> Polynomial | None:
    """Divide or mask a value whose unknown part is a multiple of what matters."""
    if len(sources) != 2:
        return None
    name, (value, other) = opcode.name, sources
    if name in _BITWISE:
        return _bitwise(name, value, other) or _bitwise(name, other, value)
    number = other.number
    if name not in ("shr", "div", "rem") or number is None or not 0 < number < 2**31:
        return None
    if name == "shr" and number > 62:
        return None
    divisor = 1 << number if name == "shr" else number
    if value.period % divisor:
        return None
    if name == "rem":
        return Polynomial.of(value.constant % divisor)
    return value.map(lambda coefficient: coefficient // divisor)


def _bitwise(name: str, value: Polynomial, other: Polynomial) -> Polynomial | None:
    if value.terms and not other.terms:
        known_bits = (value.period & -value.period) - 1
        high_bits = other.constant & ~known_bits
        result = _BITWISE[name](value.constant, other.constant)
        if not high_bits.any():
            return Polynomial.of(result) if name == "and" else value.with_constant(result)
        if name == "and" and not (~(high_bits | known_bits) % (1 << INDEX_BITS)).any():
            return value.with_constant(value.constant & (other.constant | ~known_bits))
    if name != "and":
        divisor, (low, high) = common_divisor(value.coefficients), other.bounds()
        if low.min() >= 0 and high.max() < divisor & -divisor:
            return value + other  # they have no bit in common
    return None
