"""Finds the barriers that some threads of a block may miss.

The static analysis names every barrier that is not proven safe. The simulation then tells which of
those threads really can miss, and the rest are minor.
"""

from collections.abc import Container, Iterator

from workers.divergence.analysis import ordering
from workers.divergence.analysis.calls import callee_of
from workers.divergence.analysis.gating import bare_endings, part
from workers.divergence.analysis.graph import Block
from workers.divergence.analysis.solve import Analysis
from workers.divergence.ptx import opcodes
from workers.divergence.ptx.syntax import Instruction
from workers.divergence.report.chains import Chains
from workers.divergence.report.model import ChainStep, Decision, KernelFinding, Trouble
from workers.divergence.report.requests import memory_operands
from workers.divergence.report.simulated import SimulatedKernel
from workers.divergence.simulation.evaluate import space_of
from workers.divergence.simulation.lanesets import LaneSet, Split
from workers.divergence.simulation.polynomials import Polynomial

_REMEDY = "move the barrier to where all threads come, and guard only the work around it"


def check_barriers(
    kernel: SimulatedKernel, with_barriers: Container[str]
) -> tuple[list[Decision], list[KernelFinding]]:
    """Judge each barrier, and each call to a function that `with_barriers` names."""
    decisions, findings = [], []
    blamed: set[ChainStep] = set()
    for analysis, site, chain in _barriers(kernel, with_barriers):
        barrier = site.instruction
        decisions.append(Decision(*kernel.position(barrier), bool(chain), chain))
        if not chain:
            continue
        what = "call that reaches a barrier" if callee_of(barrier) else "barrier"
        others = "go on without it" if analysis.is_apart(site) else "exit without it"
        message = f"{what} under divergent control: some threads may {others}"
        condition = _when_missed(kernel, barrier)
        is_harmless = not analysis.is_apart(site) and _is_exit_harmless(kernel, barrier)
        # Later barriers under the same branch have the same cause.
        minor = condition is None or is_harmless or chain[0] in blamed
        if not minor:
            blamed.add(chain[0])
        findings.append(
            kernel.finding(
                barrier,
                Trouble.DIVERGENT_BARRIER,
                message + (condition or ""),
                _REMEDY,
                chain=chain,
                minor=minor,
            )
        )
    return decisions, findings


def _barriers(
    kernel: SimulatedKernel, with_barriers: Container[str]
) -> Iterator[tuple[Analysis, ordering.InstructionSite, tuple[ChainStep, ...]]]:
    def is_barrier(instruction: Instruction) -> bool:
        return (
            opcodes.is_block_barrier(instruction.opcode) or callee_of(instruction) in with_barriers
        )

    for analyses in kernel.functions:
        sites = ordering.sites_of(analyses.ssa.blocks, is_barrier)
        if for_all := [site for site in sites if not _counts_threads(site.instruction)]:
            yield from _explained(kernel, analyses.of_block, for_all)
        if for_some := [site for site in sites if _counts_threads(site.instruction)]:
            yield from _explained(kernel, analyses.proven, for_some)


def _explained(
    kernel: SimulatedKernel, analysis: Analysis, sites: list[ordering.InstructionSite]
) -> Iterator[tuple[Analysis, ordering.InstructionSite, tuple[ChainStep, ...]]]:
    """Give each barrier the chain of causes by which threads may miss it, which may be empty."""
    blocks, chains = analysis.ssa.blocks, Chains(analysis, kernel.places)
    traps = bare_endings(blocks, ("trap",))
    skipped: dict[Block, Block] = {}
    for fork in sorted(analysis.divergent, key=lambda block: block.number):
        skipped |= dict.fromkeys(part(fork, blocks, traps).apart, fork)
    for site in sites:
        barrier = site.instruction
        chain: tuple[ChainStep, ...] = ()
        if branch := analysis.apart.get(site.block) or skipped.get(site.block):
            step = kernel.step(branch.instructions[-1], "threads part at this branch")
            chain = (step, *chains.behind(analysis.divergent[branch]))
        elif barrier.guard and analysis.is_apart(site):
            chain = chains.behind(analysis.node_of(barrier, barrier.guard))
        yield analysis, site, chain


def _when_missed(kernel: SimulatedKernel, barrier: Instruction) -> str | None:
    """Word the condition under which threads miss a barrier. None if none was seen to."""
    block, visits = kernel.trace.block, kernel.trace.visits.get(barrier)
    if not visits:
        return "" if kernel.trace.cut_short else None
    by_warp = _counts_threads(barrier)
    mildest = Split.AT_BOUND if by_warp else Split.BETWEEN_WARPS
    for visit in visits:
        if tests := [t for t in visit.lanes.tests if mildest <= t.split <= Split.BY_DATA]:
            return f" (if threads disagree at {kernel.name_tests(tests, barrier)})"
    everyone = block.everyone.possible
    for mask in sorted({mask for visit in visits for mask in visit.lanes.masks} - {0, everyone}):
        if by_warp and not block.varies_in_warp(block.flags(mask), everyone):
            continue
        is_prefix = mask & (mask + 1) == 0
        if kernel.shape is None and is_prefix:
            return f" (if blockDim.x is over {mask.bit_length()})"
        return ""
    return None


def _is_exit_harmless(kernel: SimulatedKernel, barrier: Instruction) -> bool:
    """Tell whether threads that exit by an unknown test leave no share of a tile unwritten.

    A barrier does not wait for threads that have exited, so it is their stores that are missed.
    """
    visits = kernel.trace.visits.get(barrier, ())
    tests = {test for visit in visits for test in visit.lanes.tests if test.split > Split.NONE}
    tile_stores = (lanes for lanes in _shared_stores(kernel) if lanes.fullest.bit_count() > 1)
    return bool(tests) and not any(lanes.tests & tests for lanes in tile_stores)


def _shared_stores(kernel: SimulatedKernel) -> Iterator[LaneSet]:
    """Yield the threads of each execution of a store to shared memory."""
    operands = (each for site in kernel.sites for each in memory_operands(site.instruction))
    for store in (each for each in operands if each.operation != "load"):
        for visit in kernel.trace.visits.get(store.instruction, ()):
            address = visit.operands[store.position]
            seen_space = space_of(address) if isinstance(address, Polynomial) else ""
            if "shared" in (store.space, seen_space):
                yield visit.lanes


def _counts_threads(barrier: Instruction) -> bool:
    """Tell whether a barrier names a number of threads, so that only a warp has to agree on it."""
    plain = 3 if "red" in barrier.opcode.modifiers else 1
    return barrier.opcode.name != "call" and len(barrier.operands) > plain
