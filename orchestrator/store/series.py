"""One series, or a page of them, over the runs of its campaign."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from sqlalchemy import Engine, select

from orchestrator.model.result import Measurement, Parameter, Result
from orchestrator.model.run import RunState
from orchestrator.store import dialects
from orchestrator.store.queries import in_utc
from orchestrator.store.schema import IN_TIME, from_bits, measurements, results, runs


@dataclass(frozen=True)
class Entry:
    """What one run found."""

    run: str
    created: datetime
    commit: str | None
    result: int
    outcome: str
    node_type: str
    metrics: dict[str, Measurement] = field(default_factory=dict)


def entries_of(
    engine: Engine, series: Collection[str], most: int, until: datetime | None = None
) -> list[Entry]:
    """Return the newest entries of these series up to a time, oldest first."""
    about = (
        *runs.c["id", "created", "git_commit"],
        *results.c["number", "outcome", "node_type", "run"],
    )
    found = (
        select(*about)
        .join_from(results, runs, runs.c.number == results.c.run)
        .where(results.c.series.in_(series), *([runs.c.created <= until] if until else []))
        .order_by(*(each.desc() for each in IN_TIME))
        .limit(most)
        .subquery()
    )
    of_result = (measurements.c.run == found.c.run) & (measurements.c.result == found.c.number)
    query = (
        select(found, *measurements.c["metric", "bits", "has_interval"])
        .outerjoin(measurements, of_result)
        .order_by(found.c.created, found.c.run, measurements.c.metric)
    )
    entries: dict[str, Entry] = {}
    with engine.connect() as connection:
        for run, created, *rest, _, metric, bits, has_interval in connection.execute(query).all():
            if run not in entries:
                entries[run] = Entry(run, in_utc(created), *rest)
            if metric is not None:
                entries[run].metrics[metric] = from_bits(bits, has_interval)
    return list(entries.values())


@dataclass(frozen=True, slots=True)
class DatedValue:
    run: str
    created: datetime
    result: int
    value: float


@dataclass(frozen=True)
class Line:
    """One metric of one series."""

    series: str
    campaign: str
    node_type: str
    parameters: dict[str, Parameter]
    values: list[DatedValue]
    """The finite ones, oldest first."""


def time_lines(engine: Engine, series: Collection[str], metric: str, most: int) -> dict[str, Line]:
    of_result = (measurements.c.run == results.c.run) & (measurements.c.result == results.c.number)
    value = select(measurements.c.value).where(of_result, measurements.c.metric == metric)
    about = (results.c.series, runs.c.name, results.c.node_type, results.c.parameters)
    query = (
        select(*about, runs.c.id, runs.c.created, results.c.number, value.scalar_subquery())
        .join_from(results, runs, runs.c.number == results.c.run)
        .where(results.c.series.in_(series))
    )
    with engine.connect() as connection:
        rows = connection.execute(query.order_by(*IN_TIME)).all()
    lines: dict[str, Line] = {}
    for key, campaign, node_type, parameters, run, created, number, figure in rows:
        if key not in lines:
            lines[key] = Line(key, campaign, node_type, msgspec.json.decode(parameters), [])
        if figure is not None and math.isfinite(figure):
            lines[key].values.append(DatedValue(run, in_utc(created), number, figure))
    return {key: dataclasses.replace(e, values=e.values[-most:]) for key, e in lines.items()}


def entries_around(engine: Engine, series: str, run: RunState, each_way: int) -> list[Entry]:
    later = select(runs.c.created).where(runs.c.name == run.name, runs.c.created >= run.created)
    with engine.connect() as connection:
        times = connection.scalars(later.order_by(*IN_TIME).limit(each_way)).all()
    return entries_of(engine, [series], each_way + len(times), in_utc(times[-1]))


def on_any_node(engine: Engine, campaign: str, result: Result) -> set[str]:
    """Name a result's series on each type of node that its campaign has run on."""
    firsts = select(results.c.node_type).join_from(runs, results, results.c.run == runs.c.number)
    with engine.connect() as connection:
        query = firsts.where(runs.c.name == campaign, results.c.number == 1).distinct()
        node_types = {result.node_type, *connection.scalars(query)}
    return {dataclasses.replace(result, node_type=each).series(campaign) for each in node_types}


def result_in(engine: Engine, run: RunState, series: str) -> int | None:
    query = select(results.c.number).where(results.c.series == series, results.c.run == run.number)
    with engine.connect() as connection:
        return next(iter(connection.scalars(query.limit(1))), None)


def recent_values(
    engine: Engine, run: RunState, series: Collection[str], metric: str, most: int
) -> dict[str, list[float]]:
    """Return each series' values, oldest first, over the runs that end with this one."""
    earlier = select(runs.c.number).where(runs.c.name == run.name, runs.c.created <= run.created)
    recent = earlier.order_by(*(each.desc() for each in IN_TIME)).limit(most)
    bits = select(measurements.c.bits).where(
        measurements.c.run == results.c.run,
        measurements.c.result == results.c.number,
        measurements.c.metric == metric,
    )
    values = defaultdict(list)
    with engine.connect() as connection:
        numbers = connection.scalars(recent).all()[::-1]
        query = select(results.c.run, results.c.series, bits.scalar_subquery()).where(
            results.c.series.in_(series), dialects.is_among(connection, results.c.run, numbers)
        )
        places = {number: place for place, number in enumerate(numbers)}
        for _, key, stored in sorted(connection.execute(query), key=lambda row: places[row[0]]):
            if stored is not None:
                values[key].append(from_bits(stored[:8], has_interval=False).value)
    return values
