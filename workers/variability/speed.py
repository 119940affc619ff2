"""The timing trial: a block of builds, interleaved with the baseline on one node's pinned cores."""

import os
from dataclasses import dataclass
from pathlib import Path

import psutil

from workers.build.trials import Built
from workers.process.attempt import Attempt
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
class Conditions:
    host: str
    cores: tuple[int, ...]
    governor: str
    busy: float
    """The share of the node's other cores that was in use meanwhile."""


@dataclass(frozen=True)
class RaceTimes:
    timings: tuple[Timing | None, ...]
    conditions: Conditions


def race(request: Race, attempt: Attempt) -> RaceTimes:
    # The last cores, because the first tends to serve interrupts.
    cores = tuple(attempt.cores or sorted(os.sched_getaffinity(0)))[-request.cores :]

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
    attempt.pin(cores)
    before = _others_seconds(cores)
    timings = interleave(baseline, variants, request.policy)
    busy, total = (
        after - start for start, after in zip(before, _others_seconds(cores), strict=True)
    )
    governor = Path(f"/sys/devices/system/cpu/cpu{cores[0]}/cpufreq/scaling_governor")
    conditions = Conditions(
        host=os.uname().nodename,
        cores=cores,
        governor=governor.read_text().strip() if governor.exists() else "",
        busy=busy / total if total else 0.0,
    )
    return RaceTimes(tuple(timings), conditions)


def _others_seconds(cores: tuple[int, ...]) -> tuple[float, float]:
    """The busy and the total seconds of all other cores."""
    others = [
        times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core not in cores
    ]
    total = sum(map(sum, others))
    return total - sum(times.idle + times.iowait for times in others), total
