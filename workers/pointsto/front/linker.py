"""Joins the summaries of modules into one set of tables, as a linker joins objects.

Each name gets one definition, the rows of its other definitions are dropped, and every use of the
name becomes a use of the chosen symbol's pointer.
"""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, repeat

import numpy as np
from numpy.typing import NDArray

from workers.demangle import qualified_name
from workers.errors import InputError
from workers.pointsto.columns import Integers
from workers.pointsto.constraints import NOTHING
from workers.pointsto.front.modules import Modules
from workers.pointsto.front.tables import Table, kept
from workers.pointsto.summary.tables import COLUMNS, Argument, CallKind, CallRow, Linkage, Summary

_ALIAS_DOUBLINGS = 3
"""An alias may name a symbol that resolves to another alias. This follows eight such steps."""


class Linked:
    """The tables of a whole program. `symbols` has only the chosen rows."""

    def __init__(
        self,
        summaries: Sequence[Summary],
        source_name: Callable[[str], str],
        libraries: Sequence[str],
    ) -> None:
        """`source_name` respells the paths in debug information. `libraries` has the shared
        library that each module is part of, if any is."""
        if len({each.word for each in summaries}) > 1:
            problem = "the files cannot be linked: their pointers differ in size"
            raise InputError(problem, "compile them all for one target")
        self.word = summaries[0].word
        self.is_optimised = any(each.is_optimised for each in summaries)
        self.members = [members for each in summaries for members in each.members]
        modules = Modules(summaries)
        self.variables = len(modules.variables)
        self._text_numbers = modules.text_numbers
        self.texts = list(self._text_numbers)
        self.name = functools.cache(lambda text: qualified_name(self.texts[text]))
        """Gives the source's spelling of a symbol."""
        self.file_name = functools.cache(
            lambda text: source_name(os.path.normpath(self.texts[text])) if text else ""
        )
        images = {name: at for at, name in enumerate(dict.fromkeys(["", *libraries]))}
        image_of = np.array([images[each] for each in libraries or [""] * len(summaries)])
        self._tables = self._resolved(modules, modules.by_row("symbols", image_of))
        self.main = self._definition_of("main")
        """Its pointer, or NOTHING in a library."""

    def __getitem__(self, table: str) -> Table:
        return self._tables[table]

    def arguments_of(self, calls: Table) -> tuple[Table, Integers]:
        """Return the arguments of all these calls, and the position of each in its call."""
        counts = calls["arguments"]
        positions = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        rows = np.repeat(calls["first_argument"], counts) + positions
        return self["arguments"].take(rows), positions.astype(np.int32)

    def with_arguments(self, calls: Table) -> Iterator[tuple[CallRow, list[Argument]]]:
        # `_make` is written in Python, and would take most of the time.
        arguments = map(tuple.__new__, repeat(Argument), self.arguments_of(calls)[0].tolist())
        for call in map(tuple.__new__, repeat(CallRow), calls.tolist()):
            yield call, list(islice(arguments, call.arguments))

    def rows_by(self, table: str, column: str) -> NDArray[np.int32]:
        """Return the row of each variable that a column holds, and -1 for all others."""
        rows = np.full(self.variables, -1, np.int32)
        rows[self[table][column]] = np.arange(len(self[table]))
        return rows

    @functools.cached_property
    def is_address_taken(self) -> NDArray[np.bool_]:
        """For each symbol's pointer, whether it is used other than by calling it directly."""
        calls, is_taken = self["calls"], np.zeros(self.variables, np.bool_)
        is_taken[self["statements"]["source"]] = is_taken[self["arguments"]["variable"]] = True
        is_taken[calls["callee"][calls["kind"] != CallKind.DIRECT]] = True
        return is_taken

    def named(self, names: Iterable[str]) -> NDArray[np.bool_]:
        """Tell which rows of `symbols` have one of these names."""
        texts = [self._text_numbers[name] for name in names if name in self._text_numbers]
        return np.isin(self["symbols"]["name"], texts)

    def declared(self, *names: str) -> list[int]:
        """Return the pointers of those of these symbols that are used and not defined."""
        found = kept(self["symbols"], self.named(names))
        return list(found["pointer"][found["linkage"] == Linkage.DECLARED].tolist())

    def _definition_of(self, name: str) -> int:
        found = kept(self["symbols"], self.named([name]))
        exported = found["pointer"][~np.isin(found["linkage"], (Linkage.DECLARED, Linkage.LOCAL))]
        return int(exported[0]) if len(exported) else NOTHING

    def _resolved(self, modules: Modules, images: Integers) -> dict[str, Table]:
        symbols = modules.table("symbols", modules.variables)
        chosen = self._chosen_rows(symbols, images)
        is_chosen = chosen == np.arange(len(symbols))
        is_dropped = np.zeros(self.variables, np.bool_)
        is_dropped[symbols["pointer"][~is_chosen]] = True

        resolved = modules.variables.copy()
        pointees = np.where(symbols["aliasee"], symbols["aliasee"], symbols["pointer"])
        resolved[symbols["pointer"]] = pointees[chosen]
        for _ in range(_ALIAS_DOUBLINGS):
            resolved[symbols["pointer"]] = resolved[resolved[symbols["pointer"]]]
        records = modules.table("records", modules.variables)
        _, firsts, layouts = np.unique(records["layout"], return_index=True, return_inverse=True)
        resolved[records["record"]] = records["record"][firsts][layouts]

        tables = {table: modules.table(table, resolved, is_dropped) for table in COLUMNS}
        return tables | {"symbols": kept(tables["symbols"], is_chosen)}

    def _chosen_rows(self, symbols: Table, images: Integers) -> NDArray[np.intp]:
        """For each row of `symbols`, find the row that its name stands for.

        The executable is image 0, and each shared library another. A name that an image hides is
        its own. Any other is that of the first image that defines it.
        """
        chosen = np.arange(len(symbols))
        shared = np.flatnonzero(symbols["linkage"] != Linkage.LOCAL)
        rows, image = symbols.take(shared), images[shared]
        own_names = (image.astype(np.int64) + 1) << 32 | rows["name"]
        is_declared = rows["linkage"] <= Linkage.INLINE_ONLY
        hidden = own_names[rows["is_hidden"] != 0] if images.any() else []
        names = np.where(np.isin(own_names, hidden), own_names, rows["name"])
        # Tentative definitions merge into the largest. Otherwise the first of the best is taken.
        sizes = np.where(rows["linkage"] == Linkage.COMMON, rows["size"], 0)
        order = np.lexsort((-sizes, -rows["linkage"], image * ~is_declared, is_declared, names))
        _, firsts, groups = np.unique(names[order], return_index=True, return_inverse=True)
        chosen[shared[order]] = shared[order[firsts][groups]]

        is_second = (chosen != np.arange(len(symbols))) & (images[chosen] == images)
        for name in symbols["name"][is_second & (symbols["linkage"] == Linkage.STRONG)]:
            problem = f"the files cannot be linked: `{self.name(name)}` is defined twice"
            raise InputError(problem, "give the files of one program, and each of them once")
        return chosen
