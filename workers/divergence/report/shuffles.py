"""Finds the shuffles, votes and warp barriers whose mask does not match the lanes that arrive.

By the PTX manual, a lane must be in its own mask, and every lane in the mask that has not exited
must execute the same operation, though not at the same instruction. A shuffle that reads from an
exited lane gets an undefined value.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from workers.divergence.analysis.transfer import FULL_MASK
from workers.divergence.ptx import opcodes
from workers.divergence.ptx.syntax import WARP, Instruction, Opcode
from workers.divergence.report.model import KernelFinding, Trouble
from workers.divergence.report.simulated import SimulatedKernel
from workers.divergence.simulation.block import Symbolic
from workers.divergence.simulation.lanesets import LaneSet, Split, UnknownTest, tests_between
from workers.divergence.simulation.polynomials import Lanes, Polynomial
from workers.divergence.simulation.trace import Visit

_NAMES = {"shfl": "shuffle", "bar": "warp barrier", "redux": "warp reduction", "elect": "election"}
_LANES = np.arange(WARP)
_BITS = 1 << _LANES
_BALLOT = "take the mask from __ballot_sync before the branch, or let all lanes execute it"


def check_masks(kernel: SimulatedKernel) -> Iterator[KernelFinding]:
    visits = kernel.trace.visits
    masked = [site.instruction for site in kernel.sites if _has_mask(site.instruction)]
    arrivals: dict[Opcode, dict[LaneSet, None]] = defaultdict(dict)
    for instruction in masked:
        arrivals[instruction.opcode] |= {visit.lanes: None for visit in visits.get(instruction, ())}
    said: set[tuple[str, frozenset[UnknownTest], int]] = set()
    for instruction in masked:
        for visit in visits.get(instruction, ()):
            masks = _known(visit.operands[-1])
            if masks is None or not visit.lanes.possible:
                continue
            execution = _Execution(kernel, instruction, visit, masks, arrivals[instruction.opcode])
            if finding := execution.unnamed() or execution.absent() or execution.possibly_absent():
                # Later instructions that the same lanes execute have the same cause.
                cause = (finding.remedy, visit.lanes.tests, visit.lanes.possible)
                yield replace(finding, minor=finding.minor or cause in said)
                said.add(cause)
                break


def _has_mask(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    is_warp_barrier = opcode.name == "bar" and "warp" in opcode.modifiers
    return is_warp_barrier or (opcode.name in opcodes.MASKED and "sync" in opcode.modifiers)


def _known(value: Symbolic) -> Lanes | None:
    return value.constant if isinstance(value, Polynomial) and not value.terms else None


class _Execution:
    """One execution of an instruction whose mask is known."""

    def __init__(
        self,
        kernel: SimulatedKernel,
        instruction: Instruction,
        visit: Visit,
        masks: Lanes,
        alike: Iterable[LaneSet],
    ) -> None:
        """`alike` has the sets of threads that execute the same operation, anywhere."""
        block, sets = kernel.trace.block, kernel.trace.block.sets
        self._kernel = kernel
        self._instruction = instruction
        self._lanes = visit.lanes
        self._exited = visit.exited.possible
        self._active = block.flags(visit.lanes.fullest)
        self._masks = np.where(self._active, masks % 2**WARP, 0)
        self._read = _sources(instruction, visit, self._active)
        self._tests = [test for test in visit.lanes.tests if test.split >= Split.AT_BOUND]
        # Without the block's shape, only its first warp is sure to exist.
        self._exists = block.flags(block.everyone.possible if kernel.shape else FULL_MASK)
        others = sets.difference(sets.difference(block.everyone, visit.lanes), visit.exited)
        for partners in alike if others.possible else ():
            if not sets.intersection(partners, visit.lanes).possible:
                others = sets.difference(others, partners)
        self._elsewhere = others
        """The live threads that neither come here nor meet these from another instruction."""

    def unnamed(self) -> KernelFinding | None:
        """Look for lanes that execute the instruction, and are not in their own mask."""
        masks = self._masks
        unnamed = self._active & self._exists & (masks & _BITS == 0)
        # A mask of the first few lanes may be meant for a block of as few threads.
        may_fit_block = self._kernel.shape is None and not (masks & (masks + 1)).any()
        if not unnamed.any() or self._tests or may_fit_block:
            return None
        return self._finding(f"leaves out {_lanes_text(unnamed)}, which execute it", self._remedy())

    def absent(self) -> KernelFinding | None:
        """Look for lanes that the mask names, and that are sure not to come."""
        block = self._kernel.trace.block
        named = np.bitwise_or.reduce(self._masks, axis=1, keepdims=True) & _BITS != 0
        absent = named & self._exists & ~block.flags(self._lanes.possible)
        if (alive := absent & block.flags(self._elsewhere.possible)).any():
            return self._finding(f"names {_lanes_text(alive)}, which do not arrive", self._remedy())
        if (read := absent & self._read & block.flags(self._exited)).any():
            problem = f"names {_lanes_text(read)}, which have exited, and it reads from them"
            return self._finding(problem, "keep those lanes alive, with a neutral value")
        return None

    def possibly_absent(self) -> KernelFinding | None:
        """Look for a full mask behind a test that may divide the warp."""
        if not self._tests or (self._masks[self._active] != FULL_MASK).any():
            return None
        between = tests_between(self._lanes, self._elsewhere) & self._elsewhere.tests
        dividing = [test for test in self._tests if test in between]
        if not dividing and self._instruction.opcode.name != "shfl":
            return None
        fate = "do not arrive" if dividing else "have exited, and cannot be read from,"
        tests = self._kernel.name_tests(dividing or self._tests, self._instruction)
        problem = f"names all lanes, but some {fate} if they disagree at {tests}"
        is_uncertain = all(test.split is Split.UNTRACKED for test in dividing)
        return self._finding(problem, _BALLOT, minor=is_uncertain)

    def _remedy(self) -> str:
        if (self._read & ~self._active).any():
            return "move it out of the branch, since it reads from lanes that are not there"
        first, *others = np.unique(self._active[self._active.any(axis=1)], axis=0)
        if others:
            return _BALLOT
        return f"name the lanes that arrive, with the mask {int(first @ _BITS):#010x}"

    def _finding(self, problem: str, remedy: str, minor: bool = False) -> KernelFinding:
        name = self._instruction.opcode.name
        message = f"the mask of this {_NAMES.get(name, name)} {problem}"
        trouble = Trouble.SHUFFLE_MASK
        return self._kernel.finding(self._instruction, trouble, message, remedy, minor=minor)


def _sources(shuffle: Instruction, visit: Visit, active: Lanes) -> Lanes:
    """Flag the lanes that a shuffle is known to read from."""
    read = np.zeros_like(active)
    if shuffle.opcode.name != "shfl":
        return read
    operand, control = _known(visit.operands[2]), _known(visit.operands[3])
    if operand is None or control is None:
        return read
    operand, segment = operand % WARP, control >> 8 & 31
    limit = (_LANES & segment) | (control & 31 & ~segment)
    by_mode = {
        "up": _LANES - operand,
        "down": _LANES + operand,
        "bfly": _LANES ^ operand,
        "idx": (_LANES & segment) | (operand & ~segment),
    }
    for mode in by_mode.keys() & shuffle.opcode.modifiers:
        source = np.broadcast_to(by_mode[mode], active.shape)
        reads = active & (source >= limit if mode == "up" else source <= limit)
        read[np.nonzero(reads)[0], source[reads]] = True
    return read


def _lanes_text(flags: Lanes) -> str:
    """Describe the flagged lanes of the first warp that has any."""
    lanes = np.flatnonzero(flags[flags.any(axis=1)][0])
    if len(lanes) > 2 and lanes[-1] - lanes[0] == len(lanes) - 1:
        return f"lanes {lanes[0]} to {lanes[-1]}"
    return f"the lanes {int(np.sum(1 << lanes)):#010x}"
