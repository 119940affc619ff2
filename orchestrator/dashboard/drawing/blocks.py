"""The charts that kinds ask for."""

from orchestrator.dashboard.drawing.chart import (
    POINT,
    TICKS,
    TOLD,
    Chart,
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
from orchestrator.dashboard.drawing.scatter import scatter_chart
from orchestrator.dashboard.drawing.text import number, told_apart
from orchestrator.dashboard.tones import tone
from orchestrator.model.view import Bars, Lines, Point, Scatter

BAR_PIXELS = 16
_RAMP = ("blue", "teal", "yellow", "orange")
"""For parts of a whole, which kinds give from the best to the worst."""


def chart_of(block: Scatter | Lines | Bars, kind: str = "") -> Chart:
    match block:
        case Scatter():
            return scatter_chart(block, kind)
        case Lines():
            return _lines(block)
        case Bars():
            return _bars(block, kind)


def _lines(chart: Lines) -> Chart:
    def is_drawn(point: Point) -> bool:
        return can_place(point.x, chart.logarithmic_x) and can_place(point.y, chart.logarithmic_y)

    points = list(filter(is_drawn, chart.points))
    rows = [{"x": e.x, "y": e.y, "group": e.label, "tip": point_tip(chart, e)} for e in points]
    labels = [each.label for each in points]
    encoding = {
        "x": quantity("x", chart.x_label, chart.logarithmic_x),
        "y": quantity("y", chart.y_label, chart.logarithmic_y),
        "color": coloured(labels),
    }
    if len(places := sorted({each.x for each in points})) <= 2 * TICKS:
        encoding["x"]["axis"]["values"] = places
    spec = layered(
        rows,
        {"mark": {"type": "line", "aria": False}, "encoding": encoding},
        {"mark": POINT, "encoding": {**encoding, **TOLD, "shape": category("group", labels)}},
    )
    left_out = [point_tip(chart, each) for each in chart.points if not is_drawn(each)]
    return Chart(chart.title, spec, unplaced(left_out))


def _bars(chart: Bars, kind: str) -> Chart:
    shared, short = told_apart(bar.label for bar in chart.bars)
    rows = [
        {
            **vars(bar),
            "label": short[bar.label],
            "place": place,
            "text": number(bar.value),
            "tip": f"{bar.label}\n{bar.group or chart.value_label}: {number(bar.value)}",
            **({} if can_place(bar.value) else {"value": 0}),
        }
        for place, bar in enumerate(chart.bars)
    ]
    labels = list(short.values())
    groups = list(dict.fromkeys(bar.group for bar in chart.bars))
    tones = [tone(group, kind, unknown="") for group in groups]
    is_named = all(tones)
    if chart.stacked and not is_named and len(groups) <= len(_RAMP):
        tones, is_named = list(_RAMP), True
    is_paired = len(rows) > len(labels) and not chart.stacked
    places: Spec = {
        "y": category("label", labels),
        "x": quantity("value", chart.value_label, zero=True)
        | {"stack": "zero" if chart.stacked else None},
        **({"yOffset": category("group", groups)} if is_paired else {}),
    }
    colour = {
        "color": coloured(groups, tones=tones if is_named else ()),
        "order": {"field": "place"},
    }
    places["y"]["scale"]["paddingInner"] = 0.25
    if not chart.stacked and any(bar.value < 0 for bar in chart.bars):
        places["x"]["scale"]["padding"] = 50  # for the figures beside the bars
    if chart.stacked:
        places["x"]["scale"]["nice"] = False
    elif sum(bar.group == bar.label for bar in chart.bars) > len(rows) / 2:
        colour["color"]["legend"] = None
    layers: list[Spec] = [{"mark": "bar", "encoding": {**places, **colour, **TOLD}}]
    if not chart.stacked:
        beside = {
            "type": "text",
            "align": {"expr": "datum.value < 0 ? 'right' : 'left'"},
            "dx": {"expr": "datum.value < 0 ? -4 : 4"},
            "aria": False,
        }
        layers.append({"mark": beside, "encoding": {**places, "text": {"field": "text"}}})
    band = BAR_PIXELS * (len(groups) if is_paired else 1) + BAR_PIXELS // 2
    return Chart(chart.title, layered(rows, *layers, height=band * len(labels)), in_common(shared))
