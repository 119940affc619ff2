"""Compares the baseline with itself, to learn what can be asked of a variant.

A value is ignored only if it varies between the baseline's runs, and is labelled like a timer or
is seen to follow the clock. Anything else that varies is noise if the tolerance allows it, and
otherwise makes the baseline unstable. Standard error is also where programs chatter, so there an
integer that varies is ignored whatever its label, and so is a line whose words do.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.compare import (
    Agreement,
    Comparer,
    Rules,
    Verdict,
    compare_parts,
    numbers_of,
)
from workers.variability.difference import difference
from workers.variability.judge import Judge, ruling_of
from workers.variability.outputs import (
    STDERR,
    UNCLAIMED,
    WHOLE_LINES,
    WHOLE_PART,
    Array,
    Ignored,
    Outputs,
    Part,
    Parts,
)
from workers.variability.text.lines import MARK, Role
from workers.variability.text.reading import Origin, Text
from workers.variability.text.tokens import STARS
from workers.variability.timers import is_timer
from workers.variability.variation import (
    chatter_in,
    following_the_clock,
    incidentals_in,
    pattern_for,
    varying,
    words_differ,
)

EXAMPLES_KEPT = 50

_COMPLAINT = re.compile(r"\W*(usage|(fatal )?error|fatal)\W*:\s*\w", re.IGNORECASE)
_is_timer = functools.lru_cache(maxsize=10_000)(is_timer)


@dataclass(frozen=True)
class CalibrationRequest:
    runs: tuple[Outputs, ...]
    rules: Rules
    under_jumping_clocks: Outputs | None = None
    """This run is evidence of timers only: a program may rightly act on what its clock says."""
    paced: tuple[Outputs, ...] = ()
    """Two runs under clocks that count readings, the second twice as fast."""
    unasked: tuple[str, ...] = ()
    """Files that nobody named. One whose words or bytes vary is left out."""
    known_timers: tuple[Role, ...] = ()
    """Those of the tests whose files it is given. If it repeats them, they do not vary here."""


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
    noise: str = ""
    """The largest change from run to run, if the tolerance allows them all."""
    nans: int = 0
    reals: int = 0
    """Of the values, how many are NaN, and how many are other floating-point numbers."""
    undecoded: dict[str, str] = field(default_factory=dict)
    unsteady: tuple[str, ...] = ()
    """If it is unstable, a line for each kind of value that varies."""
    ignore_patterns: tuple[str, ...] = ()
    """What would leave those out, where they vary by more than rounding."""


@trial_function("test.calibrate", revision=2)
def calibrate(request: CalibrationRequest, attempt: Attempt) -> Calibration:
    rules = request.rules
    first, *others = request.runs
    if any(run.truncated for run in request.runs):
        comparer = Comparer(first, rules, {}, attempt)
        verdicts = [comparer.verdict(other, attempt.artifacts) for other in others]
        return Calibration(instability=max(verdicts, key=Verdict.severity).message)

    distinct = {repr((run.files, run.bits)): run for run in others if not run.same_as(first)}
    runs = [first, *distinct.values()]
    incidentals, examples = _incidentals(runs, attempt)
    chatter, (expected, *reruns) = _read_past_chatter(runs, rules, incidentals, attempt)
    for name in (each for each in request.unasked if each in expected.by_name):
        if any(words_differ(expected.by_name[name], run.by_name.get(name)) for run in reruns):
            chatter[name] = (WHOLE_PART,)
            examples.append(f"{name}: all of it, since it varies from run to run")
    evidence = list(reruns)
    if request.under_jumping_clocks:
        evidence.append(rules.read(request.under_jumping_clocks, attempt.artifacts, chatter))
    paced = [rules.read(each, attempt.artifacts, chatter) for each in request.paced]
    timers = _timers(expected, evidence, paced, rules)
    for name, role, token in _repeated(expected, request.known_timers):
        timers.setdefault(name, {})[role] = token
    ignored = {name: (*timers.get(name, ()), *chatter.get(name, ())) for name in timers | chatter}
    if any(each.unclaimed != expected.unclaimed for each in evidence):
        ignored[UNCLAIMED] = (WHOLE_PART,)

    if rules.judge:  # it says what matters, and the rest need only tell variants apart
        instability, noise = _judged(rules.judge, first, others, attempt)
        return Calibration(ignored, instability=instability, noise=noise)
    verdicts = [
        compare_parts(expected.by_name, run.by_name, ignored, rules.tolerance) for run in reruns
    ]
    worst = max(verdicts, key=Verdict.severity, default=Verdict(Agreement.EQUAL))
    census = _Census(expected, ignored)
    is_unstable = worst.agreement == Agreement.DIFFERS
    unsteady, patterns = (
        _unsteady(runs, [expected, *reruns], ignored, attempt) if is_unstable else ([], [])
    )
    return Calibration(
        ignored=ignored,
        examples=(*examples, *_examples(expected.by_name, timers)),
        instability=worst.message if is_unstable else "",
        has_steady_timers=any(map(_is_timer, census.roles)),
        values=census.values,
        numbers=numbers_of(expected.by_name, ignored),
        complaint=next(_complaints(expected.by_name), ""),
        noise=worst.message if worst.agreement == Agreement.WITHIN_TOLERANCE else "",
        nans=census.nans,
        reals=census.reals,
        undecoded=expected.undecoded,
        unsteady=tuple(unsteady[:EXAMPLES_KEPT]),
        ignore_patterns=tuple(patterns[:EXAMPLES_KEPT]),
    )


def _files_named(name: str, runs: Sequence[Outputs], attempt: Attempt) -> list[Path]:
    """Return each run's file of that name; none, unless all have it."""
    is_in_all = all(name in run.files for run in runs)
    return [attempt.artifacts.existing(run.files[name]) for run in runs if is_in_all]


