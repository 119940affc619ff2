"""Proposes changes to costly accesses, and checks each by counting the changed requests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workers.demangle import demangled
from workers.divergence.ptx.syntax import bits_of
from workers.divergence.report.costs import CostedAccess
from workers.divergence.report.requests import BANKS, SECTOR, WORD, Requests
from workers.divergence.report.simulated import SimulatedKernel
from workers.divergence.simulation.polynomials import Unknown

_PADS = (1, 2, 4, 8, 16)
"""In units of the array's widest access."""
_MIN_ROW_BYTES = 32
_ALL_BANKS = BANKS * WORD


@dataclass(frozen=True)
class Padding:
    row_bytes: int
    extra_bytes: int

    @property
    def is_frugal(self) -> bool:
        """A long row may grow by half, which two rows in one warp need. A short one, a quarter."""
        return self.extra_bytes * (2 if self.row_bytes >= _ALL_BANKS else 4) <= self.row_bytes

    def applied_to(self, requests: Requests) -> Requests:
        return requests.at(requests.offsets + requests.offsets // self.row_bytes * self.extra_bytes)


class Remedies:
    def __init__(self, kernel: SimulatedKernel, accesses: Sequence[CostedAccess]) -> None:
        self._kernel = kernel
        self._accesses = accesses
        self._gains: dict[tuple[Unknown | None, Padding], float] = {}
        self._chosen: dict[CostedAccess, Padding | None] = {}
        self._swapped: dict[CostedAccess, Requests | None] = {}

    def padding_for(self, access: CostedAccess) -> Padding | None:
        """Find what halves a bank conflict, and saves most over all of the array's accesses."""
        if access not in self._chosen:
            requests = access.requests
            helpful = [
                padding
                for padding in self._paddings(requests)
                if padding.applied_to(requests).mean_excess <= requests.mean_excess / 2
                and self._gain(requests.array, padding) > 0
            ]
            best = max(helpful, key=lambda each: self._gain(requests.array, each), default=None)
            self._chosen[access] = best
        return self._chosen[access]

    def _paddings(self, requests: Requests) -> list[Padding]:
        """List those to try, the most natural first. A row is as long as a step between lanes."""
        widest = max(WORD, *(each.operand.size for each in self._sharing(requests.array)))
        widest = max(widest, requests.size)
        offsets = np.unique(requests.worst_offsets)
        # Each run of evenly spaced lanes lies in one row, or each lane in a row of its own.
        gaps = np.diff(offsets)
        starts = offsets[np.r_[True, gaps != gaps.min()]]
        steps = set(np.diff(starts if len(starts) > 1 else offsets).tolist()) | {int(gaps.min())}
        rows = sorted(step for step in steps if step >= _MIN_ROW_BYTES and step % widest == 0)
        paddings = [Padding(row, widest * pad) for pad in _PADS for row in (*rows[:3], _ALL_BANKS)]
        return [each for each in paddings if each.is_frugal]

    def _sharing(self, array: Unknown | None) -> list[CostedAccess]:
        return [a for a in self._accesses if a.requests.is_shared and a.requests.array is array]

    def _gain(self, array: Unknown | None, padding: Padding) -> float:
        if (array, padding) not in self._gains:
            self._gains[array, padding] = sum(
                access.weight * (access.requests.mean_taken - _padded_cost(access, padding))
                for access in self._sharing(array)
            )
        return self._gains[array, padding]

    def for_uncoalesced(self, access: CostedAccess) -> str:
        """Name a swap of the thread indices if that mends the access, or else a new layout."""
        taken, fewest = access.requests.worst_counts
        swapped = self._after_swap(access) if self._kernel.reads_y else None
        if swapped and 2 * swapped.worst_counts[0] <= taken:
            result = _sectors(swapped.worst_counts[0])
            if not self._kernel.shape:
                result += ", if the index that is now threadIdx.y can span 32 lanes"
            if self._does_swap_pay():
                return f"swap the roles of threadIdx.x and threadIdx.y in the kernel: {result}"
            if swapped.worst_counts[1] >= fewest:
                swap = "swap threadIdx.x and threadIdx.y for this access alone"
                return f"pass the data through a tile in shared memory, and {swap}: {result}"
        layout = "store the data transposed, or as a structure of arrays"
        result = _sectors(_in_lane_order(access.requests))
        return f"{layout}, so that consecutive lanes use consecutive elements: {result}"

    def _does_swap_pay(self) -> bool:
        """Tell whether a swap in the whole kernel costs its other global accesses little."""
        gains = [
            access.weight * (access.requests.mean_taken - swapped.mean_taken)
            for access in self._accesses
            if not access.requests.is_shared and (swapped := self._after_swap(access))
        ]
        return sum(gains) >= 0.75 * sum(gain for gain in gains if gain > 0)

    def _after_swap(self, access: CostedAccess) -> Requests | None:
        if access not in self._swapped:
            self._swapped[access] = self._kernel.swapped.requests(access.operand)
        return self._swapped[access]


def padding_text(access: CostedAccess, padding: Padding | None) -> str:
    consecutive = "let consecutive lanes use consecutive elements"
    if padding is None:
        return f"{consecutive}, since no padding helps"
    element = min(bits_of(access.site.instruction.opcode.type) // 8 or WORD, padding.extra_bytes)
    row, extra = padding.row_bytes // element, padding.extra_bytes // element
    taken, fewest = padding.applied_to(access.requests).worst_counts
    left = "no conflict" if taken == fewest else f"a {taken / fewest:.3g}-way conflict at worst"
    index = f"i + i / {row}" + (f" * {extra}" if extra > 1 else "")
    # PTX does not show the declared rows, which need not be as long as the step between lanes.
    change = f"pad {_name(access.requests.array)} so that each {row} elements take {row + extra}"
    text = f"{change} (element i moves to {index}), which leaves {left}"
    is_by_column = padding.row_bytes in np.abs(np.diff(access.requests.worst_offsets))
    return text if is_by_column else f"{text}; or {consecutive}"


def _padded_cost(access: CostedAccess, padding: Padding) -> float:
    """Count an access's wavefronts. Padding that misaligns a merged vector splits it again."""
    padded = padding.applied_to(access.requests)
    if padding.extra_bytes % padded.size == 0 and padding.row_bytes % padded.size == 0:
        return padded.mean_taken
    return padded.size / access.operand.size * padded.resized(access.operand.size).mean_taken


def _in_lane_order(requests: Requests) -> int:
    """Count the worst request's sectors in that layout. An idle lane's element leaves a gap."""
    if len(np.unique(requests.worst_offsets)) < len(requests.worst_offsets):
        return requests.worst_counts[1]  # lanes share elements
    lanes = np.flatnonzero(requests.active[requests.worst])
    return len(np.unique((lanes - lanes[0]) * requests.size // SECTOR))


def _sectors(count: int) -> str:
    return "1 sector" if count == 1 else f"{count} sectors"


def _name(array: Unknown | None) -> str:
    if array is None or array.variable is None:
        return "the array"
    return f"`{demangled(array.variable.name).rpartition('::')[2]}`"
