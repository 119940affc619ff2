"""Path conditions, as reduced ordered binary decision diagrams.

They are canonical, so a branch's condition drops out by itself where its paths join.
"""

import functools
from collections.abc import Callable
from weakref import WeakValueDictionary

from workers.prediction.symbolic.algebra import leads_negative, negated, select
from workers.prediction.symbolic.terms import ONE, ZERO, Term, remembered

_interned: "WeakValueDictionary[tuple[Term, Guard, Guard], Guard]" = WeakValueDictionary()


class Guard:
    """`then` if the test holds, else `otherwise`. Newer tests stand nearer to the root."""

    def __init__(self, test: Term, then: "Guard | None", otherwise: "Guard | None") -> None:
        self.test, self.then, self.otherwise = test, then or self, otherwise or self
        self.order = test.serial if then else -1

    @functools.cached_property
    def term(self) -> Term:
        if self.order < 0:
            return self.test
        return select(self.test, self.then.term, self.otherwise.term)

    @remembered
    def __and__(self, other: "Guard") -> "Guard":
        return choice(self, other, NEVER)

    @remembered
    def __or__(self, other: "Guard") -> "Guard":
        return choice(self, ALWAYS, other)

    @remembered
    def __invert__(self) -> "Guard":
        return choice(self, NEVER, ALWAYS)

    def sides(self, order: int) -> tuple["Guard", "Guard"]:
        return (self.then, self.otherwise) if self.order == order else (self, self)

    def tests(self) -> set[Term]:
        seen, waiting = set(), [self]
        while waiting:
            if (guard := waiting.pop()).order >= 0 and guard not in seen:
                seen.add(guard)
                waiting += [guard.then, guard.otherwise]
        return {guard.test for guard in seen}

    @functools.cached_property
    def implied_tests(self) -> list[Term]:
        """The tests, or their negations, that the guard implies."""
        tests = sorted(self.tests(), key=lambda each: each.serial)
        sides = (each for test in tests for each in (test, negated(test)))
        return [each for each in sides if self & ~literal(each) is NEVER]


ALWAYS, NEVER = Guard(ONE, None, None), Guard(ZERO, None, None)


def _guard(test: Term, then: Guard, otherwise: Guard) -> Guard:
    if then is otherwise:
        return then
    return _interned.setdefault((test, then, otherwise), Guard(test, then, otherwise))


@remembered
def literal(condition: Term) -> Guard:
    """Make the guard for one condition. A condition and its negation share one variable."""
    if condition.op == "constant":
        return ALWAYS if condition.data else NEVER
    if condition.op == "not" or (condition.op == "positive" and leads_negative(condition.args[0])):
        return ~literal(negated(condition))
    return _guard(condition, ALWAYS, NEVER)


def guard_of(condition: Term, leaf: Callable[[Term], Guard] = literal) -> Guard:
    match condition.op:
        case "not":
            return ~guard_of(condition.args[0], leaf)
        case "and":
            return guard_of(condition.args[0], leaf) & guard_of(condition.args[1], leaf)
        case "or":
            return guard_of(condition.args[0], leaf) | guard_of(condition.args[1], leaf)
    return leaf(condition)


@remembered
def choice(test: Guard, then: Guard, otherwise: Guard) -> Guard:
    if test is ALWAYS or then is otherwise:
        return then
    if test is NEVER:
        return otherwise
    if then is ALWAYS and otherwise is NEVER:
        return test
    top = max(test, then, otherwise, key=lambda guard: guard.order)
    high, low = zip(*(each.sides(top.order) for each in (test, then, otherwise)), strict=True)
    return _guard(top.test, choice(*high), choice(*low))


@remembered
def restrict(guard: Guard, care: Guard) -> Guard:
    """Simplify a guard, keeping its value wherever `care` holds (Coudert and Madre)."""
    if care is NEVER:
        return NEVER
    if care is ALWAYS or guard.order < 0:
        return guard
    if care.order > guard.order:
        return restrict(guard, care.then | care.otherwise)
    high, low = care.sides(guard.order)
    if high is NEVER or low is NEVER:
        return restrict(guard.otherwise, low) if high is NEVER else restrict(guard.then, high)
    return _guard(guard.test, restrict(guard.then, high), restrict(guard.otherwise, low))
