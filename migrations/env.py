"""Alembic's entry point. The store calls it with a connection that holds the schema lock."""

from alembic import context

from orchestrator.store.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
