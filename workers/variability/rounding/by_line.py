"""Takes a file apart so that any of its lines can be rounded at random, and no other.

Each instruction that rounds, and each call of a math function, gets its mode from the preloaded
library if its line's switch is on. The new code keeps every register and flag. It needs x86-64.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from workers.build.builder import BuildError
from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.mixing.assembly import FUSED, Source, Statement
from workers.variability.mixing.candidates import Candidate, Place
from workers.variability.mixing.no_ipo import check_readable
from workers.variability.mixing.switches import TABLE, Band, chosen_offset, reached_offset
from workers.variability.mixing.trials import (
    Parts,
    UnitRequest,
    Workbench,
    answering_failure,
    assembled,
    defining_functions,
)

_RUNTIME = Path(__file__).with_name("by_line.S")
_ROUNDS = re.compile(r"v?(h?add|h?sub|addsub|mul|div|sqrt)[sp][sd]|v?cvt[sp]d2[sp]s[xy]?")
_MATH_FUNCTION = re.compile(
    r"(exp(2|10|m1)?|log(2|10|1p)?|a?(sin|cos|tan)h?|sincos|sqrt|cbrt|erfc?|[tl]gamma|[jy][01]"
    r"|pow|atan2|hypot)f?(@PLT)?|__(mul|div)[sd]c3(@PLT)?"
)
_RED_ZONE = 128


@answering_failure
@trial_function("rounding.switch_lines")
def switch_lines(request: UnitRequest, attempt: Attempt) -> Parts:
    bench = Workbench(request.both, attempt)
    if bench.variant.toolchain.machine != "x86_64":
        raise BuildError("single lines are rounded at random only on x86-64")
    check_readable(bench.variant, bench.step)
    assembly = bench.read(bench.baseline_assembly())
    counts = Counter(each.source for each in assembly.statements if each.source and _rounds(each))
    if not counts:
        return Parts()
    switches = {line: request.unit.switch(Band.LINES, n) for n, line in enumerate(sorted(counts))}
    functions = defining_functions(bench, assembly)
    candidates = [
        Candidate(Place(*line, functions[line].function), counts[line], (switch,), functions[line])
        for line, switch in switches.items()
    ]
    lines = [line for each in assembly.statements for line in _switched(each, switches)]
    code = assembled(bench.variant, bench.step, [*lines, *request.unit.table_definition])
    return Parts(bench.as_one([code], [_RUNTIME]), candidates)


def _rounds(statement: Statement) -> bool:
    if statement.word in ("call", "callq"):
        return bool(_MATH_FUNCTION.fullmatch(statement.operands))
    return bool(_ROUNDS.fullmatch(statement.word) or FUSED.fullmatch(statement.word))


def _switched(statement: Statement, switches: dict[Source, int]) -> Iterator[str]:
    def calling(function: str, *before: str) -> Iterator[str]:
        yield from (f"\tleaq -{_RED_ZONE}(%rsp),%rsp", "\tpushq %rcx", *before)
        yield from (f"\tcall {function}", "\tpopq %rcx", f"\tleaq {_RED_ZONE}(%rsp),%rsp")

    if not (statement.source and _rounds(statement)):
        yield str(statement)
        return
    switch = switches[statement.source]
    choice = f"\tmovzbl {TABLE}+{chosen_offset(switch)}(%rip),%ecx"
    yield f"\tmovb $1,{TABLE}+{reached_offset(switch)}(%rip)"
    yield from calling("sweepyard_begin_rounding", choice)
    yield str(statement)
    yield from calling("sweepyard_end_rounding", choice)
