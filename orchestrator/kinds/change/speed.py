"""Times two builds of a test in turn on one node, and explains a slowdown."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.model.event import Verdict
from orchestrator.model.trial import Needs, Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.blame.undo import appended
from workers.build.trials import Built, link_program
from workers.history.functions import SlowFunction
from workers.history.steps import MIN_STEP
from workers.process.timing import Policy
from workers.statistics import Estimate, estimate, paired, typical
from workers.variability.observe import ObservationRequest
from workers.variability.slowdown import Slowdown, explain_slowdown
from workers.variability.speed import Race, race

MAX_RACES = 4
CERTAINTY = 1.7
"""Half-widths of the 95% interval by which a change must stand out, since there are many looks."""
PROFILE_SHARE = 6
"""Sampling may take this many times what one race may."""
_MOVED = (Verdict.REGRESSION, Verdict.IMPROVEMENT)


@dataclass(frozen=True)
class Pair:
    before: ObservationRequest
    after: ObservationRequest
    needs: Needs


@dataclass(frozen=True)
class SpeedChange:
    verdict: Verdict
    """`regression`, `improvement`, `unchanged` or `inconclusive`."""
    message: str
    ratio: Estimate | None = None
    """Of the time after to the time before."""
    before: float | None = None
    """Seconds, as measured now."""
    functions: list[SlowFunction] = field(default_factory=list)
    trials: tuple[bytes, ...] = ()

    @property
    def after(self) -> float | None:
        return self.before * self.ratio.value if self.before and self.ratio else None


def compare_speed(run: Run, pair: Pair, policy: Policy, seconds: float = math.inf) -> SpeedChange:
    """A change has to show in two races, each of fresh processes, within about this time."""
    before, after, needs = pair.before, pair.after, dataclasses.replace(pair.needs, whole_node=True)
    timeout = max(before.timeout, after.timeout)
    request = Race(
        before.built, (after.built,), after.test, needs.cores, timeout, policy, None, before.test
    )
    elapsed, used, keys = _Turns("time"), _Turns("CPU time"), list[bytes]()
    for repeat in range(MAX_RACES):
        finished = run.one(Trial(race, request, needs, repeat))
        if not ((times := finished.answer) and (timing := times.timings[0])):
            why = finished.fault.strip().rpartition("\n")[2] or "one of the runs failed"
            return SpeedChange(Verdict.INCONCLUSIVE, f"they could not be timed in turn: {why}")
        keys.append(finished.key)
        elapsed.add(timing.baseline_seconds, timing.seconds)
        deciding = elapsed
        # On one core, more work is more time, though a neighbour's time slices may blur that.
        if needs.cores == 1 and all(map(all, times.cpu_seconds)):
            used.add(*times.cpu_seconds)
            if elapsed.verdict not in _MOVED and used.verdict != Verdict.UNCHANGED:
                deciding = used
        is_last = sum([*elapsed.old, *elapsed.new]) * (repeat + 2) / (repeat + 1) > seconds
        if deciding.verdict in _MOVED or is_last:
            break
        if elapsed.verdict == deciding.verdict == Verdict.UNCHANGED:
            break
    if deciding.verdict not in _MOVED and elapsed.verdict == Verdict.UNCHANGED:
        deciding = elapsed
    ratio = deciding.ratio
    return SpeedChange(
        deciding.verdict, str(deciding), ratio, typical(elapsed.old), trials=tuple(keys)
    )


class _Turns:
    """One measure of the two builds' runs, over all races so far."""

    def __init__(self, measure: str) -> None:
        self.old, self.new = list[float](), list[float]()
        self._measure = measure
        self._races: list[float] = []
        """The logarithm of each one's own ratio."""

    def add(self, old: Sequence[float], new: Sequence[float]) -> None:
        self.old += old
        self.new += new
        self._races.append(math.log(estimate(paired(new, old)).value))

    @property
    def ratio(self) -> Estimate:
        return estimate(paired(self.new, self.old))

    @property
    def verdict(self) -> Verdict:
        ratio = self.ratio
        change, margin = math.log(ratio.value), math.log(ratio.high / ratio.value)
        agreeing = sum(each * change > change**2 / 2 for each in self._races)
        if abs(change) >= MIN_STEP and abs(change) > CERTAINTY * margin and agreeing >= 2:
            return Verdict.REGRESSION if change > 0 else Verdict.IMPROVEMENT
        is_small = abs(change) < MIN_STEP and abs(change) + margin < 1.5 * MIN_STEP
        return Verdict.UNCHANGED if is_small else Verdict.INCONCLUSIVE

    def __str__(self) -> str:
        ratio = self.ratio
        span = f"{ratio.low - 1:+.1%} to {ratio.high - 1:+.1%}"
        return f"{ratio.value - 1:+.1%} ({span}) of {self._measure} in {len(self.old)} turns"


def explained(run: Run, pair: Pair, change: SpeedChange, seconds: float) -> SpeedChange:
    """Add the functions behind a regression, by sampling for at most this time."""
    was, now = (each.built.build.toolchain.compilers for each in (pair.before, pair.after))
    if change.verdict != Verdict.REGRESSION or not change.ratio or was != now:
        return change
    builds = [appended(each.built.build, ["-g"]) for each in (pair.before, pair.after)]
    needs = Needs(node_type=pair.needs.node_type)
    links = [each.answer for each in run.map([Trial(link_program, b, needs) for b in builds])]
    requests = [
        dataclasses.replace(side, built=Built(build, made.files))
        for side, build, made in zip((pair.before, pair.after), builds, links, strict=True)
        if made and not made.failure
    ]
    if len(requests) < len(builds):
        return change
    slowdown = Slowdown(requests[0], requests[1], change.ratio.value, seconds)
    finished = run.one(Trial(explain_slowdown, slowdown, pair.needs))
    trials = (finished.key, *change.trials)
    return dataclasses.replace(change, functions=finished.answer or [], trials=trials)
