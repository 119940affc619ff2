"""Models the command line, and the string functions with which programs parse it.

Its words are concrete text, so options are told apart as the program would do it. A number parsed
from a word becomes a parameter of the formulas.
"""

import functools
import os
import re
from collections.abc import Sequence

from workers.prediction.analysis.invocation import MAX_TEXT, Argument, Invocation, Models
from workers.prediction.analysis.layers import ZEROES, Cells
from workers.prediction.analysis.libc import unknown_call
from workers.prediction.analysis.memory import targets
from workers.prediction.analysis.trace import Trace
from workers.prediction.code.model import BYTE, INT, TEXT, WORD, Shape, Variable
from workers.prediction.skeleton import UnknownKind
from workers.prediction.symbolic.algebra import apply
from workers.prediction.symbolic.terms import ZERO, Role, Term, causes_of, constant, opaque, symbol

MODELS = Models()

_WHOLE = {
    0: rb"\s*[-+]?(0[xX][0-9a-fA-F]+|0[0-7]*|\d+)",
    10: rb"\s*[-+]?\d+",
    16: rb"\s*[-+]?(0[xX])?[0-9a-fA-F]+",
}
_REAL = rb"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_CONVERSION = re.compile(rb"%(\*?)(\d*)(hh|h|ll|l|z|j|L)?([a-zA-Z]|\[.[^]]*\])")
_EXTRACTED = {"i": INT, "j": INT, "l": WORD, "m": WORD, "x": WORD, "y": WORD, "d": Shape(8, True)}


@functools.cache
def word_address(position: int, word: str) -> Term:
    text = os.fsencode(word)
    cells = {at: (BYTE, apply("wrap", byte, data=8)) for at, byte in enumerate(text)}
    return symbol(Role.ADDRESS, Argument(f"arg{position}", len(text) + 1, False, cells))


def command_line(trace: Trace, words: Sequence[str]) -> list[Term]:
    """Build the arguments of `main`."""
    addresses = [word_address(*each) for each in enumerate(["program", *words])]
    cells = {8 * position: (WORD, each) for position, each in enumerate(addresses)}
    vector = trace.memory.allocate("argv", constant(8 * len(cells) + 8), Cells(cells, ZEROES))
    trace.memory.point(vector, frozenset(addresses))
    trace.words = addresses
    return [constant(len(addresses)), vector, ZERO]


def parsed(call: Invocation, pointer: Term, text: bytes, base: int | None) -> tuple[Term, int]:
    """Parse the number at the start of the text. Return it and its length in characters."""
    found = re.match(_REAL if base is None else _WHOLE.get(base, _WHOLE[10]), text)
    if not found:
        return constant(0.0 if base is None else 0), 0
    is_octal = base == 0 and re.fullmatch(rb"\s*[-+]?0\d+", found[0])
    value = float(found[0]) if base is None else int(found[0], 8 if is_octal else base)
    if (name := _origin(call, pointer, text)) is None:
        return constant(value), found.end()
    parameter = symbol(Role.PARAMETER, name + "_real" * (base is None), real=base is None)
    if call.trace.facts.point.values.setdefault(parameter, value) != value:
        return constant(value), found.end()
    return parameter, found.end()


def _origin(call: Invocation, pointer: Term, text: bytes) -> str | None:
    """Name the argument that holds this text, or the only one that it can be a copy of."""
    for _, address, offset in targets(pointer):
        if address and isinstance(address.key, Argument):
            return address.key.name + (f"_{offset.number}" if offset.number else "")
    if any(getattr(each.key, "is_constant", False) for each in pointer.objects):
        return None
    latest, ending = call.trace.last_word, re.compile(rb"(?<![\d.])" + re.escape(text) + b"$")
    words = [each for each in call.trace.words[1:] if ending.search(call.text(each) or b"")]
    words = [latest] if latest in words else words
    return words[0].key.name if len(words) == 1 else None


def read_in(call: Invocation, label: str, shape: Shape) -> Term:
    """Model a number read from a file or the keyboard: data in a loop, or else an unknown."""
    trace = call.trace
    if trace.counters or trace.rounds or shape.size < 4:
        return opaque(real=shape.real)
    return trace.unknowns.named(
        UnknownKind.VALUE, trace.place, "a number that is read in", None, label, shape.real
    )


@MODELS.of("atoi atol atoll atof strtol strtoll strtoul strtoull strtod strtof strtoimax")
def _convert(call: Invocation) -> Term:
    pointer, end, base = (*call.args, ZERO, ZERO)[:3]
    shape, is_short = call.instruction.layout[0][1], call.name.startswith("ato")
    if (text := call.text(pointer)) is None:
        if end is not ZERO:
            call.trace.memory.store(end, WORD, pointer + opaque())
        causes = call.causes_of_text(pointer)
        is_input = all(each.key is None for each in causes)
        return read_in(call, "", shape) if is_input else opaque(causes, shape.real)
    value, length = parsed(
        call, pointer, text, None if shape.real else 10 if is_short else base.number
    )
    if end is not ZERO:
        call.trace.memory.store(end, WORD, pointer + length)
    return value


