// Reads a module and runs mem2reg, in such a way that the pass loses nothing that the source says.
//
// Locals in registers make the analysis smaller, and flow-sensitive for them. But `f = g; f();`
// becomes a direct call, and after `p = &x` there may be no `x` left for `p` to point to.
#pragma once

#include <unordered_set>

#include "source.hpp"

// At the second return of such a function, a local may hold what any later statement gave it.
inline bool returns_twice(Value function) {
    for (std::string_view known : {"setjmp", "getcontext", "swapcontext", "vfork"})
        if (ends_with(function.name(), known)) return true;
    return false;
}

inline bool is_addressed(Value local) {
    for (Value user : local.users()) {
        if (user.is(Opcode::STORE) && user.operand(0) == local) return true;
        if (user.is(Opcode::BITCAST) || user.is(Opcode::GETELEMENTPTR)) return true;
    }
    return false;
}

// Whether the pass will put it into registers.
inline bool is_only_accessed(Value local) {
    Handle type = LLVMGetAllocatedType(local.handle);
    for (Handle use = LLVMGetFirstUse(local.handle); use; use = LLVMGetNextUse(use)) {
        Value user = LLVMGetUser(use);
        if (!user.is(Opcode::LOAD) && !user.is(Opcode::STORE)) return false;
        Value moved = user.is(Opcode::LOAD) ? user : user.operand(0);
        if (moved == local || moved.type() != type || LLVMGetVolatile(user.handle)) return false;
    }
    return true;
}

// A volatile load stops the pass from promoting it.
inline void keep_in_memory(Value local, Handle builder) {
    LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(local.handle));
    Handle type = LLVMGetAllocatedType(local.handle);
    LLVMSetVolatile(LLVMBuildLoad2(builder, type, local.handle, ""), true);
}

class Reading {
  public:
    Handle module = nullptr;             // if it could be read
    std::unordered_set<Value> indirect;  // calls that are so in the source, and may not look it now

    // `content` ends before a NUL. `version` is LLVM's major one.
    Reading(Handle context, std::string_view content, bool is_trusted, int version,
            bool names_values)
        : names_values(names_values), builder(LLVMCreateBuilderInContext(context)) {
        Handle text = LLVMCreateMemoryBufferWithMemoryRange(content.data(), content.size(), "", 0);
        if (is_trusted) read_unverified(context, text);
        else read_verified(context, text);
        LLVMDisposeBuilder(builder);
        if (module && has_locals) promote();
        if (!module) return;
        // Variables are then named by calls of llvm.dbg.*, as they were before LLVM 19.
        if (version == 19 || version == 20) LLVMSetIsNewDbgInfoFormat(module, false);
        if (version >= 21)
            for (Value function : functions_of(module)) LLVMRecordsToCalls(function.handle);
    }

  private:
    const bool names_values;
    const Handle builder;
    bool has_locals = false;

    // A pass manager with no passes makes LLVM read a function's body, and verify nothing.
    void read_unverified(Handle context, Handle bitcode) {
        if (LLVMGetBitcodeModuleInContext2(context, bitcode, &module)) return;
        Handle no_passes = LLVMCreateFunctionPassManagerForModule(module);
        for (Value function : functions_of(module)) {
            LLVMRunFunctionPassManager(no_passes, function.handle);
            prepare(function);
        }
        LLVMDisposePassManager(no_passes);
    }

    void read_verified(Handle context, Handle text) {
        constexpr int DEBUG_VERSION = 3, RETURN_STATUS = 2;
        char *complaint;
        if (LLVMParseIRInContext(context, text, &module, &complaint)) return;
        // LLVM verifies a module with debug information as it reads it, and exits if that fails.
        bool is_verified = LLVMGetModuleDebugMetadataVersion(module) == DEBUG_VERSION;
        if (!is_verified && LLVMVerifyModule(module, RETURN_STATUS, nullptr)) module = nullptr;
        else for (Value function : functions_of(module)) prepare(function);
    }

    void prepare(Value function) {
        Values locals, notes;
        bool is_resumed = false;
        for (Value instruction : function.instructions()) {
            if (instruction.is(Opcode::ALLOCA)) locals.push_back(instruction);
            if (!instruction.is_call()) continue;
            Value callee = instruction.callee();
            if (callee.is_instruction()) indirect.insert(instruction);
            else if (callee.name() == "llvm.dbg.declare") notes.push_back(instruction);
            else is_resumed |= returns_twice(callee);
        }
        for (Value local : locals)
            if (is_resumed || (names_values && is_addressed(local))) keep_in_memory(local, builder);
        // The pass would name each value of such a local, which is much of its work.
        for (Value note : notes) {
            if (names_values || is_resumed) break;
            Value local = Source::subject_of(note);
            if (local && local.is(Opcode::ALLOCA) && is_only_accessed(local))
                LLVMInstructionEraseFromParent(note.handle);
        }
        static const unsigned optnone = LLVMGetEnumAttributeKindForName("optnone", 7);
        if (!locals.empty()) LLVMRemoveEnumAttributeAtIndex(function.handle, ~0u, optnone);
        has_locals |= !locals.empty();
    }

    void promote() {
        Handle options = LLVMCreatePassBuilderOptions();
        if (LLVMRunPasses(module, "mem2reg", nullptr, options)) module = nullptr;
        LLVMDisposePassBuilderOptions(options);
    }
};
