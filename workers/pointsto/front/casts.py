"""Infers which functions the program's casts can bring to calls of another signature.

Opaque pointers show no casts, and points-to sets are no evidence for one, since they mix whatever
shares a heap object. So this follows each call's pointer back through a `TypedFlow`. Where two
records share a class, a function in a member of one may also be called from that position in the
other.
"""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workers.pointsto.columns import Integers
from workers.pointsto.constraints import NOTHING, Call, Function
from workers.pointsto.front.graph import Flags, pairs
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.tables import Table
from workers.pointsto.front.typed_flow import UNTYPED, Position, TypedFlow, untyped
from workers.pointsto.solution import Words

_PORTS = 10
"""A call's result and its arguments, of which the later ones share the last port."""


class CastInference:
    def __init__(
        self,
        linked: Linked,
        statements: Table,
        variables: int,
        calls: Sequence[Call],
        functions: Mapping[int, Function],
        outside: int,
        home: Path,
    ) -> None:
        """`functions` are those whose address is taken, by their pointers. The variable `outside`
        holds what unknown code can reach, and stands for that code where it is called."""
        calls = [call for call in calls if call.pointer != outside]
        functions = {**functions, outside: Function(NOTHING, outside, (), outside)}
        self._functions = np.array(list(functions), np.intp)
        self._signatures = sorted({call.signature for call in calls})
        self._numbers = {signature: at for at, signature in enumerate(self._signatures)}
        self._call_ports = _ports(
            [(self._numbers[each.signature], (each.result, *each.arguments)) for each in calls]
        )
        self._function_ports = _ports(list(enumerate(map(_ports_of, functions.values()))))
        self._named = functools.cache(self._signatures_in)

        ports = np.concatenate([self._call_ports[2], self._function_ports[2]])
        self._flow = flow = TypedFlow(linked, statements, variables, ports, home)

        # A node's bits are the signatures of the calls that what it holds may reach.
        self._bits = np.zeros((flow.nodes, len(self._signatures) // 64 + 1), np.uint64)
        for pointer, number in {(each.pointer, self._numbers[each.signature]) for each in calls}:
            self._bits[pointer, number // 64] |= 1 << number % 64
        self._pointers = [each.pointer for each in calls]
        self._punned = self._follow_puns(outside)
        self._bits[strays := linked["strays"]["variable"]] = ~np.uint64(0)
        self._unspread = [*self._pointers, *strays.tolist()]
        # Unknown code calls the functions that it is handed.
        owners, _, ports = self._function_ports
        is_handed = flow.graph.reached([outside], flow.is_memory, is_backward=True)
        self._handed = untyped(ports[is_handed[self._functions][owners]])
        self._calling_outside: frozenset[str] = frozenset()

    def signatures_reached(self, accepted: Sequence[frozenset[str]]) -> list[frozenset[str]]:
        """Return, for each function, the signatures of the calls that its address may reach.

        Calls of the `accepted` signatures pass it their arguments, which may be functions too.
        """
        accepted = [*accepted, self._calling_outside]
        numbers = {each: at for at, each in enumerate(dict.fromkeys(accepted))}
        groups = np.array([numbers[each] for each in accepted], np.int32) + len(self._signatures)
        # Each signature has a node for each port, and so has each group of functions.
        first, every_port = self._flow.nodes, np.arange(_PORTS)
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
        added = np.concatenate([self._handed, *edges])
        starts = np.concatenate([np.array(self._unspread, np.int32), added[:, 0]])
        graph = self._flow.graph.extended(added, len(bits))
        graph.spread(bits, starts, np.zeros(len(bits), np.bool_), is_backward=True)
        self._bits, self._unspread = bits[: self._flow.nodes], []
        rows = bits[self._functions] | self._punned
        *reached, self._calling_outside = (self._named(row.tobytes()) for row in rows)
        is_settled = self._calling_outside == accepted[-1]
        return reached if is_settled else self.signatures_reached(accepted[:-1])

    def _signatures_in(self, bits: bytes) -> frozenset[str]:
        number = int.from_bytes(bits, "little")
        return frozenset(each for at, each in enumerate(self._signatures) if number >> at & 1)

    def _follow_puns(self, outside: int) -> Words:
        """Pair the members that a function is copied to with those that a call's pointer is from.

        Neither chain goes on from a member that also holds data, since nearly all would then meet.
        Return the bits that this gives each function.
        """
        flow, memory = self._flow, np.flatnonzero(self._flow.is_memory)
        called = self._calls_reached(flow.is_data, outside)
        called[UNTYPED] = self._calls_reached(flow.is_memory, outside)[UNTYPED]
        by_position: dict[Position, Words] = defaultdict(lambda: np.zeros_like(called[0]))
        for node in memory[called[memory].any(axis=1)].tolist():
            for position in flow.positions(node):
                by_position[position] |= called[node]

        passed = np.zeros_like(called)
        holds_function = flow.graph.reached(self._functions, flow.is_data, is_backward=False)
        holders = memory[holds_function[memory]]
        for node in holders.tolist():
            for position in flow.positions(node):
                passed[node] |= by_position[position]
                if position[0] == UNTYPED:  # An untyped load may be at any offset.
                    passed[node] |= called[UNTYPED]
        flow.graph.spread(passed, holders, flow.is_data, is_backward=True)
        return passed[self._functions]

    def _calls_reached(self, stops: Flags, outside: int) -> Words:
        called, stops = self._bits.copy(), stops.copy()
        stops[outside] = True  # Unknown code is taken to cast nothing.
        self._flow.graph.spread(called, self._pointers, stops, is_backward=True)
        return called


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
    return pairs(np.where(is_result, callers, callees), np.where(is_result, callees, callers))
