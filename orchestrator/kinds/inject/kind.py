"""The stages of kind `inject`: the baseline, one instrumented build, and a trial per injection."""

import dataclasses
import itertools
from collections.abc import Sequence

from orchestrator.kinds.inject.instrumenting import InstrumentedProgram, instrumented, switches_of
from orchestrator.kinds.inject.plan import InjectCampaign, InjectPlan, make_plan
from orchestrator.kinds.inject.summary import InjectSummary, Tally
from orchestrator.kinds.inject.view import view_of
from orchestrator.model.codec import short_digest
from orchestrator.model.result import ABANDONED, Direction, Finding, Measurement, Metric, Result
from orchestrator.model.trial import Finished, Needs, Trial
from orchestrator.plugin.contract import Forecast, Run
from orchestrator.stages.test.baseline import establish
from orchestrator.stages.test.kind import ProgramKind
from orchestrator.stages.test.noise import measure_noise
from orchestrator.stages.test.reference import Reference
from workers.errors import InputError, UnfinishedError
from workers.injection.locate import Catalogue, Injection, Located, keep_catalogue, locate
from workers.injection.perturbation import Perturbation
from workers.injection.scoring import Outcome, Scorer
from workers.variability.search.inquiry import Depth


class InjectKind(ProgramKind[InjectCampaign, InjectPlan, InjectSummary]):
    section = InjectCampaign
    plan = InjectPlan
    summary = InjectSummary
    outcomes = tuple(Outcome)
    failures = (Outcome.WRONG, Outcome.MISSED)
    prepare = staticmethod(make_plan)
    view = staticmethod(view_of)

    def forecast(self, plan: InjectPlan) -> Forecast:
        remark = "The sites will be known once the program has been compiled."
        return Forecast(
            plan.sample or 0, 3 * (plan.subject.objects or 0), plan.subject.needs, remark
        )

    def metrics(self, plan: InjectPlan) -> dict[str, Metric]:
        return {"executions": Metric(better=Direction.LOWER), "effect": Metric()}

    def stages(self, plan: InjectPlan, run: Run) -> InjectSummary:
        subject = plan.subject
        building = subject.building(run)
        references = run.stage("baseline", lambda: establish(run, subject, building))
        for reference in (each for each in references if each.plan.rules.by_rounding):
            if obstacle := measure_noise(run, reference).obstacle:
                raise InputError(obstacle, "give another `tolerance`", reference.plan.place)
        program = run.stage("instrument", lambda: instrumented(run, subject, references))
        return run.stage("inject", lambda: _inject(plan, program, references, run))


def _inject(
    plan: InjectPlan, program: InstrumentedProgram, references: list[Reference], run: Run
) -> InjectSummary:
    sites, depth = plan.wanted(program.sites), plan.inquiry.depth
    searched, others = (program.functions, program.lines)[:: -1 if depth == Depth.LINE else 1]
    kept = run.one(Trial(keep_catalogue, Catalogue(searched, list(switches_of(others)))))
    if not (catalogue := kept.answer):
        raise UnfinishedError(kept.fault)
    blank = Injection((), program.built, program.units, catalogue, program.standards, plan.inquiry)
    nodes = max(each.needs.nodes for each in references)
    cores, gpus = (max(getattr(e.needs, n) for e in references) for n in ("cores", "gpus"))
    needs = Needs(cores, gpus, references[0].needs.node_type, nodes=nodes)
    definition = short_digest(
        ([each.definition for each in references], depth, plan.inquiry.method)
    )

    to_run, to_report = itertools.tee(plan.injections(sites))
    trials = (
        Trial(locate, dataclasses.replace(blank, perturbations=each), needs) for each in to_run
    )
    scorer, tally = Scorer(program.calls, depth), Tally()
    for planted, finished in zip(to_report, run.map(trials, plan.count(sites)), strict=True):
        outcome = ABANDONED
        if located := finished.answer:
            planted_at = [each.site for each in planted]
            outcome = scored = scorer.outcome(planted_at, located)
            tally.add(planted_at, located, scored)
        run.report(_result(planted, finished, outcome, definition))
    return tally.summary(depth, plan.inquiry.method, len(sites), program.left_out)


def _result(
    planted: Sequence[Perturbation], finished: Finished[Located], outcome: str, definition: str
) -> Result:
    first, located = planted[0], finished.answer
    metrics, findings = {}, [Finding(finished.fault)]
    if located:
        metrics = {"executions": float(located.executions), "effect": located.effect}
        unseen = "absorbed" if located.executed else "never executed"
        findings = [Finding(located.message if located.measurable else unseen)]
        findings += (Finding(f"blamed {p.function}", p.file, p.line) for p in located.blamed)
    return Result(
        parameters={
            "site": " ".join(each.site.name for each in planted),
            "file": first.site.place.file,
            "line": first.site.place.line,
            "function": first.site.place.function,
            "operation": first.site.operation,
            "perturbation": str(first.change),
            "amount": first.amount,
        },
        outcome=outcome,
        metrics={name: Measurement(value) for name, value in metrics.items()},
        findings=tuple(findings),
        trials=(finished.key,),
        definition=definition,
        node_type=finished.node_type,
    )
