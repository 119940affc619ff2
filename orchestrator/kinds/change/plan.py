"""From a sweep's file and two commits to the program as each of them has it."""

import copy
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.fields import Many
from orchestrator.stages.blame.question import only_test
from orchestrator.stages.build.program import folder_of, read_program
from orchestrator.stages.build.section import VariantsSection
from orchestrator.stages.build.variants import Variant, VariantReader
from orchestrator.stages.test.plan import Subject, read_subject
from orchestrator.stages.test.section import ProgramCampaign
from workers.build.copy import in_copy
from workers.build.program import Program
from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.process.timing import Policy
from workers.repository import Repository, fetched


class CommitsCampaign(ProgramCampaign):
    base: str
    head: str = ""
    """By default, the working tree."""
    variant: str = ""
    test: str = ""
    functions: bool = True
    variants: Many[VariantsSection] = []
    bisect: Any = None
    """A sweep's, and not read."""


@dataclass(frozen=True)
class CommitsPlan:
    subject: Subject
    """As the merge base has it. Both programs get its tests and inputs."""
    program: Program
    variants: tuple[Variant, ...]
    timing: Policy | None
    finds_functions: bool
    before: str
    after: str


def make_plan(section: CommitsCampaign, campaign: Campaign, attempt: Attempt) -> CommitsPlan:
    if section.program.compile_commands:
        problem = "a compilation database is of one checkout only"
        raise InputError(problem, "give `build` or `sources`", campaign.place("program"))
    if section.repository:  # its paths start at the top, but the commits are the user's own
        campaign.folder = Repository.around(campaign.folder, attempt).folder
    own = Repository.around(folder_of(section.program, campaign), attempt)
    with campaign.at("head"):
        head = own.commit_of(section.head or "HEAD")
    with campaign.at("base"):
        base = own.merge_base(own.commit_of(section.base), head)
    if section.head and base == head:
        problem = f"`{section.base}` already holds `{section.head}`, so there is nothing to compare"
        raise InputError(problem, "name the target branch first")
    reader = VariantReader(campaign, section.toolchains, attempt)
    if section.variant or not section.variants:
        variants = [reader.one(section.variant or section.baseline, campaign.place("variant"))]
    else:
        variants = reader.many(section.variants, "variants")

    def program_of(there: CommitsCampaign, file: Campaign) -> Program:
        runner = subject.suite.runner if subject.suite else None
        has_ranks = any(each.test.ranks for each in subject.tests)
        return read_program(there.program, file, has_ranks, attempt, section.protect, runner)

    with fetched(str(own.folder), Path(), attempt, "base", [base]) as repository:
        repository.check_out(base)
        try:
            moved = _moved(section, campaign, own.folder, repository.folder)
            subject = read_subject(*moved, reader, attempt)
        except InputError as error:
            problem = f"at the merge base {base[:12]}, {error.problem}"
            raise InputError(problem, error.remedy, error.place, error.log) from None
    if section.head:
        with fetched(str(own.folder), Path(), attempt, "head", [head]) as repository:
            repository.check_out(head)
            program = program_of(*_moved(section, campaign, own.folder, repository.folder))
    else:
        program = program_of(section, campaign)
    return CommitsPlan(
        subject=only_test(subject, section.test, campaign),
        program=program,
        variants=tuple(dict.fromkeys(variants)),
        timing=section.timing.policy,
        finds_functions=section.functions,
        before=base[:12],
        after=head[:12] if section.head else "the working tree",
    )


def _moved(
    section: CommitsCampaign, campaign: Campaign, top: Path, checkout: Path
) -> tuple[CommitsCampaign, Campaign]:
    """Have every path of the program that leads into the repository lead into the checkout."""

    def there(path: object) -> str:
        return in_copy(os.path.expanduser(str(path)), str(top), checkout)

    file = Path(os.path.realpath(campaign.file))
    if file.is_relative_to(top) and (theirs := Path(there(file))).is_file():
        # With `sources`, the file itself says how the program is built.
        program = Campaign(theirs, campaign.options).validate(CommitsCampaign).program
        section = section.model_copy(update={"program": program})
    program, folder = section.program, folder_of(section.program, campaign)
    sources = [
        there(os.path.normpath(folder / os.path.expanduser(e))) for e in program.sources or ()
    ]
    keys = {
        "directory": there(folder),
        "sources": [os.path.relpath(each, there(folder)) for each in sources] or None,
        "flags": there(program.flags),
        "link": there(program.link),
        "build": program.build and list(map(there, program.build)),
    }
    moved = copy.copy(campaign)
    moved.folder = Path(there(campaign.folder))
    return section.model_copy(update={"program": program.model_copy(update=keys)}), moved
