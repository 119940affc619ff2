"""Climbs to the fastest right build, and then takes away the flags that it does not need.

Each generation makes one move per candidate from the best so far, and one further candidate takes
all the moves that won in the generation before.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Generic

from orchestrator.plugin.contract import Run
from orchestrator.stages.tuning.space import Candidate, Move, Space
from orchestrator.stages.tuning.track import ContenderT, Track
from workers.statistics import Estimate

GENERATION = 8
SEARCH_SHARE = 0.75
"""Of the budget. The rest is for shrinking the winner, and for timing it again."""
MIN_GAIN = 1.01
KEPT_BACK = 2
"""Builds that shrinking leaves: for its own answer, and for a profile-guided one."""


def has_won(speedup: Estimate) -> bool:
    return speedup.low > 1 and speedup.value >= MIN_GAIN


class Search(Generic[ContenderT]):
    """Invariant: `best` is right on every test, and no best before it is clearly faster."""

    def __init__(self, run: Run, track: Track[ContenderT], start: ContenderT) -> None:
        start.speedup = 1.0
        self.best = start
        self.has_run_dry = False
        """Whether it ran out of things to try before the budget did."""
        self._run = run
        self._track = track
        self._raced = {start.code: start}
        self._has_split = False

    def climb(self, space: Space, hot_files: Sequence[str] = ()) -> None:
        openings = [dataclasses.replace(e, hot_files=tuple(hot_files)) for e in space.openings()]
        self.challenge(list(dict.fromkeys(openings))[: max(self._track.room(SEARCH_SHARE), 2)])
        merged: list[Candidate] = []
        while room := min(self._track.room(SEARCH_SHARE), GENERATION):
            for parent in self.parents():
                near = [*merged, *space.neighbours(parent, room - len(merged))]
                if proposed := [each for each in near if each not in self._track.tried]:
                    break
            else:
                self.has_run_dry = True
                return
            question = ("generation after", len(self._track.tried))
            proposed = self._run.decide(question, proposed, list[Candidate])
            winners = self.challenge(proposed)
            for candidate in (each for each in proposed if not self._track.tried[each].is_right):
                space.avoid(candidate, parent)
            won = (move for e in reversed(winners) if e.candidate for move in e.candidate.moves)
            moves = [move for move in won if move not in parent.moves]
            merged = [parent.with_moves(*moves)] if len(winners) > 1 else []

    def challenge(self, candidates: Sequence[Candidate]) -> list[ContenderT]:
        """Race them against the best, and return the right ones that beat it, the fastest first."""
        entered = [each for each in self._track.enter(candidates) if each.ran]
        new = {each.code: each for each in reversed(entered) if each.code not in self._raced}
        self._raced |= new
        rivals = list(new.values())
        speedups = dict(zip(rivals, self._track.race(self.best, rivals), strict=True))
        for rival, speedup in speedups.items():
            rival.speedup = speedup.value * (self.best.speedup or 1) if speedup else None
        for each in entered:
            each.speedup = self._raced[each.code].speedup
        winners = [each for each, speedup in speedups.items() if speedup and has_won(speedup)]
        winners.sort(key=lambda each: -(each.speedup or 0))
        right = [each for each in winners if each.is_right]
        self.best = next(iter(right), self.best)
        if winners and not winners[0].is_right and not self._has_split:
            self._has_split = True  # it costs a bisection
            if self._track.room(SEARCH_SHARE) and (split := self._track.split_by_file(winners[0])):
                return self.challenge([split]) + right
        return right

    def parents(self) -> list[Candidate]:
        """List each toolchain's fastest right candidate, beginning with the best."""
        right = (each for each in self._track.tried.values() if each.is_right)
        fastest: dict[str, Candidate] = {}
        for each in (self.best, *sorted(right, key=lambda each: -(each.speedup or 0))):
            if each.candidate:
                fastest.setdefault(each.candidate.toolchain, each.candidate)
        return list(fastest.values())

    def shrink(self) -> dict[Move, float | None]:
        """Drop the moves that the best can do without. Return what each other gains, if known."""
        costs = self._drop_idle()
        if candidate := self.best.candidate:
            handfuls = [flags for name, flags in candidate.moves if name == flags]
            switches = [(word, word) for each in handfuls for word in each.split()]
            if handfuls and self._track.room() >= len(switches) + KEPT_BACK:
                singly = candidate.without(*handfuls).with_moves(*switches)
                self.best = dataclasses.replace(self.best, candidate=singly)
                costs |= self._drop_idle(switches)
        kept = self.best.candidate.moves if self.best.candidate else ()
        return {move: costs.get(move) for move in kept}

    def _drop_idle(self, moves: Sequence[Move] = ()) -> dict[Move, float]:
        if not (whole := self.best.candidate):
            return {}
        moves = (moves or whole.moves)[::-1][: max(self._track.room() - KEPT_BACK, 0)]
        fewer = self._track.enter([whole.without(name) for name, _ in moves])
        rivals = [each for each in fewer if each.is_right and each.code != self.best.code]
        speedups = dict(zip(rivals, self._track.race(self.best, rivals), strict=True))
        costs, idle = {}, []
        for move, without in zip(moves, fewer, strict=True):
            speedup = speedups.get(without)
            if speedup or without.code == self.best.code:
                costs[move] = max(-math.log(speedup.value), 0) if speedup else 0.0
            if without.code == self.best.code or (speedup and speedup.value * MIN_GAIN > 1):
                idle.append(move[0])
        if idle:
            self.settle_for(whole.without(*idle))
        return costs

    def settle_for(self, candidate: Candidate) -> None:
        """Take a simpler one in the best's place, if it is right and not clearly slower."""
        (simpler,) = self._track.enter([candidate])
        if not simpler.is_right:
            return
        if simpler.code != self.best.code:
            (speedup,) = self._track.race(self.best, [simpler], repeat=1)
            if not speedup or (speedup.high < 1 and speedup.value * MIN_GAIN < 1):
                return
        simpler.speedup, self.best = simpler.speedup or self.best.speedup, simpler


def shares_of(gains: Mapping[Move, float | None]) -> dict[str, float | None]:
    """By flags, the largest first. Shares mean nothing unless every gain was measured."""
    total = sum(gain or 0 for gain in gains.values())
    is_known = total and None not in gains.values()
    by_gain = sorted(gains.items(), key=lambda each: -(each[1] or 0))
    return {flags: (gain or 0) / total if is_known else None for (_, flags), gain in by_gain}