def _incidentals(runs: Sequence[Outputs], attempt: Attempt) -> tuple[Ignored, list[str]]:
    """Return patterns for the temporary paths and the like that vary, and an example of each."""
    ignored, examples = Ignored(), list[str]()
    for name in runs[0].files:
        files = _files_named(name, runs, attempt)
        if len(set(files)) > 1 and (found := incidentals_in(files)):
            ignored[name] = tuple(("", pattern, WHOLE_LINES) for pattern, _ in found)
            examples += (f"{name}: {example}" for _, example in found)
    return ignored, examples


def _unsteady(
    runs: Sequence[Outputs], read: Sequence[Parts], ignored: Ignored, attempt: Attempt
) -> tuple[list[str], list[str]]:
    """Name all that varies and is compared, with the patterns that would leave it out."""
    examples, patterns = list[str](), list[str]()
    for name, part in read[0].by_name.items():
        others = [each.by_name.get(name) for each in read[1:]]
        if WHOLE_PART in (roles := ignored.get(name, ())):
            continue
        if not isinstance(part, Text) or any(words_differ(part, each) for each in others):
            examples += filter(
                None, (str(difference(name, part, e, roles, None) or "") for e in others)
            )
            if isinstance(part, Text) and (files := _files_named(name, runs, attempt)):
                patterns += chatter_in(files)
        if isinstance(part, Text):
            found = [each for each in varying(part, others) if each.role not in roles]
            examples += _examples({name: part}, {name: {each.role: each.token for each in found}})
            slots: dict[str, set[int]] = {}
            for _, shape, slot in (each.role for each in found if not each.is_slight):
                slots.setdefault(shape, set()).add(slot)
            patterns += itertools.starmap(pattern_for, slots.items())
    return list(dict.fromkeys(examples)), list(dict.fromkeys(patterns))


def _read_past_chatter(
    runs: Sequence[Outputs], rules: Rules, known: Ignored, attempt: Attempt
) -> tuple[Ignored, list[Parts]]:
    """Add what has to go from standard error for its words to be steady, and read the runs."""

    def read(ignored: Ignored) -> list[Parts]:
        return [rules.read(run, attempt.artifacts, ignored) for run in runs]

    def is_steady(each_run: list[Parts]) -> bool:
        first, *others = (parts.by_name.get(STDERR) for parts in each_run)
        return not any(words_differ(first, other) for other in others)

    if is_steady(whole := read(known)):
        return known, whole
    if files := _files_named(STDERR, runs, attempt):
        patterns = chatter_in(files)
        lines = known | {STDERR: tuple(("", pattern, WHOLE_LINES) for pattern in patterns)}
        if patterns and is_steady(quieter := read(lines)):
            return lines, quieter
    return known | {STDERR: (WHOLE_PART,)}, whole


