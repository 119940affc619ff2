"""A change in one series, from one run to another."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

RESULT = ""
"""In a metric's place: the outcome and the numbers of a result, taken together."""


class Verdict(StrEnum):
    REGRESSION = "regression"
    CHANGED = "changed"
    IMPROVEMENT = "improvement"
    INCONCLUSIVE = "inconclusive"
    UNCHANGED = "unchanged"
    NEW = "new"
    GONE = "gone"


@dataclass(frozen=True)
class Change:
    parameters: Mapping[str, str | int | float]
    metric: str
    verdict: Verdict
    before: float | None = None
    after: float | None = None
    message: str = ""
    series: str = ""

    @property
    def size(self) -> float:
        """The logarithm of the ratio, either way. A changed result is larger than any."""
        if not (self.before and self.after and 0 < self.after / self.before < math.inf):
            return math.inf
        return abs(math.log(self.after / self.before))


@dataclass(frozen=True)
class Acknowledgement:
    at: datetime
    by: str
    reason: str

    def __str__(self) -> str:
        return f"{self.by}: {self.reason}" if self.reason else self.by


@dataclass(frozen=True)
class Culprit:
    """What `bisect-commits` found."""

    commit: str
    subject: str
    skipped: tuple[str, ...] = ()
    """Commits just before it that could not be tried. Any of them may be the cause instead."""

    def __str__(self) -> str:
        doubt = f", or one of {len(self.skipped)} before it that could not be tried"
        return f"{self.commit[:12]} {self.subject}{doubt if self.skipped else ''}"


@dataclass(frozen=True)
class Event:
    campaign: str
    change: Change
    last_good: str
    first_bad: str
    found_in: str
    """Three runs. A slowdown is found some nights after its first."""
    number: int = 0
    acknowledged: Acknowledgement | None = None
    culprit: Culprit | None = None
