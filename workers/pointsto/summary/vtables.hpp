// Recognises the virtual calls and vtables of the Itanium C++ ABI.
//
// A slot is spelled `#2` for the third entry of any vtable, or `_ZTS5Shape#2` for that of a class
// derived from Shape. Classes are known only in IR that was made with `flags.CLASS_HIERARCHY`.
#pragma once

#include <map>

#include "flow.hpp"

inline bool is_vtable(Value value) {
    std::string_view name = value.is(ValueKind::VARIABLE) ? value.name() : "";
    return starts_with(name, "_ZTV") || starts_with(name, "_ZTC");
}

inline bool is_type_test(Value callee) {
    return callee.name() == "llvm.type.test" || callee.name() == "llvm.public.type.test";
}

// Classes with internal linkage have no name there, and count as one.
inline std::string class_name(Value identifier) {
    std::string_view name = identifier.metadata_text();
    return std::string(name.empty() ? "(local)" : name);
}

// The class that a type test on this vtable pointer names.
inline std::string tested_class(Value table) {
    for (Value user : table.users()) {
        if (user.is_call() && is_type_test(user.callee())) return class_name(user.operand(1));
        if (user.is(Opcode::BITCAST))
            if (std::string name = tested_class(user); !name.empty()) return name;
    }
    return "";
}

// The slot that a call goes through, or nothing if it does not look like a virtual call.
inline std::string slot_of_call(Value call, Types &types) {
    Value entry = call.callee();
    if (!entry.is(Opcode::LOAD)) return "";
    Value table = entry.operand(0);
    long index = 0;
    if (table.is(Opcode::GETELEMENTPTR)) {
        if (table.operand_count() != 2 || !table.operand(1).integer()) return "";
        long stride = types[LLVMGetGEPSourceElementType(table.handle)].size;
        index = *table.operand(1).integer() * stride / types.word;
        table = table.operand(0);
    }
    if (!table.is(Opcode::LOAD)) return "";
    // The object is the first argument, or the second if the result is returned in memory.
    Values arguments = call.arguments();
    for (size_t at = 0; at < arguments.size() && at < 2; at++)
        if (arguments[at].uncast() == table.operand(0).uncast())
            return tested_class(table) + "#" + std::to_string(index);
    return "";
}

// The first and the last index at which a vtable's functions may start. They follow its type
// information, but without that it and the offsets before it cannot be told from unused slots.
inline std::pair<long, long> address_points(const Values &entries) {
    long at = 0;
    for (; at < long(entries.size()) && !entries[at].uncast().is(ValueKind::FUNCTION); at++)
        if (entries[at].uncast().is(ValueKind::VARIABLE)) return {at + 1, at + 1};
    return {std::min(2l, at), at};
}

// Lists the slots of each function in a vtable. The class is `?` where the IR does not name it.
inline void list_slots(Value vtable, ModuleState &module, unsigned type_kind) {
    Value group = vtable.initializer();
    if (!group.is(ValueKind::STRUCT)) return;
    int word = module.types.word;
    std::multimap<long, std::string> classes;  // by the offset of their first entry
    for (auto [kind, node] : vtable.attachments()) {
        if (kind != type_kind) continue;
        std::string name = class_name(module.source.operand(node, 1));
        if (!starts_with(name, "_ZTSM"))  // those are for pointers to members
            classes.emplace(module.source.operand(node, 0).integer().value_or(0), name);
    }
    for (int part = 0; part < group.operand_count(); part++) {
        if (!group.operand(part).is(ValueKind::ARRAY)) continue;
        Values entries = group.operand(part).operands();
        long offset = module.types[group.type()].offsets[part];
        auto [earliest, latest] = address_points(entries);
        for (long at = 0; at < long(entries.size()); at++) {
            Value entry = entries[at].uncast();
            if (!entry.is(ValueKind::FUNCTION)) continue;
            // An alias may be resolved otherwise than its aliasee is, so it is named itself.
            Value named = entries[at].is(Opcode::BITCAST) ? entries[at].operand(0) : entries[at];
            Variable function = module.symbol(named.is(ValueKind::ALIAS) ? named : entry);
            auto add = [&](const std::string &slot) {
                Variable owner = module.symbol(vtable);
                module.summary.slots.push_back({owner, function, module.summary.text(slot)});
            };
            for (long first = earliest; first <= latest; first++)
                add((classes.empty() ? "?#" : "#") + std::to_string(at - first));
            auto end = classes.upper_bound(offset + at * word);
            for (auto each = classes.lower_bound(offset); each != end; ++each)
                add(each->second + "#" + std::to_string(at - (each->first - offset) / word));
        }
    }
}
