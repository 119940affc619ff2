"""Opens the store, and brings its schema up to date."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, Engine, inspect, select, text
from sqlalchemy.exc import DBAPIError, OperationalError

from orchestrator.model.settings import SQLITE_FILE, Settings
from orchestrator.store import dialects
from orchestrator.store.schema import REVISION
from orchestrator.store.sqlite import sqlite_engine
from workers.errors import InputError

Value = TypeVar("Value")

Store = Engine
"""What the other layers hold, and only pass back to this one."""

_NOT_PERMITTED = "42501"
VERSION_TABLE = "sweepyard_version"
"""Not Alembic's default, which Prefect uses and may share a database with us."""


class UnusableError(InputError):
    """The database is down, damaged, or will not let us in."""


@contextmanager
def open_store(settings: Settings | None = None, patience: float = 0) -> Iterator[Engine]:
    """Open and migrate the store, waiting `patience` seconds for a database that is away."""
    engine = engine_of(settings or Settings.from_environment())
    try:
        with explaining(engine):
            retry_for(patience, lambda: bring_up_to_date(engine))
            yield engine
    finally:
        engine.dispose()


def retry_for(seconds: float, work: Callable[[], Value]) -> Value:
    """Repeat the work through an outage of up to this long."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except DBAPIError as error:
            if not is_outage(error) or time.monotonic() >= deadline:
                raise
            time.sleep(1)


def is_outage(error: DBAPIError) -> bool:
    return isinstance(error, OperationalError) or error.connection_invalidated


def engine_of(settings: Settings) -> Engine:
    try:
        settings.home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"cannot make {settings.home}: {error.strerror}"
        raise InputError(problem, "set SWEEPYARD_HOME to a folder that you can write") from None
    if settings.database_url:
        return dialects.postgres_engine(settings.database_url)
    return sqlite_engine(settings.home / SQLITE_FILE)


@contextmanager
def explaining(engine: Engine) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        remedy = "check that the server is up, and that SWEEPYARD_DATABASE_URL is right"
        if engine.dialect.name == "sqlite":
            remedy = "check the file and its disk, or set SWEEPYARD_HOME to another folder"
        elif getattr(error.orig, "sqlstate", "") == _NOT_PERMITTED:
            remedy = "use the role that owns its tables; a first use needs CREATE on schema public"
        raise UnusableError(f"cannot use {describe(engine)}: {cause(error)}", remedy) from None


def bring_up_to_date(engine: Engine) -> None:
    with engine.connect() as connection:
        revision = _revision(connection)
    if revision != REVISION:
        _migrate(engine)


def describe(engine: Engine) -> str:
    """Return the database's name for messages, with no password."""
    url = engine.url
    server = url.host or url.query.get("host")
    port = f":{url.port}" if url.port else ""
    return f"the database {url.database}" + (f" on {server}{port}" if server else "")


def clock_offset(engine: Engine) -> float:
    """Return how many seconds this machine's clock is ahead of the database's."""
    with engine.connect() as connection:
        before = time.time()
        theirs = connection.execute(select(dialects.clock(connection))).scalar_one()
        return (before + time.time()) / 2 - theirs


def cause(error: DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision


def _migrate(engine: Engine) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    with dialects.changing_schema(engine) as connection:
        if (_revision(connection) or "") > REVISION:
            problem = f"{describe(engine)} was written by a newer Sweepyard"
            raise InputError(problem, "upgrade this one")
        alembic = config.Config(attributes={"connection": connection})
        scripts = str(Path(__file__).with_name("migrations"))
        alembic.set_main_option("script_location", scripts.replace("%", "%%"))
        command.upgrade(alembic, "head")
