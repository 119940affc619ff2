"""What one variant's build, check and timing come to on one test."""

import dataclasses
from collections.abc import Iterator
from enum import StrEnum

from orchestrator.kinds.building.stages import VariantBuild
from orchestrator.kinds.phrases import some
from orchestrator.kinds.sweep.checking import Check
from orchestrator.kinds.testing.reference import Reference
from orchestrator.model.result import ABANDONED, Direction, Finding, Measurement, Metric, Result
from workers.command import Ending
from workers.process.timing import mean_estimate
from workers.variability.compare import Agreement, Verdict


class Outcome(StrEnum):
    EQUAL = "equal"
    WITHIN_TOLERANCE = "within_tolerance"
    DIFFERS = "differs"
    UNSTABLE = "unstable"
    BUILD_FAILED = "build_failed"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"


METRICS = {
    "error": Metric(),
    "ulp_error": Metric("ulp"),
    "absolute_error": Metric(),
    "relative_error": Metric(),
    "norm_error": Metric(),
    "speedup": Metric("x", Direction.HIGHER),
    "seconds": Metric("s", Direction.LOWER),
    "peak_bytes": Metric("B", Direction.LOWER),
}


def result_of(build: VariantBuild, reference: Reference, check: Check | None) -> Result:
    variant, plan = build.variant, reference.plan
    result = Result(
        parameters={
            "variant": variant.name,
            "toolchain": variant.toolchain,
            "flags": variant.flags_text,
            "test": plan.name,
        },
        outcome=ABANDONED if build.abandoned else Outcome.BUILD_FAILED,
        findings=(Finding(build.failure),),
        trials=tuple(build.trials),
        definition=reference.definition,
        node_type=reference.needs.node_type,
    )
    if check is None or check.observed is None:
        return result

    between = filter(None, [check.timing_trial, check.compared.key if check.compared else None])
    trials = (*build.trials, *between, check.observed.key)
    result = dataclasses.replace(result, trials=trials)
    observation = check.observation
    if observation is None:
        return _ended(result, ABANDONED, check.observed.fault)
    if check.compared is None:
        timed_out = observation.ending == Ending.TIMED_OUT
        return _ended(
            result, Outcome.TIMED_OUT if timed_out else Outcome.CRASHED, observation.complaint
        )
    if (verdict := check.compared.answer) is None:
        return _ended(result, ABANDONED, check.compared.fault)

    instability = reference.calibration.instability
    peak = {"peak_bytes": Measurement(float(observation.exit.peak_bytes))}
    return dataclasses.replace(
        result,
        outcome=Outcome.UNSTABLE if instability else Outcome(verdict.agreement),
        metrics=_errors(verdict) | _times(check) | peak,
        findings=tuple(_findings(build, check, verdict)),
        artifacts=observation.outputs.files,
        numbers="" if instability else (verdict.result or reference.calibration.numbers)[:24],
    )


def _ended(result: Result, outcome: str, why: str) -> Result:
    return dataclasses.replace(result, outcome=outcome, findings=(Finding(why),))


def _errors(verdict: Verdict) -> dict[str, Measurement]:
    errors = dataclasses.asdict(verdict.errors) if verdict.errors else {}
    named = {f"{name}_error": Measurement(value) for name, value in errors.items()}
    return {"error": Measurement(verdict.error), **named}


def _times(check: Check) -> dict[str, Measurement]:
    if check.is_baseline and check.timed:
        return {"speedup": Measurement(1.0, (1.0, 1.0))}
    if (timing := check.timing) is None:
        return {}
    speedup, seconds = timing.speedup, mean_estimate(timing.seconds)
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
        yield Finding(verdict.message, verdict.part, verdict.line)
    if verdict.agreement != Agreement.DIFFERS:
        yield from map(Finding, reference.blind_spots)
        if build.not_varied:
            yield Finding(f"its flags do not reach {some(build.not_varied)}")
    names = reference.plan.test.executables.values()
    if any(each.executables[name].static for each in (build, reference.baseline) for name in names):
        yield Finding("linked statically, so only the printed digits were compared")
    if check.timing_trial and check.timing is None:
        yield Finding("not timed, because a run of it or of the baseline failed while timing")
