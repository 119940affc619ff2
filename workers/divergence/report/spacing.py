"""Puts into words how the lanes of an access's worst request lie in memory."""

import numpy as np

from workers.divergence.ptx.syntax import WARP, Function
from workers.divergence.report.requests import LARGE_STRIDE, Requests

_POINTER_BYTES = 8


def spacing(requests: Requests, kernel: Function) -> str:
    """With several rows of lanes in a warp, give their distance too, which may be what costs."""
    offsets = requests.worst_offsets
    lanes = "lanes" if len(offsets) == WARP else f"{len(offsets)} active lanes"
    stride = _stride_name(requests, kernel)

    def distance(step: int) -> str:
        if not requests.strides or abs(step) < LARGE_STRIDE // 2:
            return f"{abs(step)} bytes"
        if step % LARGE_STRIDE:
            return f"a distance that depends on {stride}"
        return f"a multiple of {stride}"

    steps = np.diff(offsets)
    breaks = np.flatnonzero(steps != steps[0])
    if not len(breaks):
        return f"{lanes} are {distance(steps[0])} apart"
    row = breaks[0] + 1
    row_step, *others = set((offsets[row:] - offsets[:-row]).tolist())
    if others and requests.strides:
        return f"{lanes} are spaced by an amount that depends on {stride}"
    if others:
        return f"{lanes} are unevenly spaced"
    if steps[0] == 0:
        return f"{lanes} go in groups of {row} that are {distance(row_step)} apart"
    if row_step == 0:
        return f"{lanes} are {distance(steps[0])} apart, and repeat after {row}"
    return f"{lanes} are {distance(steps[0])} apart, in rows {distance(row_step)} apart"


def _stride_name(requests: Requests, kernel: Function) -> str:
    positions = {unknown.parameter for unknown in requests.strides}
    position = positions.pop() if len(positions) == 1 else None
    if position is None:
        return "a run-time value"
    is_structure = kernel.parameters[position].size > _POINTER_BYTES
    return f"{'a field of ' if is_structure else ''}kernel parameter {position + 1}"
