"""A program's statements over a field-based view of memory, in which its casts show.

There is a node for each member of each record, whichever object it lies in, and the one node
UNTYPED for memory that is accessed in any other way. Copying a struct to one of its own type then
changes nothing, and a value reaches a node only by assignments that the source has. A member
exchanges values with UNTYPED if its address is passed on, or its record is accessed at an offset.

Pointers that are assigned to each other are unified, as in Steensgaard's analysis, and so are the
records that they are used with. So records share a class where a pointer may be cast between them.

The nodes are the variables, then the members.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

from workers.graphs import reachable
from workers.pointsto.columns import Integers
from workers.pointsto.constraints import NOTHING
from workers.pointsto.front.graph import Flags, Graph, components, pairs
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.tables import Table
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
        self._pointer_words = dict(linked["records"][["record", "pointers"]].tolist())
        self._outers: dict[int, set[tuple[int, int]]] = defaultdict(set)
        self._inners: dict[int, set[int]] = defaultdict(set)
        for outer, offset, inner in set(linked["nestings"].tolist()):
            self._outers[inner].add((outer, offset))
            self._inners[outer].add(inner)

        operations, actions = statements["operation"], statements["action"]
        flows = pairs(statements["target"], statements["source"])
        flows[operations == Operation.CAST, 1] = UNTYPED
        flows[actions == Action.EXPORT] = NOTHING  # A library's callers make no casts.
        selections = np.flatnonzero(operations == Operation.MEMBER)
        pointers, is_typed, exposed = self._go_through_members(flows, statements, variables)
        dereferenced = np.concatenate([pointers, flows[selections, 1]])
        flows[selections] = NOTHING  # A function has no members.

        # The program's own moves make a pointer of another type. A model's stay in the object.
        is_move = (operations == Operation.MOVE) | (operations == Operation.REBASE)
        is_move &= statements["owner"] != NOTHING
        same_typed = flows.compress(~is_move, axis=0)
        flows[np.flatnonzero(actions == Action.ALLOCATE)] = NOTHING  # `realloc` gets no function.
        self.graph = Graph(home).extended(np.concatenate([flows, untyped(exposed)]), self.nodes)
        self.is_memory = np.zeros(self.nodes, np.bool_)
        self.is_memory[self._members] = self.is_memory[UNTYPED] = True

        onward = flows.compress(is_move & (statements["shift"] >= 0), axis=0)
        viewed = self._viewed_members(onward, pointers[~is_typed])
        untyped_pointers = np.concatenate([pointers[~is_typed], exposed, viewed, ports])
        classes = self._unified(same_typed, untyped_pointers, home)
        is_cast = self._untyped_through(self._is_whole_variable, classes)
        self._classes = np.where(is_cast.take(classes), np.int32(UNTYPED), classes)
        is_reached = self._untyped_through(np.ones(len(self._members), np.bool_), classes)
        is_exposed = self._is_whole_variable & is_reached[classes[self._records]]
        exposed = np.concatenate([viewed, self._members[is_exposed]])
        self.graph = self.graph.extended(untyped(exposed), self.nodes)
        self.is_data = self.is_memory & self.graph.reached(dereferenced, self.is_memory, True)
        """The memory that holds pointers to data, and so exchanges values with nearly all other."""
        self.is_data[UNTYPED] = True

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

    def _around(self, place: tuple[int, int]) -> list[tuple[int, int]]:
        record, offset = place
        return [(outer, start + offset) for outer, start in self._outers[record]]

    def _pointers_before(self, record: int, offset: int) -> int:
        words = min(offset // self._linked.word, 32)
        return int(self._pointer_words.get(record, 0)) & (1 << words) - 1

    def _go_through_members(
        self, flows: Integers, rows: Table, variables: int
    ) -> tuple[Integers, Flags, Integers]:
        """Number the members, and put them in place of the pointers of loads and stores.

        Return those pointers, whether each names a member, and the members that are exposed.
        """
        operations, exposures = rows["operation"], self._linked["exposures"]
        accesses = np.flatnonzero((operations == Operation.LOAD) | (operations == Operation.STORE))
        pointer_sides = (operations[accesses] == Operation.LOAD).astype(np.intp)
        pointers = flows[accesses, pointer_sides]
        records, offsets = rows["tested"][accesses], rows["offset"][accesses]
        is_typed = records != NOTHING

        named = [(exposures["record"], exposures["offset"]), (records[is_typed], offsets[is_typed])]
        keys = [record.astype(np.int64) << 32 | at.astype(np.uint32) for record, at in named]
        distinct, numbers = np.unique(np.concatenate(keys), return_inverse=True)
        self._records, self._offsets = distinct >> 32, distinct & 0xFFFFFFFF
        self._is_whole_variable = ~np.isin(self._records, self._linked["records"]["record"])
        self.nodes = variables + len(distinct)
        self._members = np.arange(variables, self.nodes, dtype=np.int32)
        accessed = np.full(len(accesses), UNTYPED, np.int32)
        accessed[is_typed] = self._members[numbers[len(exposures) :]]
        flows[accesses, pointer_sides] = accessed
        return pointers, is_typed, self._members[numbers[: len(exposures)]]

    def _viewed_members(self, moves: Integers, untyped_pointers: Integers) -> Integers:
        """Return those of each record whose address is moved and then accessed, all untyped."""
        is_accessed = self.graph.reached(untyped_pointers, self.is_memory, is_backward=True)
        bases = moves[is_accessed[moves[:, 0]], 1]
        is_base = self.graph.reached(bases, self.is_memory, is_backward=True)
        is_base[[NOTHING, UNTYPED]] = False
        joins = self._linked["joins"]
        records = joins["source"][is_base[joins["target"]]].tolist()
        return self._members[np.isin(self._records, reachable(records, self._inners.__getitem__))]

    def _unified(self, same_typed: Integers, pointers: Integers, home: Path) -> Integers:
        """Return each node's class."""
        joins, nestings = self._linked["joins"], self._linked["nestings"]
        firsts = nestings[nestings["offset"] == 0]
        joined = [
            pairs(joins["target"], joins["source"]),
            pairs(firsts["record"], firsts["inner"]),
        ]
        edges = np.concatenate([same_typed, pairs(UNTYPED, pointers), *joined])
        return components(edges, self.nodes, home)

    def _untyped_through(self, members: Flags, classes: Integers) -> Flags:
        """Tell which classes are untyped, if what these members of an untyped record hold is."""
        addresses, contents = classes[self._records[members]], classes[self._members[members]]
        is_untyped, found = np.zeros(self.nodes, np.bool_), classes[[UNTYPED]]
        while len(found):
            is_untyped[found] = True
            found = contents[is_untyped[addresses] & ~is_untyped[contents]]
        return is_untyped


def untyped(nodes: Integers) -> Integers:
    """Return the edges by which they take anything from untyped memory, and give anything to it."""
    return np.concatenate([pairs(UNTYPED, nodes), pairs(nodes, UNTYPED)])
