"""The parts that every Vega-Lite specification here is put together from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.dashboard.drawing.text import number
from orchestrator.model.view import Lines, Point, Scatter

Spec = dict[str, Any]

HEIGHT = 280
TICKS = 6
POINT = {"type": "point", "filled": True, "size": 55, "opacity": 0.9}
TOLD = {"tooltip": {"field": "tip"}, "description": {"field": "tip"}}
"""Each row of data has a `tip`, for the pointer and for screen readers."""
LINKED = {**TOLD, "href": {"field": "link"}}


@dataclass(frozen=True)
class KeyEntry:
    """A point whose name is too long to stand beside it."""

    tag: str
    name: str
    point: Point


@dataclass(frozen=True)
class Chart:
    title: str
    spec: Spec
    caption: str = ""
    key: Sequence[KeyEntry] = ()
    choice: str = ""
    """What to copy."""


def layered(rows: Sequence[Mapping[str, Any]], *layers: Spec, height: int = HEIGHT) -> Spec:
    return {"width": "container", "height": height, "data": {"values": rows}, "layer": layers}


def quantity(field: str, title: str, logarithmic: bool = False, zero: bool = False) -> Spec:
    scale: Spec = {"type": "log"} if logarithmic else {"zero": zero}
    scale |= {} if zero else {"padding": 10, "nice": False}
    axis = {"labelExpr": _SHORT_LABEL, "tickCount": 6, "labelOverlap": True, "labelSeparation": 8}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


_SHORT_LABEL = (
    "datum.value == 0 ? '0' : format(datum.value,"
    " abs(datum.value) >= 1e12 || abs(datum.value) < 1e-3 ? '.4~e' : ',.7~r')"
)


def category(field: str, names: Iterable[str], title: str | None = None) -> Spec:
    """Encode a field as categories, in the order given."""
    scale = {"domain": list(dict.fromkeys(names))}
    return {"field": field, "type": "nominal", "title": title, "scale": scale}


def coloured(names: Iterable[str], title: str | None = None, tones: Sequence[str] = ()) -> Spec:
    """Colour by the field `group`. The page's script turns tones into the theme's colours."""
    colour = category("group", names, title)
    if tones:
        colour["scale"]["range"] = [f"tone:{each}" for each in tones]
    return colour | ({} if any(colour["scale"]["domain"]) else {"legend": None})


def in_common(shared: str) -> str:
    """Write the caption for labels that have lost these words."""
    return f"The dots stand for `{shared}`." * bool(shared)


def point_tip(chart: Scatter | Lines, point: Point) -> str:
    place = f"{chart.x_label} {number(point.x)}, {chart.y_label} {number(point.y)}"
    return "\n".join(filter(None, [point.label, place, point.outcome, point.remark]))


def can_place(value: float, logarithmic: bool = False) -> bool:
    return math.isfinite(value) and (value > 0 or not logarithmic)


def unplaced(tips: Sequence[str]) -> str:
    """Write the caption for points that have no place on the axes."""
    more = f", and {len(tips) - 3:,} more" * (len(tips) > 3)
    return f"Not drawn: {'; '.join(tips[:3])}{more}." if tips else ""
