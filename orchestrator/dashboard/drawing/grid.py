"""A grid's squares, laid out and coloured."""

import math
from dataclasses import dataclass

from orchestrator.dashboard.drawing.text import number, told_apart
from orchestrator.dashboard.tones import tone
from orchestrator.model.view import Grid, Square


@dataclass(frozen=True)
class Tile:
    text: str
    meaning: str
    tone: str
    depth: float
    """From 0 to 1."""
    result: int | None


@dataclass(frozen=True)
class Tiling:
    columns: list[str]
    rows: dict[str, dict[str, Tile]]
    key: dict[str, str]
    """The tone of each word."""
    caption: str


def tiling(grid: Grid, kind: str) -> Tiling:
    values = [each.value for each in grid.squares]
    figures = {each for each in values if isinstance(each, float | int) and math.isfinite(each)}
    centre = min(figures, default=0) if grid.centre is None else grid.centre
    reach = max((abs(each - centre) for each in figures), default=0) or 1

    def tile(square: Square) -> Tile:
        value = square.value
        if isinstance(value, str):
            return Tile(square.text or value, value, tone(value, kind), 0.6, square.result)
        meaning = "" if value is None else f"{grid.value_label} {number(value)}"
        offset = (value or 0) - centre if value in figures else 0
        return Tile(
            square.text or number(value),
            meaning,
            "orange" if offset < 0 else "blue",
            abs(offset) / reach,
            square.result,
        )

    in_rows, row_names = told_apart(each.row for each in grid.squares)
    in_columns, columns = told_apart(each.column for each in grid.squares)
    rows: dict[str, dict[str, Tile]] = {}
    for square in grid.squares:
        rows.setdefault(row_names[square.row], {})[columns[square.column]] = tile(square)
    key = {word: tone(word, kind) for word in values if isinstance(word, str)}
    shared = (
        f"In the {n}, the dots stand for `{w}`."
        for n, w in (("rows", in_rows), ("columns", in_columns))
        if w
    )
    return Tiling(list(columns.values()), rows, key, " ".join([grid.caption, *shared]))
