// The rows of a summary. `tables.py` has the same columns in the same order, and explains them.
#pragma once

#include <climits>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

typedef int Variable;
typedef int Text;

enum : Variable { NOTHING, LITERALS, FIXED_MEMORY, EXPOSED, SHARED_VARIABLES };
constexpr int MAX_FIELDS = 64, UNKNOWN = INT_MIN, ANY_BYTE = -1;

enum class Operation { COPY, MOVE, LOAD, STORE, REBASE, CAST, BOUND, MEMBER, SENTINEL };
enum class Action { NONE, INITIALISE, ASSIGN, READ, WRITE, PASS, RETURN };
enum class Linkage { DECLARED, INLINE_ONLY, ONE_DEFINITION, WEAK, COMMON, STRONG, LOCAL };
enum class SymbolKind { VARIABLE, FUNCTION, ALIAS };
enum class CallKind { DIRECT, INDIRECT, UNPROTOTYPED, ASSEMBLY };
enum class ResultKind { NUMBER, POINTER, AGGREGATE };
enum class Role { VALUE, LOCAL, GLOBAL, ADDRESS };
enum class ObjectKind { FUNCTION, GLOBAL, TEMPORARY, BY_VALUE, VARARGS };
enum : int { FROM_NULL = -1, FROM_ELSEWHERE = -2 };

struct Step {
    int shift = 0, stride = 0, times = 1;
    int offset = 0;  // the bytes past a whole number of words, or ANY_BYTE

    bool stays() const { return shift == 0 && times == 1; }
};
constexpr Step ANYWHERE{0, 1, MAX_FIELDS, ANY_BYTE};

struct Place {
    Text file = 0;
    int line = 0, column = 0;
};

struct StatementRow {
    Variable owner;
    Operation operation;
    Variable target, source, tested;
    Step step;
    Action action;
    Place place;
};
struct ObjectRow {
    Variable owner, pointer;
    int fields, is_constant;
    ObjectKind kind;
    Text name;
    Place place;
};
struct SymbolRow {
    Variable pointer, aliasee;
    Text name;
    SymbolKind kind;
    Linkage linkage;
    int is_hidden;
    Text section;
    int size, fields;
    Place place;
};
struct FunctionRow {
    Variable owner, result, rest;
    ResultKind result_kind;
    int used;
    Text signature;
    int first_parameter, count;
};
struct CallRow {
    Variable owner, caller, callee, result;
    CallKind kind;
    ResultKind result_kind;
    Text signature, slot;
    int first_argument, count;
    Place place;
};
struct ArgumentRow {
    Variable variable;
    int is_pointer, constant;
    Text literal;
    int extent, fields, element_fields, factors, parameter;
};
struct ReturnRow {
    Variable owner, call_result;
    int parameter;
};
struct SlotRow {
    Variable owner, function;
    Text slot;
};
struct RecordRow {
    Variable record;
    unsigned layout, pointers;  // a hash, and a bit for each of the first words that holds one
};
struct NestingRow {
    Variable record;
    int offset;
    Variable inner;
};
struct ExposureRow {
    Variable record;
    int offset;
};
struct JoinRow {
    Variable target, source;
};
struct AssemblyRow {
    Text literal;
    Place place;
};
struct NameRow {
    Variable owner, variable;
    Role role;
    int declaration;
    Text name, scope;
    Place place;
};

struct Summary {
    int variables = SHARED_VARIABLES;
    bool is_optimised = false;
    std::vector<StatementRow> statements;
    std::vector<ObjectRow> objects;
    std::vector<SymbolRow> symbols;
    std::vector<FunctionRow> functions;
    std::vector<Variable> parameters;
    std::vector<CallRow> calls;
    std::vector<ArgumentRow> arguments;
    std::vector<ReturnRow> returns;
    std::vector<SlotRow> slots;
    std::vector<RecordRow> records;
    std::vector<NestingRow> nestings;
    std::vector<ExposureRow> exposures;
    std::vector<JoinRow> joins;
    std::vector<Variable> strays;
    std::vector<NameRow> names;
    std::vector<Variable> entries;
    std::vector<AssemblyRow> assembly;
    std::vector<void *> declarations;  // of variables, in debug information
    std::string texts;                 // each ends in a NUL

    Summary() { texts.push_back('\0'); }

    Variable variable() { return variables++; }

    Text text(std::string_view content) {
        content = content.substr(0, content.find('\0'));
        if (content.empty()) return 0;
        if (auto found = numbers.find(content); found != numbers.end()) return found->second;
        texts.append(content).push_back('\0');
        return numbers.emplace(kept.emplace_back(content), numbers.size() + 1).first->second;
    }

    std::string_view spelling(Text text) const {
        return text ? std::string_view(kept[text - 1]) : "";
    }

  private:
    std::deque<std::string> kept;
    std::unordered_map<std::string_view, Text> numbers;
};
