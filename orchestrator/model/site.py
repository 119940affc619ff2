"""Where runs are carried out: the options, a cluster's site, and the allocations had there."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Placement:
    """Where a run is carried out. By default, on a Ray and a Prefect that it starts itself."""

    local: bool | None = None
    """Run on this machine's cores, with no Prefect or Ray. Default: $SWEEPYARD_LOCAL."""
    site: str = ""
    """A cluster's site file, or its name in the home folder."""
    ray: str = ""
    """Join the Ray cluster at HOST:PORT, or `auto`. Default: $RAY_ADDRESS."""
    prefect: str = ""
    """Join the Prefect server at this URL. Default: $PREFECT_API_URL."""


ANYWHERE = Placement()


@dataclass(frozen=True)
class ClusterSite:
    name: str
    nodes: int
    seconds: float
    node_hours: float | None
    partition: str
    account: str
    cores: int | None
    gpus: int | None
    setup: tuple[str, ...]
    launcher: str
    options: tuple[str, ...]
    scheduler: str = "slurm"
    jobs: int = 1
    hosts: tuple[str, ...] = ()
    parallel_environment: str = ""
    launcher_options: tuple[str, ...] = ()
    submitter: str = ""
    """The user whose jobs these are, once a run has been given to it."""


@dataclass(frozen=True)
class Allocation:
    number: int
    job: str
    limit_seconds: float
    follows: str
    """The job before it, unless it begins a lane."""
    asked: float
    """When the scheduler was last asked for it."""
    started: float | None = None
    ended: float | None = None
    trials_before: int | None = None
    """How many trials the run had when this one started."""
    site: ClusterSite | None = None
    seen: float | None = None
    """When its job last showed that it lives."""
    cores: int | None = None
    """On each node."""
    is_alive: bool = False

    @property
    def is_pending(self) -> bool:
        return not (self.started or self.ended)

    @property
    def seconds_used(self) -> float:
        if not self.started:
            return 0
        return min((self.ended or self.seen or math.inf) - self.started, self.limit_seconds)

    @property
    def seconds_reserved(self) -> float:
        """One that has not ended may yet use all its time."""
        return self.seconds_used if self.ended else self.limit_seconds
