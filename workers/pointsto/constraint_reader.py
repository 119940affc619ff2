"""Reads constraints as text, one to a line. The manual describes the format."""

import codecs
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from workers.errors import InputError
from workers.pointsto.constraints import (
    MAX_FIELDS,
    NOTHING,
    Call,
    Condition,
    Function,
    Guard,
    Object,
    Step,
)
from workers.pointsto.files import contents_of, start_of
from workers.pointsto.program import IndirectCallSite, Member, Named, Origin, Program, Storage

SUFFIX = ".constraints"
HEADER = "sweepyard-constraints"
VERSION = "1"
MAX_ARGUMENTS = 1024
MAX_NUMBER = 2**31 - 1
MAX_FILE_BYTES = 2**28
MAX_FIELDS_IN_ALL = 10_000_000

_NUMBERED = re.compile(r"\$\d+")
"""As the writer spells a variable that has no name."""
_OPENING = re.compile(rb"(?:\s|#.*\n)*" + HEADER.encode(), re.IGNORECASE)
_GRAMMAR: dict[str, tuple[Sequence[int], str]] = {
    HEADER: ([1], "statements"),
    "object": ([2, 3], "name storage file line"),
    "function": (
        [1],
        "name storage file line result parameters rest fewest signature uses declared",
    ),
    "address": ([2], ""),
    "copy": ([2], ""),
    "offset": ([3, 5], ""),
    "load": ([2], ""),
    "store": ([2], ""),
    "call": (range(2, 3 + MAX_ARGUMENTS), "signature caller file line column through"),
    "rebase": ([3], ""),
    "fallback": ([3], ""),
    "direct": ([2], ""),
    "entry": ([1], ""),
    "unmodelled": ([1], "at"),
}
"""For each statement, how many words may follow, and its attributes."""


def is_constraint_file(file: Path) -> bool:
    start = start_of(file).removeprefix(codecs.BOM_UTF8)
    return bool(_OPENING.match(start)) or file.suffix.lower() == SUFFIX


def load_constraints(file: Path) -> Program:
    return read_constraints(contents_of(file, MAX_FILE_BYTES), str(file))


def read_constraints(content: bytes, name: str) -> Program:
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text", "save it as that", name) from None
    split = ((number, line.partition("#")[0].split()) for number, line in enumerate(lines, 1))
    statements = [(number, words) for number, words in split if words]
    if not statements or statements[0][1][0].lower() != HEADER:
        place = f"{name}:{statements[0][0] if statements else 1}"
        raise InputError("these are not constraints", f"start with `{HEADER} {VERSION}`", place)
    reader = _Reader(len(statements) - 1)
    # Objects may be declared after they are used, even by each other.
    declaring = (HEADER, "object", "function")
    declarations = [(at, words) for at, words in statements if words[0].lower() in declaring]
    for handle, some in ((reader.declare, declarations), (reader.state, statements)):
        for number, words in some:
            try:
                handle(*_parts(words))
            except InputError as error:
                raise error.at(f"{name}:{number}") from None
    return reader.program


def _parts(words: list[str]) -> tuple[str, list[str], dict[str, str]]:
    statement, plain = words[0].lower(), [word for word in words[1:] if "=" not in word]
    if statement not in _GRAMMAR:
        remedy = f"use one of {', '.join([*_GRAMMAR][1:])}"
        raise InputError(f"`{words[0][:40]}` is not a statement", remedy)
    counts, known = _GRAMMAR[statement]
    if len(plain) not in counts:
        wanted = " or ".join(map(str, counts)) if len(counts) < 3 else f"2 to {counts[-1]:,}"
        problem = f"`{statement}` takes {wanted} words, and this has {len(plain)}"
        raise InputError(problem, "correct it")
    attributes: dict[str, str] = {}
    for key, equals, value in (word.partition("=") for word in words[len(plain) + 1 :]):
        if not equals or key.lower() not in known.split():
            remedy = f"it may end with these: {known}" if known else "it has none"
            raise InputError(f"`{key}` is not an attribute of `{statement}`", remedy)
        attributes[key.lower()] = unquote(value)
    return statement, plain, attributes


def _number(text: str, least: int = 0, most: int = MAX_NUMBER) -> int:
    if re.fullmatch(r"[-+]?\d{1,20}", text, re.ASCII) and least <= int(text) <= most:
        return int(text)
    problem = f"`{text[:40]}` is not a whole number from {least:,} to {most:,}"
    raise InputError(problem, "correct it")


@functools.cache
def _fields_as_members(fields: int) -> Mapping[str, Member]:
    return {f"+{at}": Member((Step(at),)) for at in range(fields)}


