"""Per-file flags as text for a project's own build, tried by building with it.

Make is asked, in a build each, which target runs each compiler call and which of its variables
reach that call. So a fragment names only what the build really has.
"""

import dataclasses
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from workers.build.arguments import grouped
from workers.build.builder import BuildError
from workers.build.capture import OwnBuild, captured
from workers.build.recipe import Recipe, Role, Step, load_recipe
from workers.build.recorder import MAKE_RULE
from workers.build.toolchain import Toolchain
from workers.process.attempt import Attempt
from workers.process.snapshot import Entry, keep_snapshot, load_snapshot
from workers.registry import trial_function

CMAKE, MAKE, MESON = "cmake", "make", "meson"

_MAKEFILE = re.compile(r"(GNU)?makefile([._-].*)?|.*\.(mk|mak|make)", re.IGNORECASE)
_INCLUDED = re.compile(r"^-?s?include\s+(.+)", re.MULTILINE)
_REFERENCE = re.compile(r"\$[({](\w+)[)}]")
_FOR_A_COMPILER = re.compile(r"(?!AR|MAKE|MFLAGS)\w*(FLAG|OPT|CC|CXX|FC|F77|F90|COMP|LD|LINK)\w*")
_OF_BUILT_IN_RULES = ("CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS", "LDFLAGS")
_MARKER = "-DSWEEPYARD_VIA_"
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


@dataclass(frozen=True)
class FragmentRequest:
    build: OwnBuild
    toolchain: Toolchain
    timeout: float
    recipe: str
    sources: tuple[str, ...]
    flags: tuple[str, ...]
    also_link: bool
    others: tuple[str, ...] = ()
    other_flags: tuple[str, ...] = ()
    """Further sources, which get these flags instead."""

    def flags_of(self, source: str) -> tuple[str, ...]:
        return self.other_flags if source in self.others else self.flags


@dataclass(frozen=True)
class Fragment:
    system: str = ""
    text: str = ""
    recipe: str = ""
    """Of the build with the text in it."""
    problem: str = ""
    """Why there is none."""


@trial_function("build.find_fragment")
def find_fragment(request: FragmentRequest, attempt: Attempt) -> Fragment:
    project = _Project(request, attempt)
    try:
        system = project.system
        writers = {CMAKE: project.for_cmake, MAKE: project.for_make, MESON: project.for_meson}
        texts = writers[system]()
        recipe = project.built_with(texts).keep(attempt.artifacts)
    except BuildError as error:
        return Fragment(problem=str(error))
    where = "After project() in" if system == MESON else "At the end of"
    sections = (f"# {where} {name}\n{text}" for name, text in texts.items())
    return Fragment(system, "\n\n".join(sections), recipe)


