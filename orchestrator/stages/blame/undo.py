"""The least that has to follow a variant's flags to give the baseline's result back."""

import dataclasses
from collections.abc import Callable, Collection, Sequence

from orchestrator.stages.blame.probing import MixingError, Probing
from workers.build.builder import Build
from workers.build.flags import Flags
from workers.build.recipe import Recipe
from workers.build.umbrellas import undoing
from workers.variability.mixing.objects import File, Sides

Undo = tuple[str, ...]


def with_undo(sides: Sides, undo: Undo) -> Sides:
    """Put the variant, with these flags after its own, in the baseline's place."""
    files = (dataclasses.replace(file, baseline_step=file.variant_step) for file in sides.files)
    return dataclasses.replace(sides, baseline=appended(sides.variant, undo), files=tuple(files))


def appended(build: Build, flags: Sequence[str]) -> Build:
    return dataclasses.replace(
        build, flags=Flags((*build.flags.added, *flags), build.flags.as_built)
    )


def taken_back(sides: Sides, files: Collection[File]) -> Build:
    """Return the variant, with these files and perhaps the link taken back."""
    steps = {file.variant_step for file in files}
    return sides.mixed([file for file in sides.files if file.variant_step not in steps])


def least_undo(
    sides: Sides, files: Collection[File], recipe: Recipe, probings: Sequence[Probing]
) -> Undo | None:
    """Find the fewest appended flags with which these files, and the link, pass every test."""

    def is_enough(undo: Undo) -> bool:
        build = taken_back(with_undo(sides, undo), files)
        try:
            return not any(each.of_builds([build])[0].differs for each in probings)
        except MixingError:
            return False

    steps = [recipe.steps[file.variant_step] for file in files or sides.files]
    tiers = undoing(sides.variant.flags, sides.baseline.flags, steps, sides.variant.toolchain)
    for flag in tiers[0]:
        if is_enough((flag,)):
            return (flag,)
    for count in range(1, len(tiers) + 1):
        if is_enough(undo := tuple(flag for tier in tiers[:count] for flag in tier)):
            return _thinned(undo, is_enough)
    return None


def _thinned(undo: Undo, is_enough: Callable[[Undo], bool]) -> Undo:
    """Drop each flag that can go, the costliest first."""
    for flag in reversed(undo):
        if (fewer := tuple(each for each in undo if each != flag)) and is_enough(fewer):
            undo = fewer
    return undo
