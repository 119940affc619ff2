"""Builds a campaign's `program` in a run that is not stored, for `sweepyard pointsto`."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.kinds.pointsto.plan import variant_for_ir
from orchestrator.kinds.pointsto.section import BuildKeys
from orchestrator.model.trial import Needs
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.building import Building
from orchestrator.stages.build.program import read_program
from orchestrator.stages.build.variants import VariantReader
from workers.build.builder import Builder
from workers.build.elf import symbols
from workers.build.recipe import Role
from workers.errors import InputError
from workers.pointsto.front.options import Options
from workers.pointsto.program import Program
from workers.pointsto.trials import Executable, read_executable
from workers.process.attempt import Workplace, local_attempt
from workers.process.environment import inherited

_DUPLICATE = re.compile(r"(multiple definition of|duplicate symbol:) \W?main\b")
"""As the GNU linkers and lld say it. They name objects, or headers, and not sources."""


def read_described(
    file: Path,
    options: Options,
    flags: str,
    clang: str,
    home: Path,
    run_in: Callable[[Workplace], Run],
) -> Program:
    """Build and read the `program` of a campaign of any kind, or a compilation database."""
    as_database = json.dumps({"program": {"compile_commands": file.name}})
    campaign = Campaign(file, text=as_database if file.suffix.lower() == ".json" else "")
    keys = campaign.validate(BuildKeys)
    workplace = Workplace(home, {**inherited(os.environ), **keys.environment})
    with local_attempt(workplace) as attempt:
        program = read_program(keys.program, campaign, False, attempt)
        if len(program.executables) > 1:
            remedy = "name one, or use a campaign of kind `pointsto`"
            raise InputError("there are several executables", remedy, campaign.place("program"))
        reader = VariantReader(campaign, keys.toolchains, attempt)
        place = "--clang" if clang else campaign.place("compiler")
        variant, _ = variant_for_ir(f"{clang or keys.compiler} {flags}", reader, place)
        building = Building(run_in(workplace), program, reader.toolchains, Needs())
        (build,) = building.build([variant])
        if not build.built:
            if build.build and program.listed and _DUPLICATE.search(build.log):
                _refuse_several_mains(Builder(build.build, attempt), file)
            problem = f"the program does not build: {build.failure}"
            raise InputError(problem, "correct it", str(file), build.log)
        return read_executable(Executable(build.built, program.executables[0]), options, attempt)


def _refuse_several_mains(builder: Builder, file: Path) -> None:
    names = sorted(
        builder.recipe.steps[index].name
        for index in builder.needed(Role.OBJECT)
        if "main" in symbols(builder.cache.files.path(builder.product(index)))[0]
    )
    if len(names) > 1:
        problem = f"{len(names)} files define `main`: {', '.join(names)}"
        remedy = "list all but one under `exclude`, in the `program` of a campaign file"
        raise InputError(problem, remedy, str(file))
