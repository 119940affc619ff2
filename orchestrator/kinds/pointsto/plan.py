"""Checks a `pointsto` campaign, and freezes its programs."""

import itertools
import os
import shlex
from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.document import Key
from orchestrator.campaign.inputs import check_environment
from orchestrator.kinds.pointsto.section import PointstoCampaign
from orchestrator.model.trial import Needs
from orchestrator.stages.build.program import read_program
from orchestrator.stages.build.variants import Variant, VariantReader
from workers.build.families import Language
from workers.build.program import Program
from workers.build.recipe import Role, load_recipe
from workers.build.toolchain import Toolchain
from workers.errors import InputError
from workers.llvm.flags import FOR_ANALYSIS
from workers.llvm.library import library_of
from workers.pointsto.constraint_reader import is_constraint_file
from workers.pointsto.front.compiling import is_source
from workers.pointsto.front.models import models_in
from workers.pointsto.front.options import Options
from workers.pointsto.solvers import checked_name
from workers.pointsto.trials import Given
from workers.process.attempt import Attempt
from workers.process.folder import matches


@dataclass(frozen=True)
class Entrant:
    solver: str
    threads: int
    needs: Needs

    @property
    def name(self) -> str:
        return f"{self.solver}, {self.threads} threads" if self.threads > 1 else self.solver


@dataclass(frozen=True)
class PointstoPlan:
    programs: dict[str, Program]
    """By name, which for `program` is empty."""
    objects: int
    """Of those whose sources are listed."""
    variant: Variant | None
    toolchains: dict[str, Toolchain]
    inputs: list[Given]
    options: list[Options]
    entrants: list[Entrant]
    repeats: int
    check: bool
    solvers_place: str


class _OneOfPrograms(Campaign):
    """The campaign as if one of its `programs` were its `program`, for the lines of errors."""

    def __init__(self, campaign: Campaign, name: str) -> None:
        super().__init__(campaign.file, campaign.options, campaign.text)
        self.folder = campaign.folder
        self._name = name

    def place(self, *keys: Key) -> str:
        return super().place("programs", self._name, *keys[1:])


def make_plan(section: PointstoCampaign, campaign: Campaign, attempt: Attempt) -> PointstoPlan:
    check_environment(section, campaign, ())
    with campaign.at("solvers"):
        entrants = _entrants(section)
    with campaign.at("models"):
        models = models_in(campaign.folder / section.models) if section.models else ""
    choices = itertools.product(section.fields, section.strict_calls, section.escape)
    options = [Options(*each, names=False, models=models) for each in dict.fromkeys(choices)]

    programs = {
        name: read_program(each, _OneOfPrograms(campaign, name), False, attempt)
        for name, each in section.programs.items()
    }
    if section.program:
        programs[""] = read_program(section.program, campaign, False, attempt)
    reader = VariantReader(campaign, section.toolchains, attempt)
    variant, clang = None, ""
    if programs or "compiler" in section.model_fields_set:
        variant, clang = variant_for_ir(section.compiler, reader, campaign.place("compiler"))
    inputs: dict[Given, None] = {}
    for index, pattern in enumerate(section.inputs):
        with campaign.at("inputs", index):
            inputs |= dict.fromkeys(_given(pattern, clang, campaign, attempt))
    recipes = (load_recipe(p.listed, attempt.artifacts) for p in programs.values() if p.listed)
    return PointstoPlan(
        programs=programs,
        objects=sum(len(recipe.having(Role.OBJECT)) for recipe in recipes),
        variant=variant,
        toolchains=reader.toolchains,
        inputs=list(inputs),
        options=options,
        entrants=entrants,
        repeats=section.repeats,
        check=section.check,
        solvers_place=campaign.place("solvers"),
    )


def variant_for_ir(compiler: str, reader: VariantReader, place: str) -> tuple[Variant, str]:
    """Return the variant that embeds IR in the program, and the path of its clang."""
    variant = reader.one(f"{compiler} {shlex.join(FOR_ANALYSIS)}", place)
    try:
        clang = reader.toolchains[variant.toolchain].compiler(Language.C).path
        library_of(clang)
    except InputError as error:
        raise error.at(place) from None
    return variant, clang


def _entrants(section: PointstoCampaign) -> list[Entrant]:
    """List the solvers to run. Each is timed, and so holds its node."""
    return [
        Entrant(name, threads, Needs(threads, int(name.startswith("gpu")), section.node_type, True))
        for name in dict.fromkeys(map(checked_name, section.solvers))
        for threads in (dict.fromkeys(section.threads) if name == "cpu" else [1])
    ]


def _given(pattern: str, clang: str, campaign: Campaign, attempt: Attempt) -> list[Given]:
    folder = campaign.folder
    files = [folder / name for name in matches(pattern, folder) if (folder / name).is_file()]
    if not files:
        raise InputError(
            f"no file matches `{pattern}` in {folder}", "paths are relative to the campaign file"
        )
    for file in filter(is_source, files):
        raise InputError(f"{file.name} is a source", "that goes under `program:`, as `sources`")
    return [
        Given(
            digest=attempt.artifacts.keep_original(file),
            name=os.path.relpath(file, folder),
            clang=clang,
            is_constraints=is_constraint_file(file),
        )
        for file in files
    ]
