"""From a campaign's `program`, `tests` and `baseline` to what a run stores of them."""

import dataclasses
import itertools
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.fields import suggest
from orchestrator.campaign.inputs import (
    CommandSection,
    InputFinder,
    check_environment,
    checked_template,
)
from orchestrator.model.trial import Needs
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.building import Building
from orchestrator.stages.build.program import folder_of, read_program
from orchestrator.stages.build.variants import Variant, VariantReader
from orchestrator.stages.test.definition import TestPlan
from orchestrator.stages.test.section import ProgramCampaign, TestSection
from orchestrator.stages.test.suite import Selection, Suite
from workers.build.program import Program
from workers.build.recipe import Role, load_recipe
from workers.build.suites.listing import is_listed
from workers.build.toolchain import PROBE_SECONDS, Toolchain, search_path, setup_environment
from workers.errors import InputError
from workers.graphs import reachable
from workers.process import template
from workers.process.attempt import Attempt
from workers.variability.compare import Rules
from workers.variability.judge import Judge
from workers.variability.launch import Test

_SIDES = ("baseline", "variant")


@dataclass(frozen=True)
class Subject:
    """A program with its tests, and the build of it that is trusted."""

    program: Program
    toolchains: dict[str, Toolchain]
    baseline: Variant
    tests: tuple[TestPlan, ...]
    baseline_place: str
    objects: int | None
    """Per variant. The user's own build does not say until it has been watched."""
    suite: Suite | None = None
    """The project's own tests, in place of `tests`."""
    rounding_budget: float = 0.0
    """Seconds of tests' runs that may go to judging differences which no tolerance asks about."""

    def building(self, run: Run) -> Building:
        return Building(run, self.program, self.toolchains, self.most_needed)

    @property
    def most_needed(self) -> Needs:
        if self.suite:
            return Needs(node_type=self.suite.node_type)
        needs = [test.needs for test in self.tests]
        return Needs(max(n.cores for n in needs), max(n.gpus for n in needs), needs[0].node_type)

    @property
    def needs(self) -> dict[Needs, str]:
        elsewhere = (each.node_type for each in self.toolchains.values() if each.node_type)
        needs = {Needs(node_type=node_type): self.baseline_place for node_type in elsewhere}
        if self.suite:
            needs[self.most_needed] = self.suite.place
        return needs | {test.needs: test.place for test in reversed(self.tests)}

    def with_only(self, test: str) -> "Subject":
        suite = self.suite and dataclasses.replace(self.suite, only=test)
        named = [each.name for each in self.tests if test in (each.name, each.title)]
        leaders = {each.name: each.leader for each in self.tests}
        wanted = reachable(named, lambda name: filter(None, [leaders[name]]))
        tests = tuple(each for each in self.tests if each.name in wanted)
        return dataclasses.replace(self, tests=tests, suite=suite)


def read_subject(
    section: ProgramCampaign, campaign: Campaign, reader: VariantReader, attempt: Attempt
) -> Subject:
    """Read the program and tests. `reader` has already read the other variants."""
    if not section.tests:
        remedy = "add one, such as `small: ${exe} 64`"
        raise InputError("there is no test", remedy, campaign.place("tests"))
    check_environment(section, campaign, ())
    baseline = reader.one(section.baseline, campaign.place("baseline"))
    written = {} if isinstance(section.tests, str) else section.tests
    runner = section.tests.strip() if isinstance(section.tests, str) else None
    has_ranks = any(test.ranks for test in written.values())
    program = read_program(section.program, campaign, has_ranks, attempt, section.protect, runner)
    objects = None
    if program.own_build:
        with campaign.at("program", "build"):
            _check_tool(program.own_build.command, reader, attempt)
        with campaign.at("tests"):
            is_listed(runner or "")  # it refuses one that would be misread
            _check_tool(runner or "", reader, attempt)
    else:
        objects = len(load_recipe(program.listed, attempt.artifacts).having(Role.OBJECT))
        _check_languages(reader, program, attempt)
    tests = _TestReader(section, campaign, program, reader.toolchains, attempt)
    return Subject(
        program=program,
        toolchains=reader.toolchains,
        baseline=baseline,
        tests=tests.read_all(written),
        baseline_place=campaign.place("baseline"),
        objects=objects,
        rounding_budget=section.rounding.budget * section.rounding.enabled,
        suite=tests.suite(runner) if runner else None,
    )


def _check_tool(command: str, reader: VariantReader, attempt: Attempt) -> None:
    if not (tool := re.match(r"\s*([a-z][\w.+-]*)(?:\s|$)", command)):
        return
    for toolchain in reader.toolchains.values():
        environment = setup_environment(toolchain.setup, attempt)
        asked = [*template.SHELL, 'type "$1"', "sweepyard", tool[1]]
        known = attempt.run(asked, timeout=PROBE_SECONDS, environment=environment, record=False)
        if not known.exit.ok:
            raise InputError(f"there is no program `{tool[1]}`", "check its name, or install it")


def _check_languages(reader: VariantReader, program: Program, attempt: Attempt) -> None:
    steps = load_recipe(program.listed, attempt.artifacts).steps
    languages = {step.language for step in steps if step.role != Role.GIVEN and not step.compiler}
    for name, toolchain in reader.toolchains.items():
        try:
            for language in sorted(languages):
                toolchain.compiler(language)
        except InputError as error:
            raise error.at(reader.places[name]) from None


