"""A scatter plot, such as speed against error: its points, its limits, and the one to choose."""

import math
from collections.abc import Iterator, Sequence

from orchestrator.dashboard.drawing.chart import (
    HEIGHT,
    POINT,
    TICKS,
    TOLD,
    Chart,
    KeyEntry,
    Spec,
    can_place,
    category,
    coloured,
    in_common,
    layered,
    point_tip,
    quantity,
    unplaced,
)
from orchestrator.dashboard.drawing.text import number, told_apart
from orchestrator.dashboard.tones import tone, tones_of
from orchestrator.model.view import Point, Scatter

MAX_TAGGED = 9
MAX_TAG_LENGTH = 4
TAG_WIDTH, TAG_HEIGHT = 0.055, 0.075
"""The room that one character needs, as shares of the points' extent on a phone."""
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")


def scatter_chart(chart: Scatter, kind: str) -> Chart:
    def is_drawn(point: Point) -> bool:
        return can_place(point.y) and (point.x >= 0 if chart.logarithmic_x else can_place(point.x))

    points = sorted(filter(is_drawn, chart.points), key=lambda point: point.marked)
    values = [*(point.x for point in points), *filter(None, [chart.limit, chart.noise])]
    places, x = values, quantity("x", chart.x_label)
    if chart.logarithmic_x:
        places, x = _with_ends(values, chart.x_label)
    place_of = dict(zip(values, places, strict=True))
    axes = {"x": x, "y": quantity("y", chart.y_label)}
    axes["y"]["scale"]["padding"] = 24
    best = max((e for e in points if e.label == chart.best), key=lambda e: e.y, default=None)
    named = [*filter(None, [best]), *(e for e in reversed(points) if e.marked and e is not best)]
    tags = _tags(named[:MAX_TAGGED])
    clear = _clear_of_each_other(tags, points, place_of)

    has_outcomes = any(each.outcome for each in points)
    rows = [
        {
            "x": place_of[each.x],
            "y": each.y,
            "marked": each.marked,
            "group": each.outcome or (chart.marked_label if each.marked else "others"),
            "tag": clear.get(each, ""),
            "is_best": each is best,
            "tip": point_tip(chart, each),
        }
        for each in points
    ]
    groups = {str(row["group"]) for row in rows}
    if has_outcomes:
        names = [
            each for each in {**tones_of(kind), **dict.fromkeys(sorted(groups))} if each in groups
        ]
        tones = [tone(each, kind) for each in names]
    else:
        names, tones = ["others", chart.marked_label], ["blue", "orange"]
    colour, shape = coloured(names, tones=tones), category("group", names)
    shape["scale"]["range"] = _SHAPES
    if not (has_outcomes or any(each.marked for each in points)):
        colour["legend"] = shape["legend"] = None

    def only(flag: str, mark: Spec, **more: Spec) -> Spec:
        filtered = {"transform": [{"filter": f"datum.{flag}"}], "encoding": {**axes, **more}}
        return {**filtered, "mark": {**mark, "aria": False}}

    spec = layered(
        rows,
        *_limits(chart, place_of, x),
        only("marked", {"type": "line", "interpolate": "step-after", "color": "tone:grey"}),
        {
            "mark": {**POINT, "size": 80},
            "encoding": {**axes, **TOLD, "color": colour, "shape": shape},
        },
        only("is_best", {"type": "point", "size": 330, "color": "tone:text"}),
        only("tag", {"type": "text", "dy": -17, "color": "tone:text"}, text={"field": "tag"}),
    )
    keyed = {point: tag for point, tag in tags.items() if tag != point.label}
    shared, short = told_apart(each.label for each in keyed)
    captions = [
        f"The line: {chart.marked_label}." * (has_outcomes and sum(e.marked for e in points) > 1),
        in_common(shared),
        unplaced([point_tip(chart, each) for each in chart.points if not is_drawn(each)]),
    ]
    key = [KeyEntry(tag, short[point.label], point) for point, tag in keyed.items()]
    return Chart(chart.title, spec, " ".join(filter(None, captions)), key, chart.best)


def _tags(points: Sequence[Point]) -> dict[Point, str]:
    """Give each its label if that is short, and otherwise a number."""
    is_short = all(len(each.label) <= MAX_TAG_LENGTH for each in points)
    return {each: each.label if is_short else str(n) for n, each in enumerate(points, 1)}


def _clear_of_each_other(
    tags: dict[Point, str], points: Sequence[Point], place_of: dict[float, float]
) -> dict[Point, str]:
    """Keep the tags that overprint no earlier one."""
    width = max(place_of.values(), default=0) - min(place_of.values(), default=0)
    height = max((e.y for e in points), default=0) - min((e.y for e in points), default=0)
    kept: dict[Point, str] = {}
    for point, tag in tags.items():
        if all(
            abs(place_of[point.x] - place_of[other.x]) > TAG_WIDTH * max(len(tag), len(its)) * width
            or abs(point.y - other.y) > TAG_HEIGHT * height
            for other, its in kept.items()
        ):
            kept[point] = tag
    return kept


def _limits(chart: Scatter, place_of: dict[float, float], x: Spec) -> Iterator[Spec]:
    """Shade the noise and rule the tolerance. One is named below, and the other above."""
    middle = (min(place_of.values(), default=0) + max(place_of.values(), default=0)) / 2

    def at(value: float, mark: Spec, /, **more: Spec) -> Spec:
        data = {"values": [{"x": place_of[value]}]}
        return {"data": data, "mark": {**mark, "aria": False}, "encoding": {"x": x, **more}}

    if noise := chart.noise:
        yield at(noise, {"type": "rect", "color": "tone:grey", "opacity": 0.12}, x2={"value": 0})
        label = {"type": "text", "text": f"rounding noise, to {noise:.2g}", "align": "left"}
        yield at(noise, {**label, "y": HEIGHT - 8}, x={"value": 4})
    if limit := chart.limit:
        yield at(limit, {"type": "rule", "strokeDash": [5, 3], "color": "tone:text"})
        label = {"type": "text", "text": f"tolerance {number(limit)}"}
        yield at(
            limit, {**label, "y": -6, "align": "left" if place_of[limit] < middle else "right"}
        )


def _with_ends(values: Sequence[float], title: str) -> tuple[list[float], Spec]:
    """Place values on a logarithmic axis that has room at its ends for zero and infinity."""
    inner = [math.log10(each) for each in values if 0 < each < math.inf] or [0]
    low, high = math.floor(min(inner)), math.ceil(max(inner))
    step = max(math.ceil((high - low) / TICKS), 1)
    ticks = list(range(low, high + step, step))
    ends = {0: low - step, math.inf: ticks[-1] + step}
    ticks = sorted([*ticks, *(place for end, place in ends.items() if end in values)])
    label = (
        f"datum.value == {ends[0]} ? '0' : datum.value == {ends[math.inf]} ? 'Infinity'"
        " : '1e' + datum.value"
    )
    axis = quantity("x", title) | {"axis": {"values": ticks, "labelExpr": label}}
    axis["scale"] = {"domain": [ticks[0] - step / 3, ticks[-1] + step / 3], "nice": False}
    return [ends[each] if each in ends else math.log10(each) for each in values], axis
