"""Lists what an answer takes for granted, with the places where it does."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from workers.pointsto.callgraph import IndirectCall
from workers.pointsto.program import Program, SourceLine
from workers.pointsto.solution import Solution
from workers.pointsto.summary.tables import Operation

PLACES_KEPT = 20


@dataclass(frozen=True)
class Assumption:
    kind: str
    text: str
    count: int
    places: list[str]
    """The first few, as `file:line`."""


def assumptions_of(
    program: Program, solution: Solution, calls: Sequence[IndirectCall]
) -> list[Assumption]:
    found = []
    if program.is_library:
        text = "there is no main, so unknown code may use all that is exported, with any arguments"
        found.append(Assumption("library", text, 1, []))
    elif program.unmodelled:
        text = "code with no model uses only what it is given, and nothing of the program by name"
        found.append(Assumption("unknown_code", text, 1, []))
    filtered = [SourceLine(call.file, call.line) for call in calls if call.mismatched]
    for kind, lines, text in (
        ("call_types", filtered, "functions whose type does not fit a call are not its targets"),
        (
            "integer_casts",
            program.integer_casts,
            "a number that becomes a pointer keeps the addresses that it was computed from, "
            "or else may be any that became a number",
        ),
        ("sentinels", program.sentinels, "nothing lies at a constant address near null"),
        ("array_bounds", program.bounded_indices, "an index stays within its array member"),
        (
            "null_bases",
            _indices_from_addresses(program, solution),
            "a base that may point to an object is not null when an address is added to it",
        ),
    ):
        if lines:
            places = [f"{file}:{line}" for file, line in lines if file]
            found.append(Assumption(kind, text, len(lines), places[:PLACES_KEPT]))
    if program.trace:  # Any branch may compare an address, and any write may make a pointer.
        text = "a pointer is computed from its address, and not pieced together by comparisons"
        found.append(Assumption("rebuilt_addresses", text, 1, []))
    return found


def _indices_from_addresses(program: Program, solution: Solution) -> list[SourceLine]:
    """Return where an index holds an address that the sum was not taken to hold."""
    if not (trace := program.trace):
        return []
    rows, bits = trace.statements(), functools.cache(solution.bits)
    rows = rows[rows["operation"] == Operation.REBASE]
    sums, indices = (solution.row_of[rows[each]].tolist() for each in ("target", "source"))
    places = zip(sums, indices, rows[["file", "line"]].tolist(), strict=True)
    lines = {place for total, index, place in places if bits(index) & ~bits(total)}
    return sorted(SourceLine(trace.file_name(file), line) for file, line in lines)
