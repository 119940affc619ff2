"""An access as ptxas will issue it, and the issue slots that it wastes."""

from dataclasses import dataclass, replace

from workers.divergence.report.requests import MemoryOperand, Requests
from workers.divergence.report.simulated import TRANSACTION_COST, CodeSite

_VECTOR_BYTES = (16, 8)


@dataclass(frozen=True, eq=False)
class CostedAccess:
    site: CodeSite
    operand: MemoryOperand
    requests: Requests
    """As ptxas will issue them, which may be for several instructions at once."""

    @property
    def weight(self) -> float:
        return self.site.weight * self.operand.size / self.requests.size

    @property
    def waste(self) -> float:
        return TRANSACTION_COST * self.weight * self.requests.mean_excess


def vectorised(accesses: list[CostedAccess]) -> list[CostedAccess]:
    """Widen the shared accesses that ptxas merges: those of a block that fill an aligned vector."""
    addresses = {
        each: each.requests.offsets[each.requests.active]
        for each in accesses
        if each.requests.is_shared
        and each.site.instruction.opcode.name in ("ld", "st")
        and "volatile" not in each.site.instruction.opcode.modifiers
    }

    def key(access: CostedAccess, shift: int = 0) -> tuple[object, ...]:
        operand, shifted = access.operand, (addresses[access] + shift).tobytes()
        return access.site.block, access.requests.array, operand.operation, operand.size, shifted

    def widened(access: CostedAccess) -> CostedAccess:
        requests = access.requests
        for width in _VECTOR_BYTES:
            if width <= requests.size or requests.period % width:
                continue
            start, *others = set((addresses[access] % width).tolist())
            parts = range(-start, width - start, requests.size)
            if not others and all(key(access, shift) in present for shift in parts):
                vector = replace(requests, offsets=requests.offsets - start, size=width)
                return replace(access, requests=vector)
        return access

    present = {key(each) for each in addresses}
    return [widened(each) if each in addresses else each for each in accesses]
