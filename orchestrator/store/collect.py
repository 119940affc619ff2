"""Frees artifacts and cached builds, the oldest first; under a quota, old runs' trials too.

No result, measurement or event ever goes, so trends reach back to the first night.
"""

import contextlib
import itertools
import json
import math
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine, func, select

from orchestrator.model.run import RunState, Status
from orchestrator.model.settings import SQLITE_FILE, saved_variables
from orchestrator.store import footprint, history, listings, queries
from orchestrator.store.schema import events, nights, results, runs, trials
from workers.errors import InputError
from workers.process.artifacts import Artifacts

QUOTA = "SWEEPYARD_QUOTA"
BUILDS_SHARE = 0.1
GRACE_SECONDS = 3600.0
"""A file that was kept or used this recently may belong to a run that has not recorded it yet."""


@dataclass(frozen=True)
class Freed:
    runs: list[str]
    files: int
    bytes: int
    bytes_left: int
    """Under a quota, with the database and the logs."""
    thinned: list[str]
    """The runs whose trials have gone."""


def collect(
    engine: Engine,
    home: Path,
    age: float | None,
    size: float | None,
    dry_run: bool,
    interrupted: bool = False,
    quota: float | None = None,
) -> Freed:
    """Free what the limits ask for, but nothing of a run that `_pinned` names.

    No run is given up that frees no byte.
    """
    now, every_run = time.time(), listings.runs_like(engine, 0, None)
    pinned = _pinned(engine, interrupted)
    stored, cached = dict(_files(Artifacts.in_home(home).root)), dict(_files(home / "builds"))
    lasting, records = (0, {}) if quota is None else _record_bytes(engine, home, every_run)
    room = _Room(stored | cached, now, age, size, None if quota is None else quota - lasting)
    copies: dict[str, list[Path]] = {}
    for path in stored:
        copies.setdefault(path.parent.name + path.stem, []).append(path)

    if quota is not None:  # or old runs would crowd out the builds that tonight can use
        recent = sorted(cached, key=lambda path: -cached[path].st_mtime)
        totals = itertools.accumulate(cached[path].st_size for path in recent)
        for path, total in zip(recent, totals, strict=True):
            if total <= BUILDS_SHARE * (quota - lasting):
                room.keep({path}, cached[path].st_mtime, must=False)

    beyond: dict[str, set[Path]] = {}
    released: dict[Path, float] = {}
    thinned: list[str] = []
    for run in sorted(every_run, key=lambda run: not (run.id in pinned or run.thinned)):
        digests = () if run.purged else _needed_by(engine, run)
        paths = {path for digest in digests for path in copies.get(digest, ())}
        when, must = (run.finished or run.created).timestamp(), run.id in pinned or run.thinned
        if (thinned and not must) or not room.keep_record(records.get(run.id, 0), must):
            thinned.append(run.id)
        if not run.purged and (
            ((beyond or thinned) and not must) or not room.keep(paths, when, must)
        ):
            beyond[run.id] = paths
            released = dict.fromkeys(paths, when) | released
    # A file that no run here names may be another store's, if the home folder has served one.
    is_shared = not every_run or _has_another_store(engine, home)
    files = room.files
    for path in sorted(
        files.keys() - room.kept - released.keys(), key=lambda p: -files[p].st_mtime
    ):
        room.keep({path}, files[path].st_mtime, must=is_shared and path in stored)

    is_idle = all(run.status != Status.RUNNING for run in every_run)

    def is_unused(path: Path) -> bool:
        used = files[path].st_mtime
        return now - used >= GRACE_SECONDS or (
            is_idle and (path in cached or used <= released.get(path, 0))
        )

    doomed = list(filter(is_unused, files.keys() - room.kept))
    gains = {path for path in doomed if files[path].st_size}
    pinned = _pinned(engine, interrupted)  # all this may have taken minutes
    thinned = [run_id for run_id in thinned if run_id not in pinned]
    worthwhile = {*thinned, *(run_id for run_id, paths in beyond.items() if paths & gains)} - pinned
    purged = [run_id for run_id in beyond if run_id in worthwhile]
    spared = set().union(*(paths for run_id, paths in beyond.items() if run_id not in worthwhile))
    doomed = [path for path in doomed if path not in spared]
    if not dry_run:
        _free(engine, home, purged, thinned, {path: files[path] for path in doomed})
    freed = sum(files[path].st_size for path in doomed) + sum(records[each] for each in thinned)
    before = sum(each.st_size for each in files.values()) + lasting + sum(records.values())
    return Freed(purged, len(doomed), freed, before - freed, thinned)


def _has_another_store(engine: Engine, home: Path) -> bool:
    if engine.dialect.name != "sqlite":
        return (home / SQLITE_FILE).exists()
    return (home / "postgres").exists() or "SWEEPYARD_DATABASE_URL" in saved_variables(home)


