"""A program's statements over a field-based view of memory, in which its casts show.

There is a node for each member of each record, whichever object it lies in, and the one node
UNTYPED for memory that is accessed in any other way. Copying a struct to one of its own type then
changes nothing, and a value reaches a node only by assignments that the source has.

Pointers that are assigned to each other are unified, as in Steensgaard's analysis, and so are the
records that they are used with. So records share a class where a pointer may be cast between them.

A graph is an array of rows of target and source. Its nodes are the variables, then the members.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workers.graphs import reachable
from workers.pointsto.columns import Integers
from workers.pointsto.constraints import NOTHING
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.tables import Table
from workers.pointsto.native import loaded
from workers.pointsto.solution import Words
from workers.pointsto.summary.tables import EXPOSED, Action, Operation

UNTYPED = EXPOSED
"""So it also holds the addresses that are cast to numbers."""

Position = tuple[int, int, int]
"""A class, an offset, and a bit for each word before that which holds a pointer. So two structs
have a position in common only as far as they start alike."""


class TypedFlow:
    def __init__(
        self, linked: Linked, statements: Table, variables: int, ports: Integers, home: Path
    ) -> None:
        """`ports` are the arguments and results of indirect calls, and of what those may call."""
        self._linked = linked
        self._native = loaded(Path(__file__).with_name("graphs.cpp"), home)
        flows, untyped_pointers, exposed = self._number_members(statements, variables)
        # A move to a member makes a pointer of another type. One by a model stays in the object.
        operations = statements["operation"]
        is_move = (operations == Operation.MOVE) | (operations == Operation.REBASE)
        same_typed = flows.compress(~is_move | (statements["owner"] == NOTHING), axis=0)
        self._classes = self._unified(
            same_typed, np.concatenate([untyped_pointers, exposed, ports])
        )
        is_exposed = self._is_whole_variable & (self._classes[self._records] == UNTYPED)
        exposed = np.concatenate([exposed, self._members[is_exposed]])
        self.edges = np.concatenate([flows, untyped(exposed)])
        self.is_memory = np.zeros(self.nodes, np.bool_)
        self.is_memory[self._members] = self.is_memory[UNTYPED] = True

        records = linked["records"]
        self._pointer_words = dict(records[["record", "pointers"]].tolist())
        self._outers: dict[int, set[tuple[int, int]]] = defaultdict(set)
        for outer, offset, inner in set(linked["nestings"].tolist()):
            self._outers[inner].add((outer, offset))

    def positions(self, memory: int) -> set[Position]:
        """Return those of a member, in each record that holds it."""
        if memory == UNTYPED:
            return {(UNTYPED, 0, 0)}
        at = memory - self._members[0]
        start = int(self._records[at]), int(self._offsets[at])
        return {
            (int(self._classes[record]), offset, self._pointers_before(record, offset))
            for record, offset in reachable([start], self._around)
        }

    def spread(
        self, edges: Integers, bits: Words, stops: NDArray[np.bool_], is_backward: bool = True
    ) -> None:
        """Give each node the bits of those that it leads to, or that lead to it."""
        graph = edges.ctypes, len(edges)
        self._native.spread(*graph, bits.ctypes, *bits.shape, is_backward, stops.ctypes)

    def reached(self, starts: ArrayLike, is_backward: bool) -> NDArray[np.bool_]:
        """Tell which nodes they lead to, or come from, without passing through memory."""
        bits = np.zeros((self.nodes, 1), np.uint64)
        bits[np.asarray(starts, np.intp)] = 1
        self.spread(self.edges, bits, self.is_memory, is_backward)
        return bits.ravel().astype(np.bool_)

    def _around(self, place: tuple[int, int]) -> list[tuple[int, int]]:
        record, offset = place
        return [(outer, start + offset) for outer, start in self._outers[record]]

    def _pointers_before(self, record: int, offset: int) -> int:
        words = min(offset // self._linked.word, 32)
        return int(self._pointer_words.get(record, 0)) & (1 << words) - 1

    def _number_members(self, rows: Table, variables: int) -> tuple[Integers, Integers, Integers]:
        """Return each statement's flow, the pointers of untyped accesses, and exposed members."""
        operations, exposures = rows["operation"].copy(), self._linked["exposures"]
        flows = pairs(rows["target"], rows["source"])
        flows[operations == Operation.CAST, 1] = UNTYPED
        flows[rows["action"] == Action.EXPORT] = NOTHING  # A library's callers make no casts.
        accesses = np.flatnonzero((operations == Operation.LOAD) | (operations == Operation.STORE))
        pointer_sides = (operations[accesses] == Operation.LOAD).astype(np.intp)
        records, offsets = rows["tested"][accesses], rows["shift"][accesses]
        is_typed = records != NOTHING
        untyped_pointers = flows[accesses, pointer_sides][~is_typed]

        named = [(exposures["record"], exposures["offset"]), (records[is_typed], offsets[is_typed])]
        keys = [record.astype(np.int64) << 32 | at.astype(np.uint32) for record, at in named]
        distinct, numbers = np.unique(np.concatenate(keys), return_inverse=True)
        self._records, self._offsets = distinct >> 32, distinct & 0xFFFFFFFF
        self._is_whole_variable = ~np.isin(self._records, self._linked["records"]["record"])
        self.nodes = variables + len(distinct)
        self._members = np.arange(variables, self.nodes, dtype=np.int32)
        records[is_typed], records[~is_typed] = self._members[numbers[len(exposures) :]], UNTYPED
        flows[accesses, pointer_sides] = records
        return flows, untyped_pointers, self._members[numbers[: len(exposures)]]

    def _unified(self, same_typed: Integers, pointers: Integers) -> Integers:
        """Return each node's class. That of UNTYPED is UNTYPED."""
        joins, nestings = self._linked["joins"], self._linked["nestings"]
        firsts = nestings[nestings["offset"] == 0]
        joined = [
            pairs(joins["target"], joins["source"]),
            pairs(firsts["record"], firsts["inner"]),
        ]
        edges = np.concatenate([same_typed, pairs(UNTYPED, pointers), *joined])
        classes = np.empty(self.nodes, np.int32)
        self._native.components(edges.ctypes, len(edges), classes.ctypes, self.nodes)

        # If a variable's address is untyped then so is what it holds, and so on.
        addresses = classes[self._records[self._is_whole_variable]]
        contents = classes[self._members[self._is_whole_variable]]
        is_untyped, found = np.zeros(self.nodes, np.bool_), classes[[UNTYPED]]
        while len(found):
            is_untyped[found] = True
            found = contents[is_untyped[addresses] & ~is_untyped[contents]]
        return np.where(is_untyped[classes], np.int32(UNTYPED), classes)


def untyped(nodes: Integers) -> Integers:
    """Return the edges by which they take anything from untyped memory, and give anything to it."""
    return np.concatenate([pairs(UNTYPED, nodes), pairs(nodes, UNTYPED)])


def pairs(targets: ArrayLike, sources: ArrayLike) -> Integers:
    pairs = np.empty((np.broadcast(targets, sources).size, 2), np.int32)
    pairs[:, 0], pairs[:, 1] = targets, sources
    return pairs
