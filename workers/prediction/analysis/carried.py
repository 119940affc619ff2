"""Solves the recurrences of loop-carried values, as functions of the loop counter."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workers.llvm.codes import Opcode
from workers.prediction.code.model import Instruction, Loop, Operand
from workers.prediction.symbolic.algebra import (
    apply,
    equal,
    maximum,
    minimum,
    positive,
    quotient,
    select,
    substitute,
    summed,
)
from workers.prediction.symbolic.terms import (
    CONDITIONS,
    DATA,
    UNDEFINED,
    ZERO,
    Cause,
    Loss,
    Role,
    Term,
    constant,
    linear,
    node,
    opaque,
    subterms,
    symbol,
)

_MULTIPLIER = 1 << 12


class Rule(NamedTuple):
    """A recurrence that was solved: the next value is `term`, or the present one plus `term`."""

    term: Term
    is_step: bool

    def following(self, value: Term) -> Term:
        return value + self.term if self.is_step else self.term


@dataclass
class LoopCarried:
    start: Term
    value: Term
    """At the top of an iteration. Until it is solved, an opaque stand-in."""
    cause: Cause | None = None
    rule: Rule | None = None
    is_guess: bool = False
    """Whether its value rests on a rule that the body has yet to bear out."""

    @staticmethod
    def unsolved(start: Term, index: Term, real: bool) -> "LoopCarried":
        cause = Cause(Loss.CARRIED, index.key, set(() if start is UNDEFINED else start.causes))
        return LoopCarried(start, opaque({cause}, real, start.objects, index.varies), cause)

    def guess(self, rule: Rule | None, index: Term) -> None:
        """Take the rule that it followed when the loop was last summarised."""
        if rule and self.cause:
            solution = _solved(self.start, self.value, rule.following(self.value), index)
            if solution:
                self.value, self.cause, self.rule, self.is_guess = solution, None, rule, True

    def is_refuted(self, following: Term, index: Term) -> bool:
        """Drop a guess that the body does not bear out."""
        if not (self.is_guess and self.rule) or following is self.rule.following(self.value):
            return False
        vars(self).update(vars(LoopCarried.unsolved(self.start, index, self.value.real)))
        return True

    def learn(self, following: Term, index: Term) -> bool:
        """Try to solve it from its next value. Return whether to execute the body again."""
        if not self.cause:
            return False
        if solution := _solved(self.start, self.value, following, index):
            if not following.causes:
                self.rule = Rule(following, is_step=False)
            elif not self.value.real and not (step := following - self.value).causes:
                self.rule = Rule(step, is_step=True)
            self.value, self.cause = solution, None
            return True
        self.cause.parents |= DATA if _is_random(following) else following.causes
        if following.objects <= self.value.objects:
            return False
        objects = self.value.objects | following.objects
        self.value = opaque({self.cause}, self.value.real, objects, index.varies)
        return True


def _is_random(following: Term) -> bool:
    """Whether the recurrence looks like a random number generator, which is treated as data."""
    for each in subterms(following):
        if each.op == "bit_xor" and all(side.causes for side in each.args):
            return True
        multiplied = (m for m, c in each.monomials if abs(c) >= _MULTIPLIER and c % 2)
        if any(len(m) == 1 and m[0].causes and m[0].op not in CONDITIONS for m in multiplied):
            return True
    return False


def solve_rotations(nexts: Sequence[tuple[LoopCarried, Term]], index: Term) -> bool:
    """Solve the values that take each other's places, as swapped buffers do. Return whether any."""
    unsolved = {each.value: each for each, _ in nexts if each.cause}
    sources = {each.value: following for each, following in nexts if each.cause}
    solutions = {}
    for first in unsolved:
        cycle = [first]
        while (source := sources[cycle[-1]]) in unsolved and source not in cycle:
            cycle.append(source)
        if source is first:
            turn, value = apply("modulo", index, len(cycle)), unsolved[cycle[-1]].start
            for number, each in enumerate(cycle[:-1]):
                value = select(equal(turn, number), unsolved[each].start, value)
            solutions[first] = value
    for placeholder, value in solutions.items():
        unsolved[placeholder].value, unsolved[placeholder].cause = value, None
    return bool(solutions)


