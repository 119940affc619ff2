"""The campaign file of kind `predict`."""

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
    exact_number,
    mistake,
)
from orchestrator.stages.build.section import ProgramSection, ToolchainSection
from orchestrator.stages.calibration.section import PlatformKeys, Ranks


def _number(given: Any) -> float:
    text = str(given).strip()
    return float(exact_number(text[:-1]) / 100 if text.endswith("%") else exact_number(text))


Number = Annotated[float, BeforeValidator(_number)]
"""An unknown's value. A share may be written as `25%`."""


def _or_plain(platforms: Any) -> Any:
    """`here:` with nothing after it is this machine."""
    is_mapping = isinstance(platforms, dict)
    return {name: keys or {} for name, keys in platforms.items()} if is_mapping else platforms


class PlatformSection(PlatformKeys):
    ranks: Many[Ranks] = []
    """In place of the campaign's."""
    calibration_ranks: Many[Ranks] = []
    calibration: str = ""


class ProfileSection(Section):
    shorthand = "arguments"

    arguments: Words = ""
    ranks: Ranks = 2


class SourceKeys(Section):
    """What `sweepyard predict` takes from a campaign file of any kind."""

    program: ProgramSection
    clang: str = "clang"
    compiler: str = "cc -O2"
    toolchains: dict[str, ToolchainSection] = {}
    environment: dict[str, str] = {}
    unknowns: dict[str, Number] = {}


class OtherCampaign(SourceKeys):
    ignores_other_keys = True


class PredictCampaign(CampaignSection, SourceKeys):
    arguments: Words = ""
    sizes: Many[str] = []
    ranks: Many[Ranks] = []
    platforms: Annotated[dict[str, PlatformSection], BeforeValidator(_or_plain)] = {
        "here": PlatformSection()
    }
    profile: ProfileSection | None = None
    tolerance: Size = 0.25
    repeats: Count = 3
    timeout: Duration = 3600.0

    @model_validator(mode="after")
    def _has_points(self) -> Self:
        if not self.platforms:
            raise mistake("there is no platform", "name one, or leave the key out", "platforms")
        if not (self.ranks or all(each.ranks for each in self.platforms.values())):
            raise mistake("`ranks` is missing", "add it, such as `ranks: [1, 2, 4]`")
        if bool(self.sizes) != ("${size}" in self.arguments):
            raise mistake(
                "`sizes` and `${size}` go together",
                "write `arguments: ${size} 100` and `sizes: [64, 128]`",
                "arguments",
            )
        return self
