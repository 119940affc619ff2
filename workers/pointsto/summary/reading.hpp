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

inline bool marks_lifetime(Value user) {
    if (user.is_call()) return starts_with(user.callee().name(), "llvm.lifetime.");
    Values users = user.is(Opcode::BITCAST) ? user.users() : Values{};
    return !users.empty() && std::all_of(users.begin(), users.end(), marks_lifetime);
}

// Whether the pass will put it into registers.
inline bool is_only_accessed(Value local) {
    Handle type = LLVMGetAllocatedType(local.handle);
    for (Handle use = LLVMGetFirstUse(local.handle); use; use = LLVMGetNextUse(use)) {
        Value user = LLVMGetUser(use);
        Opcode opcode = user.opcode();
        if (opcode != Opcode::LOAD && opcode != Opcode::STORE) {
            if (marks_lifetime(user)) continue;
            return false;
        }
        Value moved = opcode == Opcode::LOAD ? user : user.operand(0);
        if (moved == local || moved.type() != type || LLVMGetVolatile(user.handle)) return false;
    }
    return true;
}

// Whether it has variables in memory. Clang puts them first.
inline bool has_locals(Value function) {
    Handle entry = LLVMGetFirstBasicBlock(function.handle);
    return entry && Value(LLVMGetFirstInstruction(entry)).is(Opcode::ALLOCA);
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
    Reading(Handle context, std::string_view content, int version, bool names_values)
        : names_values(names_values), builder(LLVMCreateBuilderInContext(context)) {
        Handle text = LLVMCreateMemoryBufferWithMemoryRange(content.data(), content.size(), "", 0);
        // Text may be typed by hand. Bitcode is LLVM's own, and verifying it doubles the time.
        if (starts_with(content, "BC\xc0\xde")) read_unverified(context, text);
        else read_verified(context, text);
        LLVMDisposeBuilder(builder);
        if (module && can_promote) promote();
        if (!module || version < 19) return;
        // Variables are then named by calls of llvm.dbg.*, as they were before LLVM 19.
        for (Value function : functions_of(module))
            if (names_values || has_locals(function)) LLVMRecordsToCalls(function.handle);
    }

  private:
    enum class Callee { UNSEEN, OTHER, DECLARES_VARIABLE, RETURNS_TWICE };

    const bool names_values;
    const Handle builder;
    bool can_promote = false;
    Map<Handle, Callee> callees;

    Callee kind_of(Value callee) {
        Callee &kind = callees[callee.handle];
        if (kind != Callee::UNSEEN) return kind;
        if (callee.name() == "llvm.dbg.declare") return kind = Callee::DECLARES_VARIABLE;
        return kind = returns_twice(callee) ? Callee::RETURNS_TWICE : Callee::OTHER;
    }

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
            Opcode opcode = instruction.opcode();
            if (opcode == Opcode::ALLOCA) locals.push_back(instruction);
            if (!is_call(opcode)) continue;
            Value callee = instruction.callee();
            if (callee.is_instruction()) indirect.insert(instruction);
            else if (kind_of(callee) == Callee::DECLARES_VARIABLE) notes.push_back(instruction);
            else is_resumed |= kind_of(callee) == Callee::RETURNS_TWICE;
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
        if (std::none_of(locals.begin(), locals.end(), is_only_accessed)) return;
        static const unsigned optnone = LLVMGetEnumAttributeKindForName("optnone", 7);
        LLVMRemoveEnumAttributeAtIndex(function.handle, ~0u, optnone);
        can_promote = true;
    }

    void promote() {
        Handle options = LLVMCreatePassBuilderOptions();
        if (LLVMRunPasses(module, "mem2reg", nullptr, options)) module = nullptr;
        LLVMDisposePassBuilderOptions(options);
    }
};
