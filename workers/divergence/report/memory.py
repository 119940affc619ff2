"""Finds the uncoalesced accesses and the bank conflicts of a kernel."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workers.divergence.analysis.transfer import Mode
from workers.divergence.analysis.values import DIVERGENT, Value
from workers.divergence.ptx.syntax import WARP, Register
from workers.divergence.report.chains import MAX_CHAIN
from workers.divergence.report.model import Access, ChainStep, KernelFinding, Trouble
from workers.divergence.report.remedies import CostedAccess, Remedies, padding_text
from workers.divergence.report.requests import (
    CACHE_LINE,
    SECTOR,
    MemoryOperand,
    RequestCollector,
    Requests,
    memory_operands,
)
from workers.divergence.report.simulated import (
    MIN_SHARE,
    TRANSACTION_COST,
    CodeSite,
    SimulatedKernel,
)
from workers.divergence.simulation.lanesets import Split

MIN_SLOWDOWN = 1.5
"""Of an access's mean transactions over the fewest. Misalignment alone stays below it."""
MILD_SLOWDOWN, MILD_SHARE = 2.5, 0.15
"""A 2-way bank conflict must waste this larger share of the kernel to be worth a warning."""
_FEW_FIELDS = 4
_SMALL_STRUCTURE = 2 * SECTOR
_VECTOR_BYTES = (16, 8)


