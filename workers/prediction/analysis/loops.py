"""Executes a loop: summarised, once with a symbolic counter, or else unrolled.

To summarise, each loop-carried value starts as an opaque placeholder. What the body makes of it
shows its recurrence, and the body is executed again with the solution. At the fixed point, every
value at the top of the body is either right for all iterations or opaque.

An inner loop is summarised again for each execution of the outer body. It then starts from the
recurrences that it had the last time, so that one execution is enough to prove them by induction.
"""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from workers.prediction.analysis import trips
from workers.prediction.analysis.carried import (
    LoopCarried,
    induction_variables,
    list_cursors,
    solve_rotations,
    tabulate,
)
from workers.prediction.analysis.effects import Effects
from workers.prediction.analysis.memory import AccessLog
from workers.prediction.analysis.trace import Edge, TooHardError, Trace
from workers.prediction.code.flow import callee_of, may_send
from workers.prediction.code.model import WORD, Block, Instruction, Loop, Operand
from workers.prediction.skeleton import Node, Repeat, Work, communicates
from workers.prediction.symbolic.guards import ALWAYS, NEVER, Guard, literal, restrict
from workers.prediction.symbolic.terms import (
    DATA,
    ONE,
    ZERO,
    Cause,
    Role,
    Term,
    causes_of,
    constant,
    opaque,
    symbol,
)

MAX_STEPS = 400_000
"""The most instructions that unrolling one loop may execute."""
_MAX_UNDECIDED = 32
_MAX_TRIES = 40
_MAX_LIST = 256
_FEW = 3


@dataclass
class UnrollError(Exception):
    """A summarised loop must be unrolled, because it walks through text or a function table."""

    key: Hashable
    is_for_good: bool = True
    """Otherwise it is unrolled only this time, because it is short."""


@dataclass
class TooLongError(Exception):
    """Unrolling ran over its budget. `causes` say why the exit is not known, if it is not."""

    key: Hashable
    causes: frozenset[Cause]


class Frame(Protocol):
    """The call in which a loop runs."""

    trace: Trace
    values: dict[Instruction, Term]

    def value(self, operand: Operand) -> Term: ...
    def follow(
        self,
        region: Sequence[Block | Loop],
        entries: list[Edge],
        after_header: Callable[[list[Edge]], None],
    ) -> list[Edge]: ...


def follow_loop(frame: Frame, loop: Loop, entry: Edge) -> list[Edge]:
    """Return the loop's exit edges."""
    trace = frame.trace
    key = trace.calls, loop
    if key not in trace.hints.unrolled and (
        key in trace.hints.too_long or not _walks_known_list(trace, loop, entry)
    ):
        try:
            return _LoopSummary(frame, loop, entry, symbol(Role.INDEX, key)).exits()
        except UnrollError as error:
            if error.key != key:
                raise
            if error.is_for_good:
                trace.hints.unrolled[key] = MAX_STEPS
    return _unroll(frame, loop, entry, key)


def _walks_known_list(trace: Trace, loop: Loop, entry: Edge) -> bool:
    """Whether the loop walks a short linked list whose nodes are known, such as one of options."""
    for phi, offset in list_cursors(loop).items():
        node = entry.values[phi]
        for _ in range(_MAX_LIST):
            if node.role is Role.ADDRESS:
                node = trace.memory.layer(node, entry.contents).read(
                    constant(offset), WORD, trace.facts
                )
        if node is ZERO:
            return True
    return False


def _once(
    frame: Frame, loop: Loop, entry: Edge, index: Term | None
) -> tuple[Edge | None, list[Edge]]:
    """Execute one iteration, and return its back edge and its exits."""
    trace = frame.trace

    def limit(edges: list[Edge]) -> None:
        staying = [edge.guard for edge in edges if edge.target in loop.blocks]
        if index and len(staying) == 1:
            is_alone = sum(not loop.blocks.issuperset(b.successors) for b in loop.blocks) == 1
            implied_tests = staying[0].implied_tests
            is_alone = is_alone and len(implied_tests) == 1
            counts = (trips.closed_form(trace, index, test, is_alone) for test in implied_tests)
            count = trips.least(each for each in counts if each and not each.causes)
            if (
                is_alone
                and count
                and index.key not in trace.hints.too_long
                and _is_few(count, loop)
            ):
                raise UnrollError(index.key, is_for_good=False)
            trace.facts.limit(index, count)

    edges = frame.follow(loop.region, [entry], limit)
    backs = [edge for edge in edges if edge.target is loop.header]
    results = {each: frame.values[each] for each in loop.results if each in frame.values}
    exits = [replace(e, values=results | e.values) for e in edges if e.target is not loop.header]
    return trace.joined(backs) if backs else None, exits


