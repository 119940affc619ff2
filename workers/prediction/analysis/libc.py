"""Models the C and C++ libraries and LLVM's intrinsics, as far as counts depend on them."""

import ctypes
import functools
import math
import re

from workers.prediction.analysis.arithmetic import fitted, mathematics, unsigned, whole
from workers.prediction.analysis.invocation import Invocation, Models
from workers.prediction.analysis.layers import BLANK, ZEROES
from workers.prediction.analysis.trace import ProgramFailsError, Trace
from workers.prediction.code.model import BYTE, WORD, Shape
from workers.prediction.skeleton import Operation
from workers.prediction.symbolic.algebra import (
    apply,
    equal,
    less,
    maximum,
    minimum,
    positive,
    quotient,
    remainder,
    rounded_up,
    select,
)
from workers.prediction.symbolic.guards import NEVER
from workers.prediction.symbolic.operations import MATHEMATICS
from workers.prediction.symbolic.terms import ONE, ZERO, Term, constant, node, opaque

MODELS = Models()

_CHEAP = {"floor", "ceil", "trunc", "rint", "round", "fabs", "fmin", "fmax", "copysign"}
_ALIASES = {"maxnum": "fmax", "minnum": "fmin", "nearbyint": "rint", "powi": "pow"}
_OF_THE_RUNTIME = re.compile(r"_Z(N|NK|TT|TV)?(St|S[adios]|9__gnu_cxx|10__cxxabiv1)|__cxa_|llvm\.")
_OF_THE_COMPILER = re.compile(r"__(div|mul)[sdxt]c3|__powi[sd]f2")
_ONLY_READS = re.compile(
    r"(__)?v?f?printf(_chk)?|f?put(s|c|char)|f(write|flush|close|open|open64|eof|error)|perror|strerror"
    r"|_ZNSo.*|_ZSt(ls|16__ostream_insert|4endl|5flush).*|__cxa_.*|llvm\..*"
)
_PRINTS = re.compile(
    r"_ZNSo(ls|3put|5flush|9_M_insert|5write).*|_ZSt(ls|16__ostream_insert|4endl).*"
)
_SMALL_COPY = 64


@functools.cache
def is_standard(name: str) -> bool:
    libraries = (ctypes.CDLL("libc.so.6"), ctypes.CDLL("libm.so.6"))
    is_own = _OF_THE_RUNTIME.match(name) or _OF_THE_COMPILER.match(name)
    return bool(is_own) or any(hasattr(each, name) for each in libraries)


def shown(text: bytes) -> str:
    return " ".join(text.decode(errors="replace").split())


def unknown_call(call: Invocation) -> Term:
    """Model a function conservatively: it may write through any pointer, and return any value."""
    texts = [a for a in call.args if any(getattr(o.key, "is_constant", 0) for o in a.objects)]
    if texts and _ONLY_READS.fullmatch(call.name) and (text := call.text(texts[0], 200)):
        call.trace.prints(shown(text))
    if _PRINTS.fullmatch(call.name):
        return call.args[0]
    if not _ONLY_READS.fullmatch(call.name):
        objects = frozenset().union(*(each.objects for each in call.args))
        for pointer in (each for each in call.args if each.objects):
            call.trace.memory.clobber(pointer)
            call.trace.memory.point(pointer, objects)
    call.trace.operations[Operation.FUNCTION] += not call.name.startswith("llvm.")
    return call.unknown()


@MODELS.of("malloc valloc _Znwm _Znam _ZnwmSt11align_val_t _ZnamSt11align_val_t")
@MODELS.of("_ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t aligned_alloc memalign calloc")
def _allocate(call: Invocation) -> Term:
    size = call.args[call.name in ("aligned_alloc", "memalign")]
    size, layer = (size * call.args[1], ZEROES) if call.name == "calloc" else (size, BLANK)
    return call.trace.memory.allocate(call.trace.key(call.instruction), size, layer)


