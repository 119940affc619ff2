"""From a `sparse` campaign's text to the plan that a run stores."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.kinds.sparse.section import (
    KERNEL_NAMES,
    LISTS,
    MatrixSection,
    OwnKernelSection,
    SparseCampaign,
)
from orchestrator.stages.build.variants import Variant, VariantReader
from orchestrator.stages.tuning.budget import Budget
from workers.build.arguments import absolute
from workers.build.families import Language, language_of
from workers.build.program import Program
from workers.build.toolchain import Toolchain
from workers.errors import InputError
from workers.process import template
from workers.process.attempt import Attempt
from workers.process.folder import matches
from workers.process.timing import Policy
from workers.sparse.generate import Family, Generated
from workers.sparse.problem import OwnTask
from workers.sparse.programs import built_in_program, kernel_program
from workers.sparse.reading.files import matrix_name, read_matrix
from workers.sparse.stored import StoredMatrix, keep_entries
from workers.sparse.suite import CEILING, SUITE, BuiltIn, Layout, Pattern, conversion_for
from workers.sparse.tasks import DISTURBANCE, Task

DEFAULT_MATRICES = (Generated(Family.GRID2D, 4096), Generated(Family.POWER_LAW, 1000))

_RELATIVE = "paths are relative to the campaign file"
_OPENMP = re.compile(r"-[fq]?openmp(=.*)?|-mp")


@dataclass(frozen=True)
class Kernel:
    """One C file. A kernel of the suite may have two under one name: on lists, and restructured."""

    name: str
    task: Task | OwnTask
    program: Program
    layouts: tuple[Layout, ...]
    patterns: tuple[Pattern, ...]
    threads: int
    tolerance: float = DISTURBANCE
    ranked: bool = True
    version_of: str = ""


@dataclass(frozen=True)
class MatrixPlan:
    name: str
    stored: StoredMatrix | None = None
    generated: Generated | None = None


@dataclass(frozen=True)
class SparsePlan:
    variants: tuple[Variant, ...]
    """The baseline is the first."""
    toolchains: dict[str, Toolchain]
    kernels: tuple[Kernel, ...]
    matrices: tuple[MatrixPlan, ...]
    seed: int
    timeout: float
    timing: Policy | None
    node_type: str
    needs_place: str
    budget: Budget | None = None
    """For a search, whose winner joins the variants."""


def make_plan(section: SparseCampaign, campaign: Campaign, attempt: Attempt) -> SparsePlan:
    reader = VariantReader(campaign, section.toolchains, attempt)
    named = [reader.one(section.baseline, campaign.place("baseline"))] if section.baseline else []
    variants = tuple(dict.fromkeys([*named, *reader.many(section.variants, "variants")]))
    if not variants:
        remedy = "list some, such as `variants: [gcc -O2, clang -O2]`"
        raise InputError("there is no variant", remedy, campaign.place("variants"))
    for name, toolchain in reader.toolchains.items():
        with campaign.at("toolchains", name):
            toolchain.compiler(Language.C)

    kernels = [
        *_built_in_kernels(section, attempt),
        *(_own_kernel(name, section, campaign, attempt) for name in section.own_kernels),
    ]
    if not kernels:
        problem = "no kernel is left in these layouts"
        raise InputError(problem, "list more of either", campaign.place("kernels"))
    return SparsePlan(
        variants=variants,
        toolchains=reader.toolchains,
        kernels=tuple(kernels),
        matrices=_matrices(section, campaign, attempt),
        seed=section.seed,
        timeout=section.timeout,
        timing=section.timing.policy,
        node_type=section.node_type,
        needs_place=campaign.place("node_type" if section.node_type else "threads"),
        budget=section.budget,
    )


def _layouts(on_lists: bool, section: SparseCampaign) -> tuple[Layout, ...]:
    return tuple(each for each in Layout if each in section.layouts and each.is_list == on_lists)


def _threads(flags: list[str], section: SparseCampaign) -> int:
    return section.threads if any(map(_OPENMP.fullmatch, flags)) else 1


def _built_in_kernels(section: SparseCampaign, attempt: Attempt) -> Iterator[Kernel]:
    def kernel_of(each: BuiltIn, ranked: bool) -> Kernel:
        program = built_in_program(each, attempt.artifacts)
        layouts, threads = _layouts(each.on_lists, section), _threads(each.flags.split(), section)
        return Kernel(each.name, each.task, program, layouts, each.patterns, threads, ranked=ranked)

    names = {*section.kernels, *(own.version_of for own in section.own_kernels.values())}
    chosen = [each for each in SUITE if each.name in names and _layouts(each.on_lists, section)]
    yield from (kernel_of(each, ranked=each.name != CEILING) for each in chosen)
    if Layout.COMPRESSED in section.layouts:
        conversions = dict.fromkeys(conversion_for(each.task) for each in chosen if each.on_lists)
        yield from (kernel_of(each, ranked=False) for each in conversions)


def _own_kernel(name: str, section: SparseCampaign, campaign: Campaign, attempt: Attempt) -> Kernel:
    own, keys = section.own_kernels[name], ("own_kernels", name)
    with campaign.at(*keys):
        if name.lower() in (*KERNEL_NAMES, *Task):
            raise InputError(f"the suite has a kernel called {name}", "give yours another name")
        if not (layouts := _layouts(own.layout == LISTS, section)):
            raise InputError(f"`layouts` has none for a kernel on {own.layout}", "add one")
    with campaign.at(*keys, "source"):
        source = _file(own.source, campaign)
        if language_of(source.name) != Language.C:
            raise InputError(f"`{own.source}` is not a C file", "name one that ends in .c")
    with campaign.at(*keys, "flags"):
        flags = template.split(own.flags)
        program = kernel_program(source, flags, campaign.folder, attempt.artifacts)
    return Kernel(
        name=name,
        task=own.version_of
        or _own_task(own, campaign.place(*keys, "reference"), campaign, attempt),
        program=program,
        layouts=layouts,
        patterns=tuple(own.patterns),
        threads=_threads(flags, section),
        tolerance=own.tolerance,
        version_of=str(own.version_of or ""),
    )


def _own_task(own: OwnKernelSection, place: str, campaign: Campaign, attempt: Attempt) -> OwnTask:
    try:
        script = _file(own.reference, campaign)
        code = compile(script.read_bytes(), script.name, "exec")
    except InputError as error:
        raise error.at(place) from None
    except (SyntaxError, ValueError) as error:
        line = f"{campaign.file.parent / own.reference}:{getattr(error, 'lineno', None) or 1}"
        problem = f"this is not Python ({getattr(error, 'msg', error)})"
        raise InputError(problem, "correct it", line) from None
    if "reference" not in code.co_names:
        remedy = "write `def reference(matrix, x)`, which returns y"
        raise InputError(f"`{own.reference}` does not define `reference`", remedy, place)
    return OwnTask(script.name, attempt.artifacts.keep_original(script), place)


def _file(name: str, campaign: Campaign) -> Path:
    path = absolute(os.path.expanduser(name), campaign.folder)
    if not path.is_file():
        raise InputError(f"there is no file `{name}` in {campaign.folder}", _RELATIVE)
    return path


def _matrices(
    section: SparseCampaign, campaign: Campaign, attempt: Attempt
) -> tuple[MatrixPlan, ...]:
    by_name: dict[str, MatrixPlan] = {}
    for index, entry in enumerate(section.matrices):
        with campaign.at("matrices", index):
            for matrix in _matrices_of(entry, campaign, attempt):
                if by_name.setdefault(matrix.name, matrix) != matrix:
                    remedy = "list one as `{file: PATH, name: NAME}`"
                    raise InputError(f"two different matrices are called {matrix.name}", remedy)
    defaults = (MatrixPlan(each.name, generated=each) for each in DEFAULT_MATRICES)
    return tuple(by_name.values() or defaults)


def _matrices_of(
    entry: MatrixSection, campaign: Campaign, attempt: Attempt
) -> Iterator[MatrixPlan]:
    if entry.generate and entry.rows:
        wanted = Generated(entry.generate, entry.rows, entry.per_row, entry.seed)
        wanted.check()
        yield MatrixPlan(entry.name or wanted.name, generated=wanted)
        return
    names = matches(os.path.expanduser(entry.file or ""), campaign.folder)
    files = [path for name in names if (path := campaign.file.parent / name).is_file()]
    if not files:
        remedy = f"{_RELATIVE}, and a folder's are written like `folder/*.mtx`"
        raise InputError(f"`{entry.file}` names no file in {campaign.folder}", remedy)
    if entry.name and len(files) > 1:
        raise InputError(f"`{entry.file}` is {len(files)} files", "remove `name`")
    for file in files:
        attempt.artifacts.restrict_to_readers_of(file)
        stored = keep_entries(read_matrix(file, attempt.workplace.home), attempt.artifacts)
        yield MatrixPlan(entry.name or matrix_name(file), stored)
