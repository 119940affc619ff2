"""Generates constraint systems, each of which calls for one of the GPU solvers' techniques."""

import random
from collections.abc import Callable

from workers.pointsto.constraints import Call, Function, Step, System

_FIELDS = (1, 1, 2, 3, 4, 6, 8)


def even(size: int) -> System:
    """Many small sets, all different. Neither balancing nor grouping should gain."""
    draw, system = random.Random(size), System()
    objects = [system.object(2).first for _ in range(size // 8 + 8)]
    for _ in range(size // 4):
        pointer, read = system.variable(), system.variable()
        system.addresses += [(pointer, each) for each in draw.sample(objects, 3)]
        system.loads.append((read, pointer))
    system.addresses += [(each, draw.choice(objects)) for each in objects]
    return system


def skewed(size: int) -> System:
    """The same, and a few sets that are huge and all different. Balancing should gain."""
    draw, system = random.Random(size), even(size // 2)
    objects = [system.object(4).first for _ in range(size // 8 + 8)]
    system.addresses += zip(objects, draw.sample(objects, len(objects)), strict=True)
    for _ in range(4):
        pointer, most = system.variable(), draw.sample(objects, len(objects) * 3 // 4)
        system.addresses += [(pointer, each) for each in most]
        # The pool starts only after an uneven round, so each load here waits for the one before.
        for _ in range(8):
            system.loads.append((following := system.variable(), pointer))
            pointer = following
    return system


def shared(size: int) -> System:
    """Many pointers with one of a few sets, that preparation cannot merge. Grouping should gain."""
    draw, system = random.Random(size), System()
    objects = [system.object(2).first for _ in range(size // 16 + 16)]
    hubs = [system.variable() for _ in range(4)]
    for hub in hubs:
        system.addresses += [(hub, each) for each in draw.sample(objects, min(len(objects), 32))]
    for _ in range(size // 5):
        pointer, value = system.object(1).first, system.variable()
        system.addresses += [(system.variable(), pointer), (value, draw.choice(objects[:8]) + 1)]
        system.copy(pointer, draw.choice(hubs))
        system.stores.append((pointer, value))
        system.loads.append((system.variable(), pointer))
    return system


def mixed(size: int) -> System:
    """Like a program: functions that use their own variables, a few globals, and each other."""
    draw, system = random.Random(size), System()
    globals_ = [system.object(draw.choice(_FIELDS)).first for _ in range(size // 200 + 4)]
    for _ in range(size // 25 + 2):
        own = [system.variable() for _ in range(12)]
        function = Function(system.object(1, True).first, own[0], (own[1], own[2]))
        system.functions.append(function)
        made = system.object(draw.choice(_FIELDS)).first
        system.addresses += [(own[3], made), (own[4], draw.choice(globals_))]
        system.addresses.append((own[5], draw.choice(system.functions).address))
        for _ in range(3):
            callee = draw.choice(system.functions[-20:])
            system.copy(draw.choice(callee.parameters), draw.choice(own))
            system.copy(draw.choice(own[6:]), callee.result)
            system.copy(*draw.sample(own, 2))
            system.offsets.append(
                (draw.choice(own[6:]), draw.choice(own), *Step(draw.randint(1, 3)))
            )
            system.loads.append((draw.choice(own[6:]), draw.choice(own)))
            system.stores.append((draw.choice(own), draw.choice(own)))
        system.calls.append(Call(own[11], draw.choice(own), (draw.choice(own),)))
    return system


GENERATORS: dict[str, Callable[[int], System]] = {
    each.__name__: each for each in (even, skewed, shared, mixed)
}
"""Each takes roughly the number of constraints."""
