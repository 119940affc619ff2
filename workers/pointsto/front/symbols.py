"""Gives objects and variables the names that the source has for them."""

import functools
from collections.abc import Callable, Mapping

from workers.llvm import debug
from workers.llvm.values import Value
from workers.pointsto.constraints import MOST_FIELDS, Step
from workers.pointsto.program import Named, Origin, Program, Storage


class Symbols:
    def __init__(
        self, program: Program, word: int, source_name: Callable[[str], str], has_members: bool
    ) -> None:
        self._has_members = has_members
        self._program = program
        self._word = word
        self._source_name = functools.cache(source_name)
        self._named: dict[int, Named] = {}
        self._members: dict[int, Mapping[str, tuple[Step, ...]]] = {}

    def place(self, value: Value) -> tuple[str, int, int]:
        """Its file, line and column."""
        found = debug.location(value)
        return (self._source_name(found.file), found.line, found.column) if found else ("", 0, 0)

    def origin(self, name: str, storage: Storage, value: Value) -> Origin:
        file, line, _ = self.place(value)
        return Origin(name, storage, file, line)

    def named(self, variable: debug.Variable) -> Named:
        if variable.node not in self._named:
            place = variable.location
            named = Named(
                variable.name, variable.function, self._source_name(place.file), place.line
            )
            self._named[variable.node] = named
            self._program.names.append(named)
        return self._named[variable.node]

    def settle(self, variable: debug.Variable, home: int, storage: Storage) -> None:
        """It lives in the object that starts at the field `home`."""
        named, type = self.named(variable), variable.type
        named.homes.append(home)
        if type not in self._members:
            members = variable.members() if self._has_members else ()
            self._members[type] = {each.path: self._steps(each) for each in members}
        name = f"{named.function}:{named.name}" if named.function else named.name
        origin = Origin(name, storage, named.file, named.line, self._members[type])
        self._program.origins[home] = origin

    def _steps(self, member: debug.Member) -> tuple[Step, ...]:
        steps, last = [], member.offset
        for stride, count in member.repeats:
            if stride % self._word:
                last += stride * max(0, count - 1)
            else:
                steps.append(Step(0, stride // self._word, count or MOST_FIELDS))
        first = member.offset // self._word
        return Step(first, 1, last // self._word - first + 1), *steps

    def settle_global(self, value: Value, home: int) -> None:
        if (variable := debug.global_variable(value)) and variable.name:
            self.settle(variable, home, Storage.GLOBAL)
        else:
            self._program.names.append(Named(value.name, "", "", 0, homes=[home]))

    def unmodelled(self, name: str, use: Value) -> None:
        if not self._program.unmodelled.get(name):
            file, line, _ = self.place(use)
            self._program.unmodelled[name] = f"{file}:{line}" if file else ""
