"""Joins the summaries of modules into one set of tables, as a linker joins objects.

Variables and texts are numbered anew. Each name gets one definition, the rows of its other
definitions are dropped, and every use of the name becomes a use of the chosen symbol's pointer.
"""

import functools
import os
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from workers.demangle import qualified_name
from workers.errors import InputError
from workers.pointsto.constraints import NOTHING
from workers.pointsto.front.tables import Table, joined, kept
from workers.pointsto.summary.tables import (
    COLUMNS,
    SHARED_VARIABLES,
    TEXT_COLUMNS,
    VARIABLE_COLUMNS,
    Argument,
    CallRow,
    Linkage,
    PlainMember,
    Summary,
)

_ALIAS_DOUBLINGS = 3
"""An alias may name a symbol that resolves to another alias. This follows eight such steps."""


class Linked:
    """The tables of a whole program. `symbols` has only the chosen rows."""

    def __init__(self, summaries: Sequence[Summary], source_name: Callable[[str], str]) -> None:
        """`source_name` respells the paths in debug information."""
        if len({each.word for each in summaries}) > 1:
            problem = "the files cannot be linked: their pointers differ in size"
            raise InputError(problem, "compile them all for one target")
        self.word = summaries[0].word
        self.is_optimised = any(each.is_optimised for each in summaries)
        self.variables = SHARED_VARIABLES
        self.members: list[dict[str, PlainMember]] = []
        self._source_name = source_name
        self._text_numbers: dict[str, int] = {}
        self._parts: dict[str, list[Table]] = {table: [] for table in COLUMNS}
        self._ends = {"first_parameter": 0, "first_argument": 0, "declaration": 0}
        for summary in summaries:
            self._append(summary)
        self.texts = list(self._text_numbers)
        self.name = functools.cache(lambda text: qualified_name(self.texts[text]))
        """Gives the source's spelling of a symbol."""
        self._tables = {table: joined(table, parts) for table, parts in self._parts.items()}
        self.all_symbols = self._tables["symbols"]
        """With each declaration and each definition that was not chosen."""
        self._resolve()
        self.main = self._definition_of("main")
        """Its pointer, or NOTHING in a library."""
        self.file_name = functools.cache(self._file_name)

    def __getitem__(self, table: str) -> Table:
        return self._tables[table]

    def arguments(self, call: CallRow) -> list[Argument]:
        rows = self._tables["arguments"][call.first_argument : call.first_argument + call.arguments]
        return list(map(Argument._make, rows.tolist()))

    def rows_by(self, table: str, column: str) -> NDArray[np.int32]:
        """Return the row of each variable that a column holds, and -1 for all others."""
        rows = np.full(self.variables, -1, np.int32)
        rows[self[table][column]] = np.arange(len(self[table]))
        return rows

    def address_taken(self) -> NDArray[np.int32]:
        """Return the pointers of the functions that any module uses other than by calling them."""
        return np.unique(self.all_symbols["pointer"][self.all_symbols["is_address_taken"] != 0])

    def _definition_of(self, name: str) -> int:
        symbols = self["symbols"]
        is_exported = ~np.isin(symbols["linkage"], (Linkage.DECLARED, Linkage.LOCAL))
        found = symbols["pointer"][is_exported & (symbols["name"] == self._text_numbers.get(name))]
        return int(found[0]) if len(found) else NOTHING

    def _file_name(self, text: int) -> str:
        return self._source_name(os.path.normpath(self.texts[text])) if text else ""

    def _append(self, summary: Summary) -> None:
        texts = summary.texts.decode(errors="replace").split("\0")[:-1]
        known = self._text_numbers
        new_text = np.array([known.setdefault(text, len(known)) for text in texts], np.int32)
        new_variable = np.arange(summary.variables, dtype=np.int32)
        new_variable[SHARED_VARIABLES:] += self.variables - SHARED_VARIABLES
        for table, content in zip(COLUMNS, summary.tables, strict=True):
            rows = joined(table, [content])
            _renumber(rows, VARIABLE_COLUMNS, new_variable)
            _renumber(rows, TEXT_COLUMNS, new_text)
            for column in self._ends.keys() & set(COLUMNS[table].split()):
                rows[column][rows[column] >= 0] += self._ends[column]
            self._parts[table].append(rows)
        self.variables += summary.variables - SHARED_VARIABLES
        self.members += summary.members
        self._ends["first_parameter"] += len(self._parts["parameters"][-1])
        self._ends["first_argument"] += len(self._parts["arguments"][-1])
        self._ends["declaration"] = int(
            self._parts["names"][-1]["declaration"].max(initial=self._ends["declaration"] - 1) + 1
        )

    def _resolve(self) -> None:
        symbols = self.all_symbols
        chosen = self._chosen_rows()
        is_chosen = chosen == np.arange(len(symbols))
        is_dropped = np.zeros(self.variables, np.bool_)
        is_dropped[symbols["pointer"][~is_chosen]] = True
        resolved = np.arange(self.variables, dtype=np.int32)
        pointees = np.where(symbols["aliasee"], symbols["aliasee"], symbols["pointer"])
        resolved[symbols["pointer"]] = pointees[chosen]
        records = self._tables["records"]
        _, firsts, layouts = np.unique(records["layout"], return_index=True, return_inverse=True)
        resolved[records["record"]] = records["record"][firsts][layouts]
        for _ in range(_ALIAS_DOUBLINGS):
            resolved = resolved[resolved]

        for table, rows in self._tables.items():
            if "owner" in COLUMNS[table] and (is_gone := is_dropped[rows["owner"]]).any():
                rows = self._tables[table] = kept(rows, ~is_gone)
            _renumber(rows, VARIABLE_COLUMNS, resolved)
        self._tables["symbols"] = symbols[is_chosen]

    def _chosen_rows(self) -> NDArray[np.intp]:
        """For each row of `symbols`, find the row that its name stands for."""
        symbols = self.all_symbols
        chosen = np.arange(len(symbols))
        shared = np.flatnonzero(symbols["linkage"] != Linkage.LOCAL)
        rows = symbols[shared]
        # Tentative definitions merge into the largest. Otherwise the first of the best is taken.
        sizes = np.where(rows["linkage"] == Linkage.COMMON, rows["size"], 0)
        order = shared[np.lexsort((-sizes, -rows["linkage"], rows["name"]))]
        names = symbols["name"][order]
        _, firsts, groups = np.unique(names, return_index=True, return_inverse=True)
        chosen[order] = order[firsts][groups]

        is_second = (symbols["linkage"] == Linkage.STRONG) & (chosen != np.arange(len(symbols)))
        for name in symbols["name"][is_second]:
            problem = f"the files cannot be linked: `{self.name(name)}` is defined twice"
            raise InputError(problem, "give the files of one program, and each of them once")
        return chosen


def _renumber(rows: Table, columns: Sequence[str], numbers: NDArray[np.int32]) -> None:
    for column in rows.dtype.names or ():
        if column in columns:
            rows[column] = numbers.take(rows[column])