class _Project:
    """Its methods give text to append, by the name of the file."""

    def __init__(self, request: FragmentRequest, attempt: Attempt) -> None:
        self._request = request
        self._attempt = attempt
        self._tree = load_snapshot(request.build.tree, attempt.artifacts)
        built = load_snapshot(
            load_recipe(request.recipe, attempt.artifacts).tree, attempt.artifacts
        )
        names = {PurePath(name).name for name in built}
        self.system = (
            MESON if "meson-private" in names else CMAKE if "CMakeCache.txt" in names else MAKE
        )

    def built_with(self, texts: Mapping[str, str]) -> Recipe:
        artifacts, request = self._attempt.artifacts, self._request
        tree = dict(self._tree)
        for name, text in texts.items():
            content = self._content(name)
            end = _end_of_project(content) if self.system == MESON else len(content)
            digest = artifacts.keep(content[:end] + f"\n\n{text}\n".encode() + content[end:])
            tree[name] = Entry(digest, tree[name].executable)
        build = dataclasses.replace(request.build, tree=keep_snapshot(tree, artifacts))
        return captured(build, request.toolchain, request.timeout, self._attempt)

    def for_cmake(self) -> dict[str, str]:
        request = self._request
        lists = [PurePath(name) for name in self._tree if PurePath(name).name == "CMakeLists.txt"]
        if not lists:
            raise BuildError("the tree has no CMakeLists.txt to add to")
        top = min(lists, key=lambda each: len(each.parts))
        settings = []
        for sources in filter(None, (request.sources, request.others)):
            options = _cmake_words(request.flags_of(sources[0]))
            paths = (_for_cmake(os.path.relpath(name, top.parent)) for name in sources)
            settings += [
                "set_property(SOURCE",
                *(f'  "${{CMAKE_CURRENT_SOURCE_DIR}}/{path}"' for path in paths),
                f'  DIRECTORY "${{folder}}" APPEND PROPERTY COMPILE_OPTIONS {options})',
            ]
        if request.also_link:
            options = _cmake_words(request.flags)
            settings += [
                'get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)',
                f"set_property(TARGET ${{targets}} APPEND PROPERTY LINK_OPTIONS {options})",
            ]
        return {str(top): _CMAKE.format(settings="\n".join(f"  {line}" for line in settings))}

    def for_meson(self) -> dict[str, str]:
        request = self._request
        recipe = load_recipe(request.recipe, self._attempt.artifacts)
        objects = [recipe.steps[index] for index in recipe.having(Role.OBJECT)]
        if not {each.name for each in objects} <= set(request.sources):
            raise BuildError(
                "Meson has no flags for one file; move those into a library of their own"
            )
        files = (PurePath(name) for name in self._tree if PurePath(name).name == "meson.build")
        words = ", ".join("'" + re.sub(r"([\\'])", r"\\\1", flag) + "'" for flag in request.flags)
        languages = sorted({each.language.replace("cxx", "cpp") for each in objects})
        kinds = ("arguments", "link_arguments")[: 1 + request.also_link]
        text = "\n".join(f"add_project_{kind}({words}, language: {languages})" for kind in kinds)
        return {str(min(files, key=lambda each: len(each.parts))): text}

    def for_make(self) -> dict[str, str]:
        texts = {
            name: self._content(name).decode(errors="replace")
            for name, entry in self._tree.items()
            if entry.digest and _MAKEFILE.fullmatch(PurePath(name).name)
        }
        telling = {
            name: f"export {MAKE_RULE[0]} = {name}\nexport {MAKE_RULE[1]} = $@"
            for name in _top_makefiles(texts)
        }
        steps = self._wanted(self.built_with(telling)) if telling else []
        if not steps or any(len(step.make_rule) != len(MAKE_RULE) for step in steps):
            raise BuildError("neither CMake nor a makefile of the tree runs those compiler calls")

        variables = sorted({*_recipe_variables(texts.values()), *_OF_BUILT_IN_RULES})
        marked = _settings((step, name, f"{_MARKER}{name}") for step in steps for name in variables)
        both = {name: f"{text}\n{marked.get(name, '')}" for name, text in telling.items()}
        reached = self._wanted(self.built_with(both))
        return _settings(
            (step, _last_marked(step), _make_words(self._request.flags_of(step.name)))
            for step in reached
        )

    def _wanted(self, recipe: Recipe) -> list[Step]:
        links = (Role.EXECUTABLE, Role.LIBRARY) if self._request.also_link else ()
        return [
            step
            for step in recipe.steps
            if step.role in links
            or (
                step.role == Role.OBJECT
                and step.name in (*self._request.sources, *self._request.others)
            )
        ]

    def _content(self, name: str) -> bytes:
        if self._tree[name].stored:
            return self._attempt.artifacts.read(self._tree[name].digest)
        try:
            return Path(self._request.build.original, name).read_bytes()
        except OSError as error:
            raise BuildError(f"cannot read {name}: {error.strerror}") from None


def _top_makefiles(texts: Mapping[str, str]) -> list[str]:
    """Find the makefiles that no other includes, and that are no input of a generator but
    autoconf."""
    included = {
        PurePath(word).name
        for text in texts.values()
        for line in _INCLUDED.findall(text)
        for word in line.split()
    } - {"Makefile"}
    return [n for n in texts if PurePath(n).name not in included and not n.endswith(".am")]


def _recipe_variables(texts: Iterable[str]) -> set[str]:
    lines = (line for text in texts for line in text.replace("\\\n", " ").splitlines())
    names = {name for line in lines if line.startswith("\t") for name in _REFERENCE.findall(line)}
    return set(filter(_FOR_A_COMPILER.fullmatch, names))


def _last_marked(step: Step) -> str:
    """Return the variable that comes last in the step's command, since later flags win."""
    if not (markers := [word for word in step.words if word.startswith(_MARKER)]):
        raise BuildError(f"the rule for {step.make_rule[1]} uses no variable that flags can go in")
    return markers[-1].removeprefix(_MARKER)


def _settings(additions: Iterable[tuple[Step, str, str]]) -> dict[str, str]:
    """Add text to a variable for the target of each step."""
    lines: dict[str, dict[str, None]] = {}
    for step, variable, text in additions:
        makefile, target = step.make_rule
        escaped = re.sub(r"([ #:%])", r"\\\1", target).replace("$", "$$")
        lines.setdefault(makefile, {})[f"{escaped}: private override {variable} += {text}"] = None
    return {makefile: "\n".join(own) for makefile, own in lines.items()}


def _make_words(flags: Iterable[str]) -> str:
    return shlex.join(flags).replace("$", "$$").replace("#", r"\#")


def _cmake_words(flags: Iterable[str]) -> str:
    """CMake drops a word that it has seen, unless it is kept together with its value."""
    options = (f"SHELL:{shlex.join(each)}" if each[1:] else each[0] for each in grouped(flags))
    return " ".join(f'"{_for_cmake(each)}"' for each in options)


def _end_of_project(text: bytes) -> int:
    """Find where the first call of a meson.build ends, before which nothing may stand."""
    depth = 0
    for token in re.finditer(rb"#.*|'(?:\\.|[^'\\])*'|[()]", text):
        depth += (token[0] == b"(") - (token[0] == b")")
        if token[0] == b")" and not depth:
            return token.end()
    raise BuildError("meson.build does not begin with project()")


def _for_cmake(text: str) -> str:
    return re.sub(r'([\\"$;])', r"\\\1", text)
