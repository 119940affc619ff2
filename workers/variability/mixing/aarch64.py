"""Switches in AArch64 code.

A fused instruction gives way to a branch of the same size, since jump tables count on sizes. Its
two versions lie at the section's end, keep the flags, and save the registers that they borrow.
"""

import re
from collections.abc import Iterator, Mapping

from workers.build.builder import BuildError
from workers.variability.mixing.assembly import REGISTER, Assembly, Source, Statement
from workers.variability.mixing.switches import TABLE, Unit, chosen_offset, reached_offset

_UNFUSED = {
    "fmadd": ("fmul", "fadd {target},{addend},{product}"),
    "fmla": ("fmul", "fadd {target},{addend},{product}"),
    "fmsub": ("fmul", "fsub {target},{addend},{product}"),
    "fmls": ("fmul", "fsub {target},{addend},{product}"),
    "fnmadd": ("fnmul", "fsub {target},{product},{addend}"),
    "fnmsub": ("fmul", "fsub {target},{product},{addend}"),
}
_RESTORE = "\tldp x16,x17,[sp],32"


def _load_choice(switch: int) -> Iterator[str]:
    """Note that the switch is reached, and read it into w17."""
    place = f"{TABLE}+{chosen_offset(switch)}"
    yield from (f"\tadrp x16,{place}", f"\tadd x16,x16,:lo12:{place}", "\tmov w17,1")
    yield f"\tstrb w17,[x16,{reached_offset(switch) - chosen_offset(switch)}]"
    yield "\tldrb w17,[x16]"


def jump_if_chosen(switch: int, label: str) -> Iterator[str]:
    """For a function's entry, where x16 and x17 are free."""
    yield from (*_load_choice(switch), "\tcbz w17,1f", f"\tb {label}", "1:")


def fused_lines(assembly: Assembly) -> list[Source]:
    return [each.source for each in assembly.statements if each.source and each.word in _UNFUSED]


def with_unfused(assembly: Assembly, switches: Mapping[Source, int], unit: Unit) -> Iterator[str]:
    if any(re.search(rf"{REGISTER}z\d", each.operands) for each in assembly.statements):
        raise BuildError("code for SVE is not taken apart by line")
    for number, statement in enumerate(assembly.statements):
        if not (statement.source and statement.source in switches and statement.word in _UNFUSED):
            yield str(statement)
            continue
        done = f"\tb .Ldone{number}"
        yield from (f"\tb .Lswitch{number}", f".Ldone{number}:", "\t.subsection 1", "\t.balign 4")
        yield from (f".Lswitch{number}:", "\tstp x16,x17,[sp,-32]!")
        yield from _load_choice(switches[statement.source])
        yield from (f"\tcbz w17,.Lunfused{number}", _RESTORE, str(statement), done)
        yield from (f".Lunfused{number}:", *_unfused(statement), _RESTORE, done, "\t.subsection 0")
    yield from unit.table_definition


def _unfused(statement: Statement) -> Iterator[str]:
    operands = statement.operands.replace(REGISTER, "").replace(" ", "").split(",")
    target, first, second, addend = (*operands, operands[0])[:4]
    taken = {re.findall(r"\d+", each)[0] for each in operands}
    spare = next(number for number in "01234" if number not in taken)
    product = re.sub(r"\d+", spare, target, count=1)
    multiply, add = _UNFUSED[statement.word]
    yield f"\tstr q{spare},[sp,16]"
    yield f"\t{multiply} {product},{first},{second}"
    yield "\t" + add.format(target=target, addend=addend, product=product)
    yield f"\tldr q{spare},[sp,16]"
