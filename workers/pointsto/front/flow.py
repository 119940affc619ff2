"""The variable of each value, and the constraints that define it, made when it is first asked for.

A number of any width or sort may hold a pointer or a piece of one, and keeps it through memory,
conversions, choices and arithmetic. An index does not: pointer arithmetic stays in its object, as C
demands. A struct or an array in registers is a pointer to an object that holds it.
"""

import functools
from collections.abc import Iterable

from workers.llvm import debug
from workers.llvm.codes import Opcode, ValueKind
from workers.llvm.layout import Type, TypeKind
from workers.llvm.values import Value
from workers.pointsto.constraints import ANYWHERE, NOTHING, Step
from workers.pointsto.front.addresses import byte_step, resolve
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.shapes import RESIZINGS, fields_of_type, words_in
from workers.pointsto.front.symbols import Symbols
from workers.pointsto.program import Origin, Storage

CALLS = (Opcode.CALL, Opcode.INVOKE, Opcode.CALLBR)
_CASTS = {*RESIZINGS, Opcode.BITCAST, Opcode.ADDRSPACECAST, Opcode.FREEZE, Opcode.EXTRACTELEMENT}
_CASTS |= {Opcode.PTRTOINT, Opcode.INTTOPTR, Opcode.FPTRUNC, Opcode.FPEXT, Opcode.FNEG}
_CASTS |= {Opcode.UITOFP, Opcode.SITOFP, Opcode.FPTOUI, Opcode.FPTOSI}
_CHOICES = {Opcode.PHI, Opcode.SELECT, Opcode.INSERTELEMENT, Opcode.SHUFFLEVECTOR}
_OF_BOTH = {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.AND, Opcode.OR, Opcode.XOR}
_OF_BOTH |= {Opcode.FADD, Opcode.FSUB, Opcode.FMUL}
_OF_THE_FIRST = {Opcode.SHL, Opcode.LSHR, Opcode.ASHR, Opcode.UDIV, Opcode.SDIV, Opcode.FDIV}
_OF_THE_FIRST |= {Opcode.UREM, Opcode.SREM, Opcode.FREM}
_ARITHMETIC = _OF_BOTH | _OF_THE_FIRST
_DEFINED_LATER = {*_CHOICES, *_ARITHMETIC, Opcode.GETELEMENTPTR, Opcode.LOAD, Opcode.VA_ARG}
_DEFINED_LATER |= {Opcode.EXTRACTVALUE, Opcode.INSERTVALUE}
_DEFINED_BY_THE_WALK = {*CALLS, Opcode.ATOMICRMW, Opcode.CMPXCHG}
AGGREGATES = (TypeKind.STRUCT, TypeKind.ARRAY)
_WITH_PARTS = (ValueKind.STRUCT, ValueKind.ARRAY, ValueKind.VECTOR)
_PAGE = 4096
"""A number nearer to null than this is a marker, such as `(void *)-1`, and no address."""


