"""Picks and orders a run's results. Each condition and each order is served by an index."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Engine, Select, Table, case, func, select

from orchestrator.model.result import Parameter
from orchestrator.model.run import RunState, Status
from orchestrator.store.dialects import is_among
from orchestrator.store.queries import find_run, result_numbers
from orchestrator.store.schema import from_bits, index_key, measurements, parameter_index, results

CONTAINS = "~"
_AMONG = "in"
COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}


class Group(StrEnum):
    RESULT = "result"
    OUTCOME = "outcome"
    VERDICTS = "verdicts"
    PARAMETERS = "parameters"
    METRICS = "metrics"


@dataclass(frozen=True)
class Column:
    group: Group
    name: str = ""
    """Those with none are in the results' own table."""


@dataclass(frozen=True)
class Condition:
    column: Column | None
    """With none, the text is looked for in every parameter and finding."""
    comparison: str
    value: Any


@dataclass(frozen=True)
class Selection:
    conditions: Sequence[Condition] = ()
    order: Column = Column(Group.RESULT)
    descending: bool = False


def some_matches(
    engine: Engine, run: RunState, conditions: Sequence[Condition], most: int
) -> list[int]:
    """Return whichever matching results the database finds first."""
    with engine.connect() as connection:
        return list(connection.scalars(_meeting(connection, run, conditions).limit(most)))


def count_outcomes(
    engine: Engine, run: RunState, conditions: Sequence[Condition], most: int
) -> dict[str, int] | None:
    """Count the matching results by outcome, unless they are more than `most`."""
    if len(found := some_matches(engine, run, conditions, most + 1)) > most:
        return None
    with engine.connect() as connection:
        ours = results.c.run == run.number, is_among(connection, results.c.number, found)
        query = select(results.c.outcome, func.count()).where(*ours).group_by(results.c.outcome)
        return dict(connection.execute(query).all())


def column_names(engine: Engine, run: RunState, group: Group) -> list[str]:
    """List all the run's parameters or metrics, by one step along the index for each."""
    name = parameter_index.c.name if group == Group.PARAMETERS else measurements.c.metric
    ours = select(name).where(name.table.c.run == run.number).order_by(name).limit(1)
    names = select(ours.scalar_subquery().label("name")).cte(recursive=True)
    following = ours.where(name > names.c.name).scalar_subquery()
    names = names.union_all(select(following).where(names.c.name.is_not(None)))
    with engine.connect() as connection:
        return list(connection.scalars(select(names).where(names.c.name.is_not(None))))


def first_values(engine: Engine, run: RunState, parameter: Column, most: int) -> list[str]:
    keys = _keys(parameter)
    query = _rows(run, parameter).with_only_columns(*keys).distinct().order_by(*keys).limit(most)
    with engine.connect() as connection:
        return [text for _, text in connection.execute(query)]


def has_value(engine: Engine, run: RunState, column: Column, text: str) -> bool:
    return bool(some_matches(engine, run, [Condition(column, "=", text)], 1))


def among(numbers: Iterable[int]) -> Condition:
    return Condition(Column(Group.RESULT), _AMONG, tuple(numbers))


def pick(
    engine: Engine, run: RunState, selection: Selection, offset: int, limit: int | None
) -> Sequence[int]:
    """Return a page of results' numbers. Those that lack the column to order by come last."""
    conditions, order = selection.conditions, selection.order
    if order.group == Group.RESULT and not conditions:
        numbers = result_numbers(engine, run)
        return (
            list(numbers[::-1][offset:][:limit])
            if selection.descending
            else numbers[offset:][:limit]
        )
    with engine.connect() as connection:
        if order.group == Group.RESULT:
            ranked = _meeting(connection, run, conditions)
            keys = list(ranked.selected_columns)
        else:
            ranked = _narrowed(connection, run, order, conditions)
            keys = [*_keys(order), *ranked.selected_columns]

        def walk(descending: bool, skipped: int, most: int | None) -> list[int]:
            query = ranked.order_by(*(key.desc() if descending else key for key in keys))
            return list(connection.scalars(query.offset(skipped).limit(most)))

        if (
            limit
            and run.status == Status.COMPLETE
            and not conditions
            and offset > run.result_count / 2
        ):
            left = max(0, _count_having(engine, run.id, order) - offset)
            found = walk(not selection.descending, max(0, left - limit), min(left, limit))[::-1]
        else:
            found = walk(selection.descending, offset, limit)
        if len(found) == limit or order.group in (Group.RESULT, Group.OUTCOME):
            return found
        having = _having(run, order)
        others = _meeting(connection, run, conditions)
        number = others.selected_columns[0]
        others = others.where(~having.where(having.selected_columns[0] == number).exists())
        skipped = 0 if found or not offset else offset - _count(connection, ranked)
        query = others.order_by(number).offset(skipped).limit(limit and limit - len(found))
        return [*found, *connection.scalars(query)]


@functools.lru_cache(maxsize=256)
def _count_having(engine: Engine, run_id: str, column: Column) -> int:
    """Count a complete run's results that have a column, to reach a late page from the end."""
    run = find_run(engine, run_id)
    with engine.connect() as connection:
        return _count(connection, _having(run, column))


