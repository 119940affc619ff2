"""What a calibration measured, and the costs that follow for other sizes and rank counts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from workers.prediction.symbolic.evaluate import Array

SEND = "send"
REPEATED = ("Bcast", "Reduce")
"""These cost less straight after one with the same root."""
SPLIT_AMONG_RANKS = ("Alltoall", "Alltoallv", "Reduce_scatter")
"""What a rank contributes to these is one block for each rank."""
STAND_INS = {
    "Exscan": "Scan",
    "Reduce_scatter_block": "Reduce_scatter",
    "Comm_create_group": "Comm_create",
}
_OPERATIONS = {"page", "issue", "vector", "flop", "load", "store", "latency"}
_OPERATIONS |= {"division", "function", "remainder", "branch"}
Growths = Sequence[Callable[[Any], Any]]
_GROWTHS: Growths = (
    np.log2,
    lambda p: p,
    lambda p: p * np.log2(p),
    np.square,
)


class Stride(StrEnum):
    NEXT = "next"
    """Each cache line in turn."""
    LINES = "lines"
    PAGES = "pages"
    ALIGNED = "aligned"
    """A large power of two, which keeps falling into the same sets of a cache."""
    RANDOM = "random"


@dataclass(frozen=True)
class Curve:
    """Seconds by bytes, straight between the sizes that were measured."""

    sizes: tuple[int, ...]
    seconds: tuple[float, ...]

    def at(self, size: Any) -> Any:
        """Beyond the last size, the bandwidth stays."""
        beyond = np.maximum(size / max(self.sizes[-1], 1), 1)
        return np.interp(size, self.sizes, self.seconds) * beyond

    @property
    def rising(self) -> "Curve":
        """Without the noise that would make a smaller size dearer."""
        return Curve(self.sizes, tuple(np.minimum.accumulate(self.seconds[::-1])[::-1]))

    def level(self, size: Any) -> Any:
        """For a cost that levels off, by the logarithm of the size."""
        return np.interp(
            np.log(np.maximum(size, 1)), np.log(np.maximum(self.sizes, 1)), self.seconds
        )


@dataclass(frozen=True)
class Processor:
    """A core's costs while `ranks` of them on one node are busy."""

    ranks: int
    operations: dict[str, float]
    memory: dict[str, Curve]
    """Seconds for a cache line by working set, under names such as `read next`."""


@dataclass(frozen=True)
class Network:
    """With this many ranks."""

    ranks: int
    curves: dict[str, Curve]
    """By collective; and `pair D` and `exchange D` for messages between ranks D apart, when one
    pair is active and when all are."""


