"""A term as a Python expression, with the definitions of the names in it."""

from collections import Counter
from collections.abc import Iterable

from workers.prediction.formula.names import Names
from workers.prediction.symbolic.evaluate import Point
from workers.prediction.symbolic.terms import (
    ONE,
    OVER_RANKS,
    ZERO,
    Monomial,
    Number,
    Role,
    Term,
    polynomial,
)

Text = tuple[str, int]
"""With how tightly it binds."""

CHOICE, OR, AND, NOT, COMPARISON, BITS, SUM, PRODUCT, TIMES, ATOM = range(10)
"""`TIMES` is a product with no division in it."""
LONGEST_ATOM, LONGEST_SUM = 40, 90
"""Longer ones get a name."""

_INFIX = {
    "floor": ("//", PRODUCT),
    "modulo": ("%", PRODUCT),
    "bit_and": ("&", BITS),
    "bit_or": ("|", BITS),
    "bit_xor": ("^", BITS),
    "fadd": ("+", SUM),
    "fsub": ("-", SUM),
    "fmul": ("*", PRODUCT),
    "fdiv": ("/", PRODUCT),
}
_CALLED = {
    "whole": "int",
    "fabs": "abs",
    "fmin": "min",
    "fmax": "max",
    "rint": "round",
    "real": "float",
}


