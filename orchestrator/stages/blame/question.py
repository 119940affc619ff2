"""The campaign of a kind that asks about one variant. A sweep's file will do for it."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.fields import suggest
from orchestrator.plugin.contract import Forecast, Run
from orchestrator.stages.blame.descent import Descent
from orchestrator.stages.build.variants import Variant, VariantReader
from orchestrator.stages.test.baseline import establish
from orchestrator.stages.test.plan import Subject, read_subject
from orchestrator.stages.test.reference import BASELINE_RUNS
from orchestrator.stages.test.section import ProgramCampaign
from workers.errors import InputError
from workers.process.attempt import Attempt


class VariantCampaign(ProgramCampaign):
    variant: str
    test: str = ""
    variants: Any = None
    bisect: Any = None
    """These two are a sweep's, and are not read."""


@dataclass(frozen=True)
class Question:
    subject: Subject
    variant: Variant

    @property
    def forecast(self) -> Forecast:
        remark = "The probes follow from their own answers."
        return Forecast(
            BASELINE_RUNS + 1, 2 * (self.subject.objects or 0), self.subject.needs, remark
        )

    def descents(self, run: Run) -> Iterator[Descent]:
        """Yield a bisection for each test that the baseline passes."""
        subject = self.subject
        building = subject.building(run)
        if not subject.suite:  # a project's own tests have yet to say what needs building
            run.stage("build", lambda: building.build([subject.baseline, self.variant]))
        references = run.stage("baseline", lambda: establish(run, subject, building))
        (variant,) = run.stage("build", lambda: building.build([self.variant]))
        if subject.suite:
            references = [each for each in references if each.programs] or references
            references.sort(key=lambda each: each.observation.exit.seconds)
        return (Descent(run, reference, variant) for reference in references)


def read_question(section: VariantCampaign, campaign: Campaign, attempt: Attempt) -> Question:
    reader = VariantReader(campaign, section.toolchains, attempt)
    variant = reader.one(section.variant, campaign.place("variant"))
    subject = read_subject(section, campaign, reader, attempt)
    return Question(only_test(subject, section.test, campaign), variant)


def only_test(subject: Subject, name: str, campaign: Campaign) -> Subject:
    """Keep the test of this name, if one is given. It is then held to its own baseline."""
    known = {each.title or each.name for each in subject.tests}
    if name and not subject.suite and name not in known:
        raise InputError(f"there is no test `{name}`", suggest(name, known), campaign.place("test"))
    return on_its_own(subject).with_only(name) if name else on_its_own(subject)


def on_its_own(subject: Subject) -> Subject:
    tests = tuple(dataclasses.replace(each, leader="") for each in subject.tests)
    return dataclasses.replace(subject, tests=tests)