class _Reader:
    def __init__(self, statements: int) -> None:
        self._names: list[Named] = []
        self.program = Program(names=self._names.copy)
        self._system = system = self.program.system
        self._statements = statements
        self._variables = {"_": NOTHING}
        self._objects: dict[str, Object] = {}
        self._functions: set[str] = set()
        self._pairs = {"copy": system.copies, "load": system.loads, "store": system.stores}

    def declare(self, statement: str, words: Sequence[str], attributes: dict[str, str]) -> None:
        if statement == HEADER:
            self._check_header(words[0], attributes)
            return
        name, *rest = words
        if name in self._variables or "+" in name:
            raise InputError(f"`{name}` cannot be declared here", "use a new name, with no `+`")
        if rest[1:] and rest[1].lower() != "constant":
            raise InputError(f"`{rest[1]}` is not `constant`", "correct it")
        storage = attributes.get("storage", "global" if rest else "function").lower()
        if storage not in set(Storage):
            raise InputError(f"`{storage}` is not a storage", f"use one of {', '.join(Storage)}")
        made = self._system.object(_number(rest[0], 1, MAX_FIELDS) if rest else 1, len(rest) != 1)
        if self._system.variables > MAX_FIELDS_IN_ALL:
            raise InputError(f"there are over {MAX_FIELDS_IN_ALL:,} fields", "that is the limit")
        self._objects[name], self._variables[name] = made, made.first
        file, line = attributes.get("file", ""), _number(attributes.get("line", "0"))
        origin = Origin(attributes.get("name", name), Storage(storage), file, line)
        self.program.origins[made.first] = origin
        if rest:
            self._name(made, name, origin)
        else:
            self._functions.add(name)
            if origin.storage is Storage.EXTERNAL:
                self.program.unseen.add(made.first)

    def state(self, statement: str, words: Sequence[str], attributes: dict[str, str]) -> None:
        system, variable = self._system, self._variable
        if statement in self._pairs:
            if all(pair := (variable(words[0]), variable(words[1]))):
                self._pairs[statement].append(pair)
        elif statement == "address":
            system.addresses.append((variable(words[0]), self._field(words[1])))
        elif statement == "offset":
            moves = (_number(each, -MAX_NUMBER) for each in words[2:4])
            step = Step(*moves, *(_number(each, 1) for each in words[4:]))
            system.offsets.append((variable(words[0]), variable(words[1]), *step))
        elif statement == "function":
            self._function(variable(words[0]), attributes)
        elif statement == "call":
            self._call([variable(each) for each in words], attributes)
        elif statement in ("rebase", "fallback"):
            target, source, tested = map(variable, words)
            if target and source:
                system.guards.append(Guard(target, source, tested, Condition[statement.upper()]))
        elif statement == "entry":
            self.program.entries.add(self._callable(words[0]))
        elif statement == "direct":
            self.program.direct_calls.append((self._callable(words[0]), self._callable(words[1])))
        elif statement == "unmodelled":
            self.program.unmodelled[unquote(words[0])] = attributes.get("at", "")

    def _check_header(self, version: str, attributes: dict[str, str]) -> None:
        if version != VERSION:
            problem = f"this is version {version[:40]} of the format"
            raise InputError(problem, f"only {VERSION} can be read")
        promised = _number(attributes.get("statements", str(self._statements)))
        if promised != self._statements:
            problem = f"it promises {promised:,} statements and has {self._statements:,}"
            raise InputError(problem, "if it was edited and not cut short, remove `statements=`")

    def _name(self, made: Object, word: str, origin: Origin) -> None:
        """Let the object be asked about by its name in the source, and by its word in this file."""
        is_variable = origin.storage in (Storage.GLOBAL, Storage.LOCAL)
        function, _, name = origin.name.rpartition(":")
        spellings = [(name, function)] if is_variable and name else []
        if word != origin.name or not spellings:
            spellings.append((word, ""))
        members = _fields_as_members(made.fields)
        self._names += [
            Named(*each, origin.file, origin.line, members, homes=[made.first])
            for each in spellings
        ]

    def _variable(self, name: str) -> int:
        if name not in self._variables:
            self._variables[name] = self._field(name) if "+" in name else self._new(name)
        return self._variables[name]

    def _new(self, name: str) -> int:
        variable = self._system.variable()
        if not _NUMBERED.fullmatch(name):
            self._names.append(Named(name, "", "", 0, values=[variable]))
        return variable

    def _field(self, name: str) -> int:
        word, plus, offset = name.partition("+")
        owner = self._objects.get(word)
        if not owner:
            raise InputError(f"`{word}` has no address", f"declare it, as in `object {word} 1`")
        if plus and plus + offset not in _fields_as_members(owner.fields):
            remedy = f"the last is `{word}+{owner.fields - 1}`"
            raise InputError(f"`{name}` is not a field of `{word}`", remedy)
        return owner.first + int(offset or 0)

    def _callable(self, name: str) -> int:
        if name not in self._functions:
            raise InputError(f"`{name}` is not a function", f"declare it with `function {name}`")
        return self._variables[name]

    def _function(self, address: int, attributes: dict[str, str]) -> None:
        result, rest = (self._variable(attributes.get(key) or "_") for key in ("result", "rest"))
        parameters = map(self._variable, filter(None, attributes.get("parameters", "").split(",")))
        if _number(attributes.get("declared", "0"), most=1):
            self.program.declared.add(address)
        fewest = _number(attributes.get("fewest", "0"))
        signature, uses = (attributes.get(key, "") for key in ("signature", "uses"))
        self._system.functions.append(
            Function(address, result, tuple(parameters), rest, fewest, signature, uses)
        )

    def _call(self, variables: Sequence[int], attributes: dict[str, str]) -> None:
        caller = self._callable(attributes["caller"]) if "caller" in attributes else NOTHING
        line, column = (_number(attributes.get(key, "0")) for key in ("line", "column"))
        file, through = attributes.get("file", ""), attributes.get("through", "")
        self.program.sites.append(
            IndirectCallSite(len(self._system.calls), caller, file, line, column, through)
        )
        result, pointer, *arguments = variables
        signature = attributes.get("signature", "")
        self._system.calls.append(Call(result, pointer, tuple(arguments), signature))
