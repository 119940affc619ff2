"""What pages and notebooks read by: indexes, intervals and commits as columns, and views."""

import json
import struct
from collections.abc import Iterator
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

from orchestrator.store.schema import index_key, storable

revision = "0003"
down_revision = "0002"

_OF_RUN = "runs.id AS run, runs.name AS campaign, runs.kind, runs.created, runs.git_commit"
_OF_RESULT = "results.number AS result, series, parameters, outcome, node_type"
_RESULTS = "runs JOIN results ON results.run = runs.number"
_VIEWS = {
    "sweepyard_runs": f"SELECT {_OF_RUN}, finished, status, outcomes FROM runs",
    "sweepyard_results": f"SELECT {_OF_RUN}, {_OF_RESULT}, findings FROM {_RESULTS}",
    "sweepyard_metrics": f"""
        SELECT {_OF_RUN}, {_OF_RESULT}, metric, value, low, high FROM {_RESULTS}
        JOIN measurements ON measurements.run = results.run AND result = results.number""",
    "sweepyard_events": """
        SELECT events.number AS event, campaign, runs.created, series, parameters, metric, verdict,
            before, after, events.message, last_good, first_bad, acknowledged, culprit
        FROM events JOIN runs ON runs.id = first_bad""",
}


def upgrade() -> None:
    for table, name, shape in (
        ("runs", "git_commit", sa.Text()),
        ("runs", "flow_page", sa.Text()),
        ("measurements", "low", sa.Double()),
        ("measurements", "high", sa.Double()),
    ):
        op.add_column(table, sa.Column(name, shape))
    index = op.create_table(
        "parameter_index",
        sa.Column("run", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("number", sa.Double, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("result", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint(
            "run", "name", "number", "text", "result", name="parameter_index_key"
        ),
        sqlite_with_rowid=False,
    )
    for run in op.get_bind().scalars(sa.text("SELECT number FROM runs")).all():
        _fill(run, index)
    op.drop_index("results_series_index", "results")
    op.create_index("results_series_index", "results", ["series", "run"])
    op.create_index("results_outcome_index", "results", ["run", "outcome", "number"])
    op.create_index(
        "measurements_value_index", "measurements", ["run", "metric", "value", "result"]
    )
    for name, query in _VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _fill(run: int, index: sa.Table) -> None:
    connection = op.get_bind()

    def pages(query: str) -> Iterator[Any]:
        return connection.execute(sa.text(query), {"run": run}).partitions(10_000)

    for [[definition]] in pages("SELECT definition FROM runs WHERE number = :run"):
        if checkout := msgspec.msgpack.decode(definition)["provenance"]["checkout"]:
            update = sa.text("UPDATE runs SET git_commit = :commit WHERE number = :run")
            connection.execute(update, {"commit": checkout["commit"], "run": run})
    for page in pages("SELECT number, parameters FROM results WHERE run = :run"):
        rows = [
            (run, storable(name), *index_key(value), result)
            for result, parameters in page
            for name, value in json.loads(parameters).items()
        ]
        op.bulk_insert(index, [dict(zip(index.c.keys(), row, strict=True)) for row in rows])
    update = sa.text(
        "UPDATE measurements SET low = :low, high = :high"
        " WHERE run = :run AND result = :result AND metric = :metric"
    )
    bounded = "SELECT run, result, metric, bits FROM measurements WHERE has_interval = 1"
    for page in pages(f"{bounded} AND run = :run"):
        ends = (struct.unpack_from("<2d", row.bits, 8) for row in page)
        changes = [
            {**row._asdict(), "low": low, "high": high}
            for row, (low, high) in zip(page, ends, strict=True)
        ]
        connection.execute(update, changes)
