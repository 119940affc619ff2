"""Times two builds of a test in turn on one node, and explains a slowdown."""

import dataclasses
import math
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
    old, new, singly, keys = list[float](), list[float](), list[float](), list[bytes]()
    for repeat in range(MAX_RACES):
        finished = run.one(Trial(race, request, needs, repeat))
        if not (timing := finished.answer and finished.answer.timings[0]):
            why = finished.fault.strip().rpartition("\n")[2] or "one of the runs failed"
            return SpeedChange(Verdict.INCONCLUSIVE, f"they could not be timed in turn: {why}")
        keys.append(finished.key)
        old += timing.baseline_seconds
        new += timing.seconds
        singly.append(-math.log(timing.speedup.value))
        verdict = _verdict(ratio := estimate(paired(new, old)), singly)
        is_last = sum([*old, *new]) * (repeat + 2) / (repeat + 1) > seconds
        if verdict != Verdict.INCONCLUSIVE or is_last:
            break
    span = f"{ratio.low - 1:+.1%} to {ratio.high - 1:+.1%}"
    message = f"{ratio.value - 1:+.1%} ({span}) in {len(old)} turns of each build"
    return SpeedChange(verdict, message, ratio, typical(old), trials=tuple(keys))


def _verdict(ratio: Estimate, singly: list[float]) -> Verdict:
    """`singly` are the logarithms of each race's own ratio."""
    size, margin = abs(math.log(ratio.value)), math.log(ratio.high / ratio.value)
    agreeing = sum(each * math.log(ratio.value) > size**2 / 2 for each in singly)
    if size >= MIN_STEP and size > CERTAINTY * margin and agreeing >= 2:
        return Verdict.REGRESSION if ratio.value > 1 else Verdict.IMPROVEMENT
    is_small = size < MIN_STEP and size + margin < 1.5 * MIN_STEP
    return Verdict.UNCHANGED if is_small else Verdict.INCONCLUSIVE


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
