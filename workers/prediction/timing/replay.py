"""Simulates a skeleton, to find its run time, its critical path and its matching sends."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from workers.prediction.skeleton import Call, Node, communicates
from workers.prediction.symbolic.evaluate import Array, EndlessError, Point
from workers.prediction.timing.collectives import number_instances, price_collectives
from workers.prediction.timing.events import Costs, Events, Kind, seconds_of
from workers.prediction.timing.messages import has_unknown_target, play, price_messages
from workers.prediction.timing.parts import COMPUTATION, Part, PathShare
from workers.prediction.timing.platform import INSTANT, SEND, Platform

_MAX_TRACED = 8
"""The most loops that are told apart on the critical path. The others count as one."""
_LATENCY, _BYTE = 2e-6, 2e-10
"""Nominal costs, which find the critical path and order its terms when there is no calibration."""


@dataclass(frozen=True)
class Replayed:
    seconds: float
    path: Mapping[Part, PathShare]
    """The parts on the critical path. Their seconds add up to the run's."""
    communication_alone: float = 0
    unmatched: Call | None = None
    """A call that nothing answered, so that its wait is missing."""
    is_whole: bool = True
    """Whether every iteration was simulated, and every message had its target."""


class Simulation:
    """`costs` are the seconds of each piece of work. Without a platform, all costs are nominal."""

    def __init__(
        self,
        nodes: Sequence[Node],
        parts: Sequence[Part],
        point: Point,
        costs: Costs,
        platform: Platform | None,
    ) -> None:
        self._nodes, self._point, self._costs, self._platform = nodes, point, costs, platform
        self._counts = {each: point.by_rank(each.count * 1.0) for each in parts}
        self._own = {each: self._own_seconds(each) for each in parts if self._counts[each].any()}
        self._loops = [each for each in self._own if each.operation == COMPUTATION]
        self._loops.sort(key=lambda each: -self._own[each].sum())
        self.computation = sum((self._own[each] for each in self._loops), np.zeros(point.ranks))
        """Seconds by rank."""

    def run(self, home: Path) -> Replayed:
        if not any(map(communicates, self._nodes)):
            return self.busiest_rank()
        groups = [*([each] for each in self._loops[:_MAX_TRACED]), self._loops[_MAX_TRACED:]]
        unrolled = Events(self._nodes, self._point, [self._costs_of(each) for each in groups])
        events, calls, ranks = unrolled.events, list(unrolled.calls), self._point.ranks
        is_whole = not (unrolled.is_sample or has_unknown_target(events, ranks).any())
        missed_work, missed_calls = self._missed(unrolled) if unrolled.is_sample else (0, 0)
        instances = number_instances(events)
        events, routes = self._priced(events, calls, home)
        clocks, stuck = play(events, routes, ranks, instances, home)
        seconds = max(float(clocks.max()) + missed_work + missed_calls, self.computation.max())
        path = self._path(events[events["critical"] > 0], groups, unrolled.calls, seconds)
        events["seconds"][_is_work(events)] = 0
        alone = play(events, routes, ranks, instances, home)[0].max() if self._platform else 0
        unmatched = calls[events["node"][stuck - 1]] if stuck else None
        return Replayed(
            float(seconds), path, max(float(alone) + missed_calls, 0), unmatched, is_whole
        )

    def busiest_rank(self) -> Replayed:
        """Take the rank with most to do as the critical path, as if no rank waited."""
        rank = sum(self._own.values(), np.zeros(1)).argmax()
        path = {
            part: PathShare(float(seconds[rank]), float(self._counts[part][rank]))
            for part, seconds in self._own.items()
            if seconds[rank]
        }
        return Replayed(sum(each.seconds for each in path.values()), path)

    def _costs_of(self, parts: Sequence[Part]) -> Costs:
        return {node: self._costs[node] for each in parts for node in each.nodes}

    def _own_seconds(self, part: Part) -> Array:
        """Time a part on each rank, without any waiting."""
        by_rank, calls = self._point.by_rank, self._counts[part]
        if part.operation == COMPUTATION:
            return by_rank(seconds_of(self._nodes, self._costs_of([part]))) * 1.0
        size = by_rank(part.bytes * 1.0) / np.maximum(calls, 1e-9)
        ranks = int(by_rank(part.ranks).max())
        if not self._platform:
            return np.asarray(calls * _nominal(size, 2 if part.operation == SEND else ranks))
        if not self._platform.networks:
            return calls * 0
        return np.asarray(calls * self._platform.operation(part.operation, ranks, size))

    def _priced(
        self, events: Array, calls: Sequence[Call], home: Path
    ) -> tuple[Array, Array | None]:
        routes = None
        if self._platform and self._platform.networks:
            events = price_collectives(events, calls, self._platform, home)
            routes = price_messages(events, self._platform, self._point.ranks)
        else:
            sent = events[where := np.isin(events["kind"], [Kind.SEND, Kind.COLLECTIVE])]
            seconds = sent["scale"] * _nominal(sent["bytes"], np.maximum(sent["ranks"], 2))
            events["seconds"][where] = events["late"][where] = seconds * (not self._platform)
            events["kind"][has_unknown_target(events, self._point.ranks)] = Kind.WORK
        # A synchronous send always waits for its receive, and a buffered one never.
        for mode, early in (("ssend", -1), ("bsend", 0)):
            numbers = [at for at, each in enumerate(calls) if mode in each.name.lower()]
            events["early"][np.isin(events["node"], numbers)] = early
        events["seconds"][_is_work(events)] *= events["scale"][_is_work(events)]
        return events, routes

    def _missed(self, unrolled: Events) -> tuple[float, float]:
        """Estimate the seconds of work, and of calls, by which the sample falls short per rank."""
        events = unrolled.events
        weights = events["weight"].astype(float) * events["scale"]
        work = self.computation.sum() - (events["seconds"] * weights)[_is_work(events)].sum()
        is_call, calls = events["node"] >= 0, 0.0
        sampled = np.bincount(events["node"][is_call], weights[is_call], len(unrolled.calls))
        for part in (each for each in self._own if each.operation != COMPUTATION):
            count = sampled[_numbers(part, unrolled.calls)].sum()
            calls += self._own[part].sum() * (1 - count / self._counts[part].sum())
        return float(work) / self._point.ranks, float(calls) / self._point.ranks

    def _path(
        self, critical: Array, groups: Sequence[list[Part]], calls: Mapping[Call, int], total: float
    ) -> dict[Part, PathShare]:
        """Add up the critical events by part, and scale their seconds to the total."""
        path = {}
        for part, own in self._own.items():
            group = next((each for each in groups if part in each), None)
            numbers = [-1 - groups.index(group)] if group else _numbers(part, calls)
            events = critical[np.isin(critical["node"], numbers)]
            weights = events["weight"].astype(float)
            seconds, count = events["critical"] @ weights, events["scale"] @ weights
            if group:
                seconds *= own.max() / max(sum(self._own[each].max() for each in group), INSTANT)
                count = seconds * self._counts[part].sum() / max(own.sum(), INSTANT)
            if seconds:
                path[part] = PathShare(seconds, float(count), len(np.unique(events["rank"])))
        if not path:
            return dict(self.busiest_rank().path)
        scale = total / sum(each.seconds for each in path.values())
        return {part: replace(e, seconds=float(e.seconds * scale)) for part, e in path.items()}


