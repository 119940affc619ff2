"""Reads the sections, symbols and source lines of gcc's and clang's x86-64 or AArch64 assembly."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

SYMBOL = re.compile(r"(?<![\w.%@{])[A-Za-z_.\x80-\xff][\w.$\x80-\xff]*")
BINDINGS = (".globl", ".weak", ".local")
VISIBILITIES = (".hidden", ".protected", ".internal")
TEXTS = (".string", ".ascii", ".asciz", ".base64", ".ident")
"""Directives whose operands are no symbols, whatever they look like."""

_STATEMENT = re.compile(r"(?:([^\s:#\"/]+):)?\s*(?:([^\s#]+)\s*(.*))?", re.ASCII)
_SECTION = re.compile(r'("[^"]*"|[^,\s]+)(?:,"(\w*)"(?:,.*?([^,]+),comdat)?)?')
DECLARATIONS = (".type", ".size", ".comm", ".set", *BINDINGS, *VISIBILITIES)
"""These stand in whichever section came last, and do not belong to it."""
_ONLY_DESCRIBES = (".file", ".addrsig", ".addrsig_sym", ".cfi_sections")
_WRITABLE = re.compile(r"\.[lt]?(data|bss)(?!\.rel\.ro)\b")
_ARITHMETIC = re.compile(
    r"v?(h?add|h?sub|addsub|mul|div|sqrt|rcp\d*|rsqrt\d*)[sp][sd]|f(add|sub|n?mul|div|sqrt)r?[pls]?"
)
FUSED = re.compile(r"(?:vf(?:n?m(?:add|sub)|maddsub|msubadd)\d{3}[sp][sd]|fn?m(?:add|sub)|fml[as])")

REGISTER = "%%"
"""AArch64's registers look like symbols, so they are read with this before them."""
_NO_SYMBOL = re.compile(r"(?<![\w.$:])(?=[A-Za-z])|(?<=:)(?=\w+:)")
_ENDS_IN_A_LABEL = re.compile(
    r"bl?|b\.?(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)|adrp?|[ct]bn?z"
)

Source = tuple[str, int]
"""A file and a line."""


class Section(NamedTuple):
    name: str
    group: str = ""
    """The signature by which the linker keeps one copy of it."""

    @property
    def is_writable(self) -> bool:
        return bool(_WRITABLE.match(self.name))


class Statement(NamedTuple):
    """An instruction or a directive. A label's word is `:`."""

    word: str
    operands: str
    section: Section
    source: tuple[str, int] | None = None

    def __str__(self) -> str:
        operands = self.operands if self.word in TEXTS else self.operands.replace(REGISTER, "")
        return f"{operands}:" if self.word == ":" else f"\t{self.word}\t{operands}"

    @property
    def mentions(self) -> list[str]:
        return [] if self.word in (*TEXTS, ".section") else SYMBOL.findall(self.operands)


@dataclass
class Symbol:
    name: str
    binding: str = ""
    visibility: str = ""
    is_function: bool = False
    section: Section | None = None
    """None if it is not defined here."""
    size: str = ""
    is_common: bool = False
    alias_of: str = ""
    body: list[Statement] = field(default_factory=list)

    @property
    def is_local(self) -> bool:
        return self.binding == ".local" or not (self.binding or self.is_common)

    @property
    def source(self) -> tuple[str, int] | None:
        return next((each.source for each in self.body if each.source), None)


