"""A run: what is fixed when it is created, and what changes as it goes."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from orchestrator.model.result import Metric
from workers.process.attempt import Originals
from workers.process.machine import Machine
from workers.repository import Checkout


class Status(StrEnum):
    RUNNING = "running"
    COMPLETE = "complete"
    INTERRUPTED = "interrupted"
    FAILED = "failed"


@dataclass(frozen=True)
class CompilerUsed:
    toolchain: str
    language: str
    path: str
    version: str
    digest: str


@dataclass(frozen=True)
class Provenance:
    """What all of a run's results share."""

    campaign_file: str
    campaign: str
    sweepyard: str
    driver: Machine
    environment: dict[str, str]
    secrets: tuple[str, ...]
    """Names only. Their values are read from the driver's environment each time."""
    checkout: Checkout | None
    options: dict[str, str] = field(default_factory=dict)
    """Keys that the command line gave, in place of the campaign's."""
    sources: dict[str, str] = field(default_factory=dict)
    """Digests by path."""
    compilers: tuple[CompilerUsed, ...] = ()
    limits: dict[str, int] = field(default_factory=dict)
    """The user's soft resource limits, where -1 is unlimited, and umask."""
    originals: Originals = field(default_factory=Originals)


@dataclass(frozen=True)
class Definition:
    """All that is needed to carry a run out, or to carry it on."""

    name: str
    kind: str
    plan: bytes
    metrics: dict[str, Metric]
    failures: tuple[str, ...]
    provenance: Provenance
    artifacts: tuple[str, ...]
    """The snapshot's digests."""
    format: int = 1
    """The kind's, when the run began."""
    parent: str | None = None
    """The run that it helps to explain. It is then no campaign of its own."""
    parent_result: int | None = None
    started_by: str = ""
    """If it follows up one result of that run: which, and who asked."""


@dataclass(frozen=True)
class Progress:
    stage: str = ""
    done: int = 0
    total: int | None = None


@dataclass(frozen=True)
class RunState:
    id: str
    name: str
    kind: str
    status: Status
    created: datetime
    finished: datetime | None
    progress: Progress
    outcomes: dict[str, int]
    summary: bytes | None
    message: str
    """Why it failed or was interrupted."""
    driven: bool = False
    purged: bool = False
    """Whether `gc` has freed its artifacts."""
    number: int = 0
    """Its place in the store: later runs have higher ones."""
    commit: str | None = None
    """None if the tree had changes of its own, too."""
    reviewed: bool = False
    """Whether its events have been looked for."""
    flow_page: str | None = None
    """Its page on the Prefect server that it joined."""
    batches: int = 0
    """It grows whenever a result is added or replaced."""
    given_up: bool = False
    """It was cancelled, or reached a site's limits, so nothing resumes it unasked."""
    thinned: bool = False
    """Whether `gc` has dropped its trials, with their commands and logs."""
    node_hours: float | None = None
    """What its batch jobs have used, if it had any."""
    idle_share: float | None = None
    """The part of those in which no trial held the cores."""
    parent: str | None = None
    parent_result: int | None = None
    started_by: str = ""

    @property
    def result_count(self) -> int:
        return sum(self.outcomes.values())
