"""Reads models of library functions, which `models.toml` explains, and applies one to a call."""

import ast
import functools
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.errors import InputError
from workers.llvm.values import Value
from workers.pointsto.constraints import ANYWHERE, NOTHING, Call, Step
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.shapes import fields_of_allocation, words_in
from workers.pointsto.program import Origin, Storage

Model = tuple[ast.Assign | ast.Expr, ...]

_ARGUMENT = re.compile(r"a(\d+)")
_DECORATIONS = re.compile(r"^(?:__isoc\d\d_|__libc_|__(?=\w+_chk$))|(?:_chk|_unlocked|64)$")
_ARITIES = {"new": (0, 1, 2), "within": (1,), "copy": (2, 3), "static": (0,)}


class Models:
    def __init__(self, own: str = "") -> None:
        self._models = {**_built_in(), **read_models(own)}
        self.of = functools.cache(self._find)

    def _find(self, name: str) -> Model | None:
        if name.startswith("llvm."):
            families = (".".join(name.split(".")[:parts]) for parts in (3, 2))
            return next((self._models[each] for each in families if each in self._models), None)
        plain = _DECORATIONS.sub("", name)
        if name.endswith("printf_chk") and name not in self._models:
            return ()  # their arguments are not where the plain ones have them
        return self._models.get(name, self._models.get(plain))


@functools.cache
def _built_in() -> Mapping[str, Model]:
    return read_models(Path(__file__).with_name("models.toml").read_text())


def models_in(file: Path) -> str:
    """The text of a user's file, once it is known to be sound."""
    try:
        read_models(text := file.read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {file}: {error}", "check the path") from None
    except InputError as error:
        raise error.at(str(file)) from None
    return text


def read_models(text: str) -> dict[str, Model]:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"the models are not TOML: {error}", "correct that") from None
    models: dict[str, Model] = {}
    for statements, names in table.items():
        if not isinstance(names, str):
            remedy = 'write lines such as "result = a0" = "first second"'
            raise InputError(f"the model `{statements}` has no list of functions", remedy)
        models |= dict.fromkeys(names.replace(",", " ").split(), _parsed(statements))
    return models


def _parsed(statements: str) -> Model:
    try:
        body = ast.parse(statements.strip()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        body = [ast.Pass()]
    model = tuple(each for each in body if isinstance(each, ast.Assign | ast.Expr))
    if len(model) < len(body) or not all(map(_is_valid, model)):
        raise InputError(f"`{statements}` is not a model", "the manual lists what one may say")
    return model


def _is_valid(node: ast.AST) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name() | ast.Subscript() as target], value=value):
            return _is_valid(target) and _is_valid(value)
        case ast.Expr(value=ast.Call() as call):
            return _is_valid(call)
        case ast.Subscript(value, ast.Constant(int(word))):
            return word < 2**20 and _is_valid(value)
        case ast.Subscript(value, ast.Slice(None, None, None)):
            return _is_valid(value)
        case ast.Call(ast.Name(name), arguments, []) if name in _ARITIES:
            return len(arguments) in _ARITIES[name] and all(map(_is_valid, arguments))
        case ast.Call(function, arguments, []):
            return all(map(_is_valid, [function, *arguments]))
    return isinstance(node, ast.Name)


def position_of(node: ast.expr) -> int | None:
    """Of the argument that it names."""
    found = _ARGUMENT.fullmatch(node.id) if isinstance(node, ast.Name) else None
    return int(found[1]) if found else None


@dataclass(frozen=True)
class Use:
    """A call of a library function, or all calls of it through pointers."""

    name: str
    origin: Callable[[], Origin]
    """Of what it allocates."""
    result: int
    argument: Callable[[int], int]
    count: int
    values: Sequence[Value] = ()


class Library:
    """What the models share: their own memory, and the variables that they name."""

    def __init__(self, memory: Memory, word: int) -> None:
        self._memory = memory
        self._system = memory.system
        self._word = word
        self._shared: dict[str, int] = {}
        self._static: dict[str, int] = {}

    def static(self, name: str) -> int:
        """Memory that is `name`'s own, in which every pointer leads back to it."""
        if name not in self._static:
            made = self._memory.allocate(Origin(f"the memory of {name}", Storage.EXTERNAL))
            self._memory.store(made, made)
            self._static[name] = made
        return self._static[name]

    def apply(self, model: Model, use: Use) -> None:
        for statement in model:
            value = self._evaluate(statement.value, use)
            match statement:
                case ast.Assign(targets=[ast.Subscript() as place]):
                    self._memory.store(self._address(place, use), value)
                case ast.Assign(targets=[target]) if position_of(target) is None:
                    self._system.copy(self._evaluate(target, use), value)

    def _address(self, place: ast.Subscript, use: Use) -> int:
        word = place.slice.value if isinstance(place.slice, ast.Constant) else None
        step = Step(word) if isinstance(word, int) else ANYWHERE
        return self._memory.moved(self._evaluate(place.value, use), step)

    def _evaluate(self, node: ast.expr, use: Use) -> int:
        match node:
            case ast.Subscript():
                return self._memory.load(self._address(node, use))
            case ast.Call(ast.Name(name), arguments) if name in _ARITIES:
                return self._built_in(name, arguments, use)
            case ast.Call(function, arguments):
                pointer, *passed = (self._evaluate(each, use) for each in (function, *arguments))
                result = self._system.variable()
                self._system.calls += [Call(result, pointer, tuple(passed))] if pointer else []
                return result
            case ast.Name(name):
                position = position_of(node)
                return self._named(name, use) if position is None else use.argument(position)
        return NOTHING

    def _named(self, name: str, use: Use) -> int:
        if name in ("result", "_"):
            return use.result if name == "result" else NOTHING
        if name == "arguments":
            every = self._system.variable()
            for position in range(use.count):
                self._system.copy(every, use.argument(position))
            return every
        if name not in self._shared:
            self._shared[name] = self._system.variable()
        return self._shared[name]

    def _built_in(self, name: str, arguments: Sequence[ast.expr], use: Use) -> int:
        positions = (position_of(each) for each in arguments[2 if name == "copy" else 0 :])
        sizes = [use.values[at] for at in positions if at is not None and at < len(use.values)]
        match name:
            case "static":
                return self.static(use.name)
            case "within":
                return self._memory.moved(self._evaluate(arguments[0], use), ANYWHERE)
            case "new":
                fields = fields_of_allocation(sizes, self._word) if arguments else 1
                return self._memory.allocate(use.origin(), fields)
        target, source = (self._evaluate(each, use) for each in arguments[:2])
        size = sizes[0].integer if sizes else None
        self._memory.copy(target, source, words_in(size, self._word) if size else None)
        return NOTHING
