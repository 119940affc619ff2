"""Runs, machines, trials, results and measurements."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished", sa.DateTime(timezone=True)),
        sa.Column("definition", sa.LargeBinary, nullable=False),
        sa.Column("summary", sa.LargeBinary),
        sa.Column("outcomes", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("stage_done", sa.BigInteger, nullable=False),
        sa.Column("stage_total", sa.BigInteger),
        sa.Column("flow_run", sa.Text),
        sa.Column("lease", sa.Text),
        sa.Column("lease_holder", sa.Text),
        sa.Column("lease_expires", sa.Double),
        sa.Column("batches", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("number", name="runs_key"),
        sa.UniqueConstraint("id", name="runs_id_unique"),
    )
    op.create_index("runs_name_index", "runs", ["name"])
    op.create_table(
        "machines",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("node_type", sa.Text, nullable=False),
        sa.Column("facts", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="machines_key"),
    )
    op.create_table(
        "trials",
        sa.Column("run", sa.Integer, nullable=False),
        sa.Column("key", sa.LargeBinary, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("function", sa.Text, nullable=False),
        sa.Column("description", sa.LargeBinary, nullable=False),
        sa.Column("needs", sa.LargeBinary, nullable=False),
        sa.Column("repeat", sa.Integer, nullable=False),
        sa.Column("answer", sa.LargeBinary),
        sa.Column("fault", sa.Text, nullable=False),
        sa.Column("executions", sa.LargeBinary, nullable=False),
        sa.Column("artifacts", sa.Text, nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("machine", sa.Text),
        sa.PrimaryKeyConstraint("run", "key", name="trials_key"),
    )
    op.create_table(
        "results",
        sa.Column("run", sa.Integer, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("parameters", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("findings", sa.Text, nullable=False),
        sa.Column("artifacts", sa.Text, nullable=False),
        sa.Column("trials", sa.LargeBinary, nullable=False),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("node_type", sa.Text, nullable=False),
        sa.Column("series", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("run", "number", name="results_key"),
    )
    op.create_table(
        "measurements",
        sa.Column("run", sa.Integer, nullable=False),
        sa.Column("result", sa.BigInteger, nullable=False),
        sa.Column("metric", sa.Text, nullable=False),
        sa.Column("value", sa.Double),
        sa.Column("has_interval", sa.Integer, nullable=False),
        sa.Column("bits", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("run", "result", "metric", name="measurements_key"),
    )
