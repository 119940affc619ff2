"""A calibrated platform: measured costs, interpolated to other sizes and rank counts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from workers.prediction.symbolic.evaluate import Array
from workers.prediction.timing.topology import Topology

SEND = "send"
FORMAT = 1
"""The version of a stored calibration."""
UNEVENLY = "Reduce_scatter unevenly"
"""A library may take another algorithm if the ranks' shares differ."""
SPLIT_AMONG_RANKS = ("Alltoall", "Alltoallv", "Reduce_scatter", "Reduce_scatter_block", UNEVENLY)
"""What a rank contributes to these is one block for each rank."""
STAND_INS = {
    "Exscan": "Scan",
    "Reduce_scatter_block": "Reduce_scatter",
    "Comm_create_group": "Comm_create",
}
_OPERATIONS = {"page", "issue", "vector", "flop", "load", "store", "latency"}
_OPERATIONS |= {"division", "function", "remainder", "branch"}
_MESSAGES = {"pair", "late", "probe", "early", "gap", "both ways", "to itself"}
_NETWORK = {"far pair", "far gap", "near exchange", "far exchange"}
_NETWORK |= {"Comm_split", "Comm_dup", "first use"}
_EQUALLY_FAR = 1.1
MIN_BYTES = 8.0
"""The smallest message size that is measured."""
INSTANT = 1e-12
"""Replaces a time of zero as a divisor."""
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
    """Seconds by bytes, interpolated linearly between the measured sizes."""

    sizes: tuple[int, ...]
    seconds: tuple[float, ...]

    def at(self, size: Any) -> Any:
        """Interpolate. Beyond the last size, the bandwidth is constant."""
        beyond = np.maximum(size / max(self.sizes[-1], 1), 1)
        return np.interp(size, self.sizes, self.seconds) * beyond

    @property
    def rising(self) -> "Curve":
        """The curve made monotonic, so that noise never makes a smaller size cost more."""
        return Curve(self.sizes, tuple(np.minimum.accumulate(self.seconds[::-1])[::-1]))

    def level(self, size: Any) -> Any:
        """Interpolate in the logarithm of the size, for a cost that levels off."""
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
    """The costs measured with one number of ranks."""

    ranks: int
    curves: dict[str, Curve]
    """By collective; `to rank K` one way from the first; `far pair` and `far gap` as a platform's
    `messages`, to the farthest rank; and `near exchange` and `far exchange` for all ranks sending
    at once, to the next rank and halfway round."""


