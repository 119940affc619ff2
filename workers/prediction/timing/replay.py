"""Plays a skeleton's messages through, to learn who waits for whom and who sends to whom."""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workers.prediction.counts import overall, weighed
from workers.prediction.skeleton import Call, Node, Pattern, walk
from workers.prediction.symbolic.evaluate import Array, EndlessError, Point
from workers.prediction.symbolic.terms import ONE, ZERO, Term
from workers.prediction.timing.events import Events, Kind
from workers.prediction.timing.platform import REPEATED, SEND, Platform
from workers.process.native import SHARED_LIBRARY, compiled


@dataclass(frozen=True)
class Replayed:
    seconds: float
    """Until the last rank ends."""
    unanswered: Call | None
    """One call that nothing answered, so that its wait is missing."""


def replay(
    nodes: Sequence[Node],
    point: Point,
    platform: Platform,
    seconds: Callable[[Node], Term],
    home: Path,
) -> Replayed:
    """`seconds` gives the cost of a piece of work."""
    spelled = Events(nodes, point, seconds)
    events, meetings = spelled.events, _number_meetings(spelled.events)
    _price_collectives(spelled, platform)
    _price_messages(spelled, platform, point.ranks)
    clocks, stuck = _play(events, point.ranks, meetings, home)
    unanswered = list(spelled.calls)[events["node"][stuck - 1]] if stuck else None
    missed = _missed(spelled, nodes, point, platform, seconds) if spelled.is_sample else 0
    return Replayed(max(float(clocks.max()) + missed, 0), unanswered)


def _missed(
    spelled: Events,
    nodes: Sequence[Node],
    point: Point,
    platform: Platform,
    seconds: Callable[[Node], Term],
) -> float:
    """A sample has too many or too few of what happens only now and then. This makes up for it."""
    events = spelled.events
    work, calls = events[events["kind"] == Kind.WORK], events[events["node"] >= 0]
    missed = (
        point.by_rank(weighed(nodes, seconds)).sum()
        - (work["seconds"] * work["weight"].astype(float)).sum()
    )
    sampled = np.bincount(calls["node"], calls["weight"], len(spelled.calls))
    for call, around in walk(nodes):
        if isinstance(call, Call) and call.pattern in (Pattern.SEND, Pattern.COLLECTIVE):
            count, size = (
                point.by_rank(overall(call.when * each * 1.0, around)).sum()
                for each in (ONE, call.bytes)
            )
            name = SEND if call.pattern is Pattern.SEND else call.operation
            ranks = (
                point.ranks if name == SEND else int(point.by_rank(call.communicator.size).max())
            )
            cost = platform.operation(name, ranks, np.array([size / max(count, 1)]))[0]
            missed += cost * (
                count - (sampled[spelled.calls[call]] if call in spelled.calls else 0)
            )
    return float(missed / point.ranks)


