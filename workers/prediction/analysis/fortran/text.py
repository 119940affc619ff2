"""Models the command line, character intrinsics and I/O statements."""

import re
from dataclasses import dataclass

from workers.prediction.analysis import libc
from workers.prediction.analysis.arguments import parsed, read_in, variable_at
from workers.prediction.analysis.fortran import arrays
from workers.prediction.analysis.fortran.arrays import Descriptor, described
from workers.prediction.analysis.invocation import MAX_TEXT, Invocation, Models
from workers.prediction.analysis.layers import ZEROES, Cells
from workers.prediction.code.model import BYTE, INT, TEXT, Shape
from workers.prediction.symbolic.algebra import apply
from workers.prediction.symbolic.guards import NEVER
from workers.prediction.symbolic.terms import ONE, ZERO, Role, Term, constant, opaque, symbol

MODELS = Models("_FortranA")

_EXIST = 14119423
"""The library's hash of that keyword of INQUIRE."""
_ONE_FIELD = re.compile(rb"\(\s*(?:i(\d+)|[defg](\d+)\.0)\s*\)", re.IGNORECASE)
_NO_SUCH_FILE = constant(2)


@dataclass(eq=False)
class _Statement:
    """An I/O statement under way. The program holds it as a pointer."""

    is_input: bool = False
    is_opening: bool = False
    text: bytes | None = None
    """What is left of an internal file that is read."""
    has_handler: bool = False
    file: bytes | None = None
    must_exist: bool = False
    status: Term = ZERO


def _characters(call: Invocation, pointer: Term, length: Term) -> bytes | None:
    count = call.trace.concrete(length)
    return None if count is None or count > MAX_TEXT else call.text(pointer, count, whole=True)


def _write(call: Invocation, target: Descriptor, text: bytes) -> None:
    """Assign to a character variable, which pads with blanks."""
    memory, facts = call.trace.memory, call.trace.facts
    text = text.ljust(min(target.length.number or 0, MAX_TEXT))
    cells = {at: (BYTE, apply("wrap", byte, data=8)) for at, byte in enumerate(text)}
    layer = Cells(cells, ZEROES)
    memory.clobber(target.base, target.length, shape=TEXT)
    length = constant(min(len(text), target.length.number or 0))
    memory.cover(target.base, length, lambda at, shape: layer.read(at, shape, facts))


def _put_integer(target: Descriptor, number: int) -> None:
    if target.address is not ZERO:
        target.memory.store(target.base, Shape(target.length.number or 4), constant(number))


@MODELS.of("ArgumentCount")
def _count(call: Invocation) -> Term:
    return constant(len(call.trace.words) - 1)


@MODELS.of("GetCommandArgument")
def _argument(call: Invocation) -> Term:
    words, position = call.trace.words, call.trace.concrete(call.args[0])
    if position is None:
        call.request_unrolling(call.args[0].varies)
        return arrays.other_call(call)
    is_there = 0 <= position < len(words)
    text = call.text(words[position]) or b"" if is_there else b""
    if call.args[1] is not ZERO:
        _write(call, described(call, 1), text)
    _put_integer(described(call, 2), len(text))
    return ZERO if is_there else ONE


@MODELS.of("GetEnvVariable")
def _environment(call: Invocation) -> Term:
    name = _characters(call, described(call).base, described(call).length) or b"that is read here"
    call.trace.note(f"the environment variable {libc.shown(name)} is taken to be unset")
    if call.args[1] is not ZERO:
        _write(call, described(call, 1), b"")
    _put_integer(described(call, 2), 0)
    return ONE


@MODELS.of("Trim Adjustl")
def _trim(call: Invocation) -> Term | None:
    result, given = described(call), described(call, 1)
    if (text := _characters(call, given.base, given.length)) is None:
        return arrays.other_call(call)
    text = text.rstrip(b" ") if "Trim" in call.name else text.lstrip(b" ").ljust(len(text))
    result.put(8, constant(len(text)))
    arrays.allocate(call)
    _write(call, result, text)
    return None


@MODELS.of("CharacterCompareScalar1")
def _compare(call: Invocation) -> Term:
    left, right = (_characters(call, *call.args[at::2]) for at in (0, 1))
    if left is None or right is None:
        return opaque(call.causes_of_text(*call.args[:2]))
    left, right = left.ljust(len(right)), right.ljust(len(left))
    return constant((left > right) - (left < right))


