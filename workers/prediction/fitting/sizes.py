"""Finds the whole numbers in a program's arguments and input files, and changes them."""

import functools
import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple, TypeVar

from workers.prediction.analysis.passes import Question
from workers.prediction.symbolic.operations import grid_sides

SMALL = 16
"""A number up to this is never changed, unless it is a side of the process grid."""
MAX_DECK = 1 << 16
"""Bytes. The numbers in a larger input file are data, and no sizes."""

_IN_WORD = re.compile(r"(-[a-zA-Z]|[-\w]+=|)(\d{1,18})")
_IN_FILE = re.compile(r"([a-zA-Z]\w*)(?:[ \t]*=[ \t]*|[ \t]+)(\d{1,18})(?![\w.])")

Seen = TypeVar("Seen")


class _Number(NamedTuple):
    name: str
    text: int
    """Which of the arguments, or of the files after them, holds it."""
    match: re.Match[str]


def _texts(question: Question) -> list[str]:
    return [*question.arguments, *(content.decode("latin-1") for _, content in question.files)]


def _numbers(question: Question) -> Iterator[_Number]:
    """Each is named after its option or key, or else after its position."""
    texts, seen = _texts(question), Counter(["p"])
    for at, text in enumerate(texts):
        if at >= len(question.arguments):
            found = [(e[1], e) for e in _IN_FILE.finditer(text)] if len(text) <= MAX_DECK else []
        elif match := _IN_WORD.fullmatch(text):
            option = match[1] or (
                texts[at - 1] if at and re.match("--?[a-zA-Z]", texts[at - 1]) else ""
            )
            found = [(option.strip("-=") or f"arg{at + 1}", match)]
        else:
            continue
        for label, match in found:
            seen[name := re.sub(r"\W", "_", label)] += 1
            yield _Number(name if seen[name] == 1 else f"{name}_{seen[name]}", at, match)


@functools.lru_cache(maxsize=256)
def sizes_of(question: Question) -> dict[str, int]:
    return {each.name: int(each.match[2]) for each in _numbers(question)}


def resized(question: Question, ranks: int, sizes: Mapping[str, int]) -> Question:
    texts, count = _texts(question), len(question.arguments)
    for name, at, match in reversed(list(_numbers(question))):
        if sizes.get(name, int(match[2])) != int(match[2]):
            texts[at] = f"{texts[at][: match.start(2)]}{sizes[name]}{texts[at][match.end(2) :]}"
    contents = (each.encode("latin-1") for each in texts[count:])
    files = tuple(zip(dict(question.files), contents, strict=True))
    return replace(question, ranks=ranks, arguments=tuple(texts[:count]), files=files)


def _rows(names: Sequence[str], length: int) -> Iterator[tuple[str, ...]]:
    return (tuple(names[at : at + length]) for at in range(len(names) - length + 1))


def process_grid(question: Question) -> tuple[str, ...]:
    """Name up to three numbers in a row that multiply to the rank count, as `--px 4 --py 2` do."""
    sizes = sizes_of(question)
    rows = (row for length in (3, 2, 1) for row in _rows(list(sizes), length))
    grids = [row for row in rows if math.prod(sizes[name] for name in row) == question.ranks]
    # A 1 beside them is a side only if it is named like them.
    return max(grids, key=lambda row: len(set(map(len, row))) == 1, default=())


def tiled_sizes(question: Question) -> dict[str, str]:
    """Name numbers in a row that the process grid may divide among the ranks, with their sides."""
    sizes, grid = sizes_of(question), process_grid(question)
    others = [name for name in sizes if name not in grid and sizes[name] > SMALL]
    rows = (dict(zip(row, grid, strict=True)) for row in _rows(others, len(grid)) if len(grid) > 1)
    return next((e for e in rows if all(sizes[n] % sizes[side] == 0 for n, side in e.items())), {})


def is_scale_model(run: Question, question: Question) -> bool:
    """Whether each rank of the run has the share of the problem that it has in the question."""
    own, asked, tiled = sizes_of(run), sizes_of(question), tiled_sizes(question)
    return bool(tiled) and all(
        own.get(name, 0) * asked[side] == asked[name] * own.get(side, 1)
        for name, side in tiled.items()
    )


def implicit_scale_model(
    question: Question, sides: Collection[str], dimensions: int
) -> Question | None:
    """Shrink the process grid that a program would choose, and the problem's `sides` alike.

    Each rank then keeps its share. The grid keeps its proportions, and two ranks along each side.
    """
    grid, sizes = grid_sides(question.ranks, dimensions), sizes_of(question)
    common = math.gcd(*grid)
    scale = Fraction(2 if common == min(grid) else 1, common)
    smaller = tuple(int(each * scale) for each in grid)
    shrunk = {name: sizes[name] * scale for name in sides}
    if not (
        shrunk and scale < 1 and all(each.is_integer() for each in map(float, shrunk.values()))
    ):
        return None
    model = resized(question, math.prod(smaller), {name: int(e) for name, e in shrunk.items()})
    return model if grid_sides(model.ranks, dimensions) == smaller else None


def is_implicit_scale_model(run: Question, question: Question, dimensions: int) -> bool:
    sides = dict(sizes_of(question).items() - sizes_of(run).items())
    model = implicit_scale_model(question, sides, dimensions) if dimensions else None
    return model is not None and model.case == run.case


def nearest_to(question: Question, runs: Sequence[Question]) -> list[Question]:
    """Select the runs that have the most of the question's numbers, the process grid aside."""
    asked = [each for each in sizes_of(question).items() if each[0] not in process_grid(question)]
    shared = [len(sizes_of(each).items() & asked) for each in runs]
    return [run for run, count in zip(runs, shared, strict=True) if count == max(shared)]


def influential(
    observed: Iterable[tuple[Question, Seen]], differ: Callable[[Seen, Seen], bool] = operator.ne
) -> set[frozenset[str]]:
    """Name the smallest sets of numbers whose change, on the same ranks, changed what was seen."""
    changes = {
        frozenset(name for name, _ in sizes_of(a).items() - sizes_of(b).items())
        for (a, first), (b, second) in itertools.combinations(observed, 2)
        if a.ranks == b.ranks and differ(first, second)
    }
    return {each for each in changes if not any(other < each for other in changes)}
