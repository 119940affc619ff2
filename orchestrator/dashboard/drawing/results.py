"""Charts whose points are stored results, and link to them."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from orchestrator.dashboard.drawing.chart import (
    LINKED,
    POINT,
    TOLD,
    Chart,
    Spec,
    can_place,
    category,
    coloured,
    layered,
    quantity,
    unplaced,
)
from orchestrator.dashboard.drawing.text import number, with_unit
from orchestrator.dashboard.tones import tone
from orchestrator.model.event import RESULT
from orchestrator.model.result import Parameter, text_of
from orchestrator.store.schema import index_key
from orchestrator.store.series import DatedValue, Entry

LOGARITHMIC_FROM = 100
"""The ratio of an axis's ends."""
SPARK_WIDTH, SPARK_HEIGHT = 140, 24

Locate = Callable[[str], str]


def history_chart(
    entries: Sequence[Entry],
    metric: str,
    unit: str,
    events: Sequence[Mapping[str, Any]],
    url: Locate,
) -> Chart:
    """Chart a series. A run with no finite value is marked along the top, with its outcome."""
    rows = [_history_row(entry, metric, url) for entry in entries]
    times = {entry.run: row["time"] for entry, row in zip(entries, rows, strict=True)}
    steps = [
        {
            "time": times[each["first_bad"]],
            "group": each["verdict"],
            "tip": f"event {each['event']}, {each['verdict']}: {each['message']}",
        }
        for each in events
        if each["metric"] in (metric, RESULT) and each["first_bad"] in times
    ]
    verdicts = list(dict.fromkeys(step["group"] for step in steps))
    x = _time_axis(entries[-1].created - entries[0].created)
    y = quantity("value", with_unit(metric, unit))
    told = LINKED if all(row["link"] for row in rows) else TOLD
    quiet = {"color": "tone:blue", "aria": False}
    layers: list[Spec] = [
        {"mark": {"type": "line", "strokeWidth": 1.5, **quiet}, "encoding": {"x": x, "y": y}},
        {
            "mark": {**POINT, "size": 40 if len(rows) < 100 else 14, "color": "tone:blue"},
            "encoding": {"x": x, "y": y, **told},
        },
        {
            "transform": [{"filter": "datum.instead"}],
            "mark": {"type": "text", "y": 0, "dy": -7, "color": "tone:orange", "fontWeight": 600},
            "encoding": {"x": x, "text": {"field": "instead"}, **told},
        },
    ]
    if steps:
        colour = coloured(verdicts, tones=[tone(each) for each in verdicts])
        rule = {"type": "rule", "strokeWidth": 2, "strokeDash": [5, 3]}
        encoding = {"x": x, "color": colour, **TOLD}
        layers.insert(0, {"data": {"values": steps}, "mark": rule, "encoding": encoding})
    if all(row["low"] is None for row in rows):
        return Chart(metric, layered(rows, *layers))
    band = {
        "mark": {"type": "area", "opacity": 0.16, **quiet},
        "encoding": {"x": x, "y": {**y, "field": "low"}, "y2": {"field": "high"}},
    }
    return Chart(metric, layered(rows, band, *layers), "The band is each run's 95% interval.")


