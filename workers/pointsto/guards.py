"""Brings a system's guards into effect, in stages, around a solver that knows nothing of them."""

import copy
import dataclasses
import functools
from collections.abc import Callable

from workers.pointsto.constraints import Guard, System
from workers.pointsto.solution import Solution


def solve_in_stages(system: System, solve: Callable[[System], Solution]) -> Solution:
    """Solve, turn each guard whose condition holds into a copy, and repeat until none does."""
    copies, waiting = copy.deepcopy(system.copies), system.guards
    while True:
        solution = solve(dataclasses.replace(system, copies=copies, guards=[]))
        holds = _Conditions(solution)
        due = [guard for guard in waiting if holds(guard)]
        if not any(holds.would_add(guard) for guard in due):
            return solution
        copies += [(guard.target, guard.source) for guard in due]
        waiting = [guard for guard in waiting if not holds(guard)]


class _Conditions:
    def __init__(self, solution: Solution) -> None:
        self._row_of = solution.row_of
        self._bits = functools.cache(solution.bits)

    def __call__(self, guard: Guard) -> bool:
        tested, source = self._set(guard.tested), self._set(guard.source)
        if guard.if_empty:
            return not tested
        return (source & tested) not in (0, source)

    def would_add(self, guard: Guard) -> bool:
        return bool(self._set(guard.source) & ~self._set(guard.target))

    def _set(self, variable: int) -> int:
        return self._bits(int(self._row_of[variable]))
