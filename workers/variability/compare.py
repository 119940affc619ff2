"""Judges a variant's outputs against the baseline's."""

import dataclasses
import functools
import hashlib
import math
from dataclasses import dataclass, field
from enum import StrEnum

from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.watcher import OUTPUT_LIMIT
from workers.variability.difference import difference
from workers.variability.errors import INCOMPARABLE, Errors, Tolerance, largest
from workers.variability.judge import Judge, Ruling, ruling_of
from workers.variability.observe import STDOUT, Outputs
from workers.variability.outputs import Part, read_parts
from workers.variability.text import Role

TRUNCATED = f"standard output is over {OUTPUT_LIMIT // 2**20} MiB, so not all of it was compared"

Ignored = dict[str, tuple[Role, ...]]
"""By part, the roles of its timers."""


class Agreement(StrEnum):
    EQUAL = "equal"
    WITHIN_TOLERANCE = "within_tolerance"
    DIFFERS = "differs"


@dataclass(frozen=True)
class Rules:
    tolerance: Tolerance | None = None
    ignore: tuple[str, ...] = ()
    judge: Judge | None = None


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
    def _expected(self) -> dict[str, Part]:
        return read_parts(self._baseline, self._rules.ignore, self._attempt.artifacts)

    def verdict(self, variant: Outputs, kept: Artifacts) -> Verdict:
        rules = self._rules
        if self._baseline.truncated or variant.truncated:
            result = variant.files[STDOUT]
            return Verdict(
                Agreement.DIFFERS, math.inf, INCOMPARABLE, TRUNCATED, result=result, numbers=result
            )
        verdict = Verdict(Agreement.EQUAL, errors=Errors())
        if self._baseline != variant:
            actual = read_parts(variant, rules.ignore, kept)
            verdict = compare_parts(self._expected, actual, self._ignored, rules.tolerance)
        if rules.judge:
            ruling = ruling_of(rules.judge, self._baseline, variant, kept, self._attempt)
            return dataclasses.replace(_as_ruled(verdict, ruling), numbers=verdict.result)
        return dataclasses.replace(verdict, numbers=verdict.result)


def compare_parts(
    expected: dict[str, Part],
    actual: dict[str, Part],
    ignored: Ignored,
    tolerance: Tolerance | None,
) -> Verdict:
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
    )


def numbers_of(parts: dict[str, Part], ignored: Ignored) -> str:
    digests = (
        name.encode() + part.digest(frozenset(ignored.get(name, ())))
        for name, part in parts.items()
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


def error_measure(tolerance: Tolerance | None) -> str:
    measures = ("norm", "relative", "absolute", "ulp")
    return next(
        (name for name in measures if getattr(tolerance, name, None) is not None), "relative"
    )


def _as_ruled(own: Verdict, ruling: Ruling) -> Verdict:
    """The user's command says how good the outputs are; ours still says which are the same."""
    silent = ruling.error is None
    if ruling.accepted and (own.agreement == Agreement.EQUAL if silent else ruling.error == 0):
        return Verdict(Agreement.EQUAL)
    agreement = Agreement.WITHIN_TOLERANCE if ruling.accepted else Agreement.DIFFERS
    unstated = own.error if ruling.accepted else math.inf
    error = unstated if ruling.error is None else ruling.error
    return Verdict(agreement, error, message=ruling.message, result=own.result or repr(ruling))
