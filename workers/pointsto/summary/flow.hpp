// Gives each value a variable, and states the constraints that define it when it is first used.
//
// A number of any width may hold a pointer or a piece of one, and keeps it through memory,
// conversions, choices and arithmetic. A struct or an array in registers is a pointer to an object
// that holds it.
#pragma once

#include "operations.hpp"
#include "records.hpp"
#include "source.hpp"

// What all walks over one module share.
struct ModuleState {
    Summary summary;
    Types types;
    Source source;
    Records records;
    Map<Handle, Variable> symbols;

    explicit ModuleState(Handle module)
        : types(module), source(module, summary), records(summary, types) {}

    Variable symbol(Value value) { return symbols[value.handle]; }
};

// The flow within one initialiser, or within one function in one calling context.
class Flow {
  public:
    const Variable owner;

    // The statements go to `owner`, and are dropped if linking prefers another definition of that.
    Flow(ModuleState &module, Variable owner, Text function_name)
        : owner(owner), module(module), summary(module.summary), types(module.types),
          word(types.word), function_name(function_name) {}

    // Says where the statements that follow stand in the source, and what they do there.
    void at(Value value, Action what) { place = module.source.place(value), action = what; }

    Variable operator[](Value value) {
        ValueKind kind = value.kind();
        if (kind >= ValueKind::FUNCTION && kind <= ValueKind::VARIABLE) return module.symbol(value);
        if (kind == ValueKind::INTEGER) return NOTHING;
        if (Variable *known = variables.find(value.handle)) return *known;
        variables[value.handle] = NOTHING;  // which is what its own operand finds, in dead code
        Variable made = new_variable(value);
        return variables[value.handle] = made;
    }

    Variable result(Value call) { return types[call.type()].size ? (*this)[call] : NOTHING; }

    // Defines the variables that have been used. Doing so only now keeps recursion shallow.
    void finish() {
        while (!undefined.empty()) {
            Value value = undefined.back();
            undefined.pop_back();
            define(value, variables[value.handle]);
        }
    }

    void copy(Variable target, Variable source) {
        if (target && source && target != source) state(Operation::COPY, target, source);
    }

    void store(Variable pointer, Variable value, Member member = {}) {
        if (pointer && value) access(Operation::STORE, pointer, value, member);
    }

    Variable load(Variable pointer) {
        Variable target = pointer ? summary.variable() : NOTHING;
        if (pointer) state(Operation::LOAD, target, pointer);
        return target;
    }

    Variable moved(Variable pointer, Step step, bool is_typed = false) {
        if (pointer == NOTHING || step.stays()) return pointer;
        // Equal moves share a variable. A step too long to pack into the key goes without.
        bool is_short = std::abs(step.shift) < 256 && std::abs(step.stride) < 256;
        unsigned packed = (step.shift & 511) << 22 | (step.stride & 511) << 13 | step.times << 6 |
                          (step.offset & 31) << 1 | is_typed;
        Variable unshared = NOTHING;
        Variable &target = is_short ? moves[long(pointer) << 32 | packed] : unshared;
        Operation operation = is_typed ? Operation::MEMBER : Operation::MOVE;
        if (!target) state(operation, target = summary.variable(), pointer, NOTHING, step);
        return target;
    }

    Variable allocate(ObjectKind kind, int fields) {
        Variable pointer = summary.variable();
        summary.objects.push_back({owner, pointer, fields, false, kind, function_name, {}});
        return pointer;
    }

    // Makes a new object to hold a struct or an array, and points `target` at it.
    Variable box(const Type &type, Variable target) {
        Variable made = allocate(ObjectKind::BY_VALUE, fields_of_type(type, word));
        copy(target, made);
        return made;
    }

    Location accessed(const Address &address, const Type &type) {
        auto move = [&](bool is_typed) { return pointer(address, is_typed); };
        return module.records.accessed(address, (*this)[address.base], type, move);
    }

    Location accessed(Value address, const Type &type) {
        return accessed(Address(address, types, true), type);
    }

