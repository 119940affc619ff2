"""Reads a program in the calling process, for `sweepyard predict`."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.campaign.campaign import Campaign, GivenCampaign
from orchestrator.kinds.predict.plan import reading_of
from orchestrator.kinds.predict.section import OtherCampaign
from orchestrator.stages.build.variants import VariantReader
from workers.build.families import language_of
from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.code.loading import UnreadableError, code_of, make_bitcode, opened
from workers.prediction.figures import SourceModel
from workers.prediction.fitting.checked import CheckedModel
from workers.prediction.fitting.evidence import gather
from workers.prediction.fitting.runner import Runner, RunOptions
from workers.prediction.measuring.building import build_of
from workers.prediction.measuring.profile import Watcher
from workers.prediction.measuring.target import Target
from workers.prediction.timing.platform import Platform
from workers.process.attempt import Workplace, local_attempt
from workers.process.environment import inherited

_HEADERS = (".h", ".hh", ".hpp", ".hxx")


@dataclass(frozen=True)
class Sources:
    """What the command line says of the program."""

    files: Sequence[Path]
    flags: str
    clang: str
    compiler: str


@contextmanager
def model_here(
    sources: Sources,
    question: Question,
    platform: Platform | None,
    runs: RunOptions | None,
    timeout: float,
    home: Path,
) -> Iterator[tuple[CheckedModel, Question]]:
    """Yield what answers questions, and the question with a campaign file's values for unknowns."""
    options = {key: getattr(sources, key) for key in ("clang", "compiler") if getattr(sources, key)}
    campaign = _campaign(sources.files, sources.flags, options)
    keys = campaign.validate(OtherCampaign)
    question = replace(question, settings=tuple((keys.unknowns | dict(question.settings)).items()))
    with ExitStack() as stack:
        workplace = Workplace(home, {**inherited(os.environ), **keys.environment})
        attempt = stack.enter_context(local_attempt(workplace))
        reading = reading_of(keys, campaign, None, attempt)
        unreadable = None
        try:
            build = build_of(reading.program, reading.clang, reading.flags, attempt)
            bitcode = make_bitcode(build, reading.program.own_build is None, attempt)
        except UnreadableError as error:
            if not runs:
                raise
            said = re.search(r"error: (?!Semantic errors|Could not).*", error.log)
            why_not = f"the source cannot be read: {error.problem}{f'; {said[0]}' if said else ''}"
            unreadable, watcher, source = error, None, SourceModel(None, platform, home, 0, why_not)
        else:
            unit, lowering = stack.enter_context(opened(bitcode, attempt.artifacts.root))
            watcher = Watcher(unit, lowering, build, attempt)
            source = SourceModel(code_of(bitcode, lowering), platform, home, timeout)
        if not runs:
            yield CheckedModel(source), question
            return
        reader = VariantReader(campaign, keys.toolchains, attempt)
        variant = reader.one(keys.compiler, campaign.place("compiler"))
        target = Target("", reader.toolchains[variant.toolchain], variant.flags)
        runner = Runner(reading.program, target, runs, attempt)
        if unreadable and not runner.builds:
            raise unreadable
        yield CheckedModel(source, gather(question, source, watcher, runner), runner), question


def _campaign(files: Sequence[Path], flags: str, options: dict[str, str]) -> Campaign:
    for file in files:
        if file.is_dir():
            raise InputError(f"{file} is a folder", f"name its sources, such as {file / '*.c'}")
        if not file.is_file():
            raise InputError(
                f"there is no file {file}", "the program's own arguments go after `--`"
            )
    program: dict[str, object]
    match [file.suffix.lower() for file in files]:
        case [".yaml" | ".yml"] if flags:
            remedy = "put them in the campaign file"
            raise InputError("--flags is for listed files", remedy, str(files[0]))
        case [".yaml" | ".yml"]:
            return Campaign(files[0], options)
        case [".json"]:
            program = {"compile_commands": str(files[0])}
        case _:
            program = {"sources": [glob.escape(str(file)) for file in _sources(files)]}
    return GivenCampaign({"program": program | {"flags": flags}}, options)


def _sources(files: Sequence[Path]) -> list[Path]:
    """Headers are passed over, so that `src/*` will do."""
    sources = [file for file in files if file.suffix.lower() not in _HEADERS]
    if not sources:
        remedy = "write it like `sweepyard predict main.c --ranks 64 -- 1000`"
        raise InputError("there is no source file", remedy)
    for file in sources:
        if not language_of(file.name):
            remedy = "give source files, or one campaign file or compile_commands.json"
            raise InputError("this is not C, C++ or Fortran", remedy, str(file))
    return sources
