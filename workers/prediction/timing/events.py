"""Unrolls a skeleton into each rank's list of events, for the simulator in replay.c.

A run with too many is shortened. A long loop's first iterations bring it to its steady state, a
sample is taken from the rest, and a jump of the clock stands for those left out.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import groupby

import numpy as np

from workers.prediction.counts import weighted_sum
from workers.prediction.skeleton import Call, Node, Pattern, Repeat, communicates, walk
from workers.prediction.symbolic.algebra import minimum
from workers.prediction.symbolic.evaluate import Array, EndlessError, Point, Rows, spread
from workers.prediction.symbolic.terms import ONE, ZERO, Term, constant
from workers.prediction.timing.sampling import MAX_EXAMINED, branches_of, sample

_NUMBERS = "kind node rank tag context peer ranks position root route sender"
_COSTS = "bytes seconds late early gap against shared scale weight critical"
EVENT = np.dtype(
    [(name, np.int64) for name in ("request", "request_bytes", "iteration")]
    + [(name, np.int32) for name in _NUMBERS.split()]
    + [(name, np.float32) for name in _COSTS.split()],
    align=True,
)
"""As replay.c declares it."""
TARGET_EVENTS, MAX_EVENTS = 1 << 19, 1 << 22
"""Numbers of events."""
_KEPT = (512, 128, 32, 8, 4)
_MAX_DEPTH = 32
_EVENTS_IN_COLLECTIVE = 8


class Kind(IntEnum):
    WORK = 0
    SEND = 1
    RECEIVE = 2
    PROBE = 3
    WAIT = 4
    COLLECTIVE = 5
    MARK = 6
    JUMP = 7


@dataclass(frozen=True)
class Sampling:
    """The loops down to this depth keep so many of their iterations."""

    depth: int = 0
    kept: int = 0


Costs = Mapping[Node, float]
"""The seconds of one execution of each piece of work."""
Batch = tuple[Array, Array]
"""The row of each event, and the events."""


class Events:
    """Each of the `groups` of work gets its own events, whose `node` counts down from -1."""

    def __init__(self, nodes: Sequence[Node], point: Point, groups: Sequence[Costs]) -> None:
        self.calls: dict[Call, int] = {}
        """The number by which events name each."""
        self.is_sample = False
        self._point, self._groups = point, groups
        self._cut = self._choose_cut(nodes)
        _, self.events = self._sequence(nodes, point.everyone, 0)

    def _choose_cut(self, nodes: Sequence[Node]) -> Sampling:
        """Sample outer loops first, since their iterations are more often independent."""
        cuts = [Sampling(), *(Sampling(1, kept) for kept in _KEPT)]
        deeper = [Sampling(depth, kept) for depth in (2, 3, _MAX_DEPTH) for kept in _KEPT[2:]]
        rough = self._point.roughly()

        @functools.cache
        def events(cut: Sampling) -> float:
            return float(
                rough.by_rank(weighted_sum(list(self._capped(nodes, cut, 0)), _size)).sum()
            )

        deeper.insert(0, cuts[-1])
        for candidates, limit in (
            (cuts, TARGET_EVENTS),
            (deeper, 2 * TARGET_EVENTS),
            (deeper, MAX_EVENTS),
        ):
            if cut := next((each for each in candidates if events(each) <= limit), None):
                return cut
        raise EndlessError

    def _capped(self, nodes: Sequence[Node], cut: Sampling, depth: int) -> Iterator[Node]:
        for each in filter(communicates, nodes):
            if isinstance(each, Repeat):
                is_cut = depth < cut.depth and can_be_sampled(each)
                count = minimum(each.count, constant(cut.kept)) if is_cut else each.count
                each = replace(
                    each, count=count, body=list(self._capped(each.body, cut, depth + 1))
                )
            yield each

    def _sequence(self, nodes: Sequence[Node], rows: Rows, depth: int) -> Batch:
        parts = [_blank(np.zeros(0, int), rows, Kind.WORK)]
        for is_communication, run in groupby(nodes, communicates):
            if is_communication:
                parts += (part for each in run for part in self._communication(each, rows, depth))
            else:
                parts += self._work(list(run), rows)
        return merged(parts)

    def _work(self, nodes: Sequence[Node], rows: Rows) -> Iterator[Batch]:
        for number, costs in enumerate(self._groups):
            seconds = self._point.column(seconds_of(nodes, costs), rows)
            owners, events = _blank(np.flatnonzero(seconds), rows, Kind.WORK)
            events["seconds"], events["node"] = seconds[owners], -1 - number
            yield owners, events

    def _communication(self, node: Node, rows: Rows, depth: int) -> Iterator[Batch]:
        share = self._point.column(node.when, rows)
        # What happens in a share of the iterations happens in the same ones on all ranks.
        number = next(reversed(list(rows.counters.values())), 0)
        owners = np.flatnonzero(
            np.floor((number + 1) * share + 0.5) > np.floor(number * share + 0.5)
        )
        rows = rows.taken(owners)
        if isinstance(node, Repeat) and len(owners):
            for mine, events in self._loop(node, rows, depth):
                yield owners[mine], events
        elif isinstance(node, Call) and len(owners):
            yield owners, self._call(node, rows)

    def _loop(self, loop: Repeat, rows: Rows, depth: int) -> Iterator[Batch]:
        counts = np.maximum(np.rint(self._point.column(loop.count, rows)), 0).astype(int)
        start = np.rint(self._point.column(loop.start, rows)).astype(int)
        kept = self._cut.kept if depth < self._cut.depth and can_be_sampled(loop) else counts.max()
        half = kept // 2
        is_cut = counts > kept
        owners, numbers = spread(np.where(is_cut, half, counts))
        inner = rows.taken(owners, {loop.index: start[owners] + numbers})
        mine, events = self._sequence(loop.body, inner, depth + 1)
        yield owners[mine], events
        if is_cut.any():
            factor = (counts - half) / half
            owners, numbers, shares = self._samples(loop, start, counts * is_cut, half)
            mark, jump = (_blank(np.flatnonzero(is_cut), rows, k) for k in (Kind.MARK, Kind.JUMP))
            mark[1]["peer"] = jump[1]["peer"] = depth
            jump[1]["seconds"] = factor[is_cut] - 1
            inner = rows.taken(owners, {loop.index: numbers})
            mine, events = self._sequence(loop.body, inner, depth + 1)
            events["weight"] *= factor[owners[mine]]
            events["scale"] *= half * shares[mine]
            self.is_sample = True
            yield from (mark, (owners[mine], events), jump)

    def _samples(self, loop: Repeat, starts: Array, counts: Array, size: int) -> Iterator[Array]:
        """Return the row, counter and share of each sampled iteration after the first few.

        Rows with the same bounds get the same sample, so that their messages still match.
        """
        bounds, which = np.unique([starts, counts], axis=1, return_inverse=True)
        branches, examined, samples = branches_of(loop), MAX_EXAMINED // bounds.shape[1], []
        for at in np.flatnonzero(bounds[1]):
            (start, count), owners = bounds[:, at], np.flatnonzero(which == at)
            rest = range(start + size, start + count)
            chosen = sample(rest, size, branches, self._point, examined)
            samples.append(
                [owners.repeat(len(chosen[0])), *(np.tile(e, len(owners)) for e in chosen)]
            )
        return map(np.concatenate, zip(*samples, strict=True))

    def _call(self, call: Call, rows: Rows) -> Array:
        def column(term: Term) -> Array:
            return self._point.column(term, rows)

        events = blank(rows.rank, Kind[call.pattern.name])
        events["node"] = self.calls.setdefault(call, len(self.calls))
        for index, counter in rows.counters.items():
            events["iteration"] += (counter + 1) * hash((index.serial,))
        events["context"] = call.communicator.context
        events["peer"], events["tag"] = column(call.peer), column(call.tag)
        events["bytes"] = column(call.made or call.bytes)
        if call.request:
            events["request"] = column(call.request)
            events["request_bytes"] = column(call.request_bytes)
        if call.pattern is Pattern.COLLECTIVE:
            group = call.communicator
            events["root"], events["tag"] = events["peer"], column(group.color)
            events["ranks"], events["position"] = column(group.size), column(group.rank)
        return events


def seconds_of(nodes: Sequence[Node], costs: Costs) -> Term:
    return weighted_sum(nodes, lambda node: constant(costs[node]) if costs.get(node) else ZERO)


def _size(node: Node) -> Term:
    """Estimate a call's events. A collective is expanded into several messages."""
    is_collective = isinstance(node, Call) and node.pattern is Pattern.COLLECTIVE
    return constant(_EVENTS_IN_COLLECTIVE) if is_collective else ONE


