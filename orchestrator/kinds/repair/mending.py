"""Finds the files to take a variant's flags back from, so that every test passes."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.stages.blame.descent import Descent
from orchestrator.stages.blame.premises import check_layouts
from orchestrator.stages.blame.probing import MixingError
from orchestrator.stages.blame.undo import least_undo, taken_back, with_undo
from workers.build.builder import Build
from workers.build.fragments import Fragment, FragmentRequest, find_fragment
from workers.build.program import Program
from workers.build.recipe import Role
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
        return taken_back(self.sides, self.files)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(file.name for file in self.files))

    def passes(self, descents: Sequence[Descent]) -> bool:
        return _passes(self.build, descents)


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
    inquiry = Inquiry(Depth.FILE, biggest=1 if rules.is_lenient else None)
    while not descent.at("verify", functools.partial(mending.passes, [descent])):
        found = descent.files(sides, inquiry, without=mending.files).files
        if not found:
            raise MixingError("it differs even with every file built as the baseline's")
        mending = dataclasses.replace(mending, files=(*mending.files, *found))
    return mending


def by_appending(mending: Mending, descents: Sequence[Descent]) -> Mending:
    """Try undoing by appended flags, since a build tool can hardly take any away."""
    probings = [each.probing for each in descents]
    sides, files = mending.sides, mending.files
    undo = least_undo(sides, files, probings[0].recipe_of(sides.variant), probings)
    if undo is not None:
        sides = with_undo(sides, undo)
        files = tuple(dataclasses.replace(file, baseline_step=file.variant_step) for file in files)
        # Some may have been needed only because the two builds could not be mixed.
        for file in files if len(files) > 1 else ():
            fewer = tuple(each for each in files if each != file)
            files = fewer if _passes(taken_back(sides, fewer), descents) else files
    if set(files) != set(sides.files):
        check_layouts(probings[0], sides, files)
    return Mending(sides, files, undo)


def fragment_for(mending: Mending, program: Program, descents: Sequence[Descent]) -> Fragment:
    """Write text for the project's own build, if that build then passes every test."""
    if not (mending.undo and program.own_build):
        return Fragment()
    probing, variant = descents[0].probing, mending.sides.variant
    request = FragmentRequest(
        build=program.own_build,
        toolchain=variant.toolchain,
        timeout=program.timeout,
        recipe=variant.recipe,
        sources=mending.names,
        flags=mending.undo,
        also_link=not mending.sides.linked_as_variant,
    )
    (fragment,) = probing.work(find_fragment, [request], whole_node=True)
    if fragment.problem:
        return fragment
    rebuilt = dataclasses.replace(variant, recipe=fragment.recipe)
    if not variant.flags.as_built:  # its flags would replace the fragment's too
        recipe = probing.recipe_of(rebuilt)
        reached = {
            step.name
            for step in recipe.steps
            if step.role == Role.OBJECT and set(mending.undo) <= set(step.words)
        }
        rebuilt = taken_back(mending.sides, [f for f in mending.sides.files if f.name in reached])
    if not _passes(rebuilt, descents):
        return Fragment(problem="the build files, tried with them added, do not give that result")
    return fragment


def _passes(build: Build, descents: Sequence[Descent]) -> bool:
    return not any(each.probing.of_builds([build])[0].differs for each in descents)
