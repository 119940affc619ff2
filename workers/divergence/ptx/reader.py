"""From PTX text to a module. Whatever is malformed is refused with its line."""

import re
from pathlib import Path

from workers.divergence.ptx import opcodes
from workers.divergence.ptx.operands import NAME, MalformedError, Scope, number_in
from workers.divergence.ptx.syntax import (
    CARRY,
    Address,
    Function,
    Group,
    Instruction,
    Label,
    Location,
    Modified,
    Module,
    Opcode,
    Operand,
    Register,
    Symbol,
    Variable,
    bits_of,
    registers_in,
)
from workers.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_SCOPES = 100

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_BLANK = re.compile(r"\s*")
_ITEM = re.compile(
    rf"""\.version\s+(?P<version>\d{{1,3}}\.\d{{1,3}})
    |\.target\s+(?P<target>\w+(?:\s*,\s*\w+)*)
    |\.address_size\s+\d+
    |\.file\s+(?P<number>\d{{1,9}})\s+(?P<file>{_STRING})[^\n]*
    |\.section\s+[\w.]+\s*\{{[^}}]*\}}
    |(?P<signature>(?:\.(?:visible|extern|weak)\s+)*\.(?P<sort>entry|func)\b\s*
        (?:\.attribute\s*\((?:[^()]|\([^()]*\))*\)\s*)?(?:\((?P<results>[^()]*)\)\s*)?
        (?P<name>{NAME})\s*(?:\((?P<parameters>[^()]*)\))?)
        (?P<directives>(?:\s*(?:\.pragma\s+{_STRING}\s*;|\.\w+(?:\s+\d+(?:\s*,\s*\d+)*)?))*)
        \s*(?P<opening>[{{;])
    |(?P<declaration>\.(?:visible|extern|weak|common|global|const|shared|local|tex|pragma|alias)\b
        (?:[^;"]|{_STRING})*+);""",
    re.X,
)
_STATEMENT = re.compile(
    rf"""(?:@\s*(?P<negated>!?)\s*(?P<guard>{NAME})\s+)?
        (?P<opcode>[a-z]\w*+(?:\.[\w:]+)*+)(?!\s*:)\s*(?P<operands>[^;]*);
    |\.loc\s+(?P<place>\d{{1,9}}\s+\d{{1,9}}\s+\d{{1,9}})
        (?:\s*,\s*function_name\s[^,\n]+,\s*inlined_at\s+
        (?P<caller>\d{{1,9}}\s+\d{{1,9}}\s+\d{{1,9}}))?
    |(?P<brace>[{{}}])
    |(?P<label>{NAME})\s*:(?:\s*\.branchtargets\s+(?P<table>[^;]*);)?
    |(?P<directive>\.(?:reg|local|shared|param|const|global|extern|pragma|callprototype|calltargets)
        \b(?:[^;"]|{_STRING})*+);""",
    re.X,
)
_DIRECTIVE = re.compile(rf"\.(pragma\s+{_STRING}\s*;|\w+)([\s\d,]*)")
_DECLARATION = re.compile(r"((?:\s*\.[\w:]+(?:\s+\d+\b|\([^;]*?\))?)+)\s*([^=]*)(=.*)?", re.S)
_DECLARED = re.compile(rf"\s*({NAME})\s*+(?:<\s*(\d{{1,9}})\s*>|((?:\[\s*+\w*\s*\]\s*+)*))\s*")


def read_file(path: Path, name: str = "") -> Module:
    name = name or str(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"this file is over {MAX_FILE_BYTES >> 20} MiB", "split it", name)
        return read(path.read_text(encoding="utf-8-sig", errors="replace"), name)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}", "check the path") from None


def read(text: str, name: str = "<PTX>") -> Module:
    reader = _Reader(text, name)
    try:
        return reader.module()
    except MalformedError as error:
        remedy = "correct it, or give PTX as `nvcc -ptx` writes it"
        raise InputError(str(error), remedy, f"{name}:{reader.line}") from None


