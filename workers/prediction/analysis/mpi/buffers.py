"""Carries values from one rank's buffer to another's, so that bounds can travel in messages."""

from collections.abc import Callable, Mapping

from workers.prediction.analysis.layers import picked
from workers.prediction.analysis.mpi.handles import Datatype, MpiCall
from workers.prediction.code.model import Shape
from workers.prediction.skeleton import ANY, Call, Reader
from workers.prediction.symbolic.algebra import less, on_rank, select, substitute
from workers.prediction.symbolic.terms import (
    DATA,
    ONE,
    RANK,
    UNDEFINED,
    ZERO,
    Cause,
    Loss,
    Role,
    Term,
    constant,
    linear,
    opaque,
    symbol,
)

_FEW = 16
_OFFSET = symbol(Role.INDEX, "offset")


def elsewhere(
    reader: Reader,
    rank: Callable[[Term], Term],
    offset_there: Callable[[Term], Term] = lambda at: at,
) -> Reader:
    """What another rank's buffer holds. Which rank, and where in it, may depend on the offset."""

    def read(offset: Term, shape: Shape) -> Term:
        there = offset_there(offset)
        value = reader(_OFFSET if there.ranked else there, shape)
        value = substitute(value, {RANK: rank(offset), _OFFSET: there})
        return opaque(value.causes, shape.real) if value.causes else value

    return read


def deliver(
    call: MpiCall, buffer: Term, count: Term, type: Datatype, reader: Reader, when: Term = ONE
) -> None:
    memory, length = call.trace.memory, count * type.extent
    if type.shape and type.shape.size > 1 and (count.number or _FEW + 1) <= _FEW:
        for at in range(0, length.number, type.shape.size):
            memory.store(buffer + at, type.shape, reader(constant(at), type.shape), when)
    elif type.real:
        lose(call, buffer, count, type)
    elif type.is_dense:
        memory.cover(buffer, length, reader, when)
    elif type.blocks and count is ONE:
        for start, size in type.blocks:
            memory.cover(buffer + start, size, _shifted(reader, start), when)
    else:
        lose(call, buffer, count, type)


def _shifted(reader: Reader, start: Term) -> Reader:
    return lambda offset, shape: reader(offset + start, shape)


def lose(
    call: MpiCall, buffer: Term, count: Term | None, type: Datatype, causes: frozenset[Cause] = DATA
) -> None:
    memory = call.trace.memory
    if type.shape and type.shape.size > 1 and count and (count.number or _FEW + 1) <= _FEW:
        deliver(call, buffer, count, type, lambda _, shape: opaque(causes, shape.real))
    else:
        length = count and (count * type.extent if type.blocks else None)
        memory.blur(buffer, length, DATA if type.real else causes, type.real)


def awaited(call: MpiCall) -> frozenset[Cause]:
    """The cause that has the next pass find out who sends to this call."""
    return frozenset({Cause(Loss.MESSAGE, call.key)})


def posted(call: MpiCall, source: Term, part: Callable[[Call], Term]) -> Term | None:
    """Something of the call that sends to this one, as it is on the sending rank."""
    senders = call.trace.hints.mail.get(call.key)
    if not senders or source is ANY or source.causes:
        return None
    values = {each: _as_sent(each, part(each), source) for each in dict.fromkeys(senders.values())}
    choices: Mapping[int, Term] = {rank: values[each] for rank, each in senders.items()}
    return picked(RANK, choices, UNDEFINED)


def _unread(offset: Term, shape: Shape) -> Term:
    return opaque(real=shape.real)


def _as_sent(sender: Call, value: Term, source: Term) -> Term:
    """A sender that goes through its peers in a loop was in the iteration that names this rank."""
    known = {RANK: source}
    for index in sender.peer.indices if len(sender.peer.indices) == 1 else ():
        if (line := linear(sender.peer, index)) and line[1].number in (1, -1):
            known[index] = (RANK - on_rank(line[0], source)) * line[1]
    if not value.indices <= known.keys() | {_OFFSET}:
        return opaque(real=value.real)
    value = substitute(value, known)
    return opaque(value.causes, value.real) if value.causes else value


def receive(
    call: MpiCall,
    buffer: Term,
    count: Term,
    type: Datatype,
    source: Term,
    when: Term,
    skip: Term = ZERO,
) -> None:
    """From whichever call the last pass found to send it, and from `skip` on in its buffer."""
    length = posted(call, source, lambda sender: sender.bytes)
    if length is None or length.causes:
        lose(call, buffer, count, type, awaited(call) | (length.causes if length else frozenset()))
        return
    before = call.trace.memory.reader(buffer)

    def read(offset: Term, shape: Shape) -> Term:
        at = offset + skip
        there = _OFFSET if at.number is None else at
        value = posted(call, source, lambda each: (each.payload or _unread)(there, shape))
        value = substitute(value or UNDEFINED, {_OFFSET: at})
        if value.causes:
            return opaque(value.causes | awaited(call), shape.real)
        is_sent = call.trace.facts.settled(less(offset, length)) if type.is_dense else ONE
        return value if is_sent is ONE else select(is_sent, value, before(offset, shape))

    deliver(call, buffer, count, type, read, when)
