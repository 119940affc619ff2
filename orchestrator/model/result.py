"""The one shape that the results of every kind share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

ABANDONED = "abandoned"
"""The outcome, in any kind, of a result whose trial kept killing its worker."""

Parameter = str | int | float


class Direction(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"
    UNCHANGED = "unchanged"


@dataclass(frozen=True, slots=True)
class Metric:
    """What a measured number means: its unit, and which way is better."""

    unit: str = ""
    better: Direction = Direction.UNCHANGED


@dataclass(frozen=True, slots=True)
class Measurement:
    value: float
    interval: tuple[float, float] | None = None
    """At 95% confidence."""
    samples: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class Finding:
    message: str
    file: str = ""
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Result:
    parameters: Mapping[str, Parameter]
    outcome: str
    metrics: Mapping[str, Measurement] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    artifacts: Mapping[str, str] = field(default_factory=dict)
    """Digests by name."""
    trials: tuple[bytes, ...] = ()
    """The keys of the trials that it rests on. The last is the one that `replay` repeats."""
    definition: str = ""
    """Stands for how it was measured. A change here starts a new series."""
    node_type: str = ""
