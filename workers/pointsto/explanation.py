"""Explains why a call may reach a function: the chain of assignments that carries its address.

A breadth-first search follows the address forward, through only those variables that hold it in
the solution. So the chain is a shortest one that the analysis sees, which need not be one that a
run of the program can take.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workers.errors import InputError
from workers.pointsto.callgraph import Node, resolve_sites
from workers.pointsto.columns import Integers
from workers.pointsto.program import IndirectCallSite, Program, Trace
from workers.pointsto.scopes import is_called, is_in_file
from workers.pointsto.solution import Solution
from workers.pointsto.summary.tables import Action, Operation

_PLACE = re.compile(r"(?:(.*?):)?(\d+)(?::(\d+))?")


@dataclass(frozen=True)
class Assignment:
    file: str
    line: int
    what: str
    """Such as `stored in table.open`."""


class _Arrival(NamedTuple):
    """How the address came into a variable."""

    source: int
    action: int
    file: str
    line: int


def explain(
    program: Program,
    solution: Solution,
    call: str,
    functions: Sequence[Node],
    field_name: Callable[[int], str],
) -> tuple[bool, list[Assignment]]:
    """Tell whether the call may reach one of the functions, and how its address gets there."""
    if program.trace is None:
        raise InputError("a constraint file has no lines to explain with", "give the source or IR")
    wanted = {(each.name, each.file, each.line) for each in functions}
    sites = [pair for pair in resolve_sites(program, solution) if _is_at(pair[0], call, program)]
    if not sites:
        raise InputError(f"there is no indirect call at `{call}`", _remedy_for(call, program))
    candidates = [(True, site, each) for site, found in sites for each in found.targets]
    candidates += [(False, site, each) for site, found in sites for each in found.mismatched]
    for reaches, site, function in candidates:
        origin = program.origins[function]
        if (origin.name, origin.file, origin.line) in wanted:
            spread = _Spread(program, program.trace, solution, function)
            steps = spread.chain(program.system.calls[site.call].pointer, field_name)
            caller = site.through or program.origins[site.caller].name
            arrival = f"called by {caller}" if reaches else f"reaches the call in {caller}"
            return reaches, [*steps, Assignment(site.file, site.line, arrival)]
    return False, []


def _remedy_for(place: str, program: Program) -> str:
    found = _PLACE.fullmatch(place.strip())
    file, line = found.groups("")[:2] if found else ("", "")
    in_file = [site for site in program.sites if site.line and is_in_file(site.file, file)]
    if not (in_file and 0 < len(line) < 10):
        return "name one as `FILE:LINE`, or by the function that makes it"
    nearest = min(in_file, key=lambda site: abs(site.line - int(line)))
    return f"the nearest is at `{nearest.file}:{nearest.line}`"


def _is_at(site: IndirectCallSite, place: str, program: Program) -> bool:
    if found := _PLACE.fullmatch(place.strip()):
        file, line, column = found.groups("")
        is_in_line = str(site.line) == line and column in ("", str(site.column))
        return is_in_line and is_in_file(site.file, file)
    return is_called(program.origins[site.caller].name, place.strip())


class _Spread:
    """The ways by which one function's address spreads through a program."""

    def __init__(self, program: Program, trace: Trace, solution: Solution, function: int) -> None:
        self._program, self._trace, self._solution = program, trace, solution
        self._function = function
        self._is_waiting = solution.holders(function)
        """Whether each variable holds the address, and the search has yet to reach it."""
        self._arrivals: dict[int, _Arrival] = {}
        self._frontier: list[int] = []
        self._functions = {each.address: each for each in program.system.functions}
        self._is_writable = np.zeros(program.system.variables, np.bool_)
        self._is_writable[solution.columns.fields[solution.columns.is_writable]] = True
        self._sites = [(site, found.targets) for site, found in resolve_sites(program, solution)]
        self._search()

    def chain(self, pointer: int, field_name: Callable[[int], str]) -> list[Assignment]:
        """Return the assignments that bring the address to `pointer`.

        `field_name` gives the source's name for a field, and nothing for another variable.
        """
        callees = {
            port: self._program.origins[function.address].name
            for function in self._functions.values()
            for port in (*function.parameters, function.rest)
        }
        steps: list[Assignment] = []
        while pointer in self._arrivals:
            source, action, file, line = self._arrivals[pointer]
            what = _wording(action, field_name(source), field_name(pointer), callees.get(pointer))
            if what and (step := Assignment(file, line, what)) not in steps[-1:]:
                steps.append(step)
            pointer = source
        return steps[::-1]

    def _search(self) -> None:
        system, rows = self._program.system, self._trace.statements()
        loads = rows[rows["operation"] == Operation.LOAD]
        stores = rows[rows["operation"] == Operation.STORE]
        copies = rows[~np.isin(rows["operation"], (Operation.LOAD, Operation.STORE))]
        self._frontier = [pointer for pointer, field in system.addresses if field == self._function]
        self._is_waiting[self._frontier] = False
        while self._frontier:
            is_new = np.zeros(system.variables, np.bool_)
            is_new[self._frontier] = True
            self._frontier = []
            for copy in copies[is_new[copies["source"]] & self._is_waiting[copies["target"]]]:
                self._arrive(copy["target"], copy["source"], copy)
            for pointees, same in self._by_pointees(stores[is_new[stores["source"]]], "target"):
                for field in pointees[self._is_waiting[pointees] & self._is_writable[pointees]]:
                    self._arrive(field, same[0]["source"], same[0])
            if is_new[self._solution.columns.fields].any():
                waiting = loads[self._is_waiting[loads["target"]]]
                for pointees, same in self._by_pointees(waiting, "source"):
                    # The last is in the largest object, and a buffer of characters comes first.
                    for field in pointees[is_new[pointees]][-1:]:
                        for load in same:
                            self._arrive(load["target"], field, load)
            for site, targets in self._sites:
                self._cross_call(site, targets, is_new)

    def _by_pointees(
        self, accesses: np.ndarray, pointer: str
    ) -> Iterator[tuple[Integers, list[np.void]]]:
        """Group loads or stores by the set of their pointer."""
        by_row = defaultdict(list)
        for row, access in zip(self._solution.row_of[accesses[pointer]], accesses, strict=True):
            by_row[row].append(access)
        for row, same in by_row.items():
            yield self._solution.fields_of_row(row), same

    def _cross_call(
        self, site: IndirectCallSite, targets: tuple[int, ...], is_new: np.ndarray
    ) -> None:
        call = self._program.system.calls[site.call]
        for position, argument in enumerate(call.arguments):
            for target in targets if is_new[argument] else ():
                port = self._functions[target].parameter(position)
                self._note(port, _Arrival(argument, Action.PASS, site.file, site.line))
        for target in targets if self._is_waiting[call.result] else ():
            if is_new[returned := self._functions[target].result]:
                self._note(call.result, _Arrival(returned, Action.ASSIGN, site.file, site.line))

    def _arrive(self, variable: int, source: int, statement: np.void) -> None:
        place = self._trace.file_name(statement["file"]), int(statement["line"])
        self._note(int(variable), _Arrival(int(source), statement["action"], *place))

    def _note(self, variable: int, arrival: _Arrival) -> None:
        if self._is_waiting[variable]:
            self._is_waiting[variable] = False
            self._arrivals[variable] = arrival
            self._frontier.append(variable)


def _wording(action: int, source_field: str, target_field: str, callee: str | None) -> str:
    """Say what happens to the address. A step that only the analysis takes gets no words."""
    by_library = " by a library function" if action == Action.LIBRARY else ""
    if target_field:
        return f"stored in {target_field}{by_library}"
    if source_field:
        return f"read from {source_field}{by_library}"
    if action == Action.PASS:
        return f"passed to {callee}" if callee else "passed as an argument"
    if action == Action.RETURN:
        return "returned"
    if action == Action.EXPORT:
        return "exported, so a caller may pass it back"
    return "passed on by a library function" if by_library else ""
