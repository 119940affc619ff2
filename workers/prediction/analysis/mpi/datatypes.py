"""Models derived datatypes, MPI_Pack and MPI_Unpack."""

import math
from dataclasses import replace

from workers.prediction.analysis.mpi.handles import Datatype, Handlers, MpiCall, dense
from workers.prediction.code.model import INT, WORD
from workers.prediction.symbolic.terms import ONE, ZERO, Term, added, causes_of, opaque

HANDLERS = Handlers()


def _make(call: MpiCall, made: Datatype) -> None:
    call.put("new", call.handles.types.add(made), call.handles.shape)


def _make_strided(call: MpiCall, elements: Term) -> None:
    """Make a type whose layout is not tracked, so that receiving it clobbers the whole buffer."""
    _make(call, Datatype(elements * call.type().size, opaque(), real=call.type().real))


@HANDLERS.of("Type_contiguous", "count type new")
def _contiguous(call: MpiCall) -> None:
    if call.type().is_dense:
        _make(call, replace(dense(call["count"] * call.type().size), real=call.type().real))
    else:
        _make_strided(call, call["count"])


@HANDLERS.of("Type_vector Type_create_hvector Type_hvector", "count length stride type new")
@HANDLERS.of("Type_create_indexed_block Type_create_hindexed_block", "count length starts type new")
def _regular(call: MpiCall) -> None:
    _make_strided(call, call["count"] * call["length"])


@HANDLERS.of("Type_indexed Type_create_hindexed Type_hindexed", "count lengths starts type new")
def _indexed(call: MpiCall) -> None:
    _make_strided(call, call.total(call["count"], lambda at: call.element("lengths", at)))


@HANDLERS.of("Type_create_subarray", "count whole part starts order type new")
def _subarray(call: MpiCall) -> None:
    _make_strided(call, math.prod(call.elements("part", call["count"]) or [opaque()], start=ONE))


@HANDLERS.of("Type_create_struct Type_struct", "count lengths starts types new")
def _struct(call: MpiCall) -> None:
    lengths = call.elements("lengths", call["count"])
    starts = call.elements("starts", call["count"], WORD)
    handles = call.elements("types", call["count"], call.handles.shape)
    if lengths is None or starts is None or handles is None:
        _make(call, Datatype(opaque(causes_of(call["count"])), opaque()))
        return
    types = [call.type_of(each) for each in handles]
    sizes = [length * each.size for length, each in zip(lengths, types, strict=True)]
    is_plain = all(each.is_dense for each in types) and all(s.number is not None for s in starts)
    _make(
        call,
        Datatype(
            added(sizes),
            opaque(),
            blocks=tuple(zip(starts, sizes, strict=True)) if is_plain else None,
        ),
    )


@HANDLERS.of("Type_create_resized", "type lower new_extent new")
@HANDLERS.of("Type_dup", "type new")
def _copy(call: MpiCall) -> None:
    old = call.type()
    extent = call.args.get("new_extent")
    _make(call, replace(old, extent=extent, shape=None) if extent else old)


@HANDLERS.of("Type_size", "type result")
@HANDLERS.of("Pack_size", "count type comm result")
def _size(call: MpiCall) -> None:
    call.put("result", call.args.get("count", ONE) * call.type().size)


@HANDLERS.of("Type_get_extent", "type lower extent")
@HANDLERS.of("Type_extent", "type extent")
def _extent(call: MpiCall) -> None:
    if "lower" in call.args:
        call.put("lower", ZERO if call.type().is_dense else opaque(), WORD)
    call.put("extent", call.type().extent, WORD)


@HANDLERS.of("Get_address Address", "pointer result")
def _address(call: MpiCall) -> None:
    call.put("result", call["pointer"], WORD)


@HANDLERS.of("Pack", "values count type packed size position comm")
@HANDLERS.of("Unpack", "packed size position values count type comm")
def _pack(call: MpiCall) -> None:
    memory, position = call.trace.memory, call.element("position", 0)
    length = call["count"] * call.type().size
    ends = (call["packed"] + position, call["values"])
    target, source = ends if call.name == "MPI_Pack" else ends[::-1]
    if call.type().is_dense:
        memory.copy(target, source, length)
    else:
        memory.clobber(target)
    call.put("position", position + length, INT)
