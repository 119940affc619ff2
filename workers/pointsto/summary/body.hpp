// Walks a function's body for what has an effect: stores, calls and returns.
#pragma once

#include "cloning.hpp"
#include "constructors.hpp"

// Such as `p8.p8.i4`, with the result first. All pointers are alike, and a variadic type has none.
inline std::string signature_of(const Type &function) {
    if (function.is_variadic) return "";
    std::string text;
    for (const Type *part : function.members) {
        text += text.empty() ? "" : ".";
        text += "vfipfsavo"[int(part->kind)] + std::to_string(part->size);
    }
    return text;
}

// The C API has no getter for it before LLVM 18. It is printed in quotes, with `\0A` for a newline.
inline std::string assembly_text(Value assembly) {
    char *printed = LLVMPrintValueToString(assembly.handle);
    std::string text = printed;
    LLVMDisposeMessage(printed);
    size_t start = text.find('"') + 1;
    text = text.substr(start, text.find('"', start) - start);
    for (size_t at; (at = text.find('\\')) != text.npos;) text.replace(at, 3, " ");
    return text;
}

enum class Intrinsic { NONE, IDLE, NAMES_VALUE, NAMES_ADDRESS, VA_START, COPIES };

// Tells those apart that the walk sees to. The others have models, as those that copy do too.
inline Intrinsic intrinsic_of(Value callee) {
    std::string_view name = callee.is(ValueKind::FUNCTION) ? callee.name() : "";
    if (name == "llvm.dbg.value") return Intrinsic::NAMES_VALUE;
    if (name == "llvm.dbg.declare") return Intrinsic::NAMES_ADDRESS;
    if (starts_with(name, "llvm.va_start")) return Intrinsic::VA_START;
    for (std::string_view copier : {"llvm.memcpy", "llvm.memmove"})
        if (starts_with(name, copier)) return Intrinsic::COPIES;
    bool is_note = starts_with(name, "llvm.dbg.") || starts_with(name, "llvm.lifetime.");
    return is_note || is_type_test(callee) ? Intrinsic::IDLE : Intrinsic::NONE;
}

struct Walk {
    ModuleState module;
    const std::unordered_set<Value> indirect;  // calls that count as such, whatever they look like
    const bool names_values;
    Cloning cloning{module.types, indirect};
    Map<const Type *, Text> signatures;
    Map<Handle, Intrinsic> intrinsics;

    Intrinsic intrinsic(Value callee) {
        if (Intrinsic *known = intrinsics.find(callee.handle)) return *known;
        return intrinsics[callee.handle] = intrinsic_of(callee);
    }

    Text signature(const Type &function) {
        if (Text *known = signatures.find(&function)) return *known;
        return signatures[&function] = module.summary.text(signature_of(function));
    }
};

class Body {
  public:
    // `owner` is the function itself, or the one for which this is a clone.
    Body(Walk &walk, Value function, Variable owner)
        : walk(walk), module(walk.module), summary(module.summary), types(module.types),
          function(function), parameters(function.parameters()),
          flow(module, owner, module.source.function_name(function)) {}

    // Walks it in the context that all calls share, other than those that have their own.
    void summarise() {
        const Type &type = types[function.value_type()];
        flow.at(function, Action::NONE);
        FunctionRow row{flow.owner, NOTHING, NOTHING, result_kind(*type.members[0])};
        row.result = type.members[0]->size ? summary.variable() : NOTHING;
        row.used = used_parameters();
        row.signature = walk.signature(type);
        row.first_parameter = summary.parameters.size();
        row.count = parameters.size();
        for (size_t at = 0; at < parameters.size(); at++) summary.parameters.push_back(port(at));
        if (type.is_variadic) {
            variable_arguments = flow.allocate(ObjectKind::VARARGS, 1);
            flow.store(variable_arguments, row.rest = summary.variable());
        }
        summary.functions.push_back(row);
        if (summary.is_optimised) list_inlined_calls();
        run(row.result);
        if (row.result_kind == ResultKind::POINTER) list_returned_values();
    }

