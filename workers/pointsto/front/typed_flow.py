"""A program's statements over a field-based view of memory, in which its casts show.

There is a node for each member of each record, whichever object it lies in, and the one node
UNTYPED for memory that is accessed in any other way. Copying a struct to one of its own type then
changes nothing, and a value reaches a node only by assignments that the source has. A member
exchanges values with UNTYPED if its address is passed on, or its record is accessed at an offset.

Pointers that are assigned to each other are unified, as in Steensgaard's analysis, and so are the
records that they are used with. So records share a class where a pointer may be cast between them.

The nodes are the variables, then the members.
"""

from pathlib import Path

import numpy as np

from workers.pointsto.columns import Integers
from workers.pointsto.constraints import NOTHING
from workers.pointsto.front.graph import Flags, Graph, components, pairs
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.members import Members
from workers.pointsto.front.tables import Table, kept
from workers.pointsto.summary.tables import EXPOSED, Action, Operation

UNTYPED = EXPOSED
"""So it also holds the addresses that are cast to numbers."""
_FEW_RECORDS = 8
"""A larger class comes from code that handles any type, and is no evidence of a cast."""

Position = tuple[int, int, int]
"""A class, an offset, and a bit for each word before that which holds a pointer. So two structs
have a position in common only as far as they start alike."""


class TypedFlow:
    def __init__(
        self, linked: Linked, statements: Table, variables: int, ports: Integers, home: Path
    ) -> None:
        """`ports` are the arguments and results of indirect calls, and of what those may call."""
        self._linked, self._home = linked, home
        operations, actions = statements["operation"].copy(), statements["action"]
        flows = pairs(statements["target"], statements["source"])
        flows[operations == Operation.CAST, 1] = UNTYPED
        flows[actions == Action.EXPORT] = NOTHING  # A library's callers make no casts.
        pointers, is_typed, exposed = self._go_through_members(flows, statements, variables)
        selections = np.flatnonzero(operations == Operation.MEMBER)
        dereferenced = np.concatenate([pointers, flows[selections, 1]])
        flows[selections] = NOTHING  # A function has no members.

        # The program's own moves make a pointer of another type. A model's stay in the object.
        is_move = (operations == Operation.MOVE) | (operations == Operation.REBASE)
        is_move &= statements["owner"] != NOTHING
        same_typed = np.concatenate([flows.compress(~is_move, axis=0), _joins(linked)])
        onward = flows.compress(is_move & (statements["shift"] >= 0), axis=0)
        flows[np.flatnonzero(actions == Action.ALLOCATE)] = NOTHING  # `realloc` gets no function.

        self.graph = Graph(home).extended(np.concatenate([flows, untyped(exposed)]), self.nodes)
        self.is_memory = np.zeros(self.nodes, np.bool_)
        self.is_memory[self._members.nodes] = self.is_memory[UNTYPED] = True
        self.is_data = self.is_memory & self._leading_to(dereferenced)
        """The memory that holds pointers to data, and so exchanges values with nearly all other."""
        self.is_data[UNTYPED] = True

        viewed = self._viewed_members(onward, pointers[~is_typed])
        untyped_pointers = np.concatenate([pointers[~is_typed], exposed, viewed, ports])
        self._classes, exposed_variables = self._unified(same_typed, untyped_pointers)
        puns = self._evident_puns(np.concatenate([same_typed, _copies(statements, variables)]))
        casts = np.concatenate([untyped(viewed), untyped(exposed_variables), puns])
        self.graph = self.graph.extended(casts, self.nodes)

    def positions(self, memory: int) -> set[Position]:
        """Return those of a member, in each record that holds it."""
        if memory == UNTYPED:
            return {(UNTYPED, 0, 0)}
        return {
            (int(self._classes[record]), offset, self._members.pointers_before(record, offset))
            for record, offset in self._members.places(memory)
        }

    def _leading_to(self, variables: Integers) -> Flags:
        return self.graph.reached(variables, self.is_memory, is_backward=True)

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
        is_typed = rows["tested"][accesses] != NOTHING
        records = np.concatenate([exposures["record"], rows["tested"][accesses[is_typed]]])
        offsets = np.concatenate([exposures["offset"], rows["offset"][accesses[is_typed]]])
        self._members = Members(self._linked, records, offsets, variables)
        self.nodes = variables + len(self._members.nodes)
        accessed = np.full(len(accesses), UNTYPED, np.int32)
        exposed, accessed[is_typed] = np.split(self._members.named, [len(exposures)])
        flows[accesses, pointer_sides] = accessed
        return pointers, is_typed, exposed

    def _viewed_members(self, moves: Integers, untyped_pointers: Integers) -> Integers:
        """Return those of each record whose address is moved and then accessed, all untyped."""
        is_accessed = self._leading_to(untyped_pointers)
        is_base = self._leading_to(moves[is_accessed[moves[:, 0]], 1])
        is_base[[NOTHING, UNTYPED]] = False
        joins = self._linked["joins"]
        records = joins["source"][is_base[joins["target"]]].tolist()
        return self._members.nodes[self._members.lie_in(records)]

    def _unified(self, same_typed: Integers, pointers: Integers) -> tuple[Integers, Integers]:
        """Return each node's class, and the variables that these untyped pointers may lead to."""
        edges = np.concatenate([same_typed, pairs(UNTYPED, pointers)])
        classes, members = components(edges, self.nodes, self._home), self._members
        addresses, contents = classes[members.records], classes[members.nodes]
        whole = members.is_whole_variable
        is_cast = _untyped_classes(classes, addresses[whole], contents[whole])
        is_reached = _untyped_classes(classes, addresses, contents)
        merged = np.where(is_cast.take(classes), np.int32(UNTYPED), classes)
        return merged, members.nodes[whole & is_reached[addresses]]

    def _evident_puns(self, same_typed: Integers) -> Integers:
        """Connect the members at one offset of a few records that are cast or copied to each other.

        Memory that is untyped or holds data is left out, since nearly all would meet in that.
        """
        same_typed[same_typed == UNTYPED] = NOTHING
        classes, members = components(same_typed, self.nodes, self._home), self._members
        records = np.unique(self._linked["records"]["record"])
        _, groups, sizes = np.unique(classes[records], return_inverse=True, return_counts=True)
        punned = set(records[((sizes > 1) & (sizes <= _FEW_RECORDS))[groups]].tolist())
        is_punned = members.lie_in(punned) & ~self.is_data[members.nodes]
        leaders: dict[tuple[int, int], int] = {}
        links = [
            (node, leaders.setdefault((classes[record], offset), node))
            for node in members.nodes[is_punned].tolist()
            for record, offset in members.places(node)
            if record in punned
        ]
        one_way = np.array(links, np.int32).reshape(-1, 2)
        return np.concatenate([one_way, one_way[:, ::-1]])


