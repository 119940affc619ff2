"""What nightly campaigns keep: events, acceptances, schedules, nights and allocations."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for flag in ("reviewed", "purged"):
        op.add_column(
            "runs", sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false())
        )
    op.add_column("runs", sa.Column("site", sa.LargeBinary))
    op.add_column("results", sa.Column("numbers", sa.Text, nullable=False, server_default=""))
    op.create_index("results_series_index", "results", ["series"])
    op.create_table(
        "events",
        sa.Column("number", sa.Integer, nullable=False),
        *_texts("campaign", "series", "metric", "parameters", "verdict"),
        sa.Column("before", sa.Double),
        sa.Column("after", sa.Double),
        *_texts("message", "last_good", "first_bad", "found_in"),
        sa.Column("acknowledged", sa.Text),
        sa.Column("culprit", sa.Text),
        sa.PrimaryKeyConstraint("number", name="events_key"),
        sa.UniqueConstraint("series", "metric", "first_bad", name="events_series_unique"),
        *(_names_a_run("events", column) for column in ("last_good", "first_bad", "found_in")),
    )
    op.create_index("events_campaign_index", "events", ["campaign"])
    op.create_table(
        "acceptances",
        sa.Column("number", sa.Integer, nullable=False),
        *_texts("run", "reason", "author"),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("number", name="acceptances_key"),
        _names_a_run("acceptances", "run"),
    )
    op.create_table(
        "schedules",
        *_texts("campaign", "file", "cron", "zone", "site"),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("campaign", name="schedules_key"),
    )
    op.create_table(
        "nights",
        *_texts("campaign"),
        sa.Column("due", sa.DateTime(timezone=True), nullable=False),
        sa.Column("run", sa.Text),
        *_texts("problem", "starter"),
        sa.Column("claimed", sa.DateTime(timezone=True), nullable=False),
        sa.Column("told", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("campaign", "due", name="nights_key"),
        _names_a_run("nights", "run"),
    )
    op.create_table(
        "allocations",
        *_texts("run"),
        sa.Column("number", sa.Integer, nullable=False),
        *_texts("job"),
        sa.Column("limit_seconds", sa.Double, nullable=False),
        sa.Column("started", sa.Double),
        sa.Column("ended", sa.Double),
        sa.Column("trials_before", sa.BigInteger),
        sa.PrimaryKeyConstraint("run", "number", name="allocations_key"),
        _names_a_run("allocations", "run"),
    )


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _names_a_run(table: str, column: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], ["runs.id"], name=f"{table}_{column}_reference")
