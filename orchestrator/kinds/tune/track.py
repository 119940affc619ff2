"""Builds candidates of a program, checks their numbers on its tests, and races them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from orchestrator.kinds.tune.plan import TunePlan, check_held_back
from orchestrator.model.trial import Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.blame.files import blame_files
from orchestrator.stages.blame.probing import MixingError, Probing
from orchestrator.stages.build.building import VariantBuild
from orchestrator.stages.build.variants import Variant
from orchestrator.stages.checks import Check, check_build
from orchestrator.stages.test.baseline import examine
from orchestrator.stages.test.reference import Reference, SetAside
from orchestrator.stages.timing import expectation_of, worth_timing
from orchestrator.stages.tuning.space import ARITHMETIC, LINK, PROFILE, Candidate
from orchestrator.stages.tuning.track import MAX_COMPILE_SECONDS, Contender, Track
from workers.build.builder import Build
from workers.build.flags import Flags
from workers.build.recipe import Role
from workers.process.timing import Policy
from workers.statistics import Estimate, Logs, geometric_mean, paired
from workers.variability.compare import Agreement
from workers.variability.mixing.objects import Sides, files_in_both
from workers.variability.profile import Training, train
from workers.variability.search.inquiry import Depth, Inquiry
from workers.variability.speed import Race, RaceTimes, race

COLD_FLAGS = Flags(("-O2",))


class Outcome(StrEnum):
    EQUAL = "equal"
    EQUAL_AS_PRINTED = "equal_as_printed"
    WITHIN_TOLERANCE = "within_tolerance"
    DIFFERS = "differs"
    FAILED = "failed"
    BUILD_FAILED = "build_failed"


@dataclass(eq=False, kw_only=True)
class CheckedBuild(Contender):
    build: VariantBuild
    checks: dict[str, Check]
    """By test."""
    outcome: Outcome

    @property
    def error(self) -> float | None:
        verdicts = (each.verdict for each in self.checks.values() if each.verdict)
        return max((v.errors.norm if v.errors else v.error for v in verdicts), default=None)


def _outcome(checks: Sequence[Check | None]) -> Outcome:
    if not all(checks):
        return Outcome.BUILD_FAILED
    passed = (each for each in checks if each and each.observation and each.observation.has_passed)
    agreements = [each.verdict.agreement for each in passed if each.verdict]
    if len(agreements) < len(checks):
        return Outcome.FAILED
    return Outcome(max(agreements, key=list(Agreement).index))


class ProgramTrack(Track[CheckedBuild]):
    def __init__(self, run: Run, plan: TunePlan) -> None:
        super().__init__(run, plan.budget)
        subject = plan.subject
        self._policy = dataclasses.replace(plan.policy, drops_losers=True)
        self.building = subject.building(run)
        examined = run.stage("baseline", lambda: examine(run, subject, self.building))
        self.references = [each for each in examined if isinstance(each, Reference)]
        self.set_aside = [e for e in examined if isinstance(e, SetAside) and not e.is_skipped]
        titles = {each: each.plan.title or each.plan.name for each in self.references}
        check_held_back(plan.held_back, set(titles.values()), subject.baseline_place)
        self.held_back = [each for each, title in titles.items() if title in plan.held_back]
        tests = [each for each in self.references if each not in self.held_back]
        self.tests = worth_timing(tests, subject.suite.timed) if subject.suite else tests
        """Those that the search times."""

    def build_and_check(self, candidate: Candidate) -> CheckedBuild:
        if not candidate.has(PROFILE):
            return self.checked(self._built(candidate), candidate)
        trainee = self._built(candidate, "-fprofile-generate")
        if path := self._trained(trainee):
            return self.checked(self._built(candidate, f"-fprofile-use={path}"), candidate)
        failure = trainee.failure or "its training run left no profile"
        return self.checked(dataclasses.replace(trainee, built=None, failure=failure), candidate)

    def checked(self, build: VariantBuild, candidate: Candidate | None = None) -> CheckedBuild:
        checks = self._run.side_by_side(
            lambda each: check_build(self._run, each, build), self.references
        )
        outcome = _outcome(checks)
        ran = outcome not in (Outcome.BUILD_FAILED, Outcome.FAILED)
        return CheckedBuild(
            code=tuple(each and each.identity for each in checks),
            ran=ran,
            is_right=ran and outcome != Outcome.DIFFERS,
            candidate=candidate,
            build=build,
            checks={each.reference.plan.name: each for each in checks if each},
            outcome=outcome,
        )

    def race(
        self, against: CheckedBuild, rivals: Sequence[CheckedBuild], repeat: int = 0
    ) -> list[Estimate | None]:
        return self.race_on(self.tests, self._policy, against, rivals, repeat)

    def race_on(
        self,
        tests: Sequence[Reference],
        policy: Policy,
        against: CheckedBuild,
        rivals: Sequence[CheckedBuild],
        repeat: int,
        is_checked: bool = False,
    ) -> list[Estimate | None]:
        """Return each rival's geometric mean speed-up over these tests.

        If `is_checked`, a rival that is wrong in any timed run has none.
        """

        def trial(test: Reference) -> Trial[RaceTimes]:
            checks = [each.checks[test.plan.name] for each in (against, *rivals)]
            first, *others = (each.built for each in checks)
            expectation = expectation_of(test, checks[1:]) if is_checked else None
            cores = test.needs.cores
            request = Race(
                first, tuple(others), test.plan.test, cores, test.timeout, policy, expectation
            )
            return Trial(race, request, dataclasses.replace(test.needs, whole_node=True), repeat)

        trials = list(map(trial, tests)) if rivals else []
        terms: list[list[tuple[float, Logs]]] = [[] for _ in rivals]
        for finished in self._run.stage("time", lambda: list(self._run.map(trials))):
            if not (times := finished.answer):
                continue
            for own, timing, surprise in zip(
                terms, times.timings, times.surprises[1:], strict=True
            ):
                is_wrong = surprise.verdict and surprise.verdict.agreement == Agreement.DIFFERS
                if timing and not is_wrong:
                    own.append((1 / len(tests), paired(timing.baseline_seconds, timing.seconds)))
        return [geometric_mean(own) if len(own) == len(tests) else None for own in terms]

    def split_by_file(self, wrong: CheckedBuild) -> Candidate | None:
        """Find the files that cannot take its arithmetic, by the search that `repair` uses."""
        candidate, bold, recipe = wrong.candidate, wrong.build.build, wrong.build.recipe
        if not (candidate and bold and recipe and candidate.has(ARITHMETIC)):
            return None
        bold = dataclasses.replace(bold, lender=None, borrowed=())
        strict = dataclasses.replace(bold, flags=Flags(candidate.words(without=ARITHMETIC)))
        names = set[str]()
        for check in wrong.checks.values():
            if not check.verdict or check.verdict.agreement != Agreement.DIFFERS:
                continue
            probing = probing_of(self._run, check.reference)
            sides = Sides(strict, bold, files_in_both(recipe, recipe, probing.executables))
            try:
                suspects, _ = blame_files(probing, sides, Inquiry(Depth.FILE), ())
            except MixingError:
                return None
            if suspects.origin.differs:
                return None
            names.update(file.name for file in suspects.files)
        return dataclasses.replace(candidate, strict_files=tuple(sorted(names))) if names else None

    def _trained(self, trainee: VariantBuild) -> str | None:
        if not trainee.built:
            return None
        timeout = max(each.timeout for each in self.tests)
        request = Training(trainee.built, tuple(each.plan.test for each in self.tests), timeout)
        needs = max((each.needs for each in self.tests), key=lambda each: each.cores)
        return self._run.stage("train", lambda: self._run.one(Trial(train, request, needs))).answer

    def _built(self, candidate: Candidate, *more: str) -> VariantBuild:
        flags = Flags((*candidate.words(), *more))
        begun = self.building.begin(Variant(candidate.toolchain, flags))
        if begun.build and (recipe := begun.recipe):
            names = {index: recipe.steps[index].name for index in recipe.having(Role.OBJECT)}
            hot = own_files(candidate) or names.values()
            cold = [index for index, name in names.items() if name not in hot]
            strict = [index for index, name in names.items() if name in candidate.strict_files]
            timeout = min(begun.build.timeout, MAX_COMPILE_SECONDS)
            bold = dataclasses.replace(begun.build, timeout=timeout)
            careful = Flags((*candidate.words(without=ARITHMETIC), *more))
            lender = _borrowing(
                dataclasses.replace(bold, flags=careful),
                dataclasses.replace(bold, flags=COLD_FLAGS),
                cold,
            )
            begun.build = _borrowing(bold, lender, sorted({*cold, *strict}))
        return self._run.stage("build", lambda: self.building.finish([begun]))[0]


def own_files(candidate: Candidate) -> tuple[str, ...]:
    """Return the only files that get its flags, if there are such. Link-time flags are for all."""
    return () if candidate.has(LINK) else candidate.hot_files


def probing_of(run: Run, reference: Reference) -> Probing:
    probing = Probing(run, reference)
    if reference.plan.rules.by_rounding:
        probing.judge_by_rounding()
    return probing


def _borrowing(build: Build, lender: Build, steps: Sequence[int]) -> Build:
    borrowed = tuple((step, step) for step in steps)
    return dataclasses.replace(build, lender=lender, borrowed=borrowed) if steps else build
