"""Says where in the user's source an instruction comes from.

An optimiser that moves or merges an instruction often drops its line. Such an instruction borrows
the line of one that it shares a value with, and `Places.basis` says so.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from workers.divergence.ptx.syntax import Function, Instruction, Location, Module, Register

SYSTEM_HEADER = re.compile(
    r"^/usr/(include|lib)/|/(cuda(-?[\d.]+)?|cu\d+|targets/[^/]+|clang/\d+)/(bin/\.\./)*include/"
    r"|/include/(cccl|crt)/"
)


@dataclass(frozen=True, slots=True, order=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Basis(Enum):
    """Why an instruction without a line was given the one that it has."""

    USE = "this line uses its result"
    OPERAND = "this line computes its operand"
    NEIGHBOUR = "this line is only near it"


class Places:
    def __init__(self, module: Module, folder: str, root: str) -> None:
        """Files under `root` are the user's whatever their path, and are named from `folder`."""
        self._ptx = module.name
        self._names = {}
        self._system = set()
        for number, path in module.files.items():
            plain = os.path.normpath(path)
            is_ours = plain.startswith(f"{root}/") and "/site-packages/" not in plain
            self._names[number] = os.path.relpath(plain, folder) if is_ours else plain
            if not is_ours and SYSTEM_HEADER.search(plain):
                self._system.add(number)

        self._borrowed: dict[Instruction, Location] = {}
        self._bases: dict[Instruction, Basis] = {}
        for function in module.functions if self._names else ():
            self._borrow_lines(function.instructions)

    def _outside_system(self, location: Location | None) -> Location | None:
        while location and location.file in self._system:
            location = location.caller
        return location

    def _borrow_lines(self, instructions: list[Instruction]) -> None:
        """Place what has no line, and header code from clang, which names no caller."""
        own = {each: self._outside_system(each.location) for each in instructions}
        latest = next(filter(None, own.values()), None)
        if latest is None:
            return
        uses = _next_uses(own)
        defined: dict[Register, Location | None] = {}
        for instruction, location in own.items():
            latest = location or latest
            if instruction.location is None:
                operand = next(filter(None, map(defined.get, instruction.read)), None)
                use = uses.get(instruction)
                self._borrowed[instruction] = use or operand or latest
                basis = Basis.USE if use else Basis.OPERAND if operand else Basis.NEIGHBOUR
                self._bases[instruction] = basis
            elif location is None:
                self._borrowed[instruction] = latest
            defined.update(dict.fromkeys(instruction.written, location))

    def basis(self, instruction: Instruction) -> Basis | None:
        """Say how an instruction's line was inferred, if the compiler gave it none."""
        return self._bases.get(instruction)

    def callers(self, instruction: Instruction) -> Iterator[Place]:
        """Yield the calls through which an instruction's line was inlined, from the innermost."""
        location = self._location(instruction)
        while location := self._outside_system(location and location.caller):
            if location.file in self._names and location.line:
                yield Place(self._names[location.file], location.line)

    def _location(self, instruction: Instruction) -> Location | None:
        own = self._outside_system(instruction.location)
        return own or self._borrowed.get(instruction) or instruction.location

    def of(self, instruction: Instruction) -> Place:
        """Return an instruction's line. Code from a system header counts for its caller's."""
        location = self._location(instruction)
        if location and location.file in self._names:
            return Place(self._names[location.file], location.line)
        return Place(self._ptx, instruction.line)

    def is_users(self, function: Function) -> bool:
        """Tell whether a function has any line outside the system's headers."""
        files = {each.location.file for each in function.instructions if each.location}
        return bool(files & self._names.keys() - self._system)

    def of_function(self, function: Function) -> Place:
        for statement in function.body:
            if isinstance(statement, str) and statement.split()[0] == ".loc":
                file, line = map(int, statement.split()[1:3])
                if file in self._names and line:
                    return Place(self._names[file], line)
        return Place(self._ptx, function.line)


def _next_uses(lines: dict[Instruction, Location | None]) -> dict[Instruction, Location]:
    """Give each instruction its own line, or else the next one that its result flows into."""
    found = {}
    used_at: dict[Register, Location] = {}
    for instruction, location in reversed(lines.items()):
        use = location or next(filter(None, map(used_at.get, instruction.written)), None)
        if use:
            found[instruction] = use
            used_at.update(dict.fromkeys(instruction.read, use))
    return found
