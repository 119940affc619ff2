"""Finds the libLLVM that belongs to a clang, and declares the part of its C API that we call."""

import ctypes
import functools
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from workers.errors import InputError

OLDEST, NEWEST = 14, 23
"""The C API renumbers and moves things without notice, so a later one could be misread."""

_TYPES = {
    "p": ctypes.c_void_p,
    "s": ctypes.c_char_p,
    "i": ctypes.c_int,
    "u": ctypes.c_uint,
    "l": ctypes.c_longlong,
    "z": ctypes.c_size_t,
    "d": ctypes.c_double,
    "v": None,
}
_FUNCTIONS = {
    "p": "ContextCreate CreatePassBuilderOptions",
    "pp": """
        GetAllocatedType GetBasicBlockParent GetCalledValue GetBasicBlockTerminator GetElementType
        GetErrorMessage GetFirstBasicBlock GetFirstFunction GetFirstGlobal GetFirstInstruction
        GetGEPSourceElementType GetIndices GetInitializer GetInstructionParent GetModuleDataLayout
        GetNextBasicBlock GetNextFunction GetNextGlobal GetNextInstruction GetReturnType
        GetSubprogram GetTypeAttributeValue GlobalGetValueType PrintValueToString TypeOf
        ValueAsMetadata WriteBitcodeToMemoryBuffer GetBufferStart GetDiagInfoDescription
        DIGlobalVariableExpressionGetVariable DIVariableGetFile DIVariableGetScope
        InstructionGetDebugLoc DILocationGetInlinedAt GetModuleContext DILocationGetScope
        DIScopeGetFile CreateBuilderInContext Int64TypeInContext VoidTypeInContext""",
    "ip": """
        GetConstOpcode GetDiagInfoSeverity GetFCmpPredicate GetICmpPredicate GetInstructionOpcode
        GetMetadataKind GetNumOperands GetTypeKind GetValueKind IsDeclaration IsFunctionVarArg
        IsGlobalConstant TypeIsSized DITypeGetFlags""",
    "up": """
        CountParams CountParamTypes CountStructElementTypes GetArrayLength GetIntTypeWidth
        GetMDNodeNumOperands GetNumArgOperands GetNumIndices GetNumSuccessors GetVectorSize
        PointerSize DISubprogramGetLine DIVariableGetLine DILocationGetLine DILocationGetColumn
        GetByteTypeWidth""",
    "sp": "GetStructName GetTarget",
    "lp": "ConstByteGetSExtValue ConstIntGetSExtValue",
    "zp": "GetBufferSize DITypeGetOffsetInBits DITypeGetSizeInBits",
    "vp": """
        ContextDispose DisposeMemoryBuffer DisposeMessage DisposeModule DisposePassBuilderOptions
        DisposeValueMetadataEntries DisposeBuilder CallsToRecords RecordsToCalls""",
    "ppu": """
        GetElementAsConstant GetIncomingBlock GetOperand GetParam GetSuccessor GetSwitchCaseValue
        StructGetTypeAtIndex ValueMetadataEntriesGetMetadata""",
    "ppp": """
        DIFileGetDirectory DIFileGetFilename GetAsString GetMDString GetValueName2
        GlobalCopyAllMetadata MetadataAsValue""",
    "vpp": "GetParamTypes PositionBuilderBefore",
    "ipp": "LinkModules2",
    "ppps": "BuildNot",
    "dpp": "ConstRealGetDouble",
    "zpp": "ABISizeOfType",
    "zppu": "OffsetOfElement",
    "usz": "GetEnumAttributeKindForName",
    "vpi": "SetIsNewDbgInfoFormat",
    "vpuu": "RemoveEnumAttributeAtIndex",
    "ppuu": "GetCallSiteEnumAttribute GetEnumAttributeAtIndex",
    "vppp": "ContextSetDiagnosticHandler",
    "ipip": "VerifyModule",
    "pszs": "CreateMemoryBufferWithMemoryRangeCopy",
    "ipppp": "ParseIRInContext",
    "ppspp": "RunPasses",
    "ppli": "ConstInt",
    "ppsp": "AddFunction",
    "pppui": "FunctionType",
    "ppppis": "BuildIntCast2",
    "pppppus": "BuildCall2",
}
"""By signature: the result's letter in `_TYPES`, then each argument's."""
_SIGNATURES = {name: letters for letters, names in _FUNCTIONS.items() for name in names.split()}
_METHODS = {
    "CallsToRecords": "_ZN4llvm8Function21convertToNewDbgValuesEv",
    "RecordsToCalls": "_ZN4llvm8Function23convertFromNewDbgValuesEv",
}
"""Of C++'s `Function`, for what the C API stopped doing in LLVM 21."""


class Library:
    """Its attributes are the C functions, without their `LLVM` prefix. Handles are integers."""

    def __init__(self, path: str, version: str) -> None:
        self.path = path
        self.version = version
        self.major = int(version.partition(".")[0])
        # These calls are too short to be worth giving up the interpreter's lock for.
        self._loaded = ctypes.PyDLL(path)

    def __getattr__(self, name: str) -> Any:
        if name not in _SIGNATURES:
            raise AttributeError(name)
        function = getattr(self._loaded, _METHODS.get(name, f"LLVM{name}"))
        function.restype, *arguments = (_TYPES[letter] for letter in _SIGNATURES[name])
        function.argtypes = arguments
        setattr(self, name, function)
        return function

    def sized_bytes(self, function: Any, handle: int) -> bytes:
        """Call a function that returns characters and writes down how many."""
        length = ctypes.c_size_t()
        start = function(handle, ctypes.byref(length))
        return ctypes.string_at(start, length.value) if start else b""

    def sized_text(self, function: Any, handle: int) -> str:
        return self.sized_bytes(function, handle).decode(errors="replace")

    def take_message(self, message: int | None) -> str:
        text = ctypes.string_at(message).decode(errors="replace") if message else ""
        self.DisposeMessage(message)
        return text


@functools.cache
def library_of(clang: str = "clang") -> Library:
    """Find the libLLVM of `clang`, which is a name on PATH or a path."""
    found = shutil.which(clang)
    if found is None:
        raise InputError(f"there is no `{clang}`", "install clang, or put it on PATH")
    program = Path(found).resolve()
    version = re.search(r"clang version (\d+[.\d]*)", _output(found, "--version"))
    if version is None:
        raise InputError(f"`{clang}` is not a clang", "LLVM IR needs one")
    major = int(version[1].partition(".")[0])
    if not OLDEST <= major <= NEWEST:
        raise InputError(f"`{clang}` is of LLVM {version[1]}", f"use clang {OLDEST} to {NEWEST}")
    linked = re.findall(r"=> (/.*/libLLVM[-.][^/]*) \(", _output("ldd", str(program)))
    # A clang may be linked statically, or stand behind a wrapper such as ccache.
    resources = Path(_output(found, "-print-resource-dir").strip())
    beside = sorted(resources.parent.parent.glob(f"libLLVM*{major}*"))
    for path in [*linked, *map(str, beside)]:
        if ".so" in Path(path).name:
            return Library(path, version[1])
    remedy = "use a clang from your distribution or from conda-forge, which come with it"
    raise InputError(f"`{clang}` has no shared libLLVM {major} to read IR with", remedy)


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