class Writer:
    """In a `runnable` text, what depends on the rank is a function of it."""

    def __init__(self, names: Names, point: Point, runnable: bool = False) -> None:
        self.definitions: dict[Term, tuple[str, str]] = {}
        """Each name with its meaning, after those that it uses."""
        self.parameters: dict[Term, str] = {}
        self.helpers: set[str] = set()
        self._names, self._point, self._runnable = names, point, runnable
        self._texts: dict[Term, Text] = {}

    def __call__(self, term: Term, binding: int = CHOICE) -> str:
        if term not in self._texts:
            self._texts[term] = self._named(term, self._spelled(term))
        text, own = self._texts[term]
        return text if own >= binding else f"({text})"

    def _named(self, term: Term, spelled: Text) -> Text:
        longest = LONGEST_SUM if term.op == "polynomial" else LONGEST_ATOM
        is_named = (
            term in self._names.source and len(spelled[0]) > len(self._names.source[term]) + 2
        )
        if term.indices or not term.args or not (is_named or len(spelled[0]) > longest):
            return spelled
        name = self._names.of(term)
        self.definitions[term] = name, spelled[0]
        return (f"{name}({'r' * term.ranked})" if self._runnable else name), ATOM

    def _spelled(self, term: Term) -> Text:
        args = term.args
        op = term.data if term.op == "mathematics" else term.op
        if op in _INFIX:
            sign, binding = _INFIX[op]
            return (
                f"{self(args[0], binding + (binding == BITS))} {sign} {self(args[1], ATOM if binding == PRODUCT else binding + 1)}",
                binding,
            )
        match op:
            case "constant":
                text = repr(term.data) if term.data - term.data == 0 else f"float('{term.data}')"
                return text, ATOM if term.data >= 0 else SUM
            case "symbol":
                return self._symbol(term), ATOM
            case "polynomial":
                return self._polynomial(term)
            case "bracket" | "chance" | "real":
                return self(args[0], ATOM), ATOM
            case "positive" | "zero":
                return self._comparison(args[0], ">" if op == "positive" else "=="), COMPARISON
            case "not" if args[0].op == "zero":
                return self._comparison(args[0].args[0], "!="), COMPARISON
            case "not":
                return f"not {self(args[0], ATOM)}", NOT
            case "and" | "or":
                return f" {op} ".join(
                    self(each, AND if op == "and" else OR) for each in args
                ), AND if op == "and" else OR
            case "compare" if term.data != "unordered":
                return f" {term.data} ".join(self(each, BITS) for each in args), COMPARISON
            case "compare":
                return " or ".join(f"math.isnan({self(each)})" for each in args), OR
            case "select":
                return f"{self(args[1], OR)} if {self(args[0], OR)} else {self(args[2])}", CHOICE
            case "power":
                return f"{self(args[0], ATOM)} ** {self(args[1], ATOM)}", PRODUCT
            case "sum":
                index, count, body = args
                return (
                    f"sum({self(body)} for {self(index)} in {self._helper('times')}({self(count)}))",
                    ATOM,
                )
        return self._call(term, op), ATOM

    def _call(self, term: Term, op: str) -> str:
        args = term.args
        match op:
            case "first":
                return (
                    f"{self._helper(op)}(lambda {self(args[0])}: {self(args[1])}, {self(args[2])})"
                )
            case "pick":
                choices = (
                    f"{key}: {self(each)}" for key, each in zip(term.data, args[2:], strict=True)
                )
                return f"{{{', '.join(choices)}}}.get({self(args[0])}, {self(args[1])})"
            case "state":
                return f"{self._helper(op)}({self(args[1])}, {self(args[0])})[{term.data}]"
            case "recurrence":
                third = len(args) // 3
                starts, nexts = (self._list(args[1 + at * third :][:third]) for at in (1, 2))
                return f"[[{starts}], lambda {self._list(args[: third + 1])}: [{nexts}]]"
            case _ if op in OVER_RANKS:
                each = (f"lambda r: {self(each)}" for each in args[OVER_RANKS[op] :])
                self._helper("over_ranks")
                return f"over_ranks({op!r}, p, [{', '.join(each)}], {self._list(args[: OVER_RANKS[op]])})"
            case "side":
                greedy, dimensions, position = term.data
                balanced = "" if greedy else ", greedy=False"
                return f"{self._helper('grid_sides')}({self(args[0])}, {dimensions}{balanced})[{position}]"
            case "min" | "max":
                return f"{op}({self._list(args)})"
        if term.op == "mathematics" and op not in ("single", "round"):
            return f"{_CALLED.get(op, f'math.{op}')}({self._list(args)})"
        data = f"{term.data}, " if term.data is not None and term.op != "mathematics" else ""
        return f"{_CALLED.get(op) or self._helper('rounded' if op == 'round' else op)}({data}{self._list(args)})"

    def _helper(self, name: str) -> str:
        self.helpers.add(name)
        return name if self._runnable or name != "times" else "range"

    def _list(self, terms: Iterable[Term]) -> str:
        return ", ".join(map(self, terms))

    def _symbol(self, term: Term) -> str:
        if term.role is Role.ADDRESS:
            return str(self._point.value(term))
        name = self._names.of(term, "k" if term.role is Role.INDEX else "x")
        if term.role in (Role.PARAMETER, Role.UNSET):
            self.parameters[term] = name
        return name

    def _comparison(self, difference: Term, sign: str) -> str:
        if sign == ">" and ((), 1) in difference.monomials and len(difference.args) > 1:
            difference, sign = difference - 1, ">="
        left = polynomial(each for each in difference.monomials if each[1] > 0)
        right = left - difference
        if left.number is not None or (right.ranked and not left.ranked):
            left, right, sign = right, left, sign.replace(">", "<")
        return f"{self(left, BITS)} {sign} {self(right, BITS)}"

    def _polynomial(self, term: Term) -> Text:
        """Named sums are put back, and then the commonest factors are taken out."""
        found = self._names.factor_of(term, lambda _: True)
        if not found and len(term.data) > 1:
            atom, uses = Counter(a for m, _ in term.data for a in dict.fromkeys(m)).most_common(1)[
                0
            ]
            having = [(_without(m, atom), c) for m, c in term.data if atom in m]
            found = (
                (atom, polynomial(having), term - atom * polynomial(having)) if uses > 1 else None
            )
        if found:
            factor, cofactor, rest = found
            if cofactor.number is None or cofactor.number < 0:
                parts = [f"{self(factor, ATOM)} * {self(cofactor, TIMES)}"]
            else:
                parts = [f"{cofactor.number} * " * (cofactor is not ONE) + self(factor, ATOM)]
            parts += [] if rest is ZERO else [self(rest, SUM)]
        else:
            parts = [
                self._monomial(*each)
                for each in sorted(term.data, key=lambda e: (e[1] < 0, not e[0]))
            ]
        text = " + ".join(parts).replace("+ -", "- ")
        return text, SUM if len(parts) > 1 or text.startswith("-") else TIMES

    def _monomial(self, monomial: Monomial, coefficient: Number) -> str:
        if len(monomial) == 1 and coefficient == 1:
            return self(monomial[0], PRODUCT)
        factors = [f"{self(a, ATOM)}{f' ** {n}' * (n > 1)}" for a, n in Counter(monomial).items()]
        size = [repr(abs(coefficient))] * (abs(coefficient) != 1 or not factors)
        return "-" * (coefficient < 0) + " * ".join([*size, *factors])


def _without(monomial: Monomial, atom: Term) -> Monomial:
    at = monomial.index(atom)
    return monomial[:at] + monomial[at + 1 :]