def _timers(
    expected: Parts, evidence: Sequence[Parts], paced: Sequence[Parts], rules: Rules
) -> dict[str, dict[Role, int]]:
    """Find the timers' roles by part, each with a token."""
    timers: dict[str, dict[Role, int]] = {}
    for name, part in expected.by_name.items():
        others = [each.by_name.get(name) for each in evidence]
        following = following_the_clock(*(e.by_name.get(name) for e in paced)) if paced else set()
        for found in varying(part, others) if isinstance(part, Text) else ():
            is_clock = found.could_be_a_clock and _is_timer(found.role)
            is_clock |= found.role in following and not found.is_slight
            if rules.judge or is_clock or (name == STDERR and found.is_whole):
                timers.setdefault(name, {})[found.role] = found.token
    return timers


def _repeated(expected: Parts, known: Sequence[Role]) -> Iterator[tuple[str, Role, int]]:
    """Find the values that stand in lines like those of these timers, under any heading."""
    lines = {role[1:] for role in known if _is_timer(role)}
    for name, part in expected.by_name.items() if lines else ():
        for block in part.compared(()) if isinstance(part, Text) else ():
            indices, firsts = np.unique(block["role"], return_index=True)
            for index, token in zip(indices.tolist(), block["token"][firsts].tolist(), strict=True):
                if isinstance(part, Text) and (role := part.lines.role(index))[1:] in lines:
                    yield name, role, token


class _Census:
    """Counts the values that are left to compare."""

    def __init__(self, parts: Parts, ignored: Ignored) -> None:
        self.values = self.nans = self.reals = 0
        self.roles: set[Role] = set()
        for name, part in parts.by_name.items():
            if isinstance(part, Text) and WHOLE_PART not in ignored.get(name, ()):
                self._count_text(part, ignored.get(name, ()))
            elif isinstance(part, Array):
                self.values += part.array.size
                if part.array.dtype.kind == "f":
                    self.nans += (nans := int(np.isnan(part.array).sum()))
                    self.reals += part.array.size - nans

    def _count_text(self, text: Text, ignored: tuple[Role, ...]) -> None:
        for block in text.compared(ignored):
            roles = {index: text.lines.role(index) for index in np.unique(block["role"]).tolist()}
            stars = [
                i for i, (_, shape, slot) in roles.items() if MARK.findall(shape)[slot] == STARS
            ]
            block = block[(block["origin"] == Origin.SEEN) | ~np.isin(block["role"], stars)]
            self.values += len(block)
            self.roles.update(roles[index] for index in np.unique(block["role"]).tolist())
            labels = [index for index, role in roles.items() if _is_in_a_label(role)]
            self.nans += int((text.are_nan(block) & ~np.isin(block["role"], labels)).sum())
            is_real = np.isin(block["origin"], (Origin.SEEN, Origin.UNSEEN))
            timers = [index for index, role in roles.items() if _is_timer(role)]
            self.reals += int((is_real & ~np.isin(block["role"], timers)).sum())


def _is_in_a_label(role: Role) -> bool:
    """Tell whether it is a label's word, as in `NaN count: 0`, and no value, as in `energy = NaN
    J`."""
    _, shape, slot = role
    before, after = MARK.split(shape)[slot : slot + 2]
    return not before.endswith((":", "=")) and bool(re.search(r"[^\W\d]|[:=]", after))


def _examples(parts: dict[str, Part], timers: dict[str, dict[Role, int]]) -> Iterator[str]:
    tokens = [(name, token) for name, roles in timers.items() for token in roles.values()]
    for name, token in tokens[:EXAMPLES_KEPT]:
        if isinstance(text := parts[name], Text):
            number = text.lines.line_number_of(token)
            yield f"{name}:{number}: {text.token(token)} in {text.quoted(number)}"


def _complaints(parts: dict[str, Part]) -> Iterator[str]:
    for text in (part for part in parts.values() if isinstance(part, Text)):
        for layout, (_, shape) in enumerate(text.lines.layouts):
            words = shape.replace(STARS, "")
            if not MARK.search(words) and _COMPLAINT.match(words):
                line = int(np.argmax(text.lines.layout == layout))
                yield text.quoted(text.lines.number_of(line) or 1)


def _judged(
    judge: Judge, first: Outputs, others: list[Outputs], attempt: Attempt
) -> tuple[str, str]:
    """Return the instability and the noise, as the user's command sees them."""
    noise = ""
    for other in others:
        ruling = ruling_of(judge, first, other, attempt.artifacts, attempt)
        if ruling.broke:
            remedy = "it should print the error's size, and exit with 0 to accept or 1 to reject"
            raise InputError(ruling.message, remedy, log=attempt.last_log)
        if not ruling.accepted:
            return ruling.message or "`compare` tells its runs apart", ""
        if ruling.error:
            noise = f"`compare` finds an error of {ruling.error:.3g}"
    return "", noise
