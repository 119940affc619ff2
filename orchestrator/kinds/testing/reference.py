"""Runs the baseline against itself, to learn what other builds can be held to."""

import dataclasses
import os
from dataclasses import dataclass

from orchestrator.kinds.building.stages import Building, VariantBuild
from orchestrator.kinds.contract import Run
from orchestrator.kinds.phrases import some
from orchestrator.kinds.testing.plan import Subject, TestPlan
from orchestrator.model.trial import Answer, Finished, Needs, Trial
from workers.build.trials import Built
from workers.command import Ending
from workers.errors import InputError
from workers.process.folder import is_named
from workers.variability.calibrate import Calibration, CalibrationRequest, calibrate
from workers.variability.observe import Observation, ObservationRequest, observe
from workers.variability.probe import Standard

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
    executions: int

    @property
    def timeout(self) -> float:
        return self.plan.timeout or max(60.0, round(PATIENCE * self.observation.exit.seconds))

    @property
    def blind_spots(self) -> list[str]:
        """Why `equal` may mean less than it seems to."""
        remarks = []
        written = self.observation.outputs.files
        for pattern in self.plan.test.files.outputs:
            if not any(is_named(name, os.path.normpath(pattern)) for name in written):
                remarks.append(f"the baseline does not write {pattern}, so it is only an input")
        if others := self.observation.unlisted:
            remarks.append(f"it also writes {some(others)}; add that to `files` to compare it")
        if self.observation.has_numbers_aside:
            remarks.append("it prints numbers on standard error; add `2>&1` to compare them")
        if complaint := self.calibration.complaint:
            remarks.append(f"the baseline prints {complaint}, so it may have stopped early")
        if self.calibration.values == 0:
            remarks.append("the test gives no numbers to compare")
        return remarks

    @property
    def standard(self) -> Standard:
        ignored, outputs = self.calibration.ignored, self.observation.outputs
        return Standard(self.plan.test, self.timeout, self.plan.rules, ignored, outputs)

    @property
    def definition(self) -> str:
        return self.plan.definition(self.baseline.variant)


def establish(run: Run, subject: Subject, building: Building) -> list[Reference]:
    """Raises InputError, with the log, if the baseline does not build or run."""
    (baseline,) = building.build([subject.baseline])
    tests = subject.tests
    if baseline.built is None:
        problem = f"the baseline `{baseline.variant.name}` does not build: {baseline.failure}"
        remedy = "mend the build (if it needs the project's own flags, add `as-built` to them)"
        raise InputError(problem, remedy, subject.baseline_place, baseline.log)
    # Every test runs on one type of node, since math libraries choose their code by the CPU.
    needs = [dataclasses.replace(test.needs, node_type=building.node_type) for test in tests]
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
    executions = BASELINE_RUNS + calibration.has_steady_timers
    if calibration.has_steady_timers:
        limit = round(5 + 3 * observation.exit.seconds)
        jumping = dataclasses.replace(request, timeout=limit, jumping_clocks=True)
        jumped = run.one(Trial(observe, jumping, needs)).answer
        if jumped and jumped.ending == Ending.OK:
            evidence = dataclasses.replace(evidence, under_jumping_clocks=jumped.outputs)
            calibration = _answer(run.one(Trial(calibrate, evidence)), test)
    return Reference(
        test, needs, baseline, request.built, first, observation, calibration, executions
    )


def _answer(finished: Finished[Answer], test: TestPlan) -> Answer:
    if finished.answer is None:
        problem = f"test `{test.name}` could not be carried out on the baseline"
        raise InputError(problem, "check its memory use", test.place, finished.fault)
    return finished.answer


def _sound(finished: Finished[Observation], test: TestPlan) -> Observation:
    observation = _answer(finished, test)
    if observation.ending != Ending.OK:
        problem = f"the baseline fails test `{test.name}`: {observation.exit}"
        remedy = "mend the test (it runs in a copy of its `directory` that holds only its `inputs`)"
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
