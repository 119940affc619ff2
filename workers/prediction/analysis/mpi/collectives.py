"""Models collectives: the bytes that each rank contributes, and the values that it receives."""

from collections.abc import Callable

from workers.prediction.analysis.mpi import buffers
from workers.prediction.analysis.mpi.handles import Datatype, Handler, Handlers, MpiCall, member
from workers.prediction.code.model import Shape
from workers.prediction.skeleton import ANY, Pattern, Reader, blocking_name
from workers.prediction.symbolic.algebra import equal, negated, quotient, remainder, select
from workers.prediction.symbolic.terms import (
    DATA,
    ONE,
    RANK,
    ZERO,
    Term,
    causes_of,
    node,
    opaque,
)

HANDLERS = Handlers()

_BLOCKS = "send count type receive each as"
_REDUCTION = "send receive count type operation"


def _collective(names: str, signature: str) -> Callable[[Handler], Handler]:
    """Register a handler for these collectives and for their non-blocking forms."""

    def register(handler: Handler) -> Handler:
        started = " ".join(f"I{name.lower()}" for name in names.split())
        HANDLERS.of(started, f"{signature} request")(handler)
        return HANDLERS.of(names, signature)(handler)

    return register


def _emit(call: MpiCall, contributed: Term, payload: Reader | None = None) -> None:
    root = _root(call) if "root" in call.args else ANY
    request = call.args.get("request")
    call.trace.emit(
        call.node(
            Pattern.COLLECTIVE, bytes=contributed, peer=root, request=request, payload=payload
        )
    )


def _root(call: MpiCall) -> Term:
    return member(call.communicator, call["root"])


def _is_root(call: MpiCall) -> Term:
    return equal(call.communicator.rank, call["root"]) if "root" in call.args else ONE


def _in_place(call: MpiCall, name: str = "send") -> Term:
    pointer, marker = call[name], call.constant("MPI_IN_PLACE")
    if pointer.op == "select":
        return select(
            pointer.args[0], *(ONE if each is marker else ZERO for each in pointer.args[1:])
        )
    return ONE if pointer is marker else ZERO


def _sent(call: MpiCall, own_part: Term = ZERO) -> Reader:
    in_place, memory = _in_place(call), call.trace.memory
    given, kept = memory.reader(call["send"]), memory.reader(call["receive"] + own_part)
    return lambda *where: select(
        in_place, kept(*where) if in_place is not ZERO else ZERO, given(*where)
    )


def _block(call: MpiCall, count: str, type: str) -> Term:
    return call[count] * call.type(type).size


@_collective("Barrier", "comm")
def _barrier(call: MpiCall) -> None:
    _emit(call, ZERO)


@_collective("Bcast", "buffer count type root comm")
def _broadcast(call: MpiCall) -> None:
    reader, type = call.trace.memory.reader(call["buffer"]), call.type()
    _emit(call, call["count"] * type.size, reader)
    if call.is_called_by_all:
        buffers.deliver(
            call,
            call["buffer"],
            call["count"],
            type,
            buffers.remote_reader(reader, lambda _: _root(call)),
        )
    elif not call.trace.facts.decide(_is_root(call), call.trace.where):
        buffers.receive(
            call, call["buffer"], call["count"], type, _root(call), negated(_is_root(call))
        )


@_collective("Reduce", f"{_REDUCTION} root comm")
@_collective("Allreduce Scan Exscan", f"{_REDUCTION} comm")
def _reduce(call: MpiCall) -> None:
    type, sent = call.type(), _sent(call)
    _emit(call, call["count"] * type.size)
    if not (type.shape and call.is_called_by_all):
        buffers.clobber_buffer(call, call["receive"], call["count"], type)
        return

    def combined(offset: Term, shape: Shape) -> Term:
        return (
            _combined(call, sent(offset, shape))
            if shape == type.shape and not offset.ranked
            else opaque(real=shape.real)
        )

    buffers.deliver(call, call["receive"], call["count"], type, combined, _is_root(call))


