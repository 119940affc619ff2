// The part of LLVM's C API that native code calls, declared here so that no headers are needed.
// The symbols come from the libLLVM that `library.py` finds, which must be loaded globally first.
// They are weak, so a function that one version lacks matters only if it is called.
#pragma once

#include <cstddef>

typedef void *Handle;

#define LLVM_API(result, name, ...) extern "C" __attribute__((weak)) result LLVM##name(__VA_ARGS__)

// Reading and passes
LLVM_API(int, ParseIRInContext, Handle, Handle, Handle *, char **);
LLVM_API(int, GetBitcodeModuleInContext2, Handle, Handle, Handle *);
LLVM_API(int, VerifyModule, Handle, int, char **);
LLVM_API(int, RunFunctionPassManager, Handle, Handle);
LLVM_API(unsigned, GetModuleDebugMetadataVersion, Handle);
LLVM_API(Handle, CreateMemoryBufferWithMemoryRange, const char *, size_t, const char *, int);
LLVM_API(Handle, CreateFunctionPassManagerForModule, Handle);
LLVM_API(Handle, CreatePassBuilderOptions);
LLVM_API(Handle, RunPasses, Handle, const char *, Handle, Handle);
LLVM_API(void, DisposePassManager, Handle);
LLVM_API(void, DisposePassBuilderOptions, Handle);
// A method of C++'s `Function`, which the C API lacks. LLVM 19 and later have it.
LLVM_API(void, RecordsToCalls, Handle) asm("_ZN4llvm8Function23convertFromNewDbgValuesEv");

// Modules
LLVM_API(const char *, GetModuleInlineAsm, Handle, size_t *);
LLVM_API(Handle, GetModuleContext, Handle);
LLVM_API(Handle, GetModuleDataLayout, Handle);
LLVM_API(Handle, GetNamedFunction, Handle, const char *);
LLVM_API(Handle, GetFirstFunction, Handle);
LLVM_API(Handle, GetNextFunction, Handle);
LLVM_API(Handle, GetFirstGlobal, Handle);
LLVM_API(Handle, GetNextGlobal, Handle);
LLVM_API(Handle, GetFirstGlobalAlias, Handle);
LLVM_API(Handle, GetNextGlobalAlias, Handle);
LLVM_API(Handle, GetFirstGlobalIFunc, Handle);
LLVM_API(Handle, GetNextGlobalIFunc, Handle);

// Types
LLVM_API(int, GetTypeKind, Handle);
LLVM_API(int, TypeIsSized, Handle);
LLVM_API(int, IsLiteralStruct, Handle);
LLVM_API(int, IsFunctionVarArg, Handle);
LLVM_API(unsigned, PointerSize, Handle);
LLVM_API(unsigned, GetIntTypeWidth, Handle);
LLVM_API(unsigned, GetArrayLength, Handle);
LLVM_API(unsigned, GetVectorSize, Handle);
LLVM_API(unsigned, CountParamTypes, Handle);
LLVM_API(unsigned, CountStructElementTypes, Handle);
LLVM_API(unsigned long long, ABISizeOfType, Handle, Handle);
LLVM_API(unsigned long long, OffsetOfElement, Handle, Handle, unsigned);
LLVM_API(Handle, GetElementType, Handle);
LLVM_API(Handle, GetReturnType, Handle);
LLVM_API(Handle, StructGetTypeAtIndex, Handle, unsigned);
LLVM_API(void, GetParamTypes, Handle, Handle *);
LLVM_API(const char *, GetStructName, Handle);

// Values
LLVM_API(int, GetValueKind, Handle);
LLVM_API(int, GetInstructionOpcode, Handle);
LLVM_API(int, GetConstOpcode, Handle);
LLVM_API(int, GetNumOperands, Handle);
LLVM_API(int, GetAtomicRMWBinOp, Handle);
LLVM_API(int, GetVolatile, Handle);
LLVM_API(int, IsConstantString, Handle);
LLVM_API(unsigned, GetNumIndices, Handle);
LLVM_API(const unsigned *, GetIndices, Handle);
LLVM_API(long long, ConstIntGetSExtValue, Handle);
LLVM_API(const char *, GetValueName2, Handle, size_t *);
LLVM_API(const char *, GetAsString, Handle, size_t *);
LLVM_API(char *, PrintValueToString, Handle);
LLVM_API(void, DisposeMessage, char *);
LLVM_API(Handle, TypeOf, Handle);
LLVM_API(Handle, GetOperand, Handle, unsigned);
LLVM_API(Handle, GetElementAsConstant, Handle, unsigned);
LLVM_API(Handle, GetIncomingBlock, Handle, unsigned);
LLVM_API(Handle, GetFirstUse, Handle);
LLVM_API(Handle, GetNextUse, Handle);
LLVM_API(Handle, GetUser, Handle);
LLVM_API(Handle, GetAllocatedType, Handle);
LLVM_API(Handle, GetGEPSourceElementType, Handle);
LLVM_API(Handle, IsAConstantPointerNull, Handle);
LLVM_API(Handle, IsAInlineAsm, Handle);
LLVM_API(Handle, IsAUndefValue, Handle);

