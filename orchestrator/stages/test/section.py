"""The keys that say how to test a program, and against which build."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Tag, model_validator

from orchestrator.campaign.campaign import CampaignSection
from orchestrator.campaign.fields import (
    Count,
    Duration,
    Many,
    Pattern,
    Section,
    Size,
    lower_case,
    mistake,
)
from orchestrator.campaign.inputs import CommandSection
from orchestrator.stages.build.section import ProgramSection, ToolchainSection
from workers.process.timing import Policy
from workers.variability.arrays import element_type
from workers.variability.errors import Tolerance


class ToleranceSection(Section):
    shorthand = "relative"

    ulp: Size | None = None
    absolute: Size | None = None
    relative: Size | None = None
    norm: Size | None = None
    rounding: bool = False

    @model_validator(mode="before")
    @classmethod
    def _word(cls, given: Any) -> Any:
        value = given.get("relative") if isinstance(given, dict) else given
        return {"rounding": True} if lower_case(value) == "rounding" else given

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.model_fields_set:
            raise mistake(
                "the tolerance is empty",
                "write `rounding`, or give `relative`, `absolute`, `ulp` or `norm`",
            )
        return self

    @property
    def limits(self) -> Tolerance | None:
        limits = self.model_dump(exclude={"rounding"}, exclude_none=True)
        return Tolerance(**limits) if limits else None


def _element_type(spelled: str) -> str:
    try:
        element_type(spelled)
    except (TypeError, ValueError, SyntaxError):
        remedy = "write one like `float32`, `complex128`, `>f8` or `fortran float64`"
        raise mistake(f"`{spelled}` is not a type of number", remedy) from None
    return spelled


Types = dict[str, Annotated[str, AfterValidator(_element_type)]]


class TestSection(CommandSection):
    shorthand = "command"

    tolerance: ToleranceSection | None = None
    ignore: Many[Pattern] = []
    types: Types = {}
    compare: str = ""
    ranks: Many[Count] = []
    nodes: Count = 1
    threads: Many[Count] = []
    """With several counts, each is compared with the first."""
    agrees_with: str = ""
    cores: Count | None = None
    gpus: Count | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in sorted(self.model_fields_set & {"tolerance", "ignore"}):
            if self.compare:
                raise mistake(f"`compare` leaves `{key}` nothing to do", "keep one of them", key)
        if self.nodes > min(self.ranks, default=1):
            raise mistake("there are more nodes than ranks", "give `ranks` as well", "nodes")
        return self


class SelectSection(Section):
    """Which of the project's own tests to take."""

    shorthand = "names"

    names: Many[Pattern] = []
    labels: Many[Pattern] = []
    without_names: Many[Pattern] = []
    without_labels: Many[Pattern] = []


class TimingSection(Section):
    shorthand = "enabled"

    enabled: bool = True
    precision: Size = Policy().precision
    budget: Duration = Policy().budget
    tests: Count = 3
    """How many of the project's own tests are timed."""

    @property
    def policy(self) -> Policy | None:
        return Policy(self.precision, self.budget) if self.enabled else None


class RoundingSection(Section):
    shorthand = "enabled"

    enabled: bool = True
    budget: Duration = 60.0


class ProgramCampaign(CampaignSection):
    program: ProgramSection
    tests: Annotated[
        Annotated[dict[str, TestSection], Tag("")] | Annotated[str, Tag("runner")],
        Discriminator(lambda given: "runner" if isinstance(given, str) else ""),
    ]
    """Written out, or else the runner of the project's own."""
    select: SelectSection = SelectSection()
    baseline: str
    toolchains: dict[str, ToolchainSection] = {}
    tolerance: ToleranceSection | None = None
    ignore: Many[Pattern] = []
    types: Types = {}
    timeout: Duration | None = None
    timing: TimingSection = TimingSection()
    rounding: RoundingSection = RoundingSection()
    launcher: str = "mpirun -n ${ranks}"
    node_type: str = ""

    @model_validator(mode="after")
    def _tests_fit_the_program(self) -> Self:
        if not isinstance(self.tests, str):
            if "select" in self.model_fields_set:
                remedy = "remove it, or write `tests: ctest`"
                raise mistake("`select` chooses among a project's own tests", remedy, "select")
        elif "${exe}" in self.tests or not self.tests.strip():
            raise mistake("this test has no name", "write it like `tests: {small: ...}`", "tests")
        elif self.program.build is None:
            remedy = "give `program` a `build`, or write tests like `small: ${exe} 64`"
            raise mistake("a project's own tests need its own build", remedy, "tests")
        return self