def _nominal(size: Array, ranks: Array | int) -> Array:
    return np.asarray((_LATENCY + _BYTE * size) * np.log2(np.maximum(ranks, 1)))


def _numbers(part: Part, calls: Mapping[Call, int]) -> list[int]:
    return [calls[each] for each in part.nodes if isinstance(each, Call) and each in calls]


def _is_work(events: Array) -> Array:
    """Select the program's own computation, as opposed to a delay in an MPI call."""
    return np.asarray((events["kind"] == Kind.WORK) & (events["node"] < 0))


def match_receives(
    nodes: Sequence[Node], point: Point, home: Path
) -> dict[Hashable, dict[int, Call]]:
    """Find each receive's matching send on each rank, where that is always the same call."""
    try:
        unrolled = Events(nodes, point, [])
    except EndlessError:
        return {}
    events, calls = unrolled.events, list(unrolled.calls)
    events["kind"][has_unknown_target(events, point.ranks)] = Kind.WORK
    play(events, None, point.ranks, number_instances(events), home)
    asking = events[np.isin(events["kind"], [Kind.RECEIVE, Kind.PROBE, Kind.COLLECTIVE])]
    senders = np.where(asking["sender"] < 0, -1, events["node"][asking["sender"]])
    found: dict[Hashable, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for node, rank, sender in np.unique(
        [asking["node"], asking["rank"], senders], axis=1
    ).T.tolist():
        found[calls[node].key][rank].add(sender)
    is_late = asking["iteration"] != events["iteration"][asking["sender"]]
    late = set(senders[is_late].tolist())
    sends = [replace(each, is_in_step=at not in late) for at, each in enumerate(calls)]
    return {
        key: {rank: sends[min(each)] for rank, each in by_rank.items()}
        for key, by_rank in found.items()
        if all(len(each) == 1 and -1 not in each for each in by_rank.values())
    }
