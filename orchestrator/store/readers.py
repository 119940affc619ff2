"""Postgres roles that may read the documented views, and nothing else."""

import re
import secrets
from typing import Any

from sqlalchemy import Engine, text

from workers.errors import InputError

VIEWS = ("sweepyard_runs", "sweepyard_results", "sweepyard_metrics", "sweepyard_events")
_MARK = "Reads the views of Sweepyard"


def add_reader(engine: Engine, name: str) -> str:
    """Make the role, or give it a new password. Returns the URL by which it connects."""
    if engine.dialect.name != "postgresql":
        remedy = "open the file with `?mode=ro`, or set SWEEPYARD_DATABASE_URL"
        raise InputError("SQLite has no roles", remedy)
    if not re.fullmatch("(?!pg_)[a-z][a-z0-9_]{0,62}", name):
        remedy = "use up to 63 small letters, digits and underscores, and do not begin with pg_"
        raise InputError(f"`{name}` will not do for a role", remedy)
    from psycopg import sql

    password, role = secrets.token_hex(24), sql.Identifier(name)
    mark = text("SELECT shobj_description(oid, 'pg_authid') FROM pg_roles WHERE rolname = :name")
    with engine.begin() as connection:
        existing = connection.execute(mark, {"name": name}).first()
        if existing and existing[0] != _MARK:
            raise InputError(f"the role {name} exists, for another purpose", "give another name")
        driver: Any = connection.connection.driver_connection
        # Hashed here, so that the server's log cannot get the password.
        hashed = driver.pgconn.encrypt_password(password.encode(), name.encode()).decode()
        statements = [
            *[sql.SQL("CREATE ROLE {}").format(role)] * (not existing),
            sql.SQL("COMMENT ON ROLE {} IS {}").format(role, _MARK),
            sql.SQL("ALTER ROLE {} LOGIN PASSWORD {}").format(role, hashed),
            sql.SQL("ALTER ROLE {} SET default_transaction_read_only = on").format(role),
            *(sql.SQL("GRANT SELECT ON {} TO {}").format(sql.Identifier(v), role) for v in VIEWS),
        ]
        for statement in statements:
            connection.exec_driver_sql(statement.as_string(driver))
    url = engine.url.set(drivername="postgresql", username=name, password=password)
    return url.difference_update_query(["user", "password"]).render_as_string(hide_password=False)
