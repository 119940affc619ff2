"""Finds who calls whom, once the targets of indirect calls are known.

Code that the analysis has not seen is a function too, such as `(unknown code)`. It is a node of
the graph where something calls it, and is never among a call's `targets`.
"""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workers.pointsto.constraints import FEW_FUNCTIONS, Acceptance
from workers.pointsto.program import IndirectCallSite, Program, Storage
from workers.pointsto.signatures import ANY, CallSignature, passed_by
from workers.pointsto.solution import Solution


@dataclass(frozen=True)
class IndirectCall:
    file: str
    line: int
    column: int
    caller: str
    targets: list[str]
    """Calls with the same targets may share the list."""
    through: str = ""
    """The library function that makes the call, if it is a callback."""
    external: bool = False
    """It may also call code that is not in the program."""
    mismatched: int = 0
    """How many more functions its pointer may hold, whose types rule the call out."""


@dataclass(frozen=True)
class Node:
    id: str
    """Its name, followed by `@file:line` if another function has that name too."""
    name: str
    file: str
    line: int
    defined: bool = True
    """The program has its body."""


@dataclass(frozen=True, order=True)
class Edge:
    caller: str
    callee: str
    indirect: bool


@dataclass(frozen=True)
class CallGraph:
    functions: list[Node]
    calls: list[Edge]
    entries: list[str] = field(default_factory=list)
    """The functions that are called from outside: `main` and constructors, or what is exported."""

    def dot(self) -> str:
        """Return the graph for Graphviz. Indirect calls are dashed."""
        lines = ["digraph calls {", "  node [shape=box];"]
        lines += [f"  {_quoted(each.id)};" for each in self.functions]
        for each in self.calls:
            style = " [style=dashed]" if each.indirect else ""
            lines.append(f"  {_quoted(each.caller)} -> {_quoted(each.callee)}{style};")
        return "\n".join([*lines, "}", ""])


@dataclass(frozen=True, eq=False)
class Resolved:
    """The functions that a call's pointer may hold, by their addresses. Many calls share one."""

    targets: tuple[int, ...]
    mismatched: tuple[int, ...]


def resolve_sites(program: Program, solution: Solution) -> list[tuple[IndirectCallSite, Resolved]]:
    functions = program.system.functions
    addresses = np.array([each.address for each in functions], np.int32)
    columns = solution.columns.of_field[addresses]
    taken = np.flatnonzero(columns >= 0)
    addresses, columns = addresses[taken], columns[taken]
    accepting = functools.cache(Acceptance([functions[each] for each in taken.tolist()]).of)

    @functools.cache
    def held(row: int) -> NDArray[np.bool_]:
        return solution.has_columns(row, columns)

    @functools.cache
    def resolved(row: int, arguments: int, signature: str) -> Resolved:
        fits = accepting(arguments, signature)
        if np.count_nonzero(held(row)) <= FEW_FUNCTIONS and (passed := passed_by(signature)):
            fits = fits | accepting(arguments, passed)
        return Resolved(*(tuple(addresses[held(row) & each].tolist()) for each in (fits, ~fits)))

    found = []
    for site in program.sites:
        call = program.system.calls[site.call]
        row = int(solution.row_of[call.pointer])
        found.append((site, resolved(row, len(call.arguments), call.signature)))
    return found


class _Place(NamedTuple):
    file: str
    line: int
    column: int
    caller: str
    through: str
    number: int
    """Tells calls apart where they have no line."""


def indirect_calls(program: Program, solution: Solution) -> list[IndirectCall]:
    """List each call once, though a function in a header is compiled many times."""
    unseen = program.unseen
    by_place: dict[_Place, list[Resolved]] = defaultdict(list)
    for site, resolved in resolve_sites(program, solution):
        if site.caller not in unseen:
            caller = program.origins[site.caller].name if site.caller else ""
            number = 0 if site.line or site.through else site.call
            place = _Place(site.file, site.line, site.column, caller, site.through, number)
            by_place[place].append(resolved)

    name_of = functools.cache(lambda function: program.origins[function].name)

    @functools.cache
    def outcome(copies: tuple[Resolved, ...]) -> tuple[list[str], bool, int]:
        targets = set[int]().union(*(each.targets for each in copies))
        others = set[int]().union(*(each.mismatched for each in copies)) - targets - unseen
        names = sorted(set(map(name_of, targets - unseen)))
        return names, not targets.isdisjoint(unseen), len(others)

    calls = []
    for (file, line, column, caller, through, _), copies in sorted(by_place.items()):
        names, external, mismatched = outcome(tuple(copies))
        if names or not through:
            calls.append(
                IndirectCall(file, line, column, caller, names, through, external, mismatched)
            )
    return calls


def call_graph(program: Program, solution: Solution, with_casts: bool = True) -> CallGraph:
    """Without casts, it lacks the calls that reach a function of another signature."""
    edges = {(caller, callee, False) for caller, callee in program.direct_calls}
    for site, resolved in resolve_sites(program, solution):
        if site.caller:
            callees = resolved.targets if with_casts else _fitting(program, site, resolved)
            edges.update((site.caller, callee, True) for callee in callees)
    unseen = program.unseen
    called = {callee for caller, callee, _ in edges if callee in unseen and caller not in unseen}
    nodes = _nodes(program, leave_out=unseen - called - program.entries)
    named = {
        (nodes[caller].id, nodes[callee].id, indirect)
        for caller, callee, indirect in edges
        if caller in nodes and callee in nodes and not (caller in unseen and callee in unseen)
    }
    functions = sorted(set(nodes.values()), key=lambda node: node.id)
    entries = sorted({nodes[each].id for each in program.entries})
    return CallGraph(functions, [Edge(*each) for each in sorted(named)], entries)


def _fitting(program: Program, site: IndirectCallSite, resolved: Resolved) -> tuple[int, ...]:
    types = CallSignature.parse(program.system.calls[site.call].signature).types
    if types == ANY:
        return resolved.targets
    own = program.signatures
    return tuple(each for each in resolved.targets if own.get(each, ANY) in (ANY, types))


def _nodes(program: Program, leave_out: set[int]) -> dict[int, Node]:
    """Return each function's node, by its address. Copies of one function share a node."""
    identities, defined = {}, set()
    for function in program.system.functions:
        origin = program.origins[function.address]
        if function.address not in leave_out and not origin.name.startswith("llvm."):
            identities[function.address] = origin.name, origin.file, origin.line
            if origin.storage is Storage.FUNCTION and function.address not in program.declared:
                defined.add(identities[function.address])
    namesakes = Counter(name for name, _, _ in set(identities.values()))
    nodes = {}
    for address, identity in identities.items():
        name, file, line = identity
        node_id = name if namesakes[name] == 1 else f"{name}@{file}:{line}"
        nodes[address] = Node(node_id, name, file, line, identity in defined)
    return nodes


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
