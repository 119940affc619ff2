"""A team's own Postgres, run by an ordinary user from the home folder."""

import contextlib
import glob
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import psutil
from sqlalchemy import URL, Engine, make_url

from orchestrator.model.codec import short_digest
from orchestrator.store.dialects import is_pooled
from workers.errors import InputError
from workers.process.scratch import scratch_root

USER = "sweepyard"
PREFECT_SCHEMA = "prefect"
"""Prefect shares our database, and has a table `events` too."""
_ADDRESS_OPTIONS = ("host", "port", "user", "password", "passfile")


class PostgresServer:
    def __init__(self, home: Path) -> None:
        self._folder = home / "postgres"
        self._last_node = self._folder / "sweepyard-node"
        self._lock = self._folder / "postmaster.pid"
        self._process: psutil.Process | None = None

    @property
    def exists(self) -> bool:
        return (self._folder / "PG_VERSION").exists()

    def create(self, host: str, port: int) -> str:
        """Create the cluster, and return its URL with a new password."""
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
        self._listen_at(host, port)
        url = URL.create("postgresql", USER, password, host, port, "postgres")
        return url.render_as_string(hide_password=False)

    def move(self, url: str, host: str) -> str:
        """Have it listen at another name, unless it runs or the URL is some other server's.

        Returns the URL to use from now on.
        """
        settings = (self._folder / "postgresql.conf").read_text()
        found = re.findall(r"(?m)^listen_addresses = '(.*)'\nport = (\d+)$", settings)
        parsed = make_url(url)
        is_ours = found[-1:] == [(parsed.host, str(parsed.port))] and parsed.username == USER
        if not is_ours or parsed.host == host or self._is_running():
            return url
        self._listen_at(host, parsed.port or 0)
        return parsed.set(host=host).render_as_string(hide_password=False)

    @property
    def was_last_elsewhere(self) -> bool:
        return self._last_node.exists() and self._last_node.read_text() != os.uname().nodename

    def check_stopped_elsewhere(self, is_known: bool) -> None:
        """Refuse while another node may be running it, unless that `is_known` not to be.

        Postgres's own check would look for that node's process on this one.
        """
        is_ours = not self.was_last_elsewhere and (self._last_node.exists() or self._is_running())
        if is_ours or not self._lock.exists():
            return
        if not is_known:
            node = self._last_node.read_text() if self._last_node.exists() else "another node"
            remedy = "run `sweepyard down` there or, if it is off, `sweepyard up --take-over`"
            raise InputError(f"Postgres may still be running on {node}", remedy)
        self._lock.unlink()

    def start(self) -> None:
        if not self._is_running():
            self._last_node.write_text(os.uname().nodename)
            self._run("pg_ctl", "start", "--wait", f"--log={self._folder / 'log'}")
        with contextlib.suppress(OSError, psutil.NoSuchProcess):
            self._process = psutil.Process(int(self._lock.read_text().split()[0]))

    def stop(self) -> None:
        if self.exists and not self.was_last_elsewhere and self._is_running():
            self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def abort(self) -> None:
        """Kill it, for the folder is another's now, and even a shutdown would write there."""
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in [*self._process.children(), self._process] if self._process else ():
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()

    def _listen_at(self, host: str, port: int) -> None:
        with (self._folder / "postgresql.conf").open("a") as settings:
            quoted = host.replace("'", "''")
            settings.write(
                f"listen_addresses = '{quoted}'\nport = {port}\nunix_socket_directories = ''\n"
            )

    def _is_running(self) -> bool:
        return self._run("pg_ctl", "status", may_fail=True)

    def _run(self, name: str, *arguments: str, stdin: str = "", may_fail: bool = False) -> bool:
        """Run a server program with no watcher, since the server has to outlive the command."""
        version = (self._folder / "PG_VERSION").read_text().strip() if self.exists else "*"
        if not (program := postgres_program(name, version)):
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


def postgres_program(name: str, version: str = "*") -> str | None:
    """Find a server program. Debian and Red Hat keep them off PATH."""
    folders = (f"/usr/lib/postgresql/{version}", f"/usr/pgsql-{version}")
    installed = [path for folder in folders for path in glob.glob(f"{folder}/bin/{name}")]
    return max(installed, default=None) or shutil.which(name)


def room_for_prefect(engine: Engine, url: str) -> dict[str, str]:
    """Make its schema, and return the variables that lead its server there."""
    if is_pooled(engine):
        # Prefect needs a session of its own. Nothing that it keeps has to last.
        file = scratch_root() / f"prefect-{short_digest(str(engine.url))}.db"
        return {"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{file}"}
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {PREFECT_SCHEMA}")
    # Its driver takes few of libpq's options in a URL, but reads libpq's variables.
    parsed = make_url(url)
    kept = {key: value for key, value in parsed.query.items() if key in _ADDRESS_OPTIONS}
    theirs = parsed.set(drivername="postgresql+asyncpg", query=kept)
    return {
        **{f"PG{key.upper()}": str(value) for key, value in parsed.query.items() if "ssl" in key},
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": theirs.render_as_string(hide_password=False),
        "PREFECT_SERVER_DATABASE_SQLALCHEMY_CONNECT_ARGS_SEARCH_PATH": f"{PREFECT_SCHEMA},public",
    }
