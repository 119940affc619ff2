"""Switches in x86-64 code.

An unfused version keeps the flags and the stack pointer, and saves the registers that it borrows
below the red zone.
"""

import re
from collections.abc import Iterator, Mapping

from workers.variability.mixing.assembly import Assembly, Source, Statement
from workers.variability.mixing.switches import TABLE, Unit, chosen_offset, reached_offset
from workers.variability.mixing.vector_math import scalar_versions, switched_call

_FUSED = re.compile(r"vf(n?m(?:add|sub)|maddsub|msubadd)(132|213|231)([sp][sd])")
_OPERAND = re.compile(r"(?:[^,(]|\([^)]*\))+")
_SAVED_RCX, _SAVED_VECTORS = "-136(%rsp)", ("-200(%rsp)", "-264(%rsp)")
_ONES = (
    "\t.section .rodata",
    f".Lones_d: .double {','.join(['1.0'] * 8)}",
    f".Lones_s: .float {','.join(['1.0'] * 16)}",
)


def jump_if_chosen(switch: int, label: str) -> Iterator[str]:
    yield f"\tmovb $1,{TABLE}+{reached_offset(switch)}(%rip)"
    yield f"\tcmpb $0,{TABLE}+{chosen_offset(switch)}(%rip)"
    yield f"\tjne {label}"


def fused_lines(assembly: Assembly) -> list[Source]:
    """Return the line of each fused instruction that can be unfused."""
    return [each.source for each in assembly.statements if each.source and _operands(each)]


def with_unfused(assembly: Assembly, switches: Mapping[Source, int], unit: Unit) -> Iterator[str]:
    widest = "zmm" if any("%zmm" in each.operands for each in assembly.statements) else "ymm"
    for number, statement in enumerate(assembly.statements):
        if not statement.source or statement.source not in switches or not _operands(statement):
            yield from switched_call(statement, switches, f".Lcalled{number}") or [str(statement)]
            continue
        switch = switches[statement.source]
        restore = f"\tmovq {_SAVED_RCX},%rcx"
        yield f"\tmovb $1,{TABLE}+{reached_offset(switch)}(%rip)"
        yield f"\tmovq %rcx,{_SAVED_RCX}"
        yield f"\tmovzbl {TABLE}+{chosen_offset(switch)}(%rip),%ecx"
        yield f"\tjrcxz .Lunfused{number}"
        yield from (
            restore,
            str(statement),
            f"\tjmp .Ldone{number}",
            f".Lunfused{number}:",
            restore,
        )
        yield from _unfused(statement, widest)
        yield f".Ldone{number}:"
    yield from (*scalar_versions(assembly), *_ONES, *unit.table_definition)


def _operands(statement: Statement) -> list[str]:
    """List the operands last first, as Intel numbers them.

    One with a rounding mode of its own has a fourth.
    """
    operands = _OPERAND.findall(statement.operands) if _FUSED.fullmatch(statement.word) else []
    return [each.replace(" ", "") for each in reversed(operands)] if len(operands) == 3 else []


def _unfused(statement: Statement, widest: str) -> Iterator[str]:
    """Yield the same instruction on the rounded product and a factor of one, so all its
    signs hold."""
    ((operation, order, shape),) = _FUSED.findall(statement.word)
    masked_target, second, third = _operands(statement)
    target = masked_target.partition("{")[0]
    mask = "".join(f"{each}{{z}}" for each in re.findall(r"\{%k\d\}", masked_target))
    operands = {"1": target, "2": second, "3": third}
    # Only the third may be in memory, and only an instruction's first operand here may be.
    factors = ",".join(operands[digit] for digit in sorted(order[:2], reverse=True))
    taken = re.findall(r"%[xyz]mm(\d+)", statement.operands)
    spare = [number for number in "01234" if number not in taken][:2]
    product, total = (f"{target[:4]}{number}" for number in spare)
    ones, is_scalar = f".Lones_{shape[1]}(%rip)", shape[0] == "s"
    saves = [
        (f"%{widest}{number}", place) for number, place in zip(spare, _SAVED_VECTORS, strict=True)
    ]

    yield from (f"\tvmovups {register},{place}" for register, place in saves)
    yield f"\tvmul{shape} {factors},{product}{mask}"
    yield f"\tvmovups {ones},{total}"
    yield f"\tvmul{shape} {operands[order[2]]},{total},{total}{mask}"
    yield f"\tvf{operation}231{shape} {ones},{product},{total}"
    if is_scalar:
        yield f"\tvmov{shape} {total},{target},{masked_target}"
    else:
        yield f"\tvmova{shape} {total},{masked_target}"
    yield from (f"\tvmovups {place},{register}" for register, place in saves)
