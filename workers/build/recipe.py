"""How one toolchain builds a program: a graph of steps over a frozen tree of files."""

import dataclasses
import functools
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import msgspec

from workers.build.arguments import absolute, grouped, include_folders
from workers.build.families import Language
from workers.build.includes import IncludeScanner, Modules, cxx_modules, fortran_modules
from workers.build.suites.test import ProjectTest
from workers.graphs import reachable
from workers.process.artifacts import Artifacts


class Role(StrEnum):
    OBJECT = "object"
    ARCHIVE = "archive"
    LIBRARY = "library"
    EXECUTABLE = "executable"
    GIVEN = "given"
    """An object or library that the toolchain did not make. Every variant uses it as it is."""


@dataclass(frozen=True)
class Step:
    role: Role
    name: str
    """An object's source, from the tree's root; otherwise the product's file name."""
    language: Language = Language.C
    directory: str = "."
    arguments: tuple[str | int, ...] = ()
    """The project's own, in order. A number stands for the product of that step."""
    modules_from: tuple[int, ...] = ()
    """The steps whose Fortran or C++ modules this one uses."""
    digest: str = ""
    """Of a given file."""
    compiler: str = ""
    """Another compiler than the toolchain's, such as nvcc. Its flags are not varied."""
    make_rule: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    """The makefile and the target that ran it, in a build that was asked to tell."""

    @property
    def words(self) -> list[str]:
        return [word for word in self.arguments if isinstance(word, str)]

    @property
    def inputs(self) -> list[int]:
        return [word for word in self.arguments if isinstance(word, int)]

    @property
    def is_shared(self) -> bool:
        is_given_library = self.role == Role.GIVEN and bool(re.search(r"\.so(\.|$)", self.name))
        return self.role == Role.LIBRARY or is_given_library


@dataclass(frozen=True)
class Recipe:
    tree: str
    """The digest of the snapshot that the steps run in, generated files included."""
    root: str
    """Where that is laid out, on any node."""
    steps: tuple[Step, ...]
    fixed: tuple[str, ...] = ()
    """What the build compiled that the program may use, though no step makes it."""
    plug_ins: tuple[int, ...] = ()
    """The steps of the shared libraries that nothing links to, and the program may open."""
    tests: tuple[ProjectTest, ...] = ()
    places: dict[str, str] = dataclasses.field(default_factory=dict)
    """Where those tests expect the programs and shared libraries: their names, by path."""

    @functools.cached_property
    def test_named(self) -> dict[str, ProjectTest]:
        return {test.name: test for test in self.tests}

    def programs(self, only: Collection[str] = ()) -> list[int]:
        """Return the steps of all that a test may run or load, or of those with these names."""
        placed = set(self.places.values())
        return [
            index
            for index, step in enumerate(self.steps)
            if step.role == Role.EXECUTABLE or (step.role == Role.LIBRARY and step.name in placed)
            if not only or step.name in only
        ]

    def needed_for(self, only: Collection[str] = ()) -> set[int]:
        """Return the steps that lead to those programs."""
        roots, steps = [*self.programs(only), *self.plug_ins], self.steps
        return set(reachable(roots, lambda i: (*steps[i].inputs, *steps[i].modules_from)))

    def libraries_of(self, index: int) -> list[int]:
        """Return the project's shared libraries that a product loads, directly or not."""
        steps = self.steps
        return reachable([index], lambda i: (n for n in steps[i].inputs if steps[n].is_shared))[1:]

    def files_of(self, index: int) -> dict[str, int]:
        """Return what is installed for a program, as `bin/NAME` and `lib/NAME`."""
        return {
            f"{'lib' if self.steps[each].is_shared else 'bin'}/{self.steps[each].name}": each
            for root in (index, *self.plug_ins)
            for each in (root, *self.libraries_of(root))
        }

    def having(self, *roles: Role) -> list[int]:
        return [index for index, step in enumerate(self.steps) if step.role in roles]

    def waves(self, only: Collection[str] = ()) -> list[list[int]]:
        """Return the objects, grouped so that each needs modules only from the groups before it."""
        waves: list[list[int]] = []
        done: set[int] = set()
        left = self.having(Role.OBJECT)
        left = sorted(self.needed_for(only).intersection(left)) if only else left
        while left:
            waves.append([i for i in left if done.issuperset(self.steps[i].modules_from)])
            done.update(waves[-1])
            left = [index for index in left if index not in done]
        return waves

    def keep(self, artifacts: Artifacts) -> str:
        return artifacts.keep(json.dumps(dataclasses.asdict(self)).encode())


def load_recipe(digest: str, artifacts: Artifacts) -> Recipe:
    return _load(artifacts.root, digest)


@functools.lru_cache(maxsize=16)
def _load(root: Path, digest: str) -> Recipe:
    return msgspec.convert(json.loads(Artifacts(root).read(digest)), Recipe)


def fortran_needs(step: Step, root: Path) -> tuple[set[Path], Modules, list[Path]]:
    """Return a Fortran object's files, its modules, and the folders where it looks for others."""
    directory = root / step.directory
    source = absolute(step.name, root)
    folders = [directory, source.parent, *include_folders(grouped(step.words), directory)]
    files = IncludeScanner(lambda path: True).closure([source], folders)
    return files, fortran_modules(sorted(files)), folders


def modules_of(step: Step, root: Path) -> Modules:
    if step.language == Language.FORTRAN:
        return fortran_needs(step, root)[1]
    return cxx_modules(absolute(step.name, root))


def in_module_order(steps: Sequence[Step], root: Path) -> tuple[Step, ...]:
    """Tell each object which others it needs modules from."""
    modules = {
        index: modules_of(step, root)
        for index, step in enumerate(steps)
        if step.role == Role.OBJECT and step.language != Language.C
    }
    providers: dict[tuple[Language, str], list[int]] = {}
    for index, found in modules.items():
        for name in found.provided:
            providers.setdefault((steps[index].language, name), []).append(index)

    needs: dict[int, set[int]] = {index: set() for index in modules}
    for index, found in modules.items():
        for module in sorted(
            {(steps[index].language, each) for each in found.used} & providers.keys()
        ):
            # A file that two targets compile provides its modules twice; take the likelier one.
            own = set(steps[index].words)
            provider = min(providers[module], key=lambda other: len(own ^ set(steps[other].words)))
            # Only a `use` that the preprocessor removes can close a cycle.
            if index not in reachable([provider], needs.__getitem__):
                needs[index].add(provider)
    return tuple(
        dataclasses.replace(
            step, modules_from=tuple(sorted(reachable(needs.get(index, ()), needs.__getitem__)))
        )
        for index, step in enumerate(steps)
    )
