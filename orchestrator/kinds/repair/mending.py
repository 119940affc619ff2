"""Finds the files to take a variant's flags back from, so that every test passes."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.kinds.blame.descent import Descent
from orchestrator.kinds.blame.probing import MixingError
from workers.build.builder import Build
from workers.build.flags import Flags
from workers.build.recipe import Recipe
from workers.build.umbrellas import undoing
from workers.variability.mixing.objects import File, Sides
from workers.variability.probe import Probed
from workers.variability.search.inquiry import Depth, Inquiry


@dataclass(frozen=True)
class Mending:
    """The variant, but for these files and perhaps the link, which are as in `sides.baseline`."""

    sides: Sides
    files: tuple[File, ...] = ()
    undo: tuple[str, ...] | None = None
    """Flags after the variant's own that have been seen to do that."""

    @property
    def build(self) -> Build:
        return self.sides.mixed(set(self.sides.files) - set(self.files))

    def passes(self, descents: Sequence[Descent]) -> bool:
        return not any(_probed(each, self).differs for each in descents)


def mended(mending: Mending, descent: Descent, differing: tuple[Sides, Probed]) -> Mending:
    """Add what one more test needs."""
    sides, variant = differing
    sides = descent.link(sides, variant)
    as_variant = mending.sides.linked_as_variant and not descent.levels[-1].culprits
    sides = dataclasses.replace(sides, linked_as_variant=as_variant and sides.linked_as_variant)
    mending = dataclasses.replace(
        mending, sides=dataclasses.replace(mending.sides, linked_as_variant=sides.linked_as_variant)
    )
    # With a tolerance, the largest culprits may be all that has to go.
    rules = descent.probing.reference.plan.rules
    inquiry = Inquiry(Depth.FILE, biggest=1 if rules.tolerance or rules.judge else None)
    while not descent.at("verify", functools.partial(mending.passes, [descent])):
        found = descent.files(sides, inquiry, without=mending.files).files
        if not found:
            raise MixingError("it differs even with every file built as the baseline's")
        mending = dataclasses.replace(mending, files=(*mending.files, *found))
    return mending


def by_appending(mending: Mending, recipe: Recipe, descents: Sequence[Descent]) -> Mending:
    """A build tool can add flags for one file, but can hardly take any away. So try adding."""
    steps = [recipe.steps[file.variant_step] for file in mending.files or mending.sides.files]
    undo = undoing(mending.sides.variant.flags, mending.sides.baseline.flags, steps)
    still_optimised = tuple(flag for flag in undo if not flag.startswith("-O"))
    for flags in filter(None, (still_optimised, undo)):
        with contextlib.suppress(MixingError):
            if (appended := _appended(mending, flags)).passes(descents):
                return appended
    return mending


def _appended(mending: Mending, undo: tuple[str, ...]) -> Mending:
    def own(file: File) -> File:
        return dataclasses.replace(file, baseline_step=file.variant_step)

    sides, flags = mending.sides, mending.sides.variant.flags
    careful = dataclasses.replace(sides.variant, flags=Flags((*flags.added, *undo), flags.as_built))
    sides = dataclasses.replace(sides, baseline=careful, files=tuple(map(own, sides.files)))
    return Mending(sides, tuple(map(own, mending.files)), undo)


def _probed(descent: Descent, mending: Mending) -> Probed:
    return descent.probing.of_builds([mending.build])[0]
