"""A store and its artifacts as one file, written while runs go on.

The file is a zip. Its database is an SQLite file whatever the store is, so that it can be migrated
like any other, and restored into either kind. The rows are copied first, as of one moment. An
artifact is written before any row names it, so the files that are copied afterwards lack none,
except those that `gc` frees meanwhile. It marks their runs first, so those marks are read last.
"""

import contextlib
import math
import os
import re
import shutil
import sqlite3
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection, Engine, Table, select

from orchestrator import __version__
from orchestrator.model.run import Status
from orchestrator.model.settings import SQLITE_FILE, Settings
from orchestrator.store import dialects
from orchestrator.store.database import describe, open_store
from orchestrator.store.queries import PAGE, in_utc
from orchestrator.store.schema import allocations, metadata, runs
from workers.errors import InputError
from workers.process.artifacts import Artifacts
from workers.process.files import published
from workers.process.readers import EVERYONE, OWNER, readers_by_mode

MANIFEST = "sweepyard-backup.json"
MAX_MANIFEST_BYTES = 2**26
_ARTIFACT = re.compile(r"artifacts/([0-9a-f]{2})/([0-9a-f]{62})(\.\d+)?")
_SITE = re.compile(r"sites/[^/]+\.ya?ml")
_DOUBLE = struct.Struct("<d")


@dataclass(frozen=True)
class Manifest:
    sweepyard: str
    purged: list[str]


@dataclass
class Copied:
    runs: int = 0
    artifacts: int = 0
    unreadable: list[str] = field(default_factory=list)
    """Other users' private artifacts, which a backup has had to leave out."""


def back_up(engine: Engine, home: Path, file: Path) -> Copied:
    with (
        tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder,
        published(file) as draft,
    ):
        copied = Copied(runs=_snapshot(engine, Path(folder)))
        draft.touch(0o600)
        options: dict[str, Any] = {"compresslevel": 1, "strict_timestamps": False}
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, **options) as archive:
            archive.write(Path(folder, SQLITE_FILE), SQLITE_FILE)
            _add_files(archive, home, copied)
            with engine.connect() as connection:
                purged = list(connection.scalars(select(runs.c.id).where(runs.c.purged)))
            archive.writestr(MANIFEST, msgspec.json.encode(Manifest(__version__, purged)))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
    return copied


def _snapshot(engine: Engine, folder: Path) -> int:
    """Copy the database into the folder, and return how many runs it has."""
    with engine.connect() as source:
        if engine.dialect.name == "sqlite":
            driver: Any = source.connection.driver_connection
            with contextlib.closing(sqlite3.connect(folder / SQLITE_FILE)) as copy:
                driver.backup(copy)
        else:
            source.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            with open_store(Settings(folder)) as new, new.begin() as target:
                _copy_tables(source, target, _exactly)
    with open_store(Settings(folder)) as new, new.connect() as copied:
        return copied.execute(select(sql.func.count(runs.c.id))).scalar_one()


def _add_files(archive: zipfile.ZipFile, home: Path, copied: Copied) -> None:
    for path in sorted(home.glob("sites/*")):
        if _SITE.fullmatch(name := f"sites/{path.name}") and path.is_file():
            archive.write(path, name)
    whole, closed = set[str](), dict[str, str]()
    for path in _artifact_files(home):
        found = _ARTIFACT.fullmatch(f"artifacts/{path.parent.name}/{path.name}")
        if not found or (name := f"artifacts/{found[1]}/{found[2]}") in whole:
            continue
        try:
            is_public = readers_by_mode(path).everyone
            archive.write(path, name)
        except FileNotFoundError:
            continue
        except PermissionError:
            closed[name] = str(path)
            continue
        # A group may mean other people where this is restored.
        archive.getinfo(name).external_attr = (0o100644 if is_public else 0o100600) << 16
        whole.add(name)
    copied.artifacts = len(whole)
    copied.unreadable = [path for name, path in closed.items() if name not in whole]


def _artifact_files(home: Path) -> Iterator[Path]:
    """Unlike `glob`, this does not pass over a folder that it cannot read."""
    root = Artifacts.in_home(home).root
    for folder in sorted(root.iterdir()) if root.exists() else ():
        yield from sorted(folder.iterdir()) if folder.is_dir() else ()


def restore(engine: Engine, home: Path, file: Path) -> Copied:
    """The rows come last and at once, so a restore that fails can be run again."""
    _check_empty(engine)
    with unpacked(file, home, with_sites=True) as (saved, manifest, copied):
        copied.runs = _load(saved, engine, manifest)
    return copied