def _combined(call: MpiCall, value: Term) -> Term:
    group, name = call.communicator, blocking_name(call.name)
    operations = {
        "SUM": "total",
        "MAX": "largest",
        "MIN": "smallest",
        "LOR": "largest",
        "LAND": "smallest",
    }
    chosen = next(
        (each for each in operations if call.constant(f"MPI_{each}") is call["operation"]), ""
    )
    if value.causes or (value.ranked and value.indices):
        return opaque(causes_of(value), value.real)
    # The order of a floating-point sum is the library's choice.
    if not chosen or (chosen == "SUM" and value.real) or (name.endswith("can") and chosen != "SUM"):
        return opaque(DATA, value.real)
    value = negated(equal(value)) if chosen.startswith("L") else value
    if name.endswith("can"):
        before = (
            node("prefix", RANK, group.color, group.key, value)
            if value.ranked
            else group.rank * value
        )
        return before + value if name == "Scan" else before
    if not value.ranked:
        return group.size * value if chosen == "SUM" else value
    who = RANK if group.color.ranked else ZERO
    return node(operations[chosen], who, group.color, value, real=value.real)


@_collective("Gather", f"{_BLOCKS} root comm")
@_collective("Allgather Alltoall", f"{_BLOCKS} comm")
def _gather(call: MpiCall) -> None:
    group, kept = call.communicator, call.type("as")
    is_to_all = blocking_name(call.name) == "Alltoall"
    block = select(_in_place(call), _block(call, "each", "as"), _block(call, "count", "type"))
    _emit(call, block * group.size if is_to_all else block)
    if call.trace.facts.decide(_is_root(call), call.trace.where) is False:
        return
    if not (
        call.is_called_by_all and kept.is_dense and (_in_place(call) is ONE or call.type().is_dense)
    ):
        buffers.clobber_buffer(call, call["receive"], call["each"] * group.size, kept)
        return
    own = group.rank * block
    reader = buffers.remote_reader(
        _sent(call, ZERO if is_to_all else own),
        lambda at: member(group, quotient(at, block, "floor")),
        lambda at: remainder(at, block, "modulo") + (own if is_to_all else ZERO),
    )
    buffers.deliver(call, call["receive"], call["each"] * group.size, kept, reader, _is_root(call))


@_collective("Scatter", f"{_BLOCKS} root comm")
def _scatter(call: MpiCall) -> None:
    kept, stays = call.type("as"), _in_place(call, "receive")
    block = select(stays, _block(call, "count", "type"), _block(call, "each", "as"))
    sent, own = call.trace.memory.reader(call["send"]), call.communicator.rank * block
    _emit(call, block, sent)
    if not kept.is_dense:
        buffers.clobber_buffer(call, call["receive"], call["each"], kept)
    elif call.is_called_by_all:
        reader = buffers.remote_reader(sent, lambda _: _root(call), lambda at: own + at)
        buffers.deliver(call, call["receive"], call["each"], kept, reader, negated(stays))
    else:
        buffers.receive(call, call["receive"], call["each"], kept, _root(call), negated(stays), own)


@_collective("Gatherv", "send count type receive counts starts as root comm")
@_collective("Allgatherv", "send count type receive counts starts as comm")
def _gather_unevenly(call: MpiCall) -> None:
    own = _block(call, "count", "type")
    if (in_place := _in_place(call)) is not ZERO:
        own = select(
            in_place, call.element("counts", call.communicator.rank) * call.type("as").size, own
        )
    _emit(call, own)
    buffers.clobber_buffer(call, call["receive"], None, call.type("as"))


@_collective("Scatterv", "send counts starts type receive each as root comm")
def _scatter_unevenly(call: MpiCall) -> None:
    own = _block(call, "each", "as")
    if (stays := _in_place(call, "receive")) is not ZERO:
        own = select(stays, call.element("counts", call.communicator.rank) * call.type().size, own)
    _emit(call, own)
    buffers.clobber_buffer(call, call["receive"], call["each"], call.type("as"))


@_collective("Alltoallv", "send counts starts type receive received offsets as comm")
def _exchange_unevenly(call: MpiCall) -> None:
    counts, type = ("received", "as") if _in_place(call) is ONE else ("counts", "type")
    _emit(call, _all_of(call, counts, call.type(type)))
    buffers.clobber_buffer(call, call["receive"], None, call.type("as"))


@_collective("Reduce_scatter", "send receive counts type operation comm")
@_collective("Reduce_scatter_block", f"{_REDUCTION} comm")
def _reduce_and_scatter(call: MpiCall) -> None:
    type = call.type()
    is_even = "count" in call.args
    _emit(
        call,
        call["count"] * call.communicator.size * type.size
        if is_even
        else _all_of(call, "counts", type),
    )
    buffers.clobber_buffer(call, call["receive"], None, type)


def _all_of(call: MpiCall, counts: str, type: Datatype) -> Term:
    return call.total(call.communicator.size, lambda at: call.element(counts, at)) * type.size
