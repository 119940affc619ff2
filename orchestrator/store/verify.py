"""Finds damage: rows that contradict each other, and artifacts that are missing or changed."""

import importlib
import itertools
from collections import Counter
from collections.abc import Iterator

import msgspec
from sqlalchemy import Engine

from orchestrator.model.codec import decode, decode_plainly
from orchestrator.model.run import RunState
from orchestrator.model.trial import DECISION, Order
from orchestrator.store import dialects, queries
from workers.process.artifacts import Artifacts, file_digest
from workers.process.attempt import Execution


def find_damage(engine: Engine, artifacts: Artifacts) -> Iterator[str]:
    with engine.connect() as connection:
        yield from dialects.damage(connection)
    checked: set[str] = set()
    for run in queries.list_runs(engine):
        needed: set[str] = set()
        try:
            needed.update(queries.definition_of(engine, run.id).artifacts)
            problems = [*_check_trials(engine, run, needed), *_check_results(engine, run, needed)]
        except (msgspec.DecodeError, ValueError) as error:
            problems = [f"a row cannot be read ({error})"]
        if not run.purged:
            problems += _check_artifacts(needed - checked, artifacts)
            checked |= needed
        yield from (f"run {run.id}: {problem}" for problem in problems)


def _check_trials(engine: Engine, run: RunState, needed: set[str]) -> Iterator[str]:
    renaming = importlib.import_module("orchestrator.store.migrations.versions.0002_trial_names")
    former_names = {name: former for former, name in renaming.NAMES.items()}
    for trial in queries.trials_of(engine, run.id):
        order, record = trial.order, trial.record
        keyed_by = (order.function, former_names.get(order.function, ""))
        if all(Order.of(name, *order[2:]).key != order.key for name in keyed_by):
            yield f"trial {order.key.hex()} does not match its key"
        decode(record.executions, list[Execution])
        if record.answer is not None:
            decode_plainly(record.answer)
            if record.machine is None and order.function != DECISION:
                yield f"the machine of trial {order.key.hex()} is missing"
        needed.update(record.artifacts.split())


def _check_results(engine: Engine, run: RunState, needed: set[str]) -> Iterator[str]:
    outcomes = Counter[str]()
    results = queries.results_of(engine, run)
    while page := list(itertools.islice(results, queries.PAGE)):
        keys = list({key for _, result in page for key in result.trials})
        stored = {trial.order.key for trial in queries.trials_with_keys(engine, run.id, keys)}
        for number, result in page:
            outcomes[result.outcome] += 1
            needed.update(result.artifacts.values())
            if not (run.thinned or stored.issuperset(result.trials)):
                yield f"result {number} rests on a trial that is missing"
    if outcomes != run.outcomes:
        yield f"it counts the results {run.outcomes}, but holds {dict(outcomes)}"


def _check_artifacts(digests: set[str], artifacts: Artifacts) -> Iterator[str]:
    for digest in sorted(digests):
        if digest not in artifacts:
            yield f"artifact {artifacts.path(digest)} is missing"
        elif file_digest(artifacts.path(digest)) != digest:
            yield f"artifact {artifacts.path(digest)} has changed"
