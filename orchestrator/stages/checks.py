"""Runs a test on a build, and compares every run with the baseline."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from orchestrator.model.trial import Finished, Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.blame.premises import crash_of, first_nan
from orchestrator.stages.blame.probing import MixingError, Probing
from orchestrator.stages.build.building import VariantBuild
from orchestrator.stages.test.noise import measure_noise
from orchestrator.stages.test.reference import Reference
from workers.build.trials import Built
from workers.command import Ending
from workers.process.snapshot import Snapshot
from workers.process.timing import Timing
from workers.statistics import Estimate
from workers.variability.compare import Verdict, compare
from workers.variability.diagnosis import Crash
from workers.variability.faults import Fault
from workers.variability.observe import Observation, ObservationRequest, observe, seeds_from
from workers.variability.rounding.judgement import Judgement, Rounding
from workers.variability.speed import Surprise


@dataclass
class TestRun:
    observed: Finished[Observation]
    compared: Finished[Verdict] | None = None

    @property
    def verdict(self) -> Verdict | None:
        return self.compared.answer if self.compared else None

    def severity(self) -> tuple[float, ...]:
        if self.verdict:
            has_passed = self.observed.answer and self.observed.answer.has_passed
            return 0 if has_passed else 0.5, *self.verdict.severity()
        return (2,) if self.observed.answer else (1,)


@dataclass(eq=False)
class Check:
    """One test of one distinct build, which stands for all the variants that gave it."""

    reference: Reference
    built: Built
    identity: Hashable
    is_baseline: bool = False
    executions: list[TestRun] = field(default_factory=list)
    crash: Crash | None = None
    first_nan: Fault | None = None
    unjudged: str = ""
    """Why its difference was not judged against rounding."""
    timed: bool = False
    untimed: str = ""
    """Why it cannot be timed."""
    timing: Timing | None = None
    timing_trial: bytes | None = None
    timing_fault: str = ""
    surprise: Surprise = field(default_factory=Surprise)
    """What its timed runs gave, where that was not what it gave before."""

    @property
    def worst(self) -> TestRun:
        return max(self.executions, key=TestRun.severity)

    @property
    def observation(self) -> Observation | None:
        return self.surprise.failure or self.worst.observed.answer

    @property
    def ran(self) -> bool:
        return self.observation is not None and self.observation.is_sound

    @property
    def verdict(self) -> Verdict | None:
        """The worst of all its runs."""
        if not (self.ran and self.worst.verdict):
            return None
        return max(filter(None, [self.worst.verdict, self.surprise.verdict]), key=Verdict.severity)

    @property
    def has_difference(self) -> bool:
        return self.verdict is not None and not self.verdict.agrees

    @property
    def judgement(self) -> Judgement | None:
        """Whether its difference, or else the baseline's from itself, is rounding."""
        if self.unjudged:
            return Judgement(Rounding.UNDECIDED, self.unjudged)
        if not self.verdict:
            return None
        noise = self.reference.noise
        return self.verdict.rounding or (noise.run_to_run if noise else None)

    @property
    def speedup(self) -> Estimate | None:
        """Over the baseline, once it has been timed. A build of the baseline's own code has 1."""
        if self.is_baseline and self.timed:
            return Estimate(1.0, 1.0, 1.0)
        return self.timing.speedup if self.timing else None

    @property
    def trials(self) -> tuple[bytes, ...]:
        """The keys for its result. The last is that of its worst run."""
        worst = self.worst
        others = (each.observed.key for each in self.executions if each is not worst)
        between = filter(None, [self.timing_trial, worst.compared.key if worst.compared else None])
        return *others, *between, worst.observed.key

    @property
    def varies(self) -> bool:
        results = {each.verdict and each.verdict.numbers for each in self.executions}
        return len(results) > 1 or self.surprise != Surprise()


