"""A team's own Postgres, run by an ordinary user from the home folder."""

import glob
import os
import secrets
import shutil
import subprocess
from pathlib import Path

from sqlalchemy import URL, Engine, make_url

from workers.errors import InputError

USER = "sweepyard"
PREFECT_SCHEMA = "prefect"
"""Prefect shares our database, and has a table `events` too."""


class PostgresServer:
    def __init__(self, home: Path) -> None:
        self._folder = home / "postgres"

    @property
    def exists(self) -> bool:
        return (self._folder / "PG_VERSION").exists()

    def create(self, host: str, port: int) -> str:
        """Returns its URL, with a new password."""
        if os.geteuid() == 0:
            remedy = "run this as an ordinary user, or set SWEEPYARD_DATABASE_URL"
            raise InputError("Postgres does not run as root", remedy)
        password = secrets.token_hex(24)
        options = [
            "--auth=scram-sha-256",
            f"--username={USER}",
            "--pwfile=/dev/stdin",
            "--encoding=UTF8",
            "--no-locale",
        ]
        self._run("initdb", *options, stdin=password)
        with (self._folder / "pg_hba.conf").open("a") as rules:
            rules.write("host all all all scram-sha-256\n")
        with (self._folder / "postgresql.conf").open("a") as settings:
            quoted = host.replace("'", "''")
            settings.write(
                f"listen_addresses = '{quoted}'\nport = {port}\nunix_socket_directories = ''\n"
            )
        url = URL.create("postgresql", USER, password, host, port, "postgres")
        return url.render_as_string(hide_password=False)

    def start(self) -> None:
        if not self._is_running():
            self._run("pg_ctl", "start", "--wait", f"--log={self._folder / 'log'}")

    def stop(self) -> None:
        if self.exists and self._is_running():
            self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def _is_running(self) -> bool:
        return self._run("pg_ctl", "status", may_fail=True)

    def _run(self, name: str, *arguments: str, stdin: str = "", may_fail: bool = False) -> bool:
        """Not under a watcher, since the server is meant to outlive the command."""
        installed = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"))
        if self.exists:
            version = (self._folder / "PG_VERSION").read_text().strip()
            installed = [each for each in installed if f"/{version}/" in each]
        if not (program := next(reversed(installed), None) or shutil.which(name)):
            raise InputError(
                f"Postgres's `{name}` is not here", "install it, or set SWEEPYARD_DATABASE_URL"
            )
        command = [program, *arguments, f"--pgdata={self._folder}"]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
        if done.returncode and not may_fail:
            log = self._folder / "log"
            said = done.stderr + (log.read_text(errors="replace")[-1000:] if log.exists() else "")
            raise InputError(f"`{name}` failed", "see what it says", log=said)
        return done.returncode == 0


def room_for_prefect(engine: Engine, url: str) -> str:
    """Make its schema, and return the URL as its driver wants it."""
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {PREFECT_SCHEMA}")
    parsed = make_url(url)
    query = {("ssl" if key == "sslmode" else key): value for key, value in parsed.query.items()}
    return parsed.set(drivername="postgresql+asyncpg", query=query).render_as_string(
        hide_password=False
    )
