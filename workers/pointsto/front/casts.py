"""Infers which functions the program's casts can bring to calls of another signature.

Opaque pointers show no casts, and points-to sets are no evidence for one, since they mix whatever
shares a heap object. So this follows the same statements over another view of memory, which is
field-based: a node for each member of each record, whichever object it lies in, and the one node
UNTYPED for memory that is accessed in any other way. Copying a struct to one of its own type then
changes nothing, and a function reaches a call only by assignments that the source has.

A pointer may be cast too. Pointers that are assigned to each other are unified, as in Steensgaard's
analysis, and so are the records that they are used with. Within such a class, a function that is
stored in one member may be called from any other at the same position.

A graph is an array of rows of target and source. Its nodes are the variables, then the members.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workers.pointsto.columns import Integers
from workers.pointsto.constraints import NOTHING, Call, Function
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.tables import Table
from workers.pointsto.native import loaded
from workers.pointsto.solution import Words
from workers.pointsto.summary.tables import EXPOSED, Action, Operation

UNTYPED = EXPOSED
"""So it also holds the addresses that are cast to numbers."""
_PORTS = 10
"""A call's result and its arguments, of which the later ones share the last port."""

_Position = tuple[int, int, int]
"""A class, an offset, and a bit for each word before that which holds a pointer. So two structs
have a position in common only as far as they start alike."""


