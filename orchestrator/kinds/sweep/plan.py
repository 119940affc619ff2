"""From a `sweep` campaign's text to the plan that a run stores."""

from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.kinds.sweep.section import SweepCampaign
from orchestrator.stages.build.variants import Variant, VariantReader
from orchestrator.stages.test.plan import Subject, read_subject
from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.process.timing import Policy
from workers.variability.search.inquiry import Inquiry


@dataclass(frozen=True)
class SweepPlan:
    subject: Subject
    variants: tuple[Variant, ...]
    timing: Policy | None
    inquiry: Inquiry | None
    is_covering: bool = False
    """Whether its variants are a sample, each of many flags."""


def make_plan(section: SweepCampaign, campaign: Campaign, attempt: Attempt) -> SweepPlan:
    reader = VariantReader(campaign, section.toolchains, attempt)
    baseline = reader.one(section.baseline, campaign.place("baseline"))
    variants = [each for each in reader.many(section.variants, "variants") if each != baseline]
    subject = read_subject(section, campaign, reader, attempt)
    if any(each.leader for each in subject.tests):  # the baseline too has to agree with itself
        variants = variants or [baseline]
    if not variants:
        problem = "there is no variant but the baseline"
        raise InputError(problem, "list some to compare with it", campaign.place("variants"))
    inquiry = section.bisect.inquiry if section.bisect else None
    return SweepPlan(
        subject,
        tuple(variants),
        section.timing.policy,
        inquiry,
        any(each.cover for each in section.variants),
    )
