"""Creates a named unknown for what the source cannot tell, with any value that was set for it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

from workers.errors import InputError
from workers.prediction.code.model import Place
from workers.prediction.prediction import THREADS, THREADS_MEANING
from workers.prediction.skeleton import Origin, Unknown, UnknownKind
from workers.prediction.symbolic.evaluate import Point
from workers.prediction.symbolic.terms import Role, Term, symbol

THREADS_MAY_SEND = "several threads may call MPI"
_PLACEHOLDERS = {
    UnknownKind.ITERATIONS: 4,
    UnknownKind.SHARE: 0.5,
    UnknownKind.BYTES: 1024,
    UnknownKind.VALUE: 64,
}
"""Placeholder values, which only order a formula's terms. No reported figure uses them."""
_MAX_VALUES = {UnknownKind.ITERATIONS: 2**53, UnknownKind.SHARE: 1, UnknownKind.BYTES: 2**53}


class Unknowns:
    def __init__(self, point: Point, settings: Mapping[str, float]) -> None:
        self.by_symbol: dict[Term, Unknown] = {}
        self.point, self._settings = point, settings

    def with_values(self, values: Mapping[str, float]) -> "Unknowns":
        """Start afresh, but for the numbers that are read in. What was set stays so."""
        other = Unknowns(Point(self.point.ranks, self.point.values), {**values, **self._settings})
        other.by_symbol = {s: e for s, e in self.by_symbol.items() if e.sort is UnknownKind.VALUE}
        return other

    def named(
        self,
        sort: UnknownKind,
        place: Place,
        meaning: str,
        origin: Origin | None,
        label: str = "",
        real: bool = False,
    ) -> Term:
        """Return the unknown's symbol. Unknowns of one kind on one line share it."""
        stem = re.sub(r"\W", "_", PurePath(place.file).stem)
        name = "_".join(filter(None, [sort.value, stem, str(place.line), label]))
        return self._symbol(name, sort, place, meaning, origin, real)

    def threads(self, place: Place) -> Term:
        return self._symbol(THREADS, UnknownKind.VALUE, place, THREADS_MEANING, None, False)

    @property
    def has_one_thread(self) -> bool:
        return self._settings.get(THREADS) == 1

    def _symbol(
        self,
        name: str,
        sort: UnknownKind,
        place: Place,
        meaning: str,
        origin: Origin | None,
        real: bool,
    ) -> Term:
        value = self._settings.get(name)
        if (
            value is not None
            and sort is not UnknownKind.VALUE
            and not 0 <= value <= _MAX_VALUES[sort]
        ):
            raise InputError(f"{name} cannot be {value:g}", f"it is {meaning}", str(place))
        term = symbol(Role.UNSET if value is None else Role.PARAMETER, name, real)
        number = _PLACEHOLDERS[sort] if value is None else value
        is_whole = not real and (sort is UnknownKind.VALUE or number == int(number))
        self.point.values[term] = int(number) if is_whole else float(number)
        unknown = self.by_symbol.get(
            term, Unknown(name, sort, place, term, value, meaning, frozenset())
        )
        self.by_symbol[term] = replace(
            unknown, origins=unknown.origins.union(filter(None, [origin]))
        )
        return term