@MODELS.of("posix_memalign")
def _allocate_into(call: Invocation) -> None:
    memory = call.trace.memory
    memory.store(
        call.args[0], WORD, memory.allocate(call.trace.key(call.instruction), call.args[2])
    )


@MODELS.of("realloc")
def _reallocate(call: Invocation) -> Term:
    address = call.trace.memory.allocate(call.trace.key(call.instruction), call.args[1])
    if call.args[0] is not ZERO:
        call.trace.memory.copy(address, *call.args[:2])
    return address


@MODELS.of("free _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvSt11align_val_t _ZdaPvSt11align_val_t")
@MODELS.of("llvm.stacksave")
@MODELS.of("llvm.assume llvm.stackrestore llvm.experimental llvm.prefetch llvm.is llvm.invariant")
@MODELS.of("omp_get_thread_num omp_set_num_threads omp_set_dynamic omp_set_nested omp_in_parallel")
@MODELS.of("omp_init_lock omp_set_lock omp_unset_lock omp_destroy_lock omp_set_schedule")
@MODELS.of("__cxa_atexit atexit srand srand48 srandom")
def _nothing(call: Invocation) -> None:
    return None


@MODELS.of("llvm.lifetime")
def _forget(call: Invocation) -> None:
    if (address := call.args[-1]) in call.trace.memory.contents:
        call.trace.memory.contents[address] = BLANK


@MODELS.of("llvm.expect llvm.threadlocal llvm.launder llvm.ptr")
def _same(call: Invocation) -> Term:
    return call.args[0]


@MODELS.of("omp_get_max_threads omp_get_num_threads")
def _threads(call: Invocation) -> Term:
    """A program asks for the size of its team inside a parallel region, so both are the same."""
    return call.trace.unknowns.threads(call.trace.place) if call.trace.code.parallel else ONE


@MODELS.of("__cxa_guard_acquire")
def _first_time(call: Invocation) -> Term:
    call.trace.memory.store(call.args[0], BYTE, ONE)
    return ONE


@MODELS.of("omp_get_wtime gettimeofday clock_gettime getrusage time")
def _clock(call: Invocation) -> Term:
    for pointer in call.args:
        call.trace.memory.clobber(
            pointer, constant({"time": 8, "getrusage": 144}.get(call.name, 16))
        )
    return call.unknown()


@MODELS.of("getenv secure_getenv")
def _environment(call: Invocation) -> None:
    name = shown(call.text(call.args[0]) or b"that is read here")
    call.trace.note(f"the environment variable {name} is taken to be unset")


@MODELS.of("__errno_location")
def _errno(call: Invocation) -> Term:
    memory = call.trace.memory
    return memory.allocate("errno", constant(4), ZEROES)


@MODELS.of("llvm.memcpy llvm.memmove memcpy memmove")
def _copy(call: Invocation) -> Term:
    target, source, length = call.args[:3]
    call.trace.memory.copy(target, source, length)
    _stream(call, length, (source, False), (target, True))
    return target


@MODELS.of("llvm.memset memset")
def _fill(call: Invocation) -> Term:
    target, byte, length = call.args[:3]

    def filled(_: Term, shape: Shape) -> Term:
        if shape.real:
            return constant(0.0) if byte is ZERO else opaque(real=True)
        ones = int.from_bytes(b"\1" * shape.size)
        return apply("wrap", remainder(byte, 256, "modulo") * ones, data=8 * shape.size)

    call.trace.memory.cover(target, length, filled)
    _stream(call, length, (target, True))
    return target


def _stream(call: Invocation, length: Term, *streams: tuple[Term, bool]) -> None:
    if length.number is None or length.number > _SMALL_COPY:
        call.trace.bulk(rounded_up(length, 8), {}, *streams)


@MODELS.of("qsort")
def _sort(call: Invocation) -> None:
    base, count, size = call.args[:3]
    call.trace.memory.clobber(base, count * size)
    comparisons = count * apply("doublings", count)
    call.trace.bulk(comparisons, {Operation.BRANCH: 1, Operation.INTEGER: 8})


