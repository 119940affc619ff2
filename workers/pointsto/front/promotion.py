"""Turns local variables into registers, without losing what the source says.

That makes the analysis smaller, and flow-sensitive for those variables. But `f = g; f();` becomes
a direct call, and after `p = &x` there may be no `x` left for `p` to point to.
"""

from collections.abc import Iterator

from workers.llvm.codes import Opcode, ValueKind
from workers.llvm.reader import Unit
from workers.llvm.values import Value
from workers.pointsto.front.flow import CALLS

_DERIVING = (Opcode.BITCAST, Opcode.GETELEMENTPTR)
_RETURNING_TWICE = ("setjmp", "getcontext", "swapcontext", "vfork")
"""At the second return, a local may hold what any later statement has given it."""


def promote(unit: Unit, keeps_addressed: bool) -> set[int]:
    """Returns the handles of calls that are indirect in the source, and may no longer look it."""
    functions = list(unit.functions)
    holders = {store.block.function for each in functions for store in _stores_of(each)}
    calls = (call for each in holders for block in each.blocks for call in block.having(CALLS))
    indirect = {call.handle for call in calls if call.callee.kind is ValueKind.INSTRUCTION}
    resumed = {
        call.block.function
        for each in functions
        if each.name.endswith(_RETURNING_TWICE)
        for call in each.users
        if call.opcode in CALLS
    }
    for function in functions if keeps_addressed else resumed:
        if entry := next(function.blocks, None):
            for local in list(entry.having([Opcode.ALLOCA])):
                if function in resumed or _is_addressed(local):
                    _keep_in_memory(local, entry.terminator)
    unit.run_passes("mem2reg")
    return indirect


def _stores_of(address: Value) -> Iterator[Value]:
    for user in address.users:
        if user.opcode is Opcode.STORE:
            yield user
        elif user.opcode is Opcode.BITCAST or user.kind is ValueKind.ALIAS:
            yield from _stores_of(user)


def _is_addressed(local: Value) -> bool:
    return any(
        user.operand(0) is local if user.opcode is Opcode.STORE else user.opcode in _DERIVING
        for user in local.users
    )


def _keep_in_memory(local: Value, before: Value) -> None:
    llvm = local.llvm
    builder = llvm.CreateBuilderInContext(local.values.context)
    llvm.PositionBuilderBefore(builder, before.handle)
    load = llvm.BuildLoad2(builder, llvm.GetAllocatedType(local.handle), local.handle, b"")
    llvm.SetVolatile(load, True)
    llvm.DisposeBuilder(builder)
