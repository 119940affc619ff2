"""Recognises a load that may stand for one on each side of a branch.

nvcc merges such loads into one whose address is chosen, and gives it the line after the branch.
A load that belongs to its line has some of its address computed there.
"""

from collections.abc import Iterator

from workers.divergence.analysis.ssa import Node, Origin
from workers.divergence.ptx.syntax import Address, Instruction, Register
from workers.divergence.report.model import ChainStep
from workers.divergence.report.simulated import CodeSite, SimulatedKernel
from workers.graphs import reachable

_ADDRESS_ARITHMETIC = frozenset({"add", "cvt", "cvta", "mad", "mul", "shl"})


def address_choices(kernel: SimulatedKernel, site: CodeSite) -> tuple[ChainStep, ...]:
    """Return the other lines that choose the address of a load, if it looks merged."""
    load, places = site.instruction, kernel.places
    match load.opcode.name, load.operands:
        case "ld", (_, Address(Register() as base), *_) if not places.basis(load):
            address = site.analyses.proven.node_of(load, base)
        case _:
            return ()

    def is_elsewhere(instruction: Instruction) -> bool:
        return bool(places.basis(instruction)) or places.of(instruction) != places.of(load)

    def operands(node: Node) -> list[Node]:
        at = node.instruction
        is_passed = at and at.opcode.name in _ADDRESS_ARITHMETIC and is_elsewhere(at)
        return node.inputs if is_passed and node.block is site.block else []

    nodes = [node for node in reachable([address], operands) if node.block is site.block]
    choosing = (each for node in nodes for each in _choosing(node))
    named = (each for each in choosing if places.of(each) != places.of(load))
    return tuple(dict.fromkeys(kernel.step(each, "its address is chosen here") for each in named))


def _choosing(node: Node) -> Iterator[Instruction]:
    if node.origin is Origin.PHI and not node.block.is_header:
        yield from (each.instruction for each in node.inputs if each.instruction)
    elif node.instruction and node.instruction.opcode.name == "selp":
        yield node.instruction
