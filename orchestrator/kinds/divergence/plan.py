"""Checks a `divergence` campaign, and freezes its sources with the headers that they include."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.kinds.divergence.section import DivergenceCampaign
from workers.build.includes import IncludeScanner
from workers.divergence import toolkit
from workers.divergence.analysis.threads import read_shape
from workers.divergence.flags import split_includes
from workers.divergence.ptx.places import SYSTEM_HEADER
from workers.divergence.sources import CudaCompilation, cuda_compilations
from workers.divergence.trials import Inspection, InspectionSettings
from workers.errors import InputError
from workers.process import snapshot
from workers.process.artifacts import installed_digest
from workers.process.attempt import Attempt
from workers.process.folder import matches


@dataclass(frozen=True)
class NvccOptions:
    architecture: str
    flags: tuple[str, ...]
    """Relative paths among them start at the campaign's folder, and lead to frozen files."""


@dataclass(frozen=True)
class DivergencePlan:
    files: list[str]
    settings: InspectionSettings
    compiler: str
    """The digest of nvcc, if any file needs it."""
    from_build: dict[str, list[NvccOptions]] = field(default_factory=dict)
    """Each way in which the user's build compiles a file. These replace those of `settings`."""

    def inspections(self) -> Iterator[Inspection]:
        for file in self.files:
            usual = NvccOptions(self.settings.architecture, self.settings.flags)
            for each in self.from_build.get(file, [usual]):
                settings = replace(self.settings, architecture=each.architecture, flags=each.flags)
                yield Inspection(file, settings)


def compiler_digest(attempt: Attempt) -> str:
    return installed_digest(Path(toolkit.find_tool("nvcc", attempt)).resolve())


def make_plan(section: DivergenceCampaign, campaign: Campaign, attempt: Attempt) -> DivergencePlan:
    folder = campaign.folder
    with campaign.at("flags"):
        flags = tuple(toolkit.split_flags(section.flags))
    with campaign.at("arch"):
        architecture = section.arch and toolkit.checked_architecture(section.arch)
    with campaign.at("block"):
        block = read_shape(section.block) if section.block else None
    blocks = {}
    for name, text in section.blocks.items():
        with campaign.at("blocks", name):
            blocks[name] = read_shape(text)

    from_build: dict[str, list[NvccOptions]] = defaultdict(list)
    with campaign.at("compile_commands"):
        database = section.compile_commands
        for each in cuda_compilations(folder / database) if database else ():
            own = _flags_from(folder, each)
            options = NvccOptions(architecture or each.architecture, (*own, *flags))
            from_build[os.path.relpath(each.source, folder)].append(options)
    files = _named_files(section, campaign) or list(from_build)

    with campaign.at("sources" if section.sources else "compile_commands"):
        if not files:
            remedy = "list CUDA or PTX files under `sources`, or give `compile_commands`"
            raise InputError("there are no sources", remedy)
        needs_nvcc = any(toolkit.is_source(Path(name)) for name in files)
        compiler = compiler_digest(attempt) if needs_nvcc else ""
        settings = InspectionSettings(
            snapshot="",
            directory="",
            architecture=architecture or toolkit.DEFAULT_ARCHITECTURE,
            flags=flags,
            mode=section.mode,
            block=block,
            blocks=blocks,
        )
        chosen = {name: from_build[name] for name in files if name in from_build}
        return _frozen(DivergencePlan(files, settings, compiler, chosen), folder, attempt)


def _named_files(section: DivergenceCampaign, campaign: Campaign) -> list[str]:
    folder = campaign.folder
    files: dict[str, None] = {}
    for index, pattern in enumerate(section.sources):
        names = [name for name in matches(pattern, folder) if (folder / name).is_file()]
        if not names:
            problem = f"no file matches `{pattern}` in {folder}"
            remedy = "paths are relative to the campaign file"
            raise InputError(problem, remedy, campaign.place("sources", index))
        files |= dict.fromkeys(os.path.relpath(folder / name, folder) for name in names)
    return list(files)


def _flags_from(folder: Path, compilation: CudaCompilation) -> list[str]:
    """Rewrite a build's paths to start at the campaign's folder, but for the system's own."""
    includes, flags = split_includes(compilation.flags)
    for option, name in includes:
        path = (compilation.directory / name).resolve()
        if SYSTEM_HEADER.search(f"{path}/"):
            flags += [option, str(path)]
        else:  # a forced include that is not there is looked for in the include folders
            flags += [option, os.path.relpath(path, folder) if path.exists() else name]
    return flags


def _frozen(plan: DivergencePlan, folder: Path, attempt: Attempt) -> DivergencePlan:
    paths = [Path(os.path.normpath(path)) for path in _needed(plan.inspections(), folder)]
    root = Path(os.path.commonpath([folder, *(path.parent for path in paths)]))
    frozen = snapshot.take(root, paths, attempt.artifacts)
    digest = snapshot.keep_snapshot(frozen, attempt.artifacts)
    settings = replace(plan.settings, snapshot=digest, directory=os.path.relpath(folder, root))
    return replace(plan, settings=settings)


def _needed(inspections: Iterable[Inspection], folder: Path) -> set[Path]:
    scanner = IncludeScanner(is_ours=lambda path: not path.is_relative_to("/usr/include"))
    needed = set()
    for each in inspections:
        file = folder / each.file
        if not file.is_file():
            remedy = "run the build if it makes that file, or else configure it again"
            raise InputError(f"the database names {each.file}, which is not there", remedy)
        needed.add(file)
        if toolkit.is_source(file):
            forced, folders = _relative_includes(each.settings.flags, folder)
            needed |= scanner.closure([file, *forced], folders)
    return needed


def _relative_includes(flags: Sequence[str], folder: Path) -> tuple[list[Path], list[Path]]:
    """Find the forced includes and include folders. Absolute ones stay where they are."""
    names = [name for _, name in split_includes(flags)[0] if not os.path.isabs(name)]
    folders = [folder / name for name in names if (folder / name).is_dir()]
    candidates = (start / name for name in names for start in (folder, *folders))
    return list(filter(Path.is_file, candidates)), folders
