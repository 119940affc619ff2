"""Finds where a program prints its count of ranks or threads, which is no result."""

import re
from dataclasses import dataclass

import numpy as np

from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.compare import Comparison
from workers.variability.difference import changes
from workers.variability.outputs import Ignored
from workers.variability.text.reading import Origin, Text
from workers.variability.variation import words_differ

_NAMES_A_COUNT = re.compile(
    r"(?i)thread|rank|proc|task|core|cpu|omp|mpi|domain|chunk|partition|node|worker|\bn?(pe|p|t)s?\b"
)


@dataclass(frozen=True)
class CountsRequest:
    comparison: Comparison
    """Of the baseline under two decompositions."""
    counts: tuple[tuple[int, int], ...]
    """Each count under the first, and under the second."""


@trial_function("test.ignore_counts")
def ignoring_counts(request: CountsRequest, attempt: Attempt) -> Ignored:
    """Add the values that are those counts, and are labelled as such, to what is ignored."""
    comparison = request.comparison
    ignored = dict(comparison.ignored)
    first, second = (
        comparison.rules.read(each, attempt.artifacts, ignored).by_name
        for each in (comparison.baseline, comparison.variant)
    )
    for name, ours in first.items():
        theirs = second.get(name)
        if not (isinstance(ours, Text) and isinstance(theirs, Text)) or words_differ(ours, theirs):
            continue
        counts, others = set[int](), set[int]()
        for before, after, changed in changes(ours, theirs):
            is_count = np.zeros(len(before), np.bool_)
            for was, now in request.counts:
                is_count |= (before["number"] == was) & (after["number"] == now)
            is_count &= changed & (before["origin"] == Origin.WHOLE)
            counts.update(before["role"][is_count].tolist())
            others.update(before["role"][~is_count].tolist())
        roles = map(ours.lines.role, sorted(counts - others))
        named = (each for each in roles if _NAMES_A_COUNT.search(f"{each[0]} {each[1]}"))
        ignored[name] = (*ignored.get(name, ()), *named)
    return ignored
