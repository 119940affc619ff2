// Describes the arguments of a call and the results of a function, for the work that needs the
// whole program: applying models, and finding the functions that wrap an allocator.
#pragma once

#include <unordered_set>

#include "flow.hpp"

inline ResultKind result_kind(const Type &type) {
    if (type.is_aggregate()) return ResultKind::AGGREGATE;
    return type.kind == TypeKind::POINTER ? ResultKind::POINTER : ResultKind::NUMBER;
}

// The values that `starts` come from, looking through those that pass the test.
template <typename Test> Values sources_of(Values starts, Test is_looked_through) {
    std::unordered_set<Value> seen(starts.begin(), starts.end());
    Values sources;
    while (!starts.empty()) {
        Value value = starts.back();
        starts.pop_back();
        if (!is_looked_through(value)) {
            sources.push_back(value);
            continue;
        }
        for (Value part : choices_of(value))
            if (seen.insert(part).second) starts.push_back(part);
    }
    return sources;
}

inline bool passes_on(Value value) {
    return is_among(value.opcode(), {Opcode::PHI, Opcode::SELECT, Opcode::BITCAST});
}

inline Values returned_values(Value function) {
    Values returned;
    for (Handle block = LLVMGetFirstBasicBlock(function.handle); block;
         block = LLVMGetNextBasicBlock(block))
        if (Value end = LLVMGetBasicBlockTerminator(block); end.is(Opcode::RET))
            returned.push_back(end.operand(0));
    return sources_of(returned, passes_on);
}

// Its position among the parameters, FROM_NULL or FROM_ELSEWHERE.
inline int parameter_position(Value value, const Values &parameters) {
    if (value.is_null() || LLVMIsAUndefValue(value.handle)) return FROM_NULL;
    auto found = std::find(parameters.begin(), parameters.end(), value);
    return found == parameters.end() ? FROM_ELSEWHERE : found - parameters.begin();
}

// A bit for each parameter that is a factor of this number.
inline int parameter_factors(Value number, const Values &parameters) {
    auto is_product = [](Value value) {
        return passes_on(value) || is_resizing(value) || value.is(Opcode::MUL);
    };
    int factors = 0;
    for (Value factor : is_product(number) ? sources_of({number}, is_product) : Values{number})
        if (int at = parameter_position(factor, parameters); at >= 0 && at < 31) factors |= 1 << at;
    return factors;
}

// The characters of the string literal that it points to the start of, with their NUL.
inline std::string_view literal_of(Value pointer) {
    for (pointer = pointer.uncast(); pointer.is(Opcode::GETELEMENTPTR);) {
        for (Value index : pointer.operands(1))
            if (index.integer() != 0) return {};
        pointer = pointer.operand(0).uncast();
    }
    if (!pointer.is(ValueKind::VARIABLE) || !pointer.is_constant()) return {};
    Value contents = pointer.initializer();
    if (!contents || !contents.is(ValueKind::DATA_ARRAY) || !LLVMIsConstantString(contents.handle))
        return {};
    size_t length;
    const char *start = LLVMGetAsString(contents.handle, &length);
    return {start, length};
}

// If it points to the start of an array in the midst of a struct, the words that it may cover.
inline int extent_of(Value pointer, Types &types) {
    if (!pointer.is(Opcode::GETELEMENTPTR) || pointer.operand_count() != 3) return MAX_FIELDS;
    const Type &array = types[LLVMGetGEPSourceElementType(pointer.handle)];
    bool is_start = pointer.operand(1).integer() == 0 && pointer.operand(2).integer() == 0;
    Value member = pointer.operand(0);
    if (array.kind != TypeKind::ARRAY || !is_start) return MAX_FIELDS;
    if (!member.is(Opcode::GETELEMENTPTR) || member.operand_count() != 3) return MAX_FIELDS;
    const Type &record = types[LLVMGetGEPSourceElementType(member.handle)];
    std::optional<long> index = member.operand(2).integer();
    bool is_inner = index && *index + 1 < long(record.offsets.size());
    bool is_same = is_inner && &record.member(*index) == &array && array.size > 0;
    return is_same ? std::min<long>(words_in(array.size, types.word), MAX_FIELDS) : MAX_FIELDS;
}

// A call's constants may be sizes that go past an extent, which is then dropped. Tells whether any
// of the arguments from `first` on has one left.
inline bool keeps_extents(std::vector<ArgumentRow> &arguments, size_t first, int word) {
    double bytes = 1;
    for (size_t at = first; at < arguments.size(); at++)
        bytes *= std::max(1, arguments[at].constant);
    bool is_bounded = false;
    for (size_t at = first; at < arguments.size(); at++) {
        if (bytes > arguments[at].extent * word) arguments[at].extent = MAX_FIELDS;
        is_bounded |= arguments[at].extent < MAX_FIELDS;
    }
    return is_bounded;
}

inline ArgumentRow describe_argument(Value value, Variable variable, const Values &parameters,
                                     bool is_external, ModuleState &module) {
    ArgumentRow row{variable, false, UNKNOWN, 0, MAX_FIELDS, FIELDS_FOR_SOME_ARRAY, 0, 0, 0};
    Types &types = module.types;
    TypeKind kind = types[value.type()].kind;
    row.parameter = parameter_position(value.uncast(), parameters);
    Value number = value.is(Opcode::INTTOPTR) ? value.operand(0) : value;
    std::optional<long> constant = value.is_null() ? 0 : number.integer();
    if (constant > INT_MIN && constant <= INT_MAX) row.constant = *constant;
    if (kind == TypeKind::INTEGER) {
        row.fields = fields_of_size(value, types.word);
        row.element_fields = fields_of_factor(value, types.word);
        if (!constant) row.factors = parameter_factors(value, parameters);
    } else if (kind == TypeKind::POINTER) {
        row.is_pointer = true;
        if (is_external) row.literal = module.summary.text(literal_of(value));
        if (is_external) row.extent = extent_of(value.uncast(), types);
    }
    return row;
}