class CastInference:
    def __init__(
        self,
        linked: Linked,
        statements: Table,
        variables: int,
        calls: Sequence[Call],
        functions: Mapping[int, Function],
        home: Path,
    ) -> None:
        """`functions` are those whose address is taken, by their pointers."""
        self._linked = linked
        self._native = loaded(Path(__file__).with_name("graphs.cpp"), home)
        self._functions = np.array(list(functions), np.intp)
        self._signatures = sorted({call.signature for call in calls})
        self._numbers = {signature: at for at, signature in enumerate(self._signatures)}
        self._call_ports = _ports(
            [(self._numbers[each.signature], (each.result, *each.arguments)) for each in calls]
        )
        self._function_ports = _ports(list(enumerate(map(_ports_of, functions.values()))))
        self._named = functools.cache(self._signatures_in)

        flows, untyped_pointers, exposed = self._number_members(statements, variables)
        # A move to a member makes a pointer of another type. One by a model stays in the object.
        operations = statements["operation"]
        is_move = (operations == Operation.MOVE) | (operations == Operation.REBASE)
        same_typed = flows.compress(~is_move | (statements["owner"] == NOTHING), axis=0)
        untyped = [untyped_pointers, exposed, self._call_ports[2], self._function_ports[2]]
        self._classes = self._unified(same_typed, np.concatenate(untyped))
        is_exposed = self._is_whole_variable & (self._classes[self._records] == UNTYPED)
        exposed = np.concatenate([exposed, self._members[is_exposed]])
        self._flows = np.concatenate([flows, _pairs(UNTYPED, exposed), _pairs(exposed, UNTYPED)])

        # A node's bits are the signatures of the calls that what it holds may reach.
        self._bits = np.zeros((self._nodes, len(self._signatures) // 64 + 1), np.uint64)
        for pointer, number in {(each.pointer, self._numbers[each.signature]) for each in calls}:
            self._bits[pointer, number // 64] |= 1 << number % 64
        self._punned = self._bits_through_puns()[self._functions]
        self._bits[linked["strays"]["variable"]] = ~np.uint64(0)

    def signatures_reached(self, accepted: Sequence[frozenset[str]]) -> list[frozenset[str]]:
        """Return, for each function, the signatures of the calls that its address may reach.

        Calls of the `accepted` signatures pass it their arguments, which may be functions too.
        """
        numbers = {each: at for at, each in enumerate(dict.fromkeys(accepted))}
        groups = np.array([numbers[each] for each in accepted], np.int32) + len(self._signatures)
        # Each signature has a node for each port, and so has each group of functions.
        first, every_port = self._nodes, np.arange(_PORTS)
        signature, port, variable = self._call_ports
        edges = [_passing(variable, first + signature * _PORTS + port, port)]
        function, port, variable = self._function_ports
        edges += [_passing(first + groups[function] * _PORTS + port, variable, port)]
        links = [
            (self._numbers[each], len(self._signatures) + group)
            for signatures, group in numbers.items()
            for each in signatures & self._numbers.keys()
        ]
        ends = first + np.array(links, np.int32).reshape(-1, 2, 1) * _PORTS + every_port
        edges += [_passing(ends[:, 0].ravel(), ends[:, 1].ravel(), np.tile(every_port, len(links)))]

        bits = np.pad(self._bits, ((0, (len(self._signatures) + len(numbers)) * _PORTS), (0, 0)))
        self._spread(np.concatenate([self._flows, *edges]), bits, np.zeros(len(bits), np.bool_))
        self._bits = bits[: self._nodes]
        return [self._named(row.tobytes()) for row in bits[self._functions] | self._punned]

    def _signatures_in(self, bits: bytes) -> frozenset[str]:
        number = int.from_bytes(bits, "little")
        return frozenset(each for at, each in enumerate(self._signatures) if number >> at & 1)

    def _number_members(self, rows: Table, variables: int) -> tuple[Integers, Integers, Integers]:
        """Return each statement's flow, the pointers of untyped accesses, and exposed members."""
        operations, exposures = rows["operation"].copy(), self._linked["exposures"]
        flows = _pairs(rows["target"], rows["source"])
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
        self._nodes = variables + len(distinct)
        self._members = np.arange(variables, self._nodes, dtype=np.int32)
        records[is_typed], records[~is_typed] = self._members[numbers[len(exposures) :]], UNTYPED
        flows[accesses, pointer_sides] = records
        return flows, untyped_pointers, self._members[numbers[: len(exposures)]]

    def _unified(self, same_typed: Integers, untyped: Integers) -> Integers:
        """Return each node's class. That of UNTYPED is UNTYPED."""
        joins, nestings = self._linked["joins"], self._linked["nestings"]
        firsts = nestings[nestings["offset"] == 0]
        joined = [
            _pairs(joins["target"], joins["source"]),
            _pairs(firsts["record"], firsts["inner"]),
        ]
        edges = np.concatenate([same_typed, _pairs(UNTYPED, untyped), *joined])
        classes = np.empty(self._nodes, np.int32)
        self._native.components(edges.ctypes, len(edges), classes.ctypes, self._nodes)

        # If a variable's address is untyped then so is what it holds, and so on.
        addresses = classes[self._records[self._is_whole_variable]]
        contents = classes[self._members[self._is_whole_variable]]
        is_untyped, found = np.zeros(self._nodes, np.bool_), classes[[UNTYPED]]
        while len(found):
            is_untyped[found] = True
            found = contents[is_untyped[addresses] & ~is_untyped[contents]]
        return np.where(is_untyped[classes], np.int32(UNTYPED), classes)

    def _bits_through_puns(self) -> Words:
        """Pair the member that a function is first stored in with the last that a call reads."""
        is_memory = np.zeros(self._nodes, np.bool_)
        is_memory[self._members] = is_memory[UNTYPED] = True
        called, holds_function = self._bits.copy(), np.zeros((self._nodes, 1), np.uint64)
        holds_function[self._functions] = 1
        self._spread(self._flows, called, is_memory)
        self._spread(self._flows, holds_function, is_memory, is_backward=False)

        memory, positions = np.flatnonzero(is_memory), self._positions()
        by_position: dict[_Position, Words] = defaultdict(lambda: np.zeros_like(called[0]))
        for node in memory[called[memory].any(axis=1)].tolist():
            for position in positions(node):
                by_position[position] |= called[node]
        passed = np.zeros_like(called)
        for node in memory[holds_function[memory].any(axis=1)].tolist():
            for position in positions(node) & by_position.keys():
                passed[node] |= by_position[position]
        self._spread(self._flows, passed, is_memory)
        return passed

    def _positions(self) -> Callable[[int], set[_Position]]:
        """Return a function that gives a member's positions, in all the records that hold it."""
        records, nestings = self._linked["records"], self._linked["nestings"]
        pointers = dict(zip(records["record"].tolist(), records["pointers"].tolist(), strict=True))
        outers: dict[int, set[tuple[int, int]]] = defaultdict(set)
        for outer, offset, inner in set(nestings.tolist()):
            outers[inner].add((outer, offset))

        @functools.cache
        def within(record: int, offset: int) -> set[_Position]:
            before = (1 << min(offset // self._linked.word, 32)) - 1
            own = int(self._classes[record]), offset, pointers.get(record, 0) & before
            return {own}.union(*(within(outer, at + offset) for outer, at in outers[record]))

        def of_node(node: int) -> set[_Position]:
            if node == UNTYPED:
                return {(UNTYPED, 0, 0)}
            at = node - self._members[0]
            return within(int(self._records[at]), int(self._offsets[at]))

        return of_node

    def _spread(
        self, edges: Integers, bits: Words, stops: NDArray[np.bool_], is_backward: bool = True
    ) -> None:
        graph = edges.ctypes, len(edges)
        self._native.spread(*graph, bits.ctypes, *bits.shape, is_backward, stops.ctypes)


def _ports_of(function: Function) -> tuple[int, ...]:
    further = max(1, _PORTS - 1 - len(function.parameters)) if function.rest else 0
    return function.result, *function.parameters, *[function.rest] * further


def _ports(owners: Sequence[tuple[int, Sequence[int]]]) -> Integers:
    """Return three rows, with the owner, the port and the variable of each result and argument."""
    rows = [(owner, at, each) for owner, ports in owners for at, each in enumerate(ports) if each]
    table = np.array(rows, np.int32).reshape(-1, 3).T
    table[1] = np.minimum(table[1], _PORTS - 1)
    return table


def _passing(callers: ArrayLike, callees: ArrayLike, ports: NDArray[np.integer]) -> Integers:
    """A result goes to the caller's side, and an argument to the callee's."""
    is_result = ports == 0
    return _pairs(np.where(is_result, callers, callees), np.where(is_result, callees, callers))


def _pairs(targets: ArrayLike, sources: ArrayLike) -> Integers:
    pairs = np.empty((np.broadcast(targets, sources).size, 2), np.int32)
    pairs[:, 0], pairs[:, 1] = targets, sources
    return pairs
