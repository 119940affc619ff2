"""What debug information says of a value: where it stands in the source, and under which name.

The C API has no getters for names, so they are read as operands of the metadata nodes.
"""

import ctypes
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass

from workers.llvm.codes import ValueKind
from workers.llvm.library import Library
from workers.llvm.module import Location
from workers.llvm.values import Value

# Kinds of metadata, then positions among a node's operands.
_CONSTANT, _LOCAL, _GLOBAL_EXPRESSION, _SUBRANGE = 1, 2, 7, 9
_DERIVED_TYPE, _COMPOSITE_TYPE, _SUBPROGRAM, _BLOCKS = 12, 13, 17, (18, 19)
_VARIABLE_NAME, _SCOPE_NAME, _TYPE, _ELEMENTS = 1, 2, 3, 4


@dataclass(frozen=True, slots=True)
class Variable:
    """A variable of the source."""

    llvm: Library
    context: int
    node: int

    @property
    def name(self) -> str:
        return self._text(self.node, _VARIABLE_NAME)

    @property
    def location(self) -> Location:
        file = _path(self.llvm, self.llvm.DIVariableGetFile(self.node))
        return Location(file, self.llvm.DIVariableGetLine(self.node))

    @property
    def function(self) -> str:
        """The one that declares it, if any does."""
        scope = self.llvm.DIVariableGetScope(self.node)
        while scope and self.llvm.GetMetadataKind(scope) in _BLOCKS:
            scope = self._operands(scope)[1]
        is_local = scope and self.llvm.GetMetadataKind(scope) == _SUBPROGRAM
        return self._text(scope, _SCOPE_NAME) if is_local else ""

    @property
    def type(self) -> int:
        """A handle, which variables of one type share."""
        return self._operands(self.node)[_TYPE]

    def members(self) -> Iterator[tuple[str, int]]:
        """Each scalar in it, as a path such as `.next` or `[].name` and an offset in bytes."""
        return self._members(self.type, "", 0)

    def _members(self, type: int, path: str, bits: int) -> Iterator[tuple[str, int]]:
        llvm = self.llvm
        # Typedefs and qualifiers have no size of their own, as pointers do.
        while type and llvm.GetMetadataKind(type) == _DERIVED_TYPE:
            if llvm.DITypeGetSizeInBits(type):
                break
            type = self._operands(type)[_TYPE]
        parts = (
            self._operands(type) if type and llvm.GetMetadataKind(type) == _COMPOSITE_TYPE else []
        )
        elements = self._operands(parts[_ELEMENTS]) if parts and parts[_ELEMENTS] else []
        fields = [each for each in elements if each and llvm.GetMetadataKind(each) == _DERIVED_TYPE]
        if elements and elements[0] and llvm.GetMetadataKind(elements[0]) == _SUBRANGE:
            yield from self._members(parts[_TYPE], path + "[]" * len(elements), bits)
        elif not fields:
            yield path, bits // 8
        for field in filter(llvm.DITypeGetSizeInBits, fields):
            name, offset = self._text(field, _SCOPE_NAME), llvm.DITypeGetOffsetInBits(field)
            inner = f"{path}.{name}" if name else path
            yield from self._members(self._operands(field)[_TYPE], inner, bits + offset)

    def _operands(self, node: int) -> list[int]:
        wrapped = _wrapped_operands(self.llvm, self.llvm.MetadataAsValue(self.context, node))
        return [self.llvm.ValueAsMetadata(each) if each else 0 for each in wrapped]

    def _text(self, node: int, position: int) -> str:
        text = _wrapped_operands(self.llvm, self.llvm.MetadataAsValue(self.context, node))[position]
        return self.llvm.sized_text(self.llvm.GetMDString, text) if text else ""


def location(value: Value) -> Location | None:
    """Of an instruction, a function or a global variable. The path is whole."""
    llvm, kind = value.llvm, value.kind
    if kind is ValueKind.VARIABLE:
        return variable.location if (variable := global_variable(value)) else None
    if kind is ValueKind.FUNCTION and (node := llvm.GetSubprogram(value.handle)):
        return Location(_path(llvm, llvm.DIScopeGetFile(node)), llvm.DISubprogramGetLine(node))
    if kind is ValueKind.INSTRUCTION and (node := llvm.InstructionGetDebugLoc(value.handle)):
        file = _path(llvm, llvm.DIScopeGetFile(llvm.DILocationGetScope(node)))
        line = llvm.DILocationGetLine(node)
        return Location(file, line, llvm.DILocationGetColumn(node)) if line else None
    return None


def source_name(function: Value) -> str:
    """Linking renames static functions that share a name, and C++ mangles them all."""
    node = function.llvm.GetSubprogram(function.handle)
    return (node and _described(function, node)._text(node, _SCOPE_NAME)) or function.name


def global_variable(value: Value) -> Variable | None:
    llvm, count = value.llvm, ctypes.c_size_t()
    entries = llvm.GlobalCopyAllMetadata(value.handle, ctypes.byref(count))
    nodes = [llvm.ValueMetadataEntriesGetMetadata(entries, at) for at in range(count.value)]
    llvm.DisposeValueMetadataEntries(entries)
    for node in nodes:
        if llvm.GetMetadataKind(node) == _GLOBAL_EXPRESSION:
            return _described(value, llvm.DIGlobalVariableExpressionGetVariable(node))
    return None


def binding(call: Value) -> tuple[Value, Variable] | None:
    """What a call of `llvm.dbg.value` says that a variable holds, or a call of
    `llvm.dbg.declare` says is its address."""
    llvm, subject = call.llvm, call.operand(0).handle
    if llvm.GetMetadataKind(llvm.ValueAsMetadata(subject)) not in (_CONSTANT, _LOCAL):
        return None
    (value,) = _wrapped_operands(llvm, subject)
    return call.values[value], _described(call, llvm.ValueAsMetadata(call.operand(1).handle))


def _described(value: Value, node: int) -> Variable:
    llvm = value.llvm
    return Variable(llvm, llvm.GetTypeContext(llvm.TypeOf(value.handle)), node)


def _wrapped_operands(llvm: Library, wrapped: int) -> list[int]:
    operands = (ctypes.c_void_p * llvm.GetMDNodeNumOperands(wrapped))()
    llvm.GetMDNodeOperands(wrapped, operands)
    return list(operands)


def _path(llvm: Library, file: int | None) -> str:
    if not file:
        return ""
    parts = (llvm.DIFileGetDirectory, llvm.DIFileGetFilename)
    return _joined(*(llvm.sized_text(part, file) for part in parts))


@functools.cache
def _joined(folder: str, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))