def _joins(linked: Linked) -> Integers:
    """Pair pointers with the records that they are used with, and records with their first."""
    joins, nestings = linked["joins"], linked["nestings"]
    firsts = nestings[nestings["offset"] == 0]
    return np.concatenate(
        [pairs(joins["target"], joins["source"]), pairs(firsts["record"], firsts["inner"])]
    )


def _copies(rows: Table, variables: int) -> Integers:
    """Pair the pointers to and from which a model copies memory."""
    modelled = kept(rows, rows["owner"] == NOTHING)
    loads = kept(modelled, modelled["operation"] == Operation.LOAD)
    stores = kept(modelled, modelled["operation"] == Operation.STORE)
    loaded_through = np.zeros(variables, np.int32)
    loaded_through[loads["target"]] = loads["source"]
    return pairs(stores["target"], loaded_through[stores["source"]])


def _untyped_classes(classes: Integers, addresses: Integers, contents: Integers) -> Flags:
    """If one of these classes of addresses is untyped then so is what it holds, and so on."""
    is_untyped, found = np.zeros(len(classes), np.bool_), classes[[UNTYPED]]
    while len(found):
        is_untyped[found] = True
        found = contents[is_untyped[addresses] & ~is_untyped[contents]]
    return is_untyped


def untyped(nodes: Integers) -> Integers:
    """Return the edges by which they take anything from untyped memory, and give anything to it."""
    return np.concatenate([pairs(UNTYPED, nodes), pairs(nodes, UNTYPED)])
