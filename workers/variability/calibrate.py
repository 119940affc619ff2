"""Compares the baseline with itself, to learn what can be asked of a variant.

A value is ignored only if it both varies between the baseline's runs and is labelled like a
timer. Anything else that varies makes the baseline unstable.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.variability.compare import (
    Agreement,
    Comparison,
    Ignored,
    Rules,
    Verdict,
    compare,
    compare_parts,
    numbers_of,
)
from workers.variability.difference import first_unlike, quoted
from workers.variability.judge import Judge, ruling_of
from workers.variability.observe import Outputs
from workers.variability.outputs import Array, Part, Text, read_parts
from workers.variability.text import Line, Role
from workers.variability.timers import is_timer

EXAMPLES_KEPT = 50

_COMPLAINT = re.compile(r"\W*(usage|(fatal )?error|fatal)\W*:\s*\w", re.IGNORECASE)
_is_timer = functools.lru_cache(maxsize=10_000)(is_timer)


@dataclass(frozen=True)
class CalibrationRequest:
    runs: tuple[Outputs, ...]
    rules: Rules
    under_jumping_clocks: Outputs | None = None
    """This run is evidence of timers only: a program may rightly act on what its clock says."""


@dataclass(frozen=True)
class Calibration:
    ignored: Ignored = field(default_factory=dict)
    examples: tuple[str, ...] = ()
    """A line for each kind of ignored value, to show the user."""
    instability: str = ""
    has_steady_timers: bool = False
    """Whether some value is labelled like a timer, but has not been seen to vary."""
    values: int | None = None
    """How many numbers are left to compare."""
    numbers: str = ""
    """Stands for them, as a verdict's `result` does for a variant's."""
    complaint: str = ""
    """A line that reads like an error. Fortran's `stop` and many a usage text exit with 0."""


def calibrate(request: CalibrationRequest, attempt: Attempt) -> Calibration:
    rules = request.rules
    first, *others = request.runs
    if any(run.truncated for run in request.runs):
        verdicts = [compare(Comparison(first, other, rules), attempt) for other in others]
        return Calibration(instability=_instability(verdicts))

    expected = read_parts(first, rules.ignore, attempt.artifacts)
    reruns = [read_parts(run, rules.ignore, attempt.artifacts) for run in others if run != first]
    evidence = list(reruns)
    if request.under_jumping_clocks:
        evidence.append(read_parts(request.under_jumping_clocks, rules.ignore, attempt.artifacts))
    timers: dict[str, dict[Role, Line]] = {}
    for parts in evidence:
        for name, line, role in _varying(expected, parts):
            if rules.judge or _is_timer(role):
                timers.setdefault(name, {}).setdefault(role, line)

    ignored = {name: tuple(roles) for name, roles in timers.items()}
    if rules.judge:  # it says what matters, and the rest need only tell variants apart
        return Calibration(ignored, instability=_judged(rules.judge, first, others, attempt))
    examples = (
        f"{name}:{line.number}: {line.values[role[2]].text} in {quoted(line)}"
        for name, roles in timers.items()
        for role, line in roles.items()
    )
    left = [
        line.role(slot)
        for name, part in expected.items()
        if isinstance(part, Text)
        for line, slot, _ in part.values(timers.get(name, ()))
    ]
    in_arrays = sum(part.array.size for part in expected.values() if isinstance(part, Array))
    return Calibration(
        ignored=ignored,
        examples=tuple(examples)[:EXAMPLES_KEPT],
        instability=_instability([compare_parts(expected, run, ignored, None) for run in reruns]),
        has_steady_timers=any(map(_is_timer, set(left))),
        values=len(left) + in_arrays,
        numbers=numbers_of(expected, ignored),
        complaint=next(_complaints(expected), ""),
    )


def _complaints(parts: dict[str, Part]) -> Iterator[str]:
    lines = (line for part in parts.values() if isinstance(part, Text) for line in part.lines)
    return (quoted(line) for line in lines if not line.values and _COMPLAINT.match(line.text))


def _varying(
    expected: dict[str, Part], actual: dict[str, Part]
) -> Iterator[tuple[str, Line, Role]]:
    for name, ours in expected.items():
        theirs = actual.get(name)
        if not (isinstance(ours, Text) and isinstance(theirs, Text)) or first_unlike(ours, theirs):
            continue
        for (line, slot, value), (_, _, other) in zip(ours.values(), theirs.values(), strict=True):
            if not value.same_as(other):
                yield name, line, line.role(slot)


def _judged(judge: Judge, first: Outputs, others: list[Outputs], attempt: Attempt) -> str:
    for other in others:
        ruling = ruling_of(judge, first, other, attempt.artifacts, attempt)
        if ruling.broke:
            remedy = "it should print the error's size, and exit with 0 to accept or 1 to reject"
            raise InputError(ruling.message, remedy, log=attempt.last_log)
        if not ruling.accepted or ruling.error:
            return ruling.message or "`compare` tells its runs apart"
    return ""


def _instability(verdicts: list[Verdict]) -> str:
    unequal = [verdict for verdict in verdicts if verdict.agreement != Agreement.EQUAL]
    if not unequal:
        return ""
    return max(unequal, key=lambda verdict: verdict.error).message
