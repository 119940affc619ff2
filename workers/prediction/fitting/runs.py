"""Chooses and makes the small runs.

The first has few ranks, and its large numbers capped. Each later one raises one number towards the
question's, or changes the rank count, for as long as runs stay short.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.sizes import (
    SMALL,
    deciding,
    miniature,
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
_MEASURABLE = 0.01

Axis = tuple[str, ...]
"""Numbers that are equal in the question, such as a cube's sides, and so move together."""


@dataclass(frozen=True)
class Run:
    question: Question
    counted: Counted

    @property
    def cost(self) -> float:
        return self.counted.computing * self.question.ranks

    @property
    def mpi_calls(self) -> int:
        return sum(count for name, count in self.counted.calls.items() if "MPI_" in name)

    @property
    def length(self) -> tuple[float, int]:
        """For sorting. Among runs too short to time, the calls decide."""
        return max(self.cost, _MEASURABLE), sum(self.counted.calls.values())


@dataclass
class SmallRuns:
    question: Question
    execute: Callable[[Question], Counted]
    seconds: float
    """The time that is left for them. A run is started only if the last one would fit."""
    made: list[Run] = field(default_factory=list)
    failures: list[Run] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._targets = sizes_of(self.question)
        self._grid: tuple[str, ...] = ()
        self._last = 0.0

    def chosen(self, questions: Sequence[Question]) -> None:
        for each in questions:
            self._record(each)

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

    def cross(self) -> None:
        """Repeat the largest problem on more ranks, to check a law where both are large."""
        largest = max(self.made, key=self._progress)
        if self.made[0].question.ranks != self.question.ranks:
            counts = [each.question.ranks for each in self.made]
            for ranks in sorted(set(counts))[-2:]:
                self._run(ranks, sizes_of(largest.question))

    def lengthen(self) -> None:
        """Run the smallest problem for all of the question's steps.

        No law of shorter runs shows what a program does only every hundredth step.
        """
        if not self._at_full_length():
            self._grow(self.made[0], self._lengths())

    def _grow(self, last: Run, axes: list[Axis]) -> list[Run]:
        powers, before = dict.fromkeys(axes, 3.0), len(self.made)
        while axes:
            sizes = sizes_of(last.question)
            axis = min(axes, key=lambda each: sizes[each[0]] / self._targets[each[0]])
            room = RUN_SECONDS / max(last.cost, 1e-6)
            factor = next((each for each in (4, 2, 1.5) if each ** powers[axis] <= room), 1)
            if not (run := self._scaled(last, axis, factor)):
                axes.remove(axis)
                continue
            if last.cost > _MEASURABLE:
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
        runs = self._at_full_length() or self.made
        nearest = nearest_to(self.question, [each.question for each in runs])
        runs = [each for each in runs if each.question in nearest]
        others = [each for each in self._axes() if each not in self._lengths()]
        runs += self._grow(max(runs, key=self._progress), others)
        for _, axis in itertools.product(range(2), self._axes()):
            is_few = len({sizes_of(each.question)[axis[0]] for each in runs}) < 3
            if is_few and self._last < self.seconds / 12:
                runs += filter(None, [self._scaled(runs[-1], axis, 1.25)])
        self._vary_ranks(runs[-3:], _RANK_COUNTS)
        if self.question.ranks > _CUBE:  # no smaller grid has a rank that is inside on all sides
            self._run(_CUBE, sizes_of(runs[-3:][0].question))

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

    def miniatures(self) -> None:
        """Make a scale model for a program that chooses its own grid, of three sides or of two."""
        sides = [name for axis in self._axes() if axis not in self._lengths() for name in axis]
        base = max(self._at_full_length() or self.made, key=self._progress)
        for dimensions in (3, 2):
            if model := miniature(self.question, sides, dimensions):
                growth = max(sizes_of(model)[n] / sizes_of(base.question)[n] for n in sides)
                if model.ranks <= _CUBE and base.cost * growth**dimensions < self.seconds / 3:
                    self._run(model.ranks, sizes_of(model))

    def _lengths(self) -> list[Axis]:
        """The numbers that decide how many calls are made."""
        found = deciding((each.question, each.mpi_calls) for each in self.made)
        return [axis for axis in self._axes() if frozenset(axis) in found]

    def _at_full_length(self) -> list[Run]:
        asked = {(axis[0], self._targets[axis[0]]) for axis in self._lengths()}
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
        question = resized(self.question, ranks, sizes)
        tried = [each.question for each in (*self.made, *self.failures)]
        is_late = tried and self.seconds < self._last
        return None if question in tried or is_late else self._record(question)

    def _record(self, question: Question) -> Run | None:
        start = time.monotonic()
        run = Run(question, self.execute(question))
        self.seconds -= (taken := time.monotonic() - start)
        self._last = 0 if run.counted.failure else taken
        (self.failures if run.counted.failure else self.made).append(run)
        return None if run.counted.failure else run
