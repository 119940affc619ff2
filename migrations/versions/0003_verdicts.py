"""A result can give further answers beside its outcome."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("results", sa.Column("verdicts", sa.Text, nullable=False, server_default="{}"))
