"""The stages of kind `predict`: read the program, calibrate, predict, and run to compare."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.kinds.predict.comparison import METRICS, Outcome, compared, failed
from orchestrator.kinds.predict.plan import Case, PredictPlan, make_plan
from orchestrator.kinds.predict.section import PredictCampaign
from orchestrator.kinds.predict.summary import PredictSummary, view_of
from orchestrator.model.codec import short_digest, to_json
from orchestrator.model.result import ABANDONED, Finding, Metric, Parameter, Result
from orchestrator.model.trial import Finished, Needs, Trial
from orchestrator.model.view import Block
from orchestrator.plugin.contract import Forecast, Kind, Run
from orchestrator.stages.build.program import folder_of
from orchestrator.stages.calibration.platforms import calibrated
from workers.build.toolchain import Toolchain
from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.measuring.running import Counted, Launch, run_counted
from workers.prediction.prediction import THREADS
from workers.prediction.timing.platform import Platform
from workers.prediction.trials import Answered, Asking, Read, answer, read
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt


class PredictKind(Kind[PredictCampaign, PredictPlan, PredictSummary]):
    section = PredictCampaign
    plan = PredictPlan
    summary = PredictSummary
    outcomes = tuple(Outcome)
    failures = (Outcome.MISCOUNTED, Outcome.FAILED)

    def prepare(
        self, section: PredictCampaign, campaign: Campaign, attempt: Attempt
    ) -> PredictPlan:
        return make_plan(section, campaign, attempt)

    def forecast(self, plan: PredictPlan) -> Forecast:
        needs = [(each.venue.platform.needs(each.ranks), each.venue) for each in plan.cases()]
        surveys = [
            (t.needs, v) for v in plan.venues if not v.calibration for t in v.platform.surveys()
        ]
        places = {each: venue.platform.place for each, venue in [*needs, *surveys]}
        return Forecast(1 + len(surveys) + 2 * len(needs), needs=places)

    def metrics(self, plan: PredictPlan) -> dict[str, Metric]:
        return METRICS

    def source_folder(self, section: PredictCampaign, campaign: Campaign) -> Path:
        return folder_of(section.program, campaign)

    def sources(self, plan: PredictPlan, artifacts: Artifacts) -> Mapping[str, str]:
        return plan.reading.program.sources(artifacts)

    def toolchains(self, plan: PredictPlan) -> Mapping[str, Toolchain]:
        used = [plan.reading.clang, *(each.platform.target.toolchain for each in plan.venues)]
        return {each.name: each for each in used}

    def stages(self, plan: PredictPlan, run: Run) -> PredictSummary:
        program = run.stage("read", lambda: _read(plan, run))
        platforms = run.stage("calibrate", lambda: _calibrate(plan, program, run))
        answers = run.stage("predict", lambda: _predict(plan, program, platforms, run))
        return run.stage("compare", lambda: _compare(plan, program, answers, run))

    def view(self, summary: PredictSummary) -> Sequence[Block]:
        return list(view_of(summary))


def _read(plan: PredictPlan, run: Run) -> Read:
    is_heavy = bool(plan.reading.program.own_build or plan.reading.profile)
    finished = run.one(Trial(read, plan.reading, Needs(whole_node=is_heavy)))
    if not finished.answer or finished.answer.failure:
        raise InputError(
            finished.answer.failure if finished.answer else finished.fault, "", plan.place
        )
    return finished.answer


def _calibrate(plan: PredictPlan, program: Read, run: Run) -> dict[str, Platform]:
    return {
        each.platform.target.name: each.calibration
        or calibrated(each.platform, run, program.operations)[0]
        for each in plan.venues
    }


def _predict(
    plan: PredictPlan, program: Read, platforms: Mapping[str, Platform], run: Run
) -> list[Finished[Answered]]:
    """The formulas are written for the case with the most ranks."""
    assert program.bitcode
    values = program.profiled | plan.unknowns | {THREADS: 1.0}  # as in the runs to compare with
    cases, settings = list(plan.cases()), tuple(values.items())
    widest = max(reversed(cases), key=lambda each: each.ranks)
    requests = (
        Asking(
            program.bitcode,
            Question(each.ranks, each.arguments, settings),
            platforms[each.venue.platform.target.name],
            each is widest,
        )
        for each in cases
    )
    return list(run.map([Trial(answer, each) for each in requests]))


def _compare(
    plan: PredictPlan, program: Read, answers: Sequence[Finished[Answered]], run: Run
) -> PredictSummary:
    cases, summary = list(plan.cases()), PredictSummary(profiled=program.profiled)
    runs = run.map([_launch(plan, each) for each in cases])
    for case, predicted, ran in zip(cases, answers, runs, strict=True):
        target, result = case.venue.platform.target, _blank_result(plan, case, predicted, ran)
        prediction = predicted.answer.prediction if predicted.answer else None
        if prediction and ran.answer and not ran.answer.failure:
            comparison, metrics, findings = compared(case, prediction, ran.answer, plan.tolerance)
            artifacts = {"prediction.json": run.artifacts.keep(to_json(prediction).encode())}
            result = replace(
                result, outcome=comparison.outcome, metrics=metrics, artifacts=artifacts
            )
            if ran.answer.conditions and not target.cluster:
                summary.conditions.append(ran.answer.conditions)
        else:
            reasons = (e.answer.failure if e.answer else e.fault for e in (predicted, ran))
            why = next(filter(None, reasons))
            comparison, findings = failed(case, why), [Finding(why)]
        run.report(replace(result, findings=tuple(findings)))
        summary.comparisons.append(comparison)
        if prediction and prediction.formulas.formula:
            summary.model, summary.model_platform = prediction, target.name
    return summary


def _blank_result(
    plan: PredictPlan, case: Case, predicted: Finished[Answered], ran: Finished[Counted]
) -> Result:
    """As it stays if there is nothing to compare."""
    target = case.venue.platform.target
    parameters: dict[str, Parameter] = {"platform": target.name, "ranks": case.ranks}
    if case.size:
        parameters["size"] = int(case.size) if case.size.isdecimal() else case.size
    definition = (plan.arguments, target.flags.added, target.cluster, target.options)
    return Result(
        parameters,
        Outcome.FAILED if predicted.answer and ran.answer else ABANDONED,
        trials=(predicted.key, ran.key),
        definition=short_digest(definition),
        node_type=ran.node_type,
    )


def _launch(plan: PredictPlan, case: Case) -> Trial[Counted]:
    platform = case.venue.platform
    is_timed = not (platform.target.cluster or platform.is_crowded(case.ranks))
    request = Launch(
        plan.reading.program,
        platform.target,
        case.ranks,
        case.arguments,
        plan.repeats if is_timed else 1,
        plan.timeout,
    )
    return Trial(run_counted, request, platform.needs(case.ranks))
