"""Runs a mixed program, and says what a search needs to know of it."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from workers.build.trials import Built
from workers.command import Ending
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.variability.compare import Agreement, Comparer, Ignored, Rules, Verdict
from workers.variability.launch import Test
from workers.variability.mixing import switches
from workers.variability.observe import Observer, Outputs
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
    """What sizes are measured from, if the program differs even with no candidate taken."""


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
    message: str
    outputs: Outputs | None
    seconds: float = 0.0
    reached: tuple[int, ...] = ()


def probe(request: ProbeRequest, attempt: Attempt) -> Probed:
    prober = Prober(request.standard, request.built, request.units, attempt, attempt.artifacts)
    return prober.probe(request.chosen)


class Prober:
    def __init__(
        self, standard: Standard, built: Built, units: int, attempt: Attempt, kept: Artifacts
    ) -> None:
        """The probes' outputs go into `kept`."""
        self._standard = standard
        self._units = units
        self._kept = kept
        self._table = attempt.folder / "switches"
        self._observer = Observer(built, attempt, kept)
        self._against_baseline = Comparer(
            standard.baseline, standard.rules, standard.ignored, attempt
        )
        self._against_origin = standard.origin and Comparer(
            standard.origin, standard.rules, standard.ignored, attempt
        )

    def probe(
        self, chosen: Iterable[int], variables: Mapping[str, str] | None = None, record: bool = True
    ) -> Probed:
        if not self._units:
            return self._run(variables or {}, record)
        switches.write_table(self._table, self._units, chosen)
        probed = self._run({**(variables or {}), switches.VARIABLE: str(self._table)}, record)
        return dataclasses.replace(probed, reached=switches.reached_in(self._table))

    def _run(self, variables: Mapping[str, str], record: bool) -> Probed:
        standard = self._standard
        seen = self._observer.observe(standard.test, standard.timeout, variables, record)
        if seen.ending != Ending.OK:
            return Probed(
                Response(self._coarse(seen.ending), math.inf),
                seen.complaint,
                None,
                seen.exit.seconds,
            )
        verdict = measured = self._against_baseline.verdict(seen.outputs, self._kept)
        if self._against_origin:
            measured = self._against_origin.verdict(seen.outputs, self._kept)
        result = self._coarse(verdict.result) if verdict.agreement == Agreement.DIFFERS else SAME
        return Probed(
            Response(result, self._size(measured)), verdict.message, seen.outputs, seen.exit.seconds
        )

    def _coarse(self, result: str) -> str:
        """Under a tolerance, what is left out of an answer may still move the last bits."""
        rules = self._standard.rules
        return Agreement.DIFFERS if rules.tolerance or rules.judge else result

    def _size(self, verdict: Verdict) -> float:
        """The largest relative error is mostly that of a residual, which is all rounding."""
        if verdict.errors and not self._standard.rules.tolerance:
            return verdict.errors.norm
        return verdict.error
