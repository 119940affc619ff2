"""Constraints as text, one to a line. The manual describes the format."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from workers.errors import InputError
from workers.pointsto.constraints import MOST_FIELDS, NOTHING, Call, Function, Step
from workers.pointsto.program import Named, Origin, Program, Site, Storage

SUFFIX = ".constraints"
HEADER = "sweepyard-constraints"
VERSION = "1"
MOST_ARGUMENTS = 1024
LARGEST_NUMBER = 2**31 - 1

_NOT_IN_NAMES = re.compile(r"[^\w.:]", re.ASCII)
_GRAMMAR: dict[str, tuple[Sequence[int], str]] = {
    HEADER: ([1], "statements"),
    "object": ([2, 3], "name storage file line"),
    "function": ([1], "name file line result parameters rest fewest signature"),
    "address": ([2], ""),
    "copy": ([2], ""),
    "offset": ([3, 5], ""),
    "load": ([2], ""),
    "store": ([2], ""),
    "call": (range(2, 3 + MOST_ARGUMENTS), "signature caller file line column through"),
    "direct": ([2], ""),
    "unmodelled": ([1], "at"),
}
"""For each statement, how many words may follow, and its attributes."""


def is_constraint_file(file: Path, start: bytes) -> bool:
    has_header = start.removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(HEADER.encode())
    return has_header or file.suffix.lower() == SUFFIX


def write(program: Program) -> str:
    statements = list(_statements(program))
    return "\n".join([f"{HEADER} {VERSION} statements={len(statements)}", *statements, ""])


def _attributes(**values: object) -> str:
    return "".join(f" {key}={quote(str(v), '/:,$+~()')}" for key, v in values.items() if v)


def _statements(program: Program) -> Iterator[str]:
    system, names = program.system, _names(program)
    yield from _declarations(program, names)
    pairs = {
        "address": system.addresses,
        "copy": system.copies,
        "load": system.loads,
        "store": system.stores,
        "direct": sorted(program.direct_calls),
    }
    for word, some in pairs.items():
        yield from (f"{word} {names[left]} {names[right]}" for left, right in some)
    for target, source, step in system.offsets:
        numbers = " ".join(map(str, step if step.times > 1 else step[:1]))
        yield f"offset {names[target]} {names[source]} {numbers}"
    sites = {site.call: site for site in program.sites}
    for number, (result, pointer, arguments, signature) in enumerate(system.calls):
        site = sites.get(number) or Site(number, NOTHING)
        words = " ".join(names[each] for each in (result, pointer, *arguments))
        yield f"call {words}" + _attributes(
            signature=signature,
            caller=site.caller and names[site.caller],
            file=site.file,
            line=site.line,
            column=site.column,
            through=site.through,
        )
    for name, use in program.unmodelled.items():
        yield f"unmodelled {quote(name)}{_attributes(at=use)}"


def _names(program: Program) -> list[str]:
    """A word for each variable, which for a field is made from its object's name."""
    names = ["_", *(f"${number}" for number in range(1, program.system.variables))]
    taken = Counter(["_", ""])
    for first, fields, _ in program.system.objects:
        word = _NOT_IN_NAMES.sub("_", program.origins[first].name.removesuffix("()"))
        taken[word] += 1
        names[first] = word if taken[word] == 1 else f"{word}~{taken[word]}"
        names[first + 1 : first + fields] = (f"{names[first]}+{at}" for at in range(1, fields))
    return names


def _declarations(program: Program, names: Sequence[str]) -> Iterator[str]:
    functions = {each.address: each for each in program.system.functions}
    for first, fields, is_constant in program.system.objects:
        origin, name = program.origins[first], names[first]
        own_name = origin.name if origin.name != name else ""
        source = _attributes(name=own_name, file=origin.file, line=origin.line)
        if function := functions.get(first):
            ports = _attributes(
                result=function.result and names[function.result],
                parameters=",".join(names[each] for each in function.parameters),
                rest=function.rest and names[function.rest],
                fewest=function.fewest,
                signature=function.signature,
            )
            yield f"function {name}{ports}{source}"
        else:
            shape = f"{fields} constant" if is_constant else fields
            yield f"object {name} {shape} storage={origin.storage}{source}"


def read(content: bytes, name: str) -> Program:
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
    return reader.finish()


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


def _number(text: str, least: int = 0, most: int = LARGEST_NUMBER) -> int:
    if re.fullmatch(r"[-+]?\d{1,20}", text, re.ASCII) and least <= int(text) <= most:
        return int(text)
    problem = f"`{text[:40]}` is not a whole number from {least:,} to {most:,}"
    raise InputError(problem, "correct it")


