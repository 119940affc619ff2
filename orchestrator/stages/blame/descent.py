"""One bisection, level by level."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection
from typing import TypeVar

from orchestrator.plugin.contract import Run
from orchestrator.stages.blame.answer import (
    Bisection,
    Level,
    LevelAnswer,
    Status,
    finest,
    is_faithful,
)
from orchestrator.stages.blame.environment import blame_environment
from orchestrator.stages.blame.files import Suspects, blame_files, blame_link
from orchestrator.stages.blame.flags import FlagFinder
from orchestrator.stages.blame.parts import PartFinder
from orchestrator.stages.blame.premises import (
    ROUNDING,
    Premises,
    ProgramError,
    check_layouts,
    check_returns,
)
from orchestrator.stages.blame.probing import MixingError, Probing
from orchestrator.stages.blame.sources import with_sources
from orchestrator.stages.blame.undo import Undo, least_undo
from orchestrator.stages.build.building import VariantBuild
from orchestrator.stages.test.reference import Reference
from workers.build.recipe import load_recipe
from workers.variability.mixing.objects import File, Sides, files_in_both
from workers.variability.probe import SAME, Probed
from workers.variability.rounding.judgement import Rounding
from workers.variability.search.inquiry import Depth, Inquiry

Value = TypeVar("Value")

_STRICT_ALIASING = "-fstrict-aliasing"
"""It changes no result of a program that keeps to the language's rules."""


