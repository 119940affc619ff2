"""Confirms that a solution satisfies every constraint, whichever solver made it.

It reads the system as it was given, and shares no code with preparation or the solvers. Sets are
Python's integers here, and work on a block of one is kept for other sets that hold the same block.
That an answer is also the least is shown by comparing solvers, not by this.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from workers.pointsto.columns import BLOCK_BITS, Integers
from workers.pointsto.constraints import FEW_FUNCTIONS, NOTHING, Condition, Step, System
from workers.pointsto.signatures import passed_by
from workers.pointsto.solution import Solution


def violations(system: System, solution: Solution) -> Iterator[str]:
    """Yield each constraint that does not hold, with its variables by number."""
    check = _Checker(system, solution)
    row_of, bits = solution.row_of.tolist(), check.bits

    def lacks(target: int, wanted: int) -> bool:
        return target != NOTHING and wanted | (has := bits(row_of[target])) != has

    for target, field in system.addresses:
        if lacks(target, 1 << int(solution.columns.of_field[field])):
            yield f"address {target} {field}"
    for target, source in system.copies:
        if row_of[target] != row_of[source] and lacks(target, bits(row_of[source])):
            yield f"copy {target} {source}"
    for target, source, *step in system.offsets:
        if lacks(target, check.moved(row_of[source], Step(*step))):
            yield f"offset {target} {source} {' '.join(map(str, step))}"
    for target, pointer in system.loads:
        if lacks(target, check.read(row_of[pointer])):
            yield f"load {target} {pointer}"
    for pointer, source in system.stores:
        if bits(row_of[source]) & ~check.held_by_all(row_of[pointer]):
            yield f"store {pointer} {source}"
    for result, pointer, arguments, signature in system.calls:
        returned, taken = check.ports(row_of[pointer], len(arguments), signature)
        passed = zip((bits(row_of[each]) for each in arguments), taken, strict=True)
        if lacks(result, returned) or any(given & ~held for given, held in passed):
            yield f"call {result} {pointer} {' '.join(map(str, arguments))}"
    for target, source, tested, condition in system.guards:
        given, seen = bits(row_of[source]), bits(row_of[tested])
        is_due = not seen or (condition == Condition.REBASE and given & seen and given & ~seen)
        if is_due and lacks(target, given):
            yield f"{Condition(condition).name.lower()} {target} {source} {tested}"


class _Checker:
    def __init__(self, system: System, solution: Solution) -> None:
        self._solution = solution
        self._functions = {each.address: each for each in system.functions}
        self._first, self._size, self._is_constant = np.zeros((3, system.variables), np.int64)
        for first, size, is_constant in system.objects:
            fields = slice(first, first + size)
            self._first[fields] = first
            self._size[fields] = size
            self._is_constant[fields] = is_constant
        self.bits = functools.cache(solution.bits)
        self.moved = self._by_blocks(self._moved, operator.or_, 0)
        self.read = self._by_blocks(self._any_of, operator.or_, 0)
        self.held_by_all = self._by_blocks(self._all_of_writable, operator.and_, -1)
        self.ports = functools.cache(self._ports)

    def _by_blocks(
        self, of_fields: Callable[..., int], combine: Callable[[int, int], int], neutral: int
    ) -> Callable[..., int]:
        @functools.cache
        def of_block(position: int, block: bytes, *rest: object) -> int:
            inside = np.flatnonzero(
                np.unpackbits(np.frombuffer(block, np.uint8), bitorder="little")
            )
            return of_fields(self._solution.columns.fields[position * BLOCK_BITS + inside], *rest)

        @functools.cache
        def of_row(row: int, *rest: object) -> int:
            blocks = self._solution.blocks[self._solution.rows[row]]
            filled = np.flatnonzero(blocks.any(axis=1)).tolist()
            parts = (of_block(at, blocks[at].tobytes(), *rest) for at in filled)
            return functools.reduce(combine, parts, neutral)

        return of_row

    def _sets(self, variables: Integers | list[int]) -> Iterable[int]:
        return map(self.bits, set(self._solution.row_of[variables].tolist()))

    def _any_of(self, variables: Integers | list[int]) -> int:
        return functools.reduce(operator.or_, self._sets(variables), 0)

    def _all_of(self, variables: Integers | list[int]) -> int:
        return functools.reduce(operator.and_, self._sets(variables), -1)

    def _all_of_writable(self, fields: Integers) -> int:
        return self._all_of(fields[self._is_constant[fields] == 0])

    def _moved(self, fields: Integers, step: Step) -> int:
        first, size = self._first[fields, None], self._size[fields, None]
        moves = step.shift + step.stride * np.arange(min(step.times, size.max()))
        reached = np.zeros(len(self._solution.columns), np.bool_)
        reached[
            self._solution.columns.of_field[first + (fields[:, None] - first + moves) % size]
        ] = True
        return int.from_bytes(np.packbits(reached, bitorder="little").data, "little")

    def _ports(self, row: int, count: int, signature: str) -> tuple[int, list[int]]:
        """Return what any target returns, and what every target's parameters hold."""
        fields = self._solution.fields_of_row(row)
        fields = fields[self._is_constant[fields] == 1].tolist()
        functions = [self._functions[field] for field in fields if field in self._functions]
        targets = [each for each in functions if each.accepts(count, signature)]
        if len(functions) <= FEW_FUNCTIONS and (passed := passed_by(signature)):
            targets += [each for each in functions if each.accepts(count, passed)]
        positions = ([each.parameter(at) for each in targets] for at in range(count))
        taken = [self._all_of([each for each in ports if each != NOTHING]) for ports in positions]
        return self._any_of([each.result for each in targets]), taken
