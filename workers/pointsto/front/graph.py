"""A directed graph with millions of edges, which `graph.cpp` walks."""

import copy
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workers.pointsto.columns import Integers
from workers.pointsto.native import loaded
from workers.pointsto.solution import Words

Flags = NDArray[np.bool_]


def pairs(targets: ArrayLike, sources: ArrayLike) -> Integers:
    """Return edges, as rows of target and source."""
    pairs = np.empty((np.broadcast(targets, sources).size, 2), np.int32)
    pairs[:, 0], pairs[:, 1] = targets, sources
    return pairs


class Graph:
    """Node 0 stands for no pointer, and its edges do not count."""

    def __init__(self, home: Path) -> None:
        self._native = loaded(Path(__file__).with_suffix(".cpp"), home)
        self._lasts = np.zeros((0, 2), np.int32)
        self._edges = np.zeros((1, 4), np.int32)

    def extended(self, edges: Integers, nodes: int) -> "Graph":
        """Return a graph that also has these edges, and so many nodes in all."""
        graph = copy.copy(self)
        graph._lasts = np.zeros((nodes, 2), np.int32)
        graph._lasts[: len(self._lasts)] = self._lasts
        graph._edges = np.empty((len(self._edges) + len(edges), 4), np.int32)
        graph._edges[: len(self._edges)] = self._edges
        self._native.add_edges(*graph._arrays(), len(self._edges), edges.ctypes, len(edges))
        return graph

    def spread(self, bits: Words, starts: ArrayLike, stops: Flags, is_backward: bool) -> None:
        """Pass the bits of the starts on to all that they lead to, or come from."""
        nodes = np.ascontiguousarray(starts, np.int32)
        from_where = nodes.ctypes, len(nodes), is_backward, stops.ctypes
        self._native.spread(*self._arrays(), bits.ctypes, *bits.shape, *from_where)

    def reached(self, starts: ArrayLike, stops: Flags, is_backward: bool) -> Flags:
        """Tell which nodes they lead to, or come from, without passing through a stop."""
        bits = np.zeros((len(self._lasts), 1), np.uint64)
        bits[np.asarray(starts, np.intp)] = 1
        self.spread(bits, starts, stops, is_backward)
        return bits.ravel().astype(np.bool_)

    def _arrays(self) -> tuple[object, object]:
        return self._lasts.ctypes, self._edges.ctypes


def components(edges: Integers, nodes: int, home: Path) -> Integers:
    """Label each node with the least node of its component, taking the edges both ways."""
    labels = np.empty(nodes, np.int32)
    native = loaded(Path(__file__).with_suffix(".cpp"), home)
    native.components(edges.ctypes, len(edges), labels.ctypes, nodes)
    return labels
