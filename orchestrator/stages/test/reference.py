"""What the baseline gave on one test, and other builds are held to."""

import dataclasses
import os
from dataclasses import dataclass, field

from orchestrator.model.phrases import some
from orchestrator.model.trial import Finished, Needs
from orchestrator.stages.build.building import VariantBuild
from orchestrator.stages.test.definition import TestPlan
from workers.build.suites.test import OwnCheck
from workers.build.toolchain import Toolchain
from workers.build.trials import Built
from workers.errors import InputError
from workers.process.folder import is_named
from workers.variability.calibrate import Calibration
from workers.variability.compare import Comparison, Rules
from workers.variability.observe import Observation
from workers.variability.outputs import STDERR, WHOLE_PART, Ignored, Outputs
from workers.variability.probe import Standard
from workers.variability.rounding.trials import Measured

BASELINE_RUNS = 3
VARIANT_RUNS = 2
PARALLEL_RUNS = 7
"""A result that changes in half its runs is the same in this many once in 64 times."""
MAX_PARALLEL_RUNS, CHEAP_SECONDS = 16, 0.5
"""A quick parallel test gets more runs, as long as they take no longer than this together."""
PATIENCE = 100
"""With no `timeout`, a variant gets this many times the baseline's time, and at least a minute."""
EMULATION = 20
"""How many times longer an emulated run may take than that."""


@dataclass(eq=False)
class Reference:
    """What one test's variants are held to."""

    plan: TestPlan
    """With the inputs that the test was seen to read."""
    needs: Needs
    baseline: VariantBuild
    built: Built
    observed: Finished[Observation]
    observation: Observation
    calibration: Calibration
    """Later runs of the baseline, as while timing, may add to it."""
    executions: int
    doubt: str = ""
    """Why the test may lack some of its inputs."""
    earlier: "list[Reference] | None" = None
    """The project's tests whose files it is given. With None, those run again for it."""
    reruns: tuple[Outputs, ...] = ()
    """The baseline's other runs, if they differ from it."""
    leader: "Reference | None" = None
    between_tests: Ignored = field(default_factory=dict)
    """With a leader, what need not agree with that: timers, and the counts of ranks or threads."""
    noise: Measured | None = None
    """Once rounding has been measured."""

    @property
    def rules(self) -> Rules:
        """Those of its plan, with its noise."""
        return dataclasses.replace(self.plan.rules, noise=self.noise.noise if self.noise else "")

    def comparison(self, outputs: Outputs, is_judged: bool = False) -> Comparison:
        """Ask how a run differs from what it is held to, and perhaps whether that is rounding."""
        held_to = self.leader or self
        ignored = self.between_tests if self.leader else self.calibration.ignored
        rules = dataclasses.replace(self.plan.rules, noise=held_to.rules.noise * is_judged)
        return Comparison(held_to.observation.outputs, outputs, rules, ignored)

    @property
    def timeout(self) -> float:
        return self.plan.timeout or max(60.0, round(PATIENCE * self.observation.exit.seconds))

    def timeout_under(self, toolchain: Toolchain) -> float:
        is_slower = toolchain.emulator and not self.built.build.toolchain.emulator
        return self.timeout * (EMULATION if is_slower else 1)

    def needs_under(self, toolchain: Toolchain) -> Needs:
        return dataclasses.replace(
            self.needs, node_type=toolchain.node_type or self.needs.node_type
        )

    def why_not_timed(self, toolchain: Toolchain) -> str:
        if toolchain.emulator or self.built.build.toolchain.emulator:
            return "it is emulated"
        is_elsewhere = self.needs_under(toolchain) != self.needs
        return "it runs on another type of node than the baseline" * is_elsewhere

    @property
    def programs(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.plan.test.executables.values())))

    @property
    def left_out(self) -> list[str]:
        """An example of each thing in its output that is not compared."""
        return [*self.calibration.examples, *["the host's name"] * self.observation.names_host]

    def runs_of(self, first: Observation | None = None) -> int:
        """Count the runs after which a variant is trusted not to vary."""
        return runs_needed(
            self.plan, self.observation, VARIANT_RUNS, bool(first and first.is_parallel)
        )

    @property
    def blind_spots(self) -> list[str]:
        """Why `equal` may mean less than it seems to."""
        remarks = []
        calibration = self.calibration
        written = self.observation.outputs.files
        for pattern in self.plan.test.files.outputs:
            if not any(is_named(name, os.path.normpath(pattern)) for name in written):
                remarks.append(f"the baseline does not write {pattern}, so it is only an input")
        if others := self.observation.unlisted:
            remarks.append(f"it also writes {some(others)}; add that to `files` to compare it")
        if self.doubt:
            remarks.append(f"it may lack files that `inputs` does not list, since {self.doubt}")
        if WHOLE_PART in calibration.ignored.get(STDERR, ()):
            remarks.append("standard error is not compared, since its words vary from run to run")
        for name, why in calibration.undecoded.items():
            remarks.append(f"{name} cannot be read as arrays ({why}), so it is compared as it is")
        if calibration.nans:
            remarks.append(f"{calibration.nans:,} of the baseline's numbers are NaN")
        if (complaint := calibration.complaint) and not self.plan.test.own:
            remarks.append(f"the baseline prints {complaint}, so it may have stopped early")
        listed = self.baseline.recipe and self.baseline.recipe.test_named.get(self.plan.name)
        if listed and (listed.stdin or any(each.digest for each in listed.inputs.values())):
            remarks.append("its input is as the test command once made it, whichever variant runs")
        if not self.programs:
            remarks.append("it runs nothing that the build compiled")
        elif calibration.values == 0:
            remarks.append("the test gives no numbers to compare")
        return remarks

    @property
    def standard(self) -> Standard:
        ignored, outputs = self.calibration.ignored, self.observation.outputs
        is_noisy = bool(self.calibration.noise)
        rules = self.rules if self.plan.rules.by_rounding else self.plan.rules
        return Standard(self.plan.test, self.timeout, rules, ignored, outputs, None, is_noisy)

    @property
    def definition(self) -> str:
        return self.plan.definition(self.baseline.variant)


@dataclass(frozen=True)
class SetAside:
    """A test that the baseline does not pass, so that no variant is held to it."""

    plan: TestPlan
    reason: str
    error: InputError
    """What to say if no other test is left."""
    own_check: OwnCheck | None = None
    is_skipped: bool = False
    """Whether that is no fault, as for a test that the project has disabled."""
    trials: tuple[bytes, ...] = ()
    missed: tuple[str, ...] = ()
    """The paths in the tree that it looked for in vain."""


def runs_needed(
    test: TestPlan, baseline: Observation, fewest: int, is_parallel: bool = False
) -> int:
    """Count the runs that show whether a build varies.

    Each of a project's own serial tests gets one fewer, since they are many and share their code.
    """
    if not (
        is_parallel or baseline.is_parallel or max(test.test.ranks or 1, test.test.threads or 1) > 1
    ):
        return fewest - bool(test.test.own)
    affordable = int(CHEAP_SECONDS / max(baseline.exit.seconds, 1e-3))
    return max(PARALLEL_RUNS, min(affordable, MAX_PARALLEL_RUNS))
