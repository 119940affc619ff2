"""Mixes two builds file by file."""

import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from workers.build.builder import Build, Builder
from workers.build.elf import fingerprint
from workers.build.recipe import Recipe, Role
from workers.graphs import reachable
from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.mixing.assembly import arithmetic_in
from workers.variability.mixing.pairing import weight_of


@dataclass(frozen=True, order=True)
class File:
    """One source file, with the step that compiles it in each build."""

    name: str
    baseline_step: int
    variant_step: int


@dataclass(frozen=True)
class FileInBoth:
    file: File
    baseline: Build
    variant: Build


@dataclass(frozen=True)
class Sides:
    baseline: Build
    variant: Build
    files: tuple[File, ...]
    linked_as_variant: bool = True

    def mixed(self, taken: Collection[File], objects: Mapping[File, str] | None = None) -> Build:
        """Mix a build.

        `taken` are the variant's, `objects` are artifacts, and the rest are the baseline's.
        """
        if self.linked_as_variant:
            own, lender = self.variant, self.baseline
            steps = {file: (file.variant_step, file.baseline_step) for file in self.files}
        else:
            own, lender = self.baseline, self.variant
            steps = {file: (file.baseline_step, file.variant_step) for file in self.files}
        borrowed = [steps[file] for file in steps if (file in taken) != self.linked_as_variant]
        supplied = sorted((steps[file][0], digest) for file, digest in (objects or {}).items())
        return dataclasses.replace(
            own, lender=lender, borrowed=tuple(borrowed), supplied=tuple(supplied)
        )

    def of(self, file: File) -> FileInBoth:
        return FileInBoth(file, self.baseline, self.variant)


def files_in_both(
    baseline: Recipe, variant: Recipe, executables: Collection[str]
) -> tuple[File, ...]:
    ours, theirs = _objects(baseline, executables), _objects(variant, executables)
    return tuple(File(key[0], step, theirs[key]) for key, step in ours.items() if key in theirs)


def _objects(recipe: Recipe, executables: Collection[str]) -> dict[tuple[str, int], int]:
    """Index steps by their source and, for one that is compiled more than once, its count."""
    roots = recipe.programs(executables) if executables else []
    objects, seen = {}, Counter[str]()
    for index in sorted(reachable([*roots, *recipe.plug_ins], lambda i: recipe.steps[i].inputs)):
        step = recipe.steps[index]
        if step.role == Role.OBJECT and not step.compiler:
            objects[step.name, seen[step.name]] = index
            seen[step.name] += 1
    return objects


@trial_function("blame.weigh_file")
def weigh_file(both: FileInBoth, attempt: Attempt) -> float:
    """Return how likely its two objects are to give different results; 0 if their code is
    the same."""
    sides = ((both.baseline, both.file.baseline_step), (both.variant, both.file.variant_step))
    builders = [(Builder(build, attempt), step) for build, step in sides]
    paths = [builder.cache.files.path(builder.product(step)) for builder, step in builders]
    if paths[0] == paths[1]:
        return 0
    ours, theirs = (builder.disassembly(step) for builder, step in builders)
    if ours and ours == theirs and fingerprint(paths[:1]) == fingerprint(paths[1:]):
        return 0
    words = (re.findall(r":\t(v?[adfhmrs]\w+[sdpl]|f\w+)\s", listing) for listing in (ours, theirs))
    return weight_of(*map(arithmetic_in, words))