def check_build(
    run: Run, reference: Reference, build: VariantBuild, is_shared: bool = True
) -> Check | None:
    """Run one test on a build and compare each run with the baseline. None if it was not built.

    Builds that load the same code under one set-up share their trials, and their `identity`.
    """
    if not (built := build.built_for(reference.plan.test)):
        return None
    identity = _identity(reference, build, built)
    if not is_shared:
        identity = identity, built.build.recipe
    if identity == _identity(reference, reference.baseline, reference.built):
        check = Check(reference, reference.built, identity, True, [TestRun(reference.observed)])
    else:
        check = Check(reference, run.decide(identity, built, Built), identity)
        seeds = _seeds(run, reference, build)
        run.stage("check", lambda: _run_test(run, check, seeds))
    run.stage("compare", lambda: _compare(run, check))
    if reference.plan.rules.by_rounding and check.has_difference:
        judge_check(run, check)
    if (
        check.verdict
        and check.verdict.has_new_nan
        and not reference.why_not_timed(built.build.toolchain)
    ):
        check.first_nan = run.stage(
            "check", lambda: first_nan(Probing(run, reference), check.built.build)
        )
    build.first_runs[reference.plan.name] = check.executions[0].observed.answer
    return check


def _seeds(run: Run, reference: Reference, build: VariantBuild) -> Snapshot | None:
    """Return the files that the tests before this one leave under the same build."""
    if not reference.earlier:
        return None
    for earlier in reference.earlier:
        if earlier.plan.name not in build.first_runs:
            check_build(run, earlier, build)
    return seeds_from([build.first_runs.get(each.plan.name) for each in reference.earlier])


def _identity(reference: Reference, build: VariantBuild, built: Built) -> Hashable:
    executables = (build.executables[name] for name in reference.plan.test.executables.values())
    toolchain = built.build.toolchain
    place = filter(None, [toolchain.emulator, toolchain.node_type])
    return reference.plan.name, toolchain.setup, *executables, *place


def _run_test(run: Run, check: Check, seeds: Snapshot | None) -> None:
    """Run the test once, to see whether it works and is parallel, and then as often as needed."""
    reference, toolchain = check.reference, check.built.build.toolchain
    timeout, needs = reference.timeout_under(toolchain), reference.needs_under(toolchain)
    request = ObservationRequest(check.built, reference.plan.test, timeout, seeds=seeds)

    def observe_times(repeats: Iterable[int]) -> None:
        trials = [Trial(observe, request, needs, repeat) for repeat in repeats]
        check.executions += map(TestRun, run.map(trials))

    observe_times([0])
    if check.observation and check.ran:
        observe_times(range(1, reference.runs_of(check.observation)))
    if check.observation and check.observation.ending in (Ending.CRASHED, Ending.FAILED):
        check.crash = _located_crash(run, check)


def _located_crash(run: Run, check: Check) -> Crash | None:
    """Find where it crashes. An MPI launcher turns a rank's signal into an exit status."""
    test = check.reference.plan.test
    if check.observation and check.observation.ending == Ending.FAILED and not test.ranks:
        return None
    if check.reference.needs_under(check.built.build.toolchain) != check.reference.needs:
        return None
    try:
        return crash_of(Probing(run, check.reference), check.built.build)
    except MixingError:
        return None


def judge_check(run: Run, check: Check) -> None:
    """Judge its difference against the rounding noise, which is measured if need be."""
    noise = measure_noise(run, check.reference.leader or check.reference)
    check.unjudged = noise.obstacle
    if noise.noise:
        run.stage("compare", lambda: _compare(run, check, is_judged=True))


def _compare(run: Run, check: Check, is_judged: bool = False) -> None:
    """Compare each sound run with the baseline. Runs that wrote the same are one trial."""
    sound, trials = [], []
    for execution in check.executions:
        if (observation := execution.observed.answer) and observation.is_sound:
            sound.append(execution)
            trials.append(
                Trial(compare, check.reference.comparison(observation.outputs, is_judged))
            )
    for execution, finished in zip(sound, run.map(trials), strict=True):
        execution.compared = finished
