"""Floating-point instructions in IR."""

import re
from dataclasses import dataclass

from workers.llvm.module import NAME

FAST_FLAGS = r"(?:(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) )"
_TYPE = r"(?:<\d+ x \w+>|\w+)"
_VALUE = rf"(?:%{NAME}|<[^>]*>|splat \([^)]*\)|[-+\w.]+)"
_BINARY = re.compile(
    rf"\s+(%{NAME}) = f(add|sub|mul|div|rem) {FAST_FLAGS}*({_TYPE}) ({_VALUE}), ({_VALUE})"
)
_INTRINSIC = re.compile(
    rf"\s+(%{NAME}) = (?:tail )?call {FAST_FLAGS}*(?:noundef )?({_TYPE}) "
    r"@llvm\.(?:experimental\.constrained\.)?f(add|sub|mul|div|rem|muladd|ma)\.[\w.]+\("
)
_ARGUMENT = re.compile(rf"(?:, )?{_TYPE} (?:noundef )?({_VALUE})")


@dataclass(frozen=True)
class Operand:
    text: str
    start: int
    """Where it stands in the instruction."""


@dataclass(frozen=True)
class Operation:
    result: str
    name: str
    """add, sub, mul, div or rem; muladd if it may be fused, and ma if it must be."""
    type: str
    operands: tuple[Operand, ...]


def operation_in(instruction: str) -> Operation | None:
    if found := _BINARY.match(instruction):
        operands = (Operand(found[group], found.start(group)) for group in (4, 5))
        return Operation(found[1], found[2], found[3], tuple(operands))
    if not (found := _INTRINSIC.match(instruction)):
        return None
    arguments, position = [], found.end()
    for _ in range(3 if found[3] in ("muladd", "ma") else 2):
        if not (argument := _ARGUMENT.match(instruction, position)):
            return None
        arguments.append(Operand(argument[1], argument.start(1)))
        position = argument.end()
    return Operation(found[1], found[3], found[2], tuple(arguments))
