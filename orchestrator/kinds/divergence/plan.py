"""Checks a `divergence` campaign, and freezes its sources with the headers that they include."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.kinds.divergence.section import DivergenceCampaign
from workers.build.includes import IncludeScanner
from workers.divergence import toolkit
from workers.divergence.analysis.threads import read_shape
from workers.divergence.trials import InspectionSettings
from workers.errors import InputError
from workers.process import snapshot
from workers.process.artifacts import installed_digest
from workers.process.attempt import Attempt
from workers.process.folder import matches

_PATH_FLAG = re.compile(r"(?:-I|-isystem|--include-path|--system-include|-include|--pre-include)=?")


@dataclass(frozen=True)
class DivergencePlan:
    files: list[str]
    settings: InspectionSettings
    compiler: str
    """The digest of nvcc, if any file needs it."""


def compiler_digest(attempt: Attempt) -> str:
    return installed_digest(Path(toolkit.find_tool("nvcc", attempt)).resolve())


def make_plan(section: DivergenceCampaign, campaign: Campaign, attempt: Attempt) -> DivergencePlan:
    folder = campaign.folder
    files: dict[str, None] = {}
    for index, pattern in enumerate(section.sources):
        with campaign.at("sources", index):
            files |= dict.fromkeys(_files(pattern, folder))
    with campaign.at("sources"):
        if not files:
            raise InputError("there are no sources", "list CUDA or PTX files")
        sources = [folder / name for name in files if toolkit.is_source(Path(name))]
        compiler = compiler_digest(attempt) if sources else ""
    with campaign.at("flags"):
        flags = toolkit.split_flags(section.flags)
    with campaign.at("arch"):
        architecture = toolkit.checked_architecture(section.arch)
    with campaign.at("block"):
        block = read_shape(section.block) if section.block else None
    blocks = {}
    for name, text in section.blocks.items():
        with campaign.at("blocks", name):
            blocks[name] = read_shape(text)

    named = [folder / each for each in _relative_paths(flags)]
    sources += filter(Path.is_file, named)
    scanner = IncludeScanner(is_ours=lambda path: not path.is_relative_to("/usr/include"))
    needed = scanner.closure(sources, [*filter(Path.is_dir, named)]) | {folder / n for n in files}
    paths = [Path(os.path.normpath(path)) for path in needed]
    root = Path(os.path.commonpath([folder, *(path.parent for path in paths)]))
    with campaign.at("sources"):
        frozen = snapshot.take(root, paths, attempt.artifacts)
    settings = InspectionSettings(
        snapshot=snapshot.keep_snapshot(frozen, attempt.artifacts),
        directory=os.path.relpath(folder, root),
        architecture=architecture,
        flags=tuple(flags),
        mode=section.mode,
        block=block,
        blocks=blocks,
    )
    return DivergencePlan(list(files), settings, compiler)


def _files(pattern: str, folder: Path) -> list[str]:
    names = [name for name in matches(pattern, folder) if (folder / name).is_file()]
    if not names:
        problem = f"no file matches `{pattern}` in {folder}"
        raise InputError(problem, "paths are relative to the campaign file")
    return [os.path.relpath(folder / name, folder) for name in names]


def _relative_paths(flags: list[str]) -> list[str]:
    """List the relative include folders and forced includes. Absolute ones stay where they are."""
    paths = []
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        if found := _PATH_FLAG.match(flag):
            paths += (flag[found.end() :] or following).split(",")
    return [path for path in paths if path and not os.path.isabs(path)]
