"""Finds the flags of a variant that do nothing, by building it without each in turn.

An `equal` under such a flag says nothing about the flag. Most flags change the first object that
is tried, and a sweep's other variants have often built the rest.
"""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass

from workers.build.arguments import Option, flattened, grouped
from workers.build.builder import Build, Builder, BuildError
from workers.build.elf import fingerprint
from workers.build.recipe import Role
from workers.process.attempt import Attempt
from workers.registry import trial_function

_FUSED = re.compile(r"\tvfn?m(add|sub)")


@dataclass(frozen=True)
class IdleFlags:
    remarks: tuple[str, ...]
    commands_run: int


@trial_function("build.find_idle_flags")
def find_idle_flags(build: Build, attempt: Attempt) -> IdleFlags:
    whole = Builder(build, attempt)
    options = grouped(build.flags.added, build.toolchain.dialect.with_value)
    remarks: list[str] = []
    commands_run = 0
    for option in dict.fromkeys(
        each for each in options if each[0].startswith(("-f", "-m", "--p"))
    ):
        rest = flattened(each for each in options if each != option)
        flags = dataclasses.replace(build.flags, added=rest)
        without = Builder(dataclasses.replace(build, flags=flags), attempt)
        with contextlib.suppress(
            BuildError
        ):  # the program needs the flag, or a part does not build
            remarks += _remarks(option, build, whole, without)
        commands_run += without.commands_run
    return IdleFlags(tuple(remarks), commands_run + whole.commands_run)


def _remarks(option: Option, build: Build, whole: Builder, without: Builder) -> Iterator[str]:
    if option == ("-mfma",) and not _fuses(whole):
        yield f"`-mfma` fuses nothing here{_why_unfused(whole, build)}"
    elif option[0].startswith("-fprofile-use") and _lacks_profiles(whole):
        yield f"`{option[0]}` finds no profile of any source file"
    elif _is_same_code(whole, without):
        yield f"`{' '.join(option)}` changes no code here{_warning(whole, option)}"


def _is_same_code(first: Builder, second: Builder) -> bool:
    def code(builder: Builder, step: int) -> str:
        return fingerprint([builder.cache.files.path(builder.product(step))])

    steps = first.needed(Role.OBJECT) + first.needed(Role.LIBRARY, Role.EXECUTABLE)
    return all(code(first, step) == code(second, step) for step in steps)


def _lacks_profiles(builder: Builder) -> bool:
    for step in (objects := builder.needed(Role.OBJECT)):
        builder.outputs(step)
    return sum("-Wmissing-profile" in log for log in builder.logs) >= len(objects)


def _fuses(builder: Builder) -> bool:
    linked = builder.needed(Role.LIBRARY, Role.EXECUTABLE)
    return any(_FUSED.search(builder.disassembly(step)) for step in linked)


def _why_unfused(builder: Builder, build: Build) -> str:
    steps = [builder.recipe.steps[index] for index in builder.recipe.having(Role.OBJECT)]
    words = [*(word for step in steps for word in step.words), *build.flags.added]
    strict = next((word for word in words if re.fullmatch(r"-ansi|-std=(c|iso)\d.*", word)), "")
    return strict and f": under `{strict}` gcc contracts only with `-ffp-contract=fast`"


def _warning(builder: Builder, option: Option) -> str:
    """Quote what the compiler said of a flag."""
    name = option[0].partition("=")[0]
    lines = (line for log in builder.logs for line in log.splitlines())
    said = (line.partition("warning: ")[2] for line in lines)
    return next((f" ({text.strip()[:200]})" for text in said if name in text), "")
