"""The constraints that take effect only under a condition."""

import copy
import dataclasses
import functools
from collections.abc import Callable

from workers.pointsto.constraints import FEW_FUNCTIONS, Call, Condition, Guard, System
from workers.pointsto.rows import Rows
from workers.pointsto.signatures import passed_by
from workers.pointsto.solution import Solution


def with_cast_calls(system: System) -> System:
    """Give each call a twin of its cast signature, through a guarded copy of its pointer."""
    if not any(function.uses for function in system.functions):
        return system
    copies: dict[int, int] = {}
    twins = [
        Call(result, copies.setdefault(pointer, system.variables + len(copies)), arguments, passed)
        for result, pointer, arguments, signature in system.calls
        if (passed := passed_by(signature))
    ]
    guards = copy.deepcopy(system.guards)
    guards += ((target, pointer, pointer, Condition.FEW) for pointer, target in copies.items())
    variables = system.variables + len(copies)
    return dataclasses.replace(
        system, variables=variables, calls=system.calls + twins, guards=guards
    )


def solve_in_stages(system: System, solve: Callable[[System], Solution]) -> Solution:
    """Solve, turn each guard whose condition holds into a copy, and repeat until none does.

    This serves the solvers that know nothing of guards.
    """
    copies, waiting = copy.deepcopy(system.copies), list(map(Guard._make, system.guards))
    while True:
        solution = solve(dataclasses.replace(system, copies=copies, guards=Rows(4)))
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
        self._functions = (1 << solution.columns.functions) - 1

    def __call__(self, guard: Guard) -> bool:
        tested, source = self._set(guard.tested), self._set(guard.source)
        if guard.condition == Condition.FEW:
            return 0 < (tested & self._functions).bit_count() <= FEW_FUNCTIONS
        is_distance = guard.condition == Condition.REBASE and (source & tested) not in (0, source)
        return is_distance or not tested

    def would_add(self, guard: Guard) -> bool:
        return bool(self._set(guard.source) & ~self._set(guard.target))

    def _set(self, variable: int) -> int:
        return self._bits(int(self._row_of[variable]))
