"""Runs, trials and results, in Postgres or SQLite: one schema, one writer, one set of queries."""
