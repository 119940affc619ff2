"""Finds the uncoalesced accesses and the bank conflicts of a kernel."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from workers.divergence.analysis.transfer import Mode
from workers.divergence.analysis.values import DIVERGENT, Value
from workers.divergence.ptx.syntax import WARP, Register
from workers.divergence.report.chains import MAX_CHAIN
from workers.divergence.report.costs import CostedAccess, vectorised
from workers.divergence.report.layouts import MILD_SLOWDOWN, Layouts
from workers.divergence.report.merged_loads import address_choices
from workers.divergence.report.model import Access, ChainStep, KernelFinding, Trouble
from workers.divergence.report.remedies import Remedies, padding_text
from workers.divergence.report.requests import (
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
from workers.divergence.report.spacing import spacing
from workers.divergence.simulation.lanesets import Split

MIN_SLOWDOWN = 1.5
"""Of an access's mean transactions over the fewest. Misalignment alone stays below it."""
MILD_SHARE = 0.15
"""A 2-way bank conflict must waste this larger share of the kernel to be worth a warning."""
OUTER_SHARE = 0.5
"""The same outside the kernel's deepest loop, whose real trip count is mostly above the model's."""


class MemoryCheck:
    def __init__(self, kernel: SimulatedKernel) -> None:
        self._kernel = kernel
        collector = RequestCollector(kernel.trace)
        self._operands = [
            (site, operand, collector.requests(operand))
            for site in kernel.sites
            for operand in memory_operands(site.instruction)
        ]
        self._costed = vectorised([CostedAccess(s, o, r) for s, o, r in self._operands if r])
        self._remedies = Remedies(kernel, self._costed)
        self._layouts = Layouts(self._costed)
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
        share = MILD_SHARE if is_mild else MIN_SHARE
        if max(access.weight for access, _ in group) < max(each.weight for each in self._costed):
            share = OUTER_SHARE
        is_cheap = by_line.total() < share * self.total_cost
        for _, finding in group:
            if (finding.file, finding.line) == leader:
                chain = (*finding.chain, *notes[:MAX_CHAIN])
                yield replace(finding, minor=finding.minor or is_cheap, chain=chain)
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
        taken, fewest = access.requests.worst_counts
        what = f"{taken / fewest:.3g}-way bank conflict in a shared {access.operand.operation}"
        message = f"{what}: {spacing(access.requests, self._kernel.function)}"
        padding = self._remedies.padding_for(access)
        remedy = padding_text(access, padding)
        return self._finding(access, Trouble.BANK_CONFLICT, message, remedy, minor=not padding)

    def _uncoalesced(self, access: CostedAccess) -> KernelFinding | None:
        requests, operand = access.requests, access.operand
        taken, fewest = requests.worst_counts
        if taken < 2 * fewest or taken - fewest < 2:
            return None
        lanes = spacing(requests, self._kernel.function)
        proviso = "unless that is small, " if requests.strides else ""
        cost = f"{proviso}touch {taken} sectors where {fewest} would do"
        message = f"uncoalesced {operand.space} {operand.operation}: {lanes}, and {cost}"
        is_sparse = len(set(requests.worst_offsets.tolist())) < WARP // 2
        minor = is_sparse or self._layouts.is_reasonable(access)
        remedy = self._remedies.for_uncoalesced(access)
        return self._finding(access, Trouble.UNCOALESCED, message, remedy, minor)

    def _finding(
        self, access: CostedAccess, trouble: Trouble, message: str, remedy: str, minor: bool
    ) -> KernelFinding:
        kernel, at = self._kernel, access.site.instruction
        conditions = []
        if tests := [test for test in access.requests.tests if test.split >= Split.AT_BOUND]:
            conditions.append(f"the lanes agree at {kernel.name_tests(tests, at)}")
        if kernel.shape is None and kernel.reads_y:
            conditions.append("blockDim.x is a multiple of 32")
        if conditions:
            message += f" (if {' and '.join(conditions)})"
        if sides := address_choices(kernel, access.site):
            message += "; the compiler may have moved it here from the sides of a branch"
        return kernel.finding(
            at, trouble, message, remedy, chain=sides, cost=access.waste, minor=minor
        )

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


def _stride(address: Value, site: CodeSite) -> int | None:
    """Return the bytes between lanes, along the first axis on which neighbouring lanes differ."""
    if address is DIVERGENT:
        return None
    axes = (axis for axis in range(3) if site.analyses.assumed.threads.varies(axis))
    return next((address.factors[axis] for axis in axes), 0)
