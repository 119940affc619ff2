// Sorts instructions by how their result depends on their operands.
#pragma once

#include "../../llvm/values.hpp"

inline bool is_arithmetic(Opcode opcode) { return opcode >= Opcode::ADD && opcode <= Opcode::XOR; }

inline bool is_conversion(Opcode opcode) {
    return (opcode >= Opcode::TRUNC && opcode <= Opcode::BITCAST) ||
           is_among(opcode, {Opcode::ADDRSPACECAST, Opcode::FREEZE, Opcode::EXTRACTELEMENT,
                             Opcode::FNEG, Opcode::PTRTOADDR});
}

inline bool is_choice(Opcode opcode) {
    return is_among(opcode,
                    {Opcode::PHI, Opcode::SELECT, Opcode::INSERTELEMENT, Opcode::SHUFFLEVECTOR});
}

// The values that a choice chooses from.
inline Values choices_of(Value value) { return value.operands(value.is(Opcode::SELECT)); }

// The conditions that decide a choice, or whether a store's block is entered.
inline Values conditions_of(Value choice) {
    if (choice.is(Opcode::SELECT)) return {choice.operand(0)};
    Values jumps, conditions;
    if (choice.is(Opcode::STORE))
        jumps = Value(LLVMBasicBlockAsValue(LLVMGetInstructionParent(choice.handle))).users();
    for (int at = 0; choice.is(Opcode::PHI) && at < choice.operand_count(); at++)
        jumps.push_back(LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(choice.handle, at)));
    for (Value jump : jumps)
        if (jump.operand_count() == 3) conditions.push_back(jump.operand(0));
    return conditions;
}

// The numbers that those test: by their bits, as a loop does that copies bit by bit, or against
// each other, as a binary search does.
inline Values numbers_tested_by(Value choice) {
    Values tested;
    for (Value condition : conditions_of(choice)) {
        if (!condition.is(Opcode::ICMP)) continue;
        Value left = condition.operand(0), right = condition.operand(1);
        if (!right.is(ValueKind::INTEGER)) tested.insert(tested.end(), {left, right});
        else if (left.is(Opcode::AND)) tested.push_back(left);
    }
    return tested;
}

// If a `switch` turns a number into one of many constants, as it may a digit, that number.
inline Value switched_on(Value choice) {
    constexpr int FEWEST_DIGITS = 8;
    int cases = 0;
    Value number;
    for (int at = 0; choice.is(Opcode::PHI) && at < choice.operand_count(); at++) {
        if (!choice.operand(at).is(ValueKind::INTEGER)) continue;
        Value block = LLVMBasicBlockAsValue(LLVMGetIncomingBlock(choice.handle, at));
        for (Value jump : block.users())
            if (jump.is(Opcode::SWITCH)) cases++, number = jump.operand(0);
    }
    return cases >= FEWEST_DIGITS ? number : Value();
}