def can_be_sampled(loop: Repeat) -> bool:
    """Whether iterations can be left out. They cannot if each one has its own partner outside."""
    calls = [each for each, _ in walk(loop.body) if isinstance(each, Call)]
    moving = {each.pattern for each in calls if loop.index in each.peer.indices}
    is_open = any(each.request for each in calls) and all(
        e.pattern is not Pattern.WAIT for e in calls
    )
    return not is_open and len(moving & {Pattern.SEND, Pattern.RECEIVE}) != 1


def merged(parts: Sequence[Batch]) -> Batch:
    """Sort events by row. NumPy copies records field by field, and plain bytes much faster."""
    owners = np.concatenate([each[0] for each in parts])
    records = np.concatenate([each[1].view((np.void, EVENT.itemsize)) for each in parts])
    order = np.argsort(owners, kind="stable")
    return owners[order], records.take(order).view(EVENT)


def blank(ranks: Array, kind: Kind | Array) -> Array:
    events = np.zeros(len(ranks), EVENT)
    events["kind"], events["rank"] = kind, ranks
    events["node"] = events["sender"] = -1
    events["weight"] = events["scale"] = 1
    return events


def _blank(owners: Array, rows: Rows, kind: Kind) -> Batch:
    return owners, blank(rows.rank[owners], kind)
