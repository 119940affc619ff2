"""Inserts calls that report values while a program runs."""

import ctypes
from typing import Self

from workers.llvm.reader import Unit
from workers.llvm.values import Value


class Probes:
    """Each calls `void name(long number, long value)`, which is linked in later."""

    def __init__(self, unit: Unit, name: str) -> None:
        self._llvm = llvm = next(unit.functions).llvm
        context = llvm.GetModuleContext(unit.handle)
        self._long = llvm.Int64TypeInContext(context)
        parameters = (ctypes.c_void_p * 2)(self._long, self._long)
        self._type = llvm.FunctionType(llvm.VoidTypeInContext(context), parameters, 2, False)
        self._function = llvm.AddFunction(unit.handle, name.encode(), self._type)
        self._builder = llvm.CreateBuilderInContext(context)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._llvm.DisposeBuilder(self._builder)

    def before(
        self, instruction: Value, number: int, value: Value | int = 0, negated: bool = False
    ) -> None:
        """`value` is a constant, or a condition."""
        llvm, builder = self._llvm, self._builder
        llvm.PositionBuilderBefore(builder, instruction.handle)
        if isinstance(value, int):
            reported = llvm.ConstInt(self._long, value, True)
        else:
            condition = llvm.BuildNot(builder, value.handle, b"") if negated else value.handle
            reported = llvm.BuildIntCast2(builder, condition, self._long, False, b"")
        arguments = (ctypes.c_void_p * 2)(llvm.ConstInt(self._long, number, True), reported)
        llvm.BuildCall2(builder, self._type, self._function, arguments, 2, b"")