// Calls
LLVM_API(int, IsTailCall, Handle);
LLVM_API(unsigned, GetNumArgOperands, Handle);
LLVM_API(unsigned, GetEnumAttributeKindForName, const char *, size_t);
LLVM_API(Handle, GetCalledValue, Handle);
LLVM_API(Handle, GetCalledFunctionType, Handle);
LLVM_API(Handle, GetEnumAttributeAtIndex, Handle, unsigned, unsigned);
LLVM_API(Handle, GetCallSiteEnumAttribute, Handle, unsigned, unsigned);
LLVM_API(Handle, GetTypeAttributeValue, Handle);

// Global variables and functions
LLVM_API(int, IsDeclaration, Handle);
LLVM_API(int, IsGlobalConstant, Handle);
LLVM_API(int, GetLinkage, Handle);
LLVM_API(int, GetVisibility, Handle);
LLVM_API(int, GetUnnamedAddress, Handle);
LLVM_API(unsigned, CountParams, Handle);
LLVM_API(const char *, GetSection, Handle);
LLVM_API(Handle, GlobalGetValueType, Handle);
LLVM_API(Handle, GetInitializer, Handle);
LLVM_API(Handle, GetParam, Handle, unsigned);
LLVM_API(Handle, GetFirstBasicBlock, Handle);
LLVM_API(Handle, GetNextBasicBlock, Handle);
LLVM_API(Handle, BasicBlockAsValue, Handle);
LLVM_API(Handle, GetBasicBlockParent, Handle);
LLVM_API(Handle, GetBasicBlockTerminator, Handle);
LLVM_API(Handle, GetFirstInstruction, Handle);
LLVM_API(Handle, GetNextInstruction, Handle);
LLVM_API(Handle, GetInstructionParent, Handle);

// Building
LLVM_API(Handle, CreateBuilderInContext, Handle);
LLVM_API(Handle, BuildLoad2, Handle, Handle, Handle, const char *);
LLVM_API(void, PositionBuilderBefore, Handle, Handle);
LLVM_API(void, SetVolatile, Handle, int);
LLVM_API(void, DisposeBuilder, Handle);
LLVM_API(void, InstructionEraseFromParent, Handle);
LLVM_API(void, RemoveEnumAttributeAtIndex, Handle, unsigned, unsigned);

// Metadata
LLVM_API(int, GetMetadataKind, Handle);
LLVM_API(unsigned, GetMDKindIDInContext, Handle, const char *, unsigned);
LLVM_API(unsigned, ValueMetadataEntriesGetKind, Handle, unsigned);
LLVM_API(unsigned, DILocationGetLine, Handle);
LLVM_API(unsigned, DILocationGetColumn, Handle);
LLVM_API(unsigned, DISubprogramGetLine, Handle);
LLVM_API(unsigned, DIVariableGetLine, Handle);
LLVM_API(const char *, GetMDString, Handle, unsigned *);
LLVM_API(const char *, DIFileGetDirectory, Handle, unsigned *);
LLVM_API(const char *, DIFileGetFilename, Handle, unsigned *);
LLVM_API(Handle, MetadataAsValue, Handle, Handle);
LLVM_API(Handle, ValueAsMetadata, Handle);
LLVM_API(Handle, GetSubprogram, Handle);
LLVM_API(Handle, InstructionGetDebugLoc, Handle);
LLVM_API(Handle, DILocationGetInlinedAt, Handle);
LLVM_API(Handle, DILocationGetScope, Handle);
LLVM_API(Handle, DIScopeGetFile, Handle);
LLVM_API(Handle, DIVariableGetFile, Handle);
LLVM_API(Handle, DIVariableGetScope, Handle);
LLVM_API(Handle, DIGlobalVariableExpressionGetVariable, Handle);
LLVM_API(Handle, GlobalCopyAllMetadata, Handle, size_t *);
LLVM_API(Handle, ValueMetadataEntriesGetMetadata, Handle, unsigned);
LLVM_API(void, DisposeValueMetadataEntries, Handle);
