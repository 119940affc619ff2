"""Applies the model of a library function to a call of it."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workers.llvm.values import Value
from workers.pointsto.constraints import ANYWHERE, NOTHING, Call, Step
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.models import BUILT_INS, Model, position_of
from workers.pointsto.front.shapes import fields_of_allocation, words_in
from workers.pointsto.program import Origin, Storage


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
                case ast.Assign(targets=[target]):
                    self._system.copy(self._evaluate(target, use), value)

    def _address(self, place: ast.Subscript, use: Use) -> int:
        word = place.slice.value if isinstance(place.slice, ast.Constant) else None
        step = Step(word) if isinstance(word, int) else ANYWHERE
        return self._memory.moved(self._evaluate(place.value, use), step)

    def _evaluate(self, node: ast.expr, use: Use) -> int:
        match node:
            case ast.Subscript():
                return self._memory.load(self._address(node, use))
            case ast.Call(ast.Name(name), arguments) if name in BUILT_INS:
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
