"""The campaign that `init` is working out, and a way to try it as a run would."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from orchestrator.campaign.campaign import Campaign
from orchestrator.dispatch.local_executor import LocalExecutor
from orchestrator.engine.prepare import prepare_new
from orchestrator.engine.unstored import UnstoredRun
from orchestrator.kinds.sweep.plan import SweepPlan
from orchestrator.model.terminal import say
from orchestrator.stages.build.building import Building, VariantBuild
from orchestrator.stages.test.baseline import establish
from orchestrator.stages.test.plan import Subject
from orchestrator.stages.test.reference import Reference
from workers.build.families import Language
from workers.process.attempt import Workplace

TEST_SECONDS = 20


@dataclass
class Draft:
    program: dict[str, Any]
    tests: str | dict[str, Any]
    """A runner, or the keys of the one test."""
    baseline: str
    languages: set[Language] = field(default_factory=set)
    objects: int = 0


@dataclass(frozen=True)
class Rehearsal:
    subject: Subject
    building: Building
    run: UnstoredRun
    workplace: Workplace

    def build(self) -> VariantBuild:
        return self.building.build([self.subject.baseline])[0]

    def references(self) -> list[Reference]:
        """Run its tests under the baseline. Raise InputError if it passes none."""
        return establish(self.run, self.subject, self.building)


@dataclass
class Checkout:
    """The tree that a campaign is wanted for. What is built of it here, a run finds cached."""

    folder: Path
    file: Path
    home: Path
    remarks: list[str] = field(default_factory=list)

    def remark(self, text: str, log: str = "") -> None:
        """Tell the user now, and in the campaign's comments."""
        self.remarks.append(text)
        say("\n    ".join([text, *log.strip().splitlines()[-12:]]))

    @contextlib.contextmanager
    def rehearsal(self, draft: Draft, **more: object) -> Iterator[Rehearsal]:
        place = {"directory": str(self.folder)}
        tests = draft.tests if isinstance(draft.tests, str) else {"main": place | draft.tests}
        keys = {
            "kind": "sweep",
            "program": place | draft.program,
            "tests": tests,
            "timeout": TEST_SECONDS,
            "baseline": draft.baseline,
            "variants": [f"{draft.baseline} -g"],
        }
        campaign = Campaign(self.file, text=json.dumps(keys | more, ensure_ascii=False))
        prepared = prepare_new(campaign, self.home)
        subject = cast(SweepPlan, prepared.plan).subject
        with contextlib.closing(LocalExecutor()) as executor:
            run = UnstoredRun(executor, prepared.workplace)
            yield Rehearsal(subject, subject.building(run), run, prepared.workplace)
