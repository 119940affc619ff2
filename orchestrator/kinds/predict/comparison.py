"""One prediction beside one run."""

import statistics
from dataclasses import dataclass, replace
from enum import StrEnum

from orchestrator.kinds.predict.plan import Case
from orchestrator.model.result import Direction, Finding, Measurement, Metric
from workers.prediction.measuring import confirming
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
    whole: float | None = None
    """The predicted seconds with computation, which is what the formula gives."""

    @property
    def error(self) -> float | None:
        if self.predicted is None or not self.observed:
            return None
        return self.predicted / self.observed - 1


def compared(
    case: Case, prediction: Prediction, counted: Counted, tolerance: float
) -> tuple[Comparison, dict[str, Measurement], list[Finding]]:
    platform = case.venue.platform
    simulated, times = bool(platform.target.cluster), None if prediction.gaps else prediction.times
    is_open = bool(prediction.gaps) or any(each.in_messages for each in prediction.unknowns)
    differences = [] if is_open else list(map(Finding, confirming.differences(prediction, counted)))
    found = Comparison(
        platform.target.name,
        simulated,
        case.size,
        case.ranks,
        Outcome.AGREES,
        predicted=(times.communication_alone if simulated else times.seconds) if times else None,
        observed=None if platform.is_crowded(case.ranks) else statistics.median(counted.seconds),
        counts="open" if is_open else "differ" if differences else "exact",
        whole=prediction.seconds,
    )
    findings = [*differences, *_left_open(prediction, found)]
    if findings:
        outcome = Outcome.MISCOUNTED if differences else Outcome.PARTIAL
        found = replace(found, outcome=outcome, remark=findings[0].message)
    elif abs(found.error or 0) > tolerance:
        found = replace(found, outcome=Outcome.MISTIMED)
    return found, _metrics(found, prediction, counted), findings


def failed(case: Case, why: str) -> Comparison:
    target, remark = case.venue.platform.target, why.splitlines()[0]
    return Comparison(
        target.name, bool(target.cluster), case.size, case.ranks, Outcome.FAILED, remark=remark
    )


def _left_open(prediction: Prediction, found: Comparison) -> list[Finding]:
    """What keeps a point from agreeing, though nothing in it was seen to differ."""
    findings = [Finding(each.what, each.file, each.line) for each in prediction.gaps]
    for each in prediction.unset:
        findings.append(Finding(f"{each.name} is not set: {each.meaning}", each.file, each.line))
    if findings:
        return findings
    if found.observed is None and found.counts == "open":
        return [Finding("nothing was compared: counts rest on unknowns, and ranks share cores")]
    if found.observed is not None and found.predicted is None:
        return [Finding("no time was predicted: the platform was calibrated with one rank")]
    return []


def _metrics(found: Comparison, prediction: Prediction, counted: Counted) -> dict[str, Measurement]:
    sends = [name for name in counted.calls if "send" in name.lower()]
    figures = {
        "predicted_seconds": found.predicted,
        "error": found.error and abs(found.error),
        "predicted_messages": prediction.point_to_point.messages,
        "counted_messages": sum(counted.calls[name] for name in sends),
        "predicted_bytes": prediction.point_to_point.bytes,
        "counted_bytes": sum(counted.sums[name] for name in sends),
    }
    metrics = {
        name: Measurement(float(value)) for name, value in figures.items() if value is not None
    }
    if found.observed is not None:
        name = "simulated_seconds" if found.simulated else "measured_seconds"
        metrics[name] = Measurement(found.observed, samples=counted.seconds)
    return metrics
