"""The timing trial: a block of builds, interleaved with the baseline on one node's pinned cores."""

from dataclasses import dataclass

from workers.build.trials import Built
from workers.process.attempt import Attempt
from workers.process.conditions import Bench, Conditions
from workers.process.timing import Policy, Stopwatch, Timing, interleave
from workers.variability.launch import Installation, Test


@dataclass(frozen=True)
class Race:
    baseline: Built
    variants: tuple[Built, ...]
    test: Test
    cores: int
    timeout: float
    policy: Policy


@dataclass(frozen=True)
class RaceTimes:
    timings: tuple[Timing | None, ...]
    conditions: Conditions


def race(request: Race, attempt: Attempt) -> RaceTimes:
    def stopwatch(built: Built, name: str) -> Stopwatch:
        installation = Installation(built, name, attempt)
        runs = iter([True])

        def run() -> float | None:
            launched = installation.launch(request.test, request.timeout, record=next(runs, False))
            return launched.completion.exit.seconds if launched.completion.exit.ok else None

        return run

    # Names of one length, since even the length of a path moves the stack and with it the time.
    builds = (request.baseline, *request.variants)
    baseline, *variants = (stopwatch(built, f"build-{n:03}") for n, built in enumerate(builds))
    bench = Bench(request.cores, attempt)
    timings = interleave(baseline, variants, request.policy)
    return RaceTimes(tuple(timings), bench.conditions())
