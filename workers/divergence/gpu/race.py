"""Runs versions of one kernel against each other: first their outputs, then their times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workers.divergence.allocator.compare import Contest
from workers.divergence.checking.launch import Launch, same_outputs
from workers.divergence.gpu.device import Device
from workers.divergence.ptx.syntax import Function, Module
from workers.divergence.ptx.writer import alone, write
from workers.process.timing import Estimate, Policy, interleave

UNREPEATABLE = "the kernel's own output changes from run to run, so nothing can be compared with it"
_POLICY = Policy(precision=0.01, budget=1.0)


@dataclass(frozen=True)
class Lap:
    is_right: bool
    speedup: Estimate | None
    """Over the first version."""


def race(
    module: Module,
    versions: Sequence[Function],
    launch: Launch,
    device: Device,
    is_timed: bool = True,
) -> list[Lap] | None:
    """None if the first version does not even agree with itself."""
    name = versions[0].name
    texts = [write(alone(module, version)) for version in versions]
    expected = device.run(texts[0], name, launch)
    verdicts = [same_outputs(expected, device.run(text, name, launch)) for text in texts]
    if not verdicts[0]:
        return None
    speedups: list[Estimate | None] = [None] * len(texts)
    if is_timed and (watches := device.stopwatches(texts, name, launch)):
        timings = interleave(watches[0], watches[1:], _POLICY)
        speedups = [Estimate(1, 1, 1), *(each.speedup if each else None for each in timings)]
    return [Lap(*each) for each in zip(verdicts, speedups, strict=True)]


def timed(contest: Contest, module: Module, launch: Launch, device: Device) -> Contest:
    """With each candidate's speed-up, and without any that changes the output."""
    laps = race(module, [each.kernel for each in contest.candidates], launch, device)
    if laps is None:
        return Contest(contest.candidates, [*contest.remarks, f"not timed: {UNREPEATABLE}"])
    candidates, remarks = [], list(contest.remarks)
    for candidate, lap in zip(contest.candidates, laps, strict=True):
        if not lap.is_right:
            remarks.append(f"{candidate.method} was dropped, because it changes the output")
        elif lap.speedup:
            is_faster = lap.speedup.low > 1
            candidates.append(replace(candidate, speedup=lap.speedup.value, is_faster=is_faster))
        else:
            candidates.append(candidate)
    return Contest(candidates, remarks)