class Assembly:
    """Debug information is read, and left out of `statements`."""

    def __init__(
        self, text: bytes, source_name: Callable[[str], str] = str, machine: str = "x86_64"
    ) -> None:
        self.machine = machine
        self.statements = list(
            _statements(text.decode("latin-1"), source_name, machine == "aarch64")
        )
        self.symbols: dict[str, Symbol] = {}
        for statement in self.statements:
            self._declare(statement)
        self._gather_bodies()
        self.symbols = {name: each for name, each in self.symbols.items() if each.section}
        for each in self.symbols.values():
            if target := self.symbols.get(each.alias_of):
                each.is_function, each.section = target.is_function, target.section

    def _declare(self, statement: Statement) -> None:
        word = statement.word
        if word != ":" and word not in DECLARATIONS:
            return
        name, *rest = map(str.strip, statement.operands.split(","))
        symbol = self.symbols.setdefault(name, Symbol(name))
        if word in BINDINGS:
            symbol.binding = word
        elif word in VISIBILITIES:
            symbol.visibility = word
        elif word == ".type":
            symbol.is_function = rest in (["@function"], ["%function"])
        elif word == ".size":
            symbol.size = rest[0]
        elif word == ".comm":
            symbol.section, symbol.size, symbol.is_common = Section(".bss"), rest[0], True
        else:
            symbol.section = statement.section
            if word == ".set":
                symbol.alias_of, symbol.body = rest[0], [statement._replace(operands=rest[0])]

    def _gather_bodies(self) -> None:
        """Gather each symbol's body.

        A function's runs to its `.size`; any other label's, to the next label or section.
        """
        owner: Symbol | None = None
        for statement in self.statements:
            word = statement.word
            if owner and owner.is_function:
                if word == ".size" and statement.operands.startswith(f"{owner.name},"):
                    owner = None
                else:
                    owner.body.append(statement)
            elif word == ":":
                owner = self.symbols[statement.operands]
            elif owner and statement.section == owner.section and word not in (".type", *BINDINGS):
                owner.body.append(statement)
            else:
                owner = None


def arithmetic_in(words: list[str]) -> tuple[int, int]:
    """Return how many of these instructions round, and how many of those are fused."""
    fused = sum(1 for word in words if FUSED.fullmatch(word))
    return fused + sum(1 for word in words if _ARITHMETIC.fullmatch(word)), fused


def _statements(text: str, source_name: Callable[[str], str], is_arm: bool) -> Iterator[Statement]:
    files: dict[str, str] = {}
    sections = [Section(".text")]
    previous, source = sections[0], None
    for line in text.split("\n"):
        label, word, operands = _STATEMENT.findall(line)[0]
        if word.startswith("//"):
            word = operands = ""
        if word not in (*TEXTS, ".file", ".section"):
            operands = operands.partition("//" if is_arm else "#")[0].rstrip()
        if is_arm and word[:1].isalpha() and not operands.startswith("="):
            operands = _with_registers_marked(word, operands)
        if operands.startswith("="):
            word, operands = ".set", f"{word},{operands[1:].strip()}"
        if word in (".text", ".data", ".bss", ".section", ".pushsection", ".previous"):
            section = previous if word == ".previous" else _section(word, operands)
            previous = sections[-1] if word == ".pushsection" else sections.pop()
            sections.append(section)
        elif word == ".popsection":
            sections.pop()
        elif word == ".file" and operands[:1].isdigit():
            parts = map(_unescaped, re.findall(r'"((?:[^"\\]|\\.)*)"', operands)[:2])
            files[operands.split()[0]] = source_name(os.path.join(*parts))
        elif word == ".loc":
            file, number = operands.split()[:2]
            source = (files.get(file, ""), int(number)) if number != "0" else source
            continue
        elif word == ".size":
            source = None
        if word in DECLARATIONS or not sections[-1].name.startswith(".debug_"):
            if label:
                yield Statement(":", label, sections[-1])
            if word and word not in _ONLY_DESCRIBES:
                yield Statement(word, operands, sections[-1], source)


def _with_registers_marked(word: str, operands: str) -> str:
    end = operands.rfind(",") + 1 if _ENDS_IN_A_LABEL.fullmatch(word) else len(operands)
    return _NO_SYMBOL.sub(REGISTER, operands[:end]) + re.sub(
        r":(?=\w+:)", f":{REGISTER}", operands[end:]
    )


def _section(word: str, operands: str) -> Section:
    if not (found := _SECTION.match(operands)):
        return Section(word)
    return Section(found[1].strip('"'), found[3] or "")


def _unescaped(text: str) -> str:
    return os.fsdecode(text.encode("latin-1").decode("unicode_escape").encode("latin-1"))
