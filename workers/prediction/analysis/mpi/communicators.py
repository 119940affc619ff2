"""Communicators, groups and grids. Each new communicator is a split of the world."""

import math
from collections.abc import Sequence
from dataclasses import replace

from workers.prediction.analysis.mpi.handles import Group, Handlers, MpiCall, member
from workers.prediction.code.model import INT
from workers.prediction.skeleton import Communicator, Pattern
from workers.prediction.symbolic.algebra import (
    apply,
    both,
    either,
    equal,
    first,
    less,
    negated,
    quotient,
    remainder,
    select,
)
from workers.prediction.symbolic.terms import (
    ONE,
    RANK,
    RANKS,
    ZERO,
    Term,
    causes_of,
    constant,
    node,
    opaque,
    subterms,
)

HANDLERS = Handlers()


@HANDLERS.of("Comm_rank Comm_size", "comm result")
def _ask(call: MpiCall) -> None:
    group = call.communicator
    call.put("result", group.rank if call.name == "MPI_Comm_rank" else group.size)


def _make(call: MpiCall, made: Communicator, belongs: Term = ONE) -> None:
    call.trace.emit(call.node(Pattern.COLLECTIVE))
    made = replace(made, context=len(call.handles.communicators.items))
    handle = select(belongs, call.handles.communicators.add(made), call.constant("MPI_COMM_NULL"))
    call.put("new", handle, call.handles.shape)


@HANDLERS.of("Comm_split_type", "comm type key info new")
def _fail(call: MpiCall, *hidden: Term) -> None:
    call.trace.emit(call.node(Pattern.COLLECTIVE))
    call.put("new", opaque(causes_of(*hidden)), call.handles.shape)


def _split(call: MpiCall, color: Term, key: Term) -> Communicator | None:
    parent, facts = call.communicator, call.trace.facts
    if not (color.known and key.known and call.is_together):
        return None
    parts = subterms(color, key)
    color = color if parent.color is ZERO else node("group", RANK, parent.color, color)
    key = key if parent.key is RANK else key * RANKS + parent.rank

    def plainest(exact: Term, guesses: Sequence[Term]) -> Term:
        """A row of a grid has `columns` ranks, which reads better than a count of equal colours."""
        values = facts.point.by_rank(exact)
        for guess in guesses:
            if (facts.point.by_rank(guess) == values).all() and facts.decide(equal(exact, guess)):
                return guess
        return exact

    sides = [each.args[1] for each in parts if each.op in ("floor", "modulo")]
    sizes = [*sides, *(quotient(parent.size, each, "floor") for each in sides)]
    sizes = sizes[::-1] if any(each.op == "modulo" for each in subterms(color)) else sizes
    ranks = [
        way(parent.rank, e, op)
        for e in sides
        for way, op in ((remainder, "modulo"), (quotient, "floor"))
    ]
    size = plainest(node("peers", RANK, color), [*sizes, parent.size])
    rank = plainest(node("position", RANK, color, key), [*ranks, parent.rank])
    return Communicator(0, color, key, rank, size)


@HANDLERS.of("Comm_dup", "comm new")
def _duplicate(call: MpiCall) -> None:
    _make(call, call.communicator)


@HANDLERS.of("Comm_split", "comm color key new")
def _divide(call: MpiCall) -> None:
    if made := _split(call, call["color"], call["key"]):
        is_left_out = call.trace.guard_for(equal(call["color"], call.constant("MPI_UNDEFINED")))
        _make(call, made, (~is_left_out).term)
    else:
        _fail(call, call["color"], call["key"])


def _group(call: MpiCall) -> Group:
    if len(cases := call.handles.groups.cases(call["group"])) == 1:
        return call.handles.groups.items[cases[0][1]]
    unknown = opaque(causes_of(call["group"]))
    return Group(unknown, lambda _: unknown)


