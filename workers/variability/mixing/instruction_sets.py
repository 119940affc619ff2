"""What taking a file apart needs to know of each architecture.

For lines, each fused multiply-add gets an unfused version behind a switch. The rest of the
variant's code stays as it is, inlining included.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from workers.build.builder import BuildError
from workers.variability.mixing import aarch64, x86_64
from workers.variability.mixing.assembly import Assembly, Source
from workers.variability.mixing.switches import Unit


@dataclass(frozen=True)
class InstructionSet:
    syntax_flags: tuple[str, ...]
    separate_data_flags: Mapping[str, tuple[str, ...]]
    """By family, what makes code reach each variable by its own name."""
    jump: str
    jump_if_chosen: Callable[[int, str], Iterator[str]]
    fused_lines: Callable[[Assembly], list[Source]]
    """Returns the line of each fused instruction that can be unfused."""
    with_unfused: Callable[[Assembly, Mapping[Source, int], Unit], Iterator[str]]


_BY_MACHINE = {
    "x86_64": InstructionSet(
        ("-masm=att",), {}, "jmp", x86_64.jump_if_chosen, x86_64.fused_lines, x86_64.with_unfused
    ),
    "aarch64": InstructionSet(
        (),
        {"gcc": ("-fno-section-anchors",), "clang": ("-mno-global-merge",)},
        "b",
        aarch64.jump_if_chosen,
        aarch64.fused_lines,
        aarch64.with_unfused,
    ),
}


def instruction_set(machine: str) -> InstructionSet:
    if machine not in _BY_MACHINE:
        raise BuildError("files are taken apart only on x86-64 and AArch64")
    return _BY_MACHINE[machine]