@dataclass(frozen=True)
class _TestReader:
    section: ProgramCampaign
    campaign: Campaign
    program: Program
    toolchains: dict[str, Toolchain]
    attempt: Attempt

    def read_all(self, sections: Mapping[str, TestSection]) -> tuple[TestPlan, ...]:
        plans = {name: list(self._decompositions(name, each)) for name, each in sections.items()}
        for name, other in ((name, each.agrees_with) for name, each in sections.items()):
            if other and (other not in sections or sections[other].agrees_with):
                problem = f"`{other}` is no test that stands by itself"
                remedy = suggest(other, [n for n, each in sections.items() if not each.agrees_with])
                raise InputError(problem, remedy, self.campaign.place("tests", name, "agrees_with"))
            leader = plans[other or name][0].name
            plans[name] = [
                dataclasses.replace(p, leader=leader * (p.name != leader)) for p in plans[name]
            ]
        return tuple(plan for own in plans.values() for plan in own)

    def _decompositions(self, name: str, section: TestSection) -> Iterator[TestPlan]:
        ranks: list[int | None] = [*dict.fromkeys(section.ranks)] or [None]
        threads: list[int | None] = [*dict.fromkeys(section.threads)] or [None]
        for rank_count, thread_count in itertools.product(ranks, threads):
            plan = self._read(name, section, rank_count, thread_count)
            chosen = [("ranks", rank_count, ranks), ("threads", thread_count, threads)]
            if counts := {key: count for key, count, all_of in chosen if count and len(all_of) > 1}:
                full_name = f"{name} ({', '.join(f'{key} {n}' for key, n in counts.items())})"
                plan = dataclasses.replace(plan, name=full_name, title=name, counts=counts)
            yield plan

    def _read(
        self, name: str, section: TestSection, ranks: int | None, threads: int | None
    ) -> TestPlan:
        keys = ("tests", name)
        named = {"exe": self.program.executables[0]}
        if self.program.own_build:
            named = {each: each for each in self.program.executables} | named
        with self.campaign.at(*keys, "command"):
            command = checked_template(section.command, named)
            if not command.names:
                raise InputError("this test never runs the program", "write `${exe}` for it")
        typed = [name for name in section.types if name not in section.files]
        section = section.model_copy(update={"files": [*section.files, *typed]})
        files = InputFinder(self.campaign, keys, {}, self.attempt).files(section, command)
        test = Test(
            command=command,
            files=files,
            executables={each: named[each] for each in command.names},
            threads=threads,
            launcher=self._launcher(ranks, keys) if ranks and section.nodes == 1 else (),
            spanning_ranks=ranks if section.nodes > 1 else None,
            ranks=ranks,
        )
        on_a_node = math.ceil((ranks or 1) / section.nodes)
        cores = section.cores or on_a_node * (threads or self._default_threads)
        folder = (self.campaign.folder / os.path.expanduser(section.directory)).resolve()
        tree = folder_of(self.section.program, self.campaign)
        around = [each for each in (tree, self.campaign.folder) if folder.is_relative_to(each)]
        return TestPlan(
            name=name,
            test=test,
            rules=self._rules(section, keys),
            needs=Needs(cores, section.gpus or 0, self.section.node_type, nodes=section.nodes),
            timeout=section.timeout
            if "timeout" in section.model_fields_set
            else self.section.timeout,
            place=self.campaign.place(*keys),
            folder=str(folder),
            top=os.path.commonpath([folder, *around]),
        )

    def suite(self, runner: str) -> Suite:
        section = self.section
        return Suite(
            runner=runner,
            selection=Selection(**section.select.model_dump()),
            rules=self._rules(TestSection(command=runner), ("tests", runner)),
            timeout=section.timeout,
            node_type=section.node_type,
            timed=section.timing.tests,
            place=self.campaign.place("tests"),
        )

    @property
    def _default_threads(self) -> int:
        exported = re.match(r"[1-9]\d*", self.section.environment.get("OMP_NUM_THREADS", ""))
        return int(exported[0]) if exported else 1

    def _launcher(self, ranks: int, keys: tuple[str, str]) -> tuple[str, ...]:
        with self.campaign.at("launcher"):
            launcher = checked_template(self.section.launcher, ["ranks"])
            if launcher.script:
                raise InputError("the launcher is not a plain command", "put it in a script")
        words = launcher.arguments({"ranks": str(ranks)})
        for toolchain in self.toolchains.values():
            if not shutil.which(words[0], path=search_path(toolchain.setup, self.attempt)):
                problem = f"`ranks` needs `{words[0]}`, which is not on PATH"
                place = self.campaign.place(*keys, "ranks")
                raise InputError(problem, "install MPI, or set `launcher:`", place)
        return words

    def _rules(self, section: TestSection, keys: tuple[str, str]) -> Rules:
        compilers = (
            each for chain in self.toolchains.values() for each in chain.compilers.values()
        )
        banners = tuple(sorted({banner for each in compilers for banner in each.banners}))
        if section.compare:
            return Rules(judge=self._judge(section, keys), banners=banners)
        given = section.tolerance or self.section.tolerance
        tolerance, by_rounding = (given.limits, given.rounding) if given else (None, False)
        ignore = (*self.section.ignore, *section.ignore)
        return Rules(
            tolerance, ignore, None, banners, self.section.types | section.types, by_rounding
        )

    def _judge(self, section: TestSection, keys: tuple[str, str]) -> Judge:
        text = section.compare.strip()
        if not template.names_in(text):
            text += " ${baseline} ${variant}"
        with self.campaign.at(*keys, "compare"):
            command = checked_template(text, _SIDES)
        own = CommandSection.model_construct(
            command=text, inputs=section.inputs, directory=section.directory
        )
        files = InputFinder(self.campaign, keys, {}, self.attempt).files(own, command, "compare")
        return Judge(command, dataclasses.replace(files, outputs=()), section.timeout)
