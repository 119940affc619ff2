"""The one stage of kind `divergence`, and how a kernel's report becomes a result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.kinds.divergence.plan import DivergencePlan, compiler_digest, make_plan
from orchestrator.kinds.divergence.section import DivergenceCampaign
from orchestrator.kinds.divergence.summary import DivergenceSummary, Problem, view_of
from orchestrator.model.codec import short_digest, to_json
from orchestrator.model.result import (
    ABANDONED,
    Direction,
    Finding,
    Measurement,
    Metric,
    Parameter,
    Result,
)
from orchestrator.model.trial import Trial
from orchestrator.model.view import Block
from orchestrator.plugin.contract import Forecast, Kind, Run
from workers.divergence.report.model import BUGS, FAULTS, KernelReport, Trouble
from workers.divergence.toolkit import is_source
from workers.divergence.trials import inspect
from workers.errors import InputError
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.snapshot import digests, load_snapshot

OK, BUILD_FAILED = "ok", "build_failed"

_LINES = {
    "divergent_barriers": Trouble.DIVERGENT_BARRIER,
    "uncoalesced_accesses": Trouble.UNCOALESCED,
    "bank_conflicts": Trouble.BANK_CONFLICT,
    "divergent_branches": Trouble.DIVERGENT_BRANCH,
}
_METRICS = {name: Metric("lines", Direction.LOWER) for name in _LINES} | {
    "divergent_share": Metric("", Direction.LOWER),
    "instructions": Metric("", Direction.LOWER),
}


class DivergenceKind(Kind[DivergenceCampaign, DivergencePlan, DivergenceSummary]):
    section = DivergenceCampaign
    plan = DivergencePlan
    summary = DivergenceSummary
    outcomes = (OK, *(fault.value for fault in FAULTS), BUILD_FAILED)
    failures = (*(bug.value for bug in BUGS), BUILD_FAILED)

    def prepare(
        self, section: DivergenceCampaign, campaign: Campaign, attempt: Attempt
    ) -> DivergencePlan:
        return make_plan(section, campaign, attempt)

    def forecast(self, plan: DivergencePlan) -> Forecast:
        files = [Path(each.file) for each in plan.inspections()]
        return Forecast(len(files), sum(map(is_source, files)))

    def metrics(self, plan: DivergencePlan) -> dict[str, Metric]:
        return _METRICS

    def sources(self, plan: DivergencePlan, artifacts: Artifacts) -> Mapping[str, str]:
        return digests(load_snapshot(plan.settings.snapshot, artifacts), plan.settings.directory)

    def check_resumable(self, plan: DivergencePlan, attempt: Attempt) -> None:
        if plan.compiler and compiler_digest(attempt) != plan.compiler:
            raise InputError("nvcc has changed since the run began", "start a new run")

    def stages(self, plan: DivergencePlan, run: Run) -> DivergenceSummary:
        return run.stage("analyse", lambda: _analyse(plan, run))

    def view(self, summary: DivergenceSummary) -> Sequence[Block]:
        return view_of(summary)


def _analyse(plan: DivergencePlan, run: Run) -> DivergenceSummary:
    summary, unused = DivergenceSummary(), set(plan.settings.blocks)
    inspections = list(plan.inspections())
    answers = zip(inspections, run.map([Trial(inspect, each) for each in inspections]), strict=True)
    for file, compilations in groupby(answers, key=lambda pair: pair[0].file):
        has_results = False
        said: set[object] = set()
        for number, (inspection, finished) in enumerate(compilations, 1):
            parameters: dict[str, Parameter] = {"file": file}
            parameters |= {"compilation": number} if number > 1 else {}
            shared = Result(parameters, OK, trials=(finished.key,), node_type=finished.node_type)
            answer, settings = finished.answer, inspection.settings
            has_results |= answer is None or bool(answer.complaint or answer.kernels)
            if answer is None:
                _report_failure(replace(shared, outcome=ABANDONED), finished.fault, run, summary)
                continue
            if answer.complaint:
                failed = replace(shared, outcome=BUILD_FAILED)
                _report_failure(failed, answer.complaint, run, summary)
            unused.difference_update(answer.named)
            for report in [each for each in answer.kernels if _gist(each) not in said]:
                said.add(_gist(report))
                result = replace(
                    _judged(shared, report),
                    artifacts={"report.json": run.artifacts.keep(to_json(report).encode())},
                    definition=short_digest((settings.mode, settings.architecture, report.block)),
                )
                summary.add(run.report(result), report)
        summary.without_kernels += [] if has_results else [file]
    if len(summary.without_kernels) == len(plan.files):
        remedy = "a template kernel has to be instantiated or launched in the same file"
        raise InputError("none of the sources has a kernel", remedy)
    summary.unused_blocks = sorted(unused)
    return summary


def _gist(report: KernelReport) -> object:
    """Return what must differ for another compilation of a kernel to get a result of its own."""
    return report.signature, report.instructions, tuple(report.findings)


def _report_failure(result: Result, why: str, run: Run, summary: DivergenceSummary) -> None:
    file = str(result.parameters["file"])
    number = run.report(replace(result, findings=(Finding(why, file),)))
    telling = next((line for line in why.splitlines() if "error" in line), why)
    summary.add_problem(Problem(number, file, "", result.outcome, telling.splitlines()[0]))


def _judged(shared: Result, report: KernelReport) -> Result:
    """Turn a report into a result, named by the signature since a symbol may hash a path."""
    figures: dict[str, float] = {name: report.lines_with(each) for name, each in _LINES.items()}
    figures["divergent_share"] = report.values["divergent"] / max(1, sum(report.values.values()))
    figures["instructions"] = report.instructions
    return replace(
        shared,
        parameters={**shared.parameters, "kernel": report.signature},
        outcome=str(report.gravest_fault or OK),
        metrics={name: Measurement(float(value)) for name, value in figures.items()},
        findings=tuple(Finding(each.text, each.file, each.line) for each in report.findings),
    )
