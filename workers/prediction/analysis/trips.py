"""Derives a loop's trip count from the condition on its back edge."""

import functools
from collections.abc import Iterable

from workers.prediction.analysis.trace import Trace
from workers.prediction.symbolic.algebra import (
    apply,
    first,
    less,
    maximum,
    minimum,
    negated,
    quotient,
    rounded_up,
    select,
)
from workers.prediction.symbolic.evaluate import EndlessError
from workers.prediction.symbolic.guards import ALWAYS, Guard, literal, restrict
from workers.prediction.symbolic.terms import ZERO, Term, causes_of, linear, opaque


def conjunction(tests: Iterable[Term]) -> Guard:
    return functools.reduce(lambda guard, test: guard & literal(test), tests, ALWAYS)


def least(counts: Iterable[Term | None]) -> Term | None:
    """Take the minimum of some bounds, where None stands for no bound."""
    limits = [each for each in counts if each]
    return functools.reduce(minimum, limits) if limits else None


def iterations(
    trace: Trace, index: Term, guard: Guard, back: Guard, limit: Term | None = None
) -> tuple[Term | None, Term | None]:
    """Bound the trip count by the guard's known tests, and separately by its opaque ones.

    The guard is part of the back edge's condition `back`, whose other parts may set a `limit`.
    """
    implied_tests, is_alone = guard.implied_tests, len(back.tests()) == 1
    solved = {
        test: count
        for test in implied_tests
        if (count := closed_form(trace, index, test, is_alone))
    }
    plain = least(count for count in solved.values() if not count.causes)
    hidden = [count for count in solved.values() if count.causes]
    rest = restrict(guard, conjunction(solved))
    if rest.term.causes:
        hidden.append(rest.term)
        rest = conjunction(test for test in implied_tests if not test.causes and test not in solved)
    if rest is not ALWAYS:
        if plain and index not in rest.term.indices:
            plain = select(rest.term, plain, ZERO)
        else:
            last = least([plain, limit])
            goes_on = rest & literal(less(index, last)) if last else rest
            found = _searched(trace, index, goes_on)
            plain, hidden = (plain, [*hidden, found]) if found.causes else (found, hidden)
    if len(hidden) > 1 or (hidden and hidden[0].indices):
        return plain, opaque(frozenset().union(*(each.causes for each in hidden)))
    return plain, opaque(hidden[0].causes) if hidden else None


def _searched(trace: Trace, index: Term, goes_on: Guard) -> Term:
    is_nested = goes_on.term.indices != {index} and not trace.where.term.causes
    asked = trace.where if is_nested else trace.facts.relaxed(trace.where)
    count = first(index, negated(goes_on.term), asked.term)
    if count.unset:
        return opaque()
    try:
        if count.known:
            trace.facts.point.value(count)
    except EndlessError:
        return opaque(causes_of())
    return count


def closed_form(trace: Trace, index: Term, test: Term, is_alone: bool) -> Term | None:
    """Solve for the least value of the counter at which the test fails, or return None."""
    if test.op == "not" and test.args[0].op == "zero":
        return _until_equal(trace, index, test.args[0].args[0], is_alone)
    if test.op != "positive" or index not in test.indices:
        return None
    margin = test.args[0]
    if line := linear(margin, index):
        start, step = line[0], -line[1]
        if step.causes or step.unset or trace.facts.never_negative(step - 1, trace.where):
            return trace.at_least_zero(rounded_up(start, step))
        return None
    return _geometric(trace, index, margin)


def _until_equal(trace: Trace, index: Term, gap: Term, is_alone: bool) -> Term | None:
    """Solve an exit test of `!=`. If it is the only exit, a program that ends does reach it."""
    line = linear(gap, index)
    if not (line and line[1].number):
        return None
    count = quotient(-line[0], line[1])
    is_exact = count * line[1] is -line[0]
    is_reached = (
        is_alone or count.causes or (is_exact and trace.facts.never_negative(count, trace.where))
    )
    return count if is_reached else None


def _geometric(trace: Trace, index: Term, margin: Term) -> Term | None:
    """Solve the exit tests `start * 2^k < limit` and `start / 2^k > floor`."""
    moving = (
        [atom for atom in margin.args if index in atom.indices]
        if margin.op == "polynomial"
        else [margin]
    )
    if len(moving) != 1 or not (line := linear(margin, moving[0])):
        return None
    (rest, factor), atom, doubled = line, moving[0], apply("power", 2, index)
    if atom is doubled and trace.facts.never_negative(-factor - 1, trace.where):
        return apply("doublings", rounded_up(rest, -factor))
    is_halved = atom.op in ("floor", "quotient") and atom.args[1] is doubled
    is_halved = is_halved and index not in atom.args[0].indices and factor.number == 1
    if is_halved and trace.facts.never_negative(-rest, trace.where):
        return apply("doublings", quotient(maximum(atom.args[0], ZERO), 1 - rest, "floor") + 1)
    return None
