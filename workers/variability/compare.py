"""Judges a variant's outputs against the baseline's."""

import dataclasses
import functools
import hashlib
import math
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.output import MAX_SPILLED
from workers.registry import trial_function
from workers.variability.difference import difference
from workers.variability.errors import INCOMPARABLE, Errors, Tolerance, largest
from workers.variability.judge import Judge, Ruling, ruling_of
from workers.variability.outputs import (
    STDOUT,
    UNCLAIMED,
    WHOLE_LINES,
    WHOLE_PART,
    Array,
    Ignored,
    Outputs,
    Part,
    Parts,
    read_parts,
)
from workers.variability.rounding.fields import Reading
from workers.variability.rounding.judgement import Judgement, Rounding, judge
from workers.variability.rounding.noise import load_noise
from workers.variability.text.reading import Origin, Text

TRUNCATED = f"it prints over {MAX_SPILLED // 2**30} GiB, so not all of that was compared"
_UNCLAIMED_DIFFER = "it also formats values that differ, and that no compared output shows as such"


class Agreement(StrEnum):
    """From the best to the worst."""

    EQUAL = "equal"
    EQUAL_AS_PRINTED = "equal_as_printed"
    WITHIN_TOLERANCE = "within_tolerance"
    DIFFERS = "differs"


@dataclass(frozen=True)
class Rules:
    tolerance: Tolerance | None = None
    ignore: tuple[str, ...] = ()
    judge: Judge | None = None
    banners: tuple[str, ...] = ()
    """The names and versions of the campaign's compilers, which a program may print."""
    types: dict[str, str] = field(default_factory=dict)
    """Of raw binary files, by a pattern for their names."""
    by_rounding: bool = False
    """Whether a difference that is within the test's noise is tolerated."""
    noise: str = ""
    """Its digest, once it has been measured. Differences are then judged against it."""

    @property
    def is_lenient(self) -> bool:
        return bool(self.tolerance or self.judge or self.by_rounding)

    def read(self, outputs: Outputs, artifacts: Artifacts, ignored: Ignored | None = None) -> Parts:
        chatter = {
            name: [pattern for _, pattern, slot in roles if slot == WHOLE_LINES]
            for name, roles in (ignored or {}).items()
        }
        return read_parts(outputs, self.ignore, self.banners, artifacts, chatter, self.types)


@dataclass(frozen=True)
class Comparison:
    baseline: Outputs
    variant: Outputs
    rules: Rules
    ignored: Ignored = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    agreement: Agreement
    error: float = 0.0
    """The one figure that ranks it: by the tolerance's own measure, or else relative."""
    errors: Errors | None = None
    """None when the user's command judged."""
    message: str = ""
    part: str = ""
    line: int | None = None
    result: str = ""
    """Shared by the variants whose numbers are the same. Empty for the baseline's numbers."""
    numbers: str = ""
    """The same, whatever the user's command has said."""
    in_last_digit: bool = False
    """Whether the worst change is at most one step of the last digit that was printed."""
    rounding: Judgement | None = None
    has_new_nan: bool = False
    """Whether it has more NaNs or infinities than the baseline."""

    @property
    def agrees(self) -> bool:
        """Whether no difference at all was seen."""
        return self.agreement in (Agreement.EQUAL, Agreement.EQUAL_AS_PRINTED)

    def severity(self) -> tuple[float, ...]:
        judged = self.rounding.severity()[0] if self.rounding else 0
        return list(Agreement).index(self.agreement), judged, self.error


@trial_function("test.compare", revision=2)
def compare(comparison: Comparison, attempt: Attempt) -> Verdict:
    comparer = Comparer(comparison.baseline, comparison.rules, comparison.ignored, attempt)
    return comparer.verdict(comparison.variant, attempt.artifacts)


class Comparer:
    """Reads the baseline's outputs once, for any number of verdicts."""

    def __init__(self, baseline: Outputs, rules: Rules, ignored: Ignored, attempt: Attempt) -> None:
        self._baseline = baseline
        self._rules = rules
        self._ignored = ignored
        self._attempt = attempt

    @functools.cached_property
    def _expected(self) -> Parts:
        return self._rules.read(self._baseline, self._attempt.artifacts, self._ignored)

    @functools.cached_property
    def _at_best(self) -> Verdict:
        """The verdict on a run that gives just what the baseline gave."""
        return _without_difference(self._expected.by_name, self._ignored, self._baseline.static)

    def verdict(self, variant: Outputs, kept: Artifacts) -> Verdict:
        rules = self._rules
        if self._baseline.truncated or variant.truncated:
            result = variant.files[STDOUT]
            return Verdict(
                Agreement.DIFFERS, math.inf, INCOMPARABLE, TRUNCATED, result=result, numbers=result
            )
        verdict = self._at_best if self._baseline.same_as(variant) else self._own(variant, kept)
        if rules.judge:
            ruling = ruling_of(rules.judge, self._baseline, variant, kept, self._attempt)
            ruled = _as_ruled(verdict, ruling)
            return dataclasses.replace(ruled, numbers=verdict.result, rounding=verdict.rounding)
        return dataclasses.replace(verdict, numbers=verdict.result)

    def _own(self, variant: Outputs, kept: Artifacts) -> Verdict:
        expected, ignored = self._expected, self._ignored
        actual = self._rules.read(variant, kept, ignored)
        verdict = compare_parts(expected.by_name, actual.by_name, ignored, self._rules.tolerance)
        if verdict.agrees:
            theirs = _without_difference(actual.by_name, ignored, variant.static)
            if actual.unclaimed.differs_from(expected.unclaimed) and UNCLAIMED not in ignored:
                verdict = Verdict(Agreement.EQUAL_AS_PRINTED, 0.0, Errors(), _UNCLAIMED_DIFFER)
            return max(self._at_best, theirs, verdict, key=Verdict.severity)
        if math.isinf(verdict.error):
            counts = [_count_non_finite(each.by_name, ignored) for each in (expected, actual)]
            verdict = dataclasses.replace(verdict, has_new_nan=counts[1] > counts[0])
        if self._rules.noise:
            verdict = self._judged(verdict, actual)
        for name, why in actual.undecoded.items():
            if verdict.part.partition(":")[0] == name:
                message = f"{verdict.message} ({name} cannot be read as arrays: {why})"
                return dataclasses.replace(verdict, message=message)
        return verdict

    @functools.cached_property
    def _fields(self) -> Reading:
        return Reading.of(self._expected.by_name, self._ignored)

    def _judged(self, verdict: Verdict, actual: Parts) -> Verdict:
        noise = load_noise(self._rules.noise, self._attempt.artifacts)
        judgement = judge(noise, self._fields, Reading.of(actual.by_name, self._ignored))
        if judgement.rounding == Rounding.WITHIN and verdict.errors == INCOMPARABLE:
            judgement = Judgement(Rounding.BEYOND, "its words differ", field=verdict.part)
        is_excused = self._rules.by_rounding and judgement.rounding == Rounding.WITHIN
        agreement = Agreement.WITHIN_TOLERANCE if is_excused else verdict.agreement
        return dataclasses.replace(verdict, agreement=agreement, rounding=judgement)


