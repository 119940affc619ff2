"""The timing stage. All layouts of a task on a matrix share a trial, and so a node."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.kinds.contract import Run
from orchestrator.kinds.sparse.cells import Cell, Entrant, Grid, Timed
from orchestrator.model.trial import Needs, Trial
from workers.process.timing import Policy
from workers.sparse.launch import Case
from workers.sparse.race import Heat, HeatTimes, Race, RaceTimes, race

BLOCK = 8
"""Rivals in one heat."""


@dataclass(frozen=True)
class _LineUp:
    case: Case
    anchor: Entrant
    rivals: list[Entrant]
    is_duel: bool = False
    """Whether this is a user's version of a kernel against the suite's."""

    @property
    def heat(self) -> Heat:
        return Heat(self.case, self.anchor.built, tuple(each.built for each in self.rivals))

    def record(self, times: HeatTimes, whole: RaceTimes, trial: bytes) -> None:
        for rival, laps in zip(self.rivals, times.rivals, strict=True):
            if self.is_duel:
                rival.against_original = Timed(laps, times, whole, trial)
            else:
                rival.timed = Timed(laps, times, whole, trial)
        # An anchor keeps the times of its first heat, unless it fails in a later one.
        failed = next((each for each in (times.anchor, times.control) if each.failure), None)
        if not self.is_duel and (failed or not self.anchor.timed):
            self.anchor.timed = Timed(failed or times.anchor, times, whole, trial)


def time_cells(grid: Grid, policy: Policy, node_type: str, run: Run) -> list[RaceTimes]:
    races: dict[object, list[_LineUp]] = defaultdict(list)
    for cell in grid.values():
        together = (cell.matrix, cell.kernel.task, cell.kernel.threads)
        for block, line_up in enumerate(_line_ups(cell)):
            races[together, block].append(line_up)
        for number, line_up in enumerate(_duels(cell, grid)):
            races[together, number // BLOCK].append(line_up)

    def trial_of(line_ups: list[_LineUp]) -> Trial[RaceTimes]:
        cores = line_ups[0].case.threads
        request = Race(tuple(each.heat for each in line_ups), cores, policy)
        return Trial(race, request, Needs(cores, 0, node_type, whole_node=True))

    finishes = list(run.map([trial_of(line_ups) for line_ups in races.values()]))
    for line_ups, finished in zip(races.values(), finishes, strict=True):
        if finished.answer:
            for line_up, times in zip(line_ups, finished.answer.heats, strict=True):
                line_up.record(times, finished.answer, finished.key)
    return [finished.answer for finished in finishes if finished.answer]


def _line_ups(cell: Cell) -> Iterator[_LineUp]:
    """The anchor is the baseline or, if that failed here, the first variant that did not."""
    verified = [each for each in cell.distinct_entrants if each.is_verified]
    if cell.case and verified:
        anchor, *rivals = verified
        for start in range(0, len(rivals) or 1, BLOCK):
            yield _LineUp(cell.case, anchor, rivals[start : start + BLOCK])


def _duels(cell: Cell, grid: Grid) -> Iterator[_LineUp]:
    original = grid.get((cell.matrix, cell.kernel.version_of, cell.layout))
    if not (original and cell.case):
        return
    for entrant in cell.distinct_entrants:
        theirs = original.entrants[cell.entrants.index(entrant)]
        if theirs and theirs.is_verified and entrant.is_verified:
            yield _LineUp(cell.case, theirs, [entrant], is_duel=True)
