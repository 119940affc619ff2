"""Lays the summaries of modules end to end, and numbers their variables and texts anew."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from workers.pointsto.columns import Integers
from workers.pointsto.front.tables import Table, joined, kept, row_type
from workers.pointsto.summary.tables import (
    COLUMNS,
    SHARED_VARIABLES,
    TEXT_COLUMNS,
    VARIABLE_COLUMNS,
    Summary,
)


class Modules:
    def __init__(self, summaries: Sequence[Summary]) -> None:
        self._parts = dict(
            zip(COLUMNS, zip(*(s.tables for s in summaries), strict=True), strict=True)
        )
        self._rows = {
            table: [len(part) // row_type(table).itemsize for part in parts]
            for table, parts in self._parts.items()
        }
        texts = [each.texts.decode(errors="replace").split("\0")[:-1] for each in summaries]
        self.text_numbers: dict[str, int] = {}
        known = self.text_numbers
        numbers = [known.setdefault(text, len(known)) for some in texts for text in some]
        self._texts, self._first_texts = np.array(numbers, np.int32), _starts([*map(len, texts)])

        sizes = [each.variables for each in summaries]
        self._first_variables = _starts(sizes)
        self.variables = np.arange(sum(sizes), dtype=np.int32)
        """The number of each module's each variable. Those that modules share have one."""
        shared = np.arange(SHARED_VARIABLES)
        self.variables[self._first_variables[:, None] + shared] = shared
        self._firsts = {
            "first_parameter": _starts(self._rows["parameters"]),
            "first_argument": _starts(self._rows["arguments"]),
            "declaration": _starts([each.declarations for each in summaries]),
        }

    def by_row(self, table: str, by_module: Integers) -> Integers:
        return np.repeat(by_module, self._rows[table])

    def table(
        self, table: str, numbers: Integers, is_dropped: NDArray[np.bool_] | None = None
    ) -> Table:
        """Join its rows, with these numbers for `variables`, but for those of a dropped owner."""
        rows = joined(table, self._parts[table])
        variables, texts = (
            self.by_row(table, each) for each in (self._first_variables, self._first_texts)
        )
        is_gone = None
        for column in COLUMNS[table].split():
            if column == "owner" and is_dropped is not None:
                is_gone = is_dropped.take(rows[column] + variables)
            if column in VARIABLE_COLUMNS:
                rows[column] = numbers.take(rows[column] + variables)
            elif column in TEXT_COLUMNS:
                rows[column] = self._texts.take(rows[column] + texts)
            elif column in self._firsts:
                rows[column] += self.by_row(table, self._firsts[column]) * (rows[column] >= 0)
        return kept(rows, ~is_gone) if is_gone is not None and is_gone.any() else rows


def _starts(sizes: Sequence[int]) -> Integers:
    return np.cumsum([0, *sizes[:-1]], dtype=np.int32)