class Flow:
    def __init__(self, memory: Memory, symbols: Symbols, word: int) -> None:
        self.memory = memory
        self.symbols = symbols
        self.word = word
        self._system = memory.system
        self._variables: dict[Value, int] = {}
        self._undefined: list[Value] = []
        self._literals = memory.allocate(Origin("a string literal", Storage.UNNAMED), 1, True)

    def __getitem__(self, value: Value) -> int:
        found = self._variables.get(value)
        if found is None:
            self._variables[value] = found = self._variable(value)
        return found

    def result(self, call: Value) -> int:
        return self[call] if call.type.size else NOTHING

    def widen(self, symbol: Value, pointers: Iterable[int]) -> None:
        """Lets a symbol that has not been used yet stand for these addresses as well as its own."""
        either = self._system.variable()
        for pointer in (self[symbol], *pointers):
            self._system.copy(either, pointer)
        self._variables[symbol] = either

    def pointer(self, address: Value, *, is_access: bool = True) -> int:
        base, steps = resolve(address, self.word, is_access=is_access)
        pointer = self[base]
        for step in steps:
            pointer = self.memory.moved(pointer, step)
        return pointer

    def read(self, pointer: int, type: Type, target: int) -> None:
        words = words_in(type.size, self.word)
        if type.kind in AGGREGATES:
            self.memory.copy(self.box(type, target), pointer, words)
            return
        for word in range(words):
            self._system.copy(target, self.memory.load(self.memory.moved(pointer, Step(word))))

    def write(self, pointer: int, value: Value) -> None:
        type, source = value.type, self[value]
        words = words_in(type.size, self.word)
        if type.kind in AGGREGATES:
            self.memory.copy(pointer, source, words)
            return
        for word in range(words):
            self.memory.store(self.memory.moved(pointer, Step(word)), source)

    def box(self, type: Type, target: int) -> int:
        """A new object, at which `target` points."""
        made = self._object(Origin("a struct passed by value", Storage.UNNAMED), type)
        self._system.copy(target, made)
        return made

    def any_part(self, target: int) -> int:
        """A variable whose pointers may be in any part of the struct or array `target`."""
        box = self.memory.allocate(Origin("a struct passed by value", Storage.UNNAMED))
        self._system.copy(target, box)
        return self.memory.field_at(box)

    def initialise(self, pointer: int, constant: Value, offset: int = 0) -> None:
        if constant.kind in _WITH_PARTS:
            type = constant.type
            for at, part in enumerate(constant.operands):
                within = type.offsets[at] if type.offsets else at * type.members[0].size
                self.initialise(pointer, part, offset + within)
        elif source := self[constant]:
            self.memory.store(self.memory.moved(pointer, Step(offset // self.word)), source)

    def is_literal(self, value: Value) -> bool:
        return self[value] == self._literals

    def finish(self) -> None:
        while self._undefined:
            value = self._undefined.pop()
            for source in self._sources(value):
                self._system.copy(self._variables[value], source)

    @functools.cached_property
    def _fixed_memory(self) -> int:
        return self.memory.allocate(Origin("memory at a fixed address", Storage.EXTERNAL))

    def _object(self, origin: Origin, type: Type) -> int:
        return self.memory.allocate(origin, fields_of_type(type, self.word))

    def _variable(self, value: Value) -> int:
        opcode = value.opcode
        if opcode in _CASTS:
            source = value.operand(0)
            is_fixed = opcode is Opcode.INTTOPTR and abs(source.integer or 0) >= _PAGE
            return self._fixed_memory if is_fixed else self[source]
        if opcode in _DEFINED_LATER:
            self._undefined.append(value)
            return self._system.variable()
        if opcode is Opcode.ALLOCA:
            name = f"a temporary of {debug.source_name(value.block.function)}"
            return self._object(Origin(name, Storage.UNNAMED), value.allocated_type)
        if opcode in _DEFINED_BY_THE_WALK:
            return self._system.variable()
        return NOTHING if opcode else self._of_other_than_instruction(value)

    def _of_other_than_instruction(self, value: Value) -> int:
        match value.kind:
            case ValueKind.ARGUMENT | ValueKind.IFUNC:
                return self._system.variable()
            case ValueKind.FUNCTION:
                origin = self.symbols.origin(debug.source_name(value), Storage.FUNCTION, value)
                return self.memory.allocate(origin, is_constant=True)
            case ValueKind.ALIAS:
                return self[value.operand(0)]
            case ValueKind.VARIABLE:
                return self._global(value)
            case ValueKind.VECTOR:
                self._undefined.append(value)
                return self._system.variable()
            case ValueKind.STRUCT | ValueKind.ARRAY:
                self.initialise(box := self.box(value.type, NOTHING), value)
                return box
        return NOTHING

    def _global(self, value: Value) -> int:
        name, contents = value.name, value.initializer
        is_plain_data = contents and contents.kind in (ValueKind.DATA_ARRAY, ValueKind.ZEROES)
        if is_plain_data and name.startswith((".str", "__func__.", "__PRETTY_FUNCTION__.")):
            return self._literals
        # Even a `const` one can be stored to, in a section of its own or after `mprotect`.
        return self._object(Origin(name, Storage.GLOBAL), value.value_type)

    def _sources(self, value: Value) -> Iterable[int]:
        opcode, memory, target = value.opcode, self.memory, self._variables[value]
        match opcode:
            case Opcode.GETELEMENTPTR:
                return [self.pointer(value, is_access=False)]
            case Opcode.LOAD:
                self.read(self.pointer(value.operand(0)), value.type, target)
            case Opcode.VA_ARG:
                return [memory.load(memory.load(self[value.operand(0)]))]
            case Opcode.EXTRACTVALUE:
                self.read(self._part(self[value.operand(0)], value), value.type, target)
            case Opcode.INSERTVALUE:
                whole, part = value.operands
                box = self.box(value.type, target)
                memory.copy(box, self[whole], words_in(value.type.size, self.word))
                self.write(self._part(box, value), part)
            case _ if opcode in _ARITHMETIC:
                return self._computed(opcode, *value.operands)
            case _:
                return [self[each] for each in value.operands[opcode is Opcode.SELECT :]]
        return ()

    def _part(self, box: int, access: Value) -> int:
        type, offset = access.operand(0).type, 0
        for index in access.indices:
            offset += type.offsets[index] if type.offsets else index * type.members[0].size
            type = type.members[index if type.offsets else 0]
        return self.memory.moved(box, Step(offset // self.word))

    def _computed(self, opcode: Opcode, left: Value, right: Value) -> list[int]:
        step, number = ANYWHERE, right.integer
        is_sum = opcode is Opcode.ADD or opcode is Opcode.SUB
        if is_sum and number is not None and left.opcode is Opcode.PTRTOINT:
            distance = number if opcode is Opcode.ADD else -number
            step = byte_step(distance, distance, self.word)
        operands = (left, right) if opcode in _OF_BOTH else (left,)
        return [self.memory.moved(self[each], step) for each in operands]
