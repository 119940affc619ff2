"""Where inlined code stands in the source."""

from collections.abc import Iterator

from workers.llvm import debug
from workers.llvm.codes import ValueKind
from workers.llvm.module import Location
from workers.llvm.values import Value


def inlined_locations(value: Value) -> Iterator[Location]:
    """Its own line, and then those of the calls through which it was inlined."""
    if own := debug.location(value):
        yield own
    llvm = value.llvm
    node = llvm.InstructionGetDebugLoc(value.handle) if value.kind is ValueKind.INSTRUCTION else 0
    while node and (node := llvm.DILocationGetInlinedAt(node)):
        file = debug._path(llvm, llvm.DIScopeGetFile(llvm.DILocationGetScope(node)))
        if line := llvm.DILocationGetLine(node):
            yield Location(file, line, llvm.DILocationGetColumn(node))
