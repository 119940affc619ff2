"""Finds the few culprits with the largest effects, by always halving the group with the largest.

It takes a group's effect to be no smaller than any member's. Where effects cancel it may pass a
larger culprit by, but each that it names has been run alone, and what is left is measured.
"""

import heapq

from workers.variability.search.culprits import find_all
from workers.variability.search.oracle import (
    NOTHING,
    Blame,
    Culprit,
    Probe,
    Response,
    Search,
    Weights,
    ask,
    halves,
)


def find_biggest(weights: Weights, count: int) -> Search[Blame]:
    everything = frozenset(weights)
    baseline, variant = yield [NOTHING, everything]
    culprits: list[Culprit] = []
    groups: list[tuple[float, int, list[int], Response]] = []

    def note(group: Probe, response: Response) -> None:
        if response.result != baseline.result:
            heapq.heappush(groups, (-response.size, len(group), sorted(group), response))

    note(everything, variant)
    while groups and len(culprits) < count:
        _, _, members, of_group = heapq.heappop(groups)
        if len(members) == 1:
            alone = yield from ask(frozenset(members))
            if alone.result != baseline.result:
                culprits.append(Culprit(members[0], alone.size))
            continue
        tried, other = halves(frozenset(members), weights)
        of_tried = yield from ask(tried)
        note(tried, of_tried)
        if of_tried.result == baseline.result:
            note(other, of_group)
        elif of_tried.result != of_group.result or count > 1:
            note(other, (yield from ask(other)))

    if not culprits:  # they act only together, and a part of that answer would be none
        return (yield from find_all(weights))
    rest = yield from ask(everything - {culprit.candidate for culprit in culprits})
    return Blame.of(culprits, True, None if rest.result == baseline.result else rest.size)
