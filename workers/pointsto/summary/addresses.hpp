// Reduces a chain of casts and `getelementptr` to a base and steps in words.
//
// An address between two words points to both. That keeps byte offsets sound: whatever is added to
// it later, the word that it then lies in is among those that it points to.
#pragma once

#include "fields.hpp"

// Moves by any number of bytes from `first` to `last`.
inline Step byte_step(long first, long last, int word, bool is_access) {
    constexpr long FAR = 1l << 30;
    if (first <= -FAR || first >= FAR || last <= -FAR || last >= FAR) return ANYWHERE;
    int shift = floor_divided(first, word);
    int count = (is_access ? floor_divided(last, word) : words_in(last, word)) - shift + 1;
    if (count >= MAX_FIELDS) return ANYWHERE;
    return count > 1 ? Step{shift, 1, count, ANY_BYTE} : Step{shift};
}

// In vectorised code, a struct's field is named once for each lane.
inline Value first_lane(Value index) {
    return index.is(ValueKind::DATA_VECTOR) ? LLVMGetElementAsConstant(index.handle, 0) : index;
}

class Address {
  public:
    const Value whole;
    Value base;
    Step first_step;
    std::vector<Step> steps;  // after that
    Values indices;           // that are not constants
    bool is_bounded = false;  // an index is taken to stay within an array member

    // An address that is not accessed at once may be one past an array's end, or be moved on.
    Address(Value address, Types &types, bool is_access)
        : whole(address), base(address), types(types), may_pass_end(!is_access) {
        for (int links = 0; links < MAX_LINKS; links++) {
            Opcode opcode = base.opcode();
            if (opcode != Opcode::GETELEMENTPTR && opcode != Opcode::BITCAST) break;
            bool has_indices = opcode == Opcode::GETELEMENTPTR && base.operand_count() > 1;
            if (has_indices && base.operand(0).is_null()) {
                base = base.operand(1);  // an integer, written as an offset from nothing
                steps = {ANYWHERE};
                return;
            }
            if (has_indices) prepend(base);
            base = base.operand(0);
        }
        if (base.is(Opcode::ALLOCA) || base.is(ValueKind::VARIABLE)) confirm_bounds();
        find_steps(is_access);
    }

  private:
    // In unreachable code, an instruction may be its own operand.
    static constexpr int MAX_LINKS = 256;
    // An array at the end of a struct may be longer than it says, so its bound waits for proof.
    enum class Bound { NONE, UNPROVEN, PROVEN, CERTAIN };
    struct Index {
        long stride, count;
        Bound bound;
    };
    Types &types;
    bool may_pass_end;
    unsigned long bytes = 0;  // wraps round, as an address does
    bool counts_bytes = false;  // it passes elements that are no whole number of words
    std::vector<Index> varying;

    // The path is built from its end, towards the base.
    void prepend(Value address) {
        const Type &indexed = types[LLVMGetGEPSourceElementType(address.handle)];
        prepend_members(address, 2, indexed);

        Value first = address.operand(1);
        std::optional<long> number = first.integer();
        if (number == 0) return;
        may_pass_end = true;
        settle_unproven(Bound::NONE);
        if (!number) indices.push_back(first);
        if (!number || (address.operand_count() == 2 && is_loop_step(address)))
            varying.push_back({indexed.size * number.value_or(1), 0, Bound::NONE});
        else
            pass_elements(*number, indexed);
    }

    void pass_elements(unsigned long count, const Type &element) {
        bytes += count * element.size;
        counts_bytes |= count && element.size % types.word;
    }

    void prepend_members(Value address, int position, const Type &type) {
        if (position == address.operand_count()) return;
        Value index = address.operand(position);
        if (type.kind == TypeKind::STRUCT) index = first_lane(index);
        prepend_members(address, position + 1, type.member(index.integer().value_or(0)));
        prepend_member(type, index, address.is_instruction());
    }

    // An index stands for every element of its array. In a constant, such as the address of a
    // vtable's first entry, it stands for the one that it names.
    void prepend_member(const Type &type, Value index, bool is_instruction) {
        std::optional<long> number = index.integer();
        if (type.kind == TypeKind::STRUCT) {
            bytes += type.offsets[number.value_or(0)];
            if (number.value_or(0) + 1 != long(type.members.size())) confirm_bounds();
        } else if (number == 0 || (number && !is_instruction)) {
            pass_elements(*number, *type.members[0]);
        } else if (number > 0 && number < type.count) {
            varying.push_back({type.members[0]->size, type.count, Bound::CERTAIN});
        } else if (number) {
            varying.push_back({type.members[0]->size, 0, Bound::NONE});
        } else {
            confirm_bounds();
            indices.push_back(index);
            Bound bound = type.count > 1 ? Bound::UNPROVEN : Bound::NONE;
            varying.push_back({type.members[0]->size, type.count + may_pass_end, bound});
        }
        if (type.kind == TypeKind::STRUCT)
            for (const Index &each : varying) is_bounded |= each.bound == Bound::PROVEN;
    }

    void confirm_bounds() { settle_unproven(Bound::PROVEN); }

    void settle_unproven(Bound verdict) {
        for (Index &index : varying)
            if (index.bound == Bound::UNPROVEN) index.bound = verdict;
    }

    void find_steps(bool is_access) {
        long last = bytes;
        for (auto [stride, count, bound] : varying) {
            bool has_bound = bound == Bound::PROVEN || bound == Bound::CERTAIN;
            if (stride % types.word == 0 && std::abs(stride) < 1l << 30) {
                int times = has_bound ? std::min<long>(count, MAX_FIELDS) : MAX_FIELDS;
                steps.push_back({0, int(stride / types.word), times});
            } else if (has_bound) {
                last += stride * (count - 1);
            } else {
                steps = {ANYWHERE};
                return;
            }
        }
        first_step = byte_step(bytes, last, types.word, is_access);
        // Members are told apart within a word. Elements are not, as an index stands for all.
        if (counts_bytes) first_step.offset = ANY_BYTE;
        else if (!is_access && last == long(bytes) && first_step.times < MAX_FIELDS)
            first_step.offset = bytes % types.word;
    }

    // Whether it looks like `p++`. Taking every such step at once saves the solver a round each.
    static bool is_loop_step(Value address) {
        Value from = address.operand(0);
        if (!from.is(Opcode::PHI) && !from.is(Opcode::LOAD)) return false;
        for (Value user : address.users()) {
            if (from.is(Opcode::PHI) && user.is(Opcode::PHI)) return true;
            if (from.is(Opcode::LOAD) && user.is(Opcode::STORE) && user.operand(0) == address)
                return true;
        }
        return false;
    }
};
