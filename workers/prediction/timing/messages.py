"""Sets the cost of each message event, and runs the simulator in replay.c."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import numpy as np

from workers.prediction.symbolic.evaluate import Array
from workers.prediction.timing.events import Kind
from workers.prediction.timing.layout import layout_of
from workers.prediction.timing.platform import INSTANT, Platform
from workers.prediction.timing.topology import NO_LINK, Topology
from workers.process.native import SHARED_LIBRARY, compiled


def has_unknown_target(events: Array, ranks: int) -> Array:
    """Select the sends whose target rank is not known."""
    return np.asarray(
        (events["kind"] == Kind.SEND) & ((events["peer"] < 0) | (events["peer"] >= ranks))
    )


def price_messages(events: Array, platform: Platform, ranks: int) -> Array:
    """Set the costs of the sends, and return the table of their routes."""
    layout, untargeted = layout_of(platform, ranks), has_unknown_target(events, ranks)
    where = np.flatnonzero(events["kind"] == Kind.SEND)
    source, target, scale = (events[name][where] for name in ("rank", "peer", "scale"))
    sizes, which = np.unique(events["bytes"][where].astype(float), return_inverse=True)
    near = {name: curve.at(sizes)[which] for name, curve in platform.messages.items()}
    distance, is_own = layout.distance(source, target), source == target
    pairs, pair = np.unique(source.astype(int) * ranks + target % ranks, return_inverse=True)
    routes = _routes(pairs // ranks, pairs % ranks, platform.topology, layout.group)

    def on_its_way(name: str) -> Array:
        if platform.topology:  # each link adds its latency, and none is slower than the first
            nearest = _routes(np.array([0]), np.array([1]), platform.topology, 1)[0, 0]
            latency = np.maximum(near[name] - near["gap"], 0)
            return np.asarray(near[name] + latency * (routes[pair, 0] / nearest - 1))
        far = platform.scaled(platform.networks[-1].curves[f"far {name}"], sizes, name)[which]
        return np.asarray(near[name] + distance * (far - near[name]))

    crowding = layout.near_use + distance * (layout.far_use - layout.near_use)
    one_way = np.where(is_own, near["to itself"], on_its_way("pair"))
    costs = {
        "seconds": scale * one_way,
        "gap": scale * np.minimum(on_its_way("gap"), one_way),
        "late": scale * one_way * near["late"] / np.maximum(near["pair"], INSTANT),
        "early": np.where(sizes[which] <= platform.eager, scale * near["early"], -1),
        "against": np.clip(
            (near["both ways"] - near["pair"]) / np.maximum(near["gap"], INSTANT), 0, 1
        ),
        "shared": crowding * (not platform.topology),
        "route": pair * routes.shape[1],
    }
    for name, values in costs.items():
        events[name][where] = values
    for name, curve in (("seconds", "pair"), ("late", "probe")):
        events[name][events["kind"] == Kind.PROBE] = platform.messages[curve].seconds[0]
    events["kind"][untargeted] = Kind.WORK
    return routes


def _routes(source: Array, target: Array, topology: Topology | None, group: int) -> Array:
    """Lay routes out for links.h. With no topology, each rank has a link out and a link in."""

    def links(start: Array, end: Array) -> Array:
        if not topology:
            return np.column_stack([2 * start, 2 * end + 1])
        found = topology.routes(start, end)
        return np.take_along_axis(found, np.argsort(found == NO_LINK, kind="stable"), axis=1)

    there, back = links(source, target), links(target, source)
    trunks = NO_LINK - 1 - source // group
    both = np.stack([there, back], axis=2).reshape(len(source), 2 * there.shape[1])
    table = np.column_stack([trunks, both])
    numbered = np.unique(table, return_inverse=True)[1].reshape(table.shape)
    return np.column_stack([(there != NO_LINK).sum(axis=1), numbered]).astype(np.int32)


def play(
    events: Array, routes: Array | None, ranks: int, instances: int, home: Path
) -> tuple[Array, int]:
    """Simulate. Return each rank's end time, and an unmatched event's number from 1, or 0."""
    clocks = np.zeros(ranks)
    table = np.zeros(2, np.int32) if routes is None else np.ascontiguousarray(routes)
    sizes = len(events), ranks, instances, int(table.max(initial=0)) + 1
    stuck = _player(home)(events.ctypes.data, table.ctypes.data, *sizes, clocks.ctypes.data)
    if stuck < 0:
        raise MemoryError
    return clocks, stuck


@functools.cache
def _player(home: Path) -> Any:
    source = Path(__file__).with_name("replay.c")
    function = ctypes.CDLL(str(compiled(source, home, (*SHARED_LIBRARY, "-lm")))).replay
    function.restype = ctypes.c_int64
    function.argtypes = [*[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 4, ctypes.c_void_p]
    return function
