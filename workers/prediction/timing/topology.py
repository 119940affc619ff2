"""Routes messages through a fat tree or a torus, as SimGrid does."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from workers.prediction.symbolic.evaluate import Array

NO_LINK = -1


@dataclass(frozen=True)
class Topology:
    """A torus has `sides`. A fat tree has the rest, with a number for each level of switches."""

    placement: tuple[int, ...]
    """The node of each rank. Further ranks start over."""
    sides: tuple[int, ...] = ()
    children: tuple[int, ...] = ()
    parents: tuple[int, ...] = ()
    cables: tuple[int, ...] = ()

    @property
    def is_valid(self) -> bool:
        is_even = len(self.children) == len(self.parents) == len(self.cables)
        numbers = (*self.sides, *self.children, *self.parents, *self.cables)
        return is_even and min(numbers, default=0) > 0 and min(self.placement, default=-1) >= 0

    def routes(self, source: Array, target: Array) -> Array:
        """Number the one-way links of each message's route, in a row padded with `NO_LINK`."""
        source, target = (np.take(self.placement, each, mode="wrap") for each in (source, target))
        hops = self._around(source, target) if self.sides else self._over(source, target)
        return np.column_stack([np.full(len(source), NO_LINK), *hops])

    def _around(self, source: Array, target: Array) -> Iterator[Array]:
        """Dimension by dimension, the shorter way round."""
        at, stride = source, 1
        for dimension, side in enumerate(self.sides):
            for _ in range(side // 2):
                own, wanted = at // stride % side, target // stride % side
                ahead = (wanted - own) % side
                is_forward = (2 * ahead < side) | ((2 * ahead == side) & (own != side // 2))
                link = (at * len(self.sides) + dimension) * 2 + is_forward
                yield np.where(ahead, link, NO_LINK)
                at = at + ((own + np.where(is_forward, 1, -1) * (ahead > 0)) % side - own) * stride
            stride *= side

    def _over(self, source: Array, target: Array) -> Iterator[Array]:
        """Up to the first switch above both, choosing parents by the target (D-mod-k), and down."""
        below = above = 1
        levels = list(zip(self.children, self.parents, self.cables, strict=True))
        for level, (children, parents, cables) in enumerate(levels):
            is_apart, choices = source // below != target // below, above * parents
            ports = (target % (choices * cables), target % choices + source % cables * choices)
            for way, (end, port) in enumerate(zip((source, target), ports, strict=True)):
                link = ((end // below * choices * cables + port) * len(levels) + level) * 2 + way
                yield np.where(is_apart, link, NO_LINK)
            below, above = below * children, choices


def topology_in(platform_file: bytes) -> Topology | None:
    """Read the shape of a SimGrid platform that is one cluster, if it is a fat tree or a torus."""
    try:
        (cluster,) = ElementTree.fromstring(platform_file).iter("cluster")
        rows = [
            tuple(map(int, e.split(","))) for e in cluster.get("topo_parameters", "").split(";")
        ]
        spans = [list(map(int, each.split("-"))) for each in cluster.get("radical", "").split(",")]
    except (ElementTree.ParseError, ValueError):
        return None
    # With no host file, smpirun takes the hosts by name: node0, node1, node10, node100.
    names = [f"{n}{cluster.get('suffix', '')}" for e in spans for n in range(e[0], e[-1] + 1)]
    placement = tuple(sorted(range(len(names)), key=names.__getitem__))
    shapes = {
        "TORUS": Topology(placement, rows[0]),
        "FAT_TREE": Topology(placement, (), *rows[1:4]),
    }
    return shapes.get(cluster.get("topology", ""))
