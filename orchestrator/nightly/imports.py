"""Stores benchmarks' result files as runs of kind `command`, one for each commit and date."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from orchestrator import __version__
from orchestrator.kinds.command.benchmarks import USUAL_METRICS, results_of
from orchestrator.kinds.command.summary import CommandSummary
from orchestrator.model.codec import encode, short_digest
from orchestrator.model.event import Event, Verdict
from orchestrator.model.result import Direction, Metric, Result
from orchestrator.model.run import Definition, Provenance, Status
from orchestrator.store import history, listings, queries
from orchestrator.store.database import Store
from orchestrator.store.writer import Writer, create_run
from orchestrator.trends.pair import verdict_on
from workers.command import Ending
from workers.errors import InputError
from workers.history.benchmark_files import MAX_BYTES, Record, read_records
from workers.process.machine import this_machine
from workers.repository import Checkout

_MOVED = (Verdict.REGRESSION, Verdict.IMPROVEMENT)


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
    """Return how many runs are new or have gained results, and how many were there already."""
    runs: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for each in records:
        # The programs of one suite each write a file, some minutes apart.
        when = each.date and (each.date.date() if each.commit else each.date).isoformat()
        runs[each.commit, str(when)].append(each)
    new = sum(_store_run(store, key, each, origin) for key, each in runs.items())
    history.record_events(store, _turned_round(store, origin))
    return new, len(runs) - new


def _turned_round(store: Store, origin: Origin) -> Iterator[Event]:
    """Judge the events again of a metric that is only now known to be better when higher."""
    for event in history.list_events(store, origin.campaign):
        change = event.change
        if change.metric.lower() in map(str.lower, origin.higher) and change.verdict in _MOVED:
            verdict = verdict_on(
                change.before or 0, change.after or 0, _metric(change.metric, origin)
            )
            yield dataclasses.replace(event, change=dataclasses.replace(change, verdict=verdict))


def _store_run(store: Store, key: object, records: list[Record], origin: Origin) -> bool:
    run_id = short_digest((origin.campaign, origin.node_type, key))[:16]
    state = listings.runs_with_ids(store, [run_id]).get(run_id)
    stored = [each for _, each in queries.results_of(store, state)] if state else []
    known = {each.parameters["benchmark"]: each for each in stored}
    results = list(results_of(records, origin.node_type))
    if any(_values(known.get(e.parameters["benchmark"], e)) != _values(e) for e in results):
        return _store_run(store, (key, "measured again"), records, origin)
    new = [each for each in results if each.parameters["benchmark"] not in known]
    old = queries.definition_of(store, run_id) if state else _definition(records[0].commit, origin)
    metrics = {name: _metric(name, origin) for each in results for name in each.metrics}
    higher = {name: each for name, each in metrics.items() if each.better == Direction.HIGHER}
    definition = dataclasses.replace(old, metrics=metrics | old.metrics | higher)
    if state and state.status == Status.COMPLETE and not new and definition == old:
        return False
    if not state:
        create_run(store, definition, run_id, min(each.date for each in records if each.date))
    writer, summary = Writer(store, run_id), CommandSummary(definition.metrics)
    for number, result in enumerate([*stored, *new], 1):
        writer.add_result(number, result)
        summary.add(result)
    writer.flush(definition=encode(definition), reviewed=False)
    writer.close(Status.COMPLETE, encode(summary))
    return True


def _values(result: Result) -> str:
    return repr(sorted((name, each.value) for name, each in result.metrics.items()))


def _definition(commit: str, origin: Origin) -> Definition:
    checkout = Checkout(commit, dirty=False) if commit else None
    provenance = Provenance("", "", __version__, this_machine(), {}, (), checkout)
    return Definition(
        origin.campaign, "command", encode(None), {}, (Ending.FAILED,), provenance, ()
    )


def _metric(name: str, origin: Origin) -> Metric:
    is_higher = name.lower() in map(str.lower, origin.higher) or name.endswith("_per_second")
    usual = Metric("", Direction.HIGHER if is_higher else Direction.LOWER)
    return USUAL_METRICS.get(name, usual)
