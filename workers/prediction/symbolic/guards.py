"""The conditions under which a place in the program is reached, as binary decision diagrams.

They are canonical, so where the paths of a branch meet again, its condition drops out by itself.
"""

import functools
from collections.abc import Callable, Iterator
from weakref import WeakValueDictionary

from workers.prediction.symbolic.algebra import leads_negative, negated, select
from workers.prediction.symbolic.terms import ONE, ZERO, Term

_remembered = functools.lru_cache(maxsize=1 << 16)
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

    def __and__(self, other: "Guard") -> "Guard":
        return choice(self, other, NEVER)

    def __or__(self, other: "Guard") -> "Guard":
        return choice(self, ALWAYS, other)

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

    def demands(self) -> Iterator[Term]:
        """The tests, or their opposites, without which it cannot hold."""
        for test in sorted(self.tests(), key=lambda each: each.serial):
            for each in (test, negated(test)):
                if self & ~literal(each) is NEVER:
                    yield each


ALWAYS, NEVER = Guard(ONE, None, None), Guard(ZERO, None, None)


def _guard(test: Term, then: Guard, otherwise: Guard) -> Guard:
    if then is otherwise:
        return then
    return _interned.setdefault((test, then, otherwise), Guard(test, then, otherwise))


def literal(condition: Term) -> Guard:
    """A condition and its opposite share one test."""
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


@_remembered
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


@_remembered
def given(guard: Guard, care: Guard) -> Guard:
    """A simpler guard that agrees wherever `care` holds (Coudert and Madre's `restrict`)."""
    if care is NEVER:
        return NEVER
    if care is ALWAYS or guard.order < 0:
        return guard
    if care.order > guard.order:
        return given(guard, care.then | care.otherwise)
    high, low = care.sides(guard.order)
    if high is NEVER or low is NEVER:
        return given(guard.otherwise, low) if high is NEVER else given(guard.then, high)
    return _guard(guard.test, given(guard.then, high), given(guard.otherwise, low))