def deliveries(nodes: Sequence[Node], point: Point, home: Path) -> dict[Hashable, dict[int, Call]]:
    """For each receiving call, by rank, the call that sends to it, if that is always the same."""
    try:
        spelled = Events(nodes, point, lambda _: ZERO)
    except EndlessError:
        return {}
    events, calls = spelled.events, list(spelled.calls)
    events["kind"][_is_astray(events, point.ranks)] = Kind.WORK
    _play(events, point.ranks, _number_meetings(events), home)
    asking = events[np.isin(events["kind"], [Kind.RECEIVE, Kind.PROBE, Kind.COLLECTIVE])]
    senders = np.where(asking["sender"] < 0, -1, events["node"][asking["sender"]])
    found: dict[Hashable, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for node, rank, sender in np.unique(
        [asking["node"], asking["rank"], senders], axis=1
    ).T.tolist():
        found[calls[node].key][rank].add(sender)
    return {
        key: {rank: calls[min(each)] for rank, each in by_rank.items()}
        for key, by_rank in found.items()
        if all(len(each) == 1 and -1 not in each for each in by_rank.values())
    }


def _is_astray(events: Array, ranks: int) -> Array:
    """Sends whose target is not known."""
    return np.asarray(
        (events["kind"] == Kind.SEND) & ((events["peer"] < 0) | (events["peer"] >= ranks))
    )


def _number_meetings(events: Array) -> int:
    """A rank's nth collective call on a communicator meets the nth of the others."""
    where = np.flatnonzero(events["kind"] == Kind.COLLECTIVE)
    ranks, contexts, colors = (
        events[name][where].astype(int) for name in ("rank", "context", "tag")
    )
    lanes = contexts << 32 | ranks
    order = np.argsort(lanes, kind="stable")
    turns = np.empty(len(where), int)
    turns[order] = np.arange(len(where)) - np.searchsorted(lanes[order], lanes[order])
    groups = np.unique(contexts << 32 | colors & 0xFFFF_FFFF, return_inverse=True)[1]
    distinct, events["peer"][where] = np.unique(groups << 32 | turns, return_inverse=True)
    return len(distinct)


def _price_collectives(spelled: Events, platform: Platform) -> None:
    events = spelled.events
    where = np.flatnonzero(events["kind"] == Kind.COLLECTIVE)
    _, firsts, meetings = np.unique(events["peer"][where], return_index=True, return_inverse=True)
    mean, first = (
        np.bincount(meetings, spelled.bytes[where]) / np.bincount(meetings),
        events[where][firsts],
    )
    names = np.array([call.operation for call in spelled.calls], str)[first["node"]]
    sizes, costs = np.abs(first["ranks"]), np.zeros(len(firsts))
    roots = np.bincount(meetings, (events["rank"][where] + 1) * (events["ranks"][where] < 0))
    # Meetings are in order of communicator, and then of time.
    keys = (names, roots, first["context"], first["tag"])
    is_again = np.append(False, np.all([each[1:] == each[:-1] for each in keys], axis=0))[
        : len(names)
    ]
    is_opening = (first["context"] == 0) & np.isin(names, ["Bcast", "Reduce", "Allreduce"])
    names = np.where(is_again & np.isin(names, REPEATED), np.char.add("repeated ", names), names)
    for name, ranks in set(zip(names.tolist(), sizes.tolist(), strict=True)):
        these = (names == name) & (sizes == ranks)
        if name in ("Comm_split", "Cart_sub"):
            costs[these] = platform.splitting(ranks, round(mean[these].max()))
        else:
            costs[these] = platform.collective(name, ranks, mean[these])
    for meeting in np.flatnonzero(is_opening)[:1]:
        costs[meeting] += platform.first_use(int(sizes[meeting]))
    events["seconds"][where] = costs[meetings]


def _price_messages(spelled: Events, platform: Platform, ranks: int) -> None:
    events = spelled.events
    where = np.flatnonzero(events["kind"] == Kind.SEND)
    astray = _is_astray(events, ranks)
    apart = np.abs(events["peer"][where] - events["rank"][where])
    apart = np.where(astray[where], 1, np.minimum(apart, ranks - apart))
    sorts, sort = np.unique(spelled.bytes[where] + 1j * apart, return_inverse=True)
    size, distance = sorts.real, sorts.imag
    near = {name: curve.at(size) for name, curve in platform.messages.items()}
    one_way = platform.between("pair", ranks, distance, size)
    gap = np.minimum(near["gap"], one_way)
    costs = {
        "seconds": one_way,
        "late": near["late"] * one_way / near["pair"],
        "early": np.where(size <= platform.eager, near["early"], -1),
        "gap": gap,
        "latency": one_way - gap,
        "shared": np.maximum(platform.between("exchange", ranks, distance, size) - one_way + gap, 0)
        / ranks,
    }
    for name, values in costs.items():
        events[name][where] = np.where(distance > 0, values, 0)[sort]
    is_synchronous = np.array(["ssend" in call.name.lower() for call in spelled.calls], bool)
    events["early"][where[is_synchronous[events["node"][where]]]] = -1
    events["kind"][astray] = Kind.WORK


def _play(events: Array, ranks: int, meetings: int, home: Path) -> tuple[Array, int]:
    source = Path(__file__).with_suffix(".c")
    function = ctypes.CDLL(str(compiled(source, home, (*SHARED_LIBRARY, "-lm")))).replay
    function.restype = ctypes.c_int64
    function.argtypes = [ctypes.c_void_p, *[ctypes.c_int64] * 3, ctypes.c_void_p]
    clocks = np.zeros(ranks)
    if (
        stuck := function(events.ctypes.data, len(events), ranks, meetings, clocks.ctypes.data)
    ) < 0:
        raise MemoryError
    return clocks, stuck
