"""Stores benchmarks' result files as runs of kind `command`, one for each commit and date."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from orchestrator import __version__
from orchestrator.kinds.command.benchmarks import USUAL_METRICS, results_of
from orchestrator.kinds.command.summary import CommandSummary
from orchestrator.model.codec import encode, short_digest
from orchestrator.model.result import Direction, Metric
from orchestrator.model.run import Definition, Provenance, Status
from orchestrator.store import listings
from orchestrator.store.database import Store
from orchestrator.store.writer import Writer, create_run
from workers.command import Ending
from workers.errors import InputError
from workers.history.benchmark_files import MAX_BYTES, Record, read_records
from workers.process.machine import this_machine
from workers.repository import Checkout


@dataclass(frozen=True)
class Origin:
    """What the command line says of the files. Its commit and date come before their own."""

    campaign: str
    node_type: str
    commit: str
    date: datetime | None
    higher: Sequence[str]
    """Metrics of which more is better."""


def records_in(file: Path, origin: Origin) -> list[Record]:
    try:
        with file.open("rb") as stream:
            found = read_records(stream.read(MAX_BYTES + 1), str(file))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", "check the path", str(file)) from None
    records = [
        dataclasses.replace(
            each, commit=origin.commit or each.commit, date=origin.date or each.date
        )
        for each in found
    ]
    for each in (each for each in records if not each.date):
        raise InputError(f"`{each.benchmark}` has no date", "give one with --date", str(file))
    return records


def store_records(store: Store, records: Iterable[Record], origin: Origin) -> tuple[int, int]:
    """Return how many runs are new, and how many were there already."""
    runs: dict[tuple[str, object], list[Record]] = defaultdict(list)
    for each in records:
        # The programs of one suite each write a file, some minutes apart.
        runs[each.commit, each.date and each.date.date() if each.commit else each.date].append(each)
    new = sum(_store_run(store, each, origin) for each in runs.values())
    return new, len(runs) - new


def _store_run(store: Store, records: list[Record], origin: Origin) -> bool:
    commit, date = records[0].commit, min(each.date for each in records if each.date)
    results = sorted(results_of(records, origin.node_type), key=lambda each: str(each.parameters))
    run_id = short_digest((origin.campaign, commit, date, sorted(map(repr, records))))[:16]
    stored = listings.runs_with_ids(store, [run_id]).get(run_id)
    if stored and stored.status == Status.COMPLETE:
        return False
    metrics = {name: _metric(name, origin) for each in results for name in each.metrics}
    if not stored:
        checkout = Checkout(commit, dirty=False) if commit else None
        provenance = Provenance("", "", __version__, this_machine(), {}, (), checkout)
        definition = Definition(
            origin.campaign, "command", encode(None), metrics, (Ending.FAILED,), provenance, ()
        )
        create_run(store, definition, run_id, date)
    writer, summary = Writer(store, run_id), CommandSummary(metrics)
    for number, result in enumerate(results, 1):
        writer.add_result(number, result)
        summary.add(result)
    writer.close(Status.COMPLETE, encode(summary))
    return True


def _metric(name: str, origin: Origin) -> Metric:
    is_higher = name.lower() in map(str.lower, origin.higher) or name.endswith("_per_second")
    usual = Metric("", Direction.HIGHER if is_higher else Direction.LOWER)
    return USUAL_METRICS.get(name, usual)
