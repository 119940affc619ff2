"""Connects calls to what they call: a body, a model, or whatever a pointer turns out to hold."""

from workers.llvm.codes import Opcode, ValueKind
from workers.llvm.layout import Type, TypeKind
from workers.llvm.values import Value
from workers.pointsto.constraints import ANYWHERE, NOTHING, Call, Function, Step
from workers.pointsto.front.allocators import Allocator, Allocators
from workers.pointsto.front.externals import Externals
from workers.pointsto.front.flow import CALLS, Flow
from workers.pointsto.front.options import Options
from workers.pointsto.front.shapes import fields_of_allocation
from workers.pointsto.program import Origin, Storage

_POINTERS_IN_VA_LIST = 3
"""On every target, they are among its first words."""
_ARGUMENTS_OF_OLD_CALLS = 16
"""A call with no prototype counts as passing this many."""


class Calls:
    def __init__(
        self, flow: Flow, externals: Externals, options: Options, indirect: set[int]
    ) -> None:
        """`indirect` has the handles of calls that count as such, whatever they look like."""
        self._indirect = indirect
        self._flow = flow
        self._memory = flow.memory
        self._program = flow.memory.program
        self._system = flow.memory.system
        self._options = options
        self._externals = externals
        self._allocators = Allocators(externals.models)
        self._functions: dict[Value, Function] = {}
        self._variable_arguments: dict[Value, int] = {}
        self._allocated: dict[Value, int] = {}

    def function(self, value: Value) -> Function:
        if value not in self._functions:
            self._functions[value] = made = self._declare(value)
            self._system.functions.append(made)
            if value.is_declaration and self._is_address_taken(value):
                self._externals.calls_through_pointers(value, made)
        return self._functions[value]

    def translate(self, call: Value, callee: Value, caller: Value) -> None:
        address, kind = self.function(caller).address, callee.kind
        if kind is ValueKind.ASSEMBLY:
            self._externals.call(call, callee, address)
        elif kind is not ValueKind.FUNCTION or call.handle in self._indirect:
            self._flow.symbols.note_site(len(self._system.calls), call, address)
            passed = self._passed(call) + self._unsaid(call)
            ports = self._flow.result(call), self._flow[callee], passed
            self._system.calls.append(Call(*ports, self._signature(call.called_type)))
        elif not callee.is_declaration:
            self._direct(call, callee, address)
        elif (name := callee.name).startswith("llvm.va_start"):
            self._start_arguments(self._flow[call.operand(0)], caller)
        else:
            if not name.startswith("llvm."):
                self._program.direct_calls.add((address, self.function(callee).address))
            self._externals.call(call, callee, address)

    def _declare(self, value: Value) -> Function:
        memory, type, rest = self._memory, value.value_type, NOTHING
        address = memory.field_at(self._flow[value])
        if type.is_variadic:
            name = f"the variable arguments of {self._program.origins[address].name}"
            self._variable_arguments[value] = memory.allocate(Origin(name, Storage.UNNAMED))
            rest = memory.field_at(self._variable_arguments[value])
        parameters = value.parameters
        ports = tuple(self._port(value, at, each) for at, each in enumerate(parameters))
        fewest = len(parameters)
        if not (value.is_declaration or self._options.strict_calls):
            while fewest and not any(parameters[fewest - 1].users):
                fewest -= 1
        result = self._system.variable() if type.members[0].size else NOTHING
        return Function(address, result, ports, rest, fewest, self._signature(type))

    def _signature(self, type: Type) -> str:
        """Such as `p8.p8.i4`, with the result first. All pointers are alike."""
        if type.is_variadic or not self._options.strict_calls:
            return ""
        return ".".join(f"{each.kind.name[0].lower()}{each.size}" for each in type.members)

    def _port(self, function: Value, position: int, parameter: Value) -> int:
        """The variable that an argument goes into."""
        if (copied := function.passed_by_value(position)) is None:
            return self._flow[parameter]
        port = self._system.variable()
        self._flow.read(port, copied, self._flow[parameter])
        return port

    def _start_arguments(self, va_list: int, function: Value) -> None:
        area = self._variable_arguments.get(function, NOTHING)
        for word in range(_POINTERS_IN_VA_LIST):
            self._memory.store(self._memory.moved(va_list, Step(word)), area)

    def _passed(self, call: Value) -> tuple[int, ...]:
        passed = [self._flow[each] for each in call.arguments]
        for at in range(len(call.called_type.members) - 1, len(passed)):
            if call.passed_by_value(at):  # va_arg reads the struct itself from among the arguments
                passed[at] = self._memory.load(self._memory.moved(passed[at], ANYWHERE))
        return tuple(passed)

    def _unsaid(self, call: Value) -> tuple[int, ...]:
        """With no prototype, as through `void (*)()`, old C leaves out what will not be needed."""
        type, count = call.called_type, len(call.arguments)
        may_be_old = type.is_variadic and count == len(type.members) - 1
        is_padded = may_be_old and not self._options.strict_calls
        return (NOTHING,) * (_ARGUMENTS_OF_OLD_CALLS - count) if is_padded else ()

    def _direct(self, call: Value, callee: Value, caller: int) -> None:
        function, passed, result = (
            self.function(callee),
            self._passed(call),
            self._flow.result(call),
        )
        self._program.direct_calls.add((caller, function.address))
        for position, argument in enumerate(passed):
            self._system.copy(function.parameter(position), argument)
        allocator = call.type.kind is TypeKind.POINTER and self._allocators.of(callee)
        if not allocator:
            self._system.copy(result, function.result)
            return
        sizes = [each for at, each in enumerate(call.arguments) if at in allocator.sizes]
        fields = fields_of_allocation(sizes, self._flow.word)
        name = f"{self._program.origins[function.address].name}()"
        made = self._memory.allocate(self._flow.symbols.origin(name, Storage.HEAP, call), fields)
        self._system.copy(self._allocated_by(callee, allocator), made)
        for source in (made, *(each for at, each in enumerate(passed) if at in allocator.returned)):
            self._system.copy(result, source)

    def _allocated_by(self, wrapper: Value, allocator: Allocator) -> int:
        """The objects of all its callers."""
        if wrapper not in self._allocated:
            self._allocated[wrapper] = objects = self._system.variable()
            for call in allocator.calls:
                self._system.copy(self._flow[call], objects)
                if (inner := self._allocators.of(call.callee)) and inner.calls:
                    self._system.copy(self._allocated_by(call.callee, inner), objects)
        return self._allocated[wrapper]

    def _is_address_taken(self, function: Value) -> bool:
        for user in function.users:
            if user.opcode is Opcode.BITCAST:
                if self._is_address_taken(user):
                    return True
            elif (
                user.opcode not in CALLS
                or user.handle in self._indirect
                or function in user.arguments
            ):
                return True
        return False
