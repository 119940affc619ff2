"""Names what the source cannot tell, and gives it the value that the user or a profile set."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

from workers.prediction.code.model import Block, Instruction, Loop, Place
from workers.prediction.skeleton import Sort, Unknown
from workers.prediction.symbolic.evaluate import Point
from workers.prediction.symbolic.terms import Role, Term, symbol

_STAND_INS = {Sort.ITERATIONS: 4, Sort.SHARE: 0.5, Sort.BYTES: 1024, Sort.VALUE: 64}
"""They put a formula's terms in order. No figure that rests on one is reported."""


class Unknowns:
    def __init__(self, point: Point, settings: Mapping[str, float]) -> None:
        self.by_symbol: dict[Term, Unknown] = {}
        self._point, self._settings = point, settings

    def named(
        self,
        sort: Sort,
        place: Place,
        origin: Loop | Block | Instruction | None,
        label: str = "",
        real: bool = False,
    ) -> Term:
        """Those of one sort on one line are one."""
        stem = re.sub(r"\W", "_", PurePath(place.file).stem)
        name = "_".join(filter(None, [sort.value, stem, str(place.line), label]))
        value = self._settings.get(name)
        term = symbol(Role.UNSET if value is None else Role.PARAMETER, name, real)
        number = _STAND_INS[sort] if value is None else value
        self._point.values[term] = int(number) if number == int(number) and not real else number
        unknown = self.by_symbol.get(term, Unknown(name, sort, place, term, value, frozenset()))
        self.by_symbol[term] = replace(
            unknown, origins=unknown.origins.union(filter(None, [origin]))
        )
        return term
