"""Covering arrays: few rows, in which every combination of any `strength` columns' values occurs.

Rows are built greedily, as in Cohen et al.'s AETG: each starts from a combination that is still
missing, and each further column takes the value that adds the most others.
"""

import itertools
from collections.abc import Iterator, Sequence

Combination = tuple[tuple[int, int], ...]
"""Columns in ascending order, each with a value."""


def covering_array(sizes: Sequence[int], strength: int) -> Iterator[tuple[int, ...]]:
    """Yield rows of values, each below its column's size."""
    strength = min(strength, len(sizes))
    widest_first = sorted(range(len(sizes)), key=lambda column: -sizes[column])
    missing: dict[Combination, None] = {
        tuple(sorted(zip(columns, values, strict=True))): None
        for columns in itertools.combinations(widest_first, strength)
        for values in itertools.product(*(range(sizes[column]) for column in columns))
    }

    def gain(row: dict[int, int], cell: tuple[int, int]) -> int:
        others = itertools.combinations(row.items(), strength - 1)
        return sum(tuple(sorted((*each, cell))) in missing for each in others)

    for number in itertools.count():
        if not missing:
            return
        row = dict(next(iter(missing)))
        for column in (each for each in widest_first if each not in row):
            # Ties go to another value in each row, or late rows would all look alike.
            values = [(value + number) % sizes[column] for value in range(sizes[column])]
            gains = [gain(row, (column, value)) for value in values]
            row[column] = values[gains.index(max(gains))]
        for combination in itertools.combinations(sorted(row.items()), strength):
            missing.pop(combination, None)
        yield tuple(row[column] for column in range(len(sizes)))
