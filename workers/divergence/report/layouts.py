"""Tells the strided accesses for which a new layout of the data would do little.

If a kernel uses most of each small structure, the cache serves the later fields. If it uses a few
elements of each row, the row is either short or laid out for other kernels.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from workers.divergence.report.costs import CostedAccess
from workers.divergence.report.requests import CACHE_LINE, SECTOR, Requests

MILD_SLOWDOWN = 2.5
"""Above that of half-used sectors, or of a 2-way bank conflict."""
_FEW_FIELDS = 4
_SMALL_STRUCTURE = 2 * SECTOR


class Layouts:
    def __init__(self, accesses: Iterable[CostedAccess]) -> None:
        self._accesses = accesses

    def is_reasonable(self, access: CostedAccess) -> bool:
        alike, stride = self._alike[_pattern(access)], access.requests.lane_step
        if stride and stride < _SMALL_STRUCTURE:
            return _is_mostly_used(alike, stride)
        if access.requests.slowdown <= MILD_SLOWDOWN:
            return _is_mostly_used(alike, SECTOR)
        if stride and stride > CACHE_LINE:
            is_swept = any(each.is_swept for each in alike)
            return not is_swept and len(_fields(alike, stride)) <= _FEW_FIELDS
        return False

    @cached_property
    def _alike(self) -> dict[object, list[Requests]]:
        groups: dict[object, list[Requests]] = defaultdict(list)
        for access in self._accesses:
            if not access.requests.is_shared:
                groups[_pattern(access)].append(access.requests)
        return groups


def _pattern(access: CostedAccess) -> object:
    return access.operand.operation, access.requests.array, access.requests.lane_step


def _fields(alike: list[Requests], stride: int) -> set[tuple[int, int]]:
    """Return the offset and size of each field that accesses use, in structures of some size."""
    return {
        (start, each.size)
        for each in alike
        for start in set((each.offsets[each.active] % stride).tolist())
    }


def _is_mostly_used(alike: list[Requests], stride: int) -> bool:
    is_picked_at_run_time = any(0 < each.period < stride for each in alike)
    used = {start + byte for start, size in _fields(alike, stride) for byte in range(size)}
    return is_picked_at_run_time or 2 * len(used) > stride
