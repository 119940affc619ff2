"""Judges a variant's outputs against the baseline's."""

import hashlib
import re
from dataclasses import dataclass, field
from enum import StrEnum

from workers.errors import InputError
from workers.numbers import read_number
from workers.process.artifacts import digest_of
from workers.process.attempt import Attempt
from workers.process.folder import Files, furnish
from workers.process.template import Template
from workers.process.watcher import OUTPUT_LIMIT
from workers.variability.difference import difference
from workers.variability.errors import INCOMPARABLE, Errors, Tolerance, largest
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
class Judge:
    """The user's own comparison. It exits with 0 to accept and 1 to reject."""

    command: Template
    files: Files
    timeout: float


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


def compare(comparison: Comparison, attempt: Attempt) -> Verdict:
    rules = comparison.rules
    if comparison.baseline.truncated or comparison.variant.truncated:
        result = comparison.variant.files[STDOUT]
        return Verdict(Agreement.DIFFERS, INCOMPARABLE.norm, INCOMPARABLE, TRUNCATED, result=result)
    if rules.judge:
        return _ask(rules.judge, comparison, attempt)
    if comparison.baseline == comparison.variant:
        return Verdict(Agreement.EQUAL, errors=Errors())
    expected = read_parts(comparison.baseline, rules.ignore, attempt.artifacts)
    actual = read_parts(comparison.variant, rules.ignore, attempt.artifacts)
    return compare_parts(expected, actual, comparison.ignored, rules.tolerance)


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
    digests = (name.encode() + part.digest(timers[name]) for name, part in actual.items())
    return Verdict(
        agreement=Agreement.WITHIN_TOLERANCE if worst.tolerated else Agreement.DIFFERS,
        error=getattr(errors, measure),
        errors=errors,
        message=str(worst),
        part=worst.part,
        line=worst.line,
        result=hashlib.sha256(b"".join(digests)).hexdigest(),
    )


def error_measure(tolerance: Tolerance | None) -> str:
    measures = ("norm", "relative", "absolute", "ulp")
    return next(
        (name for name in measures if getattr(tolerance, name, None) is not None), "relative"
    )


def _ask(judge: Judge, comparison: Comparison, attempt: Attempt) -> Verdict:
    folders = {}
    for side, outputs in (("baseline", comparison.baseline), ("variant", comparison.variant)):
        folders[side] = str(folder := attempt.fresh_folder(side))
        for name, digest in outputs.files.items():
            attempt.artifacts.copy(digest, folder / name)
    start = furnish(judge.files, attempt.fresh_folder("judge"), attempt.artifacts)
    completion = attempt.run(judge.command.arguments(folders), timeout=judge.timeout, folder=start)
    words = re.split(r"[\s=:,]+", completion.text)
    numbers = [number for word in words if (number := read_number(word)) is not None]
    rejected = completion.exit.status == 1
    # A script that breaks exits with 1 as well, but says so on standard error and gives no size.
    broke = rejected and not numbers and not completion.stdout and completion.stderr
    if broke or not (completion.exit.ok or rejected):
        remedy = "it should print the error's size, and exit with 0 to accept or 1 to reject"
        raise InputError(
            f"the `compare` command failed with {completion.exit}", remedy, log=completion.log
        )
    error = abs(numbers[-1]) if numbers else INCOMPARABLE.norm if rejected else 0.0
    error = INCOMPARABLE.norm if error != error else error
    if not rejected and error == 0:
        return Verdict(Agreement.EQUAL)
    agreement = Agreement.DIFFERS if rejected else Agreement.WITHIN_TOLERANCE
    message = completion.text.strip().rpartition("\n")[2][:300]
    return Verdict(agreement, error, message=message, result=digest_of(completion.stdout))
