"""Chooses and makes the small runs.

The first has few ranks, and its large numbers capped. Each later one raises one number towards the
question's, or changes the rank count, for as long as runs stay short.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.sizes import process_grid, resized, sizes_of
from workers.prediction.measuring.running import Counted
from workers.prediction.symbolic.operations import grid_sides

MAX_RANKS = 8
"""Of the first run."""
RUN_SECONDS = 1.5
"""The processor time, over all its ranks, that a later run is meant to stay below."""

_CAPS = (16, 64)
_OTHER_RANKS = (8, 2, 4, 16, 27, 9)
"""Squares and cubes come last, for the programs that take nothing else."""
_RANK_COUNTS = 4
_MEASURABLE = 0.01
_LAUNCH = 0.07
"""About what it takes to start a rank, in seconds. The launcher counts as four."""

Axis = tuple[str, ...]
"""Numbers that are equal in the question, such as a cube's sides, and so move together."""


@dataclass(frozen=True)
class Run:
    question: Question
    counted: Counted

    @property
    def cost(self) -> float:
        return self.counted.computing * self.question.ranks


@dataclass
class SmallRuns:
    question: Question
    execute: Callable[[Question], Counted]
    seconds: float
    """No run is started once they have taken so much processor time."""
    made: list[Run] = field(default_factory=list)
    failures: list[Run] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._targets, self._spent = sizes_of(self.question), 0.0
        self._grid: tuple[str, ...] = ()

    def chosen(self, questions: Sequence[Question]) -> None:
        for each in questions:
            self._record(each)

    def first(self) -> None:
        """Find a run that the program accepts."""
        for ranks, grid, sizes in self._starts():
            self._grid = grid
            if self._run(ranks, sizes):
                return

    def further(self, vary_ranks: bool) -> None:
        base, axes = self.made[0].question, self._axes()
        sizes, powers = sizes_of(base), dict.fromkeys(axes, 3.0)
        last, steps, is_fitting = self.made[0], dict.fromkeys(axes, 0), vary_ranks
        while axes := [each for each in axes if sizes[each[0]] < self._targets[each[0]]]:
            # Each is raised twice. After that, the one that is farthest from the question.
            axis = min(axes, key=lambda e: (min(steps[e], 2), sizes[e[0]] / self._targets[e[0]]))
            if vary_ranks and (steps[axis] >= 2 or last.cost > RUN_SECONDS / 8):
                vary_ranks = self._vary_ranks(sizes)
            now, room = sizes[axis[0]], RUN_SECONDS / max(last.cost, 1e-6)
            is_early = steps[axis] < 2 and is_fitting
            factors = (1.5,) if is_early and last.cost > _MEASURABLE else (4, 2, 1.5)[is_early:]
            factor = next((each for each in factors if each ** powers[axis] <= room), None)
            factor = factor or (1.25 if is_early else 1)
            raised = dict.fromkeys(axis, min(round(now * factor / 4) * 4, self._targets[axis[0]]))
            if raised[axis[0]] <= now or not (run := self._run(base.ranks, sizes | raised)):
                axes.remove(axis)
                continue
            if last.cost > _MEASURABLE:
                powers[axis] = max(math.log(run.cost / last.cost, raised[axis[0]] / now), 1)
            sizes, last, steps[axis] = sizes | raised, run, steps[axis] + 1
        if vary_ranks:
            self._vary_ranks(sizes)

    def _vary_ranks(self, sizes: Mapping[str, int]) -> bool:
        counts = {self.made[0].question.ranks}
        for ranks in _OTHER_RANKS if self.question.ranks not in counts else ():
            is_wanted = len(counts) < (_RANK_COUNTS if ranks.bit_count() == 1 else 2)
            if is_wanted and ranks < self.question.ranks and self._run(ranks, sizes):
                counts.add(ranks)
        return False

    def _axes(self) -> list[Axis]:
        groups: dict[int, Axis] = {}
        for name, size in self._targets.items():
            if size > _CAPS[0] and name not in self._grid:
                groups[size] = (*groups.get(size, ()), name)
        return list(groups.values())

    def _starts(self) -> Iterator[tuple[int, tuple[str, ...], dict[str, int]]]:
        """A number that cannot be capped, such as the room for a table, is left alone at last."""
        asked, grid = self.question.ranks, process_grid(self.question)
        small, large = ({n: min(size, cap) for n, size in self._targets.items()} for cap in _CAPS)
        axes = sorted(self._axes(), key=lambda each: -self._targets[each[0]])
        spared = [small | {name: self._targets[name] for name in each} for each in axes]
        counts = [asked] if asked <= MAX_RANKS else [4, MAX_RANKS]
        yield from ((ranks, each, small) for ranks in counts for each in ((), grid))
        likely = grid if len(grid) > 1 else ()
        yield from ((ranks, likely, sizes) for ranks in counts for sizes in (large, *spared))

    def _run(self, ranks: int, sizes: Mapping[str, int]) -> Run | None:
        if self._grid and ranks != self.question.ranks:
            sizes = {
                **sizes,
                **dict(zip(self._grid, grid_sides(ranks, len(self._grid)), strict=True)),
            }
        question = resized(self.question, ranks, sizes)
        is_tried = any(each.question == question for each in (*self.made, *self.failures))
        return None if is_tried or self._spent > self.seconds else self._record(question)

    def _record(self, question: Question) -> Run | None:
        run = Run(question, self.execute(question))
        self._spent += run.cost + _LAUNCH * (4 + question.ranks)
        (self.failures if run.counted.failure else self.made).append(run)
        return None if run.counted.failure else run