def _position(call: MpiCall, group: Group) -> Term:
    """This rank's, or the group's size."""
    at = call.counter
    call.trace.facts.limit(at, group.size)
    found = either(negated(less(at, group.size)), equal(group.member(at), RANK))
    return (
        opaque(found.causes)
        if found.causes
        else first(at, found, call.trace.facts.loosened(call.trace.where).term)
    )


@HANDLERS.of("Comm_group", "comm new")
def _members(call: MpiCall) -> None:
    group = Group(call.communicator.size, lambda rank: member(call.communicator, rank))
    call.put("new", call.handles.groups.add(group), call.handles.shape)


@HANDLERS.of("Group_incl", "group count ranks new")
def _include(call: MpiCall) -> None:
    whole, listed = _group(call), call.trace.memory.reader(call["ranks"])
    group = Group(call["count"], lambda rank: whole.member(listed(rank * INT.size, INT)))
    call.put("new", call.handles.groups.add(group), call.handles.shape)


@HANDLERS.of("Group_size Group_rank", "group result")
def _ask_group(call: MpiCall) -> None:
    group = _group(call)
    rank = _position(call, group)
    rank = select(less(rank, group.size), rank, call.constant("MPI_UNDEFINED"))
    call.put("result", rank if call.name == "MPI_Group_rank" else group.size)


@HANDLERS.of("Comm_create", "comm group new")
@HANDLERS.of("Comm_create_group", "comm group tag new")
def _create(call: MpiCall) -> None:
    group = _group(call)
    rank = _position(call, group)
    belongs = less(rank, group.size)
    color = select(belongs, group.member(ZERO), constant(-1))
    if rank.known and color.known and call.is_together:
        _make(
            call, Communicator(0, color, rank, rank, group.size), call.trace.guard_for(belongs).term
        )
    else:
        _fail(call, rank, color)


@HANDLERS.of("Dims_create", "ranks count sides")
def _choose_sides(call: MpiCall) -> None:
    given = call.elements("sides", call["count"]) or []
    free = [call.trace.facts.decide(equal(each), call.trace.where) for each in given]
    if not given or None in free:
        call.trace.memory.blur(call["sides"], call["count"] * INT.size, causes_of(*given))
        return
    fixed = (each for each, is_free in zip(given, free, strict=True) if not is_free)
    ranks = quotient(call["ranks"], math.prod(fixed, start=ONE), "floor")
    open_places = [at for at, is_free in enumerate(free) if is_free]
    for number, at in enumerate(open_places):
        which = ("is_mpich" not in call.handles.constants, len(open_places), number)
        side = apply("side", ranks, data=which) if len(open_places) > 1 else ranks
        call.trace.name(side, f"dims{at}")
        call.put("sides", side, position=at)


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
    made = parent if belongs is ONE else _split(call, belongs, parent.rank)
    if made and all(each.known for each in (*sides, *periodic)):
        made = made if made is parent else replace(made, size=size, rank=parent.rank)
        _make(
            call,
            replace(made, sides=tuple(sides), periodic=tuple(negated(equal(p)) for p in periodic)),
            belongs,
        )
    else:
        _fail(call, *sides, *periodic)


@HANDLERS.of("Cart_sub", "comm kept new")
def _slice_grid(call: MpiCall) -> None:
    grid = call.communicator
    flags = call.elements("kept", constant(len(grid.sides))) or []
    kept = [call.trace.facts.decide(negated(equal(each)), call.trace.where) for each in flags]
    coordinates = _coordinates(grid.rank, grid.sides)

    def those(values: Sequence[Term], wanted: bool = True) -> tuple[Term, ...]:
        return tuple(each for each, is_kept in zip(values, kept, strict=True) if is_kept is wanted)

    color = _rank_at(those(coordinates, False), those(grid.sides, False))
    if None in kept or not (made := _split(call, color, grid.rank)):
        _fail(call, *flags)
        return
    sides = those(grid.sides)
    rank, size = _rank_at(those(coordinates), sides), math.prod(sides, start=ONE)
    _make(call, replace(made, rank=rank, size=size, sides=sides, periodic=those(grid.periodic)))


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