def together_chart(
    lines: Sequence[Mapping[str, Any]], metric: str, unit: str, is_relative: bool, url: Locate
) -> Chart:
    """Chart several series: as they are, or each as a multiple of its start."""
    runs = url("/runs")
    rows, left_out = list[dict[str, Any]](), []
    for line in lines:
        values: list[DatedValue] = line["values"]
        start = statistics.median([each.value for each in values[: 1 + len(values) // 20]] or [0])
        if not values or (is_relative and not start):
            left_out.append(line["label"])
            continue
        rows += [
            {
                "time": round(each.created.timestamp() * 1000),
                "value": each.value / start if is_relative else each.value,
                "group": line["label"],
                "tip": f"{line['label']}\n{each.value:.6g}\n{each.created.date()}",
                "link": f"{runs}/{each.run}/results/{each.result}",
            }
            for each in values
        ]
    times = [each.created for line in lines for each in line["values"]]
    labels = [line["label"] for line in lines]
    title = f"{metric}, as a multiple of its start" if is_relative else with_unit(metric, unit)
    encoding = {
        "x": _time_axis(max(times) - min(times) if times else timedelta()),
        "y": quantity("value", title, _spans_orders([row["value"] for row in rows])),
        "color": coloured(labels),
    }
    points = {**POINT, "size": 40 if len(rows) < 100 * len(lines) else 10, "aria": False}
    spec = layered(
        rows,
        {"mark": {"type": "line", "strokeWidth": 1.5, "aria": False}, "encoding": encoding},
        {"mark": points, "encoding": {**encoding, **LINKED, "shape": category("group", labels)}},
        height=360,
    )
    method = "A series' start is the median of its first twentieth. " if is_relative else ""
    return Chart(metric, spec, method + unplaced(left_out))


def _time_axis(span: timedelta) -> Spec:
    finer = " %H:%M:%S" if span < timedelta(minutes=10) else " %H:%M" if span < timedelta(7) else ""
    axis = {"tickCount": 6, "grid": False, "format": f"%b %d{finer}", "labelSeparation": 16}
    return {
        "field": "time",
        "type": "temporal",
        "title": None,
        "axis": axis,
        "scale": {"padding": 14},
    }


def _history_row(entry: Entry, metric: str, url: Locate) -> dict[str, Any]:
    measured = entry.metrics.get(metric)
    value = measured.value if measured else math.nan
    ends = measured.interval if measured else None
    low, high = ends if ends and all(map(can_place, ends)) else (None, None)
    text = number(value) if measured else entry.outcome
    commit = f", commit {entry.commit[:10]}" if entry.commit else ""
    return {
        "time": round(entry.created.timestamp() * 1000),
        "value": value if can_place(value) else None,
        "low": low,
        "high": high,
        "instead": "" if can_place(value) else text if measured else "\N{MULTIPLICATION SIGN}",
        "tip": f"{text}\n{entry.created:%Y-%m-%d %H:%M} UTC{commit}",
        "link": url(f"/runs/{entry.run}/results/{entry.result}"),
    }


@dataclass(frozen=True)
class Dot:
    result: int
    x: Parameter
    y: float
    colour: str


@dataclass(frozen=True)
class Plot:
    x: str
    y: str
    colour: str
    points: list[Dot]
    is_sample: bool


def plot_chart(plot: Plot, run: str, unit: str, url: Locate) -> Chart:
    rows = [
        {
            "x": text_of(each.x),
            "y": each.y,
            "group": each.colour,
            "tip": f"result {each.result}: {plot.x} {text_of(each.x)}, {plot.y} {number(each.y)}",
            "link": url(f"/runs/{run}/results/{each.result}"),
        }
        for each in plot.points
    ]
    left_out = [
        str(row["tip"]) for row, e in zip(rows, plot.points, strict=True) if not can_place(e.y)
    ]
    rows = [row for row, each in zip(rows, plot.points, strict=True) if can_place(each.y)]
    keys = sorted({index_key(each.x) for each in plot.points})
    is_numeric = all(size < math.inf for size, _ in keys)
    heights = [each.y for each in plot.points if can_place(each.y)]
    x = category("x", (text for _, text in keys), plot.x) | {
        "axis": {"labelAngle": 0, "labelOverlap": True}
    }
    if is_numeric:
        x = quantity("x", plot.x, _spans_orders([size for size, _ in keys]))
        rows = [row | {"x": float(str(row["x"]))} for row in rows]
    y = quantity("y", with_unit(plot.y, unit), _spans_orders(heights))
    groups = sorted({each.colour for each in plot.points}, key=index_key)
    encoding = {"x": x, "y": y, "color": coloured(groups, plot.colour)}
    shape = category("group", groups, plot.colour) | ({} if any(groups) else {"legend": None})
    told = LINKED if all(row["link"] for row in rows) else TOLD
    layers: list[Spec] = [{"mark": POINT, "encoding": {**encoding, **told, "shape": shape}}]
    if is_numeric and len(keys) <= 50:
        line = {"type": "line", "opacity": 0.5, "aria": False}
        layers.insert(
            0, {"mark": line, "encoding": {**encoding, "y": {**y, "aggregate": "median"}}}
        )
    sampled = f"This is a sample of {len(plot.points):,} results. " if plot.is_sample else ""
    title = f"{plot.y} against {plot.x}"
    return Chart(
        title, layered(rows, *layers, height=300), f"{sampled}{unplaced(left_out)}".strip()
    )


def _spans_orders(values: Sequence[float]) -> bool:
    """Tell whether they spread over magnitudes, and do not just count up from 1."""
    ordered = sorted(values)
    if not ordered or ordered[0] <= 0:
        return False
    return (
        ordered[-1] >= LOGARITHMIC_FROM * ordered[0]
        and ordered[-1] >= 5 * ordered[len(ordered) // 2]
    )


def sparkline(values: Sequence[float]) -> str:
    """Return an SVG polyline's points. Its scale spans 10% at least, so noise looks small."""
    drawn = [each for each in values if can_place(each)]
    if len(drawn) < 2:
        return ""
    middle = min(drawn) / 2 + max(drawn) / 2
    reach = max(max(drawn) - middle, abs(middle) / 20) or 1
    step, half = SPARK_WIDTH / (len(drawn) - 1), SPARK_HEIGHT / 2
    return " ".join(
        f"{index * step:.0f},{half - (each - middle) / reach * (half - 2):.1f}"
        for index, each in enumerate(drawn)
    )
