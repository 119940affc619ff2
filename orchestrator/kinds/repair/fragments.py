"""Per-file flags, as text for a project's own build."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from workers.build.families import Language, language_of

_MAKE_VARIABLES = {Language.C: "CFLAGS", Language.CXX: "CXXFLAGS", Language.FORTRAN: "FFLAGS"}


def cmake_fragment(
    files: Sequence[str], flags: Sequence[str], also_link: bool, tree: Iterable[str]
) -> str:
    """`tree` has the names of all the project's files, which show where CMake starts."""
    lists = (PurePath(name) for name in tree if PurePath(name).name == "CMakeLists.txt")
    top = min((each.parent for each in lists), key=lambda each: len(each.parts), default=PurePath())
    options = " ".join(f'"{_for_cmake(flag)}"' for flag in flags)
    lines = [f"add_link_options({options})"] * also_link
    if files:
        paths = (_for_cmake(os.path.relpath(name, top)) for name in files)
        sources = (f'    "${{PROJECT_SOURCE_DIR}}/{path}"' for path in paths)
        lines += [
            "set_property(SOURCE",
            *sources,
            f"    APPEND PROPERTY COMPILE_OPTIONS {options})",
        ]
    return "\n".join(lines)


def make_fragment(files: Sequence[str], flags: Sequence[str], also_link: bool) -> str:
    options = shlex.join(flags).replace("$", "$$").replace("#", r"\#")
    lines = [f"override LDFLAGS += {options}"] * also_link
    for name in files:
        target = re.sub(r"([ #:%])", r"\\\1", PurePath(name).stem).replace("$", "$$")
        variable = _MAKE_VARIABLES[language_of(name) or Language.C]
        lines.append(f"{target}.o %/{target}.o: private override {variable} += {options}")
    return "\n".join(lines)


def _for_cmake(text: str) -> str:
    return re.sub(r'([\\"$;])', r"\\\1", text)
