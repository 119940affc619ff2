"""A module of IR as text: its functions, their instructions, and where those came from.

Rewriting works on text so that it needs nothing but the user's own clang. LLVM's library would
have to be of that very version, and many installations do not have it at all.
"""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_FUNCTION = re.compile(r"^(define .*) \{\n((?:.*\n)*?)\}$", re.MULTILINE)
_ATTRIBUTES = re.compile(r"^attributes #(\d+) = \{(.*)\}$", re.MULTILINE)
_METADATA = re.compile(r"^!(\d+) = (.*)$", re.MULTILINE)


@dataclass(frozen=True, order=True)
class Location:
    file: str
    line: int
    column: int = 0


@dataclass
class Function:
    header: str
    body: list[str]

    @property
    def name(self) -> str:
        """Its symbol."""
        return symbol(re.findall(rf"@({NAME})\(", self.header)[0])

    @property
    def mentions(self) -> set[str]:
        """The symbols that it calls or takes the address of."""
        return set(map(symbol, re.findall(rf"@({NAME})", "\n".join(self.body))))


class Module:
    def __init__(self, text: str, source_name: Callable[[str], str] = str) -> None:
        """`source_name` respells the paths in debug information."""
        self.functions = [
            Function(head, body.split("\n")[:-1]) for head, body in _FUNCTION.findall(text)
        ]
        self.rest = _FUNCTION.sub("\0", text)
        """All else, with a NUL where each function stands."""
        self._source_name = functools.cache(source_name)
        self._metadata: dict[str, str] = dict(_METADATA.findall(self.rest))
        self._attributes = {int(n): words for n, words in _ATTRIBUTES.findall(self.rest)}

    def location(self, statement: str) -> Location | None:
        """Of an instruction, or of a function by its header."""
        found = re.search(r"!dbg !(\d+)", statement)
        if not found or not (line := int(self._field(found[1], "line") or 0)):
            return None
        scope = found[1]
        while scope and not self._field(scope, "file"):
            scope = self._field(scope, "scope")
        names = re.findall(
            r'(?:filename|directory): "([^"]*)"', self._node(self._field(scope, "file"))
        )
        path = os.path.join(*map(_unescaped, reversed(names)))
        return Location(self._source_name(path), line, int(self._field(found[1], "column") or 0))

    def change_attributes(self, function: Function, change: Callable[[str], str]) -> None:
        """Functions share their groups of attributes, so this one gets a group of its own."""
        if found := re.search(r" #(\d+)\b(?!.* #\d)", function.header):
            before = self._attributes[int(found[1])]
            if (after := change(before)) != before:
                number = max(self._attributes) + 1
                self._attributes[number] = after
                self.rest += f"attributes #{number} = {{{after}}}\n"
                header = function.header
                function.header = f"{header[: found.start()]} #{number}{header[found.end() :]}"

    def encode(self) -> bytes:
        definitions = ("\n".join([f"{f.header} {{", *f.body, "}"]) for f in self.functions)
        return re.sub("\0", lambda _: next(definitions), self.rest).encode("latin-1")

    def _node(self, number: str) -> str:
        return self._metadata.get(number, "")

    def _field(self, number: str, name: str) -> str:
        found = re.search(rf"[( ]{name}: !?(\d+)", self._node(number))
        return found[1] if found else ""


def symbol(name: str) -> str:
    return _unescaped(name.strip('"')).removeprefix("\1")


def _unescaped(text: str) -> str:
    plain = re.sub(
        r"\\([0-9A-F]{2}|\\)", lambda m: "\\" if m[1] == "\\" else chr(int(m[1], 16)), text
    )
    return os.fsdecode(plain.encode("latin-1"))
