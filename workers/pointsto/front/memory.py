"""Makes objects and statements, and in the end turns all statements into constraints.

An access through the plain address of an object becomes a copy to or from its field, so an object
whose address goes nowhere else takes no column in the solver.
"""

from array import array
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from workers.pointsto.columns import Integers
from workers.pointsto.constraints import ANYWHERE, MAX_FIELDS, NOTHING, STAY, Condition, Step
from workers.pointsto.front.tables import Table, joined, kept
from workers.pointsto.program import Origin, Program, Trace
from workers.pointsto.summary.tables import ANY_BYTE, Action, Operation

_COPY, _MOVE = Operation.COPY.value, Operation.MOVE.value
_LOAD, _STORE = Operation.LOAD.value, Operation.STORE.value
"""As plain numbers, since an enumeration's members are slow to look up."""
_DROPPED = -1
_WORDS = [Step(word) for word in range(MAX_FIELDS)]


class Memory:
    def __init__(self, program: Program, has_fields: bool) -> None:
        self.program = program
        self.system = program.system
        self.field_at: dict[int, int] = {}
        """For each pointer that is the address of an object, its first field."""
        self.place: tuple[int, int, int, int] = (Action.NONE, 0, 0, 0)
        """The action, file, line and column of the statements that are made next."""
        self._has_fields = has_fields
        self._rows: list[int] = []
        self._tables: list[Table] = []

    def allocate(
        self, origin: Origin, fields: int = 1, is_constant: bool = False, pointer: int = NOTHING
    ) -> int:
        """Make an object, and return the pointer to it: a new variable, unless one is given."""
        made = self.system.object(fields if self._has_fields else 1, is_constant)
        self.program.origins[made.first] = origin
        pointer = pointer or self.system.variable()
        self.field_at[pointer] = made.first
        return pointer

    def allocate_all(
        self, fields: Integers, is_constant: NDArray[np.bool_], pointers: Integers
    ) -> Integers:
        """Make many objects, whose origins are left to be described. Return their first fields."""
        system, sizes = self.system, fields if self._has_fields else np.ones_like(fields)
        firsts = system.variables + np.cumsum(sizes, dtype=np.int32) - sizes
        system.variables += int(sizes.sum())
        system.objects.add_columns(firsts, sizes, is_constant.astype(np.int32))
        self.field_at.update(zip(pointers.tolist(), firsts.tolist(), strict=True))
        return firsts

    def assign(self, target: int, source: int) -> None:
        if target and source:
            self._state(_COPY, target, source)

    def moved(self, pointer: int, step: Step) -> int:
        if pointer == NOTHING or step == STAY:
            return pointer
        return self._state(_MOVE, self.system.variable(), pointer, step)

    def load(self, pointer: int) -> int:
        return self._state(_LOAD, self.system.variable(), pointer) if pointer else NOTHING

    def store(self, pointer: int, value: int) -> None:
        if pointer and value:
            self._state(_STORE, pointer, value)

    def copy(self, target: int, source: int, words: int | None) -> None:
        """Copy between the memory that they point to. With no count, any word may go anywhere."""
        if words is None or words > MAX_FIELDS or not self._has_fields:
            steps = [ANYWHERE]
        else:
            steps = _WORDS[:words]
        for step in steps:
            self.store(self.moved(target, step), self.load(self.moved(source, step)))

    def add(self, statements: Table) -> None:
        self._tables.append(statements)

    def statements(self) -> Table:
        return joined("statements", [*self._tables, array("i", self._rows).tobytes()])

    def finish(self, rows: Table, asked_about: Integers, file_name: Callable[[int], str]) -> None:
        """Turn the statements into constraints. `asked_about` must have answers, used or not."""
        operations, targets, sources = (
            rows[each].copy() for each in ("operation", "target", "source")
        )
        operations[operations == Operation.MEMBER] = _MOVE
        operations[(targets == NOTHING) | (sources == NOTHING)] = _DROPPED
        is_move = operations == _MOVE
        known = np.zeros(self.system.variables, np.int32)
        known[list(self.field_at)] = list(self.field_at.values())
        plain = known.copy()
        plain[targets[operations == _COPY]] = NOTHING
        self._fold_moves(rows, operations, plain)
        for operation, pointers in ((_LOAD, sources), (_STORE, targets)):
            # An access through a plain address is a copy.
            direct = np.flatnonzero((operations == operation) & (plain.take(pointers) != NOTHING))
            pointers[direct], operations[direct] = plain[pointers[direct]], _COPY
        rows["target"], rows["source"] = targets, sources
        self._add_constraints(rows, operations)
        is_kept = operations != _DROPPED
        self._add_addresses(
            [targets[is_kept], sources[is_kept], asked_about], np.maximum(known, plain)
        )

        def traced() -> Table:
            rows["operation"] = np.where(is_move, _MOVE, operations)
            return kept(rows, is_kept | is_move)

        self.program.trace = Trace(traced, file_name, self.field_at)

    def _state(self, operation: int, target: int, source: int, step: Step = STAY) -> int:
        offset = ANY_BYTE if operation == _MOVE else 0
        self._rows += (NOTHING, operation, target, source, NOTHING, *step, offset, *self.place)
        return target

    def _fold_moves(self, rows: Table, operations: Integers, plain: Integers) -> None:
        """Work out the moves of plain addresses, and drop them.

        `plain` has the field of each variable that holds that one address. It is added to.
        """
        firsts, sizes, _ = self.system.objects.array().T
        moves = np.flatnonzero(operations == _MOVE)
        sources = rows["source"][moves]
        while (is_ready := plain[sources] != NOTHING).any():
            ready, field = moves[is_ready], plain[sources[is_ready]]
            moves, sources, move = moves[~is_ready], sources[~is_ready], rows.take(ready)
            owner = np.searchsorted(firsts, field, side="right") - 1
            first, size = firsts[owner], sizes[owner]
            is_single = (move["times"] == 1) | (move["stride"] % size == 0)
            reached = first + (field - first + move["shift"]) % size
            plain[move["target"][is_single]] = reached[is_single]
            operations[ready[is_single]] = _DROPPED
        if not self._has_fields:
            operations[moves] = _COPY

    def _add_constraints(self, rows: Table, operations: Integers) -> None:
        system = self.system
        for operation, pairs in (
            (_COPY, system.copies),
            (_LOAD, system.loads),
            (_STORE, system.stores),
        ):
            chosen = np.flatnonzero(operations == operation)
            pairs.add_columns(rows["target"][chosen], rows["source"][chosen])
        moves = kept(rows, operations == _MOVE)
        system.offsets.add_columns(*(moves[each] for each in ("target", "source", *Step._fields)))
        for guarded, condition in (
            (Operation.REBASE, Condition.REBASE),
            (Operation.CAST, Condition.FALLBACK),
        ):
            guards = kept(rows, operations == guarded)
            variables = (guards[each] for each in ("target", "source", "tested"))
            system.guards.add_columns(*variables, np.full(len(guards), condition))

    def _add_addresses(self, used: list[Integers], fields: Integers) -> None:
        """State the addresses that these variables, or anything else, may need."""
        system = self.system
        is_used = np.zeros(len(fields), np.bool_)
        is_used[np.concatenate(used)] = True
        is_used[system.guards.array()[:, 2]] = True
        is_used[[each for call in system.calls for each in (call.pointer, *call.arguments)]] = True
        pointers = np.flatnonzero(is_used & (fields != NOTHING))
        system.addresses.add_columns(pointers, fields[pointers])