@dataclass(frozen=True)
class Platform:
    name: str
    simulated: bool
    library: str
    compiler: str
    launch: float
    """Seconds to start and end a program that does nothing."""
    messages: dict[str, Curve]
    """Between two ranks: `pair` one way, `late` for a receive of what was sent long ago, `probe`
    for asking after it, `early` for a send before its receive, `gap` between messages in a stream,
    and `both ways` at once. `to itself` is within one rank."""
    eager: int
    """The largest message whose send does not wait for its receive."""
    networks: tuple[Network, ...]
    processors: tuple[Processor, ...]
    format: int = 0
    cpu: str = ""
    """The model of the processor that was measured."""
    topology: Topology | None = None
    """If it is known. Otherwise the network's shape is inferred from the times."""
    ranks_per_node: int = 0
    """If it is known."""

    def processor(self, ranks: int) -> Processor:
        return min(self.processors, key=lambda each: abs(math.log(each.ranks / ranks)))

    def operation(self, name: str, ranks: int, size: Array) -> Array:
        """Time a collective, or a send while all ranks send to a neighbour."""
        if name != SEND:
            return self.collective(name, ranks, size)

        def cost(network: Network) -> Array:
            return self.scaled(network.curves["near exchange"], size)

        return self._by_ranks(max(ranks, 2), cost, _GROWTHS[:2])

    def collective(self, name: str, ranks: int, contributed: Array) -> Array:
        """Time a collective, named as in `Bcast`."""
        name = self.measured(name)
        block = contributed / ranks if name in SPLIT_AMONG_RANKS else contributed
        growths = (
            _GROWTHS
            if name.startswith(("Alltoall", "Allgather", "Reduce_scatter"))
            else _GROWTHS[:3]
        )
        cost = self._by_ranks(ranks, lambda each: self.scaled(each.curves[name], block), growths)
        return cost * (ranks > 1)

    def splitting(self, name: str, ranks: int, part: int) -> float:
        """Time a split into parts of this size, from one into halves and from MPI_Comm_dup."""
        halved = -(-ranks // 2)  # also for a part whose size is not known
        costs = ((name, ranks), ("Comm_dup", part or halved), ("Comm_dup", halved))
        split, wanted, half = (
            self.collective(each, max(n, 1), np.zeros(1))[0] for each, n in costs
        )
        return float(max(split - half, 0) + wanted)

    def first_use(self, ranks: int) -> float:
        """Return the extra cost of a run's first broadcast or reduction."""
        return float(self.collective("first use", ranks, np.zeros(1))[0])

    def measured(self, name: str) -> str:
        """The collective whose times stand for this one's."""
        name = STAND_INS.get(name, name)
        return name if name in self.networks[0].curves else "Comm_split"

    def scaled(self, curve: Curve, size: Array, like: str = "pair") -> Array:
        """Interpolate a coarse curve along the finely measured `like`, which shows the steps where
        the protocol changes."""
        fine = self.messages[like]
        ratios = curve.seconds / np.maximum(fine.at(np.array(curve.sizes)), INSTANT)
        return np.asarray(Curve(curve.sizes, tuple(ratios)).level(size) * fine.at(size))

    def alike(self, ranks: int) -> list[Network]:
        """Select the networks to compare with: libraries treat powers of two specially."""
        alike = [each for each in self.networks if _is_power(each.ranks) == _is_power(ranks)]
        return alike if len(alike) > 2 and alike[0].ranks <= ranks else list(self.networks)

    def _by_ranks(self, ranks: int, cost: Callable[[Network], Array], growths: Growths) -> Array:
        networks = self.alike(ranks)
        counts = np.array([each.ranks for each in networks], float)
        if ranks <= counts[-1] or len(networks) == 1:
            weights = (np.interp(ranks, counts, each) for each in np.eye(len(counts)))
            return np.asarray(sum(w * cost(n) for w, n in zip(weights, networks, strict=True) if w))
        return _extended(
            counts[-4:], np.array([cost(each) for each in networks[-4:]]), ranks, growths
        )

    @property
    def flaw(self) -> str:
        """What is wrong with a calibration read from a file, or "" if nothing is."""
        if self.format != FORMAT:
            return "was written by another version"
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
        if self.topology and not self.topology.is_valid:
            return "has a topology that is neither a torus nor a fat tree"
        numbers = (each for core in self.processors for each in core.operations.values())
        if min(self.launch, self.eager, self.ranks_per_node, *numbers) < 0:
            return "has a negative cost"
        memory = {f"{use} {stride}" for use in ("read", "update") for stride in Stride}
        is_whole = self.processors and all(
            each.ranks > 0
            and each.memory.keys() >= memory
            and each.operations.keys() >= _OPERATIONS
            for each in self.processors
        )
        if self.networks:
            needed = _NETWORK | self.networks[0].curves.keys()
            is_whole = is_whole and self.messages.keys() >= _MESSAGES
            is_whole = is_whole and all(
                n.ranks > 1
                and n.curves.keys() >= needed
                and all(f"to rank {k}" in n.curves for k in range(1, n.ranks))
                for n in self.networks
            )
        return "" if is_whole else "lacks some of its tables"

    def knows_routes(self, ranks: int) -> bool:
        """Only a simulated one can: by its topology, or since these ranks are equally far apart."""
        curves = self.networks[-1].curves if self.networks else {}
        ways = [each.seconds[0] for name, each in curves.items() if name.startswith("to rank")]
        is_flat = max(ways, default=0) <= _EQUALLY_FAR * min(ways, default=0)
        return self.simulated and bool(self.topology or (is_flat and ranks <= self.most_ranks))

    @property
    def most_ranks(self) -> int:
        return max((each.ranks for each in self.networks), default=1)


def _is_power(ranks: int) -> bool:
    return ranks & (ranks - 1) == 0


def _extended(counts: Array, costs: Array, ranks: int, growths: Growths) -> Array:
    """Extrapolate beyond the last rank count, with the growth that best fits the counts before."""
    misses, guesses = [], []
    for growth in growths:
        x = growth(counts)
        run, rise = (x - x[-1])[:, None], costs - costs[-1]
        slope = np.maximum((run * rise).sum(axis=0) / (run**2).sum(), 0)
        misses.append(((slope * run - rise) ** 2).sum(axis=0))
        guesses.append(costs[-1] + slope * (growth(ranks) - x[-1]))
    return np.asarray(np.choose(np.argmin(misses, axis=0), guesses))