@MODELS.of("Index1")
def _index(call: Invocation) -> Term:
    text, sought = _characters(call, *call.args[:2]), _characters(call, *call.args[2:4])
    if text is None or sought is None:
        return call.unknown()
    return constant(1 + (text.find(sought) if call.args[4] is ZERO else text.rfind(sought)))


@MODELS.of("StopStatement StopStatementText Exit Abort ReportFatalUserError")
def _stop(call: Invocation) -> None:
    libc.end(call.trace, call.args[0] if call.name.endswith(("Statement", "Exit")) else ONE)
    call.trace.guard = NEVER


def io_call(call: Invocation) -> Term:
    """Model a step of an I/O statement. Output changes nothing, and what a file holds is data."""
    step, args = call.name.removeprefix("_FortranAio"), call.args
    if step.startswith("Begin"):
        return symbol(Role.ADDRESS, _begun(call, step))
    statement = args[0].key if args[0].role is Role.ADDRESS else _Statement()
    if step == "EndIoStatement":
        return _ended(call, statement)
    if step == "EnableHandlers":
        statement.has_handler = True
    elif step == "SetFile":
        statement.file = _characters(call, *args[1:3])
    elif step == "SetStatus":
        statement.must_exist = (_characters(call, *args[1:3]) or b"").lower().strip() == b"old"
    elif step == "OutputAscii":
        call.trace.prints(libc.shown(_characters(call, *args[1:3]) or b""))
    elif step in ("InputInteger", "InputReal32", "InputReal64"):
        is_real = step != "InputInteger"
        _read(call, statement, Shape(int(step[-2:]) // 8 if is_real else args[2].number, is_real))
    elif step == "InquireLogical":
        is_absent = args[1].number == _EXIST and _is_absent(call, statement)
        call.trace.memory.store(args[2], INT, ZERO if is_absent else opaque())
    elif step == "InputDescriptor":
        statement.text = None
        described(call, 1).clobber()
    elif step.startswith(("Input", "Inquire", "Get")):
        statement.text = None
        memory = call.trace.memory
        for address in memory.reachable(a for each in args[1:] for a in each.objects):
            memory.clobber(address)
    return ONE


def _begun(call: Invocation, step: str) -> _Statement:
    statement, args = _Statement("Input" in step, "Open" in step), call.args
    if step == "BeginInquireFile":
        statement.file = _characters(call, *args[:2])
    elif step == "BeginInternalListInput":
        statement.text = _characters(call, *args[:2])
    elif step == "BeginInternalFormattedInput":
        field = _ONE_FIELD.fullmatch(_characters(call, *args[2:4]) or b"")
        if field and (text := _characters(call, *args[:2])):
            statement.text = text[: int(field[1] or field[2])]
    elif step.startswith("BeginInternalArray") and "Output" in step:
        described(call).clobber()
    elif step.startswith("BeginInternal") and "Output" in step:
        call.trace.memory.clobber(args[0], args[1], shape=TEXT)
    return statement


def _read(call: Invocation, statement: _Statement, shape: Shape) -> None:
    place = call.args[1]
    name = variable_at(call.trace, place, shape)
    number = rb"[-+]?[\d.]+([eEdD][-+]?\d+)?" if shape.real else rb"[-+]?\d+"
    if found := re.match(rb"\s*(" + number + rb")(\s*,|\s|$)", statement.text or b""):
        text = found[1].lower().replace(b"d", b"e")
        value, _ = parsed(call, ZERO, text, None if shape.real else 10)
        statement.text = found.string[found.end() :]
    else:
        value, statement.text = read_in(call, name, shape), None
    call.trace.memory.store(place, shape, value)
    call.trace.name(value, name)


def _ended(call: Invocation, statement: _Statement) -> Term:
    if statement.is_opening and not statement.must_exist:  # the program may make it
        call.trace.files = {*call.trace.files, libc.shown(statement.file or b"")}
    if not statement.has_handler:
        return ZERO
    if statement.must_exist and _is_absent(call, statement):
        return _NO_SUCH_FILE
    is_unread = statement.is_input and statement.text is None
    return call.unknown() if is_unread and (call.trace.counters or call.trace.rounds) else ZERO


def _is_absent(call: Invocation, statement: _Statement) -> bool:
    """Whether the program looks for a file that is not among its inputs, and can do without."""
    name = libc.shown(statement.file or b"")
    if not name or name in call.trace.files:
        return False
    call.trace.note(f"the file {name} is taken not to exist, since --input does not name it")
    return True
