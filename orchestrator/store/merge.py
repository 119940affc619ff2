"""Adds another store's runs to this one, with their artifacts, events and notes.

Its schedules, nights and accepted runs stay behind, since those would decide things for the team.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, Table, select

from orchestrator.model.event import Action
from orchestrator.model.settings import SQLITE_FILE, Settings
from orchestrator.store import dialects
from orchestrator.store.backup import (
    Copied,
    as_double,
    back_up,
    pages_of,
    unpacked,
    with_untyped_doubles,
)
from orchestrator.store.database import open_store
from orchestrator.store.schema import (
    event_notes,
    events,
    machines,
    measurements,
    parameter_index,
    results,
    runs,
    trials,
)
from orchestrator.store.sqlite import copy_sqlite
from orchestrator.store.triage import note_events
from workers.errors import InputError


def merge(engine: Engine, home: Path, other: Path) -> Copied:
    """Take a backup, or a home folder with an SQLite store. Runs that have not ended are left."""
    if not other.is_dir():
        with unpacked(other, home, with_sites=False) as (saved, manifest, copied):
            with saved.connect() as source, engine.begin() as target:
                copied.runs = _add_runs(source, target, set(manifest.purged))
            return copied
    if not (other / SQLITE_FILE).is_file():
        raise InputError(f"{other} has no {SQLITE_FILE}", "give a file from `sweepyard backup`")
    with tempfile.TemporaryDirectory(dir=home, prefix=".import-") as folder:
        # Opening it would migrate it, and its owner's version might then refuse it.
        copy_sqlite(other / SQLITE_FILE, Path(folder, SQLITE_FILE))
        with open_store(Settings(Path(folder))) as theirs:
            unreadable = back_up(theirs, other, file := Path(folder, "backup.zip")).unreadable
        copied = merge(engine, home, file)
    copied.unreadable = unreadable
    return copied


def _add_runs(source: Connection, target: Connection, purged: set[str]) -> int:
    known, numbers = set(target.scalars(select(runs.c.id))), dict[int, int]()
    for row in _rows(source, runs):
        if (
            row["id"] not in known
            and row["finished"]
            and (not row["parent"] or row["parent"] in known)
        ):
            row |= {
                "lease": None,
                "lease_holder": None,
                "site": None,
                "purged": row["id"] in purged,
            }
            old = row.pop("number")
            numbers[old] = _inserted(target, runs, row)
            known.add(row["id"])
    for row in _rows(source, machines):
        dialects.insert_if_new(target, machines, row)
    for table in (trials, results, parameter_index, measurements):
        for page in pages_of(source, table, as_double):
            if rows := [
                row | {"run": numbers[row["run"]]} for row in page if row["run"] in numbers
            ]:
                target.execute(with_untyped_doubles(table).insert(), rows)
    _add_events(source, target, known)
    return len(numbers)


def _add_events(source: Connection, target: Connection, known: set[str]) -> None:
    renumbered = {}
    for row in _rows(source, events):
        if {row["first_bad"], row["last_good"], row["found_in"]} <= known:
            old = row.pop("number")
            dialects.insert_if_new(target, events, row)
            is_it = [events.c[name] == row[name] for name in ("series", "metric", "first_bad")]
            renumbered[old] = target.scalar(select(events.c.number).where(*is_it))
    for row in (each for each in _rows(source, event_notes) if each["event"] in renumbered):
        event, note = renumbered[row["event"]], (row["author"], Action(row["action"]), row["text"])
        is_it = [event_notes.c.event == event, event_notes.c.created == row["created"]]
        if event and not target.scalar(select(event_notes.c.number).where(*is_it)):
            note_events(target, [event], *note, at=row["created"])


def _rows(source: Connection, table: Table) -> Iterator[dict[str, Any]]:
    return (row for page in pages_of(source, table, as_double) for row in page)


def _inserted(target: Connection, table: Table, row: dict[str, Any]) -> int:
    key: Any = target.execute(table.insert().values(row)).inserted_primary_key
    return int(key[0])
