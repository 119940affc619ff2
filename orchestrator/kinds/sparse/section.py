"""The campaign file of kind `sparse`."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from orchestrator.campaign.campaign import CampaignSection
from orchestrator.campaign.fields import (
    Count,
    Duration,
    Many,
    Section,
    Size,
    Words,
    mistake,
    suggest,
    whole_number,
)
from orchestrator.stages.build.section import ToolchainSection, VariantsSection
from orchestrator.stages.test.section import TimingSection
from orchestrator.stages.tuning.budget import GivenBudget
from workers.sparse.generate import Family, Generated
from workers.sparse.suite import CEILING, SUITE, Layout, Pattern
from workers.sparse.tasks import DISTURBANCE, Task

KERNEL_NAMES = tuple(dict.fromkeys(each.name for each in SUITE))
LISTS = "lists"


def _one_of(what: str, known: Iterable[str]) -> BeforeValidator:
    """Accept a known name in any letter case, with hyphens, blanks or underscores."""
    names = {name.replace("_", ""): name for name in known}

    def spelled(given: Any) -> str:
        bare = "".join(filter(str.isalnum, str(given).lower()))
        if bare not in names:
            raise mistake(f"`{given}` is not {what}", suggest(str(given), names.values()))
        return names[bare]

    return BeforeValidator(spelled)


def _seed(given: Any) -> int:
    if not 0 <= (seed := whole_number(given)) < 2**32:
        raise mistake(f"`{given}` cannot be a seed", f"give 0 to {2**32 - 1}")
    return seed


Seed = Annotated[int, BeforeValidator(_seed)]


class MatrixSection(Section):
    """Files, or a matrix to generate."""

    shorthand = "file"

    file: str | None = None
    generate: Annotated[Family, _one_of("a generator", Family)] | None = None
    rows: Count | None = None
    per_row: Count = Generated.per_row
    seed: Seed = Generated.seed
    name: str = ""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.file is None) == (self.generate is None):
            raise mistake("this is not one matrix", "give either `file` or `generate`")
        if self.generate is None:
            for key in sorted(self.model_fields_set - {"file", "name"}):
                raise mistake(f"`{key}` has no meaning beside `file`", "remove it", key)
        elif self.rows is None:
            raise mistake("`rows` is missing", "add it, such as `rows: 1e6`")
        elif self.generate.dimensions and "per_row" in self.model_fields_set:
            raise mistake("a grid's stencil fixes its `per_row`", "remove it", "per_row")
        return self


class OwnKernelSection(Section):
    source: str
    version_of: Annotated[
        Task | None, _one_of("one of the nine kernels", set(KERNEL_NAMES) - {CEILING})
    ] = None
    reference: str = ""
    layout: Annotated[str, _one_of("a kernel's layout", [LISTS, Layout.COMPRESSED])] = "compressed"
    patterns: Many[Annotated[Pattern, _one_of("an access pattern", Pattern)]] = []
    flags: Words = ""
    tolerance: Size = DISTURBANCE

    @model_validator(mode="after")
    def _one_reference(self) -> Self:
        if bool(self.version_of) == bool(self.reference):
            remedy = (
                "give either `version_of`, a kernel of the suite, or `reference`, a Python file"
            )
            raise mistake("a kernel needs one thing to be verified against", remedy)
        return self


class SparseTimingSection(TimingSection):
    budget: Duration = 2.0


class SparseCampaign(CampaignSection):
    baseline: str = ""
    variants: Many[VariantsSection] = []
    toolchains: dict[str, ToolchainSection] = {}
    matrices: Many[MatrixSection] = []
    kernels: Many[Annotated[str, _one_of("a kernel", KERNEL_NAMES)]] = list(KERNEL_NAMES)
    own_kernels: dict[str, OwnKernelSection] = {}
    layouts: Many[Annotated[Layout, _one_of("a layout", Layout)]] = list(Layout)
    seed: Seed = 0
    threads: Count = 1
    timeout: Duration = 600.0
    timing: SparseTimingSection = SparseTimingSection()
    node_type: str = ""
    budget: GivenBudget | None = None

    @model_validator(mode="after")
    def _timed_if_tuned(self) -> Self:
        if self.budget and not self.timing.policy:
            raise mistake("a search needs timing", "remove one of the keys", "budget")
        return self
