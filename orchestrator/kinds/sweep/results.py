"""What one variant's build, check and timing come to on one test."""

import dataclasses
from collections.abc import Iterator
from enum import StrEnum

import numpy as np

from orchestrator.model.phrases import some
from orchestrator.model.result import (
    ABANDONED,
    Direction,
    Finding,
    Measurement,
    Metric,
    Parameter,
    Result,
)
from orchestrator.stages.build.building import VariantBuild
from orchestrator.stages.build.variants import Variant
from orchestrator.stages.checks import Check
from orchestrator.stages.test.definition import TestPlan
from orchestrator.stages.test.reference import Reference, SetAside
from workers.build.suites.test import OwnCheck
from workers.command import Ending
from workers.statistics import estimate
from workers.variability.compare import Agreement, Verdict
from workers.variability.observe import Observation


class Outcome(StrEnum):
    EQUAL = "equal"
    EQUAL_AS_PRINTED = "equal_as_printed"
    WITHIN_TOLERANCE = "within_tolerance"
    DIFFERS = "differs"
    UNSTABLE = "unstable"
    SANITIZER_REPORT = "sanitizer_report"
    BUILD_FAILED = "build_failed"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    TEST_FAILED = "test_failed"
    BASELINE_FAILED = "baseline_failed"
    SKIPPED = "skipped"


ACCEPTED = (Outcome.EQUAL, Outcome.EQUAL_AS_PRINTED, Outcome.WITHIN_TOLERANCE)
_DIGEST_LENGTH = 22

METRICS = {
    "error": Metric(),
    "ulp_error": Metric("ulp"),
    "absolute_error": Metric(),
    "relative_error": Metric(),
    "norm_error": Metric(),
    "noise_ratio": Metric("x", is_followed=False),
    "speedup": Metric("x", Direction.HIGHER),
    "seconds": Metric("s", Direction.LOWER),
    "peak_bytes": Metric("B", Direction.LOWER),
}


def _parameters(variant: Variant, plan: TestPlan) -> dict[str, Parameter]:
    return {
        "variant": variant.name,
        "toolchain": variant.toolchain,
        "flags": variant.flags_text,
        **plan.parameters,
    }


def result_set_aside(variant: Variant, baseline: Variant, test: SetAside, node_type: str) -> Result:
    under = "no variant was run: " if test.is_skipped else "the baseline fails it: "
    return Result(
        parameters=_parameters(variant, test.plan),
        outcome=Outcome.SKIPPED if test.is_skipped else Outcome.BASELINE_FAILED,
        findings=(Finding(under + test.reason),),
        trials=test.trials,
        definition=test.plan.definition(baseline),
        node_type=node_type,
    )


def result_of(build: VariantBuild, reference: Reference, check: Check | None) -> Result:
    result = _by_its_numbers(build, reference, check)
    if not (check and (observation := check.observation) and observation.own_check):
        return result
    verdicts = {"own_check": str(observation.own_check)}
    if check.verdict:
        verdicts["comparison"] = str(result.outcome)
    result = dataclasses.replace(result, verdicts=verdicts | dict(result.verdicts))
    if observation.has_passed or not observation.is_sound:
        return result
    if observation.own_check == OwnCheck.SKIPPED:
        return dataclasses.replace(
            _ended(result, Outcome.SKIPPED, Finding(observation.complaint)),
            metrics={},
            verdicts={"own_check": str(OwnCheck.SKIPPED)},
        )
    why = Finding(f"its own check fails: {observation.complaint}")
    return _ended(result, Outcome.TEST_FAILED, why, *result.findings)


