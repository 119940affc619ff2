"""A function that a slowdown is traced to, as events keep it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SlowFunction:
    function: str
    file: str
    line: int
    share: float
    """Of the extra time."""
    diff: str = ""
    remarks: list[str] = field(default_factory=list)
    """Optimisations that the compiler no longer reports."""

    def __str__(self) -> str:
        return f"{self.function} at {self.file}:{self.line}, {self.share:.0%} of the extra time"
