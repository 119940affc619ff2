"""Runs a mixed program, and says what a search needs to know of it."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from workers.build.suites.test import OwnCheck
from workers.build.trials import Built
from workers.command import Ending
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.compare import Agreement, Comparer, Rules, Verdict
from workers.variability.faults import Fault
from workers.variability.launch import Test
from workers.variability.mixing import switches
from workers.variability.observe import Observer
from workers.variability.outputs import STDERR, Ignored, Outputs
from workers.variability.rounding.judgement import Judgement
from workers.variability.search.oracle import Response

SAME = ""
"""The result of a probe that gives the baseline's numbers, or is within the tolerance of them."""


@dataclass(frozen=True)
class Standard:
    """What probes are held to."""

    test: Test
    timeout: float
    rules: Rules
    ignored: Ignored
    baseline: Outputs
    origin: Outputs | None = None
    """What sizes and tolerances are measured from, if it differs with no candidate taken."""
    is_noisy: bool = False
    """Whether the baseline's own runs differ, within the tolerance."""


@dataclass(frozen=True)
class ProbeRequest:
    standard: Standard
    built: Built
    units: int = 0
    chosen: tuple[int, ...] = ()
    """The switches to turn on, in a program with so many units."""


@dataclass(frozen=True)
class Probed:
    response: Response
    exact: str = SAME
    """Equal for two probes if every compared bit is, whatever the tolerance."""
    differs: bool = False
    """From the baseline, beyond any tolerance."""
    message: str = ""
    outputs: Outputs | None = None
    seconds: float = 0.0
    reached: tuple[int, ...] = ()
    fault: Fault | None = None
    """What a sanitizer or a run-time check reported."""
    is_as_printed: bool = False
    """Whether it agrees with the baseline only as far as its text shows."""
    fails_own_check: bool = False
    rounding: Judgement | None = None


@dataclass(frozen=True)
class Reassessment:
    standard: Standard
    outputs: Outputs


@trial_function("blame.probe", revision=2)
def probe(request: ProbeRequest, attempt: Attempt) -> Probed:
    prober = Prober(request.standard, request.built, request.units, attempt, attempt.artifacts)
    return prober.probe(request.chosen)


@trial_function("blame.reassess", revision=2)
def reassess(request: Reassessment, attempt: Attempt) -> Response:
    """Judge again a probe that ran before the origin was known."""
    return _Assessor(request.standard, attempt).assess(request.outputs, attempt.artifacts).response


@trial_function("blame.rejudge")
def rejudge(request: Reassessment, attempt: Attempt) -> Probed:
    """Judge again a probe that ran before the noise was known."""
    return _Assessor(request.standard, attempt).assess(request.outputs, attempt.artifacts)


class Prober:
    def __init__(
        self, standard: Standard, built: Built, units: int, attempt: Attempt, kept: Artifacts
    ) -> None:
        """The probes' outputs go into `kept`."""
        self._standard = standard
        self._units = units
        self._kept = kept
        self._artifacts = attempt.artifacts
        self._table = attempt.folder / "switches"
        self._observer = Observer(built, attempt, kept)
        self._assessor = _Assessor(standard, attempt)

    def probe(
        self, chosen: Iterable[int], variables: Mapping[str, str] | None = None, record: bool = True
    ) -> Probed:
        variables = dict(variables or {})
        if self._units:
            switches.write_table(self._table, self._units, chosen)
            variables[switches.VARIABLE] = str(self._table)
        seen = self._observer.observe(
            self._standard.test, self._standard.timeout, variables, record
        )
        if seen.ending == Ending.OK:
            outputs = self._without_reports(seen.outputs) if seen.report else seen.outputs
            probed = self._assessor.assess(outputs, self._kept)
            if seen.own_check not in (None, OwnCheck.PASSED):
                response = Response(probed.response.result or str(seen.own_check), math.inf)
                message = f"its own check does not pass: {seen.complaint}"
                probed = Probed(
                    response,
                    probed.exact or response.result,
                    True,
                    message,
                    outputs,
                    fails_own_check=True,
                )
        else:
            probed = Probed(Response(seen.ending, math.inf), seen.ending, True, seen.complaint)
        reached = switches.reached_in(self._table) if self._units else ()
        fault = seen.report or seen.failed_check
        return dataclasses.replace(probed, seconds=seen.exit.seconds, reached=reached, fault=fault)

    def _without_reports(self, outputs: Outputs) -> Outputs:
        """Replace standard error by the baseline's, since a sanitizer may write there."""
        files = {name: digest for name, digest in outputs.files.items() if name != STDERR}
        if digest := self._standard.baseline.files.get(STDERR):
            files[STDERR] = self._kept.keep_file(self._artifacts.existing(digest))
        return dataclasses.replace(outputs, files=files)


class _Assessor:
    def __init__(self, standard: Standard, attempt: Attempt) -> None:
        rules, ignored = standard.rules, standard.ignored
        self._rules = rules
        self._is_noisy = standard.is_noisy
        self._baseline = Comparer(standard.baseline, rules, ignored, attempt)
        self._origin = standard.origin and Comparer(standard.origin, rules, ignored, attempt)

    def assess(self, outputs: Outputs, kept: Artifacts) -> Probed:
        verdict = self._baseline.verdict(outputs, kept)
        measured = self._origin.verdict(outputs, kept) if self._origin else verdict
        result = verdict.numbers
        if self._rules.is_lenient:
            # What is left out of such an answer may still move the last bits.
            result = Agreement.DIFFERS if measured.agreement == Agreement.DIFFERS else SAME
        differs = verdict.agreement == Agreement.DIFFERS
        response = Response(result, self._size(measured))
        exact = result if self._is_noisy or self._rules.noise else verdict.numbers
        as_printed = verdict.agreement == Agreement.EQUAL_AS_PRINTED
        return Probed(
            response,
            exact,
            differs,
            verdict.message,
            outputs,
            is_as_printed=as_printed,
            rounding=verdict.rounding,
        )

    def _size(self, verdict: Verdict) -> float:
        """Measure a difference by its norm.

        The largest relative error is mostly that of a residual, which is all rounding.
        """
        if verdict.errors and not self._rules.tolerance:
            return verdict.errors.norm
        return verdict.error
