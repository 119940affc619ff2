"""Finds at which bytes of a word a pointer may point, to tell apart members that share a word.

A search goes back from the pointer to the addresses of objects, and adds up the offsets of members
on the way. It gives up at anything else that may move a pointer, such as arithmetic or a library.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from workers.pointsto.program import Program, Storage, Trace
from workers.pointsto.solution import Solution
from workers.pointsto.summary.tables import ANY_BYTE, Action, Operation

_MAX_STEPS = 500
_OWN_LAYOUT = (Storage.GLOBAL, Storage.LOCAL, Storage.HEAP)
_PLAIN = (Operation.COPY, Operation.MOVE)


class BytesInWord:
    def __init__(self, program: Program, trace: Trace, solution: Solution) -> None:
        self._program, self._field_at, self._solution = program, trace.field_at, solution
        rows = trace.statements()
        is_store = rows["operation"] == Operation.STORE
        self._stores, definitions = rows[is_store], rows[~is_store]
        self._definitions = definitions[np.argsort(definitions["target"])]
        self._targets = self._definitions["target"].copy()
        system, is_taken = program.system, solution.columns.of_field >= 0
        self._set_by_indirect_calls = {call.result for call in system.calls} | {
            port
            for function in system.functions
            if is_taken[function.address]
            for port in (*function.parameters, function.rest)
        }

    def starts(self, variables: Iterable[int]) -> set[int]:
        """Return how far past the start of a word the addresses that these hold may be."""
        word = self._program.word
        waiting = [(variable, 0) for variable in variables]
        seen, found = set(waiting), set()
        for variable, offset in waiting:
            if (field := self._field_at.get(variable)) is not None:
                if self._program.origins[field].storage not in _OWN_LAYOUT:
                    return set(range(word))
                found.add(offset)
            for source, more in self._sources(variable):
                if more == ANY_BYTE or len(seen) > _MAX_STEPS:
                    return set(range(word))
                if (step := (source, (offset + more) % word)) not in seen:
                    seen.add(step)
                    waiting.append(step)
        return found

    def _sources(self, variable: int) -> Iterator[tuple[int, int]]:
        """Yield each variable that it is set from, and the bytes that are added."""
        if variable in self._set_by_indirect_calls:
            yield variable, ANY_BYTE
        first, end = np.searchsorted(self._targets, [variable, variable + 1])
        for row in self._definitions[first:end]:
            operation, source = row["operation"], int(row["source"])
            if operation == Operation.LOAD:
                fields = self._solution.fields_of_row(self._solution.row_of[source])
                yield from ((field, 0) for field in fields.tolist())
            elif operation not in _PLAIN or row["action"] == Action.LIBRARY:
                yield source, ANY_BYTE
            else:
                yield source, int(row["offset"]) if operation == Operation.MOVE else 0
        if self._solution.columns.of_field[variable] >= 0:
            for row in self._stores[self._solution.holders(variable)[self._stores["target"]]]:
                yield int(row["source"]), ANY_BYTE if row["action"] == Action.LIBRARY else 0
