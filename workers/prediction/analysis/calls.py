"""Executes a call, by entering the program's own function or applying a library function's
model."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from workers.llvm.codes import Opcode
from workers.prediction.analysis import arguments, libc, options
from workers.prediction.analysis.arithmetic import unknown_result
from workers.prediction.analysis.control import Frame
from workers.prediction.analysis.fortran import arrays, text
from workers.prediction.analysis.invocation import Invocation
from workers.prediction.analysis.memory import targets
from workers.prediction.analysis.mpi.library import Mpi
from workers.prediction.analysis.trace import Trace
from workers.prediction.code.flow import may_send, mentioned_by
from workers.prediction.code.model import Function, Instruction, Variable
from workers.prediction.symbolic.terms import DATA, ZERO, Cause, Role, Term, causes_of

MAX_RECURSIVE_CALLS = 300

_MODELS = libc.MODELS | arguments.MODELS | options.MODELS | arrays.MODELS | text.MODELS
_SERIAL = re.compile(
    r"(omp|cblas|LAPACKE|gsl|fftw[fl]?|png|jpeg|yaml|json|ZSTD)_(?!mpi).*|[sdcz][a-z]{3,5}_"
    r"|(gz|deflate|inflate|xml[A-Z])\w*"
)
"""Libraries that send nothing."""
_SPELLING = re.compile(r"^(__isoc\d\d_|P(?=MPI_))|(?<=^llvm\.)(\w+)\..*")


class Calls:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._mpi = {each.is_fortran: Mpi(trace, each) for each in trace.code.interfaces}
        self._active: list[Function] = []
        self._recursions = 0

    def __call__(self, instruction: Instruction, operands: Sequence[Term]) -> Term:
        trace, (pointer, *args) = self._trace, operands
        if pointer.role is Role.ADDRESS and isinstance(pointer.key, Function):
            if instruction.operands[0] is not pointer and may_send([pointer.key]):
                trace.note(f"a call through a pointer is followed to {pointer.key.title}")
            return self.enter(pointer.key, instruction, args)
        candidates = [each.key for each in pointer.objects if isinstance(each.key, Function)]
        if pointer.indices and may_send(candidates):
            Invocation(trace, instruction, "", args).request_unrolling(pointer.indices)
        found = targets(pointer)
        if found and all(a and o is ZERO and isinstance(a.key, Function) for _, a, o in found):
            cases = [
                (c, functools.partial(self, instruction, [a, *args])) for c, a, _ in found if a
            ]
            return trace.fork(cases, instruction)
        # Assembly has no pointer at all, and the streams of C++ call into their own library.
        if not candidates and (instruction.detail or isinstance(instruction.operands[0], Term)):
            return unknown_result(instruction, args)
        return self._skip(
            "a call through a pointer", candidates, instruction, args, causes_of(pointer)
        )

    def enter(self, function: Function, instruction: Instruction, args: Sequence[Term]) -> Term:
        trace, name = self._trace, _SPELLING.sub(r"\2", function.name)
        call = Invocation(trace, instruction, name, args)
        if not (function.blocks or name.startswith("MPI_")):
            self._account_for_callbacks(call)
        if name in _MODELS and (not function.blocks or not function.place):
            return _MODELS[name](call) or ZERO
        if function.blocks:
            return self._own(function, call)
        if name.startswith("MPI_") and function.is_binding in self._mpi:
            return self._mpi[function.is_binding].call(call)
        if name.startswith("_FortranA"):
            return text.io_call(call) if name.startswith("_FortranAio") else arrays.other_call(call)
        if not libc.is_standard(name):
            trace.gap(f"{function.title} is not in the sources", not _SERIAL.fullmatch(name))
            for address in trace.memory.reachable(a for each in args for a in each.objects):
                trace.memory.clobber(address)
        elif name in ("pthread_create", "longjmp", "siglongjmp", "fork", "system"):
            trace.gap(f"{name} is not followed", hides_messages=name != "system")
        return libc.unknown_call(call)

    def _account_for_callbacks(self, call: Invocation) -> None:
        """Account for callbacks and exceptions, which are not followed."""
        if call.name == "__cxa_throw":
            if any(each.place and _catches(each) for each in self._active):
                self._trace.gap("an exception is thrown that may be caught")
                self._trace.last_check = None
            return
        keys = (each.key for each in call.args if each.role is Role.ADDRESS)
        given = [each for each in keys if isinstance(each, Function) and each.blocks]
        if not given or call.name in ("signal", "sysv_signal", "__sysv_signal"):
            return
        if may_send(given):
            self._trace.gap(f"{given[0].title} is called by {call.name}, and may send")
        if not call.name.endswith("exit"):
            self._clobber_reachable(filter(_may_write_variables, given), [], DATA)

    def _own(self, function: Function, call: Invocation) -> Term:
        trace = self._trace
        if function.region is None:
            what = f"{function.title} jumps into the middle of a loop"
            return self._skip(what, [function], call.instruction, call.args)
        if function in self._active:
            self._recursions += 1
            if self._recursions > MAX_RECURSIVE_CALLS or not trace.guard.term.known:
                what = f"{function.title} is recursive"
                return self._skip(what, [function], call.instruction, call.args)
            trace.note(f"the recursion of {function.title} is followed call by call")
        extra = call.args[len(function.parameters) :]
        if extra and not any("printf" in each.key.name for each in function.mentions):
            libc.unknown_call(replace(call, args=extra))
        saved = trace.calls, trace.place
        trace.calls = (*trace.calls, call.instruction)
        self._active.append(function)
        try:
            return Frame(trace, self).run(function, call.args)
        finally:
            self._active.pop()
            trace.calls, trace.place = saved

    def _skip(
        self,
        what: str,
        functions: Sequence[Function],
        instruction: Instruction,
        args: Sequence[Term],
        causes: frozenset[Cause] = DATA,
    ) -> Term:
        self._trace.gap(what, not functions or may_send(functions), causes)
        self._clobber_reachable(functions, args, causes)
        return unknown_result(instruction, args)

    def _clobber_reachable(
        self, functions: Iterable[Function], args: Sequence[Term], causes: frozenset[Cause]
    ) -> None:
        """Clobber all memory that these functions could write."""
        memory, mentioned = self._trace.memory, set().union(*map(mentioned_by, functions))
        variables = (each for each in mentioned if isinstance(each.key, Variable))
        for address in memory.reachable([*variables, *(a for each in args for a in each.objects)]):
            if not isinstance(address.key, Function):
                memory.clobber(address, causes=causes)


def _catches(function: Function) -> bool:
    return any(each.key.name == "__cxa_begin_catch" for each in function.mentions)


def _may_write_variables(function: Function) -> bool:
    """Whether a callback may have side effects. Most comparators have none."""
    changing = (Opcode.STORE, Opcode.CALL, Opcode.ATOMICRMW, Opcode.CMPXCHG)
    return any(each.opcode in changing for block in function.blocks for each in block.body)
