"""What a transformation wins, and after how many calls it has repaid what it cost.

The suite's list kernels are set against their restructured forms, which cost a conversion. A
user's version of a kernel is set against the suite's, and costs its `prepare`.
"""

import math
from dataclasses import dataclass

import numpy as np

from orchestrator.kinds.sparse.cells import Cell, Grid, Timed
from workers.process.timing import Estimate
from workers.sparse.suite import Layout, conversion_for
from workers.sparse.tasks import Task
from workers.sparse.verdicts import Verdict, estimate, geometric_mean, typical, verdict


@dataclass(frozen=True)
class Payoff:
    gain: Estimate
    verdict: Verdict
    repetitions: float | None
    """Infinite if it is no faster. None if its cost was not measured."""


def payoff(cell: Cell, variant: int, grid: Grid) -> Payoff | None:
    task = cell.kernel.task
    if cell.kernel.version_of:
        entrant = cell.entrants[variant]
        duel = entrant.against_original if entrant else None
        return _of_own_version(duel) if duel and duel.is_whole else None
    restructured = grid.get((cell.matrix, cell.kernel.name, Layout.COMPRESSED))
    if not (isinstance(task, Task) and cell.layout.is_list and restructured):
        return None
    before, after = cell.timed(variant), restructured.timed(variant)
    if not (before and after):
        return None
    conversion = grid[cell.matrix, conversion_for(task).name, cell.layout].timed(variant)
    gain = geometric_mean([(1, np.log(before.laps.seconds)), (-1, np.log(after.laps.seconds))])
    cost = typical(conversion.laps.seconds) if conversion else None
    return Payoff(gain, verdict(gain), _repetitions(cost, gain, after))


def _of_own_version(duel: Timed) -> Payoff:
    gain, preparing = estimate(duel.gains), duel.laps.preparing_seconds
    cost = typical(preparing) if preparing else 0.0
    control = estimate(duel.control_gains)
    return Payoff(gain, verdict(gain, control), _repetitions(cost, gain, duel))


def _repetitions(cost: float | None, gain: Estimate, after: Timed) -> float | None:
    saved = typical(after.laps.seconds) * (gain.value - 1)
    if saved <= 0:
        return math.inf
    return None if cost is None else cost / saved
