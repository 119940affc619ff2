"""Models Cartesian communicators, assuming that the library does not reorder ranks."""

import math
from collections.abc import Sequence
from dataclasses import replace

from workers.prediction.analysis.mpi.communicators import fail, make, split
from workers.prediction.analysis.mpi.handles import Handlers, MpiCall
from workers.prediction.code.model import INT, LIBRARIES
from workers.prediction.symbolic.algebra import (
    apply,
    both,
    either,
    equal,
    less,
    negated,
    quotient,
    remainder,
    select,
)
from workers.prediction.symbolic.operations import grid_sides
from workers.prediction.symbolic.terms import (
    ONE,
    ZERO,
    Term,
    causes_of,
    constant,
    node,
    opaque,
)

HANDLERS = Handlers()


@HANDLERS.of("Dims_create", "size count sides")
def _choose_sides(call: MpiCall) -> None:
    given = call.elements("sides", call["count"]) or []
    free = [call.trace.facts.decide(equal(each), call.trace.where) for each in given]
    if not given or None in free:
        call.trace.memory.clobber(call["sides"], call["count"] * INT.size, causes_of(*given))
        return
    fixed = (each for each, is_free in zip(given, free, strict=True) if not is_free)
    ranks = quotient(call["size"], math.prod(fixed, start=ONE), "floor")
    open_places = [at for at, is_free in enumerate(free) if is_free]
    _note_other_sides(call, ranks, len(open_places))
    for number, at in enumerate(open_places):
        which = (call.trace.code.library, len(open_places), number)
        side = apply("side", ranks, data=which) if len(open_places) > 1 else ranks
        call.trace.name(side, f"dims{at}")
        call.put("sides", side, position=at)


def _note_other_sides(call: MpiCall, ranks: Term, dimensions: int) -> None:
    trace = call.trace
    for count in trace.facts.values_of(ranks, trace.where) if ranks.known and dimensions else ():
        grids = {e: " x ".join(map(str, grid_sides(count, dimensions, e))) for e in LIBRARIES}
        own = grids[trace.code.library]
        if others := [f"{each} makes it {grid}" for each, grid in grids.items() if grid != own]:
            trace.note(f"the grid is {own}, as {trace.code.library} has it; {', '.join(others)}")


def _coordinates(rank: Term, sides: Sequence[Term]) -> list[Term]:
    beyond = [math.prod(sides[at + 1 :], start=ONE) for at in range(len(sides))]
    whole = [quotient(rank, each, "floor") for each in beyond]
    return [
        *whole[:1],
        *(remainder(w, s, "modulo") for w, s in zip(whole[1:], sides[1:], strict=True)),
    ]


def _rank_at(coordinates: Sequence[Term], sides: Sequence[Term]) -> Term:
    rank = ZERO
    for coordinate, side in zip(coordinates, sides, strict=True):
        rank = rank * side + coordinate
    return rank


@HANDLERS.of("Cart_create", "comm count sides periodic reorder new")
def _make_grid(call: MpiCall) -> None:
    parent = call.communicator
    sides, periodic = (
        call.elements(name, call["count"]) or [opaque()] for name in ("sides", "periodic")
    )
    size = math.prod(sides, start=ONE)
    belongs = call.trace.guard_for(less(parent.rank, size)).term
    made = parent if belongs is ONE else split(call, belongs, parent.rank)
    if made and all(each.known for each in (*sides, *periodic)):
        made = made if made is parent else replace(made, size=size, rank=parent.rank)
        make(
            call,
            replace(made, sides=tuple(sides), periodic=tuple(negated(equal(p)) for p in periodic)),
            belongs,
        )
    else:
        fail(call, *sides, *periodic)


@HANDLERS.of("Cart_sub", "comm kept new")
def _slice_grid(call: MpiCall) -> None:
    grid = call.communicator
    flags = call.elements("kept", constant(len(grid.sides))) or []
    kept = [call.trace.facts.decide(negated(equal(each)), call.trace.where) for each in flags]
    coordinates = _coordinates(grid.rank, grid.sides)

    def those(values: Sequence[Term], wanted: bool = True) -> tuple[Term, ...]:
        return tuple(each for each, is_kept in zip(values, kept, strict=True) if is_kept is wanted)

    color = _rank_at(those(coordinates, False), those(grid.sides, False))
    if None in kept or not (made := split(call, color, grid.rank)):
        fail(call, *flags)
        return
    sides = those(grid.sides)
    rank, size = _rank_at(those(coordinates), sides), math.prod(sides, start=ONE)
    make(call, replace(made, rank=rank, size=size, sides=sides, periodic=those(grid.periodic)))


@HANDLERS.of("Cart_coords", "comm rank count coordinates")
@HANDLERS.of("Cart_get", "comm count sides periodic coordinates")
def _locate(call: MpiCall) -> None:
    grid = call.communicator
    coordinates = _coordinates(call.args.get("rank", grid.rank), grid.sides)
    lists = {"coordinates": coordinates, "sides": grid.sides, "periodic": grid.periodic}
    for name in lists.keys() & call.args.keys():
        for at, value in enumerate(lists[name]):
            call.trace.name(value, f"coords{at}" if name == "coordinates" else "")
            call.put(name, value, position=at)


@HANDLERS.of("Cartdim_get", "comm result")
def _dimensions(call: MpiCall) -> None:
    call.put("result", constant(len(call.communicator.sides)))


@HANDLERS.of("Cart_rank", "comm coordinates result")
def _find(call: MpiCall) -> None:
    sides = call.communicator.sides
    wrapped = [
        remainder(call.element("coordinates", at), s, "modulo") for at, s in enumerate(sides)
    ]
    call.put("result", _rank_at(wrapped, sides))


@HANDLERS.of("Cart_shift", "comm direction distance source target")
def _shift(call: MpiCall) -> None:
    grid = call.communicator
    for name, distance in (("source", -call["distance"]), ("target", call["distance"])):
        neighbour = call.constant("MPI_PROC_NULL")
        for at, (own, side) in enumerate(
            zip(_coordinates(grid.rank, grid.sides), grid.sides, strict=True)
        ):
            stride = math.prod(grid.sides[at + 1 :], start=ONE)
            wraps = call.trace.guard_for(grid.periodic[at]).term
            step = select(wraps, remainder(own + distance, side, "modulo") - own, distance)
            after = ONE if (distance.number or 0) > 0 else less(-1, own + distance)
            before = ONE if (distance.number or 0) < 0 else less(own + distance, side)
            exists = either(wraps, both(after, before))
            there = node(
                "select", exists, grid.rank + step * stride, call.constant("MPI_PROC_NULL")
            )
            neighbour = select(
                equal(call["direction"], at), there.args[1] if exists is ONE else there, neighbour
            )
        call.put(name, neighbour)
