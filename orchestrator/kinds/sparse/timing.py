"""The timing stages. All layouts of a task on a matrix share a trial, and so a node.

First the variants are compared within each cell. Then come duels across cells: a kernel against a
transformed form of itself, under one variant.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from orchestrator.kinds.contract import Run
from orchestrator.kinds.sparse.cells import Cell, Entrant, Grid, Timed
from orchestrator.kinds.sparse.restructuring import needed_duels
from orchestrator.model.trial import Needs, Trial
from workers.process.timing import Policy
from workers.sparse.race import Heat, Race, RaceTimes, race

BLOCK = 8
"""Rivals in one heat, or duels of one cell in one trial."""


@dataclass(frozen=True)
class _LineUp:
    cell: Cell
    block: int
    heat: Heat
    anchor: Entrant
    rivals: list[Entrant]


@dataclass(frozen=True)
class Timekeeper:
    run: Run
    policy: Policy
    node_type: str

    def time_cells(self, grid: Grid) -> list[RaceTimes]:
        line_ups = [each for cell in grid.values() for each in _line_ups(cell)]
        races: dict[bytes, RaceTimes] = {}
        for line_up, anchor, rivals in self._race(line_ups):
            races[anchor.trial] = anchor.race
            line_up.anchor.timed = line_up.anchor.timed or anchor
            for rival, timed in zip(line_up.rivals, rivals, strict=True):
                rival.timed = timed
        return list(races.values())

    def hold_duels(self, grid: Grid) -> None:
        line_ups = [
            _LineUp(cell, number // BLOCK, duel.heat, duel.before, [duel.after])
            for cell in grid.values()
            for number, duel in enumerate(needed_duels(cell, grid))
        ]
        for line_up, _, (timed,) in self._race(line_ups):
            line_up.cell.duels[line_up.anchor, line_up.rivals[0]] = timed

    def _race(self, line_ups: Iterable[_LineUp]) -> Iterator[tuple[_LineUp, Timed, list[Timed]]]:
        """Each that was run, with the times of its anchor and of its rivals."""
        together: dict[object, list[_LineUp]] = defaultdict(list)
        for each in line_ups:
            kernel = each.cell.kernel
            together[each.cell.matrix, kernel.task, kernel.threads, each.block].append(each)
        finishes = self.run.map([self._trial(group) for group in together.values()])
        for group, finished in zip(together.values(), finishes, strict=True):
            if not (times := finished.answer):
                for entrant in (one for each in group for one in (each.anchor, *each.rivals)):
                    entrant.untimed = f"its timing trial was abandoned: {finished.fault}"
                continue
            for line_up, heat in zip(group, times.heats, strict=True):
                entrants = (line_up.anchor, line_up.anchor, *line_up.rivals)
                all_laps = (heat.anchor, heat.control, *heat.rivals)
                for entrant, laps in zip(entrants, all_laps, strict=True):
                    if heat.anchor.failure or heat.control.failure:
                        entrant.untimed = "the build that it was compared with failed meanwhile"
                    if laps.failure and not entrant.relapse:
                        entrant.relapse = (laps.failure, finished.key)
                anchor, _, *rivals = (Timed(laps, heat, times, finished.key) for laps in all_laps)
                yield line_up, anchor, rivals

    def _trial(self, group: list[_LineUp]) -> Trial[RaceTimes]:
        cores = group[0].heat.case.threads
        request = Race(tuple(each.heat for each in group), cores, self.policy)
        return Trial(race, request, Needs(cores, 0, self.node_type, whole_node=True))


def _line_ups(cell: Cell) -> Iterator[_LineUp]:
    """The anchor is the baseline or, if that failed here, the first variant that did not."""
    verified = [each for each in cell.distinct_entrants if each.is_verified]
    if cell.case and verified:
        anchor, *others = verified
        for block, start in enumerate(range(0, len(others) or 1, BLOCK)):
            rivals = others[start : start + BLOCK]
            heat = Heat(cell.case, anchor.built, tuple(each.built for each in rivals))
            yield _LineUp(cell, block, heat, anchor, rivals)
