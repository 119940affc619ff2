"""All that differs between Postgres and SQLite.

Nothing here outlasts a transaction, so Postgres may be behind PgBouncer in transaction mode.
No query of the store has RETURNING, which the SQLite 3.34 of RHEL 9 lacks.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy import ColumnElement, Connection, Engine, Table, event, func
from sqlalchemy.exc import ArgumentError, DBAPIError

from orchestrator.store.schema import metadata, trials
from workers.errors import InputError

_SCHEMA_LOCK = 0x5377_6565_7079
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 60, "tcp_user_timeout": 120_000}
"""Left to the system, libpq would wait two hours for a host that has lost power."""
_SERVER_PATIENCE = """
    SET LOCAL tcp_keepalives_idle = 60; SET LOCAL tcp_keepalives_interval = 10;
    SET LOCAL tcp_user_timeout = 120000; SET LOCAL idle_in_transaction_session_timeout = 120000
"""
"""And the server would keep the run of a driver that died in mid-batch locked for as long."""
_FOR_PAGES = """
    SET TRANSACTION READ ONLY; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1;
    SET LOCAL timezone = 'UTC';
"""
_LOCK_PATIENCE = "SET LOCAL lock_timeout = 3000"
_IMPATIENCE = {"keepalives_idle": 1, "keepalives_interval": 1, "tcp_user_timeout": 4000}
_COPY_TYPES = {
    "INTEGER": "int4",
    "BIGINT": "int8",
    "DOUBLE": "float8",
    "TEXT": "text",
    "BLOB": "bytea",
}


def postgres_engine(address: str) -> Engine:
    remedy = "write it as postgresql://user:password@host:port/database"
    try:
        url = sql.make_url(address)
    except (ArgumentError, ValueError):
        raise InputError("SWEEPYARD_DATABASE_URL is not a URL", remedy) from None
    if url.get_backend_name().lower() not in ("postgresql", "postgres"):
        raise InputError("SWEEPYARD_DATABASE_URL does not name Postgres", remedy)
    unset = {name: value for name, value in _PATIENCE.items() if name not in url.query}
    return sql.create_engine(
        url.set(drivername="postgresql+psycopg"),
        # No prepared statements: a pooler loses them, and runs vary too much for one plan.
        connect_args=unset | {"client_encoding": "utf8", "prepare_threshold": None},
        pool_pre_ping=True,
        hide_parameters=True,
    )


def for_a_server(engine: Engine, only_reads: bool) -> None:
    """Give up within seconds on a lock or a silent host, and perhaps refuse to write."""
    if engine.dialect.name == "postgresql":
        settings = _FOR_PAGES + _LOCK_PATIENCE if only_reads else _LOCK_PATIENCE
        event.listen(engine, "do_connect", lambda *given: given[-1].update(_IMPATIENCE))
    else:
        settings = f"PRAGMA query_only = {only_reads}"
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(settings))


def end_if_abandoned(connection: Connection) -> None:
    """Have the server end this transaction, and free its locks, if we fall silent in it."""
    if _is_postgres(connection):
        connection.exec_driver_sql(_SERVER_PATIENCE)


def is_pooled(engine: Engine) -> bool:
    """Tell whether a pooler is in between, which names a server process of its own invention."""
    with engine.connect() as connection:
        driver: Any = connection.connection.driver_connection
        return bool(connection.scalar(sql.select(func.pg_backend_pid())) != driver.info.backend_pid)


def _is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def is_among(
    connection: Connection, column: ColumnElement[int], numbers: Sequence[int]
) -> ColumnElement[bool]:
    """Test membership. For Postgres the numbers are one parameter, which is far quicker."""
    if isinstance(numbers, range):
        return column.between(numbers.start, numbers.stop - 1)
    if _is_postgres(connection):
        within = column.between(min(numbers, default=0), max(numbers, default=0))
        return within & (column == sql.any_(sql.literal(list(numbers), sql.ARRAY(sql.BigInteger))))
    return column.in_(numbers)


def has_key(connection: Connection, run: int, keys: Sequence[bytes]) -> Any:
    """Select trials. Postgres has no statistics on a new run, and would read all of its rows."""
    if not _is_postgres(connection):
        return (trials.c.run == run) & trials.c.key.in_(keys)
    one = "SELECT ctid FROM trials AS each WHERE each.run = :run AND each.key = asked"
    every = f"trials.ctid = ANY(ARRAY(SELECT ({one}) FROM unnest(CAST(:keys AS bytea[])) AS asked))"
    return sql.text(every).bindparams(run=run, keys=list(keys))


def clock(connection: Connection) -> ColumnElement[float]:
    """Read the database's own time in seconds, so that drivers need not agree on theirs."""
    if _is_postgres(connection):
        return sql.literal_column("date_part('epoch', clock_timestamp())", sql.Double[float]())
    return sql.literal_column("((julianday('now') - 2440587.5) * 86400)", sql.Double[float]())


@contextmanager
def changing_schema(engine: Engine) -> Iterator[Connection]:
    """Open one transaction, for which any other process that would migrate waits."""
    with engine.begin() as connection:
        if _is_postgres(connection):
            connection.execute(sql.select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
        else:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert whole rows, in the table's column order, by the fastest way there is."""
    if not rows:
        return
    if not _is_postgres(connection):
        connection.exec_driver_sql(str(table.insert().compile(connection)), list(rows))
        return
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    statement = f"COPY {table.name} ({names}) FROM STDIN (FORMAT BINARY)"
    driver: Any = connection.connection.driver_connection
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types([_COPY_TYPES[str(column.type)] for column in table.columns])
            for row in rows:
                copy.write_row(row)
    except driver_error as error:
        raise DBAPIError.instance(statement, None, error, driver_error) from error


def insert_if_new(connection: Connection, table: Table, row: dict[str, Any]) -> bool:
    from sqlalchemy.dialects import postgresql, sqlite  # slow to import, and readers need one

    insert = postgresql.insert if _is_postgres(connection) else sqlite.insert
    statement = insert(table).values(row).on_conflict_do_nothing()
    return connection.execute(statement.execution_options(preserve_rowcount=True)).rowcount == 1


def continue_numbering(connection: Connection) -> None:
    """Have new rows numbered after those that were inserted with their numbers."""
    for table in metadata.sorted_tables if _is_postgres(connection) else ():
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(sql.select(func.setval(sequence, func.max(column))))


def damage(connection: Connection) -> list[str]:
    """List what SQLite finds wrong with its own file. Postgres raises errors instead."""
    if _is_postgres(connection):
        return []
    lines = connection.exec_driver_sql("PRAGMA integrity_check").scalars()
    return [line for line in lines if line != "ok"]