@MODELS.of("sleep usleep")
def _sleep(call: Invocation) -> None:
    call.trace.bulk(call.args[0], {Operation.SLEEP: 1_000_000 if call.name == "sleep" else 1})


@MODELS.of("exit _exit _Exit quick_exit abort MPI_Abort __assert_fail __cxa_throw llvm.trap")
def _end(call: Invocation) -> None:
    end(call.trace, call.args[0] if "exit" in call.name.lower() else ONE)
    call.trace.guard = NEVER


def end(trace: Trace, status: Term) -> None:
    is_sure = trace.is_sure and status.known and trace.last_check
    if is_sure and any(trace.facts.values_of(status, trace.where)):
        detail = f", after printing {trace.last_printed!r}" if trace.last_printed else ""
        raise ProgramFailsError(detail, trace.last_check)


@MODELS.of("abs labs llabs llvm.abs")
def _absolute(call: Invocation) -> Term:
    return maximum(call.args[0], -call.args[0])


@MODELS.of("llvm.smin llvm.smax llvm.umin llvm.umax")
def _extreme(call: Invocation) -> Term:
    bits, sides = call.instruction.bits, call.args
    if call.name.startswith("llvm.u"):
        sides = [unsigned(call.trace, each, min(bits, 62)) for each in sides]
    return fitted(call.trace, (minimum if "min" in call.name else maximum)(*sides), bits)


@MODELS.of("llvm.umul llvm.smul llvm.uadd llvm.sadd")
def _checked(call: Invocation) -> Term:
    left, right = call.args
    exact = left * right if "mul" in call.name else left + right
    return node("record", exact, ZERO) if call.instruction.is_record else call.unknown()


@MODELS.of("llvm.ctlz")
def _leading_zeroes(call: Invocation) -> Term:
    value = call.args[0]
    return select(less(value, 0), ZERO, call.instruction.bits - apply("doublings", value + 1))


@MODELS.of("sweepyard_power")
def _power(call: Invocation) -> Term:
    """Fortran's `**` on integers."""
    base, exponent = call.args
    if exponent.number in range(8):
        return fitted(call.trace, math.prod([base] * exponent.number, start=ONE), 32)
    if call.trace.facts.never_negative(exponent, call.trace.where):
        return apply("power", base, exponent)
    inverse = select(equal(base * base, 1), apply("power", base, -exponent), ZERO)
    return select(less(exponent, 0), inverse, apply("power", base, exponent))


@MODELS.of("div ldiv")
def _divide(call: Invocation) -> Term:
    whole_part, rest = quotient(call.args[0], call.args[1]), remainder(call.args[0], call.args[1])
    if call.instruction.is_record:
        return node("record", whole_part, rest)
    return rest * (1 << 32) + whole_part + positive(-whole_part) * (1 << 32)


@MODELS.of("llvm.fmuladd")
def _multiply_and_add(call: Invocation) -> Term:
    call.trace.operations[Operation.FLOP] += 2
    single = call.instruction.bits == 32
    return mathematics("fadd", [mathematics("fmul", call.args[:2], single), call.args[2]], single)


def _mathematical(name: str, call: Invocation) -> Term:
    args, result = call.args, call.instruction
    if result.is_record:
        return call.unknown()
    is_cheap = name in _CHEAP or (name == "pow" and args[1].number == 2)
    cost = Operation.DIVISION if name == "sqrt" else Operation.FUNCTION
    call.trace.operations[Operation.FLOP if is_cheap else cost] += 1
    value = mathematics(name, args, result.real and result.bits == 32)
    return value if result.real else whole(value)


for _name in {*MATHEMATICS, *_ALIASES} - {"fadd", "fsub", "fmul", "fdiv", "single", "real"}:
    _model = functools.partial(_mathematical, _ALIASES.get(_name, _name))
    MODELS.of(f"{_name} {_name}f llvm.{_name}")(_model)
for _name in ("round", "rint"):
    MODELS.of(f"l{_name} ll{_name} l{_name}f llvm.l{_name}")(
        functools.partial(_mathematical, _name)
    )
