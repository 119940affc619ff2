"""Applies the model of a library function to a use of it.

A program may call one function thousands of times, so each model is first compiled to closures.
"""

import ast
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from workers.pointsto.constraints import ANYWHERE, NOTHING, Call, Step
from workers.pointsto.front.allocators import fields_of_allocation
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.models import BUILT_INS, Model, is_local, position_of
from workers.pointsto.program import Origin, Storage
from workers.pointsto.summary.tables import EXPOSED, Argument

_CONVERSION = re.compile(r"%(?:%|([^a-zA-Z\[%]*)[hlLqjztm]*([a-zA-Z]|\[\^?.[^\]]*\]))")
_POINTERS_IN_VA_LIST = Step(0, 1, 3)
_NO_ARGUMENT = Argument(NOTHING)


class Use(NamedTuple):
    """A call of a library function, or all calls of it through pointers."""

    name: str
    origin: Origin
    """Of what it allocates."""
    result: int
    arguments: Sequence[Argument]
    caller: int = NOTHING
    """The pointer of the function that makes the call."""


_Expression = Callable[[Use], int]
"""Makes the statements that it takes, and returns the variable that has its value."""


class ModelCompiler:
    """Holds what the models share: their own memory, and the variables that they name."""

    def __init__(self, memory: Memory, word: int, texts: Sequence[str]) -> None:
        self._memory = memory
        self._system = memory.system
        self._word = word
        self._texts = texts
        self.pools: list[int] = []
        """What the program's own `malloc` returns, from which the library then takes its memory."""
        self._shared: dict[str, int] = {}
        self._static: dict[str, int] = {}
        self._locals: dict[str, int] = {}
        self._compiled = functools.cache(lambda model: [self._statement(each) for each in model])

    def shared(self, name: str) -> int:
        return self._variable_in(self._shared, name)

    def static(self, name: str) -> int:
        """Return a pointer to `name`'s own memory, in which every pointer leads back to it."""
        if name not in self._static:
            made = self._memory.allocate(Origin(f"the memory of {name}", Storage.EXTERNAL))
            self._memory.store(made, made)
            self._static[name] = made
        return self._static[name]

    def apply(self, model: Model, use: Use) -> None:
        self._locals.clear()
        for statement in self._compiled(model):
            statement(use)

    def _statement(self, statement: ast.Assign | ast.Expr) -> Callable[[Use], object]:
        memory, value = self._memory, self._expression(statement.value)
        match statement:
            case ast.Assign(targets=[ast.Subscript() as place]):
                address = self._address(place)
                return lambda use: self._store(value(use), address, use)
            case ast.Assign(targets=[name]):
                target = self._expression(name)
                return lambda use: memory.assign(source=value(use), target=target(use))
        return value

    def _store(self, value: int, address: _Expression, use: Use) -> None:
        if value:
            self._memory.store(address(use), value)

    def _address(self, place: ast.Subscript) -> _Expression:
        match place.slice:
            case ast.Constant(int(word)):
                return self._moved(place.value, Step(word))
            case ast.Slice(ast.Constant(int(first)), ast.Constant(int(end))):
                return self._moved(place.value, Step(first, 1, end - first))
        pointer, argument = self._expression(place.value), _argument(place.value)
        return lambda use: self._memory.moved(pointer(use), _first_words(argument(use).extent))

    def _moved(self, node: ast.expr, step: Step) -> _Expression:
        pointer = self._expression(node)
        return lambda use: self._memory.moved(pointer(use), step)

    def _expression(self, node: ast.expr) -> _Expression:
        match node:
            case ast.Name() if position_of(node) is not None:
                argument = _argument(node)
                return lambda use: argument(use).variable
            case ast.Name(name):
                return self._named(name)
            case ast.Subscript():
                address = self._address(node)
                return lambda use: self._memory.load(address(use))
            case ast.BinOp(pointer, ast.Add(), ast.Constant(int(words))):
                return self._moved(pointer, Step(words))
            case ast.Call(ast.Name(name), arguments) if name in BUILT_INS:
                return self._built_in(name, arguments)
            case ast.Call(function, [*arguments, ast.Starred(ast.Call(_, [last]))]):
                return self._call(function, arguments, _arguments_after(last))
            case ast.Call(function, arguments):
                return self._call(function, arguments, lambda _: ())
        raise AssertionError(f"`{ast.unparse(node)}` should have been refused")

    def _call(
        self,
        function: ast.expr,
        arguments: Sequence[ast.expr],
        rest: Callable[[Use], Sequence[Argument]],
    ) -> _Expression:
        callee, *values = map(self._expression, (function, *arguments))

        def call(use: Use) -> int:
            if (pointer := callee(use)) == NOTHING:
                return NOTHING
            passed = (*(value(use) for value in values), *(each.variable for each in rest(use)))
            self._system.calls.append(Call(result := self._system.variable(), pointer, passed))
            return result

        return call

    def _named(self, name: str) -> _Expression:
        match name:
            case "result":
                return lambda use: use.result
            case "caller":
                return lambda use: use.caller
            case "_":
                return lambda _: NOTHING
            case "arguments":
                return lambda use: self._any_of(each.variable for each in use.arguments)
            case "numbers":
                return lambda use: self._any_of(
                    each.variable for each in use.arguments if not each.is_pointer
                )
        if is_local(name):
            return lambda _: self._variable_in(self._locals, name)
        return lambda _: self.shared(name)

    def _variable_in(self, variables: dict[str, int], name: str) -> int:
        if name not in variables:
            variables[name] = self._system.variable()
        return variables[name]

    def _any_of(self, variables: Iterable[int]) -> int:
        sources = [each for each in variables if each]
        if len(sources) < 2:
            return sources[0] if sources else NOTHING
        union = self._system.variable()
        for source in sources:
            self._memory.assign(union, source)
        return union

    def _built_in(self, name: str, nodes: Sequence[ast.expr]) -> _Expression:
        values, given = list(map(self._expression, nodes)), list(map(_argument, nodes))
        later = _arguments_after(nodes[0]) if nodes else lambda _: ()
        match name:
            case "static":
                return lambda use: self.static(use.name)
            case "within":
                return self._moved(nodes[0], ANYWHERE)
            case "after":
                return lambda use: self._any_of(each.variable for each in later(use))
            case "new":
                return lambda use: self._new(use.origin, [each(use) for each in given])
            case "printed":
                return lambda use: self._printed(given[0](use), later(use))
            case "listed":
                return lambda use: self._listed(given[0](use), given[1](use))
            case "scan":
                return lambda use: self._scan(given[0](use), later(use), values[1](use))
        size = given[2] if given[2:] else lambda _: _NO_ARGUMENT
        return lambda use: self._copy(values[0](use), values[1](use), size(use).constant)

    def _new(self, origin: Origin, factors: Sequence[Argument]) -> int:
        made = self._memory.allocate(origin, fields_of_allocation(factors) if factors else 1)
        return self._any_of([made, *self.pools])

    def _copy(self, target: int, source: int, size: int) -> int:
        self._memory.copy(target, source, -(-size // self._word) if size > 0 else None)
        return NOTHING

    def _printed(self, template: Argument, values: Sequence[Argument]) -> int:
        """Return what the text that `printf` makes may spell: values, and what strings hold."""
        conversions = self._conversions(template, len(values), is_scanning=False)
        parts = [] if template.literal else [self._contents(template)]
        for value, conversion in zip(values, conversions, strict=True):
            if conversion == "p":
                self._memory.assign(EXPOSED, value.variable)
            if conversion != "s":
                parts.append(value.variable)
            if conversion in ("s", "") and value.is_pointer and not value.literal:
                parts.append(self._contents(value))
        return self._any_of(parts)

    def _listed(self, template: Argument, va_list: Argument) -> int:
        """Do the same for `vprintf`, whose arguments cannot be told apart."""
        memory = self._memory
        values = memory.load(memory.load(memory.moved(va_list.variable, _POINTERS_IN_VA_LIST)))
        return self._any_of([values, self._contents(Argument(values)), self._contents(template)])

    def _scan(self, template: Argument, places: Sequence[Argument], text: int) -> int:
        conversions = self._conversions(template, len(places), is_scanning=True)
        for place, conversion in zip(places, conversions, strict=True):
            words = place.extent if conversion in ("s", "c", "[", "") else 1
            self._memory.store(self._memory.moved(place.variable, _first_words(words)), text)
        return NOTHING

    def _contents(self, string: Argument) -> int:
        return self._memory.load(self._memory.moved(string.variable, _first_words(string.extent)))

    def _conversions(self, template: Argument, count: int, is_scanning: bool) -> list[str]:
        """Return the letter of each argument's conversion, or an empty text if that is unknown."""
        letters = []
        for flags, conversion in _CONVERSION.findall(self._texts[template.literal]):
            if "$" in flags:
                return [""] * count
            if conversion and not is_scanning:
                letters += ["d"] * flags.count("*") + [conversion[0]]
            elif conversion and "*" not in flags:
                letters.append(conversion[0])
        return letters if len(letters) == count else [""] * count


def _argument(node: ast.expr) -> Callable[[Use], Argument]:
    """Return a function that picks the argument which the node names, if it names one."""
    if (position := position_of(node)) is None:
        return lambda _: _NO_ARGUMENT
    return lambda use: use.arguments[position] if position < len(use.arguments) else _NO_ARGUMENT


def _arguments_after(node: ast.expr) -> Callable[[Use], Sequence[Argument]]:
    first = (position_of(node) or 0) + 1
    return lambda use: use.arguments[first:]


@functools.cache
def _first_words(count: int) -> Step:
    return Step(0, 1, count)
