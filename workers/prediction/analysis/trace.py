"""The state of one pass of symbolic execution, and the skeleton nodes that it emits."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from workers.errors import InputError
from workers.prediction.analysis.carried import Rule
from workers.prediction.analysis.layers import Extent
from workers.prediction.analysis.memory import AccessLog, Contents, Memory
from workers.prediction.analysis.unknowns import Unknowns
from workers.prediction.code.model import Block, Code, Instruction, Place
from workers.prediction.skeleton import Access, Call, Gap, Node, Operation, Repeat, Work
from workers.prediction.symbolic.algebra import equal, maximum, select
from workers.prediction.symbolic.evaluate import Point
from workers.prediction.symbolic.facts import Facts
from workers.prediction.symbolic.guards import ALWAYS, NEVER, Guard, guard_of, literal, restrict
from workers.prediction.symbolic.terms import (
    DATA,
    UNDEFINED,
    ZERO,
    Cause,
    Number,
    Role,
    Term,
    constant,
    symbol,
    terms_made,
)

Matches = Mapping[Hashable, Mapping[int, Call]]
"""For each receive's key, the matching send on each rank that has only one."""

MAX_TERMS = 1 << 23
"""For the first pass. The others together get about twice what that one took."""
REFUSAL = re.compile(
    r"^(\W*(error|fatal)\b(?!\W*([\d%]|$))|.*\b(usage|invalid|must)\b).*",
    re.IGNORECASE | re.MULTILINE,
)
"""What a program prints when it refuses its input. Many then exit with 0."""
_CONVERSION = re.compile(r"%[-+\d.]*[hlz]*[a-zA-Z]")
_CLOCK_STEPS = 1024


class ProgramFailsError(InputError):
    """The program would stop with an error, whatever its data."""

    def __init__(self, detail: str, place: Place | None) -> None:
        problem = "with these arguments and this many ranks, the program stops with an error"
        super().__init__(
            problem + detail, "check --ranks, and its arguments after `--`", str(place)
        )


class TooHardError(InputError):
    def __init__(self, problem: str, line: Place | None) -> None:
        super().__init__(problem, "", str(line))
        self.line = line


class ExhaustedError(Exception):
    pass


@dataclass
class Hints:
    """What earlier passes have learnt."""

    tabulated: dict[Hashable, bool] = field(default_factory=dict)
    """The loops whose variables to solve as rotations, and whether the rest fit into a table."""
    unrolled: dict[Hashable, int] = field(default_factory=dict)
    """The loops to follow iteration by iteration, each with the steps that it may take."""
    too_long: dict[Hashable, int] = field(default_factory=dict)
    """Those that took more steps than this."""
    last_term: int = field(default_factory=lambda: terms_made() + MAX_TERMS)
    """The value of `terms_made` at which refinement stops."""
    deadline: float = math.inf
    """The processor time at which it stops in any case."""
    rules: dict[Hashable, dict[Any, Rule | None]] = field(default_factory=dict)
    """For each loop, what it carried when it was last summarised: its phis and its cells."""
    arrays: dict[Hashable, list[tuple[Term, Extent]]] = field(default_factory=dict)
    """And the parts of arrays that it wrote and read."""
    matches: Matches = field(default_factory=dict)
    parameters: Mapping[Term, Number] = field(default_factory=dict)
    """The parameters that the matched sends may mention."""


@dataclass
class Edge:
    """A path that is entering a block, or returning if there is no target."""

    source: Block | None
    target: Block | None
    guard: Guard
    contents: Contents
    values: dict[Instruction, Term]


