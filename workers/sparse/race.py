"""The timing trial: heats on one node's pinned cores, each with an identical-binary control.

In a heat, several builds take turns on one case. Each sample is a process of its own, because much
of what decides a time (which pages the data get, for one) is fixed when a process starts.
"""

from dataclasses import dataclass, replace

from workers.build.trials import Built
from workers.process.attempt import Attempt
from workers.process.conditions import Bench, Conditions
from workers.process.timing import Policy, interleave
from workers.sparse.bandwidth import cache_bytes, read_bandwidth
from workers.sparse.launch import Case, Ending, Launched, Launcher
from workers.sparse.problem import Judge
from workers.sparse.suite import Layout

WINDOW = 0.003
"""Seconds for which one process repeats the kernel. More processes tell more than longer ones."""


@dataclass(frozen=True)
class Heat:
    case: Case
    anchor: Built
    """The build that the others are compared with. The control is a second copy of it."""
    rivals: tuple[Built, ...]
    anchor_layout: Layout | None = None
    """If the anchor takes the matrix in another one than the case has."""


@dataclass(frozen=True)
class Race:
    heats: tuple[Heat, ...]
    cores: int
    policy: Policy


@dataclass(frozen=True)
class Laps:
    """One build's samples. Those at one position in a heat's `Laps` are from the same round."""

    seconds: tuple[float, ...]
    preparing_seconds: tuple[float, ...]
    failure: Launched | None


@dataclass(frozen=True)
class HeatTimes:
    anchor: Laps
    control: Laps
    rivals: tuple[Laps, ...]


@dataclass(frozen=True)
class RaceTimes:
    heats: tuple[HeatTimes, ...]
    bandwidth: float
    cache_bytes: int
    conditions: Conditions


def race(request: Race, attempt: Attempt) -> RaceTimes:
    bench = Bench(request.cores, attempt)
    before = read_bandwidth(bench.cores, attempt)
    heats = tuple(_run_heat(heat, request.policy, attempt) for heat in request.heats)
    bandwidth = max(before, read_bandwidth(bench.cores, attempt))
    return RaceTimes(heats, bandwidth, cache_bytes(bench.cores), bench.conditions())


def _run_heat(heat: Heat, policy: Policy, attempt: Attempt) -> HeatTimes:
    judge = Judge(heat.case.problem, heat.case.tolerance, attempt.artifacts)
    anchors_case = replace(heat.case, layout=heat.anchor_layout or heat.case.layout)
    entrants = [(heat.anchor, anchors_case)] * 2 + [(built, heat.case) for built in heat.rivals]
    anchor, control, *rivals = (
        _Stopwatch(Launcher(built, case, judge, f"build-{number}", attempt))
        for number, (built, case) in enumerate(entrants)
    )
    interleave(anchor, [control, *rivals], policy)
    return HeatTimes(anchor.laps(), control.laps(), tuple(each.laps() for each in rivals))


class _Stopwatch:
    """Keeps the kernel's times, and tells `interleave` those times scaled up to a whole process.

    A constant factor leaves the width of an interval of ratios alone, and makes the budget count
    what a sample really costs.
    """

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._launches: list[Launched] = []
        self._failure: Launched | None = None

    def __call__(self) -> float | None:
        launched = self._launcher.launch(WINDOW, record=not self._launches)
        if launched.ending != Ending.VERIFIED:
            self._failure = launched
        if self._failure:
            return None
        self._launches.append(launched)
        first = self._launches[0]
        return launched.seconds * first.process_seconds / first.seconds

    def laps(self) -> Laps:
        rounds = self._launches[1:]  # the first only warms up
        preparing = tuple(each.preparing_seconds for each in rounds if each.preparing_seconds)
        return Laps(tuple(each.seconds for each in rounds), preparing, self._failure)
