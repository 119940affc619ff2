"""Per-file flags, as text for a project's own build."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePath

from workers.build.families import Language, language_of

_MAKE_VARIABLES = {
    Language.C: ["CFLAGS"],
    Language.CXX: ["CXXFLAGS"],
    Language.FORTRAN: ["FFLAGS", "FCFLAGS"],
}
# A source's properties hold only in the folder that they are set for, so this visits them all.
_CMAKE = """\
function(sweepyard_repair folder)
{settings}
  get_property(below DIRECTORY "${{folder}}" PROPERTY SUBDIRECTORIES)
  foreach(each IN LISTS below)
    sweepyard_repair("${{each}}")
  endforeach()
endfunction()
sweepyard_repair("${{CMAKE_CURRENT_SOURCE_DIR}}")"""


def cmake_fragment(
    files: Sequence[str], flags: Sequence[str], also_link: bool, tree: Collection[str]
) -> str:
    """`tree` has the names of all the project's files, which show where CMake starts."""
    lists = (PurePath(name) for name in tree if PurePath(name).name == "CMakeLists.txt")
    top = min((each.parent for each in lists), key=lambda each: len(each.parts), default=PurePath())
    options = " ".join(f'"{_for_cmake(flag)}"' for flag in flags)
    settings = []
    if files:
        paths = (_for_cmake(os.path.relpath(name, top)) for name in files)
        settings += [
            "set_property(SOURCE",
            *(f'  "${{CMAKE_CURRENT_SOURCE_DIR}}/{p}"' for p in paths),
        ]
        settings.append(f'  DIRECTORY "${{folder}}" APPEND PROPERTY COMPILE_OPTIONS {options})')
    if also_link:
        settings.append('get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)')
        settings.append(f"set_property(TARGET ${{targets}} APPEND PROPERTY LINK_OPTIONS {options})")
    return _CMAKE.format(settings="\n".join(f"  {line}" for line in settings))


def make_fragment(
    files: Sequence[str], flags: Sequence[str], also_link: bool, tree: Collection[str]
) -> str:
    options = shlex.join(flags).replace("$", "$$").replace("#", r"\#")
    stems = Counter(PurePath(name).stem for name in tree if language_of(name))
    lines = [f"override LDFLAGS += {options}"] * also_link
    for name in files:
        path = PurePath(name)
        # Objects may lie anywhere, so the folder is named only where a namesake calls for it.
        plain = str(path.with_suffix("")) if stems[path.stem] > 1 else path.stem
        target = re.sub(r"([ #:%])", r"\\\1", plain).replace("$", "$$")
        for variable in _MAKE_VARIABLES[language_of(name) or Language.C]:
            lines.append(f"{target}.o %/{target}.o: private override {variable} += {options}")
    return "\n".join(lines)


def _for_cmake(text: str) -> str:
    return re.sub(r'([\\"$;])', r"\\\1", text)
