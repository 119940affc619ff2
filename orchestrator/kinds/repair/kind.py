"""Repairs a variant for all its tests, and races it against the baseline and the variant."""

import dataclasses
from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.kinds.repair.mending import Mending, by_appending, fragment_for, mended
from orchestrator.kinds.repair.summary import Outcome, Repair, Speed, view_of
from orchestrator.model.result import Direction, Finding, Measurement, Metric, Result
from orchestrator.model.trial import Trial
from orchestrator.plugin.contract import Forecast, Run
from orchestrator.stages.blame.answer import Bisection, Status
from orchestrator.stages.blame.descent import Descent
from orchestrator.stages.blame.premises import Premises
from orchestrator.stages.blame.probing import MixingError
from orchestrator.stages.blame.question import Question, VariantCampaign, read_question
from orchestrator.stages.test.kind import ProgramKind
from orchestrator.stages.timing import worth_timing
from workers.build.fragments import CMAKE, MAKE
from workers.process.attempt import Attempt
from workers.process.timing import Policy
from workers.variability.mixing.objects import Sides
from workers.variability.speed import Race, race


@dataclass(frozen=True)
class RepairPlan(Question):
    timing: Policy | None


class RepairKind(ProgramKind[VariantCampaign, RepairPlan, Repair]):
    section = VariantCampaign
    plan = RepairPlan
    summary = Repair
    outcomes = tuple(Outcome)
    failures = (Outcome.UNSTABLE, Outcome.UNEXPLAINED, Outcome.PROGRAM_ERROR)
    view = staticmethod(view_of)

    def prepare(self, section: VariantCampaign, campaign: Campaign, attempt: Attempt) -> RepairPlan:
        question = read_question(section, campaign, attempt)
        return RepairPlan(question.subject, question.variant, section.timing.policy)

    def forecast(self, plan: RepairPlan) -> Forecast:
        return plan.forecast

    def metrics(self, plan: RepairPlan) -> dict[str, Metric]:
        return {"files": Metric(better=Direction.LOWER), "speedup": Metric("x", Direction.HIGHER)}

    def stages(self, plan: RepairPlan, run: Run) -> Repair:
        descents = list(plan.descents(run))
        repair = Repair(plan.subject.baseline.name, plan.variant.name, Outcome.UNEXPLAINED)
        try:
            repair = _repaired(repair, descents, plan, run)
        except MixingError as error:
            repair = dataclasses.replace(repair, message=str(error))
        for descent in descents:
            run.report(_result(repair, descent))
        counts = (d.probing.reference.executions + d.probing.executions.total() for d in descents)
        return dataclasses.replace(repair, executions=sum(counts))


def _repaired(repair: Repair, descents: list[Descent], plan: RepairPlan, run: Run) -> Repair:
    checks = [descent.check() for descent in descents]
    answers = [each for each in checks if isinstance(each, Bisection)]
    stopped = [each for each in answers if each.status != Status.NO_DIFFERENCE]
    if stopped or len(answers) == len(checks):
        answer = (stopped or answers)[0]
        outcome = Outcome(answer.status)
        return dataclasses.replace(
            repair, status=outcome, message=answer.message, built=answer.built
        )

    differing = [
        (d, each) for d, each in zip(descents, checks, strict=True) if isinstance(each, tuple)
    ]
    for descent, difference in differing:
        # Other flags would only hide an error. A stack that is too small for a flag is none.
        error = descent.at("premises", Premises(descent.probing, *difference).program_error)
        if error and not (error.crash and error.crash.is_stack_overflow):
            return dataclasses.replace(repair, status=Outcome.PROGRAM_ERROR, message=error.message)
    first = differing[0][1][0]
    files = sorted({file for _, (sides, _) in differing for file in sides.files})
    mending = Mending(Sides(first.baseline, first.variant, tuple(files)))
    for descent, difference in differing:
        try:
            mending = mended(mending, descent, difference)
        except MixingError as error:
            test = descent.probing.reference.plan.name
            where = f" (in test `{test}`; --test repairs another alone)" * (len(descents) > 1)
            raise MixingError(f"{error}{where}") from None
    if not descents[0].at("verify", lambda: mending.passes(descents)):
        raise MixingError("what mends one test makes another differ")
    mending = descents[0].at("verify", lambda: by_appending(mending, descents))
    fragment = descents[0].at(
        "verify", lambda: fragment_for(mending, plan.subject.program, descents)
    )
    probed = [each.probing.of_builds([mending.build])[0] for each in descents]
    is_noisy = any(each.probing.standard.is_noisy for each in descents)
    timing = plan.timing
    speeds = (
        run.stage("time", lambda: _speeds(mending, descents, plan, timing, run)) if timing else {}
    )
    return dataclasses.replace(
        repair,
        status=Outcome.REPAIRED,
        message=fragment.problem,
        bit_equal=not (
            is_noisy or any(each.exact or each.rounding or each.is_as_printed for each in probed)
        ),
        files=mending.names,
        link=not mending.sides.linked_as_variant,
        flags=mending.undo,
        cmake=fragment.text if fragment.system == CMAKE else "",
        make=fragment.text if fragment.system == MAKE else "",
        speeds=speeds,
    )


def _speeds(
    mending: Mending, descents: list[Descent], plan: RepairPlan, policy: Policy, run: Run
) -> dict[str, Speed]:
    speeds = {}
    references = [each.probing.reference for each in descents]
    timed = worth_timing(references, plan.subject.suite.timed) if plan.subject.suite else references
    for descent in descents:
        reference = descent.probing.reference
        if reference not in timed or reference.why_not_timed(mending.sides.variant.toolchain):
            continue
        linked = descent.probing.link([mending.sides.variant, mending.build])
        builds = tuple(each.built for each in linked)
        request = Race(
            reference.built,
            builds,
            reference.plan.test,
            reference.needs.cores,
            reference.timeout,
            policy,
        )
        times = run.one(
            Trial(race, request, dataclasses.replace(reference.needs, whole_node=True))
        ).answer
        if times and (repaired := times.timings[1]):
            variant = whole.speedup if (whole := times.timings[0]) else None
            speeds[reference.plan.name] = Speed(variant, repaired.speedup, times.conditions)
    return speeds


def _result(repair: Repair, descent: Descent) -> Result:
    reference = descent.probing.reference
    metrics = {"files": Measurement(float(len(repair.files)))}
    if speed := repair.speeds.get(reference.plan.name):
        kept = speed.repaired
        metrics["speedup"] = Measurement(kept.value, (kept.low, kept.high))
    need = f"`{' '.join(repair.flags)}`" if repair.flags else "the baseline's flags"
    findings = [Finding(f"needs {need}", name) for name in repair.files]
    return Result(
        parameters={"variant": repair.variant, "test": reference.plan.name},
        outcome=repair.status,
        metrics=metrics,
        findings=tuple(findings) or (Finding(repair.message or "needs the baseline's link"),),
        trials=(reference.observed.key, *descent.probing.trials),
        definition=reference.definition,
        node_type=reference.needs.node_type,
    )
