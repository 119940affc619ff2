// The rules of `problem.py`, as they lie in its array.
#pragma once

enum Kind { ADDRESS, MOVE, LOAD, STORE };
enum Condition { REBASE, FALLBACK, FEW };

// A `Guard` of `constraints.py`, over nodes.
struct Guard {
    int target, source, tested, condition;
};

struct Rule {
    int kind, target, source, detail;

    bool is_copy() const { return kind == MOVE && detail == 0; }
};
