"""Iterative refinement: analyses the program again until no imprecision can be removed.

The first pass summarises every loop and ignores the contents of messages. If a count depends on a
loop's result, the next pass tabulates or unrolls that loop. If it depends on a message, the next
pass matches the receive with its send.
"""

import functools
import math
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workers.graphs import reachable
from workers.prediction.analysis import libc
from workers.prediction.analysis.arguments import command_line
from workers.prediction.analysis.calls import Calls
from workers.prediction.analysis.finishing import Finisher, Imprecision
from workers.prediction.analysis.loops import MAX_STEPS, TooLongError
from workers.prediction.analysis.trace import ExhaustedError, Hints, Matches, TooHardError, Trace
from workers.prediction.analysis.unknowns import Unknowns
from workers.prediction.code.model import Code
from workers.prediction.prediction import THREADS
from workers.prediction.skeleton import Call, Gap, Node, Operation, Repeat, Skeleton, Work, walk
from workers.prediction.symbolic.evaluate import MAX_RECURRENCE, Point
from workers.prediction.symbolic.guards import NEVER
from workers.prediction.symbolic.terms import DATA, ONE, Cause, Loss, terms_made
from workers.prediction.timing.replay import match_receives

MAX_PASSES = 48
STEPS_FOR_TIME = 60_000
"""The budget for refinement, or for unrolling one loop, where no message depends on it."""
MAX_UNROLLED = 2048
_PATIENCE = 3


@dataclass(frozen=True)
class Question:
    ranks: int
    arguments: tuple[str, ...] = ()
    settings: tuple[tuple[str, float], ...] = ()
    """Values for unknowns."""
    files: tuple[tuple[str, bytes], ...] = ()
    """What the program finds in its working folder, by name."""

    @property
    def threads(self) -> int:
        return int(dict(self.settings).get(THREADS, 1))

    def with_threads(self, count: int) -> "Question":
        return replace(self, settings=tuple((dict(self.settings) | {THREADS: count}).items()))

    @property
    def case(self) -> Hashable:
        """All that a run of the program depends on."""
        return self.ranks, self.arguments, self.files


def analyse(code: Code, question: Question, home: Path, seconds: float = math.inf) -> Skeleton:
    """Refinement ends after `seconds` of processor time, leaving more unknowns.

    The first pass gets less, since its result would be of little use without refinement.
    """
    deadline = time.process_time() + seconds
    hints = Hints(deadline=deadline - seconds / 4 if seconds < math.inf else seconds)
    wanted, patience = set[Hashable](), _PATIENCE
    simplest: Skeleton | None = None
    """The last that took nothing from a message, and so needs no confirming."""
    for _ in range(MAX_PASSES):
        point = Point(question.ranks, hints.parameters)
        trace = Trace(code, point, hints, Unknowns(point, dict(question.settings)))
        trace.files = dict(question.files)
        try:
            nodes, imprecisions = _pass(trace, question.arguments)
        except ExhaustedError:
            break
        except TooLongError as error:
            is_needed = hints.unrolled.get(error.key, MAX_STEPS) == MAX_STEPS
            if not _refine([Imprecision(error.causes, is_needed)], trace)[0]:
                hints.too_long[error.key] = hints.unrolled.pop(error.key, MAX_STEPS)
            continue
        has_news, messages = _refine(imprecisions, trace)
        is_needed = any(e.of_messages and not DATA & _ancestry(e.causes) for e in imprecisions)
        is_late = not simplest or deadline - time.process_time() < 2 / 3 * seconds
        if trace.steps > STEPS_FOR_TIME and is_late and not (is_needed or hints.matches):
            return _skeleton(trace, nodes)
        if not simplest:
            allowance = MAX_STEPS if is_needed else STEPS_FOR_TIME
            hints.deadline = deadline
            hints.last_term = terms_made() + 2 * (terms_made() - trace.first_term) + allowance
        simplest = simplest if hints.matches else _skeleton(trace, nodes)
        patience = _PATIENCE if has_news or messages - wanted else patience - 1
        wanted |= messages
        found = match_receives(nodes, point, home) if wanted else {}
        matches = {key: found[key] for key in wanted & found.keys()}
        is_confirmed = all(
            _senders(matches, key) == _senders(hints.matches, key) for key in hints.matches
        )
        if is_confirmed and not has_news and not (messages & matches.keys() and patience > 0):
            return _skeleton(trace, nodes)
        hints.matches, hints.parameters = matches, point.values
    if not simplest:
        why = " in the time" if time.process_time() > hints.deadline else ""
        raise TooHardError(f"the program is too large to analyse{why}", trace.place)
    return simplest


