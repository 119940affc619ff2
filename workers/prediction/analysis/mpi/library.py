"""Dispatches an MPI call to its model, once for each communicator that it may be given."""

import functools
from dataclasses import replace

from workers.prediction.analysis import libc
from workers.prediction.analysis.invocation import Invocation
from workers.prediction.analysis.mpi import (
    collectives,
    communicators,
    datatypes,
    grids,
    groups,
    messages,
)
from workers.prediction.analysis.mpi.handles import Handlers, Handles, MpiCall
from workers.prediction.analysis.trace import Trace
from workers.prediction.analysis.unknowns import THREADS_MAY_SEND
from workers.prediction.code.model import INT, TEXT, WORD, Interface
from workers.prediction.skeleton import Communicator
from workers.prediction.symbolic.terms import ONE, ZERO, Term, causes_of, opaque

_HANDLERS = Handlers(
    each
    for part in (messages, collectives, communicators, groups, grids, datatypes)
    for each in part.HANDLERS.items()
)
_ONE_SIDED = ("MPI_Win", "MPI_Put", "MPI_Get", "MPI_Rput", "MPI_Rget", "MPI_Fetch", "MPI_Compare")
_MAIN_THREAD_ONLY = (0, 1)
"""MPI_THREAD_SINGLE and MPI_THREAD_FUNNELED, in Open MPI, MPICH and SimGrid."""


_BY_VALUE = frozenset(
    """count each most type as peer from root tag from_tag comm operation color key group rank size
    length direction distance required new_extent""".split()  # noqa: SIM905
)
"""The arguments that C passes by value and Fortran by reference, by their names in signatures."""


class Mpi:
    def __init__(self, trace: Trace, interface: Interface) -> None:
        self._handles, self._is_fortran = Handles(trace, interface), interface.is_fortran

    def call(self, call: Invocation) -> Term:
        if not self._is_fortran or call.instruction.real:
            return self._call(call)
        memory, names = call.trace.memory, _HANDLERS.get(call.name, ([], None))[0]
        given = [*[ZERO, ZERO] * (call.name == "MPI_Init_thread"), *call.args]
        for at, name in enumerate(names):
            if name in _BY_VALUE:
                given[at] = memory.load(given[at], WORD if name == "new_extent" else INT)
        self._call(replace(call, args=given))
        # Only the lengths of strings follow the error code.
        for error in [each for each in given[len(names) :] if each.objects][-1:]:
            memory.store(error, INT, ZERO)
        return ZERO

    def _call(self, call: Invocation) -> Term:
        if call.name not in _HANDLERS:
            is_one_sided = call.name.startswith(_ONE_SIDED) or "ccumulate" in call.name
            what = f"{call.name} is one-sided" if is_one_sided else f"{call.name} is not modelled"
            call.trace.gap(what, hides_messages=not call.name.startswith("MPI_File"))
            libc.unknown_call(call)
            return ZERO
        names, handler = _HANDLERS[call.name]
        args, key = dict(zip(names, call.args, strict=False)), call.trace.key(call.instruction)
        if "comm" not in args:
            return handler(MpiCall(call, self._handles, args, Communicator(), key)) or ZERO

        def on(handle: Term) -> Term:
            communicator = self._handles.communicators.items[handle]
            return handler(MpiCall(call, self._handles, args, communicator, key)) or ZERO

        cases = self._handles.communicators.cases(args["comm"])
        if len(cases) == 1 and (
            cases[0][0] is ONE or call.trace.facts.decide(cases[0][0], call.trace.where)
        ):
            return on(cases[0][1])
        if cases:
            return call.trace.fork(
                [(c, functools.partial(on, h)) for c, h in cases], call.instruction
            )
        causes = causes_of(args["comm"])
        if call.name in ("MPI_Comm_rank", "MPI_Comm_size"):
            call.trace.memory.store(args["result"], INT, opaque(causes))
            return ZERO
        call.trace.gap(f"the communicator of {call.name} is not known", causes=causes)
        for pointer in call.args:
            call.trace.memory.clobber(pointer, causes=causes) if pointer.objects else None
        return ZERO


@_HANDLERS.of("Init Finalize Type_commit Type_free Comm_free Group_free Op_free Request_free")
@_HANDLERS.of("Comm_set_errhandler Errhandler_set Comm_set_name Type_set_name Pcontrol")
@_HANDLERS.of("Buffer_attach Buffer_detach Free_mem Info_set Info_free")
def _nothing(call: MpiCall) -> None:
    return None


@_HANDLERS.of("Wtime Wtick")
def _clock(call: MpiCall) -> Term:
    return call.plain.unknown()


@_HANDLERS.of("Get_processor_name Get_library_version", "text written")
@_HANDLERS.of("Error_string Comm_get_name Type_get_name", "subject text written")
def _describe(call: MpiCall) -> None:
    call.trace.memory.clobber(call["text"], shape=TEXT)
    call.put("written", opaque())


@_HANDLERS.of("Get_version", "number other")
@_HANDLERS.of("Initialized Finalized Query_thread", "number")
@_HANDLERS.of("Error_class", "code number")
@_HANDLERS.of("Info_create", "handle")
@_HANDLERS.of("Op_create", "function commutes handle")
def _tell(call: MpiCall) -> None:
    for name in call.args.keys() & {"number", "other", "handle"}:
        call.put(name, opaque(), call.handles.shape if name == "handle" else INT)


@_HANDLERS.of("Init_thread", "argc argv required provided")
def _start(call: MpiCall) -> None:
    call.put("provided", call["required"])
    trace = call.trace
    is_funneled = trace.concrete(call["required"]) in _MAIN_THREAD_ONLY
    if trace.code.parallel and not (is_funneled or trace.unknowns.has_one_thread):
        trace.gap(THREADS_MAY_SEND)


@_HANDLERS.of("Alloc_mem", "size info pointer")
def _allocate(call: MpiCall) -> None:
    call.put("pointer", call.trace.memory.allocate(call.key, call["size"]), WORD)
