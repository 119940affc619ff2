"""Runs with their trials and results, what nightly campaigns keep, and the documented views."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)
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
            before, after, events.message, last_good, first_bad, acknowledged_at, acknowledged_by,
            reason, culprit
        FROM events JOIN runs ON runs.id = first_bad""",
}


def upgrade() -> None:
    _runs()
    _results()
    _nightlies()
    for name, query in _VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _runs() -> None:
    flags = ("reviewed", "purged", "dirty", "given_up")
    _table(
        "runs",
        ["number"],
        *_required(sa.Integer, "number"),
        *_required(sa.Text, "id name kind status message outcomes stage"),
        *_required(_TIME, "created"),
        *_required(sa.LargeBinary, "definition"),
        *_required(sa.BigInteger, "stage_done batches"),
        *(sa.Column(each, sa.Boolean, nullable=False, server_default=sa.false()) for each in flags),
        *_optional(_TIME, "finished"),
        *_optional(sa.LargeBinary, "summary site"),
        *_optional(sa.BigInteger, "stage_total"),
        *_optional(sa.Text, "flow_run flow_page lease lease_holder git_commit parent"),
        *_optional(sa.Double, "lease_expires"),
        sa.UniqueConstraint("id", name="runs_id_unique"),
        naming_runs="parent",
    )
    op.create_index("runs_name_index", "runs", ["name"])
    _table(
        "machines",
        ["id"],
        *_required(sa.Text, "id host node_type"),
        *_required(sa.LargeBinary, "facts"),
    )
    _table(
        "trials",
        ["run", "key"],
        *_required(sa.Integer, "run"),
        *_required(sa.LargeBinary, "key"),
        *_required(sa.Text, "stage function fault artifacts"),
        *_required(sa.LargeBinary, "description needs executions"),
        *_required(sa.Integer, "repeat attempts"),
        *_required(sa.Double, "started seconds"),
        *_optional(sa.LargeBinary, "answer"),
        *_optional(sa.Text, "machine"),
    )
    _table(
        "allocations",
        ["run", "number"],
        *_required(sa.Text, "run job follows"),
        *_required(sa.Integer, "number"),
        *_required(sa.Double, "limit_seconds asked"),
        *_optional(sa.Double, "started ended"),
        *_optional(sa.BigInteger, "trials_before"),
        naming_runs="run",
    )


def _results() -> None:
    _table(
        "results",
        ["run", "number"],
        *_required(sa.Integer, "run"),
        *_required(sa.BigInteger, "number"),
        *_required(
            sa.Text, "parameters outcome findings artifacts definition node_type series numbers"
        ),
        *_required(sa.LargeBinary, "trials"),
    )
    op.create_index("results_series_index", "results", ["series", "run"])
    op.create_index("results_outcome_index", "results", ["run", "outcome", "number"])
    _table(
        "parameter_index",
        ["run", "result", "name"],
        *_required(sa.Integer, "run"),
        *_required(sa.BigInteger, "result"),
        *_required(sa.Text, "name text"),
        *_required(sa.Double, "number"),
        sqlite_with_rowid=False,
    )
    by_value = ["run", "name", "number", "text", "result"]
    op.create_index("parameter_value_index", "parameter_index", by_value)
    _table(
        "measurements",
        ["run", "result", "metric"],
        *_required(sa.Integer, "run has_interval"),
        *_required(sa.BigInteger, "result"),
        *_required(sa.Text, "metric"),
        *_required(sa.LargeBinary, "bits"),
        *_optional(sa.Double, "value low high"),
    )
    op.create_index(
        "measurements_value_index", "measurements", ["run", "metric", "value", "result"]
    )


def _nightlies() -> None:
    _table(
        "events",
        ["number"],
        *_required(sa.Integer, "number"),
        *_required(sa.Text, "campaign series metric parameters verdict message"),
        *_required(sa.Text, "last_good first_bad found_in"),
        *_optional(sa.Double, "before after"),
        *_optional(_TIME, "acknowledged_at"),
        *_optional(sa.Text, "acknowledged_by reason culprit culprit_subject culprit_skipped"),
        sa.UniqueConstraint("series", "metric", "first_bad", name="events_series_unique"),
        naming_runs="last_good first_bad found_in",
    )
    op.create_index("events_campaign_index", "events", ["campaign"])
    _table(
        "acceptances",
        ["number"],
        *_required(sa.Integer, "number"),
        *_required(sa.Text, "run reason author"),
        *_required(_TIME, "created"),
        naming_runs="run",
    )
    _table(
        "schedules",
        ["campaign"],
        *_required(sa.Text, "campaign file cron zone site"),
        *_required(_TIME, "created"),
    )
    _table(
        "nights",
        ["campaign", "due"],
        *_required(sa.Text, "campaign problem starter"),
        *_required(_TIME, "due claimed"),
        *_required(sa.Boolean, "told"),
        *_optional(sa.Text, "run"),
        naming_runs="run",
    )


def _table(name: str, key: list[str], *parts: Any, naming_runs: str = "", **options: Any) -> None:
    references = (
        sa.ForeignKeyConstraint([column], ["runs.id"], name=f"{name}_{column}_reference")
        for column in naming_runs.split()
    )
    op.create_table(
        name, *parts, sa.PrimaryKeyConstraint(*key, name=f"{name}_key"), *references, **options
    )


def _required(shape: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, shape, nullable=False) for name in names.split()]


def _optional(shape: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, shape) for name in names.split()]