@contextlib.contextmanager
def unpacked(file: Path, home: Path, with_sites: bool) -> Iterator[tuple[Engine, Manifest, Copied]]:
    """Add a backup's files to the home, and open its database."""
    try:
        with (
            zipfile.ZipFile(file) as archive,
            tempfile.TemporaryDirectory(dir=home, prefix=".restore-") as folder,
        ):
            manifest = _read_manifest(archive)
            size = sum(each.file_size for each in archive.infolist())
            if size > shutil.disk_usage(home).free:
                problem = f"{file} holds {size / 2**30:,.1f} GiB, too much for {home}"
                raise InputError(problem, "make room, or set SWEEPYARD_HOME to another folder")
            archive.extract(SQLITE_FILE, folder)
            with open_store(Settings(Path(folder))) as saved:
                copied = Copied(artifacts=_extract_artifacts(archive, home, Path(folder, "draft")))
            if with_sites:
                _extract_sites(archive, home)
            # Outside that block, or it would take the new database's errors for its own.
            yield saved, manifest, copied
            saved.dispose()
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot use {error.filename}: {error.strerror}", "check it") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError) as error:
        problem = f"{file} is damaged, or is no backup ({error})"
        raise InputError(problem, "give a whole file from `sweepyard backup`") from None


def _check_empty(engine: Engine) -> None:
    with engine.connect() as connection:
        for table in metadata.sorted_tables:
            if connection.execute(select(sql.literal(1)).select_from(table).limit(1)).first():
                remedy = "restore into a new SWEEPYARD_HOME and an empty database"
                raise InputError(f"{describe(engine)} is not empty", remedy)


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    if archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise zipfile.BadZipFile("its manifest is too large")
    return msgspec.json.decode(archive.read(MANIFEST), type=Manifest)


def _extract_artifacts(archive: zipfile.ZipFile, home: Path, draft: Path) -> int:
    """Keep each under the hash of what it holds, so that none can take another's place."""
    artifacts = Artifacts.in_home(home)
    for member in (each for each in archive.infolist() if _ARTIFACT.fullmatch(each.filename)):
        with archive.open(member) as content, draft.open("wb") as copy:
            shutil.copyfileobj(content, copy)
        artifacts.keep_file(draft, EVERYONE if member.external_attr >> 16 & 0o004 else OWNER)
    return len(artifacts.added)


def _extract_sites(archive: zipfile.ZipFile, home: Path) -> None:
    """A site that is here stays."""
    for member in archive.infolist():
        if _SITE.fullmatch(member.filename) and not (home / member.filename).exists():
            with published(home / member.filename) as draft:
                draft.touch(0o666 if member.external_attr >> 16 & 0o004 else OWNER.mode)
                draft.write_bytes(archive.read(member))


def _load(saved: Engine, engine: Engine, manifest: Manifest) -> int:
    """Copy the rows. Whatever was running is not running here."""
    interrupted = {"status": Status.INTERRUPTED, "message": "it was restored from a backup"}
    was_running = (runs.c.status == Status.RUNNING) | runs.c.site.is_not(None)
    last_seen = sql.func.coalesce(allocations.c.seen, allocations.c.started, allocations.c.asked)
    with saved.connect() as source, engine.begin() as target:
        _copy_tables(source, target, as_double)
        dialects.continue_numbering(target)
        target.execute(
            runs.update().where(was_running, runs.c.finished.is_(None)).values(interrupted)
        )
        target.execute(runs.update().values(lease=None, lease_holder=None, site=None))
        target.execute(
            allocations.update().where(allocations.c.ended.is_(None)).values(ended=last_seen)
        )
        for run in manifest.purged:
            target.execute(runs.update().where(runs.c.id == run).values(purged=True))
        return target.execute(select(sql.func.count(runs.c.id))).scalar_one()


def _copy_tables(source: Connection, target: Connection, double: Callable[[Any], Any]) -> None:
    for table in metadata.sorted_tables:
        for rows in pages_of(source, table, double):
            target.execute(with_untyped_doubles(table).insert(), rows)


def pages_of(
    source: Connection, table: Table, double: Callable[[Any], Any]
) -> Iterator[list[dict[str, Any]]]:
    """Yield rows in order, since a run may name an earlier one as its parent."""
    converters = {
        column.name: double if isinstance(column.type, sql.Double) else in_utc
        for column in table.c
        if isinstance(column.type, sql.Double | sql.DateTime)
    }
    plain = with_untyped_doubles(table)
    query = select(plain).order_by(*(plain.c[key.name] for key in table.primary_key))
    for page in source.execute(query.execution_options(yield_per=PAGE)).mappings().partitions():
        rows = [dict(row) for row in page]
        for name, convert in converters.items():
            for row in rows:
                row[name] = None if row[name] is None else convert(row[name])
        yield rows


def with_untyped_doubles(table: Table) -> sql.TableClause:
    columns = (
        sql.column(each.name, None if isinstance(each.type, sql.Double) else each.type)
        for each in table.c
    )
    return sql.table(table.name, *columns)


def _exactly(number: float) -> float | bytes:
    """SQLite would turn NaN into NULL and -0.0 into 0.0, but keeps bytes in any column."""
    is_lossy = math.isnan(number) or (number == 0 and math.copysign(1, number) < 0)
    return _DOUBLE.pack(number) if is_lossy else number


def as_double(stored: float | bytes) -> float:
    return float(_DOUBLE.unpack(stored)[0] if isinstance(stored, bytes) else stored)
