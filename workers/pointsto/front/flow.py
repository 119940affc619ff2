"""The variable of each value, and the constraints that define it, made when it is first asked for.

Any scalar may hold a pointer or a piece of one, and keeps it through memory, casts and choices.
Arithmetic keeps it only in integers as wide as a pointer. A struct or an array in registers is a
pointer to an object that holds it.
"""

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
CASTS = {*RESIZINGS, Opcode.BITCAST, Opcode.ADDRSPACECAST, Opcode.FREEZE, Opcode.EXTRACTELEMENT}
CASTS |= {Opcode.PTRTOINT, Opcode.INTTOPTR}
_CHOICES = {Opcode.PHI, Opcode.SELECT, Opcode.INSERTELEMENT, Opcode.SHUFFLEVECTOR}
_OF_BOTH = {Opcode.ADD, Opcode.AND, Opcode.OR, Opcode.XOR}
_OF_THE_FIRST = {Opcode.SUB, Opcode.SHL, Opcode.LSHR, Opcode.ASHR, Opcode.UDIV, Opcode.SDIV}
_ARITHMETIC = {*_OF_BOTH, *_OF_THE_FIRST, Opcode.MUL}
_DEFINED_LATER = {*_CHOICES, *_ARITHMETIC, Opcode.GETELEMENTPTR, Opcode.LOAD, Opcode.VA_ARG}
_DEFINED_LATER |= {Opcode.EXTRACTVALUE, Opcode.INSERTVALUE}
_DEFINED_BY_THE_WALK = {*CALLS, Opcode.ATOMICRMW, Opcode.CMPXCHG}
_AGGREGATES = (TypeKind.STRUCT, TypeKind.ARRAY)
_WITH_PARTS = (ValueKind.STRUCT, ValueKind.ARRAY, ValueKind.VECTOR)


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

    def passed(self, value: Value) -> int:
        """As an argument or a result. An `int` counts only if it was cut from something wider."""
        type = value.type
        is_middling = 1 < type.size < self.word and type.kind not in _AGGREGATES
        return NOTHING if is_middling and value.opcode is not Opcode.TRUNC else self[value]

    def pointer(self, address: Value, *, is_access: bool = True) -> int:
        base, steps = resolve(address, self.word, is_access=is_access)
        pointer = self[base]
        for step in steps:
            pointer = self.memory.moved(pointer, step)
        return pointer

    def read(self, pointer: int, type: Type, target: int) -> None:
        words = words_in(type.size, self.word)
        if type.kind in _AGGREGATES:
            self.memory.copy(self.box(type, target), pointer, words)
            return
        for word in range(words):
            self._system.copy(target, self.memory.load(self.memory.moved(pointer, Step(word))))

    def write(self, pointer: int, value: Value) -> None:
        type, source = value.type, self[value]
        words = words_in(type.size, self.word)
        if type.kind in _AGGREGATES:
            self.memory.copy(pointer, source, words)
            return
        for word in range(words):
            self.memory.store(self.memory.moved(pointer, Step(word)), source)

    def box(self, type: Type, target: int) -> int:
        """A new object, at which `target` points."""
        made = self._object(Origin("a struct passed by value", Storage.UNNAMED), type)
        self._system.copy(target, made)
        return made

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

    def _object(self, origin: Origin, type: Type, is_constant: bool = False) -> int:
        return self.memory.allocate(origin, fields_of_type(type, self.word), is_constant)

    def _variable(self, value: Value) -> int:
        opcode = value.opcode
        if opcode in CASTS:
            return self[value.operand(0)]
        if opcode in _ARITHMETIC and value.type.size < self.word:
            return NOTHING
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
        return self._object(Origin(name, Storage.GLOBAL), value.value_type, value.is_constant)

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
        if opcode is Opcode.SUB and right.opcode is Opcode.PTRTOINT:
            return []  # a distance, which points nowhere
        step, number = ANYWHERE, right.integer
        if (
            number is not None
            and left.opcode is Opcode.PTRTOINT
            and opcode in (Opcode.ADD, Opcode.SUB)
        ):
            distance = number if opcode is Opcode.ADD else -number
            step = byte_step(distance, distance, self.word)
        if opcode is Opcode.MUL and number is None:
            return []
        operands = (left, right) if opcode in _OF_BOTH else (left,)
        return [self.memory.moved(self[each], step) for each in operands]
