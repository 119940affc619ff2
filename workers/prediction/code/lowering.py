"""Copies the functions and variables reachable from `main` out of LLVM, into `model` objects."""

import functools
import re
from collections.abc import Callable

from workers.errors import InputError
from workers.llvm import debug
from workers.llvm.codes import Opcode, ValueKind
from workers.llvm.inlining import inlined_locations
from workers.llvm.layout import Type, TypeKind
from workers.llvm.reader import Unit
from workers.llvm.values import Value
from workers.prediction.code import flow, fortran
from workers.prediction.code.model import (
    LIBRARIES,
    Block,
    Code,
    Function,
    Instruction,
    Interface,
    Layout,
    Operand,
    Place,
    Shape,
    Variable,
)
from workers.prediction.symbolic.terms import UNDEFINED, ZERO, Role, Term, constant, node, symbol

MAX_TABLE = 1 << 15
"""Bytes of an initialised variable. A larger one counts as data."""

_CASTS = (Opcode.BITCAST, Opcode.ADDRSPACECAST, Opcode.PTRTOINT, Opcode.INTTOPTR, Opcode.SEXT)
_ENDS = (Opcode.RET, Opcode.BR, Opcode.SWITCH, Opcode.INDIRECTBR, Opcode.CALLBR)
_UNNAMED = re.compile(r"(array\w*|add|incdec|call|ref|agg|tmp|retval|coerce|this|_.*|\d*)")


@functools.cache
def layout_of(type: Type) -> Layout:
    match type.kind:
        case TypeKind.STRUCT:
            fields = zip(type.offsets, type.members, strict=True)
        case TypeKind.ARRAY | TypeKind.VECTOR:
            element = type.members[0]
            starts = range(0, type.count * element.size, element.size or 1)
            fields = zip(starts, [element] * len(starts), strict=True)
        case _:
            return ((0, Shape(type.size, type.kind is TypeKind.FLOAT)),) if type.size else ()
    return tuple((start + at, shape) for start, each in fields for at, shape in layout_of(each))


