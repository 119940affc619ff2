"""Builds terms, simplifying as it goes. Every rule holds for all values of the symbols."""

import math
from collections.abc import Callable, Mapping

from workers.prediction.symbolic.operations import OPERATIONS
from workers.prediction.symbolic.terms import (
    BINDERS,
    CONDITIONS,
    ONE,
    OVER_RANKS,
    RANK,
    UNDEFINED,
    ZERO,
    Number,
    Term,
    added,
    constant,
    lifted,
    linear,
    node,
    polynomial,
    remembered,
)

_COSTLY = ("first", "sum", "state", "pick")
"""These are worked out once for each rank, and then looked up."""
_MAX_DIFFERENCE, _MAX_SIDE = 6, 16
"""Past these, a choice is not written as arithmetic."""


@remembered
def apply(op: str, *args: Term | Number, data: object = None, real: bool = False) -> Term:
    """Apply one of `OPERATIONS`, folding constants."""
    terms = [lifted(each) for each in args]
    if all(each.op == "constant" for each in terms):
        value = OPERATIONS[op](*([] if data is None else [data]), *(each.data for each in terms))
        return constant(float(value) if real else int(value))
    return node(op, *terms, data=data, real=real)


def is_condition(term: Term) -> bool:
    return term.op in CONDITIONS or term is ZERO or term is ONE


@remembered
def positive(term: Term) -> Term:
    return _by_cases(term, lambda value: value > 0) or apply("positive", term)


@remembered
def less(left: Term | Number, right: Term | Number) -> Term:
    return positive(lifted(right) - left)


@remembered
def equal(left: Term | Number, right: Term | Number = 0) -> Term:
    term = lifted(left) - right
    if simple := _by_cases(term, lambda value: value == 0):
        return simple
    if term.op == "select" and any(side.op == "constant" for side in term.args[1:]):
        return select(term.args[0], equal(term.args[1]), equal(term.args[2]))
    return apply("zero", -term if leads_negative(term) else term)


def leads_negative(term: Term) -> bool:
    return term.op == "polynomial" and term.data[-1][1] < 0


def _by_cases(term: Term, test: Callable[[Number], bool]) -> Term | None:
    """Simplify a test of a term that depends on a single condition, or return None."""
    atoms = term.args if term.op == "polynomial" else (term,)
    if len(atoms) != 1 or atoms[0].op not in CONDITIONS:
        return None
    without = sum(coefficient for monomial, coefficient in term.monomials if not monomial)
    having = sum(coefficient for _, coefficient in term.monomials)
    return select(atoms[0], constant(int(test(having))), constant(int(test(without))))


@remembered
def negated(condition: Term) -> Term:
    if condition.op == "not":
        return condition.args[0]
    if condition.op == "positive":
        return positive(1 - condition.args[0])
    return apply("not", condition) if is_condition(condition) else equal(condition)


def both(left: Term, right: Term) -> Term:
    if left is ZERO or right is ONE or left is right:
        return left
    return right if right is ZERO or left is ONE else node("and", left, right)


def either(left: Term, right: Term) -> Term:
    if left is ONE or right is ZERO or left is right:
        return left
    return right if right is ONE or left is ZERO else node("or", left, right)


