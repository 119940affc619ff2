"""Symbolic execution of arithmetic, comparison and cast instructions.

An integer is held as its signed value, and an i1 as 0 or 1. It is wrapped only where it is seen to
overflow, so that the formulas of other programs stay simple.
"""

from collections.abc import Sequence

from workers.llvm.codes import Opcode
from workers.prediction.analysis.trace import ProgramFailsError, Trace
from workers.prediction.code.model import Instruction
from workers.prediction.skeleton import Operation
from workers.prediction.symbolic import algebra
from workers.prediction.symbolic.algebra import (
    apply,
    both,
    either,
    equal,
    less,
    negated,
    quotient,
    select,
)
from workers.prediction.symbolic.terms import (
    UNDEFINED,
    ZERO,
    Role,
    Term,
    constant,
    linear,
    node,
    opaque,
    polynomial,
)

_REAL = {Opcode.FADD: "fadd", Opcode.FSUB: "fsub", Opcode.FMUL: "fmul", Opcode.FDIV: "fdiv"}
_DIVISIONS = (Opcode.SDIV, Opcode.UDIV, Opcode.SREM, Opcode.UREM)
_SAME = (Opcode.FREEZE, Opcode.FPEXT, Opcode.PTRTOINT, Opcode.INTTOPTR, Opcode.ADDRSPACECAST)
_LARGE_FACTOR, _HALF = 1 << 12, 1 << 32


def compute(trace: Trace, instruction: Instruction, args: Sequence[Term]) -> Term:
    opcode, bits = instruction.opcode, instruction.bits
    match opcode:
        case Opcode.GETELEMENTPTR:
            offset, strides = instruction.detail
            address: Term = sum((args[at + 1] * size for at, size in strides), args[0] + offset)
            return address
        case Opcode.SELECT:
            return select(*args)
        case Opcode.EXTRACTVALUE if args[0].op == "record":
            fields = args[0].args[instruction.detail]
            return node("record", *fields) if instruction.is_record else fields[0]
        case Opcode.INSERTVALUE if args[0].op == "record":
            inserted = list(args[0].args)
            inserted[instruction.detail] = args[1].args if args[1].op == "record" else args[1:]
            return node("record", *inserted)
    if instruction.is_record or (args and args[0].op == "record"):
        return unknown_result(instruction, args)
    if opcode in _SAME or (opcode is Opcode.BITCAST and instruction.real == args[0].real):
        return args[0]
    if instruction.real or opcode in (Opcode.FCMP, Opcode.FPTOSI, Opcode.FPTOUI):
        return _real(trace, instruction, args)
    if opcode in _DIVISIONS and any(each.varies for each in args):
        trace.operations[Operation.REMAINDER if args[1].number is None else Operation.INTEGER] += 1
    elif any(each.causes and each.varies and not each.objects for each in args):
        trace.operations[Operation.INTEGER] += opcode not in (
            Opcode.SEXT,
            Opcode.ZEXT,
            Opcode.TRUNC,
        )
    match opcode:
        case Opcode.ICMP:
            return _compared(trace, instruction.detail[0], *args)
        case Opcode.SEXT:
            return -args[0] if instruction.detail == 1 else args[0]
        case Opcode.ZEXT:
            return unsigned(trace, args[0], instruction.detail)
        case Opcode.TRUNC if bits == 1:
            return args[0] if algebra.is_condition(args[0]) else negated(equal(_low(args[0], 1)))
        case Opcode.TRUNC:
            return fitted(trace, args[0], bits)
        case Opcode.AND | Opcode.OR | Opcode.XOR:
            return _bitwise(trace, opcode, bits, *args)
    value = _integer(trace, opcode, bits, *args) if len(args) == 2 else None
    return fitted(trace, value, bits) if value else unknown_result(instruction, args)


def unknown_result(instruction: Instruction, args: Sequence[Term] = ()) -> Term:
    objects = frozenset().union(*(each.objects for each in args))
    varies = frozenset().union(*(each.varies for each in args))
    fields = [opaque(real=s.real, objects=objects, varies=varies) for _, s in instruction.layout]
    return node("record", *fields) if instruction.is_record else next(iter(fields), UNDEFINED)


