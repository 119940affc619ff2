"""Flags that stand for several others, and flags that undo others."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from workers.build.arguments import Option, flattened, grouped
from workers.build.families import Language
from workers.build.flags import Flags
from workers.build.recipe import Step
from workers.build.toolchain import PROBE_SECONDS, Toolchain, setup_environment
from workers.process.attempt import Attempt
from workers.registry import trial_function

_FEATURES = {
    "__FMA__": "-mfma",
    "__AVX__": "-mavx",
    "__AVX2__": "-mavx2",
    "__AVX512F__": "-mavx512f",
}
"""Those of a CPU's that change how arithmetic is compiled, by the macros that show them."""
_LEVEL_BELOW = {"-O3": "-O2", "-O2": "-O1"}
"""Below -O1 gcc does not optimise at all, whatever flags it is given."""
_PLAIN_TARGETS = {"x86_64": "-march=x86-64", "aarch64": "-march=armv8-a"}
_UNDONE_BY = {
    r"-Ofast": "-O3",
    r"-mcpu=.*": "-mcpu=generic",
    r"-mtune=.*": "-mtune=generic",
    r"-ffp-contract=.*": "-ffp-contract=off",
    r"-flto(=.*)?": "-fno-lto",
    r"-([fm])no-([\w-]+)": r"-\1\2",
    r"-([fm])([a-z][\w.-]+)": r"-\1no-\2",
}


@dataclass(frozen=True)
class Umbrella:
    toolchain: Toolchain
    language: Language
    flag: str


@trial_function("build.expand_flag", revision=2)
def parts_of(umbrella: Umbrella, attempt: Attempt) -> list[str]:
    """Expand an umbrella flag. One that stands only for itself gives nothing."""
    compiler = umbrella.toolchain.compiler(umbrella.language)
    if compiler.family == "gcc" and (lower := _LEVEL_BELOW.get(umbrella.flag)):
        ours, theirs = (
            _optimisations(umbrella, level, attempt) for level in (umbrella.flag, lower)
        )
        return [lower, *(flag for flag in ours if flag not in theirs)]
    if not umbrella.flag.startswith("-march="):
        return umbrella.toolchain.family(umbrella.language).umbrellas.get(umbrella.flag, [])
    macros = attempt.run(
        [compiler.path, umbrella.flag, "-dM", "-E", "-x", "c", "-"],
        timeout=PROBE_SECONDS,
        environment=setup_environment(umbrella.toolchain.setup, attempt),
        record=False,
    )
    return [flag for macro, flag in _FEATURES.items() if macro in macros.text.split()]


def _optimisations(umbrella: Umbrella, level: str, attempt: Attempt) -> list[str]:
    """Return the flags that gcc says a level turns on."""
    listing = attempt.run(
        [umbrella.toolchain.compiler(umbrella.language).path, "-Q", "--help=optimizers", level],
        timeout=PROBE_SECONDS,
        environment=setup_environment(umbrella.toolchain.setup, attempt),
        record=False,
    )
    found = re.findall(
        r"^  (-f[\w-]+=?)\S*\s+(?:\[enabled\]|([\w-]+))$", listing.text, re.MULTILINE
    )
    return [flag + value for flag, value in found if flag.endswith("=") == bool(value)]


def replaceable(steps: Iterable[Step]) -> list[Option]:
    """Return the project's own flags that `as-built` stands for."""
    own = (option for step in steps for option in grouped(step.words))
    return [option for option in dict.fromkeys(own) if not Flags(()).keeps(option)]


def undoing(
    variant: Flags, baseline: Flags, steps: Sequence[Step], toolchain: Toolchain
) -> list[list[str]]:
    """Guess at flags that may give the baseline's result back, if they follow the variant's.

    They come in tiers that cost more and more speed, and each tier adds to those before it.
    """
    ours, theirs = (
        replaceable(steps) * each.as_built + grouped(each.added) for each in (variant, baseline)
    )
    own = [option for option in ours if option not in theirs]
    umbrellas = toolchain.family(steps[0].language).umbrellas
    plain = _PLAIN_TARGETS.get(toolchain.machine)
    opened = list(own)
    for option in opened:
        opened += grouped(umbrellas.get(option[0], ()))
    single = [each for each in opened if each[0].startswith("-f") and each[0] not in umbrellas]
    whole = [each for each in reversed(opened) if each[0] in umbrellas]
    levels = [option[0] for option in theirs if option[0].startswith("-O")] or ["-O0"]
    tiers = [
        ["-ffp-contract=off", *(f for each in single for f in _undo(each)), "-fno-tree-vectorize"],
        ["-fno-tree-slp-vectorize", *(flag for each in whole for flag in _undo(each))],
        [
            *(f for each in own if each[0].startswith("-m") for f in _undo(each)),
            *(plain for each in own if plain and each[0].startswith("-march=")),
        ],
        [word for word in flattened(theirs) if not word.startswith("-O")],
        ["-O1"] if levels[-1] == "-O0" else [],
        levels[-1:],
    ]
    return [list(dict.fromkeys(tier)) for tier in tiers if tier]


def _undo(option: Option) -> Iterator[str]:
    for pattern, opposite in _UNDONE_BY.items():
        if len(option) == 1 and (found := re.fullmatch(pattern, option[0])):
            yield found.expand(opposite)
            return