class Lowering:
    def __init__(self, unit: Unit, source_name: Callable[[str], str | None]) -> None:
        """`source_name` respells a path, or gives None for a header of the system's."""
        self.originals: dict[Instruction | Block, Value] = {}
        """Good while the unit lives."""
        self._unit = unit
        self._source_name = functools.cache(source_name)
        self._terms: dict[Value, Term] = {}
        self._fields: dict[Term, str] = {}
        """Of global structs, by address."""
        self._waiting: list[tuple[Value, Function | Variable]] = []

    def code(self) -> Code:
        defined = {each.name: each for each in self._unit.functions if not each.is_declaration}
        if "main" not in defined:
            raise InputError("the sources have no `main`", "give all the files of the program")
        main = self._term(defined["main"]).key
        probes = {"sweepyard_constants": self._mpi_h, fortran.PROBE: self._mpif_h}
        interfaces = [read(defined[name]) for name, read in probes.items() if name in defined]
        lists = (each for each in self._unit.variables if each.name == "llvm.global_ctors")
        entries = (entry for each in lists for entry in each.operand(0).operands)
        constructors = [self._term(entry.operand(1)).key for entry in entries]
        functions = []
        while self._waiting:
            value, target = self._waiting.pop()
            if isinstance(target, Function):
                functions.append(target)
                self._define(value, target)
            else:
                self._initialise(value, target)
        flow.mark_failing(functions, main)
        variables = {v.name: t for v, t in self._terms.items() if v.kind is ValueKind.VARIABLE}
        library = next((e for e in LIBRARIES if e in interfaces[0].constants), LIBRARIES[0])
        return Code(main, constructors, variables, interfaces, library)

    def _mpif_h(self, probe: Value) -> Interface:
        calls = (e for block in probe.blocks for e in block.instructions if e.opcode is Opcode.CALL)
        call = next(each for each in calls if each.callee.name == "sweepyard_note_")
        table, *sentinels = call.arguments
        assert table.initializer
        terms = map(self._term, [*table.initializer.elements, *sentinels])
        constants = dict(zip([*fortran.NUMBERS, *fortran.SENTINELS], terms, strict=True))
        sizes = {constants[f"MPI_{name}"]: shape for name, shape in fortran.TYPES.items()}
        is_mpich = sentinels[0].name != "mpi_fortran_in_place_"
        return Interface(constants | ({"MPICH": ZERO} if is_mpich else {}), sizes, True)

    def _mpi_h(self, probe: Value) -> Interface:
        constants, sizes = {}, {}
        for call in (each for block in probe.blocks for each in block.instructions):
            if call.opcode is Opcode.CALL and call.callee.name == "sweepyard_note":
                name, handle, size, real = call.arguments
                label = name if name.kind is ValueKind.VARIABLE else name.operand(0)
                constants[label.operand(0).data[:-1].decode()] = self._term(handle)
                if size.integer:
                    sizes[self._term(handle)] = Shape(size.integer, bool(real.integer))
        return Interface(constants, sizes)

    def _term(self, value: Value) -> Term:
        if value not in self._terms:
            self._terms[value] = self._constant(value)
        return self._terms[value]

    def _constant(self, value: Value) -> Term:
        target: Function | Variable
        if _is_record(value.type):
            cells = dict(self._cells(value, 0))
            blank = ZERO if value.kind is not ValueKind.UNDEFINED else UNDEFINED
            fields = (cells[at][1] if at in cells else blank for at, _ in layout_of(value.type))
            return node("record", *fields)
        match value.kind:
            case ValueKind.INTEGER if (number := value.integer) is not None:
                return constant(number & 1 if value.type.count == 1 else number)
            case ValueKind.FLOAT:
                return constant(value.real or 0.0)
            case ValueKind.NULL:
                return ZERO
            case ValueKind.ALIAS:
                return self._term(value.operand(0))
            case ValueKind.EXPRESSION if value.opcode in _CASTS:
                return self._term(value.operand(0))
            case ValueKind.EXPRESSION if value.opcode is Opcode.GETELEMENTPTR:
                offset, strides = _strides(value)
                pointer, *steps = map(self._term, value.operands)
                return sum((steps[at] * size for at, size in strides), pointer + offset)
            case ValueKind.FUNCTION:
                target = Function(value.name, debug.source_name(value), self._place(value))
                if value.is_declaration and (name := fortran.binding_of(value.name)):
                    target = Function(name, name, is_binding=True)
            case ValueKind.VARIABLE:
                target = Variable(value.name, value.value_type.size, value.is_constant)
                self._name_fields(value, symbol(Role.ADDRESS, target))
            case _:
                return UNDEFINED
        self._waiting.append((value, target))
        return symbol(Role.ADDRESS, target)

    def _name_fields(self, value: Value, address: Term) -> None:
        if value.value_type.kind is TypeKind.STRUCT and (variable := debug.global_variable(value)):
            for each in variable.members():
                self._fields[address + each.offset] = each.path.rpartition(".")[2].strip("[]")

    def _initialise(self, value: Value, variable: Variable) -> None:
        start = value.initializer
        if start and (start.kind is ValueKind.ZEROES or variable.size <= MAX_TABLE):
            variable.cells = dict(self._cells(start, 0))

    def _cells(self, value: Value, at: int) -> list[tuple[int, tuple[Shape, Term]]]:
        type = value.type
        if value.kind in (ValueKind.ZEROES, ValueKind.UNDEFINED, ValueKind.POISON):
            return []
        if not _is_record(type):
            return [(at, (layout_of(type)[0][1], self._term(value)))]
        offsets = type.offsets or [each * type.members[0].size for each in range(type.count)]
        parts = zip(offsets, value.elements, strict=True)
        return [cell for offset, part in parts for cell in self._cells(part, at + offset)]

    def _define(self, value: Value, function: Function) -> None:
        if value.is_declaration:
            return
        blocks = {each: Block() for each in value.blocks}
        locals_ = {each: _blank(each) for each in value.parameters}
        function.parameters = list(locals_.values())
        for position in range(len(locals_)):
            if copied := value.passed_by_value(position):
                function.copied[position] = copied.size
        locals_ |= {each: _blank(each) for block in blocks for each in block.instructions}

        def operand(each: Value) -> Operand:
            if each in locals_:
                return locals_[each]
            function.mentions |= self._term(each).objects
            return self._term(each)

        for source, block in blocks.items():
            self.originals[block] = source
            for each in source.instructions:
                instruction = locals_[each]
                if each.opcode is Opcode.CALL and each.callee.name.startswith("llvm.dbg."):
                    if (bound := debug.binding(each)) and bound[0] in locals_:
                        held, name = locals_[bound[0]], _own(bound[1].name)
                        is_field = held.opcode is Opcode.LOAD
                        held.name = name or held.name if is_field else held.name or name
                    continue
                instruction.place = self._place(each)
                self.originals[instruction] = each
                if each.opcode is Opcode.PHI:
                    block.phis[instruction] = {blocks[b]: operand(v) for v, b in each.incoming}
                    continue
                instruction.operands = tuple(map(operand, _fill(instruction, each)))
                if instruction.opcode is Opcode.CALL and (own := debug.location(each)):
                    instruction.detail = self._source_name(own.file) is None
                if instruction.opcode is Opcode.STORE and isinstance(instruction.operands[1], Term):
                    instruction.name = self._fields.get(instruction.operands[1], instruction.name)
                if each.opcode in (Opcode.LOAD, Opcode.STORE) and not instruction.name:
                    instruction.name = _scalar_at(instruction.operands[-1], instruction.bits)
                if each.opcode in _ENDS:
                    block.end, block.successors = instruction, [blocks[b] for b in each.successors]
                elif each.opcode is Opcode.INVOKE:
                    # Exceptions count as errors, so no handler is ever reached.
                    block.body.append(instruction)
                    block.end = Instruction(Opcode.BR, place=instruction.place)
                    block.successors = [blocks[each.successors[0]]]
                elif each.opcode not in (Opcode.UNREACHABLE, Opcode.RESUME):
                    block.body.append(instruction)
        function.blocks = list(blocks.values())
        function.region = flow.region_of(function)

    def _place(self, value: Value) -> Place | None:
        for at in inlined_locations(value):
            if name := self._source_name(at.file):
                return Place(name, at.line)
        return None


