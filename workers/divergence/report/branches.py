"""Finds the branches that leave lanes idle.

A bounds check divides one warp of a grid, and `if (tid < 4)` one warp of a block. Neither is a
finding. A branch that leaves every warp partly idle is, since fewer warps could do its work.
"""

from collections.abc import Iterator

import numpy as np

from workers.divergence.analysis.calls import callee_of
from workers.divergence.analysis.gating import part
from workers.divergence.analysis.graph import Block
from workers.divergence.ptx.opcodes import COLLECTIVE
from workers.divergence.ptx.syntax import WARP
from workers.divergence.report.model import ChainStep, Decision, KernelFinding, Trouble
from workers.divergence.report.simulated import MIN_SHARE, CodeSite, SimulatedKernel
from workers.divergence.simulation.lanesets import LaneSet, Split, split_between
from workers.graphs import reachable

MIN_BUSY_LANES = 4
"""With fewer in a warp, the branch picks a leader, as in `if (lane == 0)`."""


def check_branches(
    kernel: SimulatedKernel, total_cost: float
) -> tuple[list[Decision], list[KernelFinding]]:
    decisions: list[Decision] = []
    findings: list[KernelFinding] = []
    loop_lines = {
        kernel.places.of(site.instruction) for site in kernel.sites if _controls_loop(site)
    }
    for site in kernel.sites:
        proven = site.analyses.proven
        if site.instruction is site.block.instructions[-1] and proven.conditions(site.block):
            condition = proven.divergent.get(site.block)
            chain = site.analyses.chains.behind(condition) if condition else ()
            decisions.append(Decision(*kernel.position(site.instruction), bool(condition), chain))
            if condition:
                findings += _by_data(kernel, site, chain)
            # Unrolling adds branches on the trip count's low bits, which the source lacks.
            if condition and kernel.places.of(site.instruction) not in loop_lines:
                findings += _scattered(kernel, site, chain, total_cost)
    return decisions, findings


def _controls_loop(site: CodeSite) -> bool:
    """Tell whether an instruction may leave a loop."""
    block, loop = site.block, site.block.loop
    if loop is None or not block.targets or site.instruction is not block.instructions[-1]:
        return False
    return any(not loop.holds(each) for each in block.successors)


def _by_data(
    kernel: SimulatedKernel, site: CodeSite, chain: tuple[ChainStep, ...]
) -> Iterator[KernelFinding]:
    jump = site.instruction
    visits = kernel.trace.visits.get(jump, [])
    splits = {_split_at(visit.lanes, visit.skipping) for visit in visits}
    is_unseen = not visits and kernel.trace.cut_short
    if is_unseen or jump.opcode.name == "brx" or max(splits, default=0) >= Split.BY_DATA:
        cause = "they test their own data" if Split.BY_DATA in splits else "they may disagree"
        remedy = "if they often disagree, sort or bin the work so that a warp's lanes go one way"
        message = f"divergent branch: lanes part where {cause}"
        trouble = Trouble.DIVERGENT_BRANCH
        yield kernel.finding(jump, trouble, message, remedy, chain=chain, minor=True)


def _scattered(
    kernel: SimulatedKernel, site: CodeSite, chain: tuple[ChainStep, ...], total_cost: float
) -> Iterator[KernelFinding]:
    jump, block = site.instruction, site.block
    visits = kernel.trace.visits.get(jump, []) if jump.opcode.name != "brx" else []
    sides = (
        (block.following, [(visit.skipping, visit.lanes) for visit in visits]),
        (next(iter(block.targets), None), [(visit.lanes, visit.skipping) for visit in visits]),
    )
    for start, executions in sides:
        scattered = [each for pair in executions if (each := _scattering(kernel, *pair))]
        if not (start and scattered):
            continue
        threads, warps = scattered[0]
        needed = -(-threads // WARP)
        cost = _work_from(kernel, site, start) * (1 - needed / warps)
        message = f"divergent branch: one side keeps {warps} warps busy with {threads} threads"
        if kernel.shape is None:
            message += f" (if blockDim.x is {kernel.trace.block.threads})"
        if cost:
            yield kernel.finding(
                jump,
                Trouble.DIVERGENT_BRANCH,
                message,
                f"give that work to consecutive threads, which fill {needed} of the warps",
                chain=chain,
                cost=cost,
                minor=cost < MIN_SHARE * total_cost,
            )


def _split_at(jumping: LaneSet, staying: LaneSet) -> Split:
    return split_between(jumping, staying) if jumping.possible & staying.possible else Split.NONE


def _scattering(kernel: SimulatedKernel, side: LaneSet, other: LaneSet) -> tuple[int, int] | None:
    """Count a side's threads and their warps, if this branch spreads them over twice too many."""
    block = kernel.trace.block
    if side.possible & other.possible or side.split >= Split.BY_DATA:
        return None
    busy, idle = block.flags(side.fullest).sum(axis=1), block.flags(other.fullest).sum(axis=1)
    threads, warps = int(busy.sum()), int(np.count_nonzero(busy))
    divided = np.count_nonzero(busy * idle)
    is_scattered = warps >= 2 * -(-threads // WARP) and 2 * divided > warps
    return (threads, warps) if is_scattered and threads >= MIN_BUSY_LANES * warps else None


def _work_from(kernel: SimulatedKernel, site: CodeSite, start: Block) -> int:
    """Weigh the instructions of one side. Work that needs its warp cannot be moved, so has none."""
    ssa = site.analyses.ssa
    apart = set(part(site.block, ssa.blocks, ()).apart) - {site.block}
    region = reachable({start} & apart, lambda block: apart.intersection(block.successors))
    for instruction in (each for block in region for each in block.instructions):
        is_collective = instruction.opcode.name in COLLECTIVE
        if is_collective or callee_of(instruction) in site.analyses.synchronising:
            return 0
    return sum(len(b.instructions) * kernel.trace.weight(ssa.function, b) for b in region)
