"""Models all that the program uses and does not define, and all that may use the program.

The variable `outside` holds whatever unknown code can reach. Two functions stand for code that
the analysis has not seen: that of anything with no model, and that of the C++ library's classes.
"""

import numpy as np

from workers.demangle import without_templates
from workers.pointsto.constraints import ANYWHERE, NOTHING, Function
from workers.pointsto.front.library import Library, Use
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.models import Model, Models
from workers.pointsto.front.sections import entries_at, is_section_marker
from workers.pointsto.front.matching import virtual_calls_among
from workers.pointsto.signatures import ANY
from workers.pointsto.front.tables import Table, call_rows, kept
from workers.pointsto.program import IndirectCallSite, Origin, Storage
from workers.pointsto.summary.tables import (
    UNKNOWN,
    Action,
    Argument,
    CallRow,
    Linkage,
    ResultKind,
    SymbolKind,
)

_STANDARD_NAMESPACES = ("std::", "__gnu_cxx::")
_SYMBOL_LOOKUPS = ("dlsym", "dlvsym")
_EXCEPTION_FUNCTIONS = {"__cxa_throw", "__cxa_begin_catch"}
_MMAP_FILE = 4
"""The position of the descriptor among `mmap`'s arguments."""


class Externals:
    def __init__(self, linked: Linked, memory: Memory, models: Models, may_escape: bool) -> None:
        self._linked = linked
        self._memory = memory
        self._program = memory.program
        self._system = memory.system
        self._models = models
        self._may_escape = may_escape
        self._library = Library(memory, linked.word, linked.texts)
        self.outside = self._library.shared("outside")
        self._functions = {each.address: each for each in self._system.functions}
        symbols = linked["symbols"]
        self._declared = symbols[symbols["linkage"] == Linkage.DECLARED]
        self._exported = symbols[~np.isin(symbols["linkage"], (Linkage.DECLARED, Linkage.LOCAL))]
        self._names = {
            pointer: linked.texts[name]
            for pointer, name in self._declared[["pointer", "name"]].tolist()
        }

    def add(self, calls: Table) -> None:
        """`calls` are those of functions with no body, and of inline assembly."""
        unknown_code = self._opaque_function("unknown code", ANY)
        self._opaque_function("library code", virtual_calls_among(self._system.calls))
        self._assume(self._models.assumed("strings"), "the characters of a string", NOTHING, [])
        loaded = self._linked["entries"]["function"].tolist()
        self._program.entries.update(self._memory.field_at[each] for each in loaded)
        if main := self._function_at(self._linked.main):
            self._enter_main(main)
        else:
            self._program.is_library = True
            self._assume(self._models.assumed("library-input"), "", NOTHING, [])
            for symbol in self._exported:
                self._export(symbol)
        for symbol in self._declared[self._declared["kind"] == SymbolKind.VARIABLE]:
            self._variable(symbol)
        is_taken = np.isin(self._declared["pointer"], self._linked.address_taken())
        for symbol in self._declared[is_taken]:
            self._calls_through_pointers(symbol)
        idle = [pointer for pointer, name in self._names.items() if self._models.of(name) == ()]
        for call in call_rows(kept(calls, ~np.isin(calls["callee"], idle))):
            self._call(call)
        self._look_up_symbols(calls)
        addresses = (self._memory.field_at[pointer] for pointer in self._names)
        self._program.declared.update(each for each in addresses if each in self._functions)
        if self._program.is_library or (self._may_escape and self._program.unmodelled):
            self._program.entries.add(unknown_code)
            if not _EXCEPTION_FUNCTIONS.isdisjoint(self._names.values()):
                self._assume(self._models.assumed("unknown-exceptions"), "", NOTHING, [])

    def _opaque_function(self, name: str, signature: str) -> int:
        """Make a function that does what its model says, and that models can name."""
        self._memory.place = (Action.LIBRARY, 0, 0, 0)
        origin = Origin(f"({name})", Storage.EXTERNAL)
        pointer = self._memory.allocate(origin, is_constant=True)
        address = self._memory.field_at[pointer]
        result, first, rest = (self._system.variable() for _ in range(3))
        self._system.functions.append(Function(address, result, (first,), rest, 0, signature))
        self._memory.assign(self._library.shared(name.replace(" ", "_")), pointer)
        use = Use(name, origin, result, [Argument(first), Argument(rest)])
        self._apply(self._models.assumed(name.replace(" ", "-")), use, address)
        return address

    def _enter_main(self, main: Function) -> None:
        arrays = [self._library.static(name) for name in ("argv", "envp")]
        for position, array in enumerate(arrays, 1):
            self._memory.assign(main.parameter(position), array)
        self._assume(self._models.assumed("main"), "main", NOTHING, [NOTHING, *arrays])
        self._program.entries.add(main.address)

    def _export(self, symbol: np.void) -> None:
        """Let unknown code use a symbol of a library, in any way."""
        is_standard = self._linked.name(symbol["name"]).startswith(_STANDARD_NAMESPACES)
        if is_standard and symbol["linkage"] != Linkage.STRONG:
            return  # A caller has its own copy of the standard library's templates.
        outside = self.outside
        function = self._function_at(symbol["pointer"])
        place = symbol["file"], symbol["line"], 0
        self._memory.place = (Action.EXPORT if function else Action.LIBRARY, *place)
        self._memory.assign(outside, symbol["pointer"])
        self._memory.place = (Action.LIBRARY, *place)
        if function:
            self._program.entries.add(function.address)
            self._memory.assign(outside, function.result)
            for port in (*function.parameters, function.rest):
                self._memory.assign(port, outside)

    def _function_at(self, pointer: int) -> Function | None:
        return self._functions.get(self._memory.field_at.get(pointer, NOTHING))

    def _variable(self, symbol: np.void) -> None:
        memory, pointer = self._memory, int(symbol["pointer"])
        memory.place = (Action.LIBRARY, symbol["file"], symbol["line"], 0)
        name = self._names[pointer]
        model = self._models.of_variable(name)
        if model is None:
            entries, step = entries_at(name, self._linked)
            for entry in entries:
                memory.assign(pointer, memory.moved(entry, step))
            if is_section_marker(name):
                return
            self._report(self._linked.name(symbol["name"]))
            model = self._models.assumed("escaped-variable" if self._may_escape else "unknown")
        held = self._system.variable()
        self._assume(model, self._linked.name(symbol["name"]), held, [pointer])
        memory.store(memory.moved(pointer, ANYWHERE), held)

    def _calls_through_pointers(self, symbol: np.void) -> None:
        linked, pointer = self._linked, int(symbol["pointer"])
        function = self._functions[self._memory.field_at[pointer]]
        (row,) = linked["functions"][linked["functions"]["owner"] == pointer]
        self._memory.place = (Action.LIBRARY, symbol["file"], symbol["line"], 0)
        arguments = [Argument(each) for each in (*function.parameters, function.rest)]
        name = linked.name(symbol["name"])
        result = self._as_scalar(function.result, row["result_kind"])
        use = Use(name, Origin(f"{name}()", Storage.HEAP), result, arguments)
        model = self._model(self._names[pointer], use, row["result_kind"])
        self._apply(model, use, function.address)

    def _call(self, call: CallRow) -> None:
        linked, field_at = self._linked, self._memory.field_at
        symbol = self._names.get(call.callee, "")
        name = symbol and self._program.origins[field_at[call.callee]].name
        action = Action.ASSIGN if name.startswith("llvm.") else Action.LIBRARY
        self._memory.place = (action, call.file, call.line, call.column)
        origin = Origin(f"{name}()", Storage.HEAP, linked.file_name(call.file), call.line)
        result = self._as_scalar(call.result, call.result_kind)
        use = Use(name, origin, result, linked.arguments(call))
        model = self._model(symbol, use, call.result_kind)
        self._apply(model, use, field_at[call.caller], call.column)

    def _model(self, symbol: str, use: Use, result_kind: int) -> Model:
        """Choose the model for a use of `symbol`, which is empty for inline assembly."""
        models, arguments = self._models, use.arguments
        is_mmap = symbol in ("mmap", "mmap64") and len(arguments) > _MMAP_FILE
        if is_mmap and arguments[_MMAP_FILE].constant == -1:
            return models.assumed("anonymous-mmap")
        if symbol and (model := models.of(symbol)) is not None:
            return model
        has_pointers = result_kind == ResultKind.POINTER or any(a.is_pointer for a in arguments)
        if symbol.startswith("llvm.") and not symbol.startswith("llvm.load."):
            return models.assumed("assembly" if has_pointers else "computation")
        if not symbol:
            if has_pointers:
                self._report("inline assembly")
            return models.assumed("assembly")
        self._report(use.name)
        if symbol in _SYMBOL_LOOKUPS:
            return models.assumed("dlsym")
        if self._may_escape:
            return models.assumed("escape-from-library" if self._program.is_library else "escape")
        return () if result_kind == ResultKind.NUMBER else models.assumed("unknown")

    def _look_up_symbols(self, calls: Table) -> None:
        """Let `dlsym` find the program's own symbols: one by its name, or any by its own handle."""
        linked = self._linked

        def calls_of(*names: str) -> list[tuple[CallRow, list[Argument]]]:
            pointers = [pointer for pointer, name in self._names.items() if name in names]
            found = calls[np.isin(calls["callee"], pointers) & (calls["arguments"] >= 2)]
            return [(each, linked.arguments(each)[:2]) for each in call_rows(found)]

        opens_itself = any(path.constant == 0 for _, (path, _) in calls_of("dlopen"))
        symbols = linked["symbols"]
        visible = symbols[(symbols["linkage"] != Linkage.LOCAL) & (symbols["is_hidden"] == 0)]
        for call, (handle, name) in calls_of(*_SYMBOL_LOOKUPS):
            self._memory.place = (Action.LIBRARY, call.file, call.line, call.column)
            if name.literal:
                found = visible[visible["name"] == name.literal]
            elif opens_itself or handle.constant != UNKNOWN:
                found = visible[visible["linkage"] != Linkage.DECLARED]
            else:
                continue
            for pointer in found["pointer"].tolist():
                self._memory.assign(call.result, pointer)

    def _report(self, name: str) -> None:
        """List something that has no model, as used at the place of the present statements."""
        name, (_, file, line, _) = without_templates(name), self._memory.place
        if not self._program.unmodelled.get(name):
            path = self._linked.file_name(file)
            self._program.unmodelled[name] = f"{path}:{line}" if path else ""

    def _as_scalar(self, result: int, kind: int) -> int:
        """To a model a result is one value, which may then be in any part of a struct."""
        if kind != ResultKind.AGGREGATE:
            return result
        box = self._memory.allocate(Origin("a struct passed by value", Storage.UNNAMED))
        self._memory.assign(result, box)
        return self._memory.field_at[box]

    def _assume(self, model: Model, name: str, result: int, arguments: list[int]) -> None:
        origin = Origin(name, Storage.EXTERNAL)
        self._library.apply(model, Use(name, origin, result, list(map(Argument, arguments))))

    def _apply(self, model: Model, use: Use, caller: int, column: int = 0) -> None:
        """Apply a model, and count the callbacks that it makes as calls by `caller`."""
        before = len(self._system.calls)
        self._library.apply(model, use)
        for callback in range(before, len(self._system.calls)):
            place = use.origin.file, use.origin.line, column
            self._program.sites.append(IndirectCallSite(callback, caller, *place, use.name))
