"""Chooses the small runs: the design of the experiment.

The first has few ranks, and its large numbers capped. Each later one raises one number towards the
question's, or changes the rank count, for as long as runs stay short.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.runs import MEASURABLE, Run, RunLog
from workers.prediction.fitting.sizes import (
    SMALL,
    implicit_scale_model,
    influential,
    nearest_to,
    process_grid,
    resized,
    sizes_of,
    tiled_sizes,
)
from workers.prediction.measuring.running import Counted
from workers.prediction.symbolic.operations import grid_sides

MAX_RANKS = 8
"""Of the first run."""
RUN_SECONDS = 1.5
"""The processor time, over all its ranks, that a later run is meant to stay below."""
_OTHER_RANKS = (8, 2, 6, 12, 16, 9, 3)
_RANK_COUNTS, _CUBE = 6, 27

Axis = tuple[str, ...]
"""Numbers that are equal in the question, such as a cube's sides, and so move together."""


class SmallRuns(RunLog):
    def __init__(
        self, question: Question, execute: Callable[[Question], Counted], seconds: float
    ) -> None:
        super().__init__(execute, seconds)
        self.question, self._targets = question, sizes_of(question)
        self._grid: tuple[str, ...] = ()

    def first(self) -> None:
        """Find a run that the program accepts."""
        asked, grid = self.question.ranks, process_grid(self.question)
        counts = [asked] if asked <= MAX_RANKS else [4, MAX_RANKS]
        for sizes, sides in itertools.product(self._capped(), ((), grid)):
            self._grid = sides
            for ranks in counts:
                if self._run(ranks, sizes):
                    return
                if self.failures and self.failures[-1].cost > RUN_SECONDS:
                    break  # it hung, and would again

    @property
    def tiled(self) -> dict[str, str]:
        """The sizes that a scale model would divide, if the program needs a process grid."""
        return tiled_sizes(self.question) if self._grid else {}

    def grow(self) -> None:
        """Raise the number that is farthest from the question's, for as long as runs are short."""
        self._grow(max(self.made, key=self._progress), self._axes())

    def repeat_on_more_ranks(self) -> None:
        """Repeat the largest problem on more ranks, to check a law where both are large."""
        largest = max(self.made, key=self._progress)
        if self.made[0].question.ranks != self.question.ranks:
            counts = [each.question.ranks for each in self.made]
            for ranks in sorted(set(counts))[-2:]:
                # The sizes may be for each rank.
                if largest.cost * ranks / largest.question.ranks < self.seconds / 3:
                    self._run(ranks, sizes_of(largest.question))

    def run_all_steps(self) -> None:
        """Run the smallest problem for all of the question's steps.

        No law of shorter runs shows what a program does only every hundredth step.
        """
        if not self._with_all_steps():
            self._grow(self.made[0], self._step_counts())

    def _grow(self, last: Run, axes: list[Axis]) -> list[Run]:
        powers, before = dict.fromkeys(axes, 3.0), len(self.made)
        while axes:
            sizes = sizes_of(last.question)
            axis = min(axes, key=lambda each: sizes[each[0]] / self._targets[each[0]])
            room = RUN_SECONDS / max(last.cost, 1e-6)
            # Steps of a tiny problem compute next to nothing, but their messages take time.
            running = self.last_seconds - self.least_seconds
            factors = (each for each in (4, 2, 1.5) if each * running < self.seconds / 2)
            factor = next((each for each in factors if each ** powers[axis] <= room), 1)
            if not (run := self._scaled(last, axis, factor)):
                axes.remove(axis)
                continue
            if last.cost > MEASURABLE:
                growth = sizes_of(run.question)[axis[0]] / sizes[axis[0]]
                powers[axis] = max(math.log(max(run.cost / last.cost, 1), growth), 1)
            last = run
        return self.made[before:]

    def vary(self, needs_ranks: bool = True) -> None:
        """Give each number three values, and the rank count more, each at other sizes."""
        last = self.made[0]
        for _, axis in itertools.product(range(2), self._axes()):
            if last.cost < RUN_SECONDS / 3:
                last = self._scaled(last, axis, 1.5) or last
            elif shorter := self._halved(last, axis):
                last = shorter
            elif len({sizes_of(each.question)[axis[0]] for each in self.made}) == 1:
                self._scaled(last, axis, 1.25)
        short = [each for each in self.made if each.cost < RUN_SECONDS / 4] or [last]
        self._vary_ranks(short, _RANK_COUNTS if needs_ranks else 3)

    def vary_nearest(self) -> None:
        """Vary the rest again where most numbers are as asked, and so limit nothing too soon."""
        runs = self._with_all_steps() or self.made
        nearest = nearest_to(self.question, [each.question for each in runs])
        largest = self._vary_sizes([each for each in runs if each.question in nearest])[-3:]
        self._vary_ranks(largest, _RANK_COUNTS)
        if self.question.ranks > _CUBE:  # no smaller grid has a rank that is inside on all sides
            self._run(_CUBE, sizes_of(largest[0].question))

    def _vary_sizes(self, runs: list[Run]) -> list[Run]:
        """Add larger runs with the same steps, until each size has three values."""
        runs = runs + self._grow(max(runs, key=self._progress), self._problem_sizes())
        for _, axis in itertools.product(range(2), self._axes()):
            is_few = len({sizes_of(each.question)[axis[0]] for each in runs}) < 3
            if is_few and self.last_seconds < self.seconds / 12:
                runs += filter(None, [self._scaled(runs[-1], axis, 1.25)])
        return runs

    def unshared(self, cores: int) -> None:
        """Repeat the longest run with a core for each rank, since sharing spoils the cache."""
        longest = max(self.made, key=lambda each: each.length)
        if longest.question.ranks > cores:
            self._run(1 << cores.bit_length() - 1, sizes_of(longest.question))

    def _vary_ranks(self, runs: Sequence[Run], wanted: int) -> None:
        visited, counts = itertools.cycle(reversed(runs)), 1
        is_asked = self.made[0].question.ranks == self.question.ranks
        for ranks in () if is_asked else (*_OTHER_RANKS, _CUBE):
            if ranks < self.question.ranks and counts < (3 if ranks == _CUBE else wanted):
                counts += bool(self._run(ranks, sizes_of(next(visited).question)))

    def scale_models(self) -> None:
        """Run a few ranks with the share of the problem that each has in the question.

        That holds what no law of the sizes would, such as the cells that fit into a subdomain.
        """
        tiled, first = self.tiled, self.made[0]
        small = sizes_of(first.question)
        shares = {name: self._targets[name] // self._targets[side] for name, side in tiled.items()}
        per_rank = first.cost * math.prod(shares[name] / small[name] for name in tiled)
        others = {n: size for axis in self._axes() for n in axis for size in [small[n] // 2]}
        # The other numbers are halved, except in one run that shows what they do.
        for ranks, sizes in ((2, others), (1, {}), (1, others), (4, others), (8, others)):
            sides = dict(zip(self._grid, grid_sides(ranks, len(self._grid)), strict=True))
            whole = {name: shares[name] * sides[side] for name, side in tiled.items()}
            if per_rank * ranks < self.seconds:
                self._run(ranks, {**small, **sizes, **whole})

    def implicit_scale_models(self) -> None:
        """Make a scale model for a program that chooses its own grid, of three sides or of two."""
        sides = [name for axis in self._problem_sizes() for name in axis]
        base = max(self._with_all_steps() or self.made, key=self._progress)
        for dimensions in (3, 2):
            if model := implicit_scale_model(self.question, sides, dimensions):
                growth = max(sizes_of(model)[n] / sizes_of(base.question)[n] for n in sides)
                if model.ranks <= _CUBE and base.cost * growth**dimensions < self.seconds / 3:
                    self._run(model.ranks, sizes_of(model))

    def _step_counts(self) -> list[Axis]:
        """The numbers that decide how many calls are made."""
        found = influential((each.question, each.mpi_calls) for each in self.made)
        return [axis for axis in self._axes() if frozenset(axis) in found]

    def _problem_sizes(self) -> list[Axis]:
        return [axis for axis in self._axes() if axis not in self._step_counts()]

    def _with_all_steps(self) -> list[Run]:
        asked = {(axis[0], self._targets[axis[0]]) for axis in self._step_counts()}
        return [each for each in self.made if sizes_of(each.question).items() >= asked]

    def _progress(self, run: Run) -> tuple[bool, float]:
        sizes = sizes_of(run.question)
        is_alike = run.question.ranks == self.made[0].question.ranks
        return is_alike, math.prod(sizes[axis[0]] for axis in self._axes())

    def _halved(self, run: Run, axis: Axis) -> Run | None:
        """A program may quietly raise a size to its minimum. It then repeats another run."""
        half = self._scaled(run, axis, 0.5)
        if half and any(e.counted.sums == half.counted.sums for e in self.made if e is not half):
            self.failures.append(self.made.pop())
            return None
        return half

    def _scaled(self, run: Run, axis: Axis, factor: float) -> Run | None:
        sizes = sizes_of(run.question)
        size = min(round(sizes[axis[0]] * factor / 4) * 4, self._targets[axis[0]])
        is_new = factor != 1 and size not in (0, sizes[axis[0]])
        return self._run(run.question.ranks, sizes | dict.fromkeys(axis, size)) if is_new else None

    def _axes(self) -> list[Axis]:
        groups: dict[int, Axis] = {}
        for name, size in self._targets.items():
            if size > SMALL and name not in self._grid:
                groups[size] = (*groups.get(size, ()), name)
        return list(groups.values())

    def _capped(self) -> Iterator[dict[str, int]]:
        """A number that cannot be capped, such as the room for a table, is left alone at last."""
        targets = self._targets
        small, large = ({n: min(e, cap) for n, e in targets.items()} for cap in (SMALL, 4 * SMALL))
        axes = sorted(self._axes(), key=lambda each: -targets[each[0]])
        yield small
        for sizes in (large, targets):
            yield from (small | {name: sizes[name] for name in each} for each in axes)
            yield large

    def _run(self, ranks: int, sizes: Mapping[str, int]) -> Run | None:
        if self._grid and ranks != self.question.ranks:
            sides = zip(self._grid, grid_sides(ranks, len(self._grid)), strict=True)
            sizes = {**sizes, **dict(sides)}
        return self.run_if_due(resized(self.question, ranks, sizes))
