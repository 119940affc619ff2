"""An event says what it comes of and how that is known, and keeps every note on it.

A run with uncommitted changes stands for no commit. Its provenance still names the one beneath.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name, default in (("cause", ""), ("evidence", "exact"), ("functions", "[]")):
        op.add_column("events", sa.Column(name, sa.Text, nullable=False, server_default=default))
    op.execute("UPDATE events SET evidence = 'history' WHERE metric <> ''")
    op.execute("UPDATE runs SET git_commit = NULL WHERE dirty")
    op.create_table(
        "event_notes",
        sa.Column("number", sa.Integer),
        sa.Column("event", sa.Integer, nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("number", name="event_notes_key"),
        sa.ForeignKeyConstraint(["event"], ["events.number"], name="event_notes_event_reference"),
    )
    op.create_index("event_notes_event_index", "event_notes", ["event"])
    op.execute(
        "INSERT INTO event_notes (event, created, author, action, text) "
        "SELECT number, acknowledged_at, acknowledged_by, 'acknowledge', reason FROM events "
        "WHERE acknowledged_at IS NOT NULL ORDER BY number"
    )
