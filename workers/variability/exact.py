"""Gives printed numbers their exact values, from the log that bits.c wrote.

The log does not say where a number went, so numbers are matched by how they were printed. When
an output has a spelling just as often as the log does, they pair up in order. Those pairs then
anchor the rest: each takes the first free entry between its neighbours' entries.
"""

import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence

from workers.numbers import read_number
from workers.variability.text import Value

Spelling = tuple[str, bool]
"""The printed value, and whether it looked whole. gfortran respells numbers, so not the text."""


class ExactValues:
    def __init__(self, log: bytes) -> None:
        self._exact: list[str] = []
        self._entries: dict[Spelling, list[int]] = defaultdict(list)
        for line in log.decode(errors="replace").splitlines():
            printed, _, exact = line.partition(" ")
            if (number := read_number(printed)) is not None and exact:
                self._entries[_spelling(Value(printed, number))].append(len(self._exact))
                self._exact.append(exact)

    def attach(self, values: Sequence[Value]) -> None:
        """`values` are all of one output's, in order."""
        spellings = list(map(_spelling, values))
        counts = Counter(spellings)
        in_order = {
            spelling: iter(entries)
            for spelling, count in counts.items()
            if len(entries := self._entries.get(spelling, ())) == count
        }
        chosen = [next(in_order[each]) if each in in_order else None for each in spellings]
        self._choose_between_anchors(spellings, chosen)
        for value, entry in zip(values, chosen, strict=True):
            if entry is not None and (number := read_number(self._exact[entry])) is not None:
                value.exact, value.number = self._exact[entry], number

    def _choose_between_anchors(self, spellings: list[Spelling], chosen: list[int | None]) -> None:
        ceilings, ceiling = [], len(self._exact)
        for entry in reversed(chosen):
            ceilings.append(ceiling := ceiling if entry is None else entry)
        floor = 0
        next_free: dict[Spelling, int] = {}
        for index, (spelling, ceiling) in enumerate(
            zip(spellings, reversed(ceilings), strict=True)
        ):
            entry = chosen[index]
            if entry is None and (entries := self._entries.get(spelling)):
                place = bisect.bisect_left(entries, floor, next_free.get(spelling, 0))
                if place < len(entries) and entries[place] < ceiling:
                    chosen[index], next_free[spelling] = entries[place], place + 1
                    # What looks whole may be an integer that was never logged: no anchor.
                    entry = None if spelling[1] else entries[place]
            floor = floor if entry is None else entry + 1


def _spelling(value: Value) -> Spelling:
    return repr(value.number), value.is_whole
