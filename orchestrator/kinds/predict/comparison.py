"""One prediction beside one run."""

import statistics
from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum

from orchestrator.kinds.predict.plan import Case
from orchestrator.model.result import Direction, Finding, Measurement, Metric
from workers.prediction.measuring.running import Counted
from workers.prediction.prediction import Prediction

METRICS = {
    "predicted_seconds": Metric("s", Direction.LOWER),
    "measured_seconds": Metric("s", Direction.LOWER),
    "simulated_seconds": Metric("s", Direction.LOWER),
    "error": Metric("", Direction.LOWER),
    "predicted_messages": Metric("messages", Direction.LOWER),
    "counted_messages": Metric("messages", Direction.LOWER),
    "predicted_bytes": Metric("bytes", Direction.LOWER),
    "counted_bytes": Metric("bytes", Direction.LOWER),
}


class Outcome(StrEnum):
    AGREES = "agrees"
    MISTIMED = "mistimed"
    MISCOUNTED = "miscounted"
    PARTIAL = "partial"
    FAILED = "failed"


@dataclass(frozen=True)
class Comparison:
    platform: str
    simulated: bool
    size: str
    ranks: int
    outcome: Outcome
    predicted: float | None = None
    """Seconds; on a simulated platform, of communication alone."""
    observed: float | None = None
    counts: str = ""
    """`exact`, `differ`, or `open` if they rest on unknowns."""
    remark: str = ""

    @property
    def error(self) -> float | None:
        has_both = self.predicted is not None and self.observed
        return (self.predicted or 0) / (self.observed or 1) - 1 if has_both else None


def compared(
    case: Case, prediction: Prediction, counted: Counted, tolerance: float
) -> tuple[Comparison, dict[str, Measurement], list[Finding]]:
    platform = case.venue.platform
    simulated, times = bool(platform.target.cluster), None if prediction.gaps else prediction.times
    predicted = (times.communication_alone if simulated else times.seconds) if times else None
    observed = None if platform.is_crowded(case.ranks) else statistics.median(counted.seconds)
    is_open = bool(prediction.gaps) or any(each.in_messages for each in prediction.unknowns)
    differences = [] if is_open else _differences(prediction, counted)
    findings = [
        *differences,
        *(Finding(each.what, each.file, each.line) for each in prediction.gaps),
    ]
    findings += (
        Finding(f"{e.name} is not set: {e.meaning}", e.file, e.line) for e in prediction.unset
    )
    counts = "open" if is_open else "differ" if differences else "exact"
    remark = findings[0].message if findings else ""
    found = Comparison(
        platform.target.name,
        simulated,
        case.size,
        case.ranks,
        Outcome.AGREES,
        predicted,
        observed,
        counts,
        remark,
    )
    if findings:
        found = replace(found, outcome=Outcome.MISCOUNTED if differences else Outcome.PARTIAL)
    elif abs(found.error or 0) > tolerance:
        found = replace(found, outcome=Outcome.MISTIMED)

    sends = [name for name in counted.calls if "send" in name.lower()]
    figures = {
        "predicted_seconds": predicted,
        "error": found.error and abs(found.error),
        "predicted_messages": prediction.point_to_point.messages,
        "counted_messages": sum(counted.calls[name] for name in sends),
        "predicted_bytes": prediction.point_to_point.bytes,
        "counted_bytes": sum(counted.sums[name] for name in sends),
    }
    metrics = {
        name: Measurement(float(value)) for name, value in figures.items() if value is not None
    }
    if observed is not None:
        name = "simulated_seconds" if simulated else "measured_seconds"
        metrics[name] = Measurement(observed, samples=counted.seconds)
    return found, metrics, findings


def _differences(prediction: Prediction, counted: Counted) -> list[Finding]:
    """By MPI function, collectives included."""
    calls, sizes = Counter[str](), Counter[str]()
    for site in prediction.sites:
        calls[site.call] += site.calls or 0
        sizes[site.call] += site.bytes or 0
    findings = []
    for name in sorted(calls.keys() | counted.calls.keys()):
        real = counted.calls.get(name, 0), counted.sums.get(name, 0)
        if (calls[name], sizes[name]) != real:
            predicted = f"{calls[name]:,} calls and {sizes[name]:,} bytes predicted"
            findings.append(
                Finding(f"{name}: {predicted}, but {real[0]:,} and {real[1]:,} counted")
            )
    return findings
