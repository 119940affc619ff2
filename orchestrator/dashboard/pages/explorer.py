"""Any metric against any parameter, over the results that the filters leave."""

import random

from orchestrator.dashboard.drawing.results import Dot, Plot
from orchestrator.dashboard.filters import bad_filter
from orchestrator.dashboard.pages.table import MAX_COUNTED, ResultTable
from orchestrator.model.result import text_of
from orchestrator.model.run import RunState
from orchestrator.model.view import Explorer
from orchestrator.store import selection
from orchestrator.store.database import Store
from orchestrator.store.queries import result_numbers
from orchestrator.store.selection import Column, Group

MIN_POINTS, MAX_POINTS = 20, 500
MAX_COLOURS = 8
NO_COLOUR = "-"


def explore(store: Store, run: RunState, table: ResultTable, axes: Explorer, colour: str) -> Plot:
    x = axes.parameter or next(iter(table.parameters), "")
    y = axes.metric or next(iter(table.metrics), "")
    named = {"x": Column(Group.PARAMETERS, x), "y": Column(Group.METRICS, y)}
    if colour not in ("", NO_COLOUR):
        named["colour"] = Column(Group.PARAMETERS, colour)
    for name, column in named.items():
        if column.name not in (table.metrics if name == "y" else table.parameters):
            raise bad_filter(name, f"`{column.name}` is none of the run's {column.group}")

    draw, numbers = random.Random(0), table.found
    if not table.is_whole:
        anywhere = selection.among(draw.sample(result_numbers(store, run), MAX_COUNTED))
        spread = selection.some_matches(
            store, run, [anywhere, *table.chosen.conditions], MAX_COUNTED
        )
        numbers = spread if len(spread) >= MIN_POINTS else numbers
    sample = sorted(draw.sample(numbers, min(MAX_POINTS, len(numbers))))
    readings = selection.readings(store, run, sample, y)
    values = {name: {given.get(name) for _, given, _ in readings} for name in table.parameters}
    few = (name for name in values if name != x and 1 < len(values[name]) <= MAX_COLOURS)
    colour = colour or next(few, NO_COLOUR)
    points = [
        Dot(number, given[x], value, text_of(given.get(colour, "")))
        for number, given, value in readings
        if x in given
    ]
    return Plot(x, y, colour, points, len(table.found) > len(sample))
