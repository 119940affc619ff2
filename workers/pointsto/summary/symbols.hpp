// Declares a module's global variables, functions and aliases, for linking to resolve by name.
#pragma once

#include "vtables.hpp"

// The numbers of LLVMLinkage.
enum : int {
    AVAILABLE_EXTERNALLY = 1, LINK_ONCE_ANY, LINK_ONCE_ODR, WEAK_ANY = 5, WEAK_ODR, APPENDING,
    INTERNAL, PRIVATE, COMMON = 14
};

inline Linkage linkage_of(Value symbol) {
    if (symbol.is_declaration()) return Linkage::DECLARED;
    switch (LLVMGetLinkage(symbol.handle)) {
    case AVAILABLE_EXTERNALLY: return Linkage::INLINE_ONLY;
    case LINK_ONCE_ODR: case WEAK_ODR: return Linkage::ONE_DEFINITION;
    case LINK_ONCE_ANY: case WEAK_ANY: return Linkage::WEAK;
    case COMMON: return Linkage::COMMON;
    case APPENDING: case INTERNAL: case PRIVATE: return Linkage::LOCAL;
    default: return Linkage::STRONG;
    }
}

// Whether no other module can replace the function with one that behaves otherwise.
inline bool has_final_body(Value function) {
    int linkage = LLVMGetLinkage(function.handle);
    return !function.is_declaration() &&
           !is_among<int>(linkage, {AVAILABLE_EXTERNALLY, LINK_ONCE_ANY, WEAK_ANY});
}

inline bool is_string_literal(Value variable) {
    Value contents = variable.initializer();
    if (!contents || linkage_of(variable) != Linkage::LOCAL) return false;
    if (!contents.is(ValueKind::DATA_ARRAY) && !contents.is(ValueKind::ZEROES)) return false;
    for (const char *start : {".str", "__func__.", "__FUNCTION__.", "__PRETTY_FUNCTION__."})
        if (starts_with(variable.name(), start)) return true;
    return false;
}

// An instruction or a variable, which unlike a constant has a line.
inline Value first_use(Value value) {
    while (Handle use = LLVMGetFirstUse(value.handle)) {
        value = LLVMGetUser(use);
        if (value.is_instruction() || value.is(ValueKind::VARIABLE)) break;
        if (value.is(ValueKind::FUNCTION)) break;
    }
    return value;
}

// Adds its row and its object. The linker keeps the object of only one of a symbol's rows.
inline void declare(Value symbol, SymbolKind kind, ModuleState &module) {
    Summary &summary = module.summary;
    Variable pointer = module.symbols[symbol.handle] = summary.variable();
    const Type &type = module.types[symbol.value_type()];
    SymbolRow row{pointer, NOTHING, summary.text(symbol.name()), kind, linkage_of(symbol)};
    row.is_hidden = LLVMGetVisibility(symbol.handle) == 1;
    row.size = std::min<long>(type.size, INT_MAX);
    row.fields = fields_of_type(type, module.types.word);
    row.place = module.source.place(symbol.is_declaration() ? first_use(symbol) : symbol);
    Place home = symbol.is_declaration() ? Place{} : row.place;
    if (kind == SymbolKind::FUNCTION) {
        Text name = module.source.function_name(symbol);
        summary.objects.push_back({pointer, pointer, 1, true, ObjectKind::FUNCTION, name, home});
    } else if (kind == SymbolKind::VARIABLE) {
        row.section = summary.text(symbol.section());
        // A `const` variable in a section of its own may be writable.
        bool is_constant = symbol.is_constant() && !symbol.is_declaration() && !row.section;
        summary.objects.push_back(
            {pointer, pointer, row.fields, is_constant, ObjectKind::GLOBAL, row.name, home});
        module.records.note_object(pointer, type);
        module.source.name_global(symbol, pointer);
    }
    summary.symbols.push_back(row);
}
