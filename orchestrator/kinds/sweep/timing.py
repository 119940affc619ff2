"""The timing stage: blocks of distinct builds, each raced against the baseline on a whole node."""

import dataclasses
from collections.abc import Sequence

from orchestrator.kinds.contract import Run
from orchestrator.kinds.sweep.checking import Check
from orchestrator.model.trial import Trial
from workers.process.conditions import Conditions
from workers.process.timing import Policy
from workers.variability.speed import Race, RaceTimes, race

BLOCK = 8
"""More builds in a block share the baseline's runs; fewer keep each pair of runs close in time."""


def time_checks(run: Run, checks: Sequence[Check], policy: Policy) -> list[Conditions]:
    by_test: dict[str, list[Check]] = {}
    for check in checks:
        check.timed = True
        if check.ran and not check.is_baseline:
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
            check.timing = timing
            check.timing_trial = finished.key
        if finished.answer:
            conditions.append(finished.answer.conditions)
    return conditions


def _trial(block: Sequence[Check], policy: Policy) -> Trial[RaceTimes]:
    reference = block[0].reference
    request = Race(
        baseline=reference.built,
        variants=tuple(check.built for check in block),
        test=reference.plan.test,
        cores=reference.needs.cores,
        timeout=reference.timeout,
        policy=policy,
    )
    return Trial(race, request, dataclasses.replace(reference.needs, whole_node=True))
