// Reads from debug information where a value stands in the source, and under which name.
// The C API has no getters for names, so they are read as operands of the metadata nodes.
#pragma once

#include "../../llvm/values.hpp"
#include "tables.hpp"

class Source {
  public:
    Source(Handle module, Summary &summary)
        : module(module), context(LLVMGetModuleContext(module)), summary(summary) {}

    // Of an instruction, a function or a global variable.
    Place place(Value value) {
        if (value.is_instruction()) {
            Handle node = LLVMInstructionGetDebugLoc(value.handle);
            int line = node ? LLVMDILocationGetLine(node) : 0;
            if (line == 0) return {};
            Handle scope = LLVMDILocationGetScope(node);
            if (scope != last_scope) last_file = file(LLVMDIScopeGetFile(last_scope = scope));
            return {last_file, line, int(LLVMDILocationGetColumn(node))};
        }
        if (value.is(ValueKind::FUNCTION))
            if (Handle node = LLVMGetSubprogram(value.handle))
                return {file(LLVMDIScopeGetFile(node)), int(LLVMDISubprogramGetLine(node))};
        if (value.is(ValueKind::VARIABLE))
            if (Handle node = declaration_of(value)) return place_of_variable(node);
        return {};
    }

    // Linking renames static C functions that share a name. A C++ name is left mangled.
    Text function_name(Value function) {
        Handle node = LLVMGetSubprogram(function.handle);
        Text name = node && !starts_with(function.name(), "_Z") ? scope_name(node) : 0;
        return name ? name : summary.text(function.name());
    }

    // The functions that an optimiser inlined to get this instruction, if the module has them.
    Values inlined_in(Value instruction) {
        Values functions;
        Handle node = LLVMInstructionGetDebugLoc(instruction.handle);
        for (Handle outer; node && (outer = LLVMDILocationGetInlinedAt(node)); node = outer) {
            std::string name(summary.spelling(scope_name(LLVMDILocationGetScope(node))));
            Value found = LLVMGetNamedFunction(module, name.c_str());
            if (found) functions.push_back(found);
        }
        return functions;
    }

    void name_global(Value variable, Variable pointer) {
        Handle node = declaration_of(variable);
        if (!node || text(node, VARIABLE_NAME).empty()) {
            Text symbol = summary.text(variable.name());
            summary.names.push_back({pointer, pointer, Role::GLOBAL, -1, symbol, 0, {}});
            return;
        }
        NameRow &row = add_name(pointer, pointer, Role::GLOBAL, node);
        if (!row.scope && starts_with(variable.name(), "_Z"))
            row.name = summary.text(variable.name());
    }

    // The value of which a call of `llvm.dbg.declare` or `llvm.dbg.value` speaks, if it has one.
    static Value subject_of(Value note) {
        Value subject = note.operand(0);
        int kind = LLVMGetMetadataKind(LLVMValueAsMetadata(subject.handle));
        return kind == CONSTANT || kind == LOCAL ? subject.operand(0) : Value();
    }

    void name_local(Value note, Variable owner, Variable variable, Role role) {
        add_name(owner, variable, role, LLVMValueAsMetadata(note.operand(1).handle));
    }

    Value operand(Handle node, int position) const {
        return Value(LLVMMetadataAsValue(context, node)).operand(position);
    }

  private:
    // Kinds of metadata, then positions among a node's operands.
    enum { CONSTANT = 1, LOCAL, GLOBAL_EXPRESSION = 7, SUBPROGRAM = 17, BLOCK, BLOCK_OF_FILE };
    enum { VARIABLE_NAME = 1, PARENT = 1, SCOPE_NAME = 2, LINKAGE_NAME = 3 };

    Handle module, context;
    Summary &summary;
    Handle last_scope = nullptr;
    Text last_file = 0;
    std::unordered_map<Handle, Text> files, scopes;
    std::unordered_map<Handle, int> declarations;

    std::string_view text(Handle node, int position) const {
        return operand(node, position).metadata_text();
    }

    static Handle declaration_of(Value variable) {
        for (auto [kind, node] : variable.attachments())
            if (LLVMGetMetadataKind(node) == GLOBAL_EXPRESSION)
                return LLVMDIGlobalVariableExpressionGetVariable(node);
        return nullptr;
    }

    NameRow &add_name(Variable owner, Variable variable, Role role, Handle node) {
        auto [found, is_new] = declarations.try_emplace(node, declarations.size());
        if (is_new) summary.declarations.push_back(node);
        Text name = summary.text(text(node, VARIABLE_NAME));
        Text scope = scope_name(LLVMDIVariableGetScope(node));
        summary.names.push_back(
            {owner, variable, role, found->second, name, scope, place_of_variable(node)});
        return summary.names.back();
    }

    Place place_of_variable(Handle node) {
        return {file(LLVMDIVariableGetFile(node)), int(LLVMDIVariableGetLine(node))};
    }

    // The function that a scope lies in, if any.
    Text scope_name(Handle scope) {
        while (scope && is_among<int>(LLVMGetMetadataKind(scope), {BLOCK, BLOCK_OF_FILE}))
            scope = LLVMValueAsMetadata(operand(scope, PARENT).handle);
        if (!scope || LLVMGetMetadataKind(scope) != SUBPROGRAM) return 0;
        auto [found, is_new] = scopes.try_emplace(scope);
        if (is_new) {
            std::string_view symbol = text(scope, LINKAGE_NAME);
            bool is_mangled = starts_with(symbol, "_Z");
            found->second = summary.text(is_mangled ? symbol : text(scope, SCOPE_NAME));
        }
        return found->second;
    }

    Text file(Handle node) {
        if (!node) return 0;
        auto [found, is_new] = files.try_emplace(node);
        if (is_new) {
            std::string folder = file_part(LLVMDIFileGetDirectory, node);
            std::string name = file_part(LLVMDIFileGetFilename, node);
            bool is_whole = folder.empty() || name.empty() || starts_with(name, "/");
            found->second = summary.text(is_whole ? name : folder + "/" + name);
        }
        return found->second;
    }

    static std::string file_part(const char *(*get)(Handle, unsigned *), Handle node) {
        unsigned length = 0;
        const char *start = get(node, &length);
        return length ? std::string(start, length) : "";
    }
};
