"""The campaign file of kind `divergence`."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from orchestrator.campaign.campaign import CampaignSection
from orchestrator.campaign.fields import Many, Words, lower_case
from workers.divergence.analysis.transfer import Mode


def _shape_text(value: Any) -> Any:
    """Turn `[16, 16]` into `16,16`."""
    return ",".join(map(str, value)) if isinstance(value, list) else value


ShapeText = Annotated[str, BeforeValidator(_shape_text, json_schema_input_type=str | list[int])]


class DivergenceCampaign(CampaignSection):
    sources: Many[str] = []
    compile_commands: str = ""
    flags: Words = ""
    arch: str = ""
    mode: Annotated[Mode, BeforeValidator(lower_case)] = Mode.SOUND
    block: ShapeText = ""
    blocks: dict[str, ShapeText] = {}
