"""Approximates a count by its leading terms, dropping rounding, edge cases and small terms.

Conditions take the value that they have on one rank. The result is checked against the exact count
there; one that is too far off is replaced by a named constant.
"""

import functools
import math
from typing import Any

import numpy as np
import sympy

from workers.prediction.formula.names import Names
from workers.prediction.symbolic.algebra import apply, maximum
from workers.prediction.symbolic.evaluate import Point, Rows
from workers.prediction.symbolic.terms import CONDITIONS, ONE, OVER_RANKS, Role, Term, subterms

Expression = Any

NEGLIGIBLE = 0.04
TOLERANCE = 0.3
_MAX_SIZE = 400
"""The most subterms, or monomials, of a term that is approximated."""
_WITHOUT_FORM = frozenset({"first", "side", "whole", "state", "pick", "stepped", *OVER_RANKS})


class log2(sympy.Function):  # type: ignore[misc]  # noqa: N801
    def _eval_evalf(self, precision: int) -> Expression:
        return sympy.log(self.args[0], 2)._eval_evalf(precision)


class _NoShortFormError(Exception):
    pass


class Smoother:
    def __init__(self, names: Names, point: Point) -> None:
        self.symbols: dict[Expression, Term] = {}
        self.values: dict[Expression, float] = {}
        """The value of each symbol, on the rank for which it was first used."""
        self.formless: set[Term] = set()
        self._names, self._point = names, point
        self._done: dict[tuple[object, ...], Expression] = {}
        self._rows = Rows(np.zeros(1, int))

    def __call__(self, term: Term, rank: int, name: str) -> Expression:
        """Approximate the term on this rank, or call it `name` if it has no short form."""
        found = self._short(term, rank)
        return self.named(term, name) if found is None else found

    def whole(self, term: Term, rank: int, name: str) -> Expression:
        """Approximate the term but keep its constant, as in `p - 1`."""
        offset = dict(term.monomials).get((), 0)
        return self(term - offset, rank, name) + offset

    def shown_value(self, expression: Expression) -> float:
        """Evaluate an expression as a reader would, from `values`."""
        return float(expression.xreplace({k: sympy.Float(v) for k, v in self.values.items()}))

    def _short(self, term: Term, rank: int) -> Expression | None:
        self._rows = Rows(np.array([rank]))
        exact = self._value(term * 1.0)
        try:
            if len(subterms(term)) <= _MAX_SIZE:
                whole = _expanded(self._smooth(term))
                for candidate in (self._leading(whole), whole):
                    if math.isclose(self.number(candidate), exact, rel_tol=TOLERANCE):
                        return self._tidied(candidate)
        except (_NoShortFormError, TypeError, ZeroDivisionError):
            pass
        return None

    def ratio(self, total: Term, count: Term, rank: int, name: str) -> Expression:
        """Approximate `total / count`, cancelling common factors before dropping terms."""
        try:
            self._rows = Rows(np.array([rank]))
            if len(subterms(total)) <= _MAX_SIZE:
                exact = self._value(total * 1.0) / self._value(count * 1.0)
                above, below = (_expanded(self._smooth(each)) for each in (total, count))
                whole = sympy.expand(sympy.cancel(above / below))
                candidate = sympy.factor_terms(self._leading(whole))
                is_short = sympy.count_ops(candidate) < 12 and not sympy.denom(candidate).is_Add
                if is_short and math.isclose(self.number(candidate), exact, rel_tol=TOLERANCE):
                    return candidate
        except (_NoShortFormError, TypeError, ZeroDivisionError):
            pass
        above, below = self._short(total, rank), self._short(count, rank)
        if above is None or not below or sympy.denom(sympy.cancel(above / below)).is_Add:
            sides = total * 1.0, maximum(count, ONE) * 1.0
            return self.named(apply("mathematics", *sides, data="fdiv", real=True), name)
        short = sympy.factor_terms(above / below)
        return sympy.Integer(round(short)) if short.is_number else short

    def named(self, term: Term, name: str) -> Expression:
        found = sympy.Symbol(self._names.of(term, name), positive=True)
        self.symbols[found], self.values[found] = term, self._shown(term)
        self.formless.add(term)
        return found

    def number(self, expression: Expression) -> float:
        values = {each: self._value(self.symbols[each]) for each in expression.free_symbols}
        return float(expression.xreplace({key: sympy.Float(v) for key, v in values.items()}))

    def symbol(self, term: Term) -> Expression:
        kin = (self._names.source.get(each) for each in term.args if _has_no_form(each))
        name = self._names.of(term, next(filter(None, kin), "k" if term.indices else "t"))
        found = sympy.Symbol(name, positive=True)
        self.symbols[found] = term
        if not term.indices:
            self.values.setdefault(found, self._shown(term))
        return found

    def _shown(self, term: Term) -> Any:
        return self._point.column(term, self._rows)[0].item()

    def _tidied(self, expression: Expression) -> Expression:
        """Factor the expression, using that a process grid's sides multiply to its rank count."""
        sides = [s for s in expression.free_symbols if self.symbols[s].op == "side"]
        choices = [sympy.factor_terms(expression)]
        if sides and len(sides) == self.symbols[sides[0]].data[1]:
            last = self._smooth(self.symbols[sides[0]].args[0]) / math.prod(sides[1:])
            choices.append(sympy.factor_terms(expression.xreplace({sides[0]: last})))
        return min(choices, key=sympy.count_ops)

    def _leading(self, expression: Expression) -> Expression:
        """Drop negligible terms. One with an unset unknown may be of any size, so it stays."""
        sizes = {each: abs(self.number(each)) for each in sympy.Add.make_args(expression)}
        unset = {
            each: frozenset(s for s in each.free_symbols if self.symbols[s].unset) for each in sizes
        }
        largest = {key: max(sizes[e] for e in sizes if unset[e] >= key) for key in unset.values()}
        return sympy.Add(*(e for e in sizes if sizes[e] >= NEGLIGIBLE * largest[unset[e]]))

    def _value(self, term: Term) -> float:
        if not term.indices <= self._rows.counters.keys():
            raise _NoShortFormError
        return float(self._point.column(term, self._rows)[0])

    def _smooth(self, term: Term) -> Expression:
        key = term, *(each.item() for each in (self._rows.rank, *self._rows.counters.values()))
        if key not in self._done:
            self._done[key] = self._smoothed(term)
        return self._done[key]

    def _smoothed(self, term: Term) -> Expression:
        args, smooth = term.args, self._smooth
        if term.op == "constant":
            return sympy.nsimplify(term.data, rational=True)
        if term.role is Role.ADDRESS:
            raise _NoShortFormError
        if term.role or _has_no_form(term):
            return self.symbol(term)
        match term.data if term.op == "mathematics" else term.op:
            case "polynomial":
                if found := self._names.factor_of(term, _has_no_form):
                    return smooth(found[0]) * smooth(found[1]) + smooth(found[2])
                return sum(
                    sympy.nsimplify(c, rational=True) * math.prod(map(smooth, m))
                    for m, c in term.data
                )
            case "floor" | "quotient" if len(args) == 2:
                return self._quotient(*args)
            case "fdiv":
                return smooth(args[0]) / smooth(args[1])
            case "fmul":
                return smooth(args[0]) * smooth(args[1])
            case "floor" | "ceil" | "round" | "trunc" if term.op == "mathematics":
                return smooth(args[0])
            case "modulo" | "remainder":
                return smooth(args[1]) / 2 if term.indices else sympy.Integer(0)
            case "min" | "max":
                return self._extreme(term)
            case "select":
                return smooth(args[1] if self._value(args[0]) else args[2])
            case "bracket" | "chance" | "wrap" | "real" | "single":
                return smooth(args[0])
            case "power":
                return smooth(args[0]) ** smooth(args[1])
            case "doublings":
                return (
                    log2(self._leading(sympy.expand(smooth(args[0]))))
                    if not term.indices
                    else sympy.Integer(self._value(term))
                )
            case "sum":
                return self._sum(*args)
            case op if op in CONDITIONS:
                return self._condition(term)
        if term.indices:
            raise _NoShortFormError
        return self.symbol(term)

    def _extreme(self, term: Term) -> Expression:
        if term.unset and not term.indices:
            return self.symbol(term)
        return self._smooth(
            min(term.args, key=lambda each: abs(self._value(each) - self._value(term)))
        )

    def _quotient(self, left: Term, right: Term) -> Expression:
        """Approximate an integer division, dropping the `+ right - 1` that rounds it up."""
        plain = left - right + 1
        is_up = len(list(plain.monomials)) < len(list(left.monomials)) and self._value(
            plain
        ) >= self._value(right)
        if not (left.indices or left.unset) and self._value(left) < 2 * self._value(right):
            return sympy.Integer(self._value(left) // max(self._value(right), 1))
        return self._smooth(plain if is_up else left) / self._smooth(right)

    def _condition(self, term: Term) -> Expression:
        """Approximate a condition. One that holds every k iterations becomes 1/k."""
        if term.op == "not":
            return 1 - self._smooth(term.args[0])
        if term.op in ("and", "or") and term.indices:
            left, right = map(self._smooth, term.args)
            return left * right if term.op == "and" else left + right - left * right
        turns = [
            each for each in subterms(term) if each.op in ("modulo", "remainder") and each.indices
        ]
        if term.op == "zero" and turns:
            return 1 / self._smooth(turns[0].args[1])
        return sympy.Integer(self._value(term))

    def _sum(self, index: Term, count: Term, body: Term) -> Expression:
        """Approximate a sum by an integral, with conditions as in its middle iteration."""
        outer, counter = self._rows, self.symbol(index)
        middle = np.array([int(self._value(count) - 1) // 2])
        self._rows = Rows(outer.rank, {**outer.counters, index: np.maximum(middle, 0)})
        try:
            summand = _expanded(self._smooth(body))
        finally:
            self._rows = outer
        if not summand.is_polynomial(counter):
            raise _NoShortFormError
        return (
            sympy.Poly(summand, counter)
            .integrate()
            .as_expr()
            .xreplace({counter: self._smooth(count)})
        )


def _expanded(expression: Expression) -> Expression:
    if _monomials(expression) > _MAX_SIZE:
        raise _NoShortFormError
    return sympy.expand(expression)


@functools.lru_cache(maxsize=4096)
def _monomials(expression: Expression) -> int:
    """Bound the number of monomials that the expanded expression has."""
    counts = [_monomials(each) for each in expression.args]
    if expression.is_Pow and expression.exp.is_Integer:
        return int(counts[0] ** min(abs(int(expression.exp)), 8))
    return sum(counts) if expression.is_Add else math.prod(counts)


@functools.lru_cache(maxsize=4096)
def _has_no_form(term: Term) -> bool:
    """Whether the term has no closed form, like a grid's side that a search finds."""
    atoms = term.args if term.op == "polynomial" else (term,)
    is_sum = term.op != "polynomial" or all(len(m) == 1 == abs(c) for m, c in term.data)

    def is_formless(atom: Term) -> bool:
        is_bounded_search = atom.op == "min" and any(each.op == "first" for each in atom.args)
        return is_bounded_search or atom.op in _WITHOUT_FORM

    return not term.indices and is_sum and all(map(is_formless, atoms))
