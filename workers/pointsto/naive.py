"""The constraints' meaning as a program: apply every one until nothing changes. For tests."""

import functools
from collections.abc import Iterator

import numpy as np

from workers.pointsto.columns import lay_out
from workers.pointsto.constraints import NOTHING, Object, Step, System
from workers.pointsto.solution import Solution


def solve(system: System) -> Solution:
    sets: list[set[int]] = [set() for _ in range(system.variables)]
    rounds, has_grown = 0, True
    while has_grown:
        rounds, has_grown = rounds + 1, False
        for target, fields in _inclusions(system, sets):
            if target != NOTHING and not fields <= sets[target]:
                sets[target], has_grown = sets[target] | fields, True

    columns = lay_out(system)
    bits = np.zeros((system.variables, len(columns)), np.bool_)
    for variable, fields in enumerate(sets):
        bits[variable, columns.of_field[list(fields)]] = True
    words = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
    row_of = np.arange(system.variables, dtype=np.int32)
    return Solution.of_words(columns, row_of, words, {"rounds": rounds})


def _inclusions(system: System, sets: list[set[int]]) -> Iterator[tuple[int, set[int]]]:
    owners = system.owners()
    for target, field in system.addresses:
        yield target, {field}
    for target, source in system.copies:
        yield target, sets[source]
    for target, source, *step in system.offsets:
        yield target, set().union(*(_moved(f, owners[f], Step(*step)) for f in sets[source]))
    for target, pointer in system.loads:
        yield target, set().union(*(sets[field] for field in sets[pointer]))
    for pointer, source in system.stores:
        for field in sets[pointer]:
            if not owners[field].is_constant:
                yield field, sets[source]
    for result, pointer, arguments, signature in system.calls:
        for function in system.functions:
            if function.address in sets[pointer] and function.accepts(len(arguments), signature):
                yield result, sets[function.result]
                for position, argument in enumerate(arguments):
                    yield function.parameter(position), sets[argument]


@functools.lru_cache(maxsize=2**16)
def _moved(field: int, owner: Object, step: Step) -> set[int]:
    return {owner.first + word for word in step.from_each([field - owner.first], owner.fields)}
