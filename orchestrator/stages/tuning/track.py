"""What a search needs of a kind: to build and check a candidate, and to race it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from orchestrator.plugin.contract import Run
from orchestrator.stages.clock import RunClock
from orchestrator.stages.tuning.budget import Budget
from orchestrator.stages.tuning.space import Candidate
from workers.statistics import Estimate

MAX_COMPILE_SECONDS = 300.0
"""A flag can make a compiler run for ever."""


@dataclass(eq=False, kw_only=True)
class Contender:
    code: Hashable
    """The same for builds that run the same instructions."""
    ran: bool
    is_right: bool
    candidate: Candidate | None = None
    speedup: float | None = None
    """Over the baseline, as the search's own races suggest."""


ContenderT = TypeVar("ContenderT", bound=Contender)


class Track(ABC, Generic[ContenderT]):
    """It tries each candidate once, and keeps the budget."""

    def __init__(self, run: Run, budget: Budget) -> None:
        self.tried: dict[Candidate, ContenderT] = {}
        self._run = run
        self._budget = budget
        self._clock = RunClock(run)

    @abstractmethod
    def build_and_check(self, candidate: Candidate) -> ContenderT: ...

    @abstractmethod
    def race(
        self, against: ContenderT, rivals: Sequence[ContenderT], repeat: int = 0
    ) -> list[Estimate | None]:
        """Return each rival's speed-up, or None if it fails a run."""

    def split_by_file(self, wrong: ContenderT) -> Candidate | None:
        """Propose a wrong candidate again, with its arithmetic only where it does no harm."""
        return None

    def enter(self, candidates: Sequence[Candidate]) -> list[ContenderT]:
        new = [each for each in dict.fromkeys(candidates) if each not in self.tried]
        self.tried.update(zip(new, self._run.side_by_side(self.build_and_check, new), strict=True))
        return [self.tried[each] for each in candidates]

    def room(self, share: float = 1) -> int:
        """Say how many more candidates may be tried, within this share of the budget."""
        if self._budget.builds:
            return max(int(share * self._budget.builds) - len(self.tried), 0)
        seconds = self._clock.read()
        left = share * (self._budget.seconds or 0) - seconds
        return max(int(left / seconds * (len(self.tried) + 2)), 0)