def fitted(trace: Trace, value: Term, bits: int) -> Term:
    if value.op == "constant" or bits == 1:
        return apply("wrap", value, data=bits) if bits > 1 else _low(value, 1)
    if value.causes or value.objects or algebra.is_condition(value):
        return value
    if bits == 32 and _upper_half(value, trace):
        return fitted(trace, polynomial(each for each in value.monomials if each[1] % _HALF), bits)
    largest = max(abs(coefficient) for _, coefficient in value.monomials)
    if bits >= 64:
        return node("bracket", value) if largest > 1 << 40 and len(value.args) > 2 else value
    if value.known or bits < 32 or largest >= _LARGE_FACTOR:
        low, high = trace.facts.extremes(value)
        is_bounded = high - low < float("inf") or bits < 32
        if is_bounded and not -(1 << (bits - 1)) <= low <= high < 1 << (bits - 1):
            return apply("wrap", value, data=bits)
    return value


def unsigned(trace: Trace, value: Term, bits: int) -> Term:
    """Reinterpret a value of fewer than 64 bits as unsigned."""
    if bits == 1 or _is_non_negative(trace, value):
        return value
    return _low(value, bits)


def _is_non_negative(trace: Trace, value: Term) -> bool:
    """Whether the value can be taken as non-negative: it is proved so, or it is opaque anyway."""
    if value.op == "constant":
        return bool(value.data >= 0)
    is_hidden = value.causes or value.objects or value.unset
    return bool(is_hidden) or trace.facts.never_negative(value, trace.where)


def _low(value: Term, bits: int) -> Term:
    if value.op == "wrap" and value.data >= bits:
        value = value.args[0]
    return algebra.remainder(value, 1 << bits, "modulo")


def _integer(trace: Trace, opcode: Opcode, bits: int, left: Term, right: Term) -> Term | None:
    match opcode:
        case Opcode.ADD:
            return left + right
        case Opcode.SUB:
            return left - right
        case Opcode.MUL:
            return left * right
        case Opcode.SHL:
            return left * apply("power", 2, right)
        case Opcode.ASHR:
            return quotient(left, apply("power", 2, right), "floor")
        case Opcode.LSHR if right.number == 32 and (high := _upper_half(left, trace)):
            return unsigned(trace, high, 32)
        case Opcode.LSHR if bits < 64 or _is_non_negative(trace, left):
            return quotient(unsigned(trace, left, bits), apply("power", 2, right), "floor")
        case Opcode.LSHR:
            return apply("unsigned_shift", left, right)
    if opcode not in _DIVISIONS:
        return None
    if right.known and trace.is_sure and 0 in trace.facts.values_of(right, trace.where):
        raise ProgramFailsError(": it divides by zero", trace.place)
    is_quotient = opcode in (Opcode.SDIV, Opcode.UDIV)
    is_plain = _is_non_negative(trace, left) and _is_non_negative(trace, right)
    is_unseen = left.causes or right.causes or left.unset or right.unset
    if opcode in (Opcode.SDIV, Opcode.SREM) and (is_unseen or not is_plain):
        return quotient(left, right) if is_quotient else algebra.remainder(left, right)
    if not is_plain:
        if bits >= 64:
            return apply("unsigned_quotient" if is_quotient else "unsigned_remainder", left, right)
        left, right = _low(left, bits), _low(right, bits)
    if is_quotient:
        return quotient(left, right, "floor")
    return algebra.remainder(left, right, "modulo")


def _upper_half(value: Term, trace: Trace) -> Term | None:
    """Extract the upper half of a word that packs two 32-bit values, or return None."""
    low = polynomial(each for each in value.monomials if each[1] % _HALF)
    if low is value or value.causes:
        return None
    least, most = trace.facts.extremes(low)
    return quotient(value - low, _HALF, "floor") if 0 <= least <= most < _HALF else None


def _bitwise(trace: Trace, opcode: Opcode, bits: int, left: Term, right: Term) -> Term:
    left, right = (right, left) if left.op == "constant" else (left, right)
    if bits == 1 or (algebra.is_condition(left) and algebra.is_condition(right)):
        left, right = (e if algebra.is_condition(e) else negated(equal(e)) for e in (left, right))
        if opcode is Opcode.XOR:
            return select(left, negated(right), right)
        return both(left, right) if opcode is Opcode.AND else either(left, right)
    mask = right.number
    if opcode is Opcode.AND and mask is not None and mask >= 0 and mask & (mask + 1) == 0:
        return left if mask and algebra.is_condition(left) else _low(left, mask.bit_length())
    if mask == 0:
        return left
    for high, low in ((left, right), (right, left)) if opcode is Opcode.OR else ():
        # Two fields of a struct that travels in a register.
        if _upper_half(high + low, trace) is quotient(high, _HALF, "floor"):
            return high + low
    if opcode is Opcode.XOR and mask == -1:
        return -1 - left
    return apply(f"bit_{opcode.name.lower()}", left, right)


