"""The campaign file of kind `sweep`."""

from orchestrator.campaign.fields import Many
from orchestrator.kinds.blame.section import OptionalInquiry
from orchestrator.kinds.building.section import VariantsSection
from orchestrator.kinds.testing.section import ProgramCampaign


class SweepCampaign(ProgramCampaign):
    variants: Many[VariantsSection]
    bisect: OptionalInquiry = None
