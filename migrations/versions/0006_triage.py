"""An event has a resolution, an assignee and a ticket, and a run may follow up one result."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("resolution", "assignee", "ticket"):
        op.add_column("events", sa.Column(name, sa.Text, nullable=False, server_default=""))
    op.execute("UPDATE events SET resolution = 'acknowledge' WHERE acknowledged_at IS NOT NULL")
    op.add_column("runs", sa.Column("parent_result", sa.BigInteger))
    op.add_column("runs", sa.Column("started_by", sa.Text, nullable=False, server_default=""))