def _count(connection: Connection, query: Select[Any]) -> int:
    return connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()


def _keys(column: Column) -> Sequence[ColumnElement[Any]]:
    return {
        Group.RESULT: [results.c.number],
        Group.OUTCOME: [results.c.outcome],
        Group.VERDICTS: [results.c.verdicts],
        Group.PARAMETERS: [parameter_index.c.number, parameter_index.c.text],
        Group.METRICS: [measurements.c.value],
    }[column.group]


def _having(run: RunState, column: Column) -> Select[Any]:
    """Select the results that have a value there. NaN is none, since it has no order."""
    is_ordered = [measurements.c.value <= math.inf] * (column.group == Group.METRICS)
    return _rows(run, column).where(*is_ordered)


def _rows(run: RunState, column: Column) -> Select[Any]:
    def rows(table: Table, number: str) -> Select[Any]:
        return select(table.c[number]).where(table.c.run == run.number).correlate_except(table)

    if column.group == Group.PARAMETERS:
        return rows(parameter_index, "result").where(parameter_index.c.name == column.name)
    if column.group == Group.METRICS:
        return rows(measurements, "result").where(measurements.c.metric == column.name)
    return rows(results, "number")


def _meeting(connection: Connection, run: RunState, conditions: Sequence[Condition]) -> Select[Any]:
    first = next((each.column for each in conditions if not _is_about_nan(each)), None)
    column = first or Column(Group.RESULT)
    return select(_narrowed(connection, run, column, conditions).subquery().c[0])


def _narrowed(
    connection: Connection, run: RunState, column: Column, conditions: Sequence[Condition]
) -> Select[Any]:
    """Select the matching results that have this column, from that column's own index."""
    query = _having(run, column)
    number = query.selected_columns[0]
    are_few = any(each.comparison == _AMONG for each in conditions)
    is_nan = measurements.c.value.is_(None) | (measurements.c.value > math.inf)
    for each in conditions:
        if _is_about_nan(each):
            valued = _rows(run, each.column or column).where(
                is_nan if each.comparison == "=" else ~is_nan
            )
            query = query.where(number.in_(valued))
        elif each.comparison == _AMONG:
            query = query.where(is_among(connection, number, each.value))
        elif (other := each.column or Column(Group.RESULT)) == column or not (
            other.name or column.name
        ):
            query = query.where(_test(connection, run, each))
        else:
            met = _having(run, other).where(_test(connection, run, each))
            # Few results are each looked up, whatever the planner expects of the condition.
            looked_up = met.where(met.selected_columns[0] == number).scalar_subquery().is_not(None)
            query = query.where(looked_up if are_few else number.in_(met))
    return query


def _is_about_nan(condition: Condition) -> bool:
    return isinstance(condition.value, float) and math.isnan(condition.value)


def _test(connection: Connection, run: RunState, condition: Condition) -> ColumnElement[bool]:
    column, value = condition.column, condition.value
    if column is None:
        texts = results.c.parameters + results.c.findings + results.c.outcome
        return _contains(texts, value.replace("\\", "\\\\").replace('"', '\\"'))
    if condition.comparison == CONTAINS:
        return _contains(_keys(column)[-1], value)
    compare: Callable[[Any, Any], ColumnElement[bool]] = COMPARISONS[condition.comparison]
    if column.group != Group.PARAMETERS:
        return compare(_keys(column)[0], value)
    size, spelling = _keys(column)
    number, text = index_key(value)
    is_exact = (size == number) & (spelling == text)
    if condition.comparison in ("=", "!="):
        # 12.10 is not 12.1 where both occur, but 1e3 finds 1000, and CG finds cg.
        is_alike = size == number if number < math.inf else func.lower(spelling) == func.lower(text)
        is_equal = (
            is_exact
            if connection.scalar(_having(run, column).where(is_exact).limit(1))
            else is_alike
        )
        return is_equal if condition.comparison == "=" else ~is_equal
    return compare(size, number) & (size < math.inf)


def _contains(text: ColumnElement[str], part: str) -> ColumnElement[bool]:
    """Search text, in a `case`, or Postgres would expect no match and sort a whole run."""
    return case((text.icontains(part, autoescape=True), 1), else_=0) > 0


def readings(
    engine: Engine, run: RunState, numbers: Sequence[int], metric: str
) -> list[tuple[int, dict[str, Parameter], float]]:
    """Return the number, parameters and value of each of these results that has the metric."""
    of_result = (measurements.c.run == results.c.run) & (measurements.c.result == results.c.number)
    query = select(results.c.number, results.c.parameters, measurements.c.bits).join(
        measurements, of_result
    )
    with engine.connect() as connection:
        wanted = results.c.run == run.number, is_among(connection, results.c.number, numbers)
        rows = connection.execute(query.where(*wanted, measurements.c.metric == metric)).all()
    return sorted(
        (n, msgspec.json.decode(text), from_bits(bits[:8], False).value) for n, text, bits in rows
    )