def _count_non_finite(parts: dict[str, Part], ignored: Ignored) -> int:
    count = 0
    for name, part in _compared(parts, ignored).items():
        if isinstance(part, Text):
            blocks = part.compared(ignored.get(name, ()))
            count += sum(int((Text.are_nan(b) | np.isinf(b["number"])).sum()) for b in blocks)
        elif isinstance(part, Array) and part.array.dtype.kind == "f":
            count += int((~np.isfinite(part.array)).sum())
    return count


def _without_difference(parts: dict[str, Part], ignored: Ignored, static: bool) -> Verdict:
    """Judge outputs that agree: `equal` only if the bits behind every number were seen."""
    blind = (Origin.UNSEEN, Origin.WHOLE) if static else (Origin.UNSEEN,)
    for name, text in _compared(parts, ignored).items():
        if not isinstance(text, Text):
            continue
        for block in text.compared(ignored.get(name, ())):
            for token in block["token"][np.isin(block["origin"], blind)][:1].tolist():
                line = text.lines.line_number_of(token)
                why = "it is linked statically" if static else "no library was seen to format it"
                message = (
                    f"{name}:{line}: the bits behind {text.token(token)} in {text.quoted(line)} "
                    f"could not be seen, since {why}"
                )
                return Verdict(Agreement.EQUAL_AS_PRINTED, 0.0, Errors(), message, name, line)
    return Verdict(Agreement.EQUAL, errors=Errors())


def _compared(parts: dict[str, Part], ignored: Ignored) -> dict[str, Part]:
    return {name: part for name, part in parts.items() if WHOLE_PART not in ignored.get(name, ())}


def compare_parts(
    expected: dict[str, Part],
    actual: dict[str, Part],
    ignored: Ignored,
    tolerance: Tolerance | None,
) -> Verdict:
    expected, actual = _compared(expected, ignored), _compared(actual, ignored)
    timers = {name: frozenset(ignored.get(name, ())) for name in expected | actual}
    differences = [
        found
        for name, roles in timers.items()
        if (found := difference(name, expected.get(name), actual.get(name), roles, tolerance))
    ]
    if not differences:
        return Verdict(Agreement.EQUAL, errors=Errors())
    measure = error_measure(tolerance)
    worst = max(differences, key=lambda each: (not each.tolerated, getattr(each.errors, measure)))
    errors = largest(each.errors for each in differences)
    return Verdict(
        agreement=Agreement.WITHIN_TOLERANCE if worst.tolerated else Agreement.DIFFERS,
        error=getattr(errors, measure),
        errors=errors,
        message=str(worst),
        part=worst.part,
        line=worst.line,
        result=numbers_of(actual, ignored),
        in_last_digit=worst.in_last_digit,
    )


def numbers_of(parts: dict[str, Part], ignored: Ignored) -> str:
    digests = (
        name.encode() + part.digest(frozenset(ignored.get(name, ())))
        for name, part in _compared(parts, ignored).items()
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


def error_measure(tolerance: Tolerance | None) -> str:
    measures = ("norm", "relative", "absolute", "ulp")
    return next(
        (name for name in measures if getattr(tolerance, name, None) is not None), "relative"
    )


def _as_ruled(own: Verdict, ruling: Ruling) -> Verdict:
    """Merge the two verdicts.

    The user's command says how good the outputs are; ours still says which are the same.
    """
    silent = ruling.error is None
    if ruling.accepted and silent and own.agrees:
        return dataclasses.replace(own, errors=None)
    if ruling.accepted and ruling.error == 0:
        return Verdict(Agreement.EQUAL)
    agreement = Agreement.WITHIN_TOLERANCE if ruling.accepted else Agreement.DIFFERS
    unstated = own.error if ruling.accepted else math.inf
    error = unstated if ruling.error is None else ruling.error
    return Verdict(agreement, error, message=ruling.message, result=own.result or repr(ruling))
