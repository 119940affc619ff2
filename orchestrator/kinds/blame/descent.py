"""One bisection, level by level."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection
from typing import Protocol, TypeVar

from orchestrator.kinds.blame.answer import (
    Bisection,
    Level,
    LevelAnswer,
    Status,
    finest,
    is_faithful,
)
from orchestrator.kinds.blame.files import Suspects, blame_files, blame_link
from orchestrator.kinds.blame.flags import FlagFinder
from orchestrator.kinds.blame.parts import PartFinder
from orchestrator.kinds.blame.probing import MixingError, Probing
from orchestrator.kinds.blame.sources import with_sources
from orchestrator.kinds.building.stages import VariantBuild
from orchestrator.kinds.contract import Run
from orchestrator.kinds.testing.reference import Reference
from workers.build.builder import Build
from workers.build.recipe import load_recipe
from workers.variability.mixing.objects import File, Sides, files_in_both
from workers.variability.probe import SAME, Probed
from workers.variability.search.inquiry import Depth, Inquiry

Value = TypeVar("Value")


class Staging(Protocol):
    def __call__(self, name: str, work: Callable[[], Value]) -> Value: ...


def unstaged(name: str, work: Callable[[], Value]) -> Value:
    """For a bisection that is all within one stage."""
    return work()


class Descent:
    def __init__(
        self, run: Run, reference: Reference, variant: VariantBuild, stage: Staging
    ) -> None:
        self.probing = Probing(run, reference)
        self.levels: list[LevelAnswer] = []
        self._run = run
        self._reference = reference
        self._variant = variant
        self._stage = stage

    def bisect(self, inquiry: Inquiry) -> Bisection:
        try:
            checked = self.check()
            if isinstance(checked, Bisection):
                return checked
            sides, probed = checked
            suspects = self.files(self.link(sides, probed), inquiry)
            if not finest(self.levels):
                return self.answer(Status.UNEXPLAINED, f"no file explains it: {probed.message}")
            if suspects.files and inquiry.depth != Depth.FILE:
                self._descend(PartFinder(self.probing, suspects, inquiry), inquiry.depth)
        except MixingError as error:
            return self.answer(Status.UNEXPLAINED, str(error))
        flags = None
        with contextlib.suppress(MixingError):  # the culprits stand without them
            recipe = load_recipe(sides.variant.recipe, self._run.artifacts)
            flags = self.at("flags", FlagFinder(self.probing, suspects, recipe).smallest)
        status = Status.FOUND if all(each.verified for each in self.levels) else Status.UNEXPLAINED
        return dataclasses.replace(self.answer(status, probed.message), flags=flags)

    def check(self) -> Bisection | tuple[Sides, Probed]:
        """The answer, if there is no steady difference to explain."""
        if not (built := self._variant.built):
            answer = self.answer(Status.UNEXPLAINED, f"it does not build: {self._variant.failure}")
            return dataclasses.replace(answer, built=False)
        if instability := self._reference.calibration.instability:
            return self.answer(Status.UNSTABLE, f"the baseline differs from itself: {instability}")

        def run_twice() -> tuple[Probed, Probed]:
            (linked,) = self.probing.link([built.build])
            (first,) = self.probing.run([(linked, ())])
            return first, first if first.response.result == SAME else self.probing.again(linked)

        first, second = self.at("variant", run_twice)
        if first.response.result == SAME:
            how = (
                "is within the tolerance" if first.response.size else "gives the baseline's result"
            )
            return self.answer(Status.NO_DIFFERENCE, f"it {how}")
        if first.response.result != second.response.result:
            return self.answer(Status.UNSTABLE, "it differs from itself")
        return self._sides(self._reference.built.build, built.build), first

    def link(self, sides: Sides, variant: Probed) -> Sides:
        sides, answer = self.at(Level.LINK, lambda: blame_link(self.probing, sides, variant))
        self.levels.append(answer)
        return sides

    def files(self, sides: Sides, inquiry: Inquiry, without: Collection[File] = ()) -> Suspects:
        """`without` are files that stay the baseline's."""
        suspects, answer = self.at(
            Level.FILE, lambda: blame_files(self.probing, sides, inquiry, without)
        )
        self.levels.append(answer)
        return suspects

    def at(self, level: str, work: Callable[[], Value]) -> Value:
        self.probing.level = str(level)
        return self._stage(str(level), work)

    def answer(self, status: Status, message: str) -> Bisection:
        executions = {"baseline": self._reference.executions, **self.probing.executions}
        tree = load_recipe(self._reference.built.build.recipe, self._run.artifacts).tree
        levels = tuple(with_sources(each, tree, self._run.artifacts) for each in self.levels)
        return Bisection(
            baseline=self._reference.baseline.variant.name,
            variant=self._variant.variant.name,
            test=self._reference.plan.name,
            status=status,
            message=message,
            executions=sum(executions.values()),
            executions_by_level=executions,
            faithful=is_faithful(levels),
            culprits=finest(levels),
            levels=levels,
        )

    def _descend(self, finder: PartFinder, depth: Depth) -> None:
        in_other_files = self.levels[-1].remaining
        finders = {Level.FUNCTION: finder.functions, Level.LINE: finder.lines}
        for level in list(finders)[: 2 if depth == Depth.LINE else 1]:
            answer = self.at(level, finders[level])
            left = [each for each in (answer.remaining, in_other_files) if each is not None]
            self.levels.append(dataclasses.replace(answer, remaining=max(left, default=None)))

    def _sides(self, baseline: Build, variant: Build) -> Sides:
        recipes = [load_recipe(each.recipe, self._run.artifacts) for each in (baseline, variant)]
        return Sides(
            baseline, variant, files_in_both(recipes[0], recipes[1], self.probing.executables)
        )
