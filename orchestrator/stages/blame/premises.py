"""Tests what blame takes for granted: that the program is sound, and that its builds can be mixed.

A program that reads memory which it has not set, or does not own, gives whatever its neighbours
left there. A search would verify those neighbours as culprits. So each build first runs under
sanitizers with its memory poisoned, and an error that shows is tried as the cause.
"""

import dataclasses
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.model.phrases import some
from orchestrator.stages.blame.answer import Culprit, Level
from orchestrator.stages.blame.files import blame_files
from orchestrator.stages.blame.parts import PartFinder
from orchestrator.stages.blame.probing import Linked, MixingError, Probing
from orchestrator.stages.blame.undo import appended
from workers.build.builder import Build
from workers.build.checks import CHECKING_VARIABLES, Check, flags_for
from workers.variability.diagnosis import (
    Crash,
    HeapSearch,
    locate_crash,
    locate_non_finite,
    locate_unset_heap,
    missing_returns,
)
from workers.variability.faults import Fault
from workers.variability.mixing.layout import changed_layouts
from workers.variability.mixing.objects import File, Sides
from workers.variability.observe import ObservationRequest
from workers.variability.probe import SAME, Probed
from workers.variability.search.inquiry import Inquiry

ROUNDING = 1e-6
"""A difference up to this size that outlasts a change of the memory's layout is not garbage."""
_CHANGES_ARITHMETIC = re.compile(r"^-m|^-Ofast|math|-fp-|-ffp-|-fcx-|precision|float")
_SANITIZERS_OWN = ("stack-overflow", "out-of-memory", "allocation-size", "requested allocation")
"""Reports that the sanitizer's own appetite may have caused."""


@dataclass(frozen=True)
class ProgramError:
    message: str
    culprits: tuple[Culprit, ...] = ()
    crash: Crash | None = None


def error_at(fault: Fault, effect: float, crash: Crash | None = None) -> ProgramError:
    function = fault.function or None
    place = Culprit(Level.LINE, fault.file, function, fault.line, effect, cause=fault.message)
    return ProgramError(str(fault), (place,) if fault.file else (), crash)


def crash_of(probing: Probing, build: Build) -> Crash | None:
    (linked,) = probing.build([appended(build, ["-g"])])
    if linked.made.failure:
        return None
    request = ObservationRequest(linked.built, probing.standard.test, probing.standard.timeout)
    probing.executions[probing.level] += 1
    return probing.on_test_node(locate_crash, request)


def first_nan(probing: Probing, variant: Build) -> Fault | None:
    """Find the first line where the variant makes a NaN or an infinity, and the baseline none."""
    builds = [appended(each, ["-g"]) for each in (probing.reference.built.build, variant)]
    places = []
    try:
        for linked in probing.build(builds):
            request = ObservationRequest(
                linked.built, probing.standard.test, probing.standard.timeout
            )
            places.append(
                None if linked.made.failure else probing.on_test_node(locate_non_finite, request)
            )
    except MixingError:
        return None
    usual = {(each.file, each.line) for each in places[0] or ()}
    return next((e for e in places[1] or () if e.file and (e.file, e.line) not in usual), None)


def check_layouts(probing: Probing, sides: Sides, files: Sequence[File]) -> None:
    """Raise MixingError if these files lay data out in two ways."""
    changes = probing.work(changed_layouts, map(sides.of, files))
    for file, changed in zip(files, changes, strict=True):
        if changed:
            raise MixingError(
                f"the two builds give {some(changed)} another layout in {file.name}, so a mixture "
                "of them is not a valid program; give the baseline the flags that decide it"
            )


def check_returns(
    probing: Probing, sides: Sides, files: Sequence[File], flags: Sequence[str]
) -> None:
    """Raise MixingError if no flag accounts for the difference, and a missing `return` could."""
    if any(map(_CHANGES_ARITHMETIC.search, flags)):
        return
    if places := [
        p for found in probing.work(missing_returns, map(sides.of, files)) for p in found
    ]:
        raise MixingError(
            f"a function can end without returning its value, at {some(places)}; its caller then "
            "gets whatever another function left, so mend that first"
        )


