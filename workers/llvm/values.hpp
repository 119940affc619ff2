// The types and values of IR for native code, as `layout.py` and `values.py` have them for Python.
// LLVM does not check that a question suits the value that is asked, so look at its kind first.
#pragma once

#include <algorithm>
#include <deque>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "api.hpp"
#include "map.hpp"

// The numbers of `codes.py`. These kinds have the same number in every version.
enum class ValueKind {
    ARGUMENT = 0, FUNCTION = 5, ALIAS, IFUNC, VARIABLE, EXPRESSION = 10, ARRAY, STRUCT, VECTOR,
    ZEROES = 15, DATA_ARRAY, DATA_VECTOR, INTEGER
};
enum class Opcode {
    NONE, RET, SWITCH = 3, INVOKE = 5,
    ADD = 8, FADD, SUB, FSUB, MUL, FMUL, UDIV, SDIV, FDIV, UREM, SREM, FREM,
    SHL, LSHR, ASHR, AND, OR, XOR, ALLOCA, LOAD, STORE, GETELEMENTPTR, TRUNC, ZEXT, SEXT, FPTOUI,
    FPTOSI, UITOFP, SITOFP, FPTRUNC, FPEXT, PTRTOINT, INTTOPTR, BITCAST, ICMP, FCMP, PHI, CALL,
    SELECT, VA_ARG = 49, EXTRACTELEMENT, INSERTELEMENT, SHUFFLEVECTOR, EXTRACTVALUE, INSERTVALUE,
    CMPXCHG = 56, ATOMICRMW, ADDRSPACECAST = 60, FNEG = 66, CALLBR, FREEZE, PTRTOADDR
};
enum class TypeKind { VOID, FLOAT, INTEGER, POINTER, FUNCTION, STRUCT, ARRAY, VECTOR, OTHER };

template <typename Item> bool is_among(Item item, std::initializer_list<Item> items) {
    for (const Item &each : items)
        if (each == item) return true;
    return false;
}

inline bool starts_with(std::string_view text, std::string_view start) {
    return text.substr(0, start.size()) == start;
}

