"""How many bytes rows take, and the dropping of old runs' trials.

Sizes are worked out from the rows, because a database keeps its files at their largest and fills
the gaps later.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Engine,
    LargeBinary,
    Table,
    Text,
    cast,
    func,
    literal,
    select,
)

from orchestrator.model.codec import encode
from orchestrator.store.queries import number_of
from orchestrator.store.schema import metadata, runs, trials

ROW_BYTES, INDEX_ENTRY_BYTES = 32, 16
SLACK = 1.25
"""Pages are not full."""


def database_bytes(engine: Engine) -> tuple[int, dict[int, int]]:
    """Return what no `gc` frees, and what each run's trials take, by the run's number."""
    others = (table for table in metadata.sorted_tables if table is not trials)
    by_run = select(trials.c.run, _bytes_of(trials)).group_by(trials.c.run)
    with engine.connect() as connection:
        lasting = sum(connection.scalar(select(_bytes_of(t)).select_from(t)) or 0 for t in others)
        of_trials = {run: round(SLACK * float(size)) for run, size in connection.execute(by_run)}
    return round(SLACK * float(lasting)), of_trials


def drop_trials(engine: Engine, run_id: str) -> None:
    """One trial of each machine stays, without its commands, to say where the run was."""
    ours = trials.c.run == number_of(run_id)
    with engine.begin() as connection:
        connection.execute(
            runs.update().where(runs.c.id == run_id).values(purged=True, thinned=True)
        )
        witnesses = [
            connection.scalar(select(trials.c.key).where(ours, trials.c.machine == each).limit(1))
            for each in connection.scalars(select(trials.c.machine).where(ours).distinct()).all()
        ]
        connection.execute(trials.delete().where(ours, trials.c.key.not_in(witnesses)))
        connection.execute(trials.update().where(ours).values(executions=encode([]), artifacts=""))


def _bytes_of(table: Table) -> ColumnElement[int]:
    indexes = [table.primary_key.columns, *(index.columns for index in table.indexes)]
    row = ROW_BYTES + _width(table.c)
    return func.sum(sum((INDEX_ENTRY_BYTES + _width(each) for each in indexes), row))


def _width(columns: Iterable[Column[Any]]) -> ColumnElement[int]:
    widths = (
        func.coalesce(func.length(each), 0) + 1 if isinstance(each.type, Text | LargeBinary) else 6
        for each in columns
    )
    total: ColumnElement[int] = cast(literal(0), BigInteger)
    for width in widths:
        total += width
    return total
