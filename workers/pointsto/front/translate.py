"""Walks a whole program for what has an effect: initialisers, stores, calls and returns."""

import gc
from collections.abc import Callable

from workers.llvm import debug
from workers.llvm.codes import Opcode
from workers.llvm.reader import Unit
from workers.llvm.values import Value
from workers.pointsto.constraints import ANYWHERE
from workers.pointsto.front.calls import Calls
from workers.pointsto.front.externals import Externals
from workers.pointsto.front.flow import CALLS, Flow
from workers.pointsto.front.linker import Sections
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.models import Models
from workers.pointsto.front.options import Options
from workers.pointsto.front.promotion import promote
from workers.pointsto.front.symbols import Symbols
from workers.pointsto.program import Program, Storage

_WITH_EFFECTS = {*CALLS, Opcode.STORE, Opcode.RET, Opcode.ATOMICRMW, Opcode.CMPXCHG}


def translate(unit: Unit, options: Options, source_name: Callable[[str], str] = str) -> Program:
    """`source_name` respells the paths in debug information."""
    # The walk makes millions of objects and no garbage, which the collector would keep scanning.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _Walk(unit, options, source_name).program
    finally:
        if was_collecting:
            gc.enable()


class _Walk:
    def __init__(self, unit: Unit, options: Options, source_name: Callable[[str], str]) -> None:
        promoted = promote(unit, keeps_addressed=options.names)
        self.program = Program()
        self._memory = Memory(self.program, options.fields)
        self._symbols = Symbols(self.program, unit.pointer_size, source_name, options.names)
        self._flow = Flow(self._memory, self._symbols, unit.pointer_size)
        self._externals = Externals(self._flow, Models(options.models), options.escape)
        self._calls = Calls(self._flow, self._externals, options, promoted)
        functions = {each: each.name for each in unit.functions}
        self._notes = {
            each: name for each, name in functions.items() if name.startswith("llvm.dbg.")
        }
        self._heeded = ("llvm.dbg.declare", "llvm.dbg.value")[: 1 + options.names]

        variables = [each for each in unit.variables if not each.name.startswith("llvm.")]
        sections = Sections(variables, unit.pointer_size)
        for variable in variables:
            if variable.is_declaration:
                self._externals.variable(variable, sections)
        for variable in variables:
            if not (variable.is_declaration or self._flow.is_literal(variable)):
                self._global(variable)
        for function, name in functions.items():
            if not name.startswith("llvm."):
                self._function(function)
        for ifunc in unit.ifuncs:
            resolver = self._calls.function(ifunc.operand(0).uncast)
            self.program.system.copy(self._flow[ifunc], resolver.result)
        self._flow.finish()
        self._memory.finish()

    def _global(self, variable: Value) -> None:
        pointer = self._flow[variable]
        self._symbols.settle_global(variable, self._memory.field_at(pointer))
        if contents := variable.initializer:
            self._flow.initialise(pointer, contents)

    def _function(self, function: Value) -> None:
        ports, flow = self._calls.function(function), self._flow
        if function.name == "main":
            self._externals.enter_main(ports)
        for block in function.blocks:
            for instruction in block.having(_WITH_EFFECTS):
                match instruction.opcode:
                    case Opcode.STORE:
                        value, address = instruction.operands
                        if flow[value]:
                            flow.write(flow.pointer(address), value)
                    case Opcode.RET:
                        for value in instruction.operands:
                            self.program.system.copy(ports.result, flow[value])
                    case Opcode.ATOMICRMW | Opcode.CMPXCHG:
                        self._exchange(instruction)
                    case _ if (callee := instruction.callee) in self._notes:
                        self._name(instruction, self._notes[callee])
                    case _:
                        self._calls.translate(instruction, instruction.callee, function)

    def _exchange(self, instruction: Value) -> None:
        flow, (address, *_, value) = self._flow, instruction.operands
        pointer, result = flow.pointer(address), flow[instruction]
        if instruction.opcode is Opcode.CMPXCHG:
            result = self._memory.field_at(flow.box(value.type, result))
        elif not instruction.is_exchange:
            for operand in (result, flow[value]):
                self._memory.store(pointer, self._memory.moved(operand, ANYWHERE))
        flow.read(pointer, value.type, result)
        flow.write(pointer, value)

    def _name(self, note: Value, kind: str) -> None:
        if kind not in self._heeded or not (bound := debug.binding(note)):
            return
        value, variable = bound
        named, pointer = self._symbols.named(variable), self._flow[value]
        if kind == "llvm.dbg.value":
            named.values += [pointer] if pointer else []
        elif value.opcode is Opcode.ALLOCA:
            self._symbols.settle(variable, self._memory.field_at(pointer), Storage.LOCAL)
        elif pointer:  # such as a struct that is passed or returned in memory
            named.addresses.append(pointer)
