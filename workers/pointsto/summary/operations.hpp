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

// The numbers that are tested to make this choice: by their bits, as a loop does that copies bit by
// bit, or against each other, as a binary search does.
inline Values numbers_tested_by(Value choice) {
    Values conditions, tested;
    if (choice.is(Opcode::SELECT)) conditions.push_back(choice.operand(0));
    for (int at = 0; choice.is(Opcode::PHI) && at < choice.operand_count(); at++) {
        Value branch = LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(choice.handle, at));
        if (branch.operand_count() == 3) conditions.push_back(branch.operand(0));
    }
    for (Value condition : conditions) {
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