def over_quota(freed: Freed) -> str:
    return (
        f"{freed.bytes_left / 2**20:,.1f} MiB stay, which is over the quota; results, and runs "
        "that are unfinished, accepted or behind an open event, are never freed"
    )


def bytes_in(text: str, name: str) -> float:
    if not (found := re.fullmatch(r"(\d++\.?\d*) ?(?:([kmgt])i?)?b?", text.strip().lower())):
        raise InputError(f"{name}: `{text}` is not a size", "write it like 500M or 200G")
    if name in ("--quota", QUOTA) and not text.strip()[-1].isalpha():
        raise InputError(f"{name}: `{text}` has no unit", "write it like 500M or 200G")
    return float(found[1]) * 2.0 ** (10 * " kmgt".index(found[2] or " "))


class _Room:
    """What is left under each limit, as things are kept from the newest on."""

    def __init__(
        self,
        files: dict[Path, os.stat_result],
        now: float,
        age: float | None,
        size: float | None,
        quota: float | None,
    ) -> None:
        self.files = files
        self.kept: set[Path] = set()
        self._oldest = -math.inf if age is None else now - age
        self._for_files = math.inf if size is None else size
        self._in_all = math.inf if quota is None else quota

    def keep(self, paths: set[Path], when: float, must: bool) -> bool:
        cost = sum(self.files[path].st_size for path in paths - self.kept)
        if not must and (cost > min(self._for_files, self._in_all) or when < self._oldest):
            return False
        self._for_files -= cost
        self._in_all -= cost
        self.kept |= paths
        return True

    def keep_record(self, cost: int, must: bool) -> bool:
        if is_kept := must or cost <= self._in_all:
            self._in_all -= cost
        return is_kept


def _pinned(engine: Engine, interrupted: bool) -> set[str]:
    """Name the runs that are unfinished or accepted, those of open events with the runs that
    explain them, and each campaign's last whole night, against which the next is held."""
    unfinished = (Status.RUNNING,) if interrupted else (Status.RUNNING, Status.INTERRUPTED)
    pinned = {run.id for run in listings.runs_like(engine, 0, None) if run.status in unfinished}
    pinned |= {each.run for each in history.references(engine).values()}
    of_events = select(*events.c["last_good", "first_bad", "found_in"]).where(history.IS_OPEN)
    explained = select(events.c.first_bad).where(history.IS_OPEN)
    is_night = runs.c.id.in_(select(nights.c.run)) & (runs.c.status == Status.COMPLETE)
    last_nights = select(func.max(runs.c.number)).where(is_night).group_by(runs.c.name)
    others = select(runs.c.id).where(runs.c.parent.in_(explained) | runs.c.number.in_(last_nights))
    with engine.connect() as connection:
        return pinned.union(*connection.execute(of_events), connection.scalars(others))


def _record_bytes(
    engine: Engine, home: Path, every_run: list[RunState]
) -> tuple[int, dict[str, int]]:
    """Return what is never freed, and what each run's trials and its jobs' logs take."""
    lasting, of_trials = footprint.database_bytes(engine)
    records = {run.id: of_trials.get(run.number, 0) for run in every_run}
    for path, status in _files(home / "logs"):
        if (run_id := path.name.partition("-")[0]) in records:
            records[run_id] += status.st_size
    return lasting, records


def _free(
    engine: Engine,
    home: Path,
    purged: list[str],
    thinned: list[str],
    doomed: dict[Path, os.stat_result],
) -> None:
    """Mark the runs first, so that a stop half-way leaves spare files and no damage."""
    with engine.begin() as connection:
        for run_id in purged:
            connection.execute(runs.update().where(runs.c.id == run_id).values(purged=True))
    for path, status in doomed.items():
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_mtime == status.st_mtime:
                path.unlink()
    for run_id in thinned:
        footprint.drop_trials(engine, run_id)
        for log in (home / "logs").glob(f"{run_id}-*.log"):
            log.unlink(missing_ok=True)


def _files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                yield Path(parent, name), os.stat(Path(parent, name))


def _needed_by(engine: Engine, run: RunState) -> set[str]:
    needed = set(queries.definition_of(engine, run.id).artifacts)
    added = select(trials.c.artifacts).where(trials.c.run == run.number, trials.c.artifacts != "")
    with engine.connect() as connection:
        for digests in connection.execution_options(yield_per=queries.PAGE).scalars(added):
            needed.update(digests.split())
        named = select(results.c.artifacts).where(results.c.run == run.number)
        for artifacts in connection.scalars(named.where(results.c.artifacts != "{}")):
            needed.update(json.loads(artifacts).values())
    return needed