class _Reader:
    def __init__(self, statements: int) -> None:
        self._program = Program()
        self._system = system = self._program.system
        self._statements = statements
        self._variables = {"_": NOTHING}
        self._fields: set[int] = set()
        self._pairs = {"copy": system.copies, "load": system.loads, "store": system.stores}

    def declare(self, statement: str, words: Sequence[str], attributes: dict[str, str]) -> None:
        name, *rest = words
        if statement == HEADER:
            return self._check_header(name, attributes)
        if name in self._variables or "+" in name:
            raise InputError(f"`{name}` cannot be declared here", "use a new name, with no `+`")
        if rest[1:] and rest[1].lower() != "constant":
            raise InputError(f"`{rest[1]}` is not `constant`", "correct it")
        storage = attributes.get("storage", "global" if rest else "function").lower()
        if storage not in set(Storage):
            raise InputError(f"`{storage}` is not a storage", f"use one of {', '.join(Storage)}")
        made = self._system.object(_number(rest[0], 1, MOST_FIELDS) if rest else 1, len(rest) != 1)
        self._variables |= {f"{name}+{at}": made.first + at for at in range(made.fields)}
        self._variables[name] = made.first
        self._fields.update(range(made.first, made.first + made.fields))
        file, line = attributes.get("file", ""), _number(attributes.get("line", "0"))
        self._program.origins[made.first] = Origin(
            attributes.get("name", name), Storage(storage), file, line
        )
        return None

    def state(self, statement: str, words: Sequence[str], attributes: dict[str, str]) -> None:
        system, variable = self._system, self._variable
        if statement in self._pairs:
            if all(pair := (variable(words[0]), variable(words[1]))):
                self._pairs[statement].append(pair)
        elif statement == "address":
            system.addresses.append((variable(words[0]), self._field(words[1])))
        elif statement == "offset":
            moves = (_number(each, -LARGEST_NUMBER) for each in words[2:4])
            step = Step(*moves, *(_number(each, 1) for each in words[4:]))
            system.offsets.append((variable(words[0]), variable(words[1]), step))
        elif statement == "function":
            self._function(variable(words[0]), attributes)
        elif statement == "call":
            self._call([variable(each) for each in words], attributes)
        elif statement == "direct":
            self._program.direct_calls.add((self._callable(words[0]), self._callable(words[1])))
        elif statement == "unmodelled":
            self._program.unmodelled[unquote(words[0])] = attributes.get("at", "")

    def finish(self) -> Program:
        for name, variable in self._variables.items():
            self._program.names += [Named(name, "", "", 0, [variable])] if name[0] != "$" else []
        return self._program

    def _check_header(self, version: str, attributes: dict[str, str]) -> None:
        if version != VERSION:
            raise InputError(
                f"this is version {version} of the format", f"only {VERSION} can be read"
            )
        if (
            promised := _number(attributes.get("statements", str(self._statements)))
        ) != self._statements:
            problem = f"it promises {promised:,} statements and has {self._statements:,}"
            raise InputError(problem, "if it was edited and not cut short, remove `statements=`")

    def _variable(self, name: str) -> int:
        if name not in self._variables:
            if "+" in name:
                raise InputError(f"`{name}` is not a field of any object", "check the declaration")
            self._variables[name] = self._system.variable()
        return self._variables[name]

    def _field(self, name: str) -> int:
        if (field := self._variable(name)) not in self._fields:
            raise InputError(f"`{name}` has no address", f"declare it, as in `object {name} 1`")
        return field

    def _callable(self, name: str) -> int:
        origin = self._program.origins.get(self._variable(name))
        if origin is None or origin.storage is not Storage.FUNCTION:
            raise InputError(f"`{name}` is not a function", f"declare it with `function {name}`")
        return self._variables[name]

    def _function(self, address: int, attributes: dict[str, str]) -> None:
        result, rest = (self._variable(attributes.get(key) or "_") for key in ("result", "rest"))
        parameters = map(self._variable, filter(None, attributes.get("parameters", "").split(",")))
        limits = _number(attributes.get("fewest", "0")), attributes.get("signature", "")
        self._system.functions.append(Function(address, result, tuple(parameters), rest, *limits))

    def _call(self, variables: Sequence[int], attributes: dict[str, str]) -> None:
        caller = self._callable(attributes["caller"]) if "caller" in attributes else NOTHING
        line, column = (_number(attributes.get(key, "0")) for key in ("line", "column"))
        file, through = attributes.get("file", ""), attributes.get("through", "")
        self._program.sites.append(
            Site(len(self._system.calls), caller, file, line, column, through)
        )
        result, pointer, *arguments = variables
        signature = attributes.get("signature", "")
        self._system.calls.append(Call(result, pointer, tuple(arguments), signature))
