// The rules of `problem.py`, as they lie in its array.
#pragma once

enum Kind { ADDRESS, MOVE, LOAD, STORE };

struct Rule {
    int kind, target, source, detail;

    bool is_copy() const { return kind == MOVE && detail == 0; }
};
