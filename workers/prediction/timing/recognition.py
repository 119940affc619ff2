"""Infers which algorithm the MPI library uses for a collective, from its measured times.

Each candidate is simulated on the nearest calibrated rank counts. The closest one is taken, and its
messages are scaled by its remaining error.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workers.prediction.symbolic.evaluate import Array
from workers.prediction.timing.algorithms import ALGORITHMS, Algorithm, messages_in
from workers.prediction.timing.events import Kind, blank
from workers.prediction.timing.messages import play, price_messages
from workers.prediction.timing.platform import INSTANT, STAND_INS, Network, Platform

MAX_MESSAGES = 1 << 18
"""An algorithm that needs more is not tried."""
_OWN_REQUEST = 2
"""An address that no request of the program has."""
_WEIGHTS = (1, 0.5, 0.1)
"""The weights of the nearest calibrated rank counts."""
_UNSTEADY = 1.25
"""An algorithm is rejected if its error changes by more than this between rank counts."""


@dataclass(frozen=True)
class Recognised:
    algorithm: Algorithm
    scale: float
    via_first: bool


class Recogniser:
    def __init__(self, platform: Platform, home: Path) -> None:
        self._platform, self._home = platform, home
        self._answers: dict[tuple[str, int, float], Recognised | None] = {}
        self._misses: dict[tuple[Algorithm, str, int, int], float] = {}

    def __call__(self, name: str, ranks: int, block: float) -> Recognised | None:
        name = STAND_INS.get(name, name)
        if name not in ALGORITHMS or name not in self._platform.networks[0].curves:
            return None
        # Sizes within a few percent are not told apart, to keep the questions few.
        key = (name, ranks, 2 ** (round(16 * math.log2(max(block, 1))) / 16))
        if key not in self._answers:
            self._answers[key] = self._recognise(*key)
        return self._answers[key]

    def _recognise(self, name: str, ranks: int, block: float) -> Recognised | None:
        alike = self._platform.alike(ranks)
        nearest = sorted(alike, key=lambda each: abs(math.log(each.ranks / ranks)))
        nearest = nearest[: 1 if nearest[0].ranks == ranks else len(_WEIGHTS)]
        misses = {
            algorithm: np.array([self._miss(algorithm, name, each, block) for each in nearest])
            for algorithm in ALGORITHMS[name]
        }
        weights = _WEIGHTS[: len(nearest)]
        best = min(misses, key=lambda each: round(np.abs(misses[each]) @ weights, 3))
        if not np.isfinite(misses[best]).all() or np.ptp(misses[best][:2]) > math.log(_UNSTEADY):
            return None
        return Recognised(best, math.exp(misses[best][0]), self._goes_via_first(name, nearest[0]))

    def _goes_via_first(self, name: str, network: Network) -> bool:
        """Whether rank 0 relays for any other root, which shows as one more message's time."""
        if not (moved := network.curves.get(f"{name} with root midway")):
            return False
        extra = moved.seconds[0] - network.curves[name].seconds[0]
        return extra > 0.75 * network.curves[f"to rank {network.ranks // 2}"].seconds[0]

    def _miss(self, algorithm: Algorithm, name: str, network: Network, block: float) -> float:
        """Return the log of the measured over the simulated time, at the nearest size."""
        curve = network.curves[name]
        at = int(np.abs(np.log(np.maximum(curve.sizes, 1) / block)).argmin())
        if messages_in(algorithm, network.ranks) > MAX_MESSAGES:
            return math.inf
        key = (algorithm, name, network.ranks, at)
        if key not in self._misses:
            played = self._seconds(algorithm, network.ranks, curve.sizes[at])
            self._misses[key] = math.log(curve.seconds[at] + INSTANT) - math.log(played + INSTANT)
        return self._misses[key]

    def _seconds(self, algorithm: Algorithm, ranks: int, block: int) -> float:
        events = events_of(algorithm, ranks)
        events["bytes"] *= block
        routes = price_messages(events, self._platform, ranks)
        return float(play(events, routes, ranks, 0, self._home)[0].max())


def events_of(algorithm: Algorithm, ranks: int) -> Array:
    """Build an algorithm's events for blocks of one byte, ordered by rank."""
    rounds = [np.broadcast_arrays(*each, number) for number, each in enumerate(algorithm(ranks))]
    sources, targets, blocks, numbers = map(np.concatenate, zip(*rounds, strict=True))
    turns = np.concatenate([targets, sources]) * len(rounds) + np.tile(numbers, 2)
    waits = np.unique(turns)
    turns = np.concatenate([turns, waits])
    kinds = np.repeat([Kind.RECEIVE, Kind.SEND, Kind.WAIT], [len(sources)] * 2 + [len(waits)])
    events = blank(turns // len(rounds), kinds)
    events["peer"][: 2 * len(sources)] = np.concatenate([sources, targets])
    events["bytes"][kinds == Kind.SEND] = blocks
    events["request"], events["request_bytes"] = _OWN_REQUEST, 1
    return events.take(np.argsort(turns, kind="stable"))
