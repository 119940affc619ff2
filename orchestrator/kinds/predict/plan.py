"""Checks a `predict` campaign, and freezes its program."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.inputs import check_environment
from orchestrator.kinds.predict.section import PredictCampaign, SourceKeys
from orchestrator.stages.build.program import read_program
from orchestrator.stages.build.variants import VariantReader
from orchestrator.stages.calibration.platforms import PlatformPlan, PlatformReader
from orchestrator.stages.calibration.stored import read_platform
from workers.build.arguments import flattened, grouped
from workers.build.families import Language, language_of
from workers.build.toolchain import search_path
from workers.errors import InputError
from workers.llvm.library import NEWEST, library_of
from workers.prediction.analysis.passes import Question
from workers.prediction.timing.platform import Platform
from workers.prediction.trials import Reading
from workers.process import template
from workers.process.attempt import Attempt

_MEANINGFUL = re.compile(r"-[DUI].*|-f(default-.*|openmp|(un)?signed-char)|-cpp|-std=(c|gnu).+")
"""Those of the compiler's flags that the source must also be read with."""
MAX_POINTS = 10_000
OLDEST_FLANG = 19
"""Before that, `main` is not in the IR."""


@dataclass(frozen=True)
class Venue:
    """A platform, with the rank counts to try on it."""

    platform: PlatformPlan
    ranks: tuple[int, ...]
    calibration: Platform | None
    """If it was measured before."""


@dataclass(frozen=True)
class Case:
    venue: Venue
    size: str
    ranks: int
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class PredictPlan:
    reading: Reading
    venues: list[Venue]
    arguments: tuple[str, ...]
    sizes: list[str]
    unknowns: dict[str, float]
    tolerance: float
    repeats: int
    timeout: float
    place: str

    def cases(self) -> Iterator[Case]:
        for venue in self.venues:
            for size in self.sizes:
                for ranks in venue.ranks:
                    values = {"size": size, "ranks": str(ranks)}
                    yield Case(
                        venue, size, ranks, tuple(template.fill(w, values) for w in self.arguments)
                    )


def reading_of(
    keys: SourceKeys, campaign: Campaign, profile: Question | None, attempt: Attempt
) -> Reading:
    program = read_program(keys.program, campaign, True, attempt)
    if len(program.executables) > 1:
        raise InputError("there are several executables", "name one", campaign.place("program"))
    languages = set(map(language_of, program.sources(attempt.artifacts)))
    is_open = Language.FORTRAN in languages and "clang" not in keys.model_fields_set
    reader, place = VariantReader(campaign, keys.toolchains, attempt), campaign.place("clang")
    with campaign.at("compiler"):
        options = grouped(template.split(keys.compiler)[1:])
    meant = shlex.join(flattened(each for each in options if _MEANINGFUL.fullmatch(each[0])))
    variant = reader.one(f"{(is_open and _flang(attempt)) or keys.clang} as-built {meant}", place)
    toolchain = reader.toolchains[variant.toolchain]
    with campaign.at("clang"):
        library_of(toolchain.compiler(Language.C).real_path)
    return Reading(program, toolchain, variant.flags, profile)


def _flang(attempt: Attempt) -> str | None:
    """Find a flang, which brings the clang of its own version."""
    endings = ["", *(f"-{each}" for each in range(NEWEST, OLDEST_FLANG - 1, -1))]
    names = (f"{name}{ending}" for ending in endings for name in ("flang", "flang-new"))
    return next((e for e in names if shutil.which(e, path=search_path((), attempt))), None)


def make_plan(section: PredictCampaign, campaign: Campaign, attempt: Attempt) -> PredictPlan:
    check_environment(section, campaign, ())
    with campaign.at("arguments"):
        arguments = tuple(template.split(section.arguments))
        for name in set(template.names_in(section.arguments)) - {"size", "ranks"}:
            raise InputError(f"`${{{name}}}` is not known here", "use ${size} or ${ranks}")
    profile = None
    if small := section.profile:
        with campaign.at("profile"):
            profile = Question(
                small.ranks, tuple(template.split(small.arguments)), tuple(section.unknowns.items())
            )
    reader, venues = PlatformReader(campaign, section.compiler, section.toolchains, attempt), []
    for name, keys in section.platforms.items():
        platform = reader.read(name, keys, keys.calibration_ranks, "platforms", name)
        with campaign.at("platforms", name, "calibration"):
            given = (
                read_platform(campaign.folder / os.path.expanduser(keys.calibration))
                if keys.calibration
                else None
            )
            if given and given.simulated != bool(keys.simgrid):
                raise InputError(
                    "one of the platform and its calibration is simulated, and one is not",
                    "use another",
                )
        venues.append(Venue(platform, tuple(dict.fromkeys(keys.ranks or section.ranks)), given))
    sizes = list(dict.fromkeys(section.sizes)) or [""]
    if len(sizes) * sum(len(each.ranks) for each in venues) > MAX_POINTS:
        raise InputError(
            f"there are over {MAX_POINTS:,} points", "split the campaign", campaign.place("ranks")
        )
    return PredictPlan(
        reading=reading_of(section, campaign, profile, attempt),
        venues=venues,
        arguments=arguments,
        sizes=sizes,
        unknowns=section.unknowns,
        tolerance=section.tolerance,
        repeats=section.repeats,
        timeout=section.timeout,
        place=campaign.place("program"),
    )
