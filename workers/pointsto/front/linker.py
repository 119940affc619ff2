"""Tables that the linker builds from the variables of a section, and the symbols that mark them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from workers.llvm.values import Value
from workers.pointsto.constraints import ANYWHERE, STAY, Step
from workers.pointsto.front.shapes import fields_of_type


class Sections:
    def __init__(self, variables: Iterable[Value], word: int) -> None:
        self._word = word
        self._entries: dict[str, list[Value]] = defaultdict(list)
        for variable in variables:
            if not variable.is_declaration and (section := variable.section):
                self._entries[section].append(variable)

    @staticmethod
    def is_marker(symbol: str) -> bool:
        """Whether every linker defines it, at one end of the section that it names."""
        return symbol.startswith(("__start_", "__stop_"))

    def entries_at(self, symbol: str) -> tuple[list[Value], Step]:
        """The variables that an undefined symbol may lead to, and where in each it may stand.

        A linker script can put any other symbol before any section.
        """
        if not self.is_marker(symbol):
            return list(chain.from_iterable(self._entries.values())), ANYWHERE
        entries = self._entries.get(symbol.removeprefix("__").partition("_")[2], [])
        return entries, STAY if self._are_alike(entries) else ANYWHERE

    def _are_alike(self, entries: list[Value]) -> bool:
        """Whether a step from one into another ends at the field that it would end at in either."""
        types = [each.value_type for each in entries]
        periods = {fields_of_type(each, self._word) * self._word for each in types}
        return len(periods) == 1 and all(each.size % min(periods) == 0 for each in types)
