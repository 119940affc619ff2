"""Finds what code outside the program may use of it by name."""

import re
from collections.abc import Callable, Container

import numpy as np

from workers.pointsto.constraints import Function
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.tables import Table, kept
from workers.pointsto.summary.tables import UNKNOWN, Action, Argument, CallRow, Linkage

SYMBOL_LOOKUPS = ("dlsym", "dlvsym")
_STANDARD_NAMESPACES = ("std::", "__gnu_cxx::")
_REPLACEABLE = re.compile(
    r"_Z[nd][wla].*|__.*|[cmv]alloc|realloc|free|(posix_)?memalign|aligned_alloc"
    r"|mem(cpy|move|set|cmp)"
)
"""A program may define these, and then libraries and the compiler's own code call them."""
_SYMBOL = re.compile(r"[\w.$]+")


class Exports:
    def __init__(
        self, linked: Linked, memory: Memory, outside: int, report: Callable[[str], None]
    ) -> None:
        """`outside` holds what unknown code can reach, and `report` lists such code."""
        self._linked, self._memory, self._program = linked, memory, memory.program
        self._outside, self._report = outside, report
        self._function_rows = linked.rows_by("functions", "owner")
        symbols = linked["symbols"]
        self._is_defined = symbols["linkage"] != Linkage.DECLARED
        self._exported = kept(symbols, self._is_defined & (symbols["linkage"] != Linkage.LOCAL))

    def function_at(self, pointer: int) -> Function | None:
        row = self._function_rows[pointer]
        return self._memory.system.functions[row] if pointer and row >= 0 else None

    def own_allocations(self, wrappers: Container[int]) -> list[int]:
        """Return the results of the program's `malloc` and `new`, if they manage their memory."""
        is_named = self._linked.named(["malloc", "_Znwm", "_Znwj"]) & self._is_defined
        pointers = self._linked["symbols"]["pointer"][is_named].tolist()
        functions = (self.function_at(each) for each in pointers if each not in wrappers)
        return [function.result for function in functions if function]

    def add(self, is_replaced: Callable[[str], bool]) -> None:
        linked = self._linked
        entries = linked["entries"]["function"].tolist()
        for pointer, name in self._exported[["pointer", "name"]].tolist():
            if _REPLACEABLE.fullmatch(linked.texts[name]) and self.function_at(pointer):
                entries.append(pointer)
        self._program.entries.update(self._memory.field_at[each] for each in entries)

        self._program.is_library = not self.function_at(linked.main)
        for symbol in self._exported if self._program.is_library else ():
            self._export(symbol)
        for symbol in self._exported[self._exported["linkage"] == Linkage.WEAK]:
            if not symbol["is_hidden"] and is_replaced(linked.texts[symbol["name"]]):
                self._export(symbol)
                self._report(linked.name(symbol["name"]))
        for text, file, line, _ in sorted(set(linked["assembly"].tolist())):
            is_named = linked.named(_SYMBOL.findall(linked.texts[text])) & self._is_defined
            for symbol in linked["symbols"][is_named]:
                self._memory.place = (Action.LIBRARY, file, line, 0)
                self._report("inline assembly")
                self._export(symbol)

    def look_up_symbols(self, calls: Table) -> None:
        """Let `dlsym` find the program's own symbols: one by its name, or any by its own handle."""
        linked = self._linked

        def calls_of(*names: str) -> list[tuple[CallRow, list[Argument]]]:
            is_named = np.isin(calls["callee"], linked.declared(*names))
            found = kept(calls, is_named & (calls["arguments"] >= 2))
            return [(call, arguments[:2]) for call, arguments in linked.with_arguments(found)]

        opens_itself = False
        for call, (path, _) in calls_of("dlopen"):
            opens_itself |= path.constant == 0
            if path.constant != 0:  # A plug-in's constructors are unknown code.
                self._memory.place = (Action.LIBRARY, call.file, call.line, call.column)
                self._report("dlopen")
        symbols = linked["symbols"]
        visible = kept(symbols, (symbols["linkage"] != Linkage.LOCAL) & (symbols["is_hidden"] == 0))
        for call, (handle, name) in calls_of(*SYMBOL_LOOKUPS):
            self._memory.place = (Action.LIBRARY, call.file, call.line, call.column)
            if name.literal:
                found = visible[visible["name"] == name.literal]
            elif opens_itself or handle.constant != UNKNOWN:
                found = visible[visible["linkage"] != Linkage.DECLARED]
            else:
                continue
            for pointer in found["pointer"].tolist():
                self._memory.assign(call.result, pointer)

    def _export(self, symbol: np.void) -> None:
        """Let unknown code use a symbol in any way, and replace it if it is weak."""
        is_standard = self._linked.name(symbol["name"]).startswith(_STANDARD_NAMESPACES)
        if is_standard and symbol["linkage"] != Linkage.STRONG:
            return  # A caller has its own copy of the standard library's templates.
        memory, outside = self._memory, self._outside
        function = self.function_at(symbol["pointer"])
        place = symbol["file"], symbol["line"], 0
        memory.place = (Action.EXPORT if function else Action.LIBRARY, *place)
        memory.assign(outside, symbol["pointer"])
        memory.place = (Action.LIBRARY, *place)
        if not function:
            return
        self._program.entries.add(function.address)
        flows = [(outside, function.result)]
        flows += [(port, outside) for port in (*function.parameters, function.rest)]
        for target, source in flows:
            memory.assign(target, source)
            if symbol["linkage"] == Linkage.WEAK:
                memory.assign(source, target)