def _is_few(count: Term, loop: Loop) -> bool:
    """Whether unrolling is cheaper than a summary, as for a loop over a halo's three axes."""
    if count.number is None or count.number > _FEW:
        return False
    callees = {callee_of(each) for block in loop.blocks for each in block.body}
    return count.number <= 1 or may_send(filter(None, callees))


def _unroll(frame: Frame, loop: Loop, entry: Edge, key: Hashable) -> list[Edge]:
    trace = frame.trace
    rounds, exits, undecided = trace.rounds, [], 0
    first_node, is_pinned = len(trace.nodes), False
    try:
        for number in itertools.count():
            trace.rounds, steps = (*rounds, number), trace.steps
            assumed = len(trace.facts.assumptions)
            back, leaving = _once(frame, loop, entry, None)
            is_pinned = len(trace.facts.assumptions) > assumed
            exits += leaving
            if not back:
                break
            test = restrict(back.guard, entry.guard).term
            undecided += not test.known
            trace.unroll_costs[key] = trace.unroll_costs.get(key, 0) + trace.steps - steps
            budget = trace.hints.unrolled.get(key, MAX_STEPS)
            if trace.unroll_costs[key] > budget or undecided > _MAX_UNDECIDED:
                raise TooLongError(key, DATA if test.known else causes_of(test))
            entry = back
    finally:
        trace.rounds = rounds
    if is_pinned and number > 1 and loop.place and any(map(communicates, trace.nodes[first_node:])):
        what = "this loop has no closed form, so the formulas hold only for this number of rounds"
        trace.note(what, loop.place)
    return exits


class _LoopSummary:
    def __init__(self, frame: Frame, loop: Loop, entry: Edge, index: Term) -> None:
        self._frame, self._trace, self._loop = frame, frame.trace, loop
        self._entry, self._index = entry, index
        self._effects = Effects(frame.trace.memory, entry.contents, index)
        self._variables: dict[Instruction, LoopCarried] = {}
        for phi in loop.header.phis:
            start = entry.values[phi]
            self._variables[phi] = LoopCarried.unsolved(start, index, phi.real)
            if step := induction_variables(loop).get(phi):
                self._variables[phi] = LoopCarried(
                    start, start + frame.value(step[0]) * step[1] * index
                )
        for subject, rule in frame.trace.hints.rules.get(index.key, {}).items():
            if carried := self._variables.get(subject) or self._effects.expect(subject):
                carried.guess(rule, index)
        self._effects.expect_arrays(frame.trace.hints.arrays.get(index.key, ()))

    def exits(self) -> list[Edge]:
        trace, index, effects = self._trace, self._index, self._effects
        trace.resume([self._entry])
        may_tabulate = index.key in trace.hints.tabulated
        for _ in range(_MAX_TRIES):
            steps, pointees = trace.steps, trace.memory.links
            nodes, log, back, exits = self._follow()
            if not back:
                return _unroll(self._frame, self._loop, self._entry, index.key)
            # Nothing is solved from an iteration that saw memory as only the first one has it.
            if effects.learn(log, back, exits):
                continue
            if [each for each, following in self._nexts(back) if each.is_refuted(following, index)]:
                continue
            news = [each.learn(following, index) for each, following in self._nexts(back)]
            if any(news) or pointees != trace.memory.links:
                continue
            if not may_tabulate:
                break
            if not solve_rotations(self._nexts(back), index):
                if not trace.hints.tabulated[index.key]:
                    break
                may_tabulate = False
                self._tabulate()
        else:
            raise TooHardError("the analysis of this loop does not settle", self._loop.place)

        carried: dict[Hashable, LoopCarried] = dict(
            [*self._variables.items(), *effects.cells.items()]
        )
        trace.hints.rules[index.key] = {subject: each.rule for subject, each in carried.items()}
        trace.hints.arrays[index.key] = effects.extents
        trace.place = self._loop.place or trace.place
        count = _emit(trace, self._loop, index, nodes, back.guard)
        longest = 0 if count.causes else trace.facts.extremes(count)[1]
        effort = max(trace.unroll_costs.get(index.key, 0), longest * (trace.steps - steps))
        trace.unroll_costs[index.key], trace.lengths[index.key] = effort, longest
        effects.counting.parents |= set() if count.known else causes_of(count)
        for each, _ in self._nexts(back):
            if each.cause:
                is_short = 0 < longest <= _MAX_UNDECIDED or each.cause in count.causes
                is_data = each.value.real and not is_short
                each.cause.parents |= DATA if is_data else {effects.counting}
        return _exit_edges(trace, exits, effects, back.guard, count)

    def _follow(self) -> tuple[list[Node], AccessLog, Edge | None, list[Edge]]:
        values = self._entry.values | {phi: each.value for phi, each in self._variables.items()}
        with self._trace.iteration(self._index) as (nodes, log):
            top = Edge(None, self._loop.header, ALWAYS, self._effects.at_top(), values)
            return nodes, log, *_once(self._frame, self._loop, top, self._index)

    def _nexts(self, back: Edge) -> list[tuple[LoopCarried, Term]]:
        cells = self._effects.cells.items()
        nexts = [(each, back.values[phi]) for phi, each in self._variables.items()]
        return nexts + [
            (each, self._effects.following(cell, back.contents)) for cell, each in cells
        ]

    def _tabulate(self) -> None:
        """Execute the body with a symbol for each unsolved number, and tabulate those."""
        unsolved = {}
        for number, each in enumerate([*self._variables.values(), *self._effects.cells.values()]):
            if (
                each.cause
                and each.start.known
                and not (each.value.objects or each.cause.parents & DATA)
            ):
                state = symbol(Role.STATE, (self._index.key, number), each.value.real)
                unsolved[state], each.value = (each, each.value), state
        back = self._follow()[2] if unsolved else None
        nexts = (
            {e.value: following for e, following in self._nexts(back) if e.value in unsolved}
            if back
            else {}
        )
        solutions = tabulate(
            nexts, {state: each.start for state, (each, _) in unsolved.items()}, self._index
        )
        for state, (each, stand_in) in unsolved.items():
            each.value, each.cause = (
                (solutions[state], None) if state in solutions else (stand_in, each.cause)
            )


