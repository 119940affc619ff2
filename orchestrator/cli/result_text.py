"""One result as text: on a line, or in full with its provenance."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from orchestrator.model.codec import decode
from orchestrator.model.phrases import figure
from orchestrator.model.result import Measurement, Metric, Result
from orchestrator.model.run import Definition
from orchestrator.model.terminal import printable
from orchestrator.model.view import describe
from orchestrator.reporting.describe import execution_text
from orchestrator.store.queries import StoredTrial
from workers.process.artifacts import Artifacts
from workers.process.attempt import Execution
from workers.process.limits import UMASK


def one_line(number: int, result: Result) -> str:
    metrics = describe({name: figure(each.value) for name, each in result.metrics.items()})
    words = describe({**result.parameters, **result.verdicts})
    line = f"{number:>5}  {result.outcome:<16}  {words}  {metrics}"
    return printable(line).replace("\n", " ").rstrip()


def print_result(number: int, result: Result, definition: Definition, home: Path) -> None:
    artifacts = Artifacts.in_home(home)
    provenance = definition.provenance
    facts = {
        **{name: str(value) for name, value in result.parameters.items()},
        **result.verdicts,
        **{
            name: _measurement(measurement, definition.metrics.get(name, Metric()))
            for name, measurement in result.metrics.items()
        },
        **{name: str(artifacts.path(digest)) for name, digest in result.artifacts.items()},
    }
    lines = [f"Result {number}: {result.outcome}"]
    lines += (f"  {finding.message}" for finding in result.findings)
    lines += (f"  {name}: {value}" for name, value in facts.items())
    lines += ["", f"Campaign {provenance.campaign_file}, by Sweepyard {provenance.sweepyard}"]
    if checkout := provenance.checkout:
        lines.append(f"  commit {checkout.commit}{', with changes' if checkout.dirty else ''}")
    lines += (f"  {name}={value}" for name, value in provenance.environment.items())
    if limits := provenance.limits:
        shown = (f"{name} {_limit(name, value)}" for name, value in limits.items())
        lines.append(f"  limits: {', '.join(shown)}")
    lines.append("  --json adds the campaign's text, the compilers and the source hashes")
    print(printable("\n".join(lines)))


def _limit(name: str, value: int) -> str:
    return "unlimited" if value < 0 else f"{value:03o}" if name == UMASK else str(value)


def _measurement(measurement: Measurement, metric: Metric) -> str:
    text = f"{figure(measurement.value, 6)} {metric.unit}".rstrip()
    if measurement.interval:
        text += " ({:.4g} to {:.4g})".format(*measurement.interval)
    return text


def print_trials(trials: Sequence[StoredTrial], home: Path) -> None:
    artifacts = Artifacts.in_home(home)
    for trial in trials:
        record = trial.record
        started = f"{datetime.fromtimestamp(record.started):%Y-%m-%d %H:%M:%S}"
        heading = f"Trial {trial.order.key.hex()[:12]} of stage {trial.stage}, at {started}"
        if machine := record.machine:
            heading += f" on {machine.host} ({', '.join([machine.cpu, *machine.gpus])})"
        lines = ["", heading, *record.fault.splitlines()]
        executions = decode(record.executions, list[Execution])
        if trial.stage == "time":  # they differ from the test's own only in their folders
            lines.append(f"  {len(executions)} builds took turns; --json has their commands")
            executions = []
        for execution in executions:
            lines.append(execution_text(execution))
            if execution.whole_log:
                lines.append(f"  the whole log is {artifacts.path(execution.whole_log)}")
        print(printable("\n".join(lines)))
