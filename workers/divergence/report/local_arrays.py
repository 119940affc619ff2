"""Finds the arrays that stay in local memory because their index is not a constant.

A compiler lays all of a function's local arrays out in one variable, and computes the start of
each by adding a constant to it. An address that takes more than constants has a variable index.
The distance to the next start only bounds an array's size: it takes in padding, and arrays that
are never live together share their place.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from workers.divergence.analysis.ssa import Node
from workers.divergence.ptx.syntax import Address, Number, Register, Symbol, Variable
from workers.divergence.report.analyses import FunctionAnalyses
from workers.divergence.report.model import KernelFinding, Trouble
from workers.divergence.report.requests import CACHE_LINE, SECTOR, memory_operands
from workers.divergence.report.simulated import (
    MIN_SHARE,
    TRANSACTION_COST,
    CodeSite,
    SimulatedKernel,
)
from workers.divergence.simulation.polynomials import Polynomial
from workers.graphs import reachable

MAX_REGISTER_BYTES = 256
"""A larger array would not fit a thread's registers even with constant indices."""
_ADDRESS_ARITHMETIC = frozenset({"mov", "cvta", "cvt", "add", "sub", "or", "mad", "selp"})
_LIBRARY_TABLES = "__cudart_"
"""The inlined slow paths of `sin` and its kin read these, and have a local array of their own."""

_Start = tuple[Variable, int]


def check_local_arrays(kernel: SimulatedKernel, total_cost: float) -> Iterator[KernelFinding]:
    for analyses in kernel.functions:
        if not any(each.space == "local" for each in analyses.ssa.function.variables.values()):
            continue
        sites = [site for site in kernel.sites if site.analyses is analyses]
        library_lines = {
            kernel.places.of(s.instruction) for s in sites if _reads_library_table(kernel, s)
        }
        constants = _constant_addresses(analyses)
        indexed: dict[_Start, list[CodeSite]] = defaultdict(list)
        for site in sites:
            if kernel.places.of(site.instruction) not in library_lines:
                for start in _indexed_arrays(site, constants):
                    indexed[start].append(site)
        starts = {constants[node] for node in constants if _starts_array(node, analyses)}
        for (variable, offset), accesses in indexed.items():
            end = min(
                (at for v, at in starts if v is variable and at > offset), default=variable.size
            )
            yield _finding(kernel, accesses, end - offset, total_cost)


def _constant_addresses(analyses: FunctionAnalyses) -> dict[Node, _Start]:
    """Find the values that are a local variable's address plus a constant."""
    found: dict[Node, _Start] = {}
    for node in analyses.ssa.nodes:
        if node.instruction is None or node.instruction.guard:
            continue
        source = found.get(node.inputs[0]) if node.inputs else None
        match node.instruction.opcode.name, node.instruction.operands[1:]:
            case "mov", (Symbol(name),):
                variable = analyses.ssa.function.variables.get(name)
                if variable and variable.space == "local":
                    found[node] = (variable, 0)
            case "cvta" | "cvt", (Register(),) if source:
                found[node] = source
            case "add" | "or", (Register(), Number(int(offset))) if source:
                found[node] = (source[0], source[1] + offset)
    return found


def _starts_array(node: Node, analyses: FunctionAnalyses) -> bool:
    """Tell whether a constant address is an offset from the frame itself."""
    inputs = node.inputs[:1]
    while inputs and inputs[0].instruction and inputs[0].instruction.opcode.name == "cvta":
        inputs = inputs[0].inputs[:1]
    return not inputs or not inputs[0].inputs


def _indexed_arrays(site: CodeSite, constants: dict[Node, _Start]) -> set[_Start]:
    def sources(node: Node) -> list[Node]:
        if node in constants:
            return [] if _starts_array(node, site.analyses) else node.inputs
        is_arithmetic = not node.instruction or node.instruction.opcode.name in _ADDRESS_ARITHMETIC
        return node.inputs if is_arithmetic else []

    arrays = set()
    for operand in memory_operands(site.instruction):
        base = operand.address.base
        if operand.space in ("local", "generic") and isinstance(base, Register):
            address = site.analyses.proven.node_of(site.instruction, base)
            if address not in constants:
                origins = (node for node in reachable([address], sources) if node in constants)
                arrays |= {
                    constants[node] for node in origins if _starts_array(node, site.analyses)
                }
    return arrays


def _addresses(kernel: SimulatedKernel, site: CodeSite) -> list[object]:
    visits = kernel.trace.visits.get(site.instruction, ())
    positions = [
        at for at, each in enumerate(site.instruction.operands) if isinstance(each, Address)
    ]
    return [visit.operands[at] for visit in visits for at in positions]


def _reads_library_table(kernel: SimulatedKernel, site: CodeSite) -> bool:
    if site.instruction.opcode.name != "ld" or site.instruction.opcode.space not in (
        "global",
        "const",
    ):
        return False
    known = (each for each in _addresses(kernel, site) if isinstance(each, Polynomial))
    variables = (unknown.variable for each in known for key in each.terms for unknown in key)
    return any(variable and variable.name.startswith(_LIBRARY_TABLES) for variable in variables)


def _is_counted(kernel: SimulatedKernel, site: CodeSite) -> bool:
    """Tell whether the index is a known number in the first iteration of the loops around it."""
    first = next(iter(_addresses(kernel, site)), None)
    if not (site.block.loop and isinstance(first, Polynomial)):
        return False
    return len(first.terms) == 1 and first.constant.size == 1


def _is_same_for_all(kernel: SimulatedKernel, site: CodeSite) -> bool:
    first = next(iter(_addresses(kernel, site)), None)
    return isinstance(first, Polynomial) and all(each.size == 1 for each in first.coefficients)


def _finding(
    kernel: SimulatedKernel, accesses: list[CodeSite], size: int, total_cost: float
) -> KernelFinding:
    # The remainder of an unrolled loop starts at an unknown index, but is the same source loop.
    counted = {kernel.places.of(site.instruction) for site in accesses if _is_counted(kernel, site)}
    uncounted = [
        site
        for site in accesses
        if kernel.places.of(site.instruction) not in counted or not _is_same_for_all(kernel, site)
    ]
    worst = max(uncounted or accesses, key=lambda site: site.weight)
    if not uncounted:
        remedy = "give the loops that index it constant bounds, and `#pragma unroll` them"
    else:
        threads = math.prod(kernel.shape) if kernel.shape else 0
        room = f"{size * threads:,} bytes a block" if threads else f"{size} bytes a thread"
        remedy = f"keep it in shared memory as [index][thread], which takes up to {room}"
        remedy += ", or pick the element in an unrolled loop over all indices"
    # Local memory interleaves the lanes' words, so a warp's access takes four sectors at best.
    cost = TRANSACTION_COST * CACHE_LINE // SECTOR * sum(site.weight for site in accesses)
    return kernel.finding(
        worst.instruction,
        Trouble.LOCAL_ARRAY,
        f"an array of up to {size} bytes lies in local memory, as this index is not a constant",
        remedy,
        cost=cost,
        minor=size > MAX_REGISTER_BYTES or cost < MIN_SHARE * total_cost,
    )
