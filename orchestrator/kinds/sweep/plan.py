"""From a `sweep` campaign's text to the plan that a run stores."""

import dataclasses
import shutil
from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.inputs import CommandSection, InputFinder, checked_template
from orchestrator.kinds.building.program import read_program
from orchestrator.kinds.building.variants import Variant, VariantReader
from orchestrator.kinds.sweep.section import SweepCampaign, TestSection
from orchestrator.model.trial import Needs
from workers.build.program import Program
from workers.build.recipe import Role, load_recipe
from workers.build.toolchain import Toolchain, search_path
from workers.errors import InputError
from workers.process import snapshot, template
from workers.process.attempt import Attempt
from workers.process.timing import Policy
from workers.variability.compare import Judge, Rules
from workers.variability.errors import Tolerance
from workers.variability.launch import Test

_SIDES = ("baseline", "variant")


@dataclass(frozen=True)
class TestPlan:
    name: str
    test: Test
    rules: Rules
    needs: Needs
    timeout: float | None
    place: str


@dataclass(frozen=True)
class SweepPlan:
    program: Program
    toolchains: dict[str, Toolchain]
    baseline: Variant
    variants: tuple[Variant, ...]
    tests: tuple[TestPlan, ...]
    timing: Policy | None
    baseline_place: str
    objects: int | None
    """Per variant. The user's own build does not say until it has been watched."""
    sources: dict[str, str]
    """Digests by path, for provenance."""


def make_plan(section: SweepCampaign, campaign: Campaign, attempt: Attempt) -> SweepPlan:
    if not section.tests:
        remedy = "add one, such as `small: ${exe} 64`"
        raise InputError("there is no test", remedy, campaign.place("tests"))
    reader = VariantReader(campaign, section.toolchains, attempt)
    baseline = reader.one(section.baseline, campaign.place("baseline"))
    variants = [each for each in reader.many(section.variants, "variants") if each != baseline]
    if not variants:
        problem = "there is no variant but the baseline"
        raise InputError(problem, "list some to compare with it", campaign.place("variants"))

    has_ranks = any(test.ranks for test in section.tests.values())
    program = read_program(section.program, campaign, has_ranks, attempt)
    objects = None
    if program.own_build:
        tree = program.own_build.tree
    else:
        recipe = load_recipe(program.listed, attempt.artifacts)
        tree, objects = recipe.tree, len(recipe.having(Role.OBJECT))
        _check_languages(reader, program, attempt)
    files = snapshot.load_snapshot(tree, attempt.artifacts)

    tests = _TestReader(section, campaign, program, reader.toolchains, attempt)
    timing = section.timing
    return SweepPlan(
        program=program,
        toolchains=reader.toolchains,
        baseline=baseline,
        variants=tuple(variants),
        tests=tuple(tests.read(name, test) for name, test in section.tests.items()),
        timing=Policy(timing.precision, timing.budget) if timing.enabled else None,
        baseline_place=campaign.place("baseline"),
        objects=objects,
        sources={name: entry.digest for name, entry in files.items() if entry.digest},
    )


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
    section: SweepCampaign
    campaign: Campaign
    program: Program
    toolchains: dict[str, Toolchain]
    attempt: Attempt

    def read(self, name: str, section: TestSection) -> TestPlan:
        keys = ("tests", name)
        named = {"exe": self.program.executables[0]}
        if self.program.own_build:
            named = {each: each for each in self.program.executables} | named
        with self.campaign.at(*keys, "command"):
            command = checked_template(section.command, named)
            if not command.names:
                raise InputError("this test never runs the program", "write `${exe}` for it")
        files = InputFinder(self.campaign, keys, {}, self.attempt).files(section, command)
        test = Test(
            command=command,
            files=files,
            executables={each: named[each] for each in command.names},
            threads=section.threads,
            launcher=self._launcher(section.ranks, keys) if section.ranks else (),
        )
        cores = section.cores or (section.ranks or 1) * section.threads
        return TestPlan(
            name=name,
            test=test,
            rules=self._rules(section, keys),
            needs=Needs(cores, section.gpus or 0, self.section.node_type),
            timeout=section.timeout
            if "timeout" in section.model_fields_set
            else self.section.timeout,
            place=self.campaign.place(*keys),
        )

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
        if section.compare:
            return Rules(judge=self._judge(section, keys))
        given = section.tolerance or self.section.tolerance
        tolerance = Tolerance(**given.model_dump()) if given else None
        return Rules(tolerance, (*self.section.ignore, *section.ignore))

    def _judge(self, section: TestSection, keys: tuple[str, str]) -> Judge:
        text = section.compare.strip()
        if not template.names_in(text):
            text += " ${baseline} ${variant}"
        with self.campaign.at(*keys, "compare"):
            command = checked_template(text, _SIDES)
        own = CommandSection.model_construct(command=text, inputs=section.inputs)
        files = InputFinder(self.campaign, keys, {}, self.attempt).files(own, command, "compare")
        return Judge(command, dataclasses.replace(files, outputs=()), section.timeout)