    void read(Location from, const Type &type, Variable target) {
        auto [pointer, member] = from;
        if (type.is_aggregate()) return copy_memory(box(type, target), pointer, type);
        for (int at = 0; pointer && at < fields_under(type); at++)
            access(Operation::LOAD, target, moved(pointer, {at}), member);
    }

    void write(Location to, Value value) {
        const Type &type = types[value.type()];
        if (type.is_aggregate()) return copy_memory(to.pointer, (*this)[value], type);
        for (int at = 0; at < fields_under(type); at++)
            store(moved(to.pointer, {at}), (*this)[value], to.member);
    }

    // Stores a constant in the object that `pointer` points to. Only a variable has a `whole` type.
    void initialise(Variable pointer, Value constant, const Type *whole, long offset = 0) {
        if (is_among(constant.kind(), {ValueKind::STRUCT, ValueKind::ARRAY, ValueKind::VECTOR})) {
            const Type &type = types[constant.type()];
            for (int at = 0, count = constant.operand_count(); at < count; at++)
                initialise(pointer, constant.operand(at), whole, offset + type.offset_of(at));
        } else if (Variable source = (*this)[constant]) {
            Member member;
            if (whole) member = module.records.initialised(pointer, *whole, offset, source);
            store(moved(pointer, byte_step(offset, offset, word, true), whole), source, member);
        }
    }

    // A copy of other memory into a pointer variable is a cast, if the bytes hold no address.
    void reinterpret(Value target, Value source) {
        if (!is_pointer_variable(target) || is_pointer_variable(source)) return;
        Variable made = summary.variable();
        cast(made, load((*this)[source]));
        store((*this)[target], made);
    }

    // A conditional store to an integer variable is the choice that a register's would be.
    void keep_tested_numbers(Value instruction) {
        Value address = instruction.operand(1);
        const Type *type = variable_type(address);
        if (!type || type->kind != TypeKind::INTEGER || type->size < word) return;
        for (Value number : numbers_tested_by(instruction))
            if (is_wide_number(number)) store((*this)[address], (*this)[number]);
    }

    void assume_bounds() { state(Operation::BOUND, NOTHING, NOTHING); }

    // The address counts as one that a number from nowhere may stand for.
    void expose(Value pointer) { copy(EXPOSED, (*this)[pointer]); }

  private:
    // A number nearer to null than this is a sentinel, such as `(void *)-1`, and no address.
    static constexpr long PAGE = 4096;

    ModuleState &module;
    Summary &summary;
    Types &types;
    const int word;
    const Text function_name;
    Place place;
    Action action = Action::NONE;
    Map<Handle, Variable> variables;
    Map<long, Variable> moves;
    Values undefined;

    void state(Operation operation, Variable target, Variable source, Variable tested = NOTHING,
               Step step = {}) {
        summary.statements.push_back(
            {owner, operation, target, source, tested, step, action, place});
    }

    void access(Operation operation, Variable target, Variable source, Member member) {
        state(operation, target, source, member.record, {0, 0, 1, member.offset});
    }

    // If the number holds no address, the pointer may be any that is exposed.
    void cast(Variable pointer, Variable number) {
        state(Operation::CAST, pointer, moved(EXPOSED, ANYWHERE), number);
    }

    // Of the local or global variable that this is the address of, if it is one.
    const Type *variable_type(Value address) {
        address = address.uncast();
        if (address.is(Opcode::ALLOCA)) return &types[LLVMGetAllocatedType(address.handle)];
        return address.is(ValueKind::VARIABLE) ? &types[address.value_type()] : nullptr;
    }

    bool is_pointer_variable(Value address) {
        const Type *type = variable_type(address);
        return type && type->kind == TypeKind::POINTER;
    }

    bool is_number_or_union(Value address) {
        const Type *type = variable_type(address);
        return type && (type->kind == TypeKind::INTEGER || starts_with(type->name, "union."));
    }

    int fields_under(const Type &type) const {
        return std::min<long>(words_in(type.size, word), MAX_FIELDS);
    }

