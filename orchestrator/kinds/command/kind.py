"""The one stage of kind `command`, and how the repeats of a combination become a result."""

import dataclasses
from collections.abc import Iterator, Mapping

from orchestrator.campaign.inputs import files_for
from orchestrator.kinds.command.benchmarks import USUAL_METRICS, measurement_of, results_of
from orchestrator.kinds.command.plan import BUILT_IN_METRICS, CommandPlan, make_plan
from orchestrator.kinds.command.section import CommandCampaign
from orchestrator.kinds.command.summary import CommandSummary, view_of
from orchestrator.model.codec import short_digest
from orchestrator.model.result import ABANDONED, Finding, Metric, Parameter, Result
from orchestrator.model.trial import Finished, Needs, Trial
from orchestrator.plugin.contract import Forecast, Kind, Run, in_order
from workers.command import Ending, Invocation, Reading, invoke
from workers.errors import InputError
from workers.history.benchmark_files import Record, read_records
from workers.process.artifacts import Artifacts
from workers.process.snapshot import digests
from workers.process.template import fill


class CommandKind(Kind[CommandCampaign, CommandPlan, CommandSummary]):
    section = CommandCampaign
    plan = CommandPlan
    summary = CommandSummary
    outcomes = tuple(Ending)
    failures = (Ending.FAILED, Ending.CRASHED, Ending.TIMED_OUT)
    prepare = staticmethod(make_plan)
    view = staticmethod(view_of)

    def forecast(self, plan: CommandPlan) -> Forecast:
        needs = {Needs(node_type=plan.node_type): plan.node_type_place}
        needs.setdefault(Needs(plan.cores.most, 0, plan.node_type), plan.cores.place)
        needs.setdefault(Needs(plan.cores.most, plan.gpus.most, plan.node_type), plan.gpus.place)
        return Forecast(plan.matrix.count() * plan.repeats, needs=needs)

    def metrics(self, plan: CommandPlan) -> dict[str, Metric]:
        return plan.metrics | (USUAL_METRICS if plan.results_file else BUILT_IN_METRICS)

    def sources(self, plan: CommandPlan, artifacts: Artifacts) -> Mapping[str, str]:
        return digests(plan.files.inputs, plan.files.directory)

    def stages(self, plan: CommandPlan, run: Run) -> CommandSummary:
        summary = CommandSummary(self.metrics(plan))

        def execute() -> None:
            for results in in_order(_finished(plan, run)):
                for result in results:
                    summary.add(result)
                    if plan.results_file:  # only now is its number known
                        run.report(result, summary.results)

        run.stage("run", execute)
        return summary

    def narrowed(self, plan: CommandPlan, parameters: Mapping[str, Parameter]) -> CommandPlan:
        return dataclasses.replace(plan, matrix=plan.matrix.only(parameters))


def _finished(plan: CommandPlan, run: Run) -> Iterator[tuple[int, list[Result]]]:
    """Report each combination when its last repeat ends, and yield it with its position."""
    types = {name: values.reported_as() for name, values in plan.matrix.parameters.items()}
    definition = short_digest((plan.command.words, plan.files.stdin, sorted(plan.patterns.items())))
    begun: dict[int, tuple[dict[str, str], dict[int, Finished[Reading]]]] = {}

    def trials() -> Iterator[Trial[Reading]]:
        for position, values in enumerate(plan.matrix.combinations()):
            begun[position] = values, {}
            yield from _trials(plan, values)

    for index, finished in run.as_completed(trials(), plan.matrix.count() * plan.repeats):
        position, repeat = divmod(index, plan.repeats)
        values, repeats = begun[position]
        repeats[repeat] = finished
        if len(repeats) == plan.repeats:
            del begun[position]
            parameters = {name: types[name](text) for name, text in values.items()}
            finishes = list(in_order(repeats.items()))
            result = _result(parameters, finishes, definition)
            if plan.results_file:
                yield position, _benchmarks(plan, result, finishes, run.artifacts)
            else:
                run.report(result, position + 1)
                yield position, [result]


def _benchmarks(
    plan: CommandPlan, whole: Result, repeats: list[Finished[Reading]], artifacts: Artifacts
) -> list[Result]:
    """Return a result for each benchmark in the command's file, or else one that says why not."""
    name, records = plan.results_file, list[Record]()
    whole = dataclasses.replace(whole, parameters={**whole.parameters, "benchmark": ""}, metrics={})
    if whole.outcome != Ending.OK:
        return [whole]
    try:
        for reading in (each.answer for each in repeats if each.answer):
            if name not in reading.files:
                raise InputError(f"it did not write `{name}`")
            records += read_records(artifacts.read(reading.files[name]), name)
    except InputError as error:
        return [dataclasses.replace(whole, outcome=Ending.FAILED, findings=(Finding(str(error)),))]
    known = plan.metrics | USUAL_METRICS
    return [
        dataclasses.replace(
            each,
            parameters={**whole.parameters, **each.parameters},
            metrics={name: value for name, value in each.metrics.items() if name in known},
            artifacts=whole.artifacts,
            trials=whole.trials,
        )
        for each in results_of(records, whole.node_type)
    ]


def _trials(plan: CommandPlan, values: dict[str, str]) -> Iterator[Trial[Reading]]:
    needs = Needs(plan.cores.of(values), plan.gpus.of(values), plan.node_type)
    invocation = Invocation(
        values=values,
        arguments=plan.command.arguments(values),
        timeout=plan.timeout,
        environment={"OMP_NUM_THREADS": str(needs.cores)}
        | {name: fill(text, values) for name, text in plan.environment.items()},
        files=files_for(plan.files, plan.inputs, plan.command, values),
        patterns=plan.patterns,
    )
    for repeat in range(plan.repeats):
        yield Trial(invoke, invocation, needs, repeat)


def _result(
    parameters: dict[str, Parameter], repeats: list[Finished[Reading]], definition: str
) -> Result:
    """Combine repeats. The first that failed decides the outcome, and the others are measured."""
    good = [each.answer for each in repeats if each.answer and each.answer.ending == Ending.OK]
    decisive = next(
        (each for each in repeats if not each.answer or each.answer.ending != Ending.OK), repeats[0]
    )
    reading = decisive.answer
    samples: dict[str, list[float]] = {}
    for each in good or ([reading] if reading else []):
        measured = {"seconds": each.exit.seconds, "peak_bytes": float(each.exit.peak_bytes)}
        for name, value in (each.metrics | measured).items():
            samples.setdefault(name, []).append(value)

    if reading is None:
        problems = [decisive.fault]
    elif reading.ending != Ending.OK:
        problems = [reading.complaint]
    else:
        problems = list(dict.fromkeys(remark for each in good for remark in each.remarks))
    return Result(
        parameters=parameters,
        outcome=reading.ending if reading else ABANDONED,
        metrics={name: measurement_of(values) for name, values in samples.items()},
        findings=tuple(map(Finding, problems)),
        artifacts=reading.files if reading else {},
        trials=(*(each.key for each in repeats if each is not decisive), decisive.key),
        definition=definition,
        node_type=decisive.node_type,
        numbers=short_digest(reading.files) if reading and reading.files else "",
    )
