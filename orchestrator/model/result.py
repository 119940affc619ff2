"""The one shape that the results of every kind share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from orchestrator.model.codec import short_digest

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
    is_followed: bool = True
    """Whether a change in it is news."""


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
    numbers: str = ""
    """Stands for what the program computed, timers aside. A change in it is an event."""
    verdicts: Mapping[str, str] = field(default_factory=dict)
    """Further answers beside the outcome, such as `rounding`. Each is a field of an export."""

    def series(self, campaign: str) -> str:
        """Return its history's key. A parameter counts as its text: 2, 2.0 and "2" are one."""
        texts = [(name, text_of(value)) for name, value in self.parameters.items()]
        return short_digest((campaign, sorted(texts), self.definition, self.node_type))


def text_of(value: Parameter) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")