    void copy_memory(Variable target, Variable source, const Type &type) {
        long words = words_in(type.size, word);
        if (words > MAX_FIELDS)
            return store(moved(target, ANYWHERE), load(moved(source, ANYWHERE)));
        for (int at = 0; at < words; at++) store(moved(target, {at}), load(moved(source, {at})));
    }

    Variable pointer(const Address &address, bool is_typed) {
        if (address.is_bounded) assume_bounds();
        Variable base = (*this)[address.base], result = moved(base, address.first_step, is_typed);
        for (Step step : address.steps) result = moved(result, step, is_typed);
        Variable distance = held_by_indices(address);
        if (!distance) return result;
        // An index may lead into another object if it was computed from the base's own address,
        // or if the base is null. An index that is plainly an address is meant for a null base.
        bool is_address = address.indices.size() == 1 && address.indices[0].is(Opcode::PTRTOINT);
        Variable tested = is_address ? NOTHING : moved(base, ANYWHERE, true);
        Variable rebased = summary.variable();
        copy(rebased, result);
        state(Operation::REBASE, rebased, moved(distance, ANYWHERE), tested);
        summary.statements.back().place = module.source.place(address.whole);
        return rebased;
    }

    Variable held_by_indices(const Address &address) {
        Values indices;
        for (Value index : address.indices)
            if (may_hold_pointer(index)) indices.push_back(index);
        if (indices.size() < 2) return indices.empty() ? NOTHING : (*this)[indices[0]];
        Variable all = summary.variable();
        for (Value index : indices) copy(all, (*this)[index]);
        return all;
    }

    bool is_wide_number(Value value) {
        const Type &type = types[value.type()];
        return type.kind != TypeKind::POINTER && type.size >= word;
    }

    // The numbers that a choice spells out. Most tests of a narrower number's bits are of flags.
    Values copied_bits(Value choice) {
        Values copied;
        for (Value number : numbers_tested_by(choice))
            if (is_wide_number(choice) && is_wide_number(number)) copied.push_back(number);
        if (Value digit = switched_on(choice)) copied.push_back(digit);
        return copied;
    }

    // False only of a number that is plainly made from constants, as a loop's counter is.
    bool may_hold_pointer(Value number) {
        constexpr size_t MAX_SLICE = 16;
        Values slice{number};
        for (size_t next = 0; next < slice.size(); next++) {
            Value value = slice[next];
            if (value.is(ValueKind::INTEGER) || LLVMIsAUndefValue(value.handle)) continue;
            if (value.is(Opcode::ICMP)) continue;
            bool is_computed =
                is_resizing(value) || is_arithmetic(value.opcode()) || is_choice(value.opcode());
            if (!is_computed || slice.size() > MAX_SLICE) return true;
            if (!copied_bits(value).empty()) return true;
            for (Value part : choices_of(value))
                if (std::find(slice.begin(), slice.end(), part) == slice.end())
                    slice.push_back(part);
        }
        return false;
    }

    Variable new_variable(Value value) {
        Opcode opcode = value.opcode();
        if (opcode == Opcode::INTTOPTR)
            if (auto number = value.operand(0).integer()) return constant_address(*number);
        if (opcode == Opcode::INTTOPTR) return defined_later(value);
        if (is_conversion(opcode)) return (*this)[value.operand(0)];
        if (is_arithmetic(opcode) || is_choice(opcode)) return defined_later(value);
        switch (opcode) {
        case Opcode::GETELEMENTPTR: {
            Address address(value, types, false);
            auto move = [&](bool is_typed) { return pointer(address, is_typed); };
            return module.records.passed_on(address, (*this)[address.base], move);
        }
        case Opcode::ALLOCA: {
            const Type &type = types[LLVMGetAllocatedType(value.handle)];
            Variable local = allocate(ObjectKind::TEMPORARY, fields_of_type(type, word));
            module.records.note_object(local, type);
            return local;
        }
        case Opcode::LOAD: case Opcode::VA_ARG: case Opcode::EXTRACTVALUE: case Opcode::INSERTVALUE:
            return defined_later(value);
        case Opcode::CALL: case Opcode::INVOKE: case Opcode::CALLBR:
        case Opcode::ATOMICRMW: case Opcode::CMPXCHG:
            return summary.variable();  // which the walk defines
        default: break;
        }
        if (value.is(ValueKind::ARGUMENT)) return summary.variable();
        if (value.is(ValueKind::VECTOR)) return defined_later(value);
        if (!value.is(ValueKind::STRUCT) && !value.is(ValueKind::ARRAY)) return NOTHING;
        Variable made = box(types[value.type()], NOTHING);
        initialise(made, value, nullptr);
        return made;
    }

