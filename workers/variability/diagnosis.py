"""Trials that find the place of a crash, a NaN, or heap memory that is read before it is set.

They are given a build with debug information, whose code is that of the build in question.
"""

import contextlib
import re
import signal
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from workers.build.builder import Builder, BuildError
from workers.build.families import Language
from workers.build.trials import Built
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.compare import Agreement, Comparer
from workers.variability.faults import Fault, Frame, located, symbolised
from workers.variability.mixing.objects import FileInBoth
from workers.variability.observe import BITS, CRASHES, HEAP, TRAPS, ObservationRequest, Observer
from workers.variability.probe import Standard

_TRAPS = {
    1: "an integer division by zero",
    2: "an integer overflow",
    3: "a floating-point division by zero",
    4: "a floating-point overflow",
    5: "a floating-point underflow",
    6: "an inexact floating-point result",
    7: "an invalid floating-point operation",
}
"""By SIGFPE's `si_code`."""
_MAX_TRAPS = 200
_EVERY_SITE = 2**62

_MISSING_RETURN = re.compile(r"^(?:\./)?(.+?:\d+):\d+: .*non-void function", re.MULTILINE)


@dataclass(frozen=True)
class Crash:
    fault: Fault
    is_trap: bool = False
    is_stack_overflow: bool = False


@dataclass(frozen=True)
class HeapSearch:
    standard: Standard
    built: Built


@dataclass(frozen=True)
class UnsetHeap:
    fault: Fault | None
    executions: int


@trial_function("blame.locate_crash")
def locate_crash(request: ObservationRequest, attempt: Attempt) -> Crash | None:
    """Find where a run crashes. Return None if no signal of the program's own doing ends it."""
    observer = Observer(request.built, attempt, Artifacts(attempt.folder / "outputs"), [CRASHES])
    observer.observe(request.test, request.timeout)
    if not (crashes := observer.events.details["crash"]):
        return None
    number, code, stack_bytes = map(int, crashes[0].split())
    name = signal.Signals(number).name
    message = f"{name} ({signal.strsignal(number)})"
    if stack_bytes:
        limit = f"{stack_bytes / 2**20:.3g} MiB"
        message = f"a stack overflow ({name}) with a stack limit of {limit}"
    elif number == signal.SIGFPE:
        message = f"a trap ({name}) on {_TRAPS.get(code, 'an arithmetic error')}"
    frames = _frames(observer.events.details["frame"], attempt)
    fault = located(message, frames, observer.sources)
    return Crash(fault, number == signal.SIGFPE, bool(stack_bytes))


@trial_function("blame.locate_non_finite")
def locate_non_finite(request: ObservationRequest, attempt: Attempt) -> list[Fault] | None:
    """List the lines that make a NaN or an infinity, in order. None if that cannot be seen."""
    observer = Observer(request.built, attempt, Artifacts(attempt.folder / "outputs"), [TRAPS])
    observer.observe(request.test, request.timeout)
    if not observer.events.details["trapping"]:
        return None
    traps = (each.partition(" ") for each in observer.events.details["trap"][:_MAX_TRAPS])
    faults = (
        located(_TRAPS.get(int(code), _TRAPS[7]), _frames([frame], attempt), observer.sources)
        for code, _, frame in traps
    )
    return list(dict.fromkeys(faults))


@trial_function("blame.locate_unset_heap")
def locate_unset_heap(search: HeapSearch, attempt: Attempt) -> UnsetHeap:
    """Poison half of the sites that allocate at a time, and follow the half that shows."""
    standard = search.standard
    observer = Observer(search.built, attempt, attempt.artifacts, [BITS, HEAP])
    zeroed = observer.observe(standard.test, standard.timeout, {"SWEEPYARD_POISON": "0 0"})
    comparer = Comparer(zeroed.outputs, standard.rules, standard.ignored, attempt)
    kept = Artifacts(attempt.folder / "outputs")
    observer = Observer(search.built, attempt, kept, [BITS, HEAP])
    executions = 1

    def shows(first: int, end: int) -> bool:
        nonlocal executions
        executions += 1
        variables = {"SWEEPYARD_POISON": f"{first} {end}"}
        seen = observer.observe(standard.test, standard.timeout, variables, record=False)
        return not seen.is_sound or (
            comparer.verdict(seen.outputs, kept).agreement == Agreement.DIFFERS
        )

    if not (zeroed.is_sound and shows(1, _EVERY_SITE)):
        return UnsetHeap(None, executions)
    logged = {int(each.split()[0], 16): each for each in observer.events.details["frame"]}
    sites = sorted(logged)
    while len(sites) > 1:
        first, second = sites[: len(sites) // 2], sites[len(sites) // 2 :]
        sites = first if shows(first[0], first[-1] + 1) else second
    is_confirmed = sites and shows(sites[0], sites[0] + 1)
    frames = _frames([logged[sites[0]]] if is_confirmed else [], attempt)
    message = "heap memory is read before it is set" + "; it is allocated" * bool(is_confirmed)
    return UnsetHeap(located(message, frames, observer.sources, True), executions)


def _frames(logged: Iterable[str], attempt: Attempt) -> Iterator[Frame]:
    for offset, _, module in (each.partition(" ") for each in logged):
        yield from chain(*symbolised(module, [offset], attempt))


@trial_function("blame.missing_returns")
def missing_returns(both: FileInBoth, attempt: Attempt) -> list[str]:
    """Return the places where a function can end without its value. No C sanitizer sees that."""
    builder, step = Builder(both.baseline, attempt), both.file.baseline_step
    if builder.recipe.steps[step].language == Language.FORTRAN:
        return []
    with contextlib.suppress(BuildError):
        builder.translate(step, ["-c", "-Wno-all", "-Wreturn-type"], quiet=False)
    return _MISSING_RETURN.findall(attempt.last_log)