@MODELS.of("sscanf scanf fscanf")
def _scan(call: Invocation) -> Term:
    *source, pattern = call.args[: 1 if call.name == "scanf" else 2]
    places, form = list(call.args[len(source) + 1 :]), call.text(pattern)
    if form is None:
        return unknown_call(call)
    text = call.text(source[0]) if call.name == "sscanf" else None
    at = done = previous = 0
    for conversion in _CONVERSION.finditer(form):
        skipped, width, length, letter = conversion.groups()
        is_real = letter in b"feEgG"
        size = {None: 4, b"h": 2, b"hh": 1, b"L": 16}.get(length, 8)
        shape, value = Shape(size, is_real), None
        if text is not None and (is_real or letter in b"diu"):
            literal = rb"\s*".join(
                map(re.escape, re.split(rb"\s+", form[previous : conversion.start()]))
            )
            if not (before := re.match(literal, text[at:])):
                break
            at += before.end()
            base = None if is_real else 0 if letter == b"i" else 10
            value, taken = parsed(call, source[0] + at, _field(text[at:], width), base)
            if not taken:
                break
            at, previous = at + taken, conversion.end()
        elif text is not None:
            return unknown_call(call)
        if skipped or not places:
            continue
        place, done = places.pop(0), done + 1
        if is_real or letter in b"diu":
            label = str(done) if len(call.args) > len(source) + 2 else ""
            value = value or read_in(call, label, shape)
            call.trace.memory.store(place, shape, value)
            call.trace.name(value, variable_at(call.trace, place, shape))
        else:
            call.trace.memory.clobber(place, shape=TEXT)
    return constant(done) if text is not None or not call.trace.counters else call.unknown()


def _field(text: bytes, width: bytes) -> bytes:
    """Cut a scanf field to its width, which does not count leading spaces."""
    return text[: len(text) - len(text.lstrip()) + int(width)] if width else text


def variable_at(trace: Trace, place: Term, shape: Shape) -> str:
    """Name the variable at this address, if it holds only this value."""
    if place.role is not Role.ADDRESS:
        return ""
    if isinstance(place.key, Variable):
        return place.key.title if place.key.size == shape.size else ""
    is_whole = trace.memory.sizes.get(place) is constant(shape.size)
    is_local = is_whole and isinstance(place.key, tuple)
    return str(getattr(place.key[-1], "name", "")) if is_local else ""


@MODELS.of(" ".join(f"_ZNSirsER{c} _ZNSi10_M_extractI{c}EERSiRT_" for c in _EXTRACTED))
def _extract(call: Invocation) -> Term:
    shape = _EXTRACTED[call.name[-1] if call.name.startswith("_ZNSirs") else call.name[-9]]
    call.trace.memory.store(call.args[1], shape, read_in(call, "", shape))
    return call.args[0]


@MODELS.of("isdigit isalpha isalnum isspace isupper islower toupper tolower")
def _classify(call: Invocation) -> Term:
    if (code := call.trace.concrete(call.args[0])) is None:
        return opaque(causes_of(call.args[0]))
    answer = getattr(bytes([code % 256]), call.name.removeprefix("to"))()
    return constant(answer[0] if call.name.startswith("to") else int(answer))


@MODELS.of("strlen")
def _length(call: Invocation) -> Term:
    text = call.text(call.args[0])
    return opaque(call.causes_of_text(call.args[0])) if text is None else constant(len(text))


@MODELS.of("strcmp strncmp strcasecmp strncasecmp memcmp bcmp")
def _compare(call: Invocation) -> Term:
    most = call.trace.concrete(call.args[2]) if len(call.args) > 2 else MAX_TEXT
    is_memory = call.name in ("memcmp", "bcmp")
    left, right = (call.text(each, min(most or 0, MAX_TEXT), is_memory) for each in call.args[:2])
    if most is None or most > MAX_TEXT or left is None or right is None:
        return opaque(call.causes_of_text(*call.args[:2]))
    if "case" in call.name:
        left, right = left.lower(), right.lower()
    return constant((left > right) - (left < right))


@MODELS.of("strchr strrchr strstr memchr")
def _find(call: Invocation) -> Term:
    most = call.trace.concrete(call.args[2]) if call.name == "memchr" else MAX_TEXT
    text = call.text(call.args[0], min(most or 0, MAX_TEXT), call.name == "memchr")
    if call.name == "strstr":
        sought = call.text(call.args[1])
    else:
        byte = call.trace.concrete(call.args[1])
        sought = None if byte is None else bytes([byte % 256])
    if text is None or sought is None or most is None or most > MAX_TEXT:
        return call.unknown()
    text += b"\0" * (call.name != "memchr")
    at = text.rfind(sought) if call.name == "strrchr" else text.find(sought)
    return call.args[0] + at if at >= 0 else ZERO


@MODELS.of("strcpy strncpy strdup")
def _copy(call: Invocation) -> Term:
    source, memory = call.args[call.name != "strdup"], call.trace.memory
    text = call.text(source)
    length = opaque() if text is None else constant(len(text) + 1)
    target = (
        memory.allocate(call.trace.key(call.instruction), length)
        if call.name == "strdup"
        else call.args[0]
    )
    if text is None or (call.name == "strncpy" and (call.args[2].number or 0) <= len(text)):
        memory.clobber(target, call.args[2] if call.name == "strncpy" else None, shape=TEXT)
    else:
        memory.copy(target, source, length)
    return target


@MODELS.of("strcat strncat")
def _append(call: Invocation) -> Term:
    (target, source), memory = call.args[:2], call.trace.memory
    most = call.trace.concrete(call.args[2]) if call.name == "strncat" else MAX_TEXT
    before, added = call.text(target), call.text(source, min(most or 0, MAX_TEXT))
    if before is None or added is None or most is None:
        memory.clobber(target, shape=TEXT)
        return target
    for at, byte in enumerate(added + b"\0", len(before)):
        memory.store(target + at, BYTE, apply("wrap", byte, data=8))
    return target


@MODELS.of("strtok sprintf snprintf fgets")
def _write_text(call: Invocation) -> Term:
    length = call.args[1] if call.name in ("snprintf", "fgets") else None
    call.trace.memory.clobber(call.args[0], length, shape=TEXT)
    return call.unknown()
