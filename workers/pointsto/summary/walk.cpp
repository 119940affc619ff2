// Reads a module and summarises it, for `worker.py`.

// These are named here so that a change to them compiles this file again.
#include "../../llvm/api.hpp"
#include "../../llvm/map.hpp"
#include "../../llvm/values.hpp"
#include "body.hpp"
#include "reading.hpp"

namespace {

void declare_symbols(Handle handle, Walk &walk) {
    ModuleState &module = walk.module;
    for (Value variable : listed(LLVMGetFirstGlobal(handle), LLVMGetNextGlobal)) {
        if (is_string_literal(variable)) module.symbols[variable.handle] = LITERALS;
        else if (!starts_with(variable.name(), "llvm."))
            declare(variable, SymbolKind::VARIABLE, module);
    }
    for (Value function : functions_of(handle)) {
        constexpr int LOCAL_UNNAMED_ADDRESS = 1;  // which only an optimiser says of a function
        module.summary.is_optimised |=
            LLVMGetUnnamedAddress(function.handle) == LOCAL_UNNAMED_ADDRESS;
        declare(function, SymbolKind::FUNCTION, module);
    }
    for (Value ifunc : listed(LLVMGetFirstGlobalIFunc(handle), LLVMGetNextGlobalIFunc))
        declare(ifunc, SymbolKind::ALIAS, module);

    Values aliases = listed(LLVMGetFirstGlobalAlias(handle), LLVMGetNextGlobalAlias);
    size_t row = module.summary.symbols.size();
    for (Value alias : aliases) declare(alias, SymbolKind::ALIAS, module);
    for (Value alias : aliases)
        module.summary.symbols[row++].aliasee = Flow(module, NOTHING, 0)[alias.operand(0)];
}

// Whether a constant casts the address to a number. `Body` sees to instructions that do.
bool is_exposed(Value address) {
    for (Value user : address.users())
        if (user.is(ValueKind::EXPRESSION) && (user.is(Opcode::PTRTOINT) || is_exposed(user)))
            return true;
    return false;
}

void expose_symbols(Handle handle, ModuleState &module) {
    Flow flow(module, NOTHING, 0);
    for (const Values &symbols :
         {functions_of(handle), listed(LLVMGetFirstGlobal(handle), LLVMGetNextGlobal)})
        for (Value symbol : symbols)
            if (is_exposed(symbol)) flow.expose(symbol);
}

// The loader calls the functions in such tables as `llvm.global_ctors` and `.init_array`.
void add_entries(Value constant, ModuleState &module) {
    constant = constant.uncast();
    if (constant.is(ValueKind::FUNCTION))
        module.summary.entries.push_back(module.symbol(constant));
    if (constant.is(ValueKind::ARRAY) || constant.is(ValueKind::STRUCT))
        for (Value part : constant.operands()) add_entries(part, module);
}

void initialise_variables(Handle handle, ModuleState &module) {
    unsigned type_kind = LLVMGetMDKindIDInContext(LLVMGetModuleContext(handle), "type", 4);
    for (Value variable : listed(LLVMGetFirstGlobal(handle), LLVMGetNextGlobal)) {
        Value contents = variable.initializer();
        if (!contents || is_string_literal(variable)) continue;
        bool is_for_llvm = starts_with(variable.name(), "llvm.");
        if (is_for_llvm || !variable.section().empty()) add_entries(contents, module);
        if (is_for_llvm) continue;
        if (is_vtable(variable)) list_slots(variable, module, type_kind);
        Flow flow(module, module.symbol(variable), 0);
        flow.at(variable, Action::INITIALISE);
        flow.initialise(flow.owner, contents, &module.types[contents.type()]);
        flow.finish();
    }
}

// An ifunc stands for whatever its resolver returns when the loader calls that.
void resolve_ifuncs(Handle handle, ModuleState &module) {
    for (Value ifunc : listed(LLVMGetFirstGlobalIFunc(handle), LLVMGetNextGlobalIFunc)) {
        Variable chosen = module.symbol(ifunc);
        Variable resolver = module.symbol(ifunc.operand(0).uncast());
        module.summary.entries.push_back(resolver);
        module.summary.calls.push_back({chosen, NOTHING, resolver, chosen, CallKind::DIRECT});
    }
}

void note_assembly(Handle handle, Summary &summary) {
    size_t length;
    const char *text = LLVMGetModuleInlineAsm(handle, &length);
    if (length) summary.assembly.push_back({summary.text({text, length})});
}

// Hands an array to Python, which copies it.
typedef void Give(const void *items, size_t bytes);

template <typename... Arrays> void give_all(Give give, const Arrays &...arrays) {
    (give(arrays.data(), arrays.size() * sizeof arrays[0]), ...);
}

}  // namespace

// Returns the module, which the caller's context owns, or null if the IR cannot be read.
extern "C" __attribute__((visibility("default"))) Handle
summarise(Handle context, const char *content, size_t size, int version, bool names_values,
          Give give) {
    Reading reading(context, {content, size}, version, names_values);
    Handle handle = reading.module;
    if (!handle) return nullptr;
    Walk walk{ModuleState(handle), std::move(reading.indirect), names_values};
    declare_symbols(handle, walk);
    initialise_variables(handle, walk.module);
    resolve_ifuncs(handle, walk.module);
    expose_symbols(handle, walk.module);
    note_assembly(handle, walk.module.summary);
    for (Value function : functions_of(handle))
        Body(walk, function, walk.module.symbol(function)).summarise();

    const Summary &made = walk.module.summary;
    std::vector<int> numbers{walk.module.types.word, made.is_optimised, made.variables,
                             int(made.declarations.size())};
    give_all(give, numbers, made.texts, made.declarations, made.statements, made.objects,
             made.symbols, made.functions, made.parameters, made.calls, made.arguments,
             made.returns, made.slots, made.records, made.nestings, made.exposures, made.joins,
             made.strays, made.names, made.entries, made.assembly);
    return handle;
}
