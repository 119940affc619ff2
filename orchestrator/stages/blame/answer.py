"""What a bisection comes to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from orchestrator.model.result import Finding
from workers.variability.mixing.candidates import Candidate
from workers.variability.search.oracle import Blame


class Status(StrEnum):
    FOUND = "found"
    NO_DIFFERENCE = "no_difference"
    UNSTABLE = "unstable"
    UNEXPLAINED = "unexplained"
    PROGRAM_ERROR = "program_error"


class Level(StrEnum):
    ENVIRONMENT = "environment"
    LINK = "link"
    FILE = "file"
    FUNCTION = "function"
    LINE = "line"


@dataclass(frozen=True)
class Culprit:
    level: Level
    file: str | None
    function: str | None
    line: int | None
    effect: float
    """The error that it causes alone or, if it is `joint`, with those beside which it acts."""
    joint: bool = False
    faithful: bool = True
    source: str = ""
    """The text of its line; for the link step, what differs in it; or a variable's name."""
    cause: str = ""
    """What happens there, where that is known."""

    @property
    def finding(self) -> Finding:
        what = {
            Level.ENVIRONMENT: f"the variable {self.source}",
            Level.LINK: f"the link step, where {self.source}",
            Level.FILE: str(self.file),
        }
        place = what.get(self.level, f"{self.function or 'code'} at {self.file}:{self.line}")
        cause = f" ({self.cause})" if self.cause else ""
        return Finding(f"caused by {place}{cause}", self.file or "", self.line)


@dataclass(frozen=True)
class LevelAnswer:
    level: Level
    candidates: int = 0
    culprits: tuple[Culprit, ...] = ()
    faithful: bool = True
    """Whether, taken apart this far, the program still gave the two results that it gave whole."""
    verified: bool = True
    remaining: float | None = None
    """The error that the other candidates still cause, when only the biggest were asked for."""
    remark: str = ""

    @staticmethod
    def of(
        level: Level,
        candidates: Sequence[Candidate],
        blame: Blame,
        faithful: bool = True,
        remark: str = "",
    ) -> "LevelAnswer":
        places = [each.place for each in candidates]
        culprits = tuple(
            Culprit(
                level=level,
                file=places[each.candidate].file,
                function=places[each.candidate].function or None,
                line=places[each.candidate].line or None,
                effect=each.size,
                joint=bool(each.partners),
                faithful=faithful,
                cause=candidates[each.candidate].cause,
            )
            for each in blame.culprits
        )
        if not blame.verified:
            remark = "halving gave up, since the culprits do not act alone"
        return LevelAnswer(
            level, len(places), culprits, faithful, blame.verified, blame.remaining, remark
        )


@dataclass(frozen=True)
class Bisection:
    baseline: str
    variant: str
    test: str
    status: Status
    message: str
    executions: int = 0
    executions_by_level: dict[str, int] = field(default_factory=dict)
    faithful: bool = False
    culprits: tuple[Culprit, ...] = ()
    """The link step, the finest found and, if those are not faithful, the finest that are."""
    flags: tuple[str, ...] | None = None
    """The smallest part of the variant that still differs. Empty if it takes none of its own."""
    levels: tuple[LevelAnswer, ...] = ()
    built: bool = True
    undone_by: tuple[str, ...] = ()
    """Where only an optimisation level is to blame, the least that undoes it."""
    remarks: tuple[str, ...] = ()
    """Errors of the program's that are not the cause, and checks that could not be made."""
    also_explains: tuple[str, ...] = ()
    """A sweep's other tests that give the baseline's result once the blamed files do."""


def finest(levels: Sequence[LevelAnswer]) -> tuple[Culprit, ...]:
    link = [each for each in levels if each.level in (Level.ENVIRONMENT, Level.LINK)]
    found = [each for each in levels if each not in link and each.culprits]
    faithful = [each for each in found if each.faithful]
    shown = dict.fromkeys([*link, *found[-1:], *faithful[-1:]])
    return tuple(culprit for level in shown for culprit in level.culprits)


def is_faithful(levels: Sequence[LevelAnswer]) -> bool:
    """Tell whether the finest level that could be searched gave both builds' results."""
    telling = [each for each in levels if each.culprits or each.level != Level.LINE]
    return bool(finest(levels)) and telling[-1].faithful