def _senders(matches: Matches, key: Hashable) -> Mapping[int, Hashable]:
    return {rank: (sender.key, sender.is_in_step) for rank, sender in matches.get(key, {}).items()}


def _pass(trace: Trace, arguments: Sequence[str]) -> tuple[list[Node], list[Imprecision]]:
    code, calls = trace.code, Calls(trace)
    for function in code.constructors:
        calls.enter(function, function.blocks[0].end, [])
    start = code.main.blocks[0].end
    status = calls.enter(code.main, start, command_line(trace, arguments))
    if trace.guard is not NEVER:
        libc.end(trace, status)
    trace.flush()
    finishing = Finisher(trace)
    nodes = list(finishing.nodes(trace.nodes))
    if trace.refusal and not any(_is_real_work(*each) for each in walk(nodes)):
        raise trace.refusal
    return nodes, finishing.imprecisions


def _is_real_work(node: Node, around: Sequence[Repeat]) -> bool:
    """Whether it goes beyond what checking the input takes."""
    if isinstance(node, Work):
        return bool(around and node.operations.get(Operation.FLOP))
    return isinstance(node, Gap) or (isinstance(node, Call) and bool(around))


def _refine(imprecisions: Iterable[Imprecision], trace: Trace) -> tuple[bool, set[Hashable]]:
    """Choose loops to refine. Return whether any are new, and the receives to match."""
    hints = trace.hints
    tabulated: set[Hashable] = set()
    unrolled: dict[Hashable, int] = {}
    last_resort: dict[Hashable, int] = {}
    messages: set[Hashable] = set()
    for imprecision in dict.fromkeys(imprecisions):
        keys = defaultdict(set)
        for cause in _ancestry(imprecision.causes):
            keys[cause.loss].add(cause.key)
        if keys[Loss.DATA]:
            continue
        messages |= keys[Loss.MESSAGE]
        if not keys[Loss.MESSAGE] <= hints.matches.keys():
            continue
        tabulated |= keys[Loss.CARRIED]
        budget = MAX_STEPS if imprecision.of_messages else STEPS_FOR_TIME
        for loops, chosen in ((keys[Loss.LOOP], unrolled), (keys[Loss.CARRIED], last_resort)):
            if all(_can_unroll(key, budget, trace) for key in loops):
                chosen |= {k: max(budget, chosen.get(k, 0)) for k in loops - hints.unrolled.keys()}
    tabulated -= hints.tabulated.keys()
    unrolled = unrolled if unrolled or tabulated else last_resort
    hints.tabulated |= {key: trace.lengths.get(key, 0) < MAX_RECURRENCE for key in tabulated}
    hints.unrolled |= unrolled
    return bool(tabulated or unrolled), messages


def _can_unroll(loop: Hashable, budget: int, trace: Trace) -> bool:
    """Whether the loop is short enough to unroll, as one over the ranks is."""
    is_short = trace.lengths.get(loop, 0) <= max(MAX_UNROLLED, 4 * trace.facts.point.ranks)
    return is_short and trace.hints.too_long.get(loop, 0) < budget >= trace.unroll_costs.get(
        loop, 0
    )


def _ancestry(causes: Iterable[Cause]) -> set[Cause]:
    return set(reachable(causes, lambda cause: cause.parents))


def _with_values(trace: Trace, unknowns: Unknowns, values: Mapping[str, float]) -> Skeleton:
    trace.unknowns = unknowns.with_values(values)
    return _skeleton(trace, list(Finisher(trace).nodes(trace.nodes)))


def _skeleton(trace: Trace, nodes: list[Node]) -> Skeleton:
    return Skeleton(
        nodes=nodes,
        point=trace.unknowns.point,
        unknowns=trace.unknowns.by_symbol,
        assumptions=[each for each in trace.facts.assumptions if each is not ONE],
        notes=list(trace.notes),
        names=trace.names,
        with_values=functools.partial(_with_values, trace, trace.unknowns),
        sizes={
            a: size
            for a, size in trace.memory.sizes.items()
            if a not in trace.memory.allocated_in_loops
        },
    )
