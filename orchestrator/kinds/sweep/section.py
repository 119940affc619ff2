"""The campaign file of kind `sweep`."""

from orchestrator.campaign.fields import Many
from orchestrator.stages.blame.section import OptionalInquiry
from orchestrator.stages.build.section import VariantsSection
from orchestrator.stages.test.section import ProgramCampaign


class SweepCampaign(ProgramCampaign):
    variants: Many[VariantsSection] = []
    bisect: OptionalInquiry = None