@remembered
def select(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition is ONE or then is otherwise or (otherwise is UNDEFINED and condition is not ZERO):
        return then
    if condition is ZERO or then is UNDEFINED:
        return otherwise
    if then.op == otherwise.op == "record":
        pairs = zip(then.args, otherwise.args, strict=True)
        return node("record", *(select(condition, *pair) for pair in pairs))
    if is_condition(then) and is_condition(otherwise):
        if then is ONE or otherwise is ONE:
            return either(condition, otherwise) if then is ONE else either(negated(condition), then)
        return either(both(condition, then), both(negated(condition), otherwise))
    if then.real or otherwise.real:
        return node("select", condition, then, otherwise, real=True)
    bases = _base(then), _base(otherwise)
    if bases[0] is not bases[1]:
        # With the offsets apart, the distance between two pointers can still cancel.
        return node("select", condition, *bases) + select(
            condition, then - bases[0], otherwise - bases[1]
        )
    if max(len(then.args), len(otherwise.args)) > _MAX_SIDE:
        return bases[0] + node("select", condition, then - bases[0], otherwise - bases[0])
    difference = then - otherwise
    if condition.op == "positive" and not then.objects:
        if (difference - condition.args[0]).number in (0, -1):
            return maximum(then, otherwise)
        if (difference + condition.args[0]).number in (0, 1):
            return minimum(then, otherwise)
    if len(list(difference.monomials)) > _MAX_DIFFERENCE:
        return bases[0] + node("select", condition, then - bases[0], otherwise - bases[0])
    return otherwise + condition * difference


def _base(pointer: Term) -> Term:
    if not pointer.objects:
        return ZERO
    return polynomial(each for each in pointer.monomials if any(atom.objects for atom in each[0]))


def minimum(left: Term, right: Term) -> Term:
    return _extreme("min", left, right)


def maximum(left: Term, right: Term) -> Term:
    return _extreme("max", left, right)


@remembered
def _extreme(op: str, left: Term, right: Term) -> Term:
    if (gap := (left - right).number) is not None:
        return left if (gap > 0) == (op == "max") else right
    # What both sides share stands outside, where it can cancel: min(i + t, i + n) - i.
    shared = polynomial(set(left.monomials) & set(right.monomials))
    sides = sorted((left - shared, right - shared), key=lambda side: side.serial)
    return shared + node(op, *sides)


@remembered
def quotient(left: Term, right: Term | int, op: str = "quotient") -> Term:
    """Divide, rounding towards zero as C does, or downwards if `op` is `floor`."""
    right = lifted(right)
    if (divisor := right.number) and all(c % divisor == 0 for _, c in left.monomials):
        return polynomial((monomial, c // divisor) for monomial, c in left.monomials)
    return left if left is ZERO else apply(op, left, right)


@remembered
def remainder(left: Term, right: Term | int, op: str = "remainder") -> Term:
    """Take the remainder, signed as in C, or never negative if `op` is `modulo`."""
    right = lifted(right)
    if (divisor := right.number) and all(c % divisor == 0 for _, c in left.monomials):
        return ZERO
    if op == "modulo" and divisor and left.op == "polynomial":
        left = polynomial(each for each in left.monomials if each[1] % divisor)
    return ZERO if left is ZERO or left is right else apply(op, left, right)


def rounded_up(left: Term, right: Term | int) -> Term:
    return left if lifted(right) is ONE else quotient(left + right - 1, right, "floor")


def summed(index: Term, count: Term, term: Term) -> Term:
    """Sum the term for `index` from 0 to below `count`, which must not be negative."""
    if index not in term.indices:
        return count * term
    if count.number is not None and count.number <= 1:
        return count * substitute(term, {index: ZERO})
    parts = []
    for monomial, coefficient in _without_conjunctions(term, index).monomials:
        moving = tuple(atom for atom in monomial if index in atom.indices)
        still = tuple(atom for atom in monomial if index not in atom.indices)
        parts.append(polynomial([(still, coefficient)]) * _sum_of(index, count, moving))
    return added(parts)


def _without_conjunctions(term: Term, index: Term) -> Term:
    """Write `a and b` as `a * b` if only one depends on the counter, so the other factors out."""

    def product(atom: Term) -> Term:
        is_mixed = atom.op == "and" and sum(index in each.indices for each in atom.args) == 1
        return product(atom.args[0]) * product(atom.args[1]) if is_mixed else atom

    return rebuilt(term, [*map(product, term.args)]) if term.op == "polynomial" else product(term)


def _sum_of(index: Term, count: Term, factors: tuple[Term, ...]) -> Term:
    if not factors:
        return count
    if factors == (index,):
        return quotient(count * (count - 1), 2, "floor")
    if factors == (index, index):
        return quotient(count * (count - 1) * (2 * count - 1), 6, "floor")
    if len(factors) == 1 and (hits := _hits(index, count, factors[0])):
        return hits
    return node("sum", index, count, polynomial([(factors, 1)]))


def _hits(index: Term, count: Term, condition: Term) -> Term | None:
    """Count in closed form the counter's values that meet a simple condition, or return None."""
    if condition.op == "not":
        others = _hits(index, count, condition.args[0])
        return others and count - others
    if condition.op not in ("positive", "zero"):
        return None
    tested = condition.args[0]
    if (line := linear(tested, index)) and line[1].number in (1, -1):
        start, slope = line
        if condition.op == "zero":
            return both(less(-1, -start * slope), less(-start * slope, count))
        before = minimum(count, maximum(ZERO, 1 - start if slope is ONE else start))
        return count - before if slope is ONE else before
    turns = [a for a in (tested, *tested.args) if a.op == "modulo" and index in a.indices]
    if condition.op != "zero" or not turns or not (line := linear(tested, turns[0])):
        return None
    dividend, period = turns[0].args
    steps = linear(dividend, index)
    if line[1].number not in (1, -1) or index in period.indices or not steps or steps[1] is not ONE:
        return None
    wanted = -line[0] * line[1]
    wait = remainder(wanted - steps[0], period, "modulo")
    return both(less(-1, wanted), less(wanted, period)) * rounded_up(count - wait, period)


def first(index: Term, condition: Term, asked: Term) -> Term:
    """The least value of the counter that meets the condition. It is sought only where `asked`."""
    return node("first", index, condition, asked)


_BUILDERS: dict[str, Callable[..., Term]] = {
    "positive": positive,
    "zero": equal,
    "not": negated,
    "and": both,
    "or": either,
    "select": select,
    "min": minimum,
    "max": maximum,
    "sum": summed,
    "bracket": lambda term: node("bracket", term) if term.op == "polynomial" else term,
    "quotient": quotient,
    "remainder": remainder,
    "floor": lambda left, right: quotient(left, right, "floor"),
    "modulo": lambda left, right: remainder(left, right, "modulo"),
}


def rebuilt(term: Term, args: list[Term]) -> Term:
    """Apply the term's operation to other arguments."""
    if all(new is old for new, old in zip(args, term.args, strict=True)):
        return term
    if term.op == "polynomial":
        new = dict(zip(term.args, args, strict=True))
        return added(math.prod((new[a] for a in m), start=constant(c)) for m, c in term.data)
    if term.op in _BUILDERS:
        return _BUILDERS[term.op](*args)
    if term.op == "pick" and args[0].number is not None:
        return dict(zip(term.data, args[2:], strict=True)).get(args[0].number, args[1])
    build = apply if term.op in OPERATIONS else node
    return build(term.op, *args, data=term.data, real=term.real)


def substitute(term: Term, values: Mapping[Term, Term]) -> Term:
    """Replace loop counters, addresses or the rank by other terms."""
    done = dict(values)
    has_rank = RANK in values

    def visit(each: Term) -> Term:
        if each in done:
            return done[each]
        mentioned = not (each.indices.isdisjoint(values) and each.objects.isdisjoint(values))
        if not each.args or not (mentioned or (has_rank and each.ranked)):
            return each
        if has_rank and each.op in _COSTLY and not (each.indices or each.causes or mentioned):
            return node("at", values[RANK], each, real=each.real)
        if each.op in BINDERS and each.args[0] in values:
            return substitute(
                each, {key: v for key, v in values.items() if key is not each.args[0]}
            )
        own = OVER_RANKS.get(each.op, len(each.args))
        done[each] = rebuilt(each, [*map(visit, each.args[:own]), *each.args[own:]])
        return done[each]

    return visit(term)


def on_rank(term: Term, rank: Term) -> Term:
    """Return the value that the term has on another rank."""
    return substitute(term, {RANK: rank})
