"""Tabulates what varies among the small runs: the rank count, and numbers of the input."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.sizes import (
    is_scale_model,
    process_grid,
    resized,
    sizes_of,
    tiled_sizes,
)
from workers.prediction.symbolic.evaluate import Array


@dataclass(frozen=True)
class Variables:
    """Each column has a value for each run, and then the question's."""

    columns: dict[str, Array]
    ranks: Array
    grid: dict[str, Array]
    """The sides of the process grid, if the input gives them."""
    is_spanned: bool
    """Whether the question differs from the runs in these variables alone."""

    @property
    def logarithms(self) -> Array:
        """A row for each run, relative to the question."""
        table = np.log(np.reshape(list(self.columns.values()), (-1, len(self.ranks))).T)
        return np.asarray(table[:-1] - table[-1])

    @property
    def weights(self) -> Array:
        """Runs near the question weigh more."""
        distances = 1 + np.abs(self.logarithms).sum(axis=1)
        return np.asarray(distances.min() / distances)


def variables_of(question: Question, runs: Sequence[Question]) -> Variables:
    """Numbers that always moved together are one variable."""
    rows = [{"p": each.ranks, **sizes_of(each)} for each in (*runs, question)]
    table = {name: np.array([row.get(name, 0) for row in rows], float) for name in rows[-1]}
    grid = {name: table[name] for name in process_grid(question)}
    grid = grid if np.array_equal(math.prod(grid.values()), table["p"]) else {}
    tiled = tiled_sizes(question) if all(is_scale_model(each, question) for each in runs) else {}
    is_spanned = all(_form(each) == _form(question) for each in runs)
    groups: dict[tuple[float, ...], list[str]] = {}
    for name, column in table.items():
        if name in grid or name in tiled:
            continue
        if np.ptp(column[:-1]) and column.min() > 0:
            groups.setdefault((name == "p", *column[:-1]), []).append(name)
        else:
            is_spanned &= not np.ptp(column)
    columns = {}
    for names in groups.values():
        if len({table[name][-1] for name in names}) == 1:
            columns[names[0]] = table[names[0]]
        else:
            product = math.prod(table[name] for name in names)
            columns[f"mean_{'_'.join(names)}"] = np.power(product, 1 / len(names))
    return Variables(columns, table["p"], grid, is_spanned)


def _form(question: Question) -> Hashable:
    """All of the input but its whole numbers."""
    return resized(question, 0, dict.fromkeys(sizes_of(question), 0)).case