  private:
    // On every target, the pointers in a va_list are among its first words.
    static constexpr int POINTERS_IN_VA_LIST = 3;

    Walk &walk;
    ModuleState &module;
    Summary &summary;
    Types &types;
    const Value function;
    const Values parameters;
    Flow flow;
    Variable variable_arguments = NOTHING;
    bool is_base_subobject = false;

    int used_parameters() const {
        int count = parameters.size();
        if (function.is_declaration()) return count;
        while (count && !LLVMGetFirstUse(parameters[count - 1].handle)) count--;
        return count;
    }

    // The variable that an argument goes into.
    Variable port(int position) {
        Handle copied = function.passed_by_value(position);
        if (!copied) return flow[parameters[position]];
        Variable port = summary.variable();
        flow.read({port}, types[copied], flow[parameters[position]]);
        return port;
    }

    void run(Variable result) {
        // No call can go through the vtable that such a constructor or destructor sets.
        bool has_dead_vptr = (is_base_subobject || is_destructor(function)) && is_inert(function);
        for (Value instruction : function.instructions()) {
            switch (instruction.opcode()) {
            case Opcode::STORE:
                if (!has_dead_vptr || vptr_set_by(instruction) != 0) store(instruction);
                break;
            case Opcode::RET:
                flow.at(instruction, Action::RETURN);
                if (instruction.operand_count()) flow.copy(result, flow[instruction.operand(0)]);
                break;
            case Opcode::PTRTOINT:
                flow.at(instruction, Action::ASSIGN);
                if (!is_only_compared(instruction)) flow.expose(instruction.operand(0));
                break;
            case Opcode::ATOMICRMW: case Opcode::CMPXCHG: exchange(instruction); break;
            case Opcode::CALL: case Opcode::INVOKE: case Opcode::CALLBR: call(instruction); break;
            default: break;
            }
        }
        flow.finish();
    }

    // Whether an address becomes a number only to be compared with another or with a constant, or
    // to be subtracted from another.
    static bool is_only_compared(Value number) {
        for (Value user : number.users()) {
            if (!user.is(Opcode::SUB) && !user.is(Opcode::ICMP)) return false;
            Value other = user.operand(user.operand(0) == number);
            bool is_test = user.is(Opcode::ICMP) && other.is(ValueKind::INTEGER);
            if (!is_test && !other.is(Opcode::PTRTOINT)) return false;
        }
        return true;
    }

    void store(Value instruction) {
        flow.at(instruction, Action::WRITE);
        Value value = instruction.operand(0);
        if (flow[value])
            flow.write(flow.accessed(instruction.operand(1), types[value.type()]), value);
        flow.keep_tested_numbers(instruction);
    }

    void exchange(Value instruction) {
        flow.at(instruction, Action::WRITE);
        Value value = instruction.operands().back();
        const Type &type = types[value.type()];
        Location location = flow.accessed(instruction.operand(0), type);
        Variable old = flow[instruction];
        if (instruction.is(Opcode::CMPXCHG)) {
            flow.store(flow.box(type, flow[instruction]), old = summary.variable());
        } else if (LLVMGetAtomicRMWBinOp(instruction.handle) != 0) {  // any but an exchange
            for (Variable operand : {old, flow[value]})
                flow.store(location.pointer, flow.moved(operand, ANYWHERE), location.member);
        }
        flow.read(location, type, old);
        flow.write(location, value);
    }

    void call(Value instruction) {
        Value callee = instruction.callee();
        Intrinsic intrinsic = walk.intrinsic(callee);
        if (intrinsic == Intrinsic::IDLE) return;
        if (intrinsic == Intrinsic::NAMES_ADDRESS) return name_variable(instruction, false);
        if (intrinsic == Intrinsic::NAMES_VALUE) return name_variable(instruction, true);
        // Only an optimiser makes a tail call outside a thunk.
        if (instruction.is(Opcode::CALL) && LLVMIsTailCall(instruction.handle))
            summary.is_optimised |= !starts_with(function.name(), "_ZT");
        flow.at(instruction, Action::PASS);
        if (intrinsic == Intrinsic::COPIES)
            flow.reinterpret(instruction.operand(0), instruction.operand(1));
        if (intrinsic == Intrinsic::VA_START) {
            for (int at = 0; at < POINTERS_IN_VA_LIST; at++)
                flow.store(flow.moved(flow[instruction.operand(0)], {at}), variable_arguments);
        } else if (walk.cloning.has_own_context(instruction)) {
            call_in_own_context(instruction, callee);
        } else {
            add_call(instruction, callee);
        }
    }

