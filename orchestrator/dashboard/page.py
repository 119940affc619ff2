"""What every page is made from, and what it comes to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from orchestrator.dashboard.filters import Paged
from orchestrator.model.run import RunState, Status
from orchestrator.store.database import Store
from workers.process.artifacts import Artifacts

Row = TypeVar("Row")


@dataclass(frozen=True)
class Source:
    store: Store
    artifacts: Artifacts
    started: frozenset[str] = frozenset()
    """The runs that this server has started a driver for."""

    def as_now(self, run: RunState) -> RunState:
        """Count a run as running while its driver starts up."""
        is_starting = run.id in self.started and run.status == Status.INTERRUPTED
        return replace(run, status=Status.RUNNING, message="starting") if is_starting else run


@dataclass(frozen=True)
class Page:
    template: str
    title: str
    document: Mapping[str, Any]
    """The page's JSON, and its template's variables."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Further variables, which hold no further data."""


@dataclass(frozen=True)
class Portion(Generic[Row]):
    rows: Sequence[Row]
    has_more: bool


def portion(asked: Paged, read: Callable[[int, int], Sequence[Row]]) -> Portion[Row]:
    """Read one page of rows. `read` takes an offset and a limit."""
    rows = read(asked.offset, asked.size + 1)
    return Portion(rows[: asked.size], len(rows) > asked.size)
