"""Gives printed numbers their exact values, from the log that bits.c wrote.

The log does not say where a number went, so numbers are matched by how they were printed. When
an output has a spelling just as often as the log does, they pair up in order. Those pairs then
anchor the rest: each takes the first free entry between its neighbours' entries. That is a guess,
so the entries that are left over there are compared as well.
"""

import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence

from workers.numbers import read_number
from workers.variability.text import Value

Spelling = tuple[str, bool]
"""The printed text, and whether it looks whole. For text that the log lacks, because gfortran has
respelled it, its value."""


class ExactValues:
    def __init__(self, log: bytes) -> None:
        self._exact: list[str] = []
        self._entries: dict[Spelling, list[int]] = defaultdict(list)
        for line in log.decode(errors="replace").splitlines():
            printed, _, exact = line.partition(" ")
            if (number := read_number(printed)) is not None and exact:
                for spelling in _spellings(Value(printed, number)):
                    self._entries[spelling].append(len(self._exact))
                self._exact.append(exact)

    def attach(self, values: Sequence[Value]) -> None:
        """`values` are all of one output's, in order."""
        spellings = [
            text if text in self._entries else number for text, number in map(_spellings, values)
        ]
        counts = Counter(spellings)
        in_order = {
            spelling: iter(entries)
            for spelling, count in counts.items()
            if len(entries := self._entries.get(spelling, ())) == count
        }
        chosen = [next(in_order[each]) if each in in_order else None for each in spellings]
        ceilings, ceiling = [], len(self._exact)
        for entry in reversed(chosen):
            ceilings.append(ceiling := ceiling if entry is None else entry)
        ceilings.reverse()
        self._choose_between_anchors(spellings, ceilings, chosen)
        self._attach_leftovers(values, spellings, ceilings, chosen)
        for value, entry in zip(values, chosen, strict=True):
            if entry is not None and (number := read_number(self._exact[entry])) is not None:
                value.exact, value.number = self._exact[entry], number

    def _attach_leftovers(
        self,
        values: Sequence[Value],
        spellings: list[Spelling],
        ceilings: list[int],
        chosen: list[int | None],
    ) -> None:
        next_taken: dict[Spelling, int] = {}
        for index in reversed(range(len(values))):
            entry, spelling = chosen[index], spellings[index]
            if entry is not None and entry < ceilings[index]:
                entries = self._entries[spelling]
                end = min(ceilings[index], next_taken.get(spelling, ceilings[index]))
                left = entries[
                    bisect.bisect_right(entries, entry) : bisect.bisect_left(entries, end)
                ]
                values[index].others = tuple(
                    dict.fromkeys(self._exact[each] for each in (entry, *left))
                )[1:]
                next_taken[spelling] = entry

    def _choose_between_anchors(
        self, spellings: list[Spelling], ceilings: list[int], chosen: list[int | None]
    ) -> None:
        floor = 0
        next_free: dict[Spelling, int] = {}
        for index, (spelling, ceiling) in enumerate(zip(spellings, ceilings, strict=True)):
            entry = chosen[index]
            if entry is None and (entries := self._entries.get(spelling)):
                place = bisect.bisect_left(entries, floor, next_free.get(spelling, 0))
                if place < len(entries) and entries[place] < ceiling:
                    chosen[index], next_free[spelling] = entries[place], place + 1
                    # What looks whole may be an integer that was never logged: no anchor.
                    entry = None if spelling[1] else entries[place]
            floor = floor if entry is None else entry + 1


def _spellings(value: Value) -> tuple[Spelling, Spelling]:
    whole = value.is_whole
    return (value.text.removeprefix("+"), whole), (f"={value.number!r}", whole)