    Variable constant_address(long number) {
        if (number <= -PAGE || number >= PAGE) return FIXED_MEMORY;
        if (number) state(Operation::SENTINEL, NOTHING, NOTHING);
        return NOTHING;
    }

    Variable defined_later(Value value) {
        undefined.push_back(value);
        return summary.variable();
    }

    void define(Value value, Variable target) {
        const Type &type = types[value.type()];
        at(value, value.is(Opcode::LOAD) ? Action::READ : Action::ASSIGN);
        switch (value.opcode()) {
        case Opcode::LOAD: {
            Address address(value.operand(0), types, true);
            read(accessed(address, type), type, target);
            // A look-up in a table of digits spells a number in another way.
            bool is_table = address.base.is(ValueKind::VARIABLE) && address.base.is_constant();
            if (is_table && type.kind == TypeKind::INTEGER) copy(target, held_by_indices(address));
            if (type.kind == TypeKind::POINTER && is_number_or_union(address.base))
                cast(target, target);
            return;
        }
        case Opcode::INTTOPTR: {
            Variable number = (*this)[value.operand(0)];
            copy(target, number);
            return cast(target, number);
        }
        case Opcode::VA_ARG:
            return copy(target, load(load((*this)[value.operand(0)])));
        case Opcode::EXTRACTVALUE:
            return read({part((*this)[value.operand(0)], value)}, type, target);
        case Opcode::INSERTVALUE: {
            Variable made = box(type, target);
            copy_memory(made, (*this)[value.operand(0)], type);
            return write({part(made, value)}, value.operand(1));
        }
        default:
            if (is_arithmetic(value.opcode())) return compute(value, target);
            for (Value choice : choices_of(value)) copy(target, (*this)[choice]);
            for (Value number : copied_bits(value)) copy(target, (*this)[number]);
        }
    }

    // The member of `box` that an extractvalue or insertvalue names.
    Variable part(Variable box, Value access) {
        const Type *type = &types[access.operand(0).type()];
        long offset = 0;
        for (unsigned at = 0; at < LLVMGetNumIndices(access.handle); at++) {
            unsigned index = LLVMGetIndices(access.handle)[at];
            offset += type->offset_of(index);
            type = &type->member(index);
        }
        return moved(box, byte_step(offset, offset, word, true));
    }

    void compute(Value value, Variable target) {
        Opcode opcode = value.opcode();
        Value left = value.operand(0), right = value.operand(1);
        bool is_sum = opcode == Opcode::ADD || opcode == Opcode::SUB;
        if (auto number = right.integer(); number && is_sum && left.is(Opcode::PTRTOINT)) {
            long distance = opcode == Opcode::ADD ? *number : -(unsigned long)*number;
            Step step = byte_step(distance, distance, word, false);
            step.offset = ANY_BYTE;
            return copy(target, moved((*this)[left], step));
        }
        for (Value operand : {left, right}) {
            // The result of such an operation already points anywhere in its objects.
            bool has_moved = is_arithmetic(operand.opcode()) && !operand.is(Opcode::ADD) &&
                             !operand.is(Opcode::SUB);
            copy(target, has_moved ? (*this)[operand] : moved((*this)[operand], ANYWHERE));
        }
    }
};
