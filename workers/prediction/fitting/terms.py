"""The terms from which a count's law is built: a factor of the ranks, times powers of the sizes.

The factors count what messages follow: ranks, pairs of ranks, the levels of a tree, and the cuts
and neighbours in a process grid. A law has only one grid, so each possible grid gives a
family, and another if it is periodic.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from workers.prediction.fitting.variables import Variables
from workers.prediction.symbolic.evaluate import Array
from workers.prediction.symbolic.operations import grid_sides

_MAX_POWER = 3


class Shape(NamedTuple):
    """Of a process grid."""

    dimensions: int
    wraps: bool


SHAPES = frozenset(Shape(sides, wraps) for sides in range(4) for wraps in (False, True))


class Family(NamedTuple):
    shape: Shape
    terms: dict[str, Array]
    """By formula, with a value for each run and then the question's."""
    symbols: Mapping[str, Array]


def families(variables: Variables, values: Array, powers: Mapping[str, float]) -> Iterator[Family]:
    """`powers` say roughly how fast the count grows with each variable."""
    monomials = {"": np.ones(len(variables.ranks))}
    for name, column in variables.columns.items():
        highest = 0 if name == "p" else min(math.ceil(powers[name] + 0.1), _MAX_POWER)
        raised = {name + f"**{n}" * (n > 1): column**n for n in range(1, highest + 1)}
        raised |= {f"(1/{name})": 1 / column} if name != "p" and powers[name] < -0.5 else {}
        if name != "p" and 0.5 < powers[name] < 1.5 and (shift := _shift(variables, values, name)):
            raised[f"({name} + {shift:.6g})"] = column + shift
        monomials |= _products(monomials, raised)
    for grid in _grids(variables):
        for wraps in (False, True)[: 1 + bool(grid and "p" in variables.columns)]:
            factors = {"": monomials[""]}
            if "p" in variables.columns:
                factors |= _of_ranks(variables.ranks, wraps) | _of_grid(grid, wraps)
            yield Family(
                Shape(len(grid), wraps), _products(factors, monomials), variables.columns | grid
            )


def _shift(variables: Variables, values: Array, name: str) -> float:
    """Solve `value ~ x + shift` on two runs that differ only in x. Set-up is often like a few more
    steps, and one such factor then saves half of the terms."""
    x, others = variables.columns[name], [e for k, e in variables.columns.items() if k != name]
    pairs = itertools.combinations(range(len(values)), 2)
    for a, b in pairs if len(set(x[:-1])) > 2 else ():  # a third value must bear it out
        if values[a] != values[b] and all(each[a] == each[b] for each in others):
            shift = float((values[a] * x[b] - values[b] * x[a]) / (values[b] - values[a]))
            return shift if 1e-6 < abs(shift) < x.min() else 0
    return 0


def _products(left: Mapping[str, Array], right: Mapping[str, Array]) -> dict[str, Array]:
    return {"*".join(filter(None, [a, b])): left[a] * right[b] for a in left for b in right}


def _grids(variables: Variables) -> Iterator[dict[str, Array]]:
    """Unless the input gives the grid, try those of MPI_Dims_create, which programs imitate."""
    if len(variables.grid) > 1 or "p" not in variables.columns:
        yield variables.grid
        return
    yield {}
    for dimensions in (2, 3):
        tables = (
            tuple(grid_sides(int(ranks), dimensions, library) for ranks in variables.ranks)
            for library in ("MPICH", "Open MPI")
        )
        for table in dict.fromkeys(tables):
            yield {f"dims{at}": side for at, side in enumerate(np.array(table, float).T)}


def _of_ranks(p: Array, wraps: bool) -> dict[str, Array]:
    # With few ranks, a tree has as many levels as a periodic grid has neighbours.
    tree = {} if wraps else {"p*ceil(log2(p))": p * np.ceil(np.log2(p))}
    pairs = {"p": p, "(p - 1)": p - 1, "p*(p - 1)": p * (p - 1)}
    return pairs | tree | {"(1 - 1/p)": 1 - 1 / p, "(1/p)": 1 / p}


def _of_grid(sides: Mapping[str, Array], wraps: bool) -> dict[str, Array]:
    """Where one, two or three cuts cross: how often, and between how many pairs of ranks."""
    texts = {name: f"({name} > 1)*{name}" if wraps else f"({name} - 1)" for name in sides}
    cuts = {name: (side > 1) * side if wraps else side - 1 for name, side in sides.items()}
    factors: dict[str, Array] = {}
    for count in range(1, len(sides) + 1):
        crossings, pairs = {}, {}
        for cut in itertools.combinations(sides, count):
            text = "*".join(texts[name] for name in cut)
            crossings[text] = math.prod((cuts[name] for name in cut), start=np.ones(1))
            others = {name: side for name, side in sides.items() if name not in cut}
            pairs["*".join([text, *others])] = math.prod(others.values(), start=crossings[text])
        for parts in (crossings, pairs):
            factors |= _summed(parts) | (parts if count == 1 else {})
    if len(sides) == 3:  # the rims of the faces, which a halo's corners widen
        ordered = itertools.permutations(sides, 2)
        factors |= _summed({f"{texts[a]}*{b}": cuts[a] * sides[b] for a, b in ordered})
    if wraps:  # on a side of two, both neighbours are the same rank
        ranks = math.prod(sides.values(), start=np.ones(1))
        factors |= _summed(
            {f"min({k} - 1, 2)*p": np.minimum(e - 1, 2) * ranks for k, e in sides.items()}
        )
    return factors


def _summed(parts: Mapping[str, Array]) -> dict[str, Array]:
    return {f"({' + '.join(parts)})": np.sum(list(parts.values()), axis=0)}