@dataclass(frozen=True)
class Platform:
    name: str
    simulated: bool
    library: str
    compiler: str
    launch: float
    """Seconds to start and end a program that does nothing."""
    messages: dict[str, Curve]
    """Between two ranks: `pair` one way, `late` for a receive of what was sent long ago, `early`
    for a send before its receive, and `gap` between messages in a stream."""
    eager: int
    """The largest message whose send does not wait for its receive."""
    networks: tuple[Network, ...]
    processors: tuple[Processor, ...]

    def processor(self, ranks: int) -> Processor:
        return min(self.processors, key=lambda each: abs(math.log(each.ranks / ranks)))

    def operation(self, name: str, ranks: int, size: Array) -> Array:
        """A collective; or a send, while all ranks send to a neighbour."""
        if name == SEND:
            return self.between("exchange", ranks, np.ones(len(size)), size)
        return self.collective(name, ranks, size)

    def collective(self, name: str, ranks: int, contributed: Array) -> Array:
        """`name` is as in `Bcast`."""
        name = self._measured(name)
        block = contributed / ranks if name in SPLIT_AMONG_RANKS else contributed
        growths = (
            _GROWTHS
            if name.startswith(("Alltoall", "Allgather", "Reduce_scatter"))
            else _GROWTHS[:3]
        )
        cost = self._by_ranks(ranks, lambda each: self._scaled(each.curves[name], block), growths)
        return cost * (ranks > 1)

    def splitting(self, ranks: int, part: int) -> float:
        """A split was measured into halves. Parts of another size cost as their copies differ."""
        costs = (("Comm_split", ranks), ("Comm_dup", part), ("Comm_dup", ranks // 2))
        split, wanted, half = (
            self.collective(name, max(n, 1), np.zeros(1))[0] for name, n in costs
        )
        return float(max(split - half, 0) + wanted)

    def first_use(self, ranks: int) -> float:
        """What the first broadcast or reduction of a run costs more than the others."""
        return float(self.collective("first use", ranks, np.zeros(1))[0])

    def _measured(self, name: str) -> str:
        name = STAND_INS.get(name, name)
        name = name if name in self.networks[0].curves else name.removeprefix("repeated ")
        return name if name in self.networks[0].curves else "Comm_split"

    def between(self, sort: str, ranks: int, distance: Array, size: Array) -> Array:
        """`sort` is `pair` or `exchange`. Distances count as shares of the ring, by logarithm."""
        share = np.log(np.maximum(distance, 1)) / math.log(max(ranks / 2, 2))

        def cost(network: Network) -> Array:
            curves = {int(n.split()[1]): c for n, c in network.curves.items() if n.startswith(sort)}
            steps = sorted(curves)
            shares = np.log(steps) / math.log(max(network.ranks / 2, 2))
            weights = (np.interp(share, shares, each) for each in np.eye(len(steps)))
            parts = (
                w * self._scaled(curves[step], size) for w, step in zip(weights, steps, strict=True)
            )
            return np.asarray(sum(parts))

        return self._by_ranks(max(ranks, 2), cost, _GROWTHS[:2])

    def _scaled(self, curve: Curve, size: Array) -> Array:
        """A few sizes are measured for each operation, and many for a pair. Its steps, where the
        protocol changes, are carried over."""
        pair = self.messages["pair"]
        ratios = Curve(curve.sizes, tuple(curve.seconds / pair.at(np.array(curve.sizes))))
        return np.asarray(ratios.level(size) * pair.at(size))

    def _by_ranks(self, ranks: int, cost: Callable[[Network], Array], growths: Growths) -> Array:
        """Libraries treat powers of two apart, so a count is judged by those of its own sort."""
        alike = [each for each in self.networks if _is_power(each.ranks) == _is_power(ranks)]
        networks = alike if len(alike) > 2 else list(self.networks)
        counts = np.array([each.ranks for each in networks], float)
        if ranks <= counts[-1] or len(networks) == 1:
            if ranks < counts[0]:
                networks, counts = (
                    list(self.networks),
                    np.array([n.ranks for n in self.networks], float),
                )
            weights = (np.interp(ranks, counts, each) for each in np.eye(len(counts)))
            return np.asarray(sum(w * cost(n) for w, n in zip(weights, networks, strict=True) if w))
        return _extended(
            counts[-4:], np.array([cost(each) for each in networks[-4:]]), ranks, growths
        )

    @property
    def flaw(self) -> str:
        """What is wrong with one that was read from a file."""
        groups = [
            self.messages,
            *(n.curves for n in self.networks),
            *(p.memory for p in self.processors),
        ]
        for curve in (each for group in groups for each in group.values()):
            is_sorted = list(curve.sizes) == sorted(curve.sizes)
            if not (
                is_sorted and 0 < len(curve.sizes) == len(curve.seconds) and min(curve.seconds) >= 0
            ):
                return "has a table that is out of order, uneven or negative"
        memory = {f"{use} {stride}" for use in ("read", "update") for stride in Stride}
        is_whole = self.processors and all(
            each.ranks > 0
            and each.memory.keys() >= memory
            and each.operations.keys() >= _OPERATIONS
            for each in self.processors
        )
        if self.networks:
            needed = {
                "pair 1",
                "exchange 1",
                "Comm_split",
                "Comm_dup",
                "first use",
                *(n for n in self.networks[0].curves if " " not in n),
            }
            is_whole = is_whole and self.messages.keys() >= {"pair", "late", "early", "gap"}
            is_whole = is_whole and all(
                n.ranks > 1 and n.curves.keys() >= needed for n in self.networks
            )
        return "" if is_whole else "lacks some of its tables"

    @property
    def most_ranks(self) -> int:
        return max((each.ranks for each in self.networks), default=1)


def _is_power(ranks: int) -> bool:
    return ranks & (ranks - 1) == 0


def _extended(counts: Array, costs: Array, ranks: int, growths: Growths) -> Array:
    """From the last count on, in the growth that best explains the ones before it."""
    misses, guesses = [], []
    for growth in growths:
        x = growth(counts)
        run, rise = (x - x[-1])[:, None], costs - costs[-1]
        slope = np.maximum((run * rise).sum(axis=0) / (run**2).sum(), 0)
        misses.append(((slope * run - rise) ** 2).sum(axis=0))
        guesses.append(costs[-1] + slope * (growth(ranks) - x[-1]))
    return np.asarray(np.choose(np.argmin(misses, axis=0), guesses))
