"""A summary as things to draw. Kinds make them; whatever shows a run draws them."""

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


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str
    marked: bool = False


@dataclass(frozen=True)
class Scatter:
    """On a logarithmic axis, zero and infinity each get a place of their own at the ends."""

    title: str
    x_label: str
    y_label: str
    points: Sequence[Point]
    logarithmic_x: bool = False


Block = Note | Table | Scatter


def describe(parameters: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items())
