"""A summary as things to draw. Kinds make them, and whatever shows a run draws them.

Pages draw all of them. A terminal draws notes, code, and the scatter plots and tables that are not
lengthy, so what a reader must know goes in one of those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Cell = str | int | float | None


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    lengthy: bool = False
    """Too long for a terminal, so only pages show it, with a box to search it."""
    excerpt: bool = False
    """The first few results. A page has a table of them all instead."""
    headline: bool = False
    """It holds the answer, so a page shows it first."""


@dataclass(frozen=True)
class Code:
    """Text whose layout matters, such as a formula or a patch."""

    title: str
    text: str


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str
    marked: bool = False
    outcome: str = ""
    result: int | None = None
    remark: str = ""


@dataclass(frozen=True)
class Scatter:
    """On a logarithmic axis, zero and infinity each get a place of their own at the ends."""

    title: str
    x_label: str
    y_label: str
    points: Sequence[Point]
    logarithmic_x: bool = False
    marked_label: str = "marked"
    best: str = ""
    """The label of the point to choose."""
    limit: float | None = None
    noise: float | None = None
    """Along x: the tolerance, and how far rounding alone reaches."""
    lengthy: bool = False
    """Only pages show it."""


@dataclass(frozen=True)
class Lines:
    """A line through the points of each label."""

    title: str
    x_label: str
    y_label: str
    points: Sequence[Point]
    logarithmic_x: bool = False
    logarithmic_y: bool = False


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    group: str = ""


@dataclass(frozen=True)
class Bars:
    """The groups of one label stand side by side, or end to end if they are parts of a whole."""

    title: str
    value_label: str
    bars: Sequence[Bar]
    stacked: bool = False


@dataclass(frozen=True)
class Square:
    row: str
    column: str
    value: float | str | None
    """A number sets the depth of one colour; a word picks a colour of its own."""
    text: str = ""
    result: int | None = None


@dataclass(frozen=True)
class Grid:
    title: str
    value_label: str
    squares: Sequence[Square]
    caption: str = ""
    centre: float | None = None
    """The number that has no colour. Those below it get another than those above."""


@dataclass(frozen=True)
class Remark:
    line: int
    text: str
    weight: float = 1.0
    """From 0 to 1: how strongly the line is tinted."""


@dataclass(frozen=True)
class Listing:
    """Remarks on one of the files that `Kind.sources` names."""

    path: str
    remarks: Sequence[Remark]
    title: str = ""


@dataclass(frozen=True)
class Explorer:
    """A chart of the run's results, whose reader may choose another parameter or metric."""

    parameter: str
    metric: str


Block = Note | Table | Code | Scatter | Lines | Bars | Grid | Listing | Explorer


def describe(parameters: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items())
