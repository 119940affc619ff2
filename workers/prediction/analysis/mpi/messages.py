"""Models sends, receives, probes, waits and persistent requests."""

import itertools
from dataclasses import replace

from workers.prediction.analysis.mpi import buffers
from workers.prediction.analysis.mpi.handles import Handlers, MpiCall, member
from workers.prediction.code.model import INT
from workers.prediction.skeleton import ANY, Pattern
from workers.prediction.symbolic.algebra import equal, is_condition, less, negated, quotient, select
from workers.prediction.symbolic.guards import ALWAYS, NEVER, Guard
from workers.prediction.symbolic.terms import ONE, ZERO, Term, causes_of, opaque, subterms

HANDLERS = Handlers()

_ENVELOPE = "buffer count type peer tag comm"
_OWN_REQUEST = ONE
"""An address for the requests of MPI_Sendrecv."""
_MAX_STARTED = 256


def _is_sent(call: MpiCall, peer: Term) -> Guard:
    """Return the condition under which the peer is not MPI_PROC_NULL."""
    trace, null = call.trace, call.constant("MPI_PROC_NULL")
    # Data that picks a neighbour or none shows that; other data is taken to name a rank.
    may_choose = null in subterms(peer) or any(map(is_condition, peer.args))
    if peer.causes and not may_choose:
        return ALWAYS
    if peer.indices and not peer.causes and trace.facts.never_negative(peer, trace.where):
        return ALWAYS
    is_null = equal(peer, null)
    if peer.known and trace.facts.decide(is_null, trace.where) is None:
        # The test that chose it reads better than a test of its value.
        tests = [each for each in subterms(peer) if is_condition(each) and each.args][::-1]
        for test in (each for plain in tests for each in (plain, negated(plain))):
            if not any(trace.facts.values_of(is_null - test, trace.where)):
                trace.facts.decide(equal(is_null, test), trace.where)
                return ~trace.guard_for(test)
    return ~trace.guard_for(is_null)


@HANDLERS.of("Send Ssend Bsend Rsend", _ENVELOPE)
@HANDLERS.of("Isend Issend Ibsend Irsend", f"{_ENVELOPE} request")
def _send(call: MpiCall) -> None:
    node = call.node(
        Pattern.SEND,
        bytes=call["count"] * call.type().size,
        peer=member(call.communicator, call["peer"]),
        tag=call["tag"],
        request=call.args.get("request"),
        payload=call.trace.memory.reader(call["buffer"]) if call.type().blocks else None,
    )
    call.trace.emit(node, _is_sent(call, call["peer"]))


@HANDLERS.of("Recv", f"{_ENVELOPE} status")
@HANDLERS.of("Irecv", f"{_ENVELOPE} request")
@HANDLERS.of("Probe", "peer tag comm status")
def _receive(call: MpiCall) -> None:
    is_any = call["peer"] is call.constant("MPI_ANY_SOURCE")
    source = ANY if is_any else member(call.communicator, call["peer"])
    tag = ANY if call["tag"] is call.constant("MPI_ANY_TAG") else call["tag"]
    pattern = Pattern.RECEIVE if "buffer" in call.args else Pattern.PROBE
    if (is_sent := _is_sent(call, call["peer"])) is NEVER:
        return
    call.trace.emit(
        call.node(pattern, peer=source, tag=tag, request=call.args.get("request")), is_sent
    )
    if pattern is Pattern.RECEIVE:
        buffers.receive(call, call["buffer"], call["count"], call.type(), source, is_sent.term)
    if (
        "status" in call.args
        and call["status"].objects - call.constant("MPI_STATUS_IGNORE").objects
    ):
        unread = opaque(buffers.awaited(call))
        sent_tag = (
            tag if tag is not ANY else buffers.from_sender(call, source, lambda sender: sender.tag)
        )
        length = buffers.from_sender(call, source, lambda sender: sender.bytes) or unread
        for at, value in (
            (call.constant("MPI_SOURCE"), opaque() if is_any else call["peer"]),
            (call.constant("MPI_TAG"), sent_tag or opaque(unread.causes)),
            (_length_field(call), select(is_sent.term, length, ZERO)),
        ):
            call.trace.memory.store(call["status"] + at, INT, value)


