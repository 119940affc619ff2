"""Names terms after the source variables that hold them."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Callable, Mapping

from workers.prediction.formula import prelude
from workers.prediction.symbolic.terms import Monomial, Number, Role, Term, polynomial

_OF_THE_MODEL = """
    p r T model assumptions holds sites sends site counts each messages sent result calls name
    most amount T_rest COSTS SIZES grid_sides functools log2"""
RESERVED = frozenset({*_OF_THE_MODEL.split(), *vars(prelude), *dir(builtins), *keyword.kwlist})


class Names:
    def __init__(self, source: Mapping[Term, str]) -> None:
        self.source = {term: name for term, name in source.items() if not term.indices}
        self._given: dict[Term, str] = {}
        self._taken = set(RESERVED - {"iter", "id", "len", "dir"})
        sums = (each for each in self.source if each.op == "polynomial" and len(each.data) > 1)
        self._sums = sorted(sums, key=lambda each: -len(each.data))

    def of(self, term: Term, otherwise: str = "t") -> str:
        if term not in self._given:
            is_plain = term.role and isinstance(term.key, str)
            if is_plain and term.key in ("p", "r"):
                return str(term.key)
            # An unknown keeps the name by which the user sets it.
            is_own = is_plain and (not term.key.startswith("arg") or term not in self.source)
            wanted = (
                term.key
                if is_own and term.role is not Role.INDEX
                else self.source.get(term, otherwise)
            )
            wanted = re.sub(r"\W|^(?=\d)", "_", wanted, flags=re.ASCII)
            numbered = (
                f"{wanted}{'_' * wanted[-1].isdigit()}{number}" for number in range(2, 1 << 30)
            )
            name = (
                wanted
                if wanted not in self._taken
                else next(n for n in numbered if n not in self._taken)
            )
            self._taken.add(name)
            self._given[term] = name
        return self._given[term]

    def factor_of(
        self, term: Term, is_wanted: Callable[[Term], bool]
    ) -> tuple[Term, Term, Term] | None:
        """Split a polynomial into a sum that the source names, its cofactor, and the rest."""
        atoms = set(term.args)
        for named in self._sums if term.op == "polynomial" else ():
            if named is not term and atoms.issuperset(named.args) and is_wanted(named):
                cofactor, rest = _divided(term, named)
                if cofactor:
                    return named, polynomial(cofactor), polynomial(rest.items())
        return None


def _divided(
    term: Term, divisor: Term
) -> tuple[list[tuple[Monomial, Number]], dict[Monomial, Number]]:
    """Divide polynomials, taking out only the multiples of the divisor that appear in full."""
    rest, found = dict(term.data), []
    leading, factor = max(divisor.data, key=lambda each: len(each[0]))
    for monomial in list(rest):
        others = Counter(monomial) - Counter(leading)
        if (
            monomial not in rest
            or others.total() + len(leading) != len(monomial)
            or rest[monomial] % factor
        ):
            continue
        part = (tuple(others.elements()), rest[monomial] // factor)
        multiple = dict((polynomial([part]) * divisor).monomials)
        if len(multiple) == len(divisor.data) and multiple.items() <= rest.items():
            found.append(part)
            rest = {each: value for each, value in rest.items() if each not in multiple}
    return found, rest
