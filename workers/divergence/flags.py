"""nvcc's flags: which of them shape device code, and which name files."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from workers.divergence.ptx.syntax import architecture_of
from workers.divergence.toolkit import DEFAULT_ARCHITECTURE, split_flags
from workers.errors import InputError

_WITH_A_VALUE = re.compile(
    r"-[IDU]|-isystem|-include|-std|-ccbin|-Xcompiler|-rdc|-ftz|-fmad|-prec-(div|sqrt)"
    r"|--(include-path|system-include|pre-include|(un)?define-macro|std|compiler-(bindir|options))"
    r"|--(relocatable-device-code|ftz|fmad|prec-(div|sqrt))"
)
_SWITCHES = re.compile(
    r"-([IDU]|isystem).+"
    r"|--?(expt-[\w-]+|extended-lambda|use_fast_math|restrict|allow-unsupported-compiler)"
)
"""With `_WITH_A_VALUE`, the flags that shape device code. The rest are left out, since they say
what to write where, and would write into the user's build."""
_TARGETS = re.compile(r"--?(arch|gencode|gpu-architecture|generate-code|(cuda-gpu|offload)-arch)")
_OPTIONS_FILE = ("--options-file", "-optf")
_INCLUDE = re.compile(r"(-I|-isystem|--include-path|--system-include|-include|--pre-include)=?(.*)")


def device_flags(arguments: Iterable[str], directory: Path) -> tuple[list[str], str]:
    """Return the flags that shape a command's device code, and its newest architecture."""
    flags, targets = [], []
    words = _expanded(arguments, directory)
    for word in words:
        name, equals, value = word.partition("=")
        if _TARGETS.fullmatch(name):
            targets += re.findall(r"(?:sm|compute)_\d+[af]?", value if equals else next(words, ""))
        elif name == "-std" and value.startswith("gnu"):  # from a build with clang
            flags.append(word.replace("gnu", "c"))
        elif _WITH_A_VALUE.fullmatch(name):
            flags += [word] if equals else [word, next(words, "")]
        elif _SWITCHES.fullmatch(word):
            flags.append(word)
        elif word in ("-dc", "--device-c"):
            flags.append("-rdc=true")
    return flags, max(targets, key=architecture_of, default=DEFAULT_ARCHITECTURE)


def split_includes(flags: Iterable[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Return each include folder and forced include after its option, and the other flags."""
    includes, others = [], []
    words = iter(flags)
    for word in words:
        if found := _INCLUDE.fullmatch(word):
            paths = (found[2] or next(words, "")).split(",")
            includes += [(found[1], path) for path in paths if path]
        else:
            others += [word, next(words, "")] if _WITH_A_VALUE.fullmatch(word) else [word]
    return includes, others


def _expanded(arguments: Iterable[str], directory: Path) -> Iterator[str]:
    """Replace each options file, in which CMake keeps the include folders, by its words."""
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name not in _OPTIONS_FILE:
            yield word
            continue
        for file in (value if equals else next(words, "")).split(","):
            try:
                yield from split_flags(os.fsdecode((directory / file).read_bytes()))
            except OSError as error:
                problem = f"cannot read the options file {directory / file}: {error.strerror}"
                raise InputError(problem, "configure the build again") from None
