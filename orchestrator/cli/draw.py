"""Draws a view's tables and charts on a terminal, or as plain text."""

import math
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from orchestrator.model.phrases import figure
from orchestrator.model.terminal import printable
from orchestrator.model.view import Block, Cell, Code, Note, Scatter, Table

PIPED_WIDTH = 160
CHART_COLUMNS = 60
CHART_ROWS = 10


def draw(blocks: Iterable[Block]) -> None:
    width = None if sys.stdout.isatty() else PIPED_WIDTH
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    for block in blocks:
        if isinstance(block, Note):
            console.print(printable(block.text), soft_wrap=True)
        elif isinstance(block, Code):
            console.print(f"\n{printable(block.title)}", style="bold")
            console.print(printable(block.text), soft_wrap=True)
        elif isinstance(block, Scatter) and not block.lengthy:
            _titled(console, block.title, _scatter(block))
        elif isinstance(block, Table) and not block.lengthy:
            _titled(console, block.title, _table(block))
            if block.caption:
                console.print(printable(block.caption), style="dim", soft_wrap=True)


def _titled(console: Console, title: str, drawing: RichTable | Text) -> None:
    console.print(f"\n{printable(title)}", style="bold")
    with console.capture() as captured:
        console.print(drawing)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _table(table: Table) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="")
    for index, name in enumerate(table.columns):
        numeric = not any(isinstance(row[index], str) for row in table.rows)
        justify = "right" if numeric else "left"
        drawn.add_column(Text(printable(name)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows:
        drawn.add_row(*(Text(_cell(cell)) for cell in row))
    return drawn


def _cell(cell: Cell) -> str:
    if isinstance(cell, float):
        return figure(cell)
    return "" if cell is None else printable(str(cell))


def _scatter(chart: Scatter) -> Text:
    xs = [point.x for point in chart.points]
    ys = [point.y for point in chart.points]
    columns = _logarithmic(xs) if chart.logarithmic_x else _spread(xs, CHART_COLUMNS - 1)
    grid = [[" "] * CHART_COLUMNS for _ in range(CHART_ROWS)]
    for point, column, row in zip(chart.points, columns, _spread(ys, CHART_ROWS - 1), strict=True):
        if grid[row][column] != "#":
            grid[row][column] = "#" if point.marked else "o"
    labels = {0: f"{min(ys):.3g}", CHART_ROWS - 1: f"{max(ys):.3g}"}
    lines = [f"{labels.get(row, ''):>8} |{''.join(grid[row])}" for row in range(CHART_ROWS)]
    left, right = f"{min(xs):.2g}", f"{max(xs):.2g}"
    axis = f"{left}{chart.x_label.center(CHART_COLUMNS - len(left) - len(right))}{right}"
    return Text(
        "\n".join(
            [chart.y_label, *lines[::-1], f"{'+':>10}{'-' * CHART_COLUMNS}", f"{'':10}{axis}"]
        )
    )


def _spread(values: Sequence[float], last: int) -> list[int]:
    low, high = min(values, default=0), max(values, default=0)
    return [round((value - low) / (high - low) * last) if high > low else 0 for value in values]


def _logarithmic(values: Sequence[float]) -> list[int]:
    margin = 6
    inner = [math.log(value) for value in values if 0 < value < math.inf]
    places = iter(_spread(inner, CHART_COLUMNS - 1 - 2 * margin))
    return [
        0 if value <= 0 else next(places) + margin if value < math.inf else CHART_COLUMNS - 1
        for value in values
    ]
