"""Reads models of library functions, and finds the model for a symbol."""

import ast
import difflib
import functools
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from workers.demangle import qualified_name, without_templates
from workers.errors import InputError
from workers.pointsto.files import contents_of

Model = tuple[ast.Assign | ast.Expr, ...]

MAX_FILE_BYTES = 2**20
MAX_MODEL = 500
MAX_DOTS = 200
"""In a line. They nest keys, which takes `tomllib` quadratic time and memory."""

_ARGUMENT = re.compile(r"a(\d+)", re.ASCII)
_DECORATIONS = re.compile(r"^(?:__isoc\d\d_|__libc_|__(?=\w+_chk$))|(?:_chk|_unlocked|64)$")
BUILT_INS = {"new": (0, 1, 2), "within": (1,), "copy": (2, 3), "static": (0,), "after": (1,)}
BUILT_INS |= {"printed": (1,), "listed": (2,), "scan": (2,)}
"""Each with the numbers of arguments that it takes."""
_OF_ARGUMENTS = {"after": 1, "printed": 1, "listed": 2, "scan": 1}
"""Those that must start with so many plain arguments, such as `a1`."""
_REMEDY = 'write lines such as "result = a0" = "first second"; the manual lists what one may say'
_RESERVED = {*BUILT_INS, "result", "arguments", "numbers", "caller", "_"}


class Models:
    def __init__(self, own: str = "") -> None:
        self._models = {**_built_in(), **read_models(own)}
        patterns = [name for name in self._models if name.endswith(("*", "*>"))]
        self._patterns = sorted(patterns, key=len, reverse=True)
        self.of = functools.cache(self._of_function)

    def assumed(self, subject: str) -> Model:
        """Return the model of something that has no name in the program."""
        return self._models[f"({subject})"]

    def inside(self, symbol: str) -> Model:
        """Return what a function does whoever calls it, and with whatever arguments."""
        return self._models.get(f"{{{_DECORATIONS.sub('', symbol)}}}", ())

    def of_variable(self, symbol: str) -> Model | None:
        return self._find([f"<{symbol}>", f"<{_plain_name(symbol)}>"])

    def _of_function(self, symbol: str) -> Model | None:
        if symbol.startswith("llvm."):
            parts = symbol.split(".")
            return self._find([".".join(parts[:3]), ".".join(parts[:2])])
        if symbol.endswith("printf_chk"):  # whose arguments are not where the plain ones have them
            return self._find([symbol])
        return self._find([symbol, _plain_name(symbol)])

    def _find(self, names: list[str]) -> Model | None:
        """Try each name in turn: first whole, and then against the longest pattern."""
        for name in names:
            if name in self._models:
                return self._models[name]
            for pattern in self._patterns:
                if name.startswith(pattern.removesuffix(">").removesuffix("*")):
                    return self._models[pattern]
        return None


def _plain_name(symbol: str) -> str:
    if not symbol.startswith("_Z"):
        return _DECORATIONS.sub("", symbol)
    name = without_templates(qualified_name(symbol)).rpartition(" thunk to ")[2]
    return name.replace("basic_", "") if name.startswith("std::") else name


@functools.cache
def _built_in() -> Mapping[str, Model]:
    texts = (Path(__file__).with_name(name).read_text() for name in ("models.toml", "cxx.toml"))
    return _by_function(entry for text in texts for entry in _entries(text))