class MemoryCheck:
    def __init__(self, kernel: SimulatedKernel) -> None:
        self._kernel = kernel
        collector = RequestCollector(kernel.trace)
        self._operands = [
            (site, operand, collector.requests(operand))
            for site in kernel.sites
            for operand in memory_operands(site.instruction)
        ]
        self._costed = _vectorised([CostedAccess(s, o, r) for s, o, r in self._operands if r])
        self._remedies = Remedies(kernel, self._costed)
        transactions = sum(each.weight * each.requests.mean_taken for each in self._costed)
        self.total_cost = sum(s.weight for s in kernel.sites) + TRANSACTION_COST * transactions
        """Of the whole kernel for one warp, in issue slots."""

    def accesses(self) -> list[Access]:
        return [self._described(*each) for each in self._operands]

    def findings(self) -> Iterator[KernelFinding]:
        groups: dict[object, list[tuple[CostedAccess, KernelFinding]]] = defaultdict(list)
        for access in self._costed:
            requests = access.requests
            judge = self._bank_conflict if requests.is_shared else self._uncoalesced
            if requests.slowdown >= MIN_SLOWDOWN and (finding := judge(access)):
                is_uncertain = any(test.split >= Split.BY_DATA for test in requests.tests)
                finding = replace(finding, minor=finding.minor or is_uncertain)
                change = (
                    self._remedies.padding_for(access) if requests.is_shared else requests.lane_step
                )
                groups[requests.array or access, change, finding.minor].append((access, finding))
        for group in groups.values():
            yield from self._led_by_costliest(group)
        for site, operand, counted in self._operands:
            if counted is None and operand.space in ("global", "generic", "shared"):
                yield from self._irregular(site, operand)

    def _led_by_costliest(
        self, group: list[tuple[CostedAccess, KernelFinding]]
    ) -> Iterator[KernelFinding]:
        """Weigh together the accesses that one change mends. All but one line become minor."""
        by_line: Counter[tuple[str, int]] = Counter()
        for _, finding in group:
            by_line[finding.file, finding.line] += round(finding.cost)
        (leader, _), *others = by_line.most_common()
        notes = tuple(
            ChainStep(*place, "the same change mends this line") for place, _ in sorted(others)
        )
        is_mild = all(
            access.requests.slowdown < MILD_SLOWDOWN and access.requests.is_shared
            for access, _ in group
        )
        is_cheap = by_line.total() < (MILD_SHARE if is_mild else MIN_SHARE) * self.total_cost
        for _, finding in group:
            if (finding.file, finding.line) == leader:
                yield replace(finding, minor=finding.minor or is_cheap, chain=notes[:MAX_CHAIN])
            else:
                yield replace(finding, minor=True)

    def _described(
        self, site: CodeSite, operand: MemoryOperand, requests: Requests | None
    ) -> Access:
        analyses, instruction = site.analyses, site.instruction
        address = analyses.assumed.operand(instruction, operand.address)
        proven = analyses.proven.operand(instruction, operand.address)
        stride = _stride(address, site)
        is_proven = analyses.mode is not Mode.PAPER and proven.factors == address.factors
        counts = requests.worst_counts if requests and not requests.strides else (None, None)
        is_known = stride is not None or counts[0] is not None
        return Access(
            *self._kernel.position(instruction),
            space=operand.space,
            operation=operand.operation,
            bytes=operand.size,
            stride=stride,
            assumed=is_known and not (is_proven and stride is not None),
            transactions=counts[0],
            fewest=counts[1],
        )

    def _bank_conflict(self, access: CostedAccess) -> KernelFinding:
        requests = access.requests
        taken, fewest = requests.worst_counts
        what = f"{taken / fewest:.3g}-way bank conflict in a shared {access.operand.operation}"
        message = f"{what}: {_spacing(requests)}{self._conditions(requests)}"
        padding = self._remedies.padding_for(access)
        return self._kernel.finding(
            access.site.instruction,
            Trouble.BANK_CONFLICT,
            message,
            padding_text(access, padding),
            cost=access.waste,
            minor=not padding,
        )

    def _uncoalesced(self, access: CostedAccess) -> KernelFinding | None:
        requests, operand = access.requests, access.operand
        taken, fewest = requests.worst_counts
        if taken < 2 * fewest or taken - fewest < 2:
            return None
        cost = f"{taken} sectors where {fewest} would do"
        if requests.strides:
            stride = self._name_stride(requests)
            detail = (
                f"lanes are a multiple of {stride} apart, and unless that is small, touch {cost}"
            )
        else:
            detail = f"{_spacing(requests)}, and touch {cost}"
        message = f"uncoalesced {operand.space} {operand.operation}: {detail}"
        is_sparse = len(np.unique(requests.worst_offsets)) < WARP // 2
        return self._kernel.finding(
            access.site.instruction,
            Trouble.UNCOALESCED,
            message + self._conditions(requests),
            self._remedies.for_uncoalesced(access),
            cost=access.waste,
            minor=is_sparse or self._is_layout_reasonable(access),
        )

    def _is_layout_reasonable(self, access: CostedAccess) -> bool:
        """Tell whether a strided access is one that a new layout would do little for.

        If the kernel uses most of each small structure, the cache serves the later fields. If it
        uses a few elements of each row, the row is either short or laid out for other kernels.
        """
        requests = access.requests
        stride = requests.lane_step
        alike = [
            other.requests
            for other in self._costed
            if other.operand.operation == access.operand.operation
            and other.requests.array is requests.array
            and other.requests.lane_step == stride
        ]
        if stride and stride < _SMALL_STRUCTURE:
            return _is_mostly_used(alike, stride)
        if requests.slowdown <= MILD_SLOWDOWN:
            return _is_mostly_used(alike, SECTOR)
        if stride and stride > CACHE_LINE:
            is_swept = any(each.is_swept for each in alike)
            return not is_swept and len(_fields(alike, stride)) <= _FEW_FIELDS
        return False

    def _name_stride(self, requests: Requests) -> str:
        positions = {unknown.parameter for unknown in requests.strides}
        position = positions.pop() if len(positions) == 1 else None
        return "a run-time value" if position is None else f"parameter {position + 1}"

    def _conditions(self, requests: Requests) -> str:
        conditions = []
        if tests := [test for test in requests.tests if test.split >= Split.AT_BOUND]:
            conditions.append(f"the lanes agree at {self._kernel.name_tests(tests)}")
        if self._kernel.shape is None and self._kernel.reads_y:
            conditions.append("blockDim.x is a multiple of 32")
        return f" (if {' and '.join(conditions)})" if conditions else ""

    def _irregular(self, site: CodeSite, operand: MemoryOperand) -> Iterator[KernelFinding]:
        instruction, analyses, trace = site.instruction, site.analyses, self._kernel.trace
        is_reached = any(visit.lanes.possible for visit in trace.visits.get(instruction, ()))
        if (
            not is_reached
            and site.analyses.ssa.function in trace.call_weights
            and not trace.cut_short
        ):
            return
        address = analyses.assumed.operand(instruction, operand.address)
        why = "its address was not tracked"
        if not address.is_affine:
            why = (
                "it has no known stride"
                if address is DIVERGENT
                else "its stride is set at run time"
            )
        base = operand.address.base
        node = analyses.assumed.node_of(instruction, base) if isinstance(base, Register) else None
        yield self._kernel.finding(
            instruction,
            Trouble.IRREGULAR,
            f"cannot judge this {operand.space} {operand.operation}: {why}",
            "measure it with a profiler, on a real input",
            chain=analyses.assumed_chains.behind(node)
            if node and node in analyses.assumed.causes
            else (),
            minor=True,
        )


