"""Random constraint systems."""

import random

from workers.pointsto.constraints import NOTHING, Call, Function, Step, System


def random_system(seed, size=25, width=8):
    """`size` is about the number of each sort of constraint, and `width` that of the objects."""
    draw, system = random.Random(seed), System()
    variables = [system.variable() for _ in range(draw.randint(size, 4 * size))]
    fields = []
    for _ in range(draw.randint(1, width)):
        made = system.object(draw.choice([1, 1, 2, 3, 5, 8, 33, 64]), draw.random() < 0.2)
        fields += draw.choices(range(made.first, made.first + made.fields), k=2)
    variables += draw.choices(fields, k=size // 2)

    def optional(count):
        return tuple(draw.choices([NOTHING] * (len(variables) // 4) + variables, k=count))

    for _ in range(draw.randint(0, 4)):
        parameters = optional(draw.randint(0, 3))
        fewest, signature = draw.choice([0, len(parameters)]), draw.choice(["", "a", "b"])
        address = system.object(1, True).first
        result, rest = optional(2)
        system.functions.append(Function(address, result, parameters, rest, fewest, signature))
        system.addresses += [(draw.choice(variables), address) for _ in range(3)]

    def pairs():
        return [tuple(draw.choices(variables, k=2)) for _ in range(draw.randint(0, size))]

    def step():
        return Step(draw.randint(-70, 70), draw.randint(-3, 9), draw.choice([1, 1, 2, 3, 7, 64]))

    system.addresses += [(draw.choice(variables), field) for field in fields]
    for rows in (system.copies, system.loads, system.stores):
        rows += pairs()
    system.offsets += [(*pair, *step()) for pair in pairs()]
    system.calls = [
        Call(*optional(2), optional(draw.randint(0, 4)), draw.choice(["", "a"])) for _ in pairs()
    ]
    return system