def _is_record(type: Type) -> bool:
    return type.kind in (TypeKind.STRUCT, TypeKind.ARRAY, TypeKind.VECTOR)


def _own(name: str) -> str:
    """Drop a name that starts with two underscores, since it is a library's."""
    return "" if name.startswith("__") else name


def _scalar_at(address: Operand, bits: int) -> str:
    """Name the variable that is loaded or stored whole. flang leaves its values unnamed."""
    if isinstance(address, Instruction):
        return (
            address.name if address.opcode is Opcode.ALLOCA and address.detail * 8 == bits else ""
        )
    key = address.key if address.role is Role.ADDRESS else None
    is_whole = isinstance(key, Variable) and key.size * 8 == bits and not key.is_constant
    return key.title if key and is_whole else ""


def _blank(value: Value) -> Instruction:
    type = value.operand(0).type if value.opcode is Opcode.STORE else value.type
    opcode = Opcode.CALL if value.opcode is Opcode.INVOKE else value.opcode
    return Instruction(opcode, layout_of(type), _bits(type), _is_record(type))


def _bits(type: Type) -> int:
    return type.count if type.kind is TypeKind.INTEGER else type.size * 8


def _fill(instruction: Instruction, value: Value) -> list[Value]:
    """Set the instruction's opcode-specific fields, and return its operands."""
    match instruction.opcode:
        case Opcode.CALL:
            return [value.callee, *value.arguments]
        case Opcode.BR:
            return value.operands[:1] if len(value.successors) > 1 else []
        case Opcode.SWITCH:
            return [value.operand(0), *value.cases]
        case Opcode.INDIRECTBR | Opcode.CALLBR | Opcode.LANDINGPAD:
            return []
        case Opcode.ALLOCA:
            instruction.detail = value.allocated_type.size
        case Opcode.GETELEMENTPTR:
            instruction.detail = _strides(value)
        case Opcode.ICMP | Opcode.FCMP:
            instruction.detail = value.predicate, _bits(value.operand(0).type)
        case Opcode.ZEXT | Opcode.SEXT | Opcode.UITOFP:
            instruction.detail = _bits(value.operand(0).type)
        case Opcode.EXTRACTVALUE | Opcode.INSERTVALUE:
            instruction.detail = _fields(value.operand(0).type, value.indices)
        case Opcode.STORE | Opcode.LOAD:
            # With their names kept, a field's address is called after the field.
            name = value.operands[-1].name.partition(".")[0].rstrip("0123456789")
            name = re.sub(r"^_ZL?\d+|^m_", "", name)
            instruction.name = "" if _UNNAMED.fullmatch(name) else _own(name)
    return value.operands


def _strides(value: Value) -> tuple[int, list[tuple[int, int]]]:
    """Split a getelementptr into its constant offset and the stride of each variable index."""
    type, offset, strides = value.indexed_type, 0, []
    for position, index in enumerate(value.operands[1:]):
        if position and type.kind is TypeKind.STRUCT:
            offset += type.offsets[index.integer or 0]
            type = type.members[index.integer or 0]
            continue
        type = type.members[0] if position else type
        if index.integer is None:
            strides.append((position, type.size))
        else:
            offset += index.integer * type.size
    return offset, strides


def _fields(type: Type, indices: list[int]) -> slice:
    """Locate a member's scalars among the flattened scalars of an aggregate."""
    start = 0
    for index in indices:
        is_struct = type.kind is TypeKind.STRUCT
        before = type.members[:index] if is_struct else type.members * index
        start += sum(len(layout_of(each)) for each in before)
        type = type.members[index if is_struct else 0]
    return slice(start, start + len(layout_of(type)))
