// Decides which calls get a context of their own.
//
// A small function that returns or stores a pointer would mix up the pointers of all its callers,
// so it is walked again for each call that its own module makes. Getters, setters, constructors and
// factories are such functions.
#pragma once

#include "arguments.hpp"
#include "symbols.hpp"

class Cloning {
  public:
    Cloning(Types &types, const std::unordered_set<Value> &indirect)
        : types(types), indirect(indirect) {}

    bool has_own_context(Value call) {
        Value callee = call.callee();
        if (!callee.is(ValueKind::FUNCTION) || indirect.count(call)) return false;
        // Through an alias or a cast, the function may be another, or take other arguments.
        return callee == LLVMGetCalledValue(call.handle) && size_of(callee) > 0 &&
               LLVMGetCalledFunctionType(call.handle) == callee.value_type();
    }

  private:
    // In instructions, with those of the functions that it clones in turn.
    static constexpr int MAX_SIZE = 48, MAX_SIZE_WITH_ANY_CALLERS = 8, MAX_SIZE_OF_ALL_CLONES = 600;
    static constexpr int MAX_DEPTH = 16, IN_PROGRESS = -1;

    Types &types;
    const std::unordered_set<Value> &indirect;
    std::unordered_map<Value, int> sizes;
    int depth = 0;

    // Zero if it is not cloned, and IN_PROGRESS for a recursive call.
    int size_of(Value function) {
        auto [found, is_new] = sizes.try_emplace(function, 0);
        int &size = found->second;
        if (is_new && depth < MAX_DEPTH && is_candidate(function)) {
            size = IN_PROGRESS, depth++;
            int own = measured(function);
            size = own && !may_wrap_allocator(function) ? own : 0, depth--;
        }
        return size;
    }

    bool is_candidate(Value function) {
        return has_final_body(function) && !types[function.value_type()].is_variadic;
    }

    int measured(Value function) {
        int size = 0;
        bool moves_pointers = false;
        for (Value instruction : function.instructions()) {
            if (size > MAX_SIZE || instruction.is(Opcode::INTTOPTR)) return 0;
            if (!instruction.is_call()) {
                size += !instruction.is(Opcode::BITCAST);
                bool hands_on = instruction.is(Opcode::STORE) || instruction.is(Opcode::RET);
                if (hands_on && instruction.operand_count())
                    moves_pointers |= is_pointer(instruction.operand(0));
                continue;
            }
            Value callee = instruction.callee();
            if (!callee.is(ValueKind::FUNCTION) || indirect.count(instruction)) return 0;
            if (starts_with(callee.name(), "llvm.dbg.")) continue;
            if (size_of(callee) == IN_PROGRESS) return 0;  // Its clones would have no end.
            bool is_cloned = has_own_context(instruction);
            size += is_cloned ? size_of(callee) : 1;
            moves_pointers |= is_cloned || starts_with(callee.name(), "llvm.mem");
        }
        if (!moves_pointers || size > MAX_SIZE) return 0;
        if (size <= MAX_SIZE_WITH_ANY_CALLERS) return size;
        return size * function.users().size() <= MAX_SIZE_OF_ALL_CLONES ? size : 0;
    }

    bool is_pointer(Value value) {
        return result_kind(types[value.type()]) != ResultKind::NUMBER && !value.is_null();
    }

    // Linking gives each caller of such a wrapper an object of the size that it asks for.
    bool may_wrap_allocator(Value function) {
        if (types[function.value_type()].members[0]->kind != TypeKind::POINTER) return false;
        bool passes_size = false;
        for (Value returned : returned_values(function)) {
            if (returned.is_null() || returned.is(ValueKind::ARGUMENT)) continue;
            if (!returned.is_call() || has_own_context(returned)) return false;
            for (Value argument : returned.arguments())
                if (types[argument.type()].kind == TypeKind::INTEGER)
                    passes_size |= parameter_factors(argument, function.parameters()) != 0;
        }
        return passes_size;
    }
};
