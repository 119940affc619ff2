"""Makes small runs for as long as their time lasts, and keeps what each counted."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from workers.prediction.analysis.passes import Question
from workers.prediction.measuring.running import Counted

MEASURABLE = 0.01
"""Seconds."""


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

    def differs_from(self, other: "Run") -> bool:
        """In its counts, or clearly in its work."""
        less, more = sorted(max(each.cost, MEASURABLE) for each in (self, other))
        counts = [(each.counted.calls, each.counted.sums) for each in (self, other)]
        return counts[0] != counts[1] or more > 2 * less

    @property
    def length(self) -> tuple[float, int]:
        """For sorting. Among runs too short to time, the calls decide."""
        return max(self.cost, MEASURABLE), sum(self.counted.calls.values())


@dataclass
class RunLog:
    execute: Callable[[Question], Counted]
    seconds: float
    """The time that is left for runs."""
    made: list[Run] = field(default_factory=list)
    failures: list[Run] = field(default_factory=list)
    last_seconds: float = 0
    least_seconds: float = math.inf
    """Of any run, which is about what it takes to start one."""

    def run(self, question: Question) -> Run | None:
        start = time.monotonic()
        run = Run(question, self.execute(question))
        self.seconds -= (taken := time.monotonic() - start)
        self.last_seconds = 0 if run.counted.failure else taken
        self.least_seconds = min(self.least_seconds, taken)
        (self.failures if run.counted.failure else self.made).append(run)
        return None if run.counted.failure else run

    def run_if_due(self, question: Question) -> Run | None:
        """Make it only if it is new, and if the last one would fit into the time again."""
        tried = [each.question for each in (*self.made, *self.failures)]
        is_late = tried and self.seconds < self.last_seconds
        return None if question in tried or is_late else self.run(question)
