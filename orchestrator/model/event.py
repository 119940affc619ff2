"""A change in one series, from one run to another."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from orchestrator.model.codec import short_digest
from workers.history.functions import SlowFunction

RESULT = ""
"""In a metric's place: the outcome and the numbers of a result, taken together."""


class Verdict(StrEnum):
    """The gravest first."""

    REGRESSION = "regression"
    CHANGED = "changed"
    NIGHT_FAILED = "night_failed"
    GONE = "gone"
    INCONCLUSIVE = "inconclusive"
    MACHINE = "machine"
    IMPROVEMENT = "improvement"
    NEW = "new"
    UNCHANGED = "unchanged"


HARMLESS = (Verdict.MACHINE, Verdict.IMPROVEMENT, Verdict.UNCHANGED)
"""An event with one of these needs no acknowledging."""
_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Cause(StrEnum):
    UNKNOWN = ""
    CODE = "code"
    MACHINE = "machine"
    NOISE = "noise"


class Evidence(StrEnum):
    SUSPECTED = "suspected"
    HISTORY = "history"
    RERUN = "rerun"
    EXACT = "exact"


@dataclass(frozen=True)
class Change:
    parameters: Mapping[str, str | int | float]
    metric: str
    verdict: Verdict
    before: float | None = None
    after: float | None = None
    message: str = ""
    series: str = ""
    functions: Sequence[SlowFunction] = ()
    """Those that a slowdown's extra time goes to."""

    @property
    def size(self) -> float:
        """The logarithm of the ratio, either way. A changed result is larger than any."""
        if not (self.before and self.after and 0 < self.after / self.before < math.inf):
            return math.inf
        return abs(math.log(self.after / self.before))


def machine_series(campaign: str) -> str:
    """Name the series whose events are a campaign's changes of node type or compiler."""
    return short_digest(campaign)


def gravest_first(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=gravity)


def gravity(change: Change) -> tuple[int, float]:
    return _RANKS[change.verdict], -change.size


def counts_of(changes: Iterable[Change]) -> dict[str, int]:
    counts = Counter(each.verdict for each in changes)
    return {verdict: counts[verdict] for verdict in Verdict if counts[verdict]}


class Action(StrEnum):
    """What a note does to its event."""

    ACKNOWLEDGE = "acknowledge"
    EXPECTED = "expected"
    FALSE_ALARM = "false_alarm"
    REOPEN = "reopen"
    ASSIGN = "assign"
    TICKET = "ticket"
    COMMENT = "comment"

    @property
    def in_words(self) -> str:
        return _ACTIONS[self]


RESOLUTIONS = (Action.ACKNOWLEDGE, Action.EXPECTED, Action.FALSE_ALARM)
"""Those that close it."""
_ACTIONS = {
    Action.ACKNOWLEDGE: "acknowledged it",
    Action.EXPECTED: "marked it as expected",
    Action.FALSE_ALARM: "marked it as a false alarm",
    Action.REOPEN: "reopened it",
    Action.ASSIGN: "assigned it",
    Action.TICKET: "set its ticket",
    Action.COMMENT: "commented",
}


@dataclass(frozen=True)
class EventNote:
    at: datetime
    by: str
    action: Action
    text: str

    def __str__(self) -> str:
        text = f": {self.text}" * bool(self.text)
        return f"{self.at:%Y-%m-%d} {self.by} {self.action.in_words}{text}"


@dataclass(frozen=True)
class Acknowledgement:
    at: datetime
    by: str
    reason: str
    resolution: Action = Action.ACKNOWLEDGE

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
    """Three runs. A slowdown is found some nights after its first. A night that had no run has the
    one before it for all three."""
    number: int = 0
    acknowledged: Acknowledgement | None = None
    culprit: Culprit | None = None
    cause: Cause = Cause.UNKNOWN
    evidence: Evidence = Evidence.EXACT
    assignee: str = ""
    ticket: str = ""

    @property
    def is_open(self) -> bool:
        return not self.acknowledged and self.change.verdict not in HARMLESS

    @property
    def standing(self) -> str:
        """Say what it comes of, and how that is known."""
        return _STANDINGS.get((self.cause, self.evidence), "")


@dataclass(frozen=True)
class Incident:
    """The events of one cause. Users see it as one event."""

    event: Event
    """The one that stands for them all: the best known, and of those the largest."""
    others: list[Event]

    @property
    def events(self) -> list[Event]:
        return [self.event, *self.others]


_STANDINGS = {
    (Cause.UNKNOWN, Evidence.SUSPECTED): "suspected",
    (Cause.UNKNOWN, Evidence.HISTORY): "it has lasted; code or machine, since it was not rerun",
    (Cause.CODE, Evidence.RERUN): "the code or its build, confirmed by a rerun",
    (Cause.MACHINE, Evidence.RERUN): "the machine: the old build has moved too",
    (Cause.NOISE, Evidence.RERUN): "noise: a rerun does not show it",
    (Cause.NOISE, Evidence.HISTORY): "noise: it did not last",
}
