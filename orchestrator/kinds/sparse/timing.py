"""The timing stages. All layouts of a task on a matrix share a trial, and so a node.

First the variants are compared within each cell. Then come duels across cells: a kernel against a
transformed form of itself, under one variant.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from orchestrator.kinds.sparse.cells import Cell, Entrant, Grid, Timed
from orchestrator.kinds.sparse.restructuring import needed_duels
from orchestrator.model.trial import Needs, Trial
from orchestrator.plugin.contract import Run
from workers.process.timing import Policy
from workers.sparse.race import Race, RaceTimes, TimingBlock, race

BLOCK = 8
"""Rivals in one block, or duels of one cell in one trial."""


@dataclass(frozen=True)
class _LineUp:
    cell: Cell
    block_number: int
    block: TimingBlock
    reference: Entrant
    rivals: list[Entrant]


@dataclass(frozen=True)
class Timekeeper:
    run: Run
    policy: Policy
    node_type: str
    repeat: int = 0

    def time_cells(self, grid: Grid) -> list[RaceTimes]:
        line_ups = [each for cell in grid.values() for each in _line_ups(cell)]
        races: dict[bytes, RaceTimes] = {}
        for line_up, reference, rivals in self._race(line_ups):
            races[reference.trial] = reference.race
            line_up.reference.timed = line_up.reference.timed or reference
            for rival, timed in zip(line_up.rivals, rivals, strict=True):
                rival.timed = timed
        return list(races.values())

    def hold_duels(self, grid: Grid) -> None:
        line_ups = [
            _LineUp(cell, number // BLOCK, duel.block, duel.before, [duel.after])
            for cell in grid.values()
            for number, duel in enumerate(needed_duels(cell, grid))
        ]
        for line_up, _, (timed,) in self._race(line_ups):
            line_up.cell.duels[line_up.reference, line_up.rivals[0]] = timed

    def _race(self, line_ups: Iterable[_LineUp]) -> Iterator[tuple[_LineUp, Timed, list[Timed]]]:
        """Race the blocks, and yield each with the times of its reference and its rivals."""
        together: dict[object, list[_LineUp]] = defaultdict(list)
        for each in line_ups:
            kernel = each.cell.kernel
            together[each.cell.matrix, kernel.task, kernel.threads, each.block_number].append(each)
        finishes = self.run.map([self._trial(group) for group in together.values()])
        for group, finished in zip(together.values(), finishes, strict=True):
            if not (times := finished.answer):
                for entrant in (one for each in group for one in (each.reference, *each.rivals)):
                    entrant.untimed = f"its timing trial was abandoned: {finished.fault}"
                continue
            for line_up, block in zip(group, times.blocks, strict=True):
                entrants = (line_up.reference, line_up.reference, *line_up.rivals)
                all_samples = (block.reference, block.control, *block.rivals)
                for entrant, samples in zip(entrants, all_samples, strict=True):
                    if block.reference.failure or block.control.failure:
                        entrant.untimed = "the build that it was compared with failed meanwhile"
                    if samples.failure and not entrant.relapse:
                        entrant.relapse = (samples.failure, finished.key)
                reference, _, *rivals = (
                    Timed(samples, block, times, finished.key) for samples in all_samples
                )
                yield line_up, reference, rivals

    def _trial(self, group: list[_LineUp]) -> Trial[RaceTimes]:
        cores = group[0].block.case.threads
        request = Race(tuple(each.block for each in group), cores, self.policy)
        return Trial(race, request, Needs(cores, 0, self.node_type, whole_node=True), self.repeat)


def _line_ups(cell: Cell) -> Iterator[_LineUp]:
    """Group builds into blocks. The reference is the baseline, or the first that works."""
    verified = [each for each in cell.distinct_entrants if each.is_verified]
    if cell.case and verified:
        reference, *others = verified
        for block_number, start in enumerate(range(0, len(others) or 1, BLOCK)):
            rivals = others[start : start + BLOCK]
            block = TimingBlock(cell.case, reference.built, tuple(each.built for each in rivals))
            yield _LineUp(cell, block_number, block, reference, rivals)