class _Reader:
    def __init__(self, text: str, name: str) -> None:
        self.line = 1
        self._text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        self._start = self._end = 0
        self._module = Module(name)
        self._variables: dict[str, Variable] = {}
        self._locations: dict[tuple[int, ...], Location] = {}

    def module(self) -> Module:
        module = self._module
        while item := self._next(_ITEM):
            if item["version"]:
                module.version = tuple(map(int, item["version"].split(".")))
            elif not module.version:
                raise MalformedError("PTX must start with `.version`")
            elif item["target"]:
                module.target = item["target"].split(",")[0].strip()
            elif item["file"]:
                module.files[int(item["number"])] = _unescaped(item["file"][1:-1])
            elif item["declaration"] and not item[0].startswith((".pragma", ".alias")):
                self._variables.update(_declare(item["declaration"], Scope()))
            module.items.append(self._function(item) if item["opening"] == "{" else item[0])
        if not module.target:
            raise MalformedError("there is no `.target`" if module.items else "the file is empty")
        return module

    def _next(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        start = _BLANK.match(self._text, self._end).end()  # type: ignore[union-attr]
        if start == len(self._text):
            return None
        self.line += self._text.count("\n", self._start, start)
        found = pattern.match(self._text, start)
        if not found:
            shown = self._text[start : start + 60].splitlines()[0].strip()
            raise MalformedError(f"cannot read {shown!r}")
        self._start, self._end = start, found.end()
        return found

    def _function(self, item: re.Match[str]) -> Function:
        scope = Scope()
        results, parameters = (
            [each for part in text.split(",") for each in _declare(part, scope).values()]
            if (text := (item[group] or "").strip())
            else []
            for group in ("results", "parameters")
        )
        directives = {
            name: tuple(map(int, re.findall(r"\d{1,9}", numbers)))
            for name, numbers in _DIRECTIVE.findall(item["directives"])
        }
        is_kernel, signature = item["sort"] == "entry", item["signature"].strip()
        function = Function(item["name"], is_kernel, signature, parameters, directives, self.line)
        function.variables = self._variables | {each.name: each for each in results + parameters}
        self._body(function, scope)
        return function

    def _body(self, function: Function, scope: Scope) -> None:
        depth = 1
        location = None
        jumps: list[tuple[Instruction, Scope]] = []
        tables: dict[Label, list[str]] = {}
        while found := self._next(_STATEMENT):
            if found["opcode"]:
                instruction = _instruction(found, scope, self.line, location)
                function.body.append(instruction)
                _check_addresses(instruction, function)
                if instruction.opcode.name in opcodes.JUMPS:
                    jumps.append((instruction, scope))
                continue
            if found["place"]:
                location = self._location(found["place"], found["caller"])
            elif found["label"]:
                if found["label"] in scope.labels:
                    raise MalformedError(f"the label {found['label']} is defined twice")
                label = scope.labels[found["label"]] = Label(found["label"])
                if not found["table"]:
                    function.body.append(label)
                    continue
                tables[label] = [name.strip() for name in found["table"].split(",")]
            elif found["brace"] == "{":
                scope, depth = Scope(scope), depth + 1
                if depth > MAX_SCOPES:
                    raise MalformedError(f"braces nest more than {MAX_SCOPES} deep")
            elif found["brace"]:
                if scope.outer is None:
                    return self._link(jumps, tables)
                scope, depth = scope.outer, depth - 1
            elif not found[0].startswith((".pragma", ".call")):
                declared = _declare(found["directive"], scope)
                function.variables |= {n: v for n, v in declared.items() if v.space != "reg"}
                function.nested_names.update(declared if scope.outer else ())
            function.body.append(found[0])
        raise MalformedError(f"the file ends inside {function.name}")

    def _location(self, place: str, caller: str | None) -> Location | None:
        """Read a `.loc`. It names its caller by place alone, whose own caller came earlier.

        Line 0 stands for code whose line the compiler has lost.
        """
        key = tuple(map(int, place.split()))
        outer = None
        if caller:
            outer_key = tuple(map(int, caller.split()))
            outer = self._locations.get(outer_key) or Location(outer_key[0], outer_key[1])
        self._locations[key] = Location(key[0], key[1], outer)
        return self._locations[key] if key[1] else None

    def _link(self, jumps: list[tuple[Instruction, Scope]], tables: dict[Label, list[str]]) -> None:
        def find(name: str, jump: Instruction, scope: Scope, is_table: bool = False) -> Label:
            label = scope.label(name)
            if label is None or (label in tables) != is_table:
                self.line = jump.line
                raise MalformedError(f"there is no label {name} to branch to")
            return label

        for jump, scope in jumps:
            target = jump.operands[-1]
            names = [target.name if isinstance(target, Symbol | Register) else "of that form"]
            if jump.opcode.name == "brx":
                names = tables[find(names[0], jump, scope, is_table=True)]
            jump.targets = tuple(find(name, jump, scope) for name in names)


def _unescaped(name: str) -> str:
    """Decode a path, whose bytes outside ASCII compilers write in octal."""
    octets = re.sub(
        rb"\\([0-3][0-7]{2}|.)",
        lambda found: bytes([int(found[1], 8)]) if len(found[1]) == 3 else found[1],
        name.encode(),
    )
    return octets.decode(errors="replace")


def _declare(text: str, scope: Scope) -> dict[str, Variable]:
    """Return a declaration's variables, and put its registers into the scope."""
    found = _DECLARATION.fullmatch(text)
    names = [_DECLARED.fullmatch(part) for part in found[2].split(",")] if found else []
    if not found or not all(names):
        raise MalformedError(f"cannot read the declaration `{' '.join(text.split())[:60]}`")
    words = re.findall(r"\.(\w+)", found[1])
    space = next((word for word in words if word in opcodes.SPACES or word == "reg"), "")
    type_name = next((word for word in words if bits_of(word)), "")
    lanes = next((int(word[1]) for word in words if word in ("v2", "v4")), 1)
    element = lanes * bits_of(type_name) // 8
    aligned = re.search(r"\.align\s+(\d{1,9})", found[1].partition(".ptr")[0])
    variables = {}
    for name, count, lengths in (each.groups() for each in names if each):
        if space == "reg":
            scope.declare(name, type_name if lanes == 1 else "vector", int(count or 0))
        size = element
        for length in re.findall(r"\[\s*(\w*)", lengths or ""):
            if not isinstance(elements := number_in(length or "0"), int):
                raise MalformedError(f"`{length[:60]}` is not the length of an array")
            size *= elements
        alignment = max(1, int(aligned[1]) if aligned else element)
        variables[name] = Variable(name, space, size, alignment)
    return variables


def _instruction(
    found: re.Match[str], scope: Scope, line: int, location: Location | None
) -> Instruction:
    opcode = opcodes.opcode_of(found["opcode"])
    guard = found["guard"] and scope.register(found["guard"])
    if found["guard"] and not (guard and guard.bits == 1):
        raise MalformedError(f"the guard {found['guard']} is not a declared predicate")
    operands = _operands(opcode, found["operands"].strip(), scope)

    written: list[Register] = []
    read: list[Register] = []
    sources = operands
    if operands and opcodes.has_result(opcode) and _is_destination(opcode, operands[0]):
        written, sources = list(registers_in(operands[0])), operands[1:]
        if guard or isinstance(operands[0], Modified) or opcode.name in ("wgmma", "tcgen05"):
            read += written
    for operand in sources:
        read += (operand,) if type(operand) is Register else registers_in(operand)
    if "cc" in opcode.modifiers:
        written.append(CARRY)
    if opcode.name in opcodes.TAKE_CARRY or (guard and CARRY in written):
        read.append(CARRY)
    if guard:
        read.append(guard)
    negated = bool(found["negated"])
    uses = (tuple(written), tuple(read))
    return Instruction(found[0], opcode, operands, guard or None, negated, *uses, line, location)


def _operands(opcode: Opcode, text: str, scope: Scope) -> tuple[Operand, ...]:
    if opcode.name not in opcodes.KNOWN:
        return _unknown_operands(text, scope)
    if "\n" in text and re.search(r"[\w\]}]\s*\n\s*[@.a-z$}]", text) and "{" not in text:
        raise MalformedError("a `;` is missing")
    operands = scope.operands(text)
    counts = opcodes.OPERAND_COUNTS.get(opcode.name)
    if counts and len(operands) not in counts:
        expected = " or ".join(map(str, counts))
        raise MalformedError(f"`{opcode.name}` takes {expected} operands, not {len(operands)}")
    if opcode.name in opcodes.PURE and not (opcode.types or opcode.name in ("cvt", "isspacep")):
        raise MalformedError(f"`{opcode}` has no type")
    return operands


def _unknown_operands(text: str, scope: Scope) -> tuple[Operand, ...]:
    """Read an unknown opcode's operands. If their syntax is new, any register may be written."""
    try:
        return scope.operands(text)
    except MalformedError:
        if "\n" in text:
            raise
        named = Group("{", tuple(filter(None, map(scope.register, re.findall(NAME, text)))))
        return (named, named)


def _check_addresses(instruction: Instruction, function: Function) -> None:
    if instruction.opcode.name not in ("ld", "st", "atom", "red"):
        return
    address = instruction.operands[instruction.opcode.name in ("ld", "atom")]
    base = address.base if isinstance(address, Address) else address
    if isinstance(base, Symbol) and re.fullmatch(NAME, base.name):
        if base.name not in function.variables:
            raise MalformedError(f"the variable {base.name} is not declared")
    elif not isinstance(address, Address | Symbol):
        raise MalformedError(f"`{instruction.opcode}` has no address in brackets")


def _is_destination(opcode: Opcode, first: Operand) -> bool:
    if opcode.name == "call":
        return isinstance(first, Group)
    return not (isinstance(first, Address) or (isinstance(first, Group) and first.bracket == "["))
