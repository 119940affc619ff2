"""Runs, results and trials, as the JSON documents and the text that commands print."""

import shlex
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec import ValidationError

from orchestrator.model.codec import decode, decode_plainly
from orchestrator.model.event import Event, Incident
from orchestrator.model.phrases import node_hours
from orchestrator.model.result import Result
from orchestrator.model.run import Definition, RunState, Status
from orchestrator.model.view import Block, Note
from orchestrator.store.queries import StoredTrial
from workers.errors import InputError
from workers.process.attempt import Execution


def run_document(run: RunState) -> dict[str, Any]:
    return {
        "run": run.id,
        "name": run.name,
        "kind": run.kind,
        "status": run.status,
        "message": run.message,
        "created": run.created,
        "finished": run.finished,
        "commit": run.commit,
        "flow_page": run.flow_page,
        "progress": run.progress,
        "node_hours": run.node_hours,
        "idle_share": run.idle_share,
        "parent": run.parent,
        "parent_result": run.parent_result,
        "outcomes": run.outcomes,
        "summary": decode_plainly(run.summary) if run.summary else {},
    }


def answer_document(run: RunState) -> dict[str, Any]:
    """Return the summary of a bisection or repair or, if it has none, the run."""
    return {"run": run.id, **decode_plainly(run.summary)} if run.summary else run_document(run)


def outcome_counts(run: RunState) -> str:
    counts = sorted(run.outcomes.items(), key=lambda entry: -entry[1])
    return ", ".join(f"{count} {outcome}" for outcome, count in counts) or "no results"


def run_notes(run: RunState) -> Iterator[Note]:
    yield Note(f"{run.name}: run {run.id} is {run.status}, with {outcome_counts(run)}.")
    if run.status in (Status.RUNNING, Status.INTERRUPTED) and run.progress.stage:
        total = f" of {run.progress.total}" if run.progress.total else ""
        yield Note(f"Stage {run.progress.stage} has {run.progress.done}{total} trials done.")
    if run.node_hours is not None:
        idle = f"{run.idle_share:.0%} of them idle"
        yield Note(f"Its jobs have used {node_hours(run.node_hours)}, {idle}.")


def run_view(run: RunState) -> Iterator[Block]:
    yield from run_notes(run)
    yield from summary_view(run)


def summary_view(run: RunState) -> Iterator[Block]:
    from orchestrator.plugin.registry import load_kind  # slow to import, and `runs` needs none

    if run.summary:
        try:
            kind = load_kind(run.kind)
            summary = decode(run.summary, kind.summary)
        except InputError as error:
            yield Note(f"Its summary is only in --json, since {error.problem}.")
        except ValidationError:
            yield Note(f"Its summary is only in --json, since kind `{run.kind}` has changed.")
        else:
            yield from kind.view(summary)


def ending(run: RunState) -> str:
    """Say why a run is not complete, and what to do."""
    if run.status == Status.INTERRUPTED:
        return f"{run.message}; carry on with `sweepyard resume {run.id}`"
    return run.message


def result_document(number: int, result: Result) -> dict[str, Any]:
    metrics = result.metrics
    document = {
        "result": number,
        "parameters": result.parameters,
        "outcome": result.outcome,
        "metrics": {name: each.value for name, each in metrics.items()},
        "intervals": {name: each.interval for name, each in metrics.items() if each.interval},
        "samples": {name: each.samples for name, each in metrics.items() if each.samples},
        "findings": result.findings,
        "artifacts": result.artifacts,
        "node_type": result.node_type,
    }
    return document | {name: word for name, word in result.verdicts.items() if name not in document}


def event_document(event: Event) -> dict[str, Any]:
    others = {name: each for name, each in vars(event).items() if name not in ("change", "number")}
    return {"event": event.number, **vars(event.change), **others}


def incident_document(incident: Incident) -> dict[str, Any]:
    return {**event_document(incident.event), "also": list(map(event_document, incident.others))}


def provenance_document(definition: Definition) -> dict[str, Any]:
    return {**vars(definition.provenance), "plan": decode_plainly(definition.plan)}


def trial_document(trial: StoredTrial) -> dict[str, Any]:
    order, record = trial.order, trial.record
    return {
        "trial": order.key,
        "stage": trial.stage,
        "function": order.function,
        "description": decode_plainly(order.description),
        "answer": None if record.answer is None else decode_plainly(record.answer),
        "fault": record.fault,
        "attempts": record.attempts,
        "started": datetime.fromtimestamp(record.started, UTC),
        "seconds": record.seconds,
        "machine": record.machine,
        "commands": decode_plainly(record.executions),
    }


def command_line(execution: Execution, environment: Mapping[str, str] | None = None) -> str:
    """Write a line for a shell. Given the run's environment, it lets no other variable in."""
    variables = {**(environment or {}), **execution.environment}
    words = [f"{name}={value}" for name, value in variables.items()]
    if words:
        words = ["env", *(["-i"] if environment else []), *words]
    line = f"cd {shlex.quote(execution.folder)} && {shlex.join([*words, *execution.arguments])}"
    return f"{line} < {shlex.quote(execution.stdin)}" if execution.stdin else line


def execution_text(execution: Execution, environment: Mapping[str, str] | None = None) -> str:
    ended = execution.exit
    origin = "from the cache: " if execution.from_cache else ""
    cost = f"{ended.seconds:.3g} s, peak {ended.peak_bytes / 2**20:.1f} MiB"
    log = [f"    {line}" for line in execution.log.splitlines()]
    return "\n".join(
        [f"$ {command_line(execution, environment)}", *log, f"  {origin}{ended}, {cost}"]
    )
