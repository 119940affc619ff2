"""The result of a prediction. A figure is None if it depends on an unset unknown."""

from dataclasses import dataclass, field
from enum import StrEnum

THREADS, THREADS_MEANING = "threads", "OpenMP threads in each rank"
TO_ITS_LIMIT = 2.0**53
"""The trip count that stands for "until the loop's own bound"."""

Interval = tuple[float, float]


class Basis(StrEnum):
    """How a figure was got."""

    DERIVED = "derived"
    """From the source, and for seconds from the calibration."""
    PARTLY_FITTED = "partly fitted"
    """Likewise, with unknowns or the speed of the loops fitted to small runs."""
    FITTED = "fitted"
    """From small runs, without the source."""


@dataclass(frozen=True)
class Traffic:
    """Totals over all ranks."""

    messages: int | None
    bytes: int | None


@dataclass(frozen=True)
class SiteCount:
    file: str
    line: int
    call: str
    calls: int | None
    bytes: int | None
    calls_formula: str = ""
    bytes_formula: str = ""
    """Both are exact, and for rank `r`."""


@dataclass(frozen=True)
class LoopCount:
    file: str
    line: int
    iterations: int | None
    """On the busiest rank. Long sums are sampled."""
    operations: dict[str, float]
    """In one iteration."""
    working_set: int | None
    iteration_seconds: float | None
    formula: str = ""


@dataclass(frozen=True)
class LeadingTerm:
    file: str
    line: int
    what: str
    formula: str
    seconds: float | None


@dataclass(frozen=True)
class Symbol:
    name: str
    meaning: str
    value: float | None


@dataclass(frozen=True)
class NamedUnknown:
    name: str
    file: str
    line: int
    meaning: str
    value: float | None
    in_messages: bool
    fit: str = ""
    """The formula that was fitted to small runs, if the value comes from there."""
    interval: Interval | None = None


@dataclass(frozen=True)
class Remark:
    file: str
    line: int
    what: str


@dataclass(frozen=True)
class Times:
    """Predicted seconds from MPI_Init to MPI_Finalize."""

    seconds: float
    computation: float
    """The computation time of the busiest rank."""
    communication: float
    """The rest, waiting included."""
    communication_alone: float
    """The run time if computation took no time."""
    time_limit: int
    """Seconds to ask a scheduler for."""
    node_hours: float | None = None


@dataclass(frozen=True)
class Formulas:
    formula: str = ""
    terms: list[LeadingTerm] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    definitions: dict[str, str] = field(default_factory=dict)
    """The expression behind each name in the exact formulas."""
    python: str = ""


@dataclass(frozen=True)
class Prediction:
    ranks: int
    arguments: tuple[str, ...]
    times: Times | None = None
    point_to_point: Traffic = Traffic(None, None)
    collectives: Traffic = Traffic(None, None)
    sites: list[SiteCount] = field(default_factory=list)
    loops: list[LoopCount] = field(default_factory=list)
    operations: float | None = None
    """The operations in `loops`, summed over all ranks."""
    unknowns: list[NamedUnknown] = field(default_factory=list)
    gaps: list[Remark] = field(default_factory=list)
    """If there are any, the prediction is partial."""
    notes: list[Remark] = field(default_factory=list)
    formulas: Formulas = field(default_factory=Formulas)
    critical_path: dict[str, float] = field(default_factory=dict)
    """Seconds by part, such as `send at heat.c:37`."""
    confirmed: bool | None = None
    """Whether a small traced run had the predicted counts, or None if there was no such run."""
    confirmation: str = ""
    """Which run that was, or why there was none."""
    counts_basis: Basis = Basis.DERIVED
    seconds_basis: Basis = Basis.DERIVED
    intervals: dict[str, Interval] = field(default_factory=dict)
    """For the seconds, and for those of the other `figures` that rest on a fit."""
    runs: list[str] = field(default_factory=list)
    """The small runs that were made."""
    is_followed: bool = False
    """Whether the analysis saw all that could send."""

    @property
    def figures(self) -> dict[str, float | None]:
        return {
            "messages": self.point_to_point.messages,
            "bytes": self.point_to_point.bytes,
            "collective_calls": self.collectives.messages,
            "collective_bytes": self.collectives.bytes,
            "seconds": self.seconds,
        }

    @property
    def threads(self) -> NamedUnknown | None:
        return next((each for each in self.unknowns if each.name == THREADS), None)

    @property
    def cores(self) -> int:
        return self.ranks * int((self.threads and self.threads.value) or 1)

    @property
    def has_counts(self) -> bool:
        return all(each is not None for name, each in self.figures.items() if name != "seconds")

    @property
    def unset(self) -> list[NamedUnknown]:
        return [each for each in self.unknowns if each.value is None]

    @property
    def seconds(self) -> float | None:
        is_whole = not self.gaps or self.seconds_basis is Basis.FITTED
        return self.times.seconds if self.times and is_whole else None

    def without_figures(self) -> "Prediction":
        """Keep only what explains why there are none."""
        return Prediction(
            self.ranks, self.arguments, unknowns=self.unknowns, gaps=self.gaps, notes=self.notes
        )

    def document(self, platform: str | None) -> dict[str, object]:
        """Lay the prediction out as `predict --json` prints it."""
        formulas = self.formulas
        return {
            "ranks": self.ranks,
            "arguments": self.arguments,
            "platform": platform,
            "formula": formulas.formula,
            "seconds": self.seconds,
            "times": self.times,
            "point_to_point": self.point_to_point,
            "collectives": {
                "calls": self.collectives.messages,
                "bytes": self.collectives.bytes,
            },
            "confirmed": self.confirmed,
            "confirmation": self.confirmation,
            "basis": {
                "counts": self.counts_basis,
                "seconds": None if self.seconds is None else self.seconds_basis,
            },
            "intervals": self.intervals,
            "runs": self.runs,
            "unknowns": self.unknowns,
            "partial": bool(self.gaps),
            "unmodelled": self.gaps,
            "notes": self.notes,
            "terms": formulas.terms,
            "symbols": formulas.symbols,
            "sites": self.sites,
            "loops": self.loops,
            "definitions": formulas.definitions,
            "python": formulas.python,
        }