def _by_its_numbers(build: VariantBuild, reference: Reference, check: Check | None) -> Result:
    toolchain = build.build.toolchain if build.build else reference.built.build.toolchain
    result = Result(
        parameters=_parameters(build.variant, reference.plan),
        outcome=ABANDONED if build.abandoned else Outcome.BUILD_FAILED,
        findings=(Finding(build.failure_for(reference.plan.test)),),
        trials=tuple(build.trials),
        definition=reference.definition,
        node_type=reference.needs_under(toolchain).node_type,
    )
    if check is None:
        return result

    worst = check.worst
    result = dataclasses.replace(result, trials=(*build.trials, *check.trials))
    if (observation := check.observation) is None:
        return _ended(result, ABANDONED, Finding(worst.observed.fault))
    if not observation.is_sound:
        return _failed(result, check, observation)
    if (verdict := check.verdict) is None:
        return _ended(result, ABANDONED, Finding(worst.compared.fault if worst.compared else ""))

    calibration = reference.calibration
    outcome = Outcome(verdict.agreement)
    if calibration.instability:
        outcome = Outcome.UNSTABLE
    elif calibration.noise and verdict.agrees:
        outcome = Outcome.WITHIN_TOLERANCE
    is_steady = not (calibration.instability or calibration.noise or check.varies)
    judgement = (
        check.judgement if outcome not in (Outcome.EQUAL, Outcome.EQUAL_AS_PRINTED) else None
    )
    ratio = (
        {"noise_ratio": Measurement(judgement.ratio)}
        if judgement and judgement.ratio is not None
        else {}
    )
    peak = {"peak_bytes": Measurement(float(observation.exit.peak_bytes))}
    return dataclasses.replace(
        result,
        outcome=outcome,
        metrics=_errors(verdict) | ratio | _times(check) | ({} if toolchain.emulator else peak),
        findings=tuple(_findings(build, check, verdict)),
        artifacts=observation.outputs.files,
        verdicts={"rounding": str(judgement.rounding)} if judgement else {},
        numbers=(verdict.result or calibration.numbers)[:_DIGEST_LENGTH] if is_steady else "",
    )


def _ended(result: Result, outcome: str, *findings: Finding) -> Result:
    return dataclasses.replace(result, outcome=outcome, findings=findings)


def _failed(result: Result, check: Check, observation: Observation) -> Result:
    fault = observation.report or observation.failed_check or (check.crash and check.crash.fault)
    findings = [Finding(str(fault), fault.file, fault.line)] if fault else []
    if observation.report:
        return _ended(result, Outcome.SANITIZER_REPORT, *findings)
    findings.append(Finding(observation.complaint))
    if check.varies:
        findings.append(Finding("it varies from run to run: other runs of it ended well"))
    timed_out = observation.ending == Ending.TIMED_OUT
    return _ended(result, Outcome.TIMED_OUT if timed_out else Outcome.CRASHED, *findings)


def _errors(verdict: Verdict) -> dict[str, Measurement]:
    errors = dataclasses.asdict(verdict.errors) if verdict.errors else {}
    named = {f"{name}_error": Measurement(value) for name, value in errors.items()}
    return {"error": Measurement(verdict.error), **named}


def _times(check: Check) -> dict[str, Measurement]:
    if (speedup := check.speedup) is None:
        return {}
    if (timing := check.timing) is None:
        return {"speedup": Measurement(speedup.value, (speedup.low, speedup.high))}
    seconds = estimate(np.log(timing.seconds))
    ratios = (
        theirs / ours for theirs, ours in zip(timing.baseline_seconds, timing.seconds, strict=True)
    )
    return {
        "speedup": Measurement(speedup.value, (speedup.low, speedup.high), tuple(ratios)),
        "seconds": Measurement(seconds.value, (seconds.low, seconds.high), timing.seconds),
    }


def _findings(build: VariantBuild, check: Check, verdict: Verdict) -> Iterator[Finding]:
    reference = check.reference
    if reference.calibration.instability:
        yield Finding(f"the baseline differs from itself: {reference.calibration.instability}")
    if verdict.message:
        against = f"against {reference.leader.plan.name}, " if reference.leader else ""
        yield Finding(against + verdict.message, verdict.part, verdict.line)
    if check.judgement and (check.has_difference or reference.reruns):
        yield Finding(str(check.judgement))
    if fault := check.first_nan:
        yield Finding(f"its first NaN or infinity comes of {fault}", fault.file, fault.line)
    if reference.calibration.noise:
        yield Finding(f"the baseline varies within the tolerance: {reference.calibration.noise}")
    if check.varies and not reference.calibration.instability:
        yield Finding(f"it varies from run to run: {_variation(check)}")
    if verdict.agreement != Agreement.DIFFERS:
        yield from map(Finding, (*reference.blind_spots, *build.idle_flags))
        if build.not_varied:
            yield Finding(f"its flags do not reach {some(build.not_varied)}")
    if check.untimed:
        yield Finding(f"not timed: {check.untimed}")
    if check.timing_trial and check.timing is None:
        yield Finding(f"not timed: {check.timing_fault or 'a timed run of the baseline failed'}")


def _variation(check: Check) -> str:
    results = [each.verdict.numbers for each in check.executions if each.verdict]
    if len(set(results)) == 1:
        return "a timed run gave other numbers than those before it"
    return f"{len(results)} runs gave {len(set(results))} results, of which this is the worst"
