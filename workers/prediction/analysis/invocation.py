"""What the model of a library function is given: the call, its arguments and the strings in
them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from workers.prediction.analysis.arithmetic import unknown_result
from workers.prediction.analysis.loops import UnrollError
from workers.prediction.analysis.trace import ProgramFailsError, Trace
from workers.prediction.code.model import BYTE, Instruction, Variable
from workers.prediction.symbolic.algebra import substitute
from workers.prediction.symbolic.terms import DATA, ZERO, Cause, Role, Term, causes_of

MAX_TEXT = 4096


class Argument(Variable):
    """One word of the command line."""


@dataclass(frozen=True)
class Invocation:
    trace: Trace
    instruction: Instruction
    name: str
    args: Sequence[Term]

    def unknown(self) -> Term:
        return unknown_result(self.instruction, self.args)

    def text(self, pointer: Term, most: int = MAX_TEXT, whole: bool = False) -> bytes | None:
        """Read a C string, or `most` bytes if `whole`. Return None if it is not known."""
        trace, text = self.trace, bytearray()
        if pointer is ZERO and most and trace.is_sure:
            detail = f": {self.name} is given a null pointer, as for an argument that is missing"
            raise ProgramFailsError(detail, trace.place)
        trace.last_word = pointer if pointer in trace.words else trace.last_word
        while len(text) < most:
            byte = trace.concrete(trace.memory.load(pointer + len(text), BYTE))
            if byte is None:
                starts = [
                    substitute(pointer, dict.fromkeys(pointer.indices, ZERO)),
                    *pointer.objects,
                ]
                firsts = (trace.memory.load(each, BYTE).number for each in starts)
                if pointer.varies and any(firsts):
                    self.request_unrolling(pointer.varies)
                return None
            if byte == 0 and not whole:
                break
            text.append(byte % 256)
        return bytes(text)

    def request_unrolling(self, counters: Collection[Term]) -> None:
        """Have the innermost of these loops unrolled, unless that has already failed."""
        for index in [each for each in self.trace.counters if each in counters][-1:]:
            if index.key not in self.trace.hints.too_long:
                raise UnrollError(index.key)

    def causes_of_text(self, *pointers: Term) -> frozenset[Cause]:
        firsts = [self.trace.memory.load(each, BYTE) for each in pointers]
        return (
            causes_of(*firsts)
            if any(each.role is Role.OPAQUE or each.indices for each in firsts)
            else DATA
        )


Model = Callable[[Invocation], Term | None]
"""With no result it gives zero, which is success to most of C and to all of MPI."""


class Models(dict[str, Model]):
    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix

    def of(self, names: str) -> Callable[[Model], Model]:
        def register(model: Model) -> Model:
            self.update({self._prefix + name: model for name in names.split()})
            return model

        return register
