"""The numbers by which LLVM's C API names things, as they stand up to LLVM 22."""

from enum import IntEnum


class ValueKind(IntEnum):
    """VARIABLE is a global one. EXPRESSION to NO_TOKEN are constants."""

    ARGUMENT = 0
    BLOCK = 1
    MEMORY_USE = 2
    MEMORY_DEFINITION = 3
    MEMORY_PHI = 4
    FUNCTION = 5
    ALIAS = 6
    IFUNC = 7
    VARIABLE = 8
    BLOCK_ADDRESS = 9
    EXPRESSION = 10
    ARRAY = 11
    STRUCT = 12
    VECTOR = 13
    UNDEFINED = 14
    ZEROES = 15
    DATA_ARRAY = 16
    DATA_VECTOR = 17
    INTEGER = 18
    FLOAT = 19
    NULL = 20
    NO_TOKEN = 21
    METADATA = 22
    ASSEMBLY = 23
    INSTRUCTION = 24
    POISON = 25
    NO_TARGET = 26
    SIGNED_POINTER = 27


class Opcode(IntEnum):
    """As IR spells them."""

    NONE = 0
    RET = 1
    BR = 2
    SWITCH = 3
    INDIRECTBR = 4
    INVOKE = 5
    UNWIND = 6
    UNREACHABLE = 7
    ADD = 8
    FADD = 9
    SUB = 10
    FSUB = 11
    MUL = 12
    FMUL = 13
    UDIV = 14
    SDIV = 15
    FDIV = 16
    UREM = 17
    SREM = 18
    FREM = 19
    SHL = 20
    LSHR = 21
    ASHR = 22
    AND = 23
    OR = 24
    XOR = 25
    ALLOCA = 26
    LOAD = 27
    STORE = 28
    GETELEMENTPTR = 29
    TRUNC = 30
    ZEXT = 31
    SEXT = 32
    FPTOUI = 33
    FPTOSI = 34
    UITOFP = 35
    SITOFP = 36
    FPTRUNC = 37
    FPEXT = 38
    PTRTOINT = 39
    INTTOPTR = 40
    BITCAST = 41
    ICMP = 42
    FCMP = 43
    PHI = 44
    CALL = 45
    SELECT = 46
    USER1 = 47
    USER2 = 48
    VA_ARG = 49
    EXTRACTELEMENT = 50
    INSERTELEMENT = 51
    SHUFFLEVECTOR = 52
    EXTRACTVALUE = 53
    INSERTVALUE = 54
    FENCE = 55
    CMPXCHG = 56
    ATOMICRMW = 57
    RESUME = 58
    LANDINGPAD = 59
    ADDRSPACECAST = 60
    CLEANUPRET = 61
    CATCHRET = 62
    CATCHPAD = 63
    CLEANUPPAD = 64
    CATCHSWITCH = 65
    FNEG = 66
    CALLBR = 67
    FREEZE = 68
    PTRTOADDR = 69


OPCODES = (*Opcode, Opcode.BR, Opcode.BR)
"""By number. LLVM 23 has one for a branch with a condition, and one for a branch without."""


def value_kinds(major: int) -> tuple[ValueKind, ...]:
    """By number. LLVM 23 puts constants of its byte types among them, which serve as integers."""
    kinds = tuple(ValueKind)
    extra = (ValueKind.INTEGER,) * (major >= 23)
    return (*kinds[: ValueKind.FLOAT], *extra, *kinds[ValueKind.FLOAT :])
