"""Models all that the program uses and does not define.

The variable `outside` holds whatever unknown code can reach. Two functions stand for code that
the analysis has not seen: that of anything with no model, and that of the C++ library's classes.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from workers.demangle import without_templates
from workers.pointsto.constraints import ANYWHERE, NOTHING, Function
from workers.pointsto.front.allocators import is_allocator
from workers.pointsto.front.calls import Calls
from workers.pointsto.front.exports import SYMBOL_LOOKUPS, Exports
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.matching import virtual_calls_among
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.model_compiler import ModelCompiler, Use
from workers.pointsto.front.models import Model, Models
from workers.pointsto.front.sections import entries_at, is_section_marker
from workers.pointsto.front.tables import Table, kept
from workers.pointsto.program import IndirectCallSite, Origin, Storage
from workers.pointsto.signatures import ANY
from workers.pointsto.summary.tables import (
    Action,
    Argument,
    CallRow,
    Linkage,
    ResultKind,
    SymbolKind,
)

_EXCEPTION_FUNCTIONS = {"__cxa_throw", "__cxa_begin_catch"}
_INSTRUCTIONS = re.compile(
    r"llvm\.(x86|aarch64|arm|ppc|riscv|s390|loongarch|nvvm|amdgcn|vp|matrix|experimental\.vector)\."
)
"""Intrinsics that only compute, read and write."""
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
        self._compiler = ModelCompiler(memory, linked.word, linked.texts)
        self.outside = self._compiler.shared("outside")
        self._exports = Exports(linked, memory, self.outside, self._report)
        self._function_rows = linked.rows_by("functions", "owner")
        self._declared = kept(linked["symbols"], linked["symbols"]["linkage"] == Linkage.DECLARED)
        self._names = {
            pointer: linked.texts[name]
            for pointer, name in self._declared[["pointer", "name"]].tolist()
        }

    def add(self, calls: Calls, is_replaced: Callable[[str], bool]) -> None:
        """`is_replaced` tells whether code that has no IR overrides a weak symbol."""
        self._compiler.pools = self._exports.own_allocations(calls.wrappers)
        unknown_code = self._opaque_function("unknown code", ANY)
        self._opaque_function("library code", virtual_calls_among(self._system.calls))
        self._assume(self._models.assumed("strings"), "the characters of a string", NOTHING, [])
        if main := self._exports.function_at(self._linked.main):
            self._enter_main(main)
        else:
            self._assume(self._models.assumed("library-input"), "", NOTHING, [])
        self._exports.add(is_replaced)

        is_variable = self._declared["kind"] == SymbolKind.VARIABLE
        for symbol in self._declared[is_variable]:
            self._variable(symbol)
        self._add_functions(self._declared[~is_variable], calls.external)
        if self._program.is_library or (self._may_escape and self._program.unmodelled):
            self._program.entries.add(unknown_code)
            for pointer in self._declared["pointer"][is_variable].tolist():
                self._memory.assign(self.outside, pointer)
            if not _EXCEPTION_FUNCTIONS.isdisjoint(self._names.values()):
                self._assume(self._models.assumed("unknown-exceptions"), "", NOTHING, [])

    def _add_functions(self, symbols: Table, calls: Table) -> None:
        """`calls` are those of these functions, and of inline assembly."""
        for symbol in symbols[self._linked.is_address_taken[symbols["pointer"]]]:
            self._calls_through_pointers(symbol)
        idle = []
        for pointer in symbols["pointer"].tolist():
            name, address = self._names[pointer], self._memory.field_at[pointer]
            self._program.declared.add(address)
            if model := self._models.inside(name):
                self._apply(model, Use(name, Origin(name, Storage.EXTERNAL), NOTHING, []), address)
            if self._models.of(name) == ():
                idle.append(pointer)
        busy = kept(calls, ~np.isin(calls["callee"], idle))
        for call, arguments in self._linked.with_arguments(busy):
            self._call(call, arguments)
        self._exports.look_up_symbols(calls)

    def _opaque_function(self, name: str, signature: str) -> int:
        """Make a function that does what its model says, and that models can name."""
        self._memory.place = (Action.LIBRARY, 0, 0, 0)
        origin = Origin(f"({name})", Storage.EXTERNAL)
        pointer = self._memory.allocate(origin, is_constant=True)
        address = self._memory.field_at[pointer]
        result, first, rest = (self._system.variable() for _ in range(3))
        self._program.unseen.add(address)
        self._system.functions.append(Function(address, result, (first,), rest, 0, signature))
        self._memory.assign(self._compiler.shared(name.replace(" ", "_")), pointer)
        use = Use(name, origin, result, [Argument(first), Argument(rest)])
        self._apply(self._models.assumed(name.replace(" ", "-")), use, address)
        return address

    def _enter_main(self, main: Function) -> None:
        arrays = [self._compiler.static(name) for name in ("argv", "envp")]
        for position, array in enumerate(arrays, 1):
            self._memory.assign(main.parameter(position), array)
        self._assume(self._models.assumed("main"), "main", NOTHING, [NOTHING, *arrays])
        self._program.entries.add(main.address)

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
        function = self._system.functions[self._function_rows[pointer]]
        row = linked["functions"][self._function_rows[pointer]]
        self._memory.place = (Action.LIBRARY, symbol["file"], symbol["line"], 0)
        arguments = [Argument(each) for each in (*function.parameters, function.rest)]
        name = linked.name(symbol["name"])
        result = self._as_scalar(function.result, row["result_kind"])
        use = Use(name, Origin(f"{name}()", Storage.HEAP), result, arguments)
        model = self._model(self._names[pointer], use, row["result_kind"])
        self._apply(model, use, function.address)

    def _call(self, call: CallRow, arguments: Sequence[Argument]) -> None:
        linked, field_at = self._linked, self._memory.field_at
        symbol = self._names.get(call.callee, "")
        name = symbol and self._program.origins[field_at[call.callee]].name
        action = Action.ASSIGN if name.startswith("llvm.") else Action.LIBRARY
        self._memory.place = (action, call.file, call.line, call.column)
        origin = Origin(f"{name}()", Storage.HEAP, linked.file_name(call.file), call.line)
        result = self._as_scalar(call.result, call.result_kind)
        use = Use(name, origin, result, arguments, call.caller)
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
        if symbol.startswith("llvm.") and not has_pointers:
            return models.assumed("computation")
        if _INSTRUCTIONS.match(symbol) or not (symbol or has_pointers):
            return models.assumed("instruction")
        if not symbol:
            self._report("inline assembly")
            return models.assumed("assembly")
        self._report(use.name)
        if symbol in SYMBOL_LOOKUPS:
            return models.assumed("dlsym")
        if self._may_escape:
            return models.assumed("escape-from-library" if self._program.is_library else "escape")
        return () if result_kind == ResultKind.NUMBER else models.assumed("unknown")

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
        self._compiler.apply(model, Use(name, origin, result, list(map(Argument, arguments))))

    def _apply(self, model: Model, use: Use, caller: int, column: int = 0) -> None:
        """Apply a model, and count the callbacks that it makes as calls by `caller`."""
        before = len(self._system.calls)
        if is_allocator(model):
            self._memory.place = (Action.ALLOCATE, *self._memory.place[1:])
        self._compiler.apply(model, use)
        for callback in range(before, len(self._system.calls)):
            place = use.origin.file, use.origin.line, column
            self._program.sites.append(IndirectCallSite(callback, caller, *place, use.name))