def _length_field(call: MpiCall) -> int:
    """Pick an offset in MPI_Status that the standard leaves free, to hold the message's length."""
    taken = {call.constant(name).number for name in ("MPI_SOURCE", "MPI_TAG", "MPI_ERROR")}
    return next(at for at in itertools.count(0, INT.size) if at not in taken)


@HANDLERS.of("Get_count", "status type result")
def _count(call: MpiCall) -> None:
    length = call.trace.memory.load(call["status"] + _length_field(call), INT)
    call.put("result", quotient(length, call.type().size, "floor"))


@HANDLERS.of("Sendrecv", "buffer count type peer tag into most as from from_tag comm status")
@HANDLERS.of("Sendrecv_replace", "buffer count type peer tag from from_tag comm status")
def _exchange(call: MpiCall) -> None:
    args = {**call.args, "request": _OWN_REQUEST}
    _send(replace(call, args=args))
    names = {"buffer": "into", "count": "most", "type": "as", "peer": "from", "tag": "from_tag"}
    _receive(
        replace(call, args=args | {own: args.get(given, args[own]) for own, given in names.items()})
    )
    call.trace.emit(call.node(Pattern.WAIT, request=_OWN_REQUEST))


@HANDLERS.of("Wait", "request status")
@HANDLERS.of("Waitall", "count request statuses")
@HANDLERS.of("Waitany", "count request index status")
@HANDLERS.of("Waitsome", "count request done indices statuses")
@HANDLERS.of("Test", "request flag status")
@HANDLERS.of("Testall", "count request flag statuses")
@HANDLERS.of("Testany", "count request index flag status")
@HANDLERS.of("Testsome", "count request done indices statuses")
def _wait(call: MpiCall) -> None:
    count, memory = call.args.get("count", ONE), call.trace.memory
    length = count * call.handles.shape.size
    call.trace.emit(call.node(Pattern.WAIT, request=call["request"], request_bytes=length))
    _clobber_results(call)
    if "indices" in call.args:
        memory.clobber(call["indices"], count * INT.size)
    if "statuses" in call.args:
        memory.clobber(call["statuses"], count * call.constant("status_size"))


@HANDLERS.of("Iprobe", "peer tag comm flag status")
def _clobber_results(call: MpiCall) -> None:
    """Make a call's results opaque, since what has arrived depends on timing."""
    for name in call.args.keys() & {"index", "flag", "done"}:
        call.put(name, opaque())
    if "status" in call.args:
        call.trace.memory.clobber(call["status"], call.constant("status_size"))


@HANDLERS.of("Send_init Ssend_init Bsend_init Rsend_init Recv_init", f"{_ENVELOPE} request")
def _prepare(call: MpiCall) -> None:
    act = _receive if call.name == "MPI_Recv_init" else _send
    place, counters = call.trace.place, set(call.trace.counters)

    def start(request: Term) -> None:
        trace, here = call.trace, call.trace.place
        if not counters <= set(trace.counters):
            trace.gap(f"the requests of {call.name} are not known", causes=causes_of(*counters))
            return
        trace.place = place
        act(replace(call, args={**call.args, "request": request}))
        trace.place = here

    call.put("request", call.handles.requests.add(start), call.handles.shape)


@HANDLERS.of("Start", "request")
@HANDLERS.of("Startall", "count request")
def _start(call: MpiCall) -> None:
    trace, shape, table = call.trace, call.handles.shape, call.handles.requests
    count = call.args.get("count", ONE)
    most = trace.facts.extremes(count)[1] if count.known else _MAX_STARTED + 1
    if most > _MAX_STARTED:
        trace.gap(f"the requests of {call.name} are not known", causes=causes_of(count))
        return
    guard = trace.guard
    for number in range(int(most)):
        trace.guard = guard
        trace.guard = guard & trace.guard_for(less(number, count))
        handle = call.element("request", number, shape)
        if not (cases := table.cases(handle)) and trace.guard is not NEVER:
            trace.gap(f"the requests of {call.name} are not known", causes=causes_of(handle))
        started = trace.guard
        for condition, each in cases:
            trace.guard = started
            trace.guard = started & trace.guard_for(condition)
            table.items[each](call["request"] + number * shape.size)
    trace.guard = guard