class Descent:
    def __init__(self, run: Run, reference: Reference, variant: VariantBuild) -> None:
        self.probing = Probing(run, reference)
        self.levels: list[LevelAnswer] = []
        self._run = run
        self._reference = reference
        self._variant = variant

    def bisect(self, inquiry: Inquiry) -> Bisection:
        try:
            checked = self.check()
            if isinstance(checked, Bisection):
                return checked
            premises = Premises(self.probing, *checked)
            if error := self.at("premises", premises.program_error):
                return self.erroneous(error, premises.sides)
            bisection = self._search(premises.sides, checked[1], inquiry)
        except MixingError as failure:
            self.levels = [each for each in self.levels if each.level == Level.ENVIRONMENT]
            return self.answer(Status.UNEXPLAINED, str(failure))
        if error := premises.error_among(bisection.culprits):
            return self.erroneous(error, premises.sides)
        return dataclasses.replace(bisection, remarks=tuple(premises.remarks))

    def erroneous(self, error: ProgramError, sides: Sides) -> Bisection:
        """Answer with a program error and, for a trap or stack overflow, the flags behind it."""
        flags = None
        if error.crash:
            own = tuple(file for file in sides.files if file.name == error.crash.fault.file)
            with contextlib.suppress(MixingError):
                origin, alone = self.probing.of_builds([sides.mixed(()), sides.mixed(own)])
                suspects = Suspects(sides, sides.files if alone.outputs else own, origin, alone)
                flags, _ = self._flags(suspects)
        tree = self.probing.recipe_of(sides.baseline).tree
        places = with_sources(LevelAnswer(Level.LINE, 0, error.culprits), tree, self._run.artifacts)
        answer = self.answer(Status.PROGRAM_ERROR, error.message)
        return dataclasses.replace(answer, culprits=places.culprits, flags=flags, faithful=True)

    def _search(self, sides: Sides, variant: Probed, inquiry: Inquiry) -> Bisection:
        message = variant.message + (f"; {variant.rounding}" if variant.rounding else "")
        if found := self.at(Level.ENVIRONMENT, lambda: blame_environment(self.probing, sides)):
            self.levels.append(found)
            (variant,) = self.probing.of_builds([sides.variant])
            if variant.response.result == SAME:
                return self.answer(Status.FOUND, message)
        suspects = self.files(self.link(sides, variant), inquiry)
        self.at("premises", lambda: check_layouts(self.probing, sides, suspects.files))
        if not finest(self.levels):
            return self.answer(Status.UNEXPLAINED, f"no file explains it: {message}")
        if suspects.files and inquiry.depth != Depth.FILE:
            self._descend(PartFinder(self.probing, suspects, inquiry), inquiry.depth)
        flags: Undo | None = None
        undone_by: Undo = ()
        with contextlib.suppress(MixingError):  # the culprits stand without them
            flags, undone_by = self._flags(suspects)
        if variant.response.size > ROUNDING:
            check_returns(self.probing, sides, suspects.files, flags or ())
        status = Status.FOUND if all(each.verified for each in self.levels) else Status.UNEXPLAINED
        if _STRICT_ALIASING in (flags or ()):
            status, message = Status.PROGRAM_ERROR, f"it breaks the aliasing rules: {message}"
        return dataclasses.replace(self.answer(status, message), flags=flags, undone_by=undone_by)

    def _flags(self, suspects: Suspects) -> tuple[Undo, Undo]:
        """Find the fewest flags that make the difference and, within a level, that undo it."""
        recipe = self.probing.recipe_of(suspects.sides.variant)
        finder = FlagFinder(self.probing, suspects, recipe)
        flags = self.at("flags", finder.smallest)
        if _STRICT_ALIASING in flags or not finder.has_opened_a_level:
            return flags, ()
        undo = functools.partial(least_undo, suspects.sides, suspects.files, recipe, [self.probing])
        return flags, self.at("flags", undo) or ()

    def check(self) -> Bisection | tuple[Sides, Probed]:
        """Run the variant. Return the answer if there is no steady difference to explain."""
        failure = self._variant.failure_for(self._reference.plan.test)
        if failure or not (sides := self.sides()):
            answer = self.answer(Status.UNEXPLAINED, f"it does not build: {failure}")
            return dataclasses.replace(answer, built=False)
        ours, theirs = sides.baseline.toolchain, sides.variant.toolchain
        if (
            ours.machine != theirs.machine
            or self._reference.needs_under(theirs) != self._reference.needs
        ):
            return self.answer(
                Status.UNEXPLAINED,
                "the two builds run on different machines, so they cannot be mixed; bisect it "
                f"against a baseline of `{self._variant.variant.toolchain}` that agrees with this "
                "one, as `-O0 -ffp-contract=off` often does",
            )
        if instability := self._reference.calibration.instability:
            return self.answer(Status.UNSTABLE, f"the baseline differs from itself: {instability}")

        def runs() -> list[Probed]:
            (linked,) = self.probing.link([sides.variant])
            if (
                self._reference.plan.rules.by_rounding
                and self.probing.run([(linked, ())])[0].differs
            ):
                self.probing.judge_by_rounding()
            first = self.probing.run([(linked, ())])
            return first + self.probing.again(linked, self._reference.runs_of() - 1)

        first, *others = self.at("variant", runs)
        if any(each.response.result != first.response.result for each in others):
            worst = max([first, *others], key=lambda each: each.response.size)
            if error := self.at(
                "premises", Premises(self.probing, sides, worst, True).program_error
            ):
                return self.erroneous(error, sides)
            return self.answer(Status.UNSTABLE, "it differs from itself")
        if self._reference.plan.rules.by_rounding and first.differs and first.outputs:
            noise, judged = self._reference.noise, first.rounding
            doubt = judged.reason if judged and judged.rounding == Rounding.UNDECIDED else ""
            if doubt := doubt or (noise.obstacle if noise else ""):
                return self.answer(Status.UNEXPLAINED, f"it cannot be told from rounding: {doubt}")
        if first.response.result == SAME and not first.fault:
            how = "gives the baseline's result" + ", as printed" * first.is_as_printed
            how = "is within the tolerance" if first.response.size else how
            return self.answer(Status.NO_DIFFERENCE, f"it {how}")
        return sides, first

    def link(self, sides: Sides, variant: Probed) -> Sides:
        sides, answer = self.at(Level.LINK, lambda: blame_link(self.probing, sides, variant))
        self.levels.append(answer)
        return sides

    def files(self, sides: Sides, inquiry: Inquiry, without: Collection[File] = ()) -> Suspects:
        """Blame files. Those in `without` stay the baseline's."""
        suspects, answer = self.at(
            Level.FILE, lambda: blame_files(self.probing, sides, inquiry, without)
        )
        self.levels.append(answer)
        return suspects

    def at(self, level: str, work: Callable[[], Value]) -> Value:
        self.probing.level = str(level)
        return self._run.stage(str(level), work)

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

    def sides(self) -> Sides | None:
        """Return the two builds, if the variant has one."""
        baseline, variant = self._reference.baseline.build, self._variant.build
        if not (baseline and variant and self._variant.built):
            return None
        ours, theirs = map(self.probing.recipe_of, (baseline, variant))
        return Sides(baseline, variant, files_in_both(ours, theirs, self.probing.executables))
