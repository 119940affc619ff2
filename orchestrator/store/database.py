"""Opens the store, and brings its schema up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text
from sqlalchemy.exc import DBAPIError

from orchestrator.model.settings import Settings
from orchestrator.store import dialects
from orchestrator.store.schema import REVISION
from workers.errors import InputError

Store = Engine
"""What the other layers hold, and only pass back to this one."""

VERSION_TABLE = "sweepyard_version"
"""Not Alembic's default, which Prefect uses and may share a database with us."""


@contextmanager
def open_store(settings: Settings) -> Iterator[Engine]:
    try:
        settings.home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"cannot make {settings.home}: {error.strerror}"
        raise InputError(problem, "set SWEEPYARD_HOME to a folder that you can write") from None
    if settings.database_url:
        engine = dialects.postgres_engine(settings.database_url)
        remedy = "check that the server is up, and that SWEEPYARD_DATABASE_URL is right"
    else:
        engine = dialects.sqlite_engine(settings.home / "sweepyard.sqlite")
        remedy = "check the file and its disk, or set SWEEPYARD_HOME to another folder"
    try:
        with engine.connect() as connection:
            current = _revision(connection) == REVISION
        if not current:
            _migrate(engine)
        yield engine
    except DBAPIError as error:
        raise InputError(f"cannot use {describe(engine)}: {cause(error)}", remedy) from None
    finally:
        engine.dispose()


def describe(engine: Engine) -> str:
    """The database's name for messages, with no password."""
    url = engine.url
    server = url.host or url.query.get("host")
    port = f":{url.port}" if url.port else ""
    return f"the database {url.database}" + (f" on {server}{port}" if server else "")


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