class Premises:
    def __init__(
        self, probing: Probing, sides: Sides, variant: Probed, varies: bool = False
    ) -> None:
        self.sides = sides
        """To search between. They are the builds in question, unless those need steadying."""
        self.remarks: list[str] = []
        """Errors that are not the cause, and checks that could not be made."""
        self._undefined: Fault | None = None
        self._probing = probing
        self._variant = variant
        self._varies = varies

    def program_error(self) -> ProgramError | None:
        size = self._variant.response.size
        if self._variant.fault:
            return error_at(self._variant.fault, size)
        if self._variant.outputs is None and (crash := crash_of(self._probing, self.sides.variant)):
            if crash.is_trap or crash.is_stack_overflow:
                return error_at(crash.fault, size, crash)
            self.remarks.append(f"it crashes with {crash.fault}")

        baseline, variant = self._checked()
        for checked in filter(None, (variant, baseline)):
            fault = checked.fault
            if fault and not any(each in fault.message for each in _SANITIZERS_OWN):
                if self._is_harmless(fault, baseline, variant):
                    self.remarks.append(f"it also has an error that is not the cause: {fault}")
                elif fault.is_memory_error or not self._variant.outputs:
                    return error_at(fault, size)
                else:
                    self._undefined = fault
                break
        if baseline is None or baseline.response.result != SAME:
            return self._unset_variable() or self._unset_heap()
        return None

    def error_among(self, culprits: Sequence[Culprit]) -> ProgramError | None:
        """Blame undefined arithmetic if the search has ended where it stands."""
        if not (fault := self._undefined):
            return None
        if any(_holds(each, fault) for each in culprits):
            return error_at(fault, self._variant.response.size)
        self.remarks.append(f"it also has an error, to which the search did not lead: {fault}")
        return None

    def _checked(self) -> tuple[Probed | None, Probed | None]:
        """Run both builds with as many checks as their toolchains have."""
        builds = (self.sides.baseline, self.sides.variant)
        checked = [self._built(build, Check.SANITIZE) for build in builds]
        if not all(checked):
            self.remarks.append("memory errors were not ruled out, for want of a sanitizer")
        ran = iter(self._probing.run([(_sanitizing(each), ()) for each in checked if each]))
        baseline, variant = (next(ran) if each else None for each in checked)
        return baseline, variant

    def _is_harmless(self, fault: Fault, baseline: Probed | None, variant: Probed | None) -> bool:
        """Tell whether the builds still differ as they did, with the error's effect now fixed."""
        if not (baseline and variant and variant.outputs and baseline.response.result == SAME):
            return False
        if variant.response.result == SAME or (self._varies and fault.is_memory_error):
            return False
        is_as_before = variant.exact == self._variant.exact
        is_small = max(variant.response.size, self._variant.response.size) <= ROUNDING
        return is_small or (is_as_before and not _is_wild(variant, fault))

    def _unset_variable(self) -> ProgramError | None:
        zeroed = self._built(self.sides.baseline, Check.ZERO)
        poisoned = self._built(self.sides.baseline, Check.POISON)
        if not (zeroed and poisoned):
            self.remarks.append(
                "unset variables were not ruled out, for want of a flag to set them"
            )
            return None
        self._probing.measure_from(*self._probing.run([(zeroed, ())]))
        with_zeros, with_poison = self._probing.run([(zeroed, ()), (poisoned, ())])
        if with_zeros.response.result == with_poison.response.result:
            self._probing.measure_from(None)
            return None
        files = tuple(
            dataclasses.replace(f, variant_step=f.baseline_step) for f in self.sides.files
        )
        culprits = self._owners(Sides(zeroed.built.build, poisoned.built.build, files))
        self._probing.measure_from(None)
        where = some([f"{each.function or each.file}" for each in culprits]) or "the program"
        message = f"a variable of {where} is read before it is set"

        steadied = self._built(self.sides.variant, Check.ZERO)
        if steadied and with_zeros.exact == SAME:
            (probed,) = self._probing.run([(steadied, ())])
            if probed.outputs and probed.exact == self._variant.exact:  # zeros are what both read
                self.remarks.append(f"it also has an error that is not the cause: {message}")
                self.sides = Sides(zeroed.built.build, steadied.built.build, self.sides.files)
                return None
        return ProgramError(message, culprits)

    def _owners(self, sides: Sides) -> tuple[Culprit, ...]:
        """Find the functions whose variables change the result when they start out poisoned."""
        try:
            suspects, files = blame_files(self._probing, sides, Inquiry(), ())
            functions = PartFinder(self._probing, suspects, Inquiry()).functions()
        except MixingError:
            return ()
        found = functions.culprits if functions.faithful and functions.culprits else files.culprits
        effect, cause = self._variant.response.size, "has a variable that is read before it is set"
        return tuple(dataclasses.replace(each, effect=effect, cause=cause) for each in found)

    def _unset_heap(self) -> ProgramError | None:
        (linked,) = self._probing.build([appended(self.sides.baseline, ["-g"])])
        if linked.made.failure:
            return None
        found = self._probing.on_test_node(
            locate_unset_heap, HeapSearch(self._probing.standard, linked.built)
        )
        self._probing.executions[self._probing.level] += found.executions
        return error_at(found.fault, self._variant.response.size) if found.fault else None

    def _built(self, build: Build, check: Check) -> Linked | None:
        for flags in flags_for(check, build.toolchain, self._probing.recipe_of(build)):
            (linked,) = self._probing.build([appended(build, flags)])
            if not linked.made.failure:
                return linked
        return None


def _sanitizing(linked: Linked) -> Linked:
    built = dataclasses.replace(linked.built, variables=dict(CHECKING_VARIABLES))
    return dataclasses.replace(linked, built=built)


def _holds(culprit: Culprit, fault: Fault) -> bool:
    if culprit.level == Level.LINE:
        return (culprit.file, culprit.line) == (fault.file, fault.line)
    if culprit.function and fault.function:
        return culprit.function.partition("(")[0] == fault.function.partition("(")[0]
    return culprit.file == fault.file


def _is_wild(variant: Probed, fault: Fault) -> bool:
    """Tell whether a difference is large enough to be the undefined behaviour's doing."""
    return not fault.is_memory_error or math.isinf(variant.response.size)
