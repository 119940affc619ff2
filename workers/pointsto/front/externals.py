"""Chooses and applies a model for what the program uses and does not define."""

import functools
from collections.abc import Sequence

from workers.llvm import debug
from workers.llvm.codes import ValueKind
from workers.llvm.layout import Type, TypeKind
from workers.llvm.values import Value
from workers.pointsto.constraints import ANYWHERE, NOTHING, Function
from workers.pointsto.front.flow import AGGREGATES, Flow
from workers.pointsto.front.library import Library, Use
from workers.pointsto.front.linker import Sections
from workers.pointsto.front.models import Model, Models
from workers.pointsto.program import Origin, Storage


class Externals:
    def __init__(self, flow: Flow, models: Models, may_escape: bool) -> None:
        self.models = models
        self._flow = flow
        self._memory = flow.memory
        self._system = flow.memory.system
        self._symbols = flow.symbols
        self._may_escape = may_escape
        self._library = Library(flow.memory, flow.word)

    def enter_main(self, main: Function) -> None:
        arrays = [self._library.static(name) for name in ("argv", "envp")]
        for position, array in enumerate(arrays, 1):
            self._system.copy(main.parameter(position), array)
        self._assume(self.models.assumed("main"), "main", NOTHING, [NOTHING, *arrays])

    def variable(self, variable: Value, sections: Sections) -> None:
        """Must come before any use of it."""
        name, flow = variable.name, self._flow
        model = self.models.of(f"<{name}>")
        if not sections.is_marker(name):
            if model is None:
                self._symbols.unmodelled(name, _first_use(variable))
            fallback = self.models.assumed("escaped_variable" if self._may_escape else "unknown")
            self._fill(variable, fallback if model is None else model)
        entries, step = sections.entries_at(name)
        if entries and model is None:
            flow.widen(variable, [self._memory.moved(flow[each], step) for each in entries])

    def call(self, call: Value, callee: Value, caller: int) -> None:
        """Of a function with no body, or of inline assembly."""
        if not (model := self._model(callee, call)):
            return
        values, name = call.arguments, callee.name

        def argument(position: int) -> int:
            return self._flow[values[position]] if position < len(values) else NOTHING

        origin = functools.partial(self._symbols.origin, f"{name}()", Storage.HEAP, call)
        result = self._as_scalar(self._flow.result(call), call.type)
        self._apply(model, Use(name, origin, result, argument, len(values), values), call, caller)

    def calls_through_pointers(self, function: Value, ports: Function) -> None:
        name = f"{debug.source_name(function)}()"
        origin = functools.partial(self._symbols.origin, name, Storage.HEAP, function)
        result = self._as_scalar(ports.result, function.value_type.members[0])
        use = Use(function.name, origin, result, ports.parameter, len(ports.parameters) + 1)
        self._apply(self._model(function, function), use, function, ports.address)

    def _fill(self, variable: Value, model: Model) -> None:
        address, held = self._flow[variable], self._system.variable()
        self._symbols.settle_global(variable, self._memory.field_at(address))
        self._assume(model, variable.name, held, [address])
        self._memory.store(self._memory.moved(address, ANYWHERE), held)

    def _model(self, callee: Value, use: Value) -> Model:
        if callee.kind is ValueKind.ASSEMBLY:
            if _has_pointer(use.called_type):
                self._symbols.unmodelled("inline assembly", use)
            return self.models.assumed("assembly")
        name = callee.name
        if (model := self.models.of(name)) is not None:
            return model
        type = callee.value_type
        if name.startswith("llvm.") and not name.startswith("llvm.load."):
            return self.models.assumed("assembly" if _has_pointer(type) else "computation")
        self._symbols.unmodelled(name, use)
        if self._may_escape:
            return self.models.assumed("escape")
        return self.models.assumed("unknown") if _has_pointer(type.members[0]) else ()

    def _as_scalar(self, result: int, type: Type) -> int:
        """To a model, a result is one value."""
        return self._flow.any_part(result) if type.kind in AGGREGATES else result

    def _assume(self, model: Model, name: str, result: int, arguments: Sequence[int]) -> None:
        given = dict(enumerate(arguments))
        origin = functools.partial(Origin, name, Storage.EXTERNAL)
        use = Use(name, origin, result, lambda at: given.get(at, NOTHING), len(given))
        self._library.apply(model, use)

    def _apply(self, model: Model, use: Use, place: Value, caller: int) -> None:
        before = len(self._system.calls)
        self._library.apply(model, use)
        for callback in range(before, len(self._system.calls)):
            self._symbols.note_site(callback, place, caller, use.name)


def _has_pointer(type: Type) -> bool:
    return type.kind is TypeKind.POINTER or any(map(_has_pointer, type.members))


def _first_use(value: Value) -> Value:
    """An instruction or a variable, which unlike a constant has a line."""
    while (user := next(value.users, None)) is not None:
        if user.kind in (ValueKind.INSTRUCTION, ValueKind.VARIABLE):
            return user
        value = user
    return value
