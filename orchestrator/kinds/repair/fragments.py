"""Per-file flags, as text for a project's own build."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePath

from workers.build.families import Language, language_of

_MAKE_VARIABLES = {Language.C: "CFLAGS", Language.CXX: "CXXFLAGS", Language.FORTRAN: "FFLAGS"}


def cmake_fragment(files: Sequence[str], flags: Sequence[str], also_link: bool) -> str:
    options = " ".join(map(_for_cmake, flags))
    lines = [f"add_link_options({options})"] * also_link
    if files:
        sources = (f'    "${{PROJECT_SOURCE_DIR}}/{_for_cmake(name)[1:]}' for name in files)
        joined = ";".join(_for_cmake(flag)[1:-1] for flag in flags)
        lines += [
            "set_source_files_properties(",
            *sources,
            f'    PROPERTIES COMPILE_OPTIONS "{joined}")',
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
    return '"' + re.sub(r'([\\"$;])', r"\\\1", text) + '"'