def _compared(trace: Trace, predicate: str, left: Term, right: Term) -> Term:
    if predicate in ("eq", "ne"):
        same = _same_address(left, right)
        return same if predicate == "eq" else negated(same)
    if predicate[1:] in ("gt", "le"):
        left, right = right, left
    below = less(left, right)
    if predicate[0] == "u":
        if left is ZERO and not _is_non_negative(trace, right):
            below = negated(equal(right))
        else:
            signs = [
                ZERO if _is_non_negative(trace, each) else less(each, 0) for each in (left, right)
            ]
            below = select(signs[0], both(signs[1], below), either(signs[1], below))
    return negated(below) if predicate[2] == "e" else below


def _same_address(left: Term, right: Term) -> Term:
    """Compare two values for equality. An object's address is not null, nor another's."""
    gap = left - right
    bases = [
        monomial[0] for monomial, _ in gap.monomials if len(monomial) == 1 and monomial[0].objects
    ]
    for base in bases:
        if base.op == "select" and not base.causes and (line := linear(gap, base)):
            sides = (_same_address(line[0] + line[1] * side, ZERO) for side in base.args[1:])
            return select(base.args[0], *sides)
    is_plain = bases and all(each.role is Role.ADDRESS for each in bases)
    return ZERO if is_plain and gap.objects == set(bases) else equal(gap)


def mathematics(name: str, args: Sequence[Term], single: bool = False) -> Term:
    """Apply a floating-point operation. Data collapses to one opaque value, to keep terms small."""
    hidden = [each for each in args if each.causes]
    if hidden and (len(hidden) > 1 or hidden[0].args or name not in ("fadd", "fsub")):
        causes = frozenset().union(*(each.causes for each in args))
        return opaque(causes, real=True, varies=frozenset().union(*(e.varies for e in args)))
    value = apply("mathematics", *args, data=name, real=True)
    return apply("mathematics", value, data="single", real=True) if single else value


def _real(trace: Trace, instruction: Instruction, args: Sequence[Term]) -> Term:
    opcode, single = instruction.opcode, instruction.bits == 32
    if opcode is not Opcode.FNEG:
        trace.operations[Operation.DIVISION if opcode is Opcode.FDIV else Operation.FLOP] += 1
    match opcode:
        case Opcode.FCMP:
            return _ordered(instruction.detail[0], *args)
        case Opcode.FPTOSI | Opcode.FPTOUI:
            return fitted(trace, whole(args[0]), instruction.bits)
        case Opcode.SITOFP:
            return mathematics("real", args, single)
        case Opcode.UITOFP:
            return mathematics(
                "real", [unsigned(trace, args[0], min(instruction.detail, 62))], single
            )
        case Opcode.FPTRUNC:
            return mathematics("single", args) if single else args[0]
        case Opcode.FNEG:
            return mathematics("fsub", [constant(0.0), args[0]])
        case Opcode.FREM:
            return mathematics("fmod", args, single)
    return (
        mathematics(_REAL[opcode], args, single) if opcode in _REAL else unknown_result(instruction)
    )


def whole(value: Term) -> Term:
    is_converted = value.op == "mathematics" and value.data == "real"
    return value.args[0] if is_converted else apply("whole", value)


def _ordered(predicate: str, left: Term, right: Term) -> Term:
    opposites = {"une": "oeq", "ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt"}
    if opposite := (opposites | {"ord": "uno", "ueq": "one", "true": "false"}).get(predicate):
        return negated(_ordered(opposite, left, right))
    if predicate == "one":
        return either(_ordered("olt", left, right), _ordered("ogt", left, right))
    if predicate in ("ogt", "oge"):
        left, right = right, left
    how = {"lt": "<", "gt": "<", "le": "<=", "ge": "<=", "eq": "==", "no": "unordered"}
    return ZERO if predicate == "false" else apply("compare", left, right, data=how[predicate[1:]])
