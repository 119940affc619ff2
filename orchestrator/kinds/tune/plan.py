"""The campaign file of kind `tune`, and the plan that a run stores."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.fields import Many, Whole, suggest
from orchestrator.stages.build.variants import VariantReader
from orchestrator.stages.test.plan import Subject, read_subject
from orchestrator.stages.test.section import ProgramCampaign
from orchestrator.stages.tuning.budget import Budget, GivenBudget
from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.process.timing import Policy

_OTHER_COMPILERS = ("gcc", "clang")


class TuneCampaign(ProgramCampaign):
    budget: GivenBudget
    compilers: Many[str] = []
    held_back: Many[str] = []
    seed: Whole = 0


@dataclass(frozen=True)
class TunePlan:
    subject: Subject
    budget: Budget
    toolchains: tuple[str, ...]
    held_back: tuple[str, ...]
    """Tests that the winner has to pass and is timed on, and that the search does not time."""
    policy: Policy
    seed: int


def make_plan(section: TuneCampaign, campaign: Campaign, attempt: Attempt) -> TunePlan:
    if not section.timing.policy:
        raise InputError("tuning needs timing", "remove the key", campaign.place("timing"))
    reader = VariantReader(campaign, section.toolchains, attempt)
    names = [
        reader.one(name, campaign.place("compilers", index)).toolchain
        for index, name in enumerate(section.compilers)
    ]
    subject = read_subject(section, campaign, reader, attempt)
    if not names:
        names = [subject.baseline.toolchain, *_installed_beside(subject, reader, campaign)]
    if not subject.suite:
        known = {each.title or each.name for each in subject.tests}
        check_held_back(section.held_back, known, campaign.place("held_back"))
    for name in (each for each in names if reader.toolchains[each].emulator):
        raise InputError(
            f"`{name}` is emulated, and so cannot be timed", "leave it out", reader.places[name]
        )
    held_back, policy = tuple(section.held_back), section.timing.policy
    return TunePlan(
        subject, section.budget, tuple(dict.fromkeys(names)), held_back, policy, section.seed
    )


def check_held_back(names: Collection[str], tests: set[str], place: str) -> None:
    for name in set(names) - tests:
        raise InputError(f"there is no test `{name}` to hold back", suggest(name, tests), place)
    if tests <= set(names):
        raise InputError("every test is held back", "leave one to tune on", place)


def _installed_beside(subject: Subject, reader: VariantReader, campaign: Campaign) -> list[str]:
    """Add the usual compilers of other families than the baseline's. One may fail to build it."""
    own = subject.toolchains[subject.baseline.toolchain]
    families = {each.family for each in own.compilers.values()}
    others = (name for name in _OTHER_COMPILERS if name not in families and shutil.which(name))
    return [reader.one(name, campaign.place("baseline")).toolchain for name in others]