class Trace:
    def __init__(self, code: Code, point: Point, hints: Hints, unknowns: Unknowns) -> None:
        self.code, self.hints, self.unknowns = code, hints, unknowns
        self.facts = Facts(point)
        self.memory = Memory(self.facts)
        self.nodes: list[Node] = []
        self.place = code.main.place or Place("", 0)
        self.last_check: Place | None = None
        """Where the program last turned towards an error."""
        self.last_printed = ""
        self.refusal: ProgramFailsError | None = None
        self.calls: tuple[Instruction, ...] = ()
        self.rounds: tuple[int, ...] = ()
        """The iteration of each unrolled loop."""
        self.counters: tuple[Term, ...] = ()
        """The counters of the enclosing summarised loops."""
        self.words: list[Term] = []
        """The addresses of the command line's words."""
        self.files: Collection[str] = ()
        """The names of its input files."""
        self.last_word = ZERO
        """The word of the command line that was read last."""
        self.steps, self.first_term = 0, terms_made()
        self.unroll_costs: dict[Hashable, float] = {}
        """The steps that it would take to unroll a loop."""
        self.lengths: dict[Hashable, float] = {}
        self.names: dict[Term, str] = {}
        self.origins: dict[Term, tuple[Place, Block | None, bool]] = {}
        """Where each opaque test was first made, and whether it speaks for that branch."""
        self.notes: dict[tuple[Place, str], None] = {}
        self.operations: Counter[Operation] = Counter()
        self.accesses: list[Access] = []
        self._outer = ALWAYS
        self._guards: dict[tuple[Term, Guard, bool], Guard] = {}

    @property
    def guard(self) -> Guard:
        return self.memory.guard

    @guard.setter
    def guard(self, guard: Guard) -> None:
        self.flush()
        self.memory.guard = guard

    @property
    def where(self) -> Guard:
        """The full path condition, including those of the enclosing loops."""
        return self._outer & self.guard

    @property
    def is_sure(self) -> bool:
        """Whether some rank gets here, whatever the data."""
        where = self.where
        return where.term.known and not self.counters and bool(self.facts.ranks_in(where).any())

    def spend(self, steps: int) -> None:
        self.steps += steps
        is_due = self.steps % _CLOCK_STEPS < steps and time.process_time() > self.hints.deadline
        if is_due or terms_made() > self.hints.last_term:
            raise ExhaustedError

    def key(self, instruction: Instruction) -> Hashable:
        """Identify this execution of the instruction within the pass."""
        return self.calls, self.rounds, instruction

    def guard_for(self, condition: Term, block: Block | None = None, decide: bool = True) -> Guard:
        def leaf(test: Term) -> Guard:
            if decide and (truth := self.facts.decide(test, self.where)) is not None:
                return ALWAYS if truth else NEVER
            return literal(test)

        if (key := (condition, self.where, decide)) in self._guards:
            return self._guards[key]
        guard = self._guards[key] = guard_of(condition, leaf)
        for test in guard.tests() if condition.causes else ():
            is_plain = restrict(guard, ~literal(test)) & ~restrict(guard, literal(test)) is NEVER
            self.origins.setdefault(test, (self.place, block, is_plain))
        return guard

    def concrete(self, term: Term) -> int | None:
        """Return the term's value if all ranks here agree on it, and record that assumption."""
        if term.op == "constant" or not term.known:
            return term.number  # type: ignore[no-any-return]
        values = self.facts.values_of(term, self.where)
        is_same = len(values) == 1 and self.facts.decide(equal(term, values[0]), self.where)
        return values[0] if is_same else None

    def at_least_zero(self, term: Term) -> Term:
        is_so = term.causes or (term.known and self.facts.never_negative(term, self.where))
        return term if is_so else maximum(term, ZERO)

    def name(self, value: Term, name: str) -> None:
        if name and value.op != "constant" and not (value.causes or value.objects):
            is_made_up = self.names.get(value, "trips_").startswith("trips_")
            self.names[value] = name if is_made_up else self.names[value]

    def prints(self, words: str) -> None:
        shown = _CONVERSION.sub("...", words)
        self.last_printed = shown if len(words) > 3 else self.last_printed
        if not self.refusal and REFUSAL.match(words) and self.is_sure:
            self.refusal = ProgramFailsError(f", after printing {shown!r}", self.place)

    def note(self, text: str, place: Place | None = None) -> None:
        self.notes[place or self.place, text] = None

    def emit(self, node: Node, only: Guard = ALWAYS) -> None:
        self.flush()
        if (guard := self.guard & only) is not NEVER:
            self.nodes.append(replace(node, guard=guard))

    def gap(self, what: str, hides_messages: bool = True, causes: frozenset[Cause] = DATA) -> None:
        self.emit(Gap(place=self.place, what=what, hides_messages=hides_messages, causes=causes))

    def bulk(
        self, count: Term, operations: Mapping[Operation, int], *streams: tuple[Term, bool]
    ) -> None:
        """Emit a library function's loop. A stream is a pointer to words, and whether it stores."""
        index = symbol(Role.INDEX, "library")
        accesses = [Access(start + 8 * index, 8, is_store) for start, is_store in streams]
        work = Work(place=self.place, operations=operations, accesses=accesses)
        self.emit(Repeat(place=self.place, index=index, count=count, body=[work]))

    def flush(self) -> None:
        if self.operations or self.accesses:
            work = Work(
                place=self.place,
                guard=self.guard,
                operations=self.operations,
                accesses=self.accesses,
            )
            self.nodes.append(work)
            self.operations, self.accesses = Counter(), []

    def here(self) -> Edge:
        return Edge(None, None, self.guard, dict(self.memory.contents), {})

    def resume(self, edges: Sequence[Edge]) -> dict[Instruction, Term]:
        """Join these paths, continue from there, and return their values."""
        met = self.joined(edges)
        self.guard, self.memory.contents = met.guard, dict(met.contents)
        return met.values

    def joined(self, edges: Sequence[Edge]) -> Edge:
        met = edges[-1]
        for edge in reversed(edges[:-1]):
            guard = edge.guard | met.guard
            test = restrict(edge.guard, guard).term
            values = {
                key: select(test, edge.values.get(key, UNDEFINED), met.values.get(key, UNDEFINED))
                for key in edge.values | met.values
            }
            contents = self.memory.joined(test, edge.contents, met.contents)
            met = Edge(met.source, met.target, guard, contents, values)
        return met

    def fork(self, cases: Sequence[tuple[Term, Callable[[], Term]]], result: Instruction) -> Term:
        """Run each action under its condition. The conditions are mutually exclusive."""
        start, ends = self.here(), []
        guards = [start.guard & self.guard_for(condition) for condition, _ in cases]
        for guard, (_, action) in zip(guards, cases, strict=True):
            if guard is not NEVER:
                self.resume([replace(start, guard=guard)])
                value = action()
                if self.guard is not NEVER:
                    ends.append(replace(self.here(), values={result: value}))
        if not ends:
            self.guard = NEVER
            return constant(0)
        value = self.resume(ends)[result]
        if len(ends) == sum(guard is not NEVER for guard in guards):
            self.guard = start.guard
        return value

    @contextmanager
    def iteration(self, index: Term) -> Iterator[tuple[list[Node], AccessLog]]:
        """Collect the nodes and writes of a summarised loop's body separately."""
        self.flush()
        memory = self.memory
        saved = self.nodes, memory.log, self._outer, memory.guard, self.counters
        self._outer, self.counters = self.where, (*self.counters, index)
        self.nodes, memory.log, memory.guard = [], AccessLog(), ALWAYS
        try:
            yield self.nodes, memory.log
        finally:
            self.flush()
            saved[1].read |= memory.log.read
            self.nodes, memory.log, self._outer, memory.guard, self.counters = saved
            self.facts.limit(index, None)
