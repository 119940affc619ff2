"""Which search a user has asked for."""

from dataclasses import dataclass
from enum import StrEnum

from workers.variability.search.biggest import find_biggest
from workers.variability.search.culprits import find_all
from workers.variability.search.halving import find_by_halving
from workers.variability.search.oracle import Blame, Search, Weights


class Depth(StrEnum):
    FILE = "file"
    FUNCTION = "function"
    LINE = "line"


class Method(StrEnum):
    WEIGHTED = "weighted"
    HALVING = "halving"


@dataclass(frozen=True)
class Inquiry:
    depth: Depth = Depth.FUNCTION
    method: Method = Method.WEIGHTED
    biggest: int | None = None

    def search(self, weights: Weights) -> Search[Blame]:
        if self.method == Method.HALVING:
            return find_by_halving(weights)
        return find_biggest(weights, self.biggest) if self.biggest else find_all(weights)
