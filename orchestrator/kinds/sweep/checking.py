"""Runs the tests: the baseline against itself, then each distinct build against the baseline."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.kinds.building.stages import VariantBuild
from orchestrator.kinds.contract import Run
from orchestrator.kinds.sweep.plan import TestPlan
from orchestrator.model.trial import Answer, Finished, Needs, Trial
from workers.build.trials import Built
from workers.command import Ending
from workers.errors import InputError
from workers.process.folder import is_named
from workers.process.timing import Timing
from workers.variability.calibrate import Calibration, CalibrationRequest, calibrate
from workers.variability.compare import Comparison, Verdict, compare
from workers.variability.observe import Observation, ObservationRequest, observe

BASELINE_RUNS = 3
LONGEST_BASELINE = 3600.0
PATIENCE = 100
"""With no `timeout`, a variant gets this many times the baseline's time, and at least a minute."""


@dataclass(frozen=True)
class Reference:
    """What one test's variants are held to."""

    plan: TestPlan
    needs: Needs
    baseline: VariantBuild
    built: Built
    observed: Finished[Observation]
    observation: Observation
    calibration: Calibration

    @property
    def timeout(self) -> float:
        return self.plan.timeout or max(60.0, round(PATIENCE * self.observation.exit.seconds))


@dataclass(eq=False)
class Check:
    """One test of one distinct build, which stands for all the variants that gave it."""

    reference: Reference
    built: Built
    is_baseline: bool = False
    observed: Finished[Observation] | None = None
    compared: Finished[Verdict] | None = None
    timed: bool = False
    timing: Timing | None = None
    timing_trial: bytes | None = None

    @property
    def observation(self) -> Observation | None:
        return self.observed.answer if self.observed else None

    @property
    def ran(self) -> bool:
        return self.observation is not None and self.observation.ending == Ending.OK


def establish(
    run: Run, tests: Sequence[TestPlan], baseline: VariantBuild, node_type: str, place: str
) -> list[Reference]:
    """Raises InputError, with the log, if the baseline does not build or run."""
    if baseline.built is None:
        problem = f"the baseline `{baseline.variant.name}` does not build: {baseline.failure}"
        remedy = "mend the build (if it needs the project's own flags, add `as-built` to them)"
        raise InputError(problem, remedy, place, baseline.log)
    # Every test runs on one type of node, since math libraries choose their code by the CPU.
    needs = [dataclasses.replace(test.needs, node_type=node_type) for test in tests]
    requests = [
        ObservationRequest(baseline.built, test.test, test.timeout or LONGEST_BASELINE)
        for test in tests
    ]
    firsts = list(run.map([Trial(observe, *pair) for pair in zip(requests, needs, strict=True)]))
    return [
        _reference(run, baseline, *each)
        for each in zip(tests, requests, needs, firsts, strict=True)
    ]


def _reference(
    run: Run,
    baseline: VariantBuild,
    test: TestPlan,
    request: ObservationRequest,
    needs: Needs,
    first: Finished[Observation],
) -> Reference:
    observation = _sound(first, test)
    _check_files(observation, test)
    # A second later, so that a program which seeds itself from the time of day shows it.
    later = dataclasses.replace(request, not_before=observation.finished + 1)
    reruns = run.map([Trial(observe, later, needs, repeat) for repeat in range(1, BASELINE_RUNS)])
    outputs = (observation.outputs, *(_sound(each, test).outputs for each in reruns))
    evidence = CalibrationRequest(outputs, test.rules)
    calibration = _answer(run.one(Trial(calibrate, evidence)), test)
    if calibration.has_steady_timers:
        limit = round(5 + 3 * observation.exit.seconds)
        jumping = dataclasses.replace(request, timeout=limit, jumping_clocks=True)
        jumped = run.one(Trial(observe, jumping, needs)).answer
        if jumped and jumped.ending == Ending.OK:
            evidence = dataclasses.replace(evidence, under_jumping_clocks=jumped.outputs)
            calibration = _answer(run.one(Trial(calibrate, evidence)), test)
    return Reference(test, needs, baseline, request.built, first, observation, calibration)


def _answer(finished: Finished[Answer], test: TestPlan) -> Answer:
    if finished.answer is None:
        problem = f"test `{test.name}` could not be carried out on the baseline"
        raise InputError(problem, "check its memory use", test.place, finished.fault)
    return finished.answer


def _sound(finished: Finished[Observation], test: TestPlan) -> Observation:
    observation = _answer(finished, test)
    if observation.ending != Ending.OK:
        problem = f"the baseline fails test `{test.name}`: {observation.exit}"
        remedy = "mend the test (it runs in a private folder; list what it reads under `inputs`)"
        raise InputError(problem, remedy, test.place, observation.log)
    return observation


def _check_files(observation: Observation, test: TestPlan) -> None:
    files = test.test.files
    inputs = [os.path.relpath(name, files.directory) for name in files.inputs]
    for pattern in files.outputs:
        names = (*observation.outputs.files, *inputs)
        if not any(is_named(name, os.path.normpath(pattern)) for name in names):
            problem = f"`{pattern}` is neither beside the campaign nor written by the baseline"
            raise InputError(problem, "check its name under `files`", test.place)


def checks_for(reference: Reference, builds: Sequence[VariantBuild]) -> list[Check | None]:
    """For each build its check. Builds that load the same code under one set-up share one."""

    def identity(build: VariantBuild, built: Built) -> object:
        names = reference.plan.test.executables.values()
        return built.build.toolchain.setup, *(build.executables[name] for name in names)

    own = Check(reference, reference.built, is_baseline=True, observed=reference.observed)
    checks = {identity(reference.baseline, reference.built): own}

    def check(build: VariantBuild, built: Built) -> Check:
        return checks.setdefault(identity(build, built), Check(reference, built))

    return [check(each, each.built) if each.built else None for each in builds]


def run_checks(run: Run, checks: Sequence[Check]) -> None:
    others = [check for check in checks if not check.is_baseline]
    trials = [
        Trial(
            observe,
            ObservationRequest(check.built, check.reference.plan.test, check.reference.timeout),
            check.reference.needs,
        )
        for check in others
    ]
    for check, finished in zip(others, run.map(trials), strict=True):
        check.observed = finished


def compare_checks(run: Run, checks: Sequence[Check]) -> None:
    ran = [(check, check.observation) for check in checks if check.observation and check.ran]
    trials = [
        Trial(
            compare,
            Comparison(
                check.reference.observation.outputs,
                observation.outputs,
                check.reference.plan.rules,
                check.reference.calibration.ignored,
            ),
        )
        for check, observation in ran
    ]
    for (check, _), finished in zip(ran, run.map(trials), strict=True):
        check.compared = finished
