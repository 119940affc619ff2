"""Asks gcc for its optimisation switches and parameters, as flags that change each from `-O3`."""

import re

from workers.build.families import Language
from workers.build.flags import Flags
from workers.build.toolchain import PROBE_SECONDS, Toolchain, setup_environment
from workers.process.attempt import Attempt
from workers.registry import trial_function

_SWITCH = re.compile(r"^  -f([\w-]+)\s+\[(enabled|disabled)\]$", re.MULTILINE)
_PARAMETER = re.compile(r"^  --param=([\w-]+)=(?:<(\d+),(\d+)>)?\s+(\d+)$", re.MULTILINE)
_WORTH_SCALING = re.compile(
    r"inline|unroll|peel|unswitch|vect|prefetch|large-|sra-|ipa-cp|lim-|gcse"
)
_NOT_FOR_SPEED = re.compile(
    r"math|zeros|nans|cx-|float|fp-|lto|profile|branch-prob|vpt|whole|allow-store|finite|pta"
)
"""What changes arithmetic or the link is searched for by name, and the rest needs a profile."""
_SCALE = 4


@trial_function("build.list_switches")
def list_switches(toolchain: Toolchain, attempt: Attempt) -> list[str]:
    """Only flags that a variant may replace are listed, so none changes what a program means."""
    compiler = toolchain.compilers.get(Language.C)
    if not compiler or compiler.family != "gcc":
        return []
    listing = attempt.run(
        [compiler.path, "-O3", "-Q", "--help=optimizers", "--help=params"],
        timeout=PROBE_SECONDS,
        environment=setup_environment(toolchain.setup, attempt),
        record=False,
    ).text
    flags = [
        f"-f{'no-' * (state == 'enabled')}{name}"
        for name, state in _SWITCH.findall(listing)
        if not (Flags(()).keeps((f"-f{name}",)) or _NOT_FOR_SPEED.search(name))
    ]
    for name, low, high, value in _PARAMETER.findall(listing):
        if _WORTH_SCALING.search(name) and int(value) > 1:
            scaled = {
                min(int(value) * _SCALE, int(high or 2**30)),
                max(int(value) // _SCALE, int(low or 1)),
            }
            flags += (f"--param={name}={each}" for each in sorted(scaled - {int(value)}))
    return flags
