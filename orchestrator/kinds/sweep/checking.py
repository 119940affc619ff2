"""Runs the tests on each distinct build, and compares it with the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.kinds.blame.answer import Bisection
from orchestrator.kinds.building.stages import VariantBuild
from orchestrator.kinds.contract import Run
from orchestrator.kinds.testing.reference import Reference
from orchestrator.model.trial import Finished, Trial
from workers.build.trials import Built
from workers.command import Ending
from workers.process.timing import Timing
from workers.variability.compare import Comparison, Verdict, compare
from workers.variability.observe import Observation, ObservationRequest, observe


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
    bisection: Bisection | None = None

    @property
    def observation(self) -> Observation | None:
        return self.observed.answer if self.observed else None

    @property
    def ran(self) -> bool:
        return self.observation is not None and self.observation.ending == Ending.OK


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
