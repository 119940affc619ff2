"""Connects calls to what they call: a body, a model, or whatever a pointer turns out to hold."""

import numpy as np

from workers.pointsto.constraints import NOTHING, Call, Function
from workers.pointsto.front.allocators import Allocator, Allocators
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.models import Models
from workers.pointsto.front.options import Options
from workers.pointsto.front.tables import Table, kept, row_type
from workers.pointsto.program import IndirectCallSite, Origin, Storage
from workers.pointsto.signatures import ANY, CallSignature
from workers.pointsto.summary.tables import Action, Argument, CallKind, CallRow, Linkage, ResultKind

_ARGUMENTS_WITHOUT_PROTOTYPE = 16
"""Old C leaves out arguments that will not be needed, so such a call counts as passing these."""


class Calls:
    """Sorts a program's calls by what they call, and connects all but those of libraries."""

    def __init__(self, linked: Linked, memory: Memory, models: Models, options: Options) -> None:
        self._linked = linked
        self._memory = memory
        self._program = memory.program
        self._options = options
        self._function_rows = linked.rows_by("functions", "owner")
        self.wrappers = Allocators(linked, models).wrappers()
        self._allocated: dict[int, int] = {}

        calls, symbols = linked["calls"], linked["symbols"]
        is_declared = np.zeros(linked.variables, np.bool_)
        is_declared[symbols["pointer"][symbols["linkage"] == Linkage.DECLARED]] = True
        # What one module declares as a function, another may define as an ifunc.
        is_direct = (calls["kind"] == CallKind.DIRECT) & (self._function_rows[calls["callee"]] >= 0)
        is_assembly = calls["kind"] == CallKind.ASSEMBLY
        self._direct = kept(calls, is_direct)
        self._internal = kept(calls, is_direct & ~is_declared[calls["callee"]])
        self._indirect = kept(calls, ~is_direct & ~is_assembly)
        self.external = kept(calls, is_assembly | is_direct & is_declared[calls["callee"]])

    def connect(self) -> None:
        self._add_indirect_calls()
        self._add_functions()
        self._pass_arguments(self._internal)
        self._return_results(self._internal)
        self._list_direct_calls()

    def _list_direct_calls(self) -> None:
        linked, field_at = self._linked, self._memory.field_at
        addresses, pointers = np.zeros(linked.variables, np.int64), linked["functions"]["owner"]
        addresses[pointers] = [field_at[each] for each in pointers.tolist()]
        declared = kept(linked["symbols"], linked["symbols"]["linkage"] == Linkage.DECLARED)
        is_intrinsic = [
            linked.texts[name].startswith("llvm.") for name in declared["name"].tolist()
        ]
        addresses[declared["pointer"][np.array(is_intrinsic, np.bool_)]] = NOTHING
        callers, callees = addresses[self._direct["caller"]], addresses[self._direct["callee"]]
        self._program.direct_calls.add_columns(
            *(each[callers * callees > 0] for each in (callers, callees))
        )

    def _add_indirect_calls(self) -> None:
        linked, system = self._linked, self._program.system
        for call, arguments in linked.with_arguments(self._indirect):
            passed = tuple(each.variable for each in arguments)
            if call.kind == CallKind.UNPROTOTYPED and not self._options.strict_calls:
                passed += (NOTHING,) * (_ARGUMENTS_WITHOUT_PROTOTYPE - len(passed))
            caller = self._memory.field_at[call.caller]
            place = linked.file_name(call.file), call.line, call.column
            self._program.sites.append(IndirectCallSite(len(system.calls), caller, *place))
            signature = str(CallSignature(linked.texts[call.signature], linked.texts[call.slot]))
            system.calls.append(Call(call.result, call.callee, passed, signature))

    def _add_functions(self) -> None:
        linked, system = self._linked, self._program.system
        parameters = linked["parameters"]["variable"].tolist()
        for pointer, result, rest, _, used, _, first, count in linked["functions"].tolist():
            ports = result, tuple(parameters[first : first + count]), rest
            fewest = count if self._options.strict_calls else used
            system.functions.append(Function(self._memory.field_at[pointer], *ports, fewest, ANY))

    def _pass_arguments(self, calls: Table) -> None:
        """Copy each argument to its parameter, for all calls at once."""
        linked, counts = self._linked, calls["arguments"]
        each_call = np.repeat(calls, counts)
        arguments, positions = linked.arguments_of(calls)
        callees = linked["functions"].take(self._function_rows[each_call["callee"]])
        is_named = positions < callees["count"]
        ports = callees["rest"].copy()
        named_rows = (callees["first_parameter"] + positions)[is_named]
        ports[is_named] = linked["parameters"]["variable"][named_rows]
        self._memory.add(_copies(ports, arguments["variable"], each_call, Action.PASS))

    def _return_results(self, calls: Table) -> None:
        is_allocation = np.isin(calls["callee"], list(self.wrappers))
        is_allocation &= calls["result_kind"] == ResultKind.POINTER
        for call, arguments in self._linked.with_arguments(kept(calls, is_allocation)):
            self._allocate(call, arguments, self.wrappers[call.callee])
        others = kept(calls, ~is_allocation)
        returned = self._linked["functions"]["result"][self._function_rows[others["callee"]]]
        self._memory.add(_copies(others["result"], returned, others, Action.ASSIGN))

    def _allocate(self, call: CallRow, arguments: list[Argument], wrapper: Allocator) -> None:
        linked, memory = self._linked, self._memory
        memory.place = (Action.ALLOCATE, call.file, call.line, call.column)
        name = self._program.origins[memory.field_at[call.callee]].name
        origin = Origin(f"{name}()", Storage.HEAP, linked.file_name(call.file), call.line)
        made = memory.allocate(origin, wrapper.fields(arguments))
        memory.assign(self._allocated_by(call.callee), made)
        memory.assign(call.result, made)
        for at, argument in enumerate(arguments):
            if at in wrapper.returned:
                memory.assign(call.result, argument.variable)

    def _allocated_by(self, wrapper: int) -> int:
        """Return a variable that holds the objects of all the wrapper's callers."""
        if wrapper not in self._allocated:
            self._allocated[wrapper] = objects = self._program.system.variable()
            for result, callee in self.wrappers[wrapper].calls:
                self._memory.assign(result, objects)
                if callee in self.wrappers:
                    self._memory.assign(self._allocated_by(callee), objects)
        return self._allocated[wrapper]


def _copies(targets: Table, sources: Table, calls: Table, action: Action) -> Table:
    rows = np.zeros(len(calls), row_type("statements"))
    rows["target"], rows["source"], rows["action"] = targets, sources, action
    rows[["file", "line", "column"]] = calls[["file", "line", "column"]]
    return rows