def tabulate(
    nexts: Mapping[Term, Term], starts: Mapping[Term, Term], index: Term
) -> dict[Term, Term]:
    """Solve by tabulation the variables whose next values depend only on each other."""
    known = set(nexts)
    while lost := {
        each for each in known if nexts[each].causes or not nexts[each].indices <= known | {index}
    }:
        known -= lost
    earlier = _earlier(index, *nexts.values())
    solutions = {}
    for variable in known:
        needed = {variable}
        while more := set().union(*(nexts[each].indices for each in needed)) - needed - {index}:
            needed |= more
        order = [each for each in nexts if each in needed]
        steps = (substitute(nexts[each], {index: earlier}) for each in order)
        recurrence = node("recurrence", earlier, *order, *(starts[each] for each in order), *steps)
        solutions[variable] = node(
            "state", index, recurrence, data=order.index(variable), real=variable.real
        )
    return solutions


def _earlier(index: Term, *terms: Term) -> Term:
    """Make a counter over the preceding iterations, distinct from any bound in the terms."""
    return symbol(Role.INDEX, (index.key, len(subterms(*terms))))


def _solved(start: Term, now: Term, following: Term, index: Term) -> Term | None:
    if following is now:
        return start
    if not following.causes:
        return select(equal(index), start, substitute(following, {index: index - 1}))
    if now.real:
        return _stepped(start, now, following, index)
    if not (step := following - now).causes:
        earlier = _earlier(index, step)
        return start + summed(earlier, index, substitute(step, {index: earlier}))
    if following is select(positive(now), now - 1, now):  # a remainder that is dealt out
        return start - minimum(index, maximum(start, ZERO))
    ratio = next((coefficient for monomial, coefficient in following.monomials), 0)
    if following is now * ratio and ratio > 1:
        return start * apply("power", ratio, index)
    is_divided = following.op in ("floor", "quotient") and following.args[0] is now
    if is_divided and (following.args[1].number or 0) > 1:
        return quotient(start, apply("power", following.args[1], index), following.op)
    line = linear(following, now)
    if line and line[1].number == -1 and not line[0].causes and index not in line[0].indices:
        return select(equal(apply("modulo", index, 2)), start, line[0] - start)
    return None


def _stepped(start: Term, now: Term, following: Term, index: Term) -> Term | None:
    """Solve a floating-point induction variable, as in `t += dt`."""
    single = following.data == "single"
    addition = following.args[0] if single else following
    if addition.op != "mathematics" or now not in addition.args or start.causes:
        return None
    step = addition.args[addition.args[0] is now]
    if step.causes or index in step.indices:
        return None
    if addition.data == "fsub" and addition.args[0] is now:
        step = apply("mathematics", constant(0.0), step, data="fsub", real=True)
    elif addition.data != "fadd":
        return None
    return apply("stepped", start, step, index, data=single, real=True)


@functools.lru_cache(maxsize=4096)
def induction_variables(loop: Loop) -> dict[Instruction, tuple[Operand, int]]:
    """Find the basic induction variables, each with its step as an operand and a factor.

    Knowing them beforehand saves executing the body, and all its inner loops, once more.
    """
    inside = {each for block in loop.blocks for each in (*block.phis, *block.body)}
    steps: dict[Instruction, tuple[Operand, int]] = {}
    for phi, sources in loop.header.phis.items():
        following, *others = {value for block, value in sources.items() if block in loop.blocks}
        if others or not isinstance(following, Instruction) or phi.bits < 32:
            continue
        if following.operands[:1] != (phi,) or inside.intersection(following.operands[1:]):
            continue
        if following.opcode in (Opcode.ADD, Opcode.SUB):
            steps[phi] = following.operands[1], 1 if following.opcode is Opcode.ADD else -1
        elif following.opcode is Opcode.GETELEMENTPTR and not following.detail[1]:
            steps[phi] = constant(following.detail[0]), 1
    return steps


@functools.lru_cache(maxsize=4096)
def list_cursors(loop: Loop) -> dict[Instruction, int]:
    """Find the phis that walk a linked list, each with the offset of the link in a node."""
    cursors: dict[Instruction, int] = {}
    for phi, sources in loop.header.phis.items():
        for link, _ in (_base_of(v) for block, v in sources.items() if block in loop.blocks):
            if isinstance(link, Instruction) and link.opcode is Opcode.LOAD:
                base, offset = _base_of(link.operands[0])
                cursors |= {phi: offset} if base is phi else {}
    return cursors


def _base_of(value: Operand, offset: int = 0) -> tuple[Operand, int]:
    """Strip casts and constant offsets from a pointer."""
    if isinstance(value, Instruction) and value.opcode is Opcode.BITCAST:
        return _base_of(value.operands[0], offset)
    if isinstance(value, Instruction) and value.opcode is Opcode.GETELEMENTPTR:
        fixed, strides = value.detail
        return (value, offset) if strides else _base_of(value.operands[0], offset + fixed)
    return value, offset
