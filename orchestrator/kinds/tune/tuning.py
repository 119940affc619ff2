"""Tuning's stages: the baseline, a profile, the search, and a fresh timing of its winner."""

import dataclasses
import math
import shlex
import statistics

from orchestrator.kinds.tune.fragment import fragment_of
from orchestrator.kinds.tune.plan import TunePlan
from orchestrator.kinds.tune.summary import Best, Gain, TuneSummary
from orchestrator.kinds.tune.track import CheckedBuild, ProgramTrack, own_files
from orchestrator.model.result import Finding, Measurement, Result
from orchestrator.model.trial import Trial
from orchestrator.model.view import Point
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.variants import Variant
from orchestrator.stages.checks import Check
from orchestrator.stages.test.noise import measure_noise
from orchestrator.stages.test.reference import Reference
from orchestrator.stages.tuning.search import Search, has_won, shares_of
from orchestrator.stages.tuning.space import ARITHMETIC, PROFILE, Move, Space, space_of
from workers.build.flags import Flags
from workers.build.recipe import Role
from workers.errors import InputError
from workers.statistics import Estimate
from workers.variability.observe import ObservationRequest
from workers.variability.profile import profile

MIN_SECONDS = 0.008
MAX_NOISE = 0.25
"""The half-width of the interval between two copies of one build."""
NOISE_RACES = (0, 3, 4)
"""Their `repeat`. One noisy moment does not stop a run."""
MIN_SAMPLES, MIN_BUSY, HOT_SHARE = 200, 0.5, 0.01
FRESH = 2
"""The `repeat` of races that took no part in the search."""


