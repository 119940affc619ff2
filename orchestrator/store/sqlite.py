"""Opens an SQLite store, on a local disk or on one that several nodes share.

On a shared one SQLite's own locks may reach no further than the node. So processes take turns
there, by a claim that each holds while it has a connection. Nothing is cached between turns.
"""

import contextlib
import fcntl
import sqlite3
import tempfile
import threading
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Engine, NullPool, event

from orchestrator.store.claim import Claim, Owner, is_shared
from workers.errors import InputError
from workers.process.limits import own_umask

PATIENCE_SECONDS = 60.0


def sqlite_engine(file: Path) -> Engine:
    if not file.exists():  # logs may quote private inputs, so only those who can write it read it
        file.touch(0o600 if own_umask() & 0o020 else 0o660)
    url = sql.URL.create("sqlite", database=str(file))
    # The node that exports a disk sees it as local, and learns from this that it is not alone.
    mark = file.with_name(f"{file.name}.shared")
    if mark.exists() or is_shared(file.parent):
        _check_locks(file.parent)
        if not mark.exists():
            mark.touch()
        turns = _turns.setdefault(file, _Turns(file))
        engine, journal = (
            sql.create_engine(url, creator=turns.connect, poolclass=NullPool),
            "delete",
        )
    else:
        engine, journal = sql.create_engine(url, connect_args={"timeout": PATIENCE_SECONDS}), "wal"

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        if connection.execute("PRAGMA journal_mode").fetchone()[0] != journal:
            with (file.parent / "journal.lock").open("a") as lock:
                fcntl.lockf(lock, fcntl.LOCK_EX)  # this pragma does not wait for other openers
                connection.execute(f"PRAGMA journal_mode = {journal}")
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


class _Turns:
    """This process's hold on a store. Among its own connections, SQLite's locks do."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._claim = Claim(file.with_name(f"{file.name}.owner"))
        self._lock = threading.RLock()
        self._connections = 0
        self._ours: Owner | None = None

    def connect(self) -> sqlite3.Connection:
        turns = self

        class Connection(sqlite3.Connection):
            is_open = True

            def close(self) -> None:
                super().close()
                if self.is_open:
                    self.is_open = False
                    turns._leave()

        self._enter()
        try:
            return Connection(self._file, timeout=PATIENCE_SECONDS, check_same_thread=False)
        except BaseException:
            self._leave()
            raise

    def _enter(self) -> None:
        with self._lock:
            if not self._connections:
                self._ours = Owner.this_process()
                if (owner := self._claim.take(self._ours, PATIENCE_SECONDS)) != self._ours:
                    raise sqlite3.OperationalError(
                        f"process {owner.process} on {owner.host} holds it (if that has died, any "
                        f"command on {owner.host} frees it; if {owner.host} is off, remove "
                        f"{self._claim.link})"
                    )
            self._connections += 1

    def _leave(self) -> None:
        with self._lock:
            self._connections -= 1
            if self._ours and not self._connections:
                self._claim.release(self._ours)


_turns: dict[Path, _Turns] = {}


def _check_locks(folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder) as probe:
        try:
            fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise InputError(
                f"{folder} is on a file system without the file locks that SQLite needs",
                "set SWEEPYARD_DATABASE_URL to use Postgres, or SWEEPYARD_HOME to a local folder",
            ) from None


def copy_sqlite(file: Path, copy: Path) -> None:
    """Copy a store as of one moment, and change nothing in it."""
    try:
        with (
            contextlib.closing(
                sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
            ) as source,
            contextlib.closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
    except sqlite3.Error as error:
        raise InputError(f"cannot read {file}: {error}", "make a backup of it instead") from None