    void name_variable(Value note, bool is_value) {
        if (is_value && !walk.names_values) return;
        Value subject = Source::subject_of(note);
        if (!subject) return;
        // An address that is no local's is such as that of a struct that is passed in memory.
        Role role = subject.is(Opcode::ALLOCA) ? Role::LOCAL : Role::ADDRESS;
        flow.at(note, Action::ASSIGN);
        module.source.name_local(note, flow.owner, flow[subject], is_value ? Role::VALUE : role);
    }

    CallRow row_of(Value call, Variable callee) {
        CallRow row{flow.owner, flow[function], callee, NOTHING, CallKind::DIRECT};
        row.place = module.source.place(call);
        return row;
    }

    // They are only for the call graph.
    void list_inlined_calls() {
        std::unordered_set<Value> listed;
        for (Value instruction : function.instructions())
            for (Value callee : module.source.inlined_in(instruction))
                if (!callee.is_declaration() && listed.insert(callee).second)
                    summary.calls.push_back(row_of(instruction, flow[callee]));
    }

    void call_in_own_context(Value call, Value callee) {
        summary.calls.push_back(row_of(call, flow[callee]));  // only for the call graph
        Body clone(walk, callee, flow.owner);
        clone.is_base_subobject = constructs_base(call);
        clone.flow.at(callee, Action::NONE);
        Values arguments = call.arguments();
        for (size_t at = 0; at < arguments.size(); at++)
            flow.copy(clone.port(at), flow[arguments[at]]);
        clone.run(flow.result(call));
    }

    void add_call(Value call, Value callee) {
        const Type &type = types[LLVMGetCalledFunctionType(call.handle)];
        Values arguments = call.arguments();
        size_t declared = type.members.size() - 1;
        CallRow row = row_of(call, flow[LLVMGetCalledValue(call.handle)]);
        row.result = flow.result(call);
        row.result_kind = result_kind(*type.members[0]);
        row.signature = walk.signature(type);
        if (LLVMIsAInlineAsm(callee.handle)) {
            row.kind = CallKind::ASSEMBLY;
            summary.assembly.push_back({summary.text(assembly_text(callee)), row.place});
        } else if (!callee.is(ValueKind::FUNCTION) || walk.indirect.count(call)) {
            bool may_be_old = type.is_variadic && arguments.size() == declared;
            row.kind = may_be_old ? CallKind::UNPROTOTYPED : CallKind::INDIRECT;
            row.slot = summary.text(slot_of_call(call, types));
        }
        bool is_external = row.kind == CallKind::DIRECT && !has_final_body(callee);
        row.first_argument = summary.arguments.size();
        row.count = arguments.size();
        for (size_t at = 0; at < arguments.size(); at++) {
            Variable passed = flow[arguments[at]];
            // `va_arg` reads a struct itself from among the arguments.
            if (at >= declared && call.passed_by_value(at))
                passed = flow.load(flow.moved(passed, ANYWHERE));
            summary.arguments.push_back(
                describe_argument(arguments[at], passed, parameters, is_external, module));
        }
        if (is_external && keeps_extents(summary.arguments, row.first_argument, types.word))
            flow.assume_bounds();
        summary.calls.push_back(row);
    }

    void list_returned_values() {
        for (Value value : returned_values(function)) {
            Variable call_result = value.is_call() ? flow[value] : NOTHING;
            int parameter = parameter_position(value, parameters);
            summary.returns.push_back({flow.owner, call_result, parameter});
        }
    }
};
