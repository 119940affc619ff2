"""What a kind of campaign provides, and what the platform gives it in return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from orchestrator.campaign.campaign import Campaign, CampaignSection
from orchestrator.model.result import Metric, Parameter, Result
from orchestrator.model.trial import Answer, Finished, Needs, Trial
from orchestrator.model.view import Block
from workers.build.toolchain import Toolchain
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt

Item = TypeVar("Item")
Value = TypeVar("Value")
SectionT = TypeVar("SectionT", bound=CampaignSection)
PlanT = TypeVar("PlanT")
SummaryT = TypeVar("SummaryT")


Excuse = Callable[[Sequence[object], Sequence[object], Artifacts], bool]
"""It is given what `Kind.contrast` is."""


class Run(ABC):
    """The platform, as a kind's stages see it."""

    artifacts: Artifacts

    @abstractmethod
    def stage(self, name: str, work: Callable[[], Value]) -> Value:
        """Do the work as one Prefect task. Within another stage, only label its trials."""

    @abstractmethod
    def as_completed(
        self, trials: Iterable[Trial[Answer]], total: int | None = None
    ) -> Iterator[tuple[int, Finished[Answer]]]:
        """Answer the trials as they finish, each with its position. A stored one is not repeated.

        The trials are drawn as room comes free, so there may be any number of them; `total`
        tells the progress bar how many, when they are not a list.
        """

    def map(
        self, trials: Iterable[Trial[Answer]], total: int | None = None
    ) -> Iterator[Finished[Answer]]:
        """Answer the trials in the order asked."""
        return in_order(self.as_completed(trials, total))

    def one(self, trial: Trial[Answer]) -> Finished[Answer]:
        return next(self.map([trial]))

    @abstractmethod
    def side_by_side(self, work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        """Call `work` on each item. While one call waits for its trials, the others go on."""

    @abstractmethod
    def decide(self, question: object, proposal: Value, shape: type[Value]) -> Value:
        """Return the first proposal ever made for this question, even before a resumption.

        It is for a choice that would otherwise depend on which trial finished first.
        """

    @abstractmethod
    def report(self, result: Result, number: int | None = None) -> int:
        """Store a result and return its number, which is by default the next.

        Results that come in no fixed order must be given numbers, from 1 and in the end with no
        gap. Reporting a number again replaces its result.
        """


def in_order(numbered: Iterable[tuple[int, Value]]) -> Iterator[Value]:
    """Yield values that are numbered from 0, holding each back until its turn."""
    early, turn = {}, 0
    for position, value in numbered:
        early[position] = value
        while turn in early:
            yield early.pop(turn)
            turn += 1


@dataclass(frozen=True)
class Forecast:
    """What is known of a run before it starts."""

    trials: int
    compilations: int = 0
    needs: Mapping[Needs, str] = field(default_factory=dict)
    """Each request for a node, with the `file:line` that makes it."""
    remark: str = ""


class Kind(ABC, Generic[SectionT, PlanT, SummaryT]):
    """A kind is registered under the entry point group `sweepyard.kinds`.

    Promised: `prepare` runs once, on the driver, and its plan is stored. Every trial's answer
    is stored once, and every result is.

    Not promised: that `stages` is called only once. Resuming calls it again from the top, so
    what it asks and reports must depend on nothing but the plan and the answers. Nor that a
    trial's function runs only once, or on any particular node.
    """

    section: type[SectionT]
    plan: type[PlanT]
    summary: type[SummaryT]
    outcomes: ClassVar[tuple[str, ...]]
    failures: ClassVar[tuple[str, ...]]
    fetches: ClassVar[bool] = True
    """Whether a campaign's `repository` is fetched before `prepare`."""
    format: ClassVar[int] = 1
    """Raise it when a stored plan, description or answer would no longer mean the same. Runs of
    another format keep their results, but are neither resumed nor replayed."""

    @abstractmethod
    def prepare(self, section: SectionT, campaign: Campaign, attempt: Attempt) -> PlanT:
        """Check the campaign against this machine, and keep the files it needs as artifacts."""

    @abstractmethod
    def forecast(self, plan: PlanT) -> Forecast: ...

    @abstractmethod
    def stages(self, plan: PlanT, run: Run) -> SummaryT: ...

    @abstractmethod
    def view(self, summary: SummaryT, /) -> Iterable[Block]: ...

    def metrics(self, plan: PlanT) -> dict[str, Metric]:
        return {}

    def narrowed(self, plan: PlanT, parameters: Mapping[str, Parameter]) -> PlanT:
        """Return a cheaper plan that still gives the result with these parameters."""
        return plan

    def contrast(
        self, before: Sequence[object], after: Sequence[object], artifacts: Artifacts
    ) -> str:
        """Say how the `numbers` of two results differ, from the descriptions of their trials."""
        return ""

    def excuse(self, plan: PlanT) -> Excuse | None:
        """Return a test of whether two runs' `numbers` are near enough to make no event."""
        return None

    def source_folder(self, section: SectionT, campaign: Campaign) -> Path:
        """Return the folder whose git commit is recorded."""
        return campaign.folder

    def sources(self, plan: PlanT, artifacts: Artifacts) -> Mapping[str, str]:
        """Return the sources' digests by path, for provenance."""
        return {}

    def toolchains(self, plan: PlanT) -> Mapping[str, Toolchain]:
        """Return the toolchains. A run is not resumed if one of their compilers has changed."""
        return {}

    def check_resumable(self, plan: PlanT, attempt: Attempt) -> None:
        """Raise `InputError` if anything else that the run began with has changed."""
        return