inline bool ends_with(std::string_view text, std::string_view end) {
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

inline bool is_call(Opcode opcode) {
    return opcode == Opcode::CALL || opcode == Opcode::INVOKE || opcode == Opcode::CALLBR;
}

struct Type {
    Handle handle = nullptr;
    TypeKind kind = TypeKind::OTHER;
    long size = 0;  // in bytes, padding included
    long count = 0;  // of an array's or vector's elements
    // A struct's fields; an array's or vector's element; a function's result and parameters.
    std::vector<const Type *> members;
    std::vector<long> offsets;
    std::string_view name;
    bool is_variadic = false;

    bool is_aggregate() const { return kind == TypeKind::STRUCT || kind == TypeKind::ARRAY; }
    const Type &member(long index) const { return *members[kind == TypeKind::STRUCT ? index : 0]; }
    long offset_of(long index) const {
        return kind == TypeKind::STRUCT ? offsets[index] : index * members[0]->size;
    }
};

// The types of one module. Equal types are one object.
class Types {
  public:
    const int word;

    explicit Types(Handle module)
        : word(LLVMPointerSize(LLVMGetModuleDataLayout(module))),
          layout(LLVMGetModuleDataLayout(module)) {}

    const Type &operator[](Handle handle) {
        if (const Type **known = by_handle.find(handle)) return **known;
        Type &type = described.emplace_back();
        by_handle[handle] = &type;
        describe(handle, type);
        return type;
    }

  private:
    Handle layout;
    std::deque<Type> described;
    Map<Handle, const Type *> by_handle;

    static TypeKind kind_of(Handle type) {
        switch (LLVMGetTypeKind(type)) {
        case 0: return TypeKind::VOID;
        case 1 ... 6: case 18: return TypeKind::FLOAT;
        case 8: case 21: return TypeKind::INTEGER;  // 21 is a byte type, which LLVM 23 has
        case 9: return TypeKind::FUNCTION;
        case 10: return TypeKind::STRUCT;
        case 11: return TypeKind::ARRAY;
        case 12: return TypeKind::POINTER;
        case 13: return TypeKind::VECTOR;
        default: return TypeKind::OTHER;
        }
    }

    void describe(Handle handle, Type &type) {
        type.handle = handle;
        type.kind = kind_of(handle);
        bool is_sized = type.kind != TypeKind::OTHER && LLVMTypeIsSized(handle);
        if (is_sized) type.size = LLVMABISizeOfType(layout, handle);
        if (type.kind == TypeKind::ARRAY || type.kind == TypeKind::VECTOR) {
            bool is_array = type.kind == TypeKind::ARRAY;
            type.count = is_array ? LLVMGetArrayLength(handle) : LLVMGetVectorSize(handle);
            type.members = {&(*this)[LLVMGetElementType(handle)]};
        } else if (type.kind == TypeKind::STRUCT) {
            if (const char *name = LLVMGetStructName(handle)) type.name = name;
            for (unsigned at = 0; is_sized && at < LLVMCountStructElementTypes(handle); at++) {
                type.members.push_back(&(*this)[LLVMStructGetTypeAtIndex(handle, at)]);
                type.offsets.push_back(LLVMOffsetOfElement(layout, handle, at));
            }
        } else if (type.kind == TypeKind::FUNCTION) {
            std::vector<Handle> parts(1 + LLVMCountParamTypes(handle), LLVMGetReturnType(handle));
            LLVMGetParamTypes(handle, parts.data() + 1);
            for (Handle part : parts) type.members.push_back(&(*this)[part]);
            type.is_variadic = LLVMIsFunctionVarArg(handle);
        }
    }
};

struct Value;
struct Instructions;
typedef std::vector<Value> Values;

struct Value {
    Handle handle;

    Value(Handle handle = nullptr) : handle(handle) {}
    explicit operator bool() const { return handle; }
    bool operator==(Value other) const { return handle == other.handle; }
    bool operator!=(Value other) const { return handle != other.handle; }

    ValueKind kind() const { return ValueKind(LLVMGetValueKind(handle)); }
    bool is(ValueKind other) const { return kind() == other; }
    bool is(Opcode other) const { return opcode() == other; }
    bool is_instruction() const { return LLVMGetInstructionOpcode(handle); }
    bool is_null() const { return LLVMIsAConstantPointerNull(handle); }
    bool is_call() const { return ::is_call(Opcode(LLVMGetInstructionOpcode(handle))); }
    Handle type() const { return LLVMTypeOf(handle); }

    // Of an instruction or a constant expression.
    Opcode opcode() const {
        if (int number = LLVMGetInstructionOpcode(handle)) return Opcode(number);
        return is(ValueKind::EXPRESSION) ? Opcode(LLVMGetConstOpcode(handle)) : Opcode::NONE;
    }

    std::string_view name() const {
        size_t length;
        const char *start = LLVMGetValueName2(handle, &length);
        std::string_view text(start, length);
        return text.substr(starts_with(text, "\1"));
    }

    // Signed, if this is a constant of at most 64 bits.
    std::optional<long> integer() const {
        if (!is(ValueKind::INTEGER)) return {};
        bool is_scalar = LLVMGetTypeKind(type()) == 8;
        if (LLVMGetIntTypeWidth(is_scalar ? type() : LLVMGetElementType(type())) > 64) return {};
        return LLVMConstIntGetSExtValue(handle);
    }

    // What it is under its bit casts and aliases.
    Value uncast() const {
        ValueKind own = kind();
        if (own == ValueKind::FUNCTION) return *this;
        bool is_cast = is_among(opcode(), {Opcode::BITCAST, Opcode::ADDRSPACECAST});
        return is_cast || own == ValueKind::ALIAS ? operand(0).uncast() : *this;
    }

    int operand_count() const { return LLVMGetNumOperands(handle); }
    Value operand(int position) const { return LLVMGetOperand(handle, position); }
    Values operands(int first = 0) const {
        Values all(std::max(0, operand_count() - first));
        for (size_t at = 0; at < all.size(); at++) all[at] = operand(first + at);
        return all;
    }

    // Not of a constant number, whose uses LLVM stopped listing in version 21.
    Values users() const {
        Values all;
        for (Handle use = LLVMGetFirstUse(handle); use; use = LLVMGetNextUse(use))
            all.push_back(LLVMGetUser(use));
        return all;
    }

    // Instructions

    Value function() const { return LLVMGetBasicBlockParent(LLVMGetInstructionParent(handle)); }
    Value callee() const { return Value(LLVMGetCalledValue(handle)).uncast(); }
    Values arguments() const {
        Values all(LLVMGetNumArgOperands(handle));
        for (size_t at = 0; at < all.size(); at++) all[at] = operand(at);
        return all;
    }

    // Of a call or a function: the type of which this argument points to a private copy, or null.
    Handle passed_by_value(int position) const {
        static const unsigned byval = LLVMGetEnumAttributeKindForName("byval", 5);
        auto find = is_call() ? LLVMGetCallSiteEnumAttribute : LLVMGetEnumAttributeAtIndex;
        Handle found = find(handle, position + 1, byval);
        return found ? LLVMGetTypeAttributeValue(found) : nullptr;
    }

    // Global variables and functions

    bool is_declaration() const { return LLVMIsDeclaration(handle); }
    bool is_constant() const { return LLVMIsGlobalConstant(handle); }
    Handle value_type() const { return LLVMGlobalGetValueType(handle); }
    Value initializer() const { return LLVMGetInitializer(handle); }
    std::string_view section() const {
        const char *name = LLVMGetSection(handle);
        return name ? name : "";
    }

    Values parameters() const {
        Values all(LLVMCountParams(handle));
        for (size_t at = 0; at < all.size(); at++) all[at] = LLVMGetParam(handle, at);
        return all;
    }

    Instructions instructions() const;

    // The nodes that are attached to a global, each with the number of its kind.
    std::vector<std::pair<unsigned, Handle>> attachments() const {
        size_t count;
        Handle entries = LLVMGlobalCopyAllMetadata(handle, &count);
        std::vector<std::pair<unsigned, Handle>> all;
        for (size_t at = 0; at < count; at++)
            all.emplace_back(LLVMValueMetadataEntriesGetKind(entries, at),
                             LLVMValueMetadataEntriesGetMetadata(entries, at));
        LLVMDisposeValueMetadataEntries(entries);
        return all;
    }

    // Of metadata in the form of a value. It is empty if that is no string.
    std::string_view metadata_text() const {
        unsigned length = 0;
        const char *start = handle ? LLVMGetMDString(handle, &length) : nullptr;
        return {start, length};
    }
};

// Those of a function, for a range-based loop.
struct Instructions {
    Handle block, at;

    Instructions begin() const { return *this; }
    std::nullptr_t end() const { return nullptr; }
    bool operator!=(std::nullptr_t) const { return at; }
    Value operator*() const { return at; }
    void operator++() {
        at = LLVMGetNextInstruction(at);
        if (!at && (block = LLVMGetNextBasicBlock(block))) at = LLVMGetFirstInstruction(block);
    }
};

inline Instructions Value::instructions() const {
    Handle entry = LLVMGetFirstBasicBlock(handle);
    return {entry, entry ? LLVMGetFirstInstruction(entry) : nullptr};
}

template <> struct std::hash<Value> {
    size_t operator()(Value value) const { return std::hash<Handle>()(value.handle); }
};

// One of a module's lists, as in `listed(LLVMGetFirstGlobal(module), LLVMGetNextGlobal)`.
inline Values listed(Handle first, Handle (*following)(Handle)) {
    Values all;
    for (; first; first = following(first)) all.push_back(first);
    return all;
}

inline Values functions_of(Handle module) {
    return listed(LLVMGetFirstFunction(module), LLVMGetNextFunction);
}
