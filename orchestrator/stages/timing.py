"""The timing stage: blocks of distinct builds, each raced against the baseline on a whole node."""

import dataclasses
import math
from collections.abc import Callable, Sequence

from orchestrator.model.trial import Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.checks import Check
from orchestrator.stages.test.reference import Reference
from workers.process.conditions import Conditions
from workers.process.timing import Policy
from workers.variability.compare import Agreement
from workers.variability.speed import Expectation, Race, RaceTimes, Surprise, race

BLOCK = 8
"""More builds in a block share the baseline's runs; fewer keep each pair of runs close in time."""


def time_checks(
    run: Run,
    checks: Sequence[Check],
    policy: Policy,
    on_timed: Callable[[Sequence[Check]], None] = lambda block: None,
) -> list[Conditions]:
    """Give each check that ran its `timing`, and return the conditions on the nodes."""
    by_test: dict[str, list[Check]] = {}
    for check in checks:
        check.untimed = check.reference.why_not_timed(check.built.build.toolchain)
        check.timed = not check.untimed
        if check.timed and check.ran and not check.is_baseline:
            by_test.setdefault(check.reference.plan.name, []).append(check)
    blocks = [
        of_test[start : start + BLOCK]
        for of_test in by_test.values()
        for start in range(0, len(of_test), BLOCK)
    ]
    conditions = []
    finishes = run.map([_trial(block, policy) for block in blocks])
    for block, finished in zip(blocks, finishes, strict=True):
        timings = finished.answer.timings if finished.answer else [None] * len(block)
        for check, timing in zip(block, timings, strict=True):
            check.timing, check.timing_trial = timing, finished.key
            check.timing_fault = finished.fault
        if finished.answer:
            conditions.append(finished.answer.conditions)
            _note_surprises(block, finished.answer)
        on_timed(block)
    return conditions


def worth_timing(references: Sequence[Reference], count: int) -> list[Reference]:
    """Choose among a project's own tests: those whose time is nearest to a second."""

    def unfitness(reference: Reference) -> tuple[bool, float]:
        own, seconds = reference.plan.test.own, reference.observation.exit.seconds
        is_more_than_a_program = not reference.programs or bool(own and own.after)
        return is_more_than_a_program, abs(math.log(max(seconds, 1e-6)))

    return sorted(references, key=unfitness)[:count]


def _note_surprises(block: Sequence[Check], times: RaceTimes) -> None:
    reference = block[0].reference
    is_noisy = bool(reference.calibration.noise)

    def is_news(surprise: Surprise, varies: bool) -> bool:
        """Tell whether a timed run showed more than noise tipping a printed digit."""
        if surprise.verdict is None:
            return surprise.failure is not None
        return times.saw_bits or not (varies and surprise.verdict.in_last_digit)

    baseline, *surprises = times.surprises
    for check, surprise in zip(block, surprises, strict=True):
        if is_news(surprise, is_noisy or check.varies):
            check.surprise = surprise
    if not is_news(baseline, is_noisy):
        return
    message = baseline.verdict.message if baseline.verdict else "one of its timed runs failed"
    if baseline.verdict and baseline.verdict.agreement != Agreement.DIFFERS:
        reference.calibration = dataclasses.replace(reference.calibration, noise=message)
    else:
        reference.calibration = dataclasses.replace(reference.calibration, instability=message)


def expectation_of(reference: Reference, block: Sequence[Check]) -> Expectation:
    observations = filter(None, (reference.observation, *(check.observation for check in block)))
    return Expectation(
        outputs=tuple(each.outputs for each in observations),
        rules=reference.rules,
        ignored=reference.calibration.ignored,
        seconds=reference.observation.exit.seconds,
    )


def _trial(block: Sequence[Check], policy: Policy) -> Trial[RaceTimes]:
    reference = block[0].reference
    request = Race(
        baseline=reference.built,
        variants=tuple(check.built for check in block),
        test=reference.plan.test,
        cores=reference.needs.cores,
        timeout=reference.timeout,
        policy=policy,
        expectation=expectation_of(reference, block),
    )
    return Trial(race, request, dataclasses.replace(reference.needs, whole_node=True))
