"""Flags that stand for several others, and flags that undo others."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from workers.build.arguments import Option, flattened, grouped
from workers.build.families import Language, families
from workers.build.flags import Flags
from workers.build.recipe import Step
from workers.build.toolchain import PROBE_SECONDS, Toolchain, setup_environment
from workers.process.attempt import Attempt

_FEATURES = {
    "__FMA__": "-mfma",
    "__AVX__": "-mavx",
    "__AVX2__": "-mavx2",
    "__AVX512F__": "-mavx512f",
}
"""Those of a CPU's that change how arithmetic is compiled, by the macros that show them."""
_UNDONE_BY = {
    r"-Ofast": "-fno-fast-math",
    r"-march=.*": "-march=x86-64",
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


def parts_of(umbrella: Umbrella, attempt: Attempt) -> list[str]:
    """Empty for a flag that stands only for itself."""
    compiler = umbrella.toolchain.compiler(umbrella.language)
    if not umbrella.flag.startswith("-march="):
        return families()[compiler.family].umbrellas.get(umbrella.flag, [])
    macros = attempt.run(
        [compiler.path, umbrella.flag, "-dM", "-E", "-x", "c", "-"],
        timeout=PROBE_SECONDS,
        environment=setup_environment(umbrella.toolchain.setup, attempt),
        record=False,
    )
    return [flag for macro, flag in _FEATURES.items() if macro in macros.text.split()]


def replaceable(steps: Iterable[Step]) -> list[Option]:
    """The project's own flags that `as-built` stands for."""
    own = (option for step in steps for option in grouped(step.words))
    return [option for option in dict.fromkeys(own) if not Flags(()).keeps(option)]


def undoing(variant: Flags, baseline: Flags, steps: Sequence[Step]) -> tuple[str, ...]:
    """What to put after the variant's flags to get the baseline's back: a guess, to be tried."""
    ours, theirs = (
        replaceable(steps) * each.as_built + grouped(each.added) for each in (variant, baseline)
    )
    undone = [flag for option in ours if option not in theirs for flag in _undo(option)]
    has_level = any(option[0].startswith("-O") for option in theirs)
    return (*undone, *([] if has_level else ["-O0"]), *flattened(theirs))


def _undo(option: Option) -> Iterator[str]:
    for pattern, opposite in _UNDONE_BY.items():
        if len(option) == 1 and (found := re.fullmatch(pattern, option[0])):
            yield found.expand(opposite)
            return