def _fields(alike: list[Requests], stride: int) -> set[tuple[int, int]]:
    """Return the offset and size of each field that accesses use, in structures of some size."""
    return {
        (int(start), each.size)
        for each in alike
        for start in np.unique(each.offsets[each.active] % stride)
    }


def _is_mostly_used(alike: list[Requests], stride: int) -> bool:
    is_picked_at_run_time = any(0 < each.period < stride for each in alike)
    used = {start + byte for start, size in _fields(alike, stride) for byte in range(size)}
    return is_picked_at_run_time or 2 * len(used) > stride


def _stride(address: Value, site: CodeSite) -> int | None:
    """Return the bytes between lanes, along the first axis on which neighbouring lanes differ."""
    if address is DIVERGENT:
        return None
    axes = (axis for axis in range(3) if site.analyses.assumed.threads.varies(axis))
    return next((address.factors[axis] for axis in axes), 0)


def _spacing(requests: Requests) -> str:
    """Describe the worst request. With several rows in a warp, their distance may be what costs."""
    offsets = requests.worst_offsets
    lanes = "lanes" if len(offsets) == WARP else f"{len(offsets)} active lanes"
    steps = np.diff(offsets)
    breaks = np.flatnonzero(steps != steps[0])
    if not len(breaks):
        return f"{lanes} are {abs(steps[0])} bytes apart"
    row = breaks[0] + 1
    row_steps = np.unique(offsets[row:] - offsets[:-row])
    if len(row_steps) > 1:
        return f"{lanes} are unevenly spaced"
    return f"{lanes} are {steps[0]} bytes apart, in rows {row_steps[0]} bytes apart"


def _vectorised(accesses: list[CostedAccess]) -> list[CostedAccess]:
    """Widen the shared accesses that ptxas merges: those of a block that fill an aligned vector."""

    def key(access: CostedAccess, shift: int = 0) -> tuple[object, ...]:
        requests, operand = access.requests, access.operand
        offsets = requests.offsets[requests.active] + shift
        return access.site.block, requests.array, operand.operation, operand.size, offsets.tobytes()

    def widened(access: CostedAccess) -> CostedAccess:
        requests = access.requests
        for width in _VECTOR_BYTES:
            positions = np.unique(requests.offsets[requests.active] % width)
            if width <= requests.size or requests.period % width or len(positions) > 1:
                continue
            start = int(positions[0])
            if all(key(access, at - start) in present for at in range(0, width, requests.size)):
                vector = replace(requests, offsets=requests.offsets - start, size=width)
                return replace(access, requests=vector)
        return access

    mergeable = {
        each
        for each in accesses
        if each.requests.is_shared
        and each.site.instruction.opcode.name in ("ld", "st")
        and "volatile" not in each.site.instruction.opcode.modifiers
    }
    present = {key(each) for each in mergeable}
    return [widened(each) if each in mergeable else each for each in accesses]