class Tuning:
    def __init__(self, plan: TunePlan, run: Run) -> None:
        self._plan = plan
        self._run = run
        self._track = ProgramTrack(run, plan)
        self._baseline = self._track.checked(self._track.references[0].baseline)
        self._remarks = [
            f"test `{e.plan.name}` was set aside: {e.reason}" for e in self._track.set_aside
        ]

    def carry_out(self) -> TuneSummary:
        run, track = self._run, self._track
        run.stage("noise", self._check_tunable)
        release = run.stage("release", self._release)
        hot_files = run.stage("profile", lambda: self._profile(release))
        search = Search(run, track, self._baseline)
        run.stage("search", lambda: search.climb(self._space(), list(hot_files)))
        if search.has_run_dry:
            self._remarks.append("the search ran out of flags to try before the budget was spent")
        costs = run.stage("shrink", lambda: self._finish(search))
        best = run.stage("confirm", lambda: self._confirmed(search.best, release, costs))
        tried = track.tried.values()
        for each in tried:
            run.report(_result(each, track.references[0]))
        limits = (getattr(each.plan.rules.tolerance, "norm", None) for each in track.references)
        noises = (each.noise for each in track.references)
        return TuneSummary(
            baseline=self._plan.subject.baseline.name,
            release=release.build.variant.name,
            best=best,
            builds=len(tried),
            distinct_builds=len({each.code for each in tried if each.checks}),
            hot_files=hot_files,
            points=[
                Point(e.error or 0, e.speedup, e.build.variant.name, e.is_right, e.outcome, number)
                for number, e in enumerate(tried, 1)
                if e.speedup
            ],
            tolerance=min(filter(None, limits), default=None),
            noise=max((each.errors.norm for each in noises if each and each.errors), default=None),
            remarks=self._remarks,
        )

    def _check_tunable(self) -> None:
        for test in self._track.references:
            if instability := test.calibration.instability:
                problem = f"test `{test.plan.name}` differs from itself: {instability}"
                raise InputError(problem, "give a `tolerance`, or `ignore` that", test.plan.place)
            if test.plan.rules.by_rounding and (why := measure_noise(self._run, test).obstacle):
                problem = f"the rounding noise of test `{test.plan.name}` cannot be measured: {why}"
                raise InputError(problem, "give a plainer baseline, or a number", test.plan.place)
        if not self._baseline.is_right:
            problem = f"the baseline itself is not right: {_why(self._baseline)}"
            raise InputError(problem, "give a `tolerance`", self._plan.subject.baseline_place)
        longest = max(self._track.tests, key=lambda each: each.observation.exit.seconds)
        name, place = longest.plan.name, longest.plan.place
        if (seconds := longest.observation.exit.seconds) < MIN_SECONDS:
            problem = f"test `{name}` is too short to tune: it takes {seconds * 1000:.1f} ms"
            raise InputError(problem, "give it a problem that takes about a second", place)
        races = (self._track.race(self._baseline, [self._baseline], n) for n in NOISE_RACES)
        spreads = (same.high / same.value - 1 for (same,) in races if same)
        if (spread := next((each for each in spreads if each <= MAX_NOISE), None)) is None:
            problem = f"the tests are too noisy to tune: times vary by over {MAX_NOISE:.0%}"
            raise InputError(problem, "use a quieter node, or raise `timing: budget`", place)
        if spread > 2 * self._plan.policy.precision:
            self._remarks.append(f"timing is noisy here, so gains under {spread:.0%} may be missed")

    def _release(self) -> CheckedBuild:
        """Build the program as its project does, or with -O3 if it has no build of its own."""
        subject = self._plan.subject
        flags = Flags((), as_built=True) if subject.program.own_build else Flags(("-O3",))
        (build,) = self._track.building.build([Variant(subject.baseline.toolchain, flags)])
        if not (release := self._track.checked(build)).is_right:
            self._remarks.append(f"`{build.variant.name}` itself is not right: {release.outcome}")
        return release

    def _profile(self, release: CheckedBuild) -> dict[str, float]:
        """Return the files that take the time; none, if the samples cannot tell."""
        shares = dict[str, float]()
        for test in self._track.tests:
            check = (release if release.ran else self._baseline).checks[test.plan.name]
            if _mostly_waits(check):
                return {}
            request = ObservationRequest(check.built, test.plan.test, test.timeout)
            found = self._run.one(Trial(profile, request, test.needs)).answer
            if not found or found.samples < MIN_SAMPLES:
                return {}
            shares |= {name: max(share, shares.get(name, 0)) for name, share in found.files.items()}
        by_share = sorted(shares.items(), key=lambda each: -each[1])
        return {name: share for name, share in by_share if share >= HOT_SHARE}

    def _space(self) -> Space:
        building, usable = self._track.building, {}
        building.find_recipes([Variant(name, Flags(())) for name in self._plan.toolchains])
        for name in self._plan.toolchains:
            recipe, toolchain = building.recipes.get(name), self._plan.subject.toolchains[name]
            used = [recipe.steps[i].language for i in recipe.having(Role.OBJECT)] if recipe else []
            if used and set(used) <= toolchain.compilers.keys():
                usable[name] = (toolchain, statistics.mode(used))
            else:
                self._remarks.append(f"`{name}` was left out, since it does not build the program")
        return space_of(self._run, usable, self._plan.subject.baseline, self._plan.seed)

    def _finish(self, search: Search[CheckedBuild]) -> dict[Move, float | None]:
        """Simplify the winner, and last of all give it a profile, which holds for its flags alone.

        Return what each move gains, as the logarithm of a speed-up.
        """
        if (candidate := search.best.candidate) and candidate.hot_files:
            search.settle_for(dataclasses.replace(candidate, hot_files=()))
        gains = search.shrink()
        plain = search.best
        if search.challenge([each.with_moves((PROFILE, "")) for each in search.parents()[:1]]):
            speedup = (search.best.speedup or 1) / (plain.speedup or 1)
            gains[PROFILE, "-fprofile-use"] = math.log(speedup)
        return gains

    def _confirmed(
        self, winner: CheckedBuild, release: CheckedBuild, gains: dict[Move, float | None]
    ) -> Best | None:
        if not (candidate := winner.candidate):
            return None
        track, name = self._track, winner.build.variant.name
        speedup = self._timed_again(winner, self._baseline, track.tests)
        if not (speedup and has_won(speedup)):
            self._remarks.append(
                f"`{name}` led the search, but was not faster, or not right, when run again"
            )
            return None
        is_baseline = release.code == self._baseline.code
        over_release = speedup if is_baseline else self._timed_again(winner, release, track.tests)
        if over_release and over_release.low <= 1:
            self._remarks.append(f"it is not clearly faster than `{release.build.variant.name}`")
        fragment = fragment_of(self._run, self._plan.subject.program, track, winner)
        if fragment.problem:
            self._remarks.append(f"there is no text for the build files: {fragment.problem}")
        strict_flags = shlex.join(candidate.words(without=ARITHMETIC))
        return Best(
            variant=name,
            speedup=speedup.value,
            interval=(speedup.low, speedup.high),
            outcome=winner.outcome,
            over_release=_gain(over_release),
            held_back=_gain(self._timed_again(winner, self._baseline, track.held_back)),
            flags=shares_of(gains),
            files=sorted(own_files(candidate)),
            strict_files=list(candidate.strict_files),
            strict_flags=strict_flags if candidate.strict_files else "",
            system=fragment.system,
            fragment=fragment.text,
        )

    def _timed_again(
        self, winner: CheckedBuild, against: CheckedBuild, tests: list[Reference]
    ) -> Estimate | None:
        if not (tests and against.ran):
            return None
        usual = self._plan.policy
        policy = dataclasses.replace(usual, precision=usual.precision / 2, budget=2 * usual.budget)
        is_checked = against is self._baseline
        return self._track.race_on(tests, policy, against, [winner], FRESH, is_checked)[0]


def _mostly_waits(check: Check) -> bool:
    """Ask the plain run: no sample sees a wait, and the sampler's signal may even end one."""
    seen = check.observation
    return seen is not None and seen.exit.cpu_seconds < MIN_BUSY * seen.exit.seconds


def _gain(speedup: Estimate | None) -> Gain | None:
    return Gain(speedup.value, (speedup.low, speedup.high)) if speedup else None


def _why(tried: CheckedBuild) -> str:
    failures = (each.observation.complaint for each in tried.checks.values() if each.observation)
    differences = (
        "; ".join(filter(None, [each.verdict.message, str(each.judgement or "")]))
        for each in tried.checks.values()
        if each.verdict and each.has_difference
    )
    return next(filter(None, (tried.build.failure, *failures, *differences)), "")


def _result(tried: CheckedBuild, first: Reference) -> Result:
    build, checks = tried.build, tried.checks.values()
    figures = {"speedup": tried.speedup, "error": tried.error}
    why = _why(tried)
    candidate = tried.candidate
    return Result(
        parameters={
            "variant": build.variant.name,
            "files": " ".join(own_files(candidate)) if candidate else "",
            "strict_files": " ".join(candidate.strict_files) if candidate else "",
        },
        outcome=tried.outcome,
        metrics={name: Measurement(value) for name, value in figures.items() if value is not None},
        findings=(Finding(why),) if why else (),
        trials=(*build.trials, *(key for check in checks for key in check.trials)),
        definition=first.definition,
        node_type=first.needs.node_type,
    )
