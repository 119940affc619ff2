"""The campaign file of kind `command`."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from orchestrator.campaign.campaign import CampaignSection
from orchestrator.campaign.fields import (
    Count,
    Many,
    Pattern,
    Section,
    Whole,
    exact_number,
    lower_case,
    mistake,
)
from orchestrator.campaign.inputs import CommandSection
from orchestrator.model.result import Direction

Exact = Annotated[Decimal, BeforeValidator(exact_number)]


class ParameterSection(Section):
    """A list of values, or a range that includes both its ends."""

    shorthand = "values"

    values: Many[str] | None = None
    first: Exact | None = Field(None, alias="from")
    last: Exact | None = Field(None, alias="to")
    step: Exact | None = None
    times: Exact | None = None

    @field_validator("values", mode="before")
    @classmethod
    def _not_a_list_in_disguise(cls, given: Any) -> Any:
        if isinstance(given, str) and re.search(r"\d\s*(,|\.\.)\s*-?\d|, ", given):
            remedy = f"write `[1, 2]` or `{{from: 1, to: 8}}`, or `['{given}']` if it is meant"
            raise mistake(f"`{given}` would be a single value", remedy)
        return given

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.values is not None:
            if {self.first, self.last, self.step, self.times} != {None}:
                raise mistake("a parameter has both values and a range", "keep one of the two")
        elif self.first is None or self.last is None:
            raise mistake("a parameter has no values", "give a list, or `from` and `to`")
        if self.step == 0 or (self.step and self.times is not None):
            raise mistake("this range does not advance", "give either `step` or `times`", "step")
        if self.times is not None and (self.times <= 1 or (self.first or 0) <= 0):
            raise mistake("this range does not grow", "start above 0, with `times` above 1")
        return self


class MetricSection(Section):
    shorthand = "pattern"

    pattern: Pattern = ""
    unit: str = ""
    better: Annotated[Direction, BeforeValidator(lower_case)] = Direction.UNCHANGED

    @model_validator(mode="after")
    def _one_group(self) -> Self:
        if self.pattern and re.compile(self.pattern).groups != 1:
            remedy = "put ( ) around the number alone, and write other groups as (?: )"
            raise mistake(f"`{self.pattern}` must have exactly one group", remedy)
        return self


def _groups(value: Any) -> Any:
    """Read `zip: [a, b]` as one group."""
    is_flat = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return [value] if is_flat and value else value


class CommandCampaign(CampaignSection, CommandSection):
    parameters: dict[str, ParameterSection] = {}
    zip: Annotated[list[list[str]], BeforeValidator(_groups)] = []
    exclude: Many[dict[str, Many[str]]] = []
    sample: Count | None = None
    seed: Whole = 0
    repeats: Count = 1
    metrics: dict[str, MetricSection] = {}
    cores: str = "1"
    gpus: str = "0"
    node_type: str = ""
    results: str = ""
    """A benchmark's own file, which the command writes."""

    @model_validator(mode="after")
    def _one_source_of_metrics(self) -> Self:
        for name, metric in self.metrics.items():
            if bool(metric.pattern) == bool(self.results):
                remedy = "give each metric a `pattern`, or else the campaign `results`"
                raise mistake(f"`{name}` must come from one place", remedy, "metrics")
        if self.results and "benchmark" in self.parameters:
            raise mistake("`results` sets `benchmark` itself", "rename yours", "parameters")
        return self
