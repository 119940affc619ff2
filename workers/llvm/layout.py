"""The types of IR, with their sizes and offsets on the module's target."""

import ctypes
from dataclasses import dataclass
from enum import Enum, auto

from workers.llvm.library import Library


class TypeKind(Enum):
    VOID = auto()
    FLOAT = auto()
    INTEGER = auto()
    POINTER = auto()
    FUNCTION = auto()
    STRUCT = auto()
    ARRAY = auto()
    VECTOR = auto()
    OTHER = auto()


_KINDS = dict.fromkeys((1, 2, 3, 4, 5, 6, 18), TypeKind.FLOAT) | {
    0: TypeKind.VOID,
    8: TypeKind.INTEGER,
    9: TypeKind.FUNCTION,
    10: TypeKind.STRUCT,
    11: TypeKind.ARRAY,
    12: TypeKind.POINTER,
    13: TypeKind.VECTOR,
}
_BYTES = 21


@dataclass(frozen=True, eq=False, slots=True)
class Type:
    """Equal types are one object. What a pointer points to is left out, as LLVM 15 leaves it."""

    kind: TypeKind
    size: int = 0
    """In bytes, padding included. Zero if it has none, as an opaque struct has none."""
    members: tuple["Type", ...] = ()
    """A struct's fields; an array's or vector's element; a function's result and parameters."""
    offsets: tuple[int, ...] = ()
    """Of a struct's fields."""
    count: int = 0
    """An array's or vector's elements, or an integer's bits."""
    name: str = ""
    is_variadic: bool = False
    is_bytes: bool = False
    """Whether an integer is of a byte type, such as `b32`, which LLVM 23 has."""


class Types(dict[int, Type]):
    """By LLVM's handle."""

    def __init__(self, library: Library, module: int) -> None:
        self._llvm = library
        self._layout = library.GetModuleDataLayout(module)
        self.pointer_size: int = library.PointerSize(self._layout)

    def __missing__(self, handle: int) -> Type:
        self[handle] = described = self._describe(handle)
        return described

    def _describe(self, handle: int) -> Type:
        llvm = self._llvm
        if (number := llvm.GetTypeKind(handle)) == _BYTES:
            bits = llvm.GetByteTypeWidth(handle)
            return Type(TypeKind.INTEGER, self._size(handle), count=bits, is_bytes=True)
        match kind := _KINDS.get(number, TypeKind.OTHER):
            case TypeKind.FLOAT | TypeKind.POINTER:
                return Type(kind, self._size(handle))
            case TypeKind.INTEGER:
                return Type(kind, self._size(handle), count=llvm.GetIntTypeWidth(handle))
            case TypeKind.ARRAY | TypeKind.VECTOR:
                element = self[llvm.GetElementType(handle)]
                length = llvm.GetArrayLength if kind is TypeKind.ARRAY else llvm.GetVectorSize
                size = self._size(handle) if element.size else 0
                return Type(kind, size, (element,), count=length(handle))
            case TypeKind.STRUCT:
                return self._struct(handle)
            case TypeKind.FUNCTION:
                parameters = (ctypes.c_void_p * llvm.CountParamTypes(handle))()
                llvm.GetParamTypes(handle, parameters)
                members = tuple(self[each] for each in (llvm.GetReturnType(handle), *parameters))
                return Type(kind, members=members, is_variadic=bool(llvm.IsFunctionVarArg(handle)))
        return Type(kind)

    def _struct(self, handle: int) -> Type:
        llvm = self._llvm
        name = (llvm.GetStructName(handle) or b"").decode(errors="replace")
        if not llvm.TypeIsSized(handle):
            return Type(TypeKind.STRUCT, name=name)
        places = range(llvm.CountStructElementTypes(handle))
        members = tuple(self[llvm.StructGetTypeAtIndex(handle, place)] for place in places)
        offsets = tuple(llvm.OffsetOfElement(self._layout, handle, place) for place in places)
        return Type(TypeKind.STRUCT, self._size(handle), members, offsets, name=name)

    def _size(self, handle: int) -> int:
        return int(self._llvm.ABISizeOfType(self._layout, handle))
