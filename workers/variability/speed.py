"""The timing trial: a block of builds, interleaved with the baseline on one node's pinned cores.

Every timed run is an execution like any other, so its output is compared too.
"""

import dataclasses
from dataclasses import dataclass

from workers.build.trials import Built
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.conditions import Bench, Conditions
from workers.process.scratch import remove_folder
from workers.process.timing import Policy, Timing, interleave
from workers.registry import trial_function
from workers.variability.compare import Comparer, Rules, Verdict
from workers.variability.launch import Test
from workers.variability.observe import BITS, EVENTS, Observation, Observer
from workers.variability.outputs import Ignored, Outputs

_SECONDS_PER_LOGGED_BYTE = 6e-8
_NEGLIGIBLE_SHARE, _NEGLIGIBLE_SECONDS = 0.002, 1e-4


@dataclass(frozen=True)
class Expectation:
    """What the builds gave when they were checked."""

    outputs: tuple[Outputs, ...]
    """The baseline's, then each variant's."""
    rules: Rules
    ignored: Ignored
    seconds: float


@dataclass(frozen=True)
class Race:
    baseline: Built
    variants: tuple[Built, ...]
    test: Test
    cores: int
    timeout: float
    policy: Policy
    expectation: Expectation | None = None
    baseline_test: Test | None = None
    """If the baseline is of another commit, the test as it was then."""


@dataclass(frozen=True)
class Surprise:
    """A timed run that did not give what its build gave before."""

    failure: Observation | None = None
    verdict: Verdict | None = None
    """Against the baseline; the worst, if there were several."""


@dataclass(frozen=True)
class RaceTimes:
    timings: tuple[Timing | None, ...]
    conditions: Conditions
    surprises: tuple[Surprise, ...] = ()
    """The baseline's, then each variant's."""
    saw_bits: bool = False
    cpu_seconds: tuple[tuple[float, ...], ...] = ()
    """Of the baseline's timed runs, then of each variant's."""


@trial_function("test.race", revision=2)
def race(request: Race, attempt: Attempt) -> RaceTimes:
    expectation = request.expectation
    saw_bits = expectation is not None and _is_cheap_to_watch(expectation, attempt)
    standard = None
    if expectation:
        standard = Comparer(expectation.outputs[0], expectation.rules, expectation.ignored, attempt)
    builds = (request.baseline, *request.variants)
    baseline, *variants = runners = [
        _Runner(request, number, built, standard, saw_bits, attempt)
        for number, built in enumerate(builds)
    ]
    bench = Bench(request.cores, attempt)
    timings = interleave(baseline, variants, request.policy)
    surprises = tuple(each.surprise for each in runners)
    cpu_seconds = tuple(tuple(each.cpu_seconds[1:]) for each in runners)  # the first warms up
    return RaceTimes(tuple(timings), bench.conditions(), surprises, saw_bits, cpu_seconds)


def _is_cheap_to_watch(expectation: Expectation, attempt: Attempt) -> bool:
    """Tell whether logging exact values would not show in the time.

    If it would, only the text is compared.
    """
    logged = attempt.artifacts.existing(expectation.outputs[0].bits).stat().st_size
    negligible = max(_NEGLIGIBLE_SHARE * expectation.seconds, _NEGLIGIBLE_SECONDS)
    return logged * _SECONDS_PER_LOGGED_BYTE <= negligible


class _Runner:
    """A stopwatch for one build."""

    def __init__(
        self,
        race: Race,
        number: int,
        built: Built,
        standard: Comparer | None,
        sees_bits: bool,
        attempt: Attempt,
    ) -> None:
        self.surprise = Surprise()
        self.cpu_seconds: list[float] = []
        self._race = race
        self._standard = standard
        self._kept = Artifacts(attempt.folder / "outputs")
        self._test = race.test if number else race.baseline_test or race.test
        self._has_run = False
        libraries = (BITS, EVENTS) if sees_bits else ()
        # Names of one length, since even the length of a path moves the stack and with it the time.
        self._observer = Observer(built, attempt, self._kept, libraries, f"build-{number:03}")
        self._own = None
        if expected := race.expectation:
            exactly = dataclasses.replace(expected.rules, tolerance=None, judge=None, noise="")
            self._own = Comparer(expected.outputs[number], exactly, expected.ignored, attempt)

    def __call__(self) -> float | None:
        # Where a copy of a program lies in memory can decide its speed, so each run has a new one.
        self._observer.installation.renew()
        seen = self._observer.observe(self._test, self._race.timeout, record=not self._has_run)
        self._has_run = True
        if not seen.is_sound:
            self.surprise = Surprise(failure=seen)
            return None
        if self._own and self._standard and not self._own.verdict(seen.outputs, self._kept).agrees:
            verdicts = [self._standard.verdict(seen.outputs, self._kept), self.surprise.verdict]
            self.surprise = Surprise(verdict=max(filter(None, verdicts), key=Verdict.severity))
        remove_folder(self._kept.root)
        self.cpu_seconds.append(seen.exit.cpu_seconds)
        return seen.exit.seconds