def models_in(file: Path) -> str:
    """Check a user's file of models, and return its text."""
    try:
        text = contents_of(file, MAX_FILE_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text", "save it as that", str(file)) from None
    read_models(text, str(file))
    return text


def read_models(text: str, name: str = "models") -> dict[str, Model]:
    entries = list(_entries(text, name))
    models = [*(each.model for each in entries), *_built_in().values()] if entries else []
    for use, other, fault in ((ast.Load, ast.Store, "sets"), (ast.Store, ast.Load, "uses")):
        # A variable that is only set, or only used, has no effect, and so must be mistyped.
        known = {variable for model in set(models) for variable in _shared(model, other)}
        for entry in entries:
            if strays := sorted(_shared(entry.model, use) - known):
                words = [*sorted(known | _RESERVED), *(f"a{at}" for at in range(10))]
                close = difflib.get_close_matches(strays[0].lower(), words, n=1)
                remedy = f"did you mean `{close[0]}`?" if close else "correct or remove it"
                place = _place(entry.statements, text, name)
                raise InputError(f"no model {fault} `{strays[0]}`", remedy, place)
    return _by_function(entries)


class _Entry(NamedTuple):
    statements: str
    model: Model
    functions: list[str]


def _by_function(entries: Iterable[_Entry]) -> dict[str, Model]:
    """A function that is listed twice does what both models say."""
    models: dict[str, Model] = {}
    for entry in entries:
        for function in entry.functions:
            models[function] = models.get(function, ()) + entry.model
    return models


def _entries(text: str, name: str = "") -> Iterator[_Entry]:
    lines = text.removeprefix("\ufeff").splitlines()
    for number, line in enumerate(lines, 1):
        if line.count(".") > MAX_DOTS:
            problem = f"this line has over {MAX_DOTS} dots"
            raise InputError(problem, "split it", f"{name}:{number}")
    try:
        table = tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise InputError(f"the models are not TOML: {error}", _REMEDY, name) from None
    for statements, functions in table.items():
        listed = functions if isinstance(functions, list) else [functions]
        try:
            if not all(isinstance(each, str) for each in listed):
                raise InputError(f"the model `{statements[:80]}` has no functions", _REMEDY)
            model = _parsed(statements)
        except InputError as error:
            raise error.at(_place(statements, text, name)) from None
        yield _Entry(statements, model, " ".join(listed).replace(",", " ").split())


def _place(statements: str, text: str, name: str) -> str:
    key = re.search(rf"^[ \t]*[\"']?{re.escape(statements)}[\"']?[ \t]*=", text, re.MULTILINE)
    line = key and text.count("\n", 0, key.start()) + 1
    return f"{name}:{line}" if line else name


def _parsed(statements: str) -> Model:
    if len(statements) > MAX_MODEL:
        raise InputError(f"a model has over {MAX_MODEL} characters", "split it in two")
    try:
        body = ast.parse(statements.strip()).body
    except (SyntaxError, ValueError, MemoryError):
        body = [ast.Pass()]
    model = tuple(each for each in body if isinstance(each, ast.Assign | ast.Expr))
    if len(model) < len(body) or not all(map(_is_valid, model)):
        raise InputError(f"`{statements}` is not a model", _REMEDY)
    return model


@functools.lru_cache(maxsize=1024)
def _shared(model: Model, use: type[ast.expr_context]) -> set[str]:
    nodes = (node for statement in model for node in ast.walk(statement))
    names = (node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use))
    return {each.id for each in names if position_of(each) is None} - _RESERVED


def _is_valid(node: ast.AST) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name(name) as target], value=value):
            is_given = name in ("arguments", "numbers", "caller") or position_of(target) is not None
            return not is_given and _is_valid(target) and _is_valid(value)
        case ast.Assign(targets=[ast.Subscript() as target], value=value):
            return _is_valid(target) and _is_valid(value)
        case ast.Expr(value=ast.Call() as call):
            return _is_valid(call)
        case ast.Subscript(value, ast.Constant(int(word))):
            return word < 2**20 and _is_valid(value)
        case ast.Subscript(value, ast.Slice(None, None, None)):
            return _is_valid(value)
        case ast.Subscript(
            value, ast.Slice(ast.Constant(int(first)), ast.Constant(int(end)), None)
        ):
            return first < end < 2**20 and _is_valid(value)
        case ast.BinOp(value, ast.Add(), ast.Constant(int(words))):
            return words < 2**20 and _is_valid(value)
        case ast.Call(ast.Name(name), arguments, []) if name in BUILT_INS:
            positions = [position_of(each) for each in arguments[: _OF_ARGUMENTS.get(name, 0)]]
            is_complete = len(arguments) in BUILT_INS[name] and None not in positions
            return is_complete and all(map(_is_valid, arguments))
        case ast.Call(function, [*arguments, ast.Starred(ast.Call(ast.Name("after")) as rest)], []):
            return all(map(_is_valid, [function, *arguments, rest]))
        case ast.Call(function, arguments, []):
            return all(map(_is_valid, [function, *arguments]))
    return isinstance(node, ast.Name) and node.id not in BUILT_INS


def position_of(node: ast.expr) -> int | None:
    """Return the position of the argument that the node names, if it names one."""
    found = _ARGUMENT.fullmatch(node.id) if isinstance(node, ast.Name) else None
    return int(found[1]) if found else None


def is_local(variable: str) -> bool:
    """Tell whether each use of a model has its own variable of this name."""
    return variable.startswith("_")
