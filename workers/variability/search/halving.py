"""FLiT's search, as a control (Bentley et al., HPDC 2019).

It asks only whether a probe differs, and halves by count down to one culprit; it then drops that
culprit and the halves that were clean, and starts again. It gives up unless culprits act alone.
"""

from workers.variability.search.oracle import NOTHING, Blame, Culprit, Search, Weights, ask


def find_by_halving(weights: Weights) -> Search[Blame]:
    baseline, variant = yield [NOTHING, frozenset(weights)]
    left = sorted(weights)
    culprits: list[Culprit] = []
    while (yield from ask(frozenset(left))).result != baseline.result:
        group = left
        while len(group) > 1:
            first, second = group[: len(group) // 2], group[len(group) // 2 :]
            if (yield from ask(frozenset(first))).result != baseline.result:
                group = first
            else:
                group = second
        alone = yield from ask(frozenset(group))
        if alone.result == baseline.result:
            return Blame.of(culprits, verified=False)
        culprits.append(Culprit(group[0], alone.size))
        left = left[left.index(group[0]) + 1 :]
    together = yield from ask(frozenset(culprit.candidate for culprit in culprits))
    return Blame.of(culprits, verified=together.result == variant.result)