def _emit(trace: Trace, loop: Loop, index: Term, nodes: Sequence[Node], back: Guard) -> Term:
    """Add the loop to the skeleton, and return its number of complete iterations."""
    works = sorted((each for each in nodes if isinstance(each, Work)), key=lambda each: each.size)
    significant = [each for each in nodes if not isinstance(each, Work)] or [*works[-1:]]
    # The tests that come before all that matters; the others come after it, or in its midst.
    early = trips.conjunction(
        test
        for test in back.implied_tests
        if all(n.guard & ~literal(test) is NEVER for n in significant)
    )
    bound, hidden = trips.iterations(trace, index, early, back)
    late_bound, late_hidden = trips.iterations(trace, index, restrict(back, early), back, bound)
    whole = trips.least([bound, late_bound, hidden, late_hidden]) or opaque()
    whole = opaque(whole.causes) if whole.causes else whole
    is_midway = (hidden and late_hidden) or any(
        restrict(n.guard, back) & early is not n.guard for n in significant
    )

    at_most = trips.least([bound, late_bound and late_bound + int(not is_midway)])
    repeat = Repeat(
        place=trace.place,
        index=index,
        count=whole if whole.causes or not at_most else at_most,
        body=_restricted(nodes, back),
        at_most=at_most,
        counts_last=not (is_midway or hidden),
        loop=loop,
    )
    trace.emit(repeat)
    trace.name(repeat.count, f"trips_{trace.place.line}" * (repeat.count.op == "first"))
    if is_midway:
        trace.emit(replace(repeat, start=whole, count=ONE, body=_restricted(nodes, ~back)))
    return whole


def _restricted(nodes: Sequence[Node], care: Guard) -> list[Node]:
    kept = (each for each in nodes if each.guard & care is not NEVER)
    return [replace(each, guard=restrict(each.guard, care)) for each in kept]


def _exit_edges(
    trace: Trace, exits: list[Edge], effects: Effects, back: Guard, count: Term
) -> list[Edge]:
    contents_at, left, ways = effects.after(back, count, trace.guard), trace.guard, []
    for edge in exits:
        guard = left
        if edge is not exits[-1]:
            guard &= trace.guard_for(
                effects.at_iteration(restrict(edge.guard, ~back).term, count), edge.source
            )
        left &= ~guard
        if guard is not NEVER:
            values = {key: effects.at_iteration(value, count) for key, value in edge.values.items()}
            for key, value in values.items():
                trace.name(value, key.name)
            ways.append(Edge(edge.source, edge.target, guard, contents_at(edge), values))
    return ways
