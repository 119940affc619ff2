"""A system as arrays, with equal variables merged: what the CPU and GPU solvers all start from.

Calls become loads and stores. Each load or store goes through a *channel*, a table that says which
node a column stands for: the field itself, or one parameter or the result of a function. So no
solver knows what a call or a constant is, and the call graph grows as part of the solve.
"""

import functools
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from pathlib import Path

import numpy as np

from workers.pointsto.columns import BLOCK_BITS, Columns, Integers, lay_out
from workers.pointsto.constraints import MAX_FIELDS, STAY, Acceptance, System
from workers.pointsto.cpu.library import merge_equal_variables


class Rule(IntEnum):
    """The first of a rule's four numbers. Then come its target, its source and a detail."""

    ADDRESS = 0
    """The detail is a column."""
    MOVE = 1
    """The detail is a step. Step 0 makes it a copy."""
    LOAD = 2
    """The detail is a channel, here and in a store."""
    STORE = 3


READING, WRITING = 0, 1
"""The channels of memory."""


@dataclass(frozen=True)
class Problem:
    columns: Columns
    node_of: Integers
    """By variable. Node 0 is for those that stay empty."""
    levels: Integers
    """By node, ascending. Outside cycles, a move or a load goes to a higher level."""
    rules: Integers
    """In the order of their targets."""
    steps: Integers
    cells: Integers
    """The channels' tables, end to end. Each has whole blocks, and may stop short of a row."""
    channels: Integers
    """Where each table starts, and where the last one ends."""
    guards: Integers
    """Only the CPU solver reads them. `guards.py` serves the others."""

    @property
    def nodes(self) -> int:
        return len(self.levels)

    def having(self, rule: Rule) -> Integers:
        """Return rows of target, source and detail."""
        return self.rules[self.rules[:, 0] == rule, 1:]


def prepare(system: System, home: Path) -> Problem:
    columns = lay_out(system)
    tables = [columns.fields, np.where(columns.is_writable, columns.fields, 0)]
    steps, moves = _numbered_steps(system)
    addresses = system.addresses.array()
    addresses = np.column_stack([addresses * [1, 0], columns.of_field[addresses[:, 1]]])
    rules = np.concatenate(
        [
            _rules(Rule.ADDRESS, addresses),
            _rules(Rule.MOVE, system.copies.array(), 0),
            _rules(Rule.MOVE, moves),
            _rules(Rule.LOAD, system.loads.array(), READING),
            _rules(Rule.STORE, system.stores.array(), WRITING),
            _lowered_calls(system, columns, tables),
        ]
    )
    is_stored_to = np.zeros(system.variables, np.int32)
    for channel in np.unique(rules[rules[:, 0] == Rule.STORE, 3]):
        is_stored_to[tables[channel]] = 1
    guards = system.guards.array()
    is_stored_to[guards[:, 0]] = 1
    is_stored_to[0] = 0

    node_of, levels, merged = merge_equal_variables(rules, is_stored_to, home)
    channels = np.cumsum([0, *map(len, tables)], dtype=np.int32)
    cells = node_of[np.concatenate(tables)]
    guards[:, :3] = node_of[guards[:, :3]]
    return Problem(columns, node_of, levels, merged, steps, cells, channels, guards)


def _numbered_steps(system: System) -> tuple[Integers, Integers]:
    """Return the distinct steps, and each offset as a row of target, source and step."""
    offsets = system.offsets.array()
    given = np.concatenate([np.array([STAY], np.int32), offsets[:, 2:]])
    given[:, 2] = np.minimum(given[:, 2], MAX_FIELDS)
    # Rows are far quicker to tell apart as numbers, so each column is ranked first.
    shifts, strides = (np.searchsorted(np.unique(each), each) for each in given.T[:2])
    keys = (shifts * len(given) + strides) * (MAX_FIELDS + 1) + given[:, 2]
    keys[keys == keys[0]] = -1
    distinct = np.unique(keys)
    numbers = np.searchsorted(distinct, keys)
    steps = np.empty((len(distinct), 3), np.int32)
    steps[numbers] = given
    offsets[:, 2] = numbers[1:]
    return steps, offsets[:, :3]


def _rules(rule: Rule, rows: Integers, *detail: int) -> Integers:
    rules = np.full((len(rows), 4), (rule, 0, 0, *(detail or [0])), np.int32)
    rules[:, 1 : 1 + rows.shape[1]] = rows
    return rules


def _lowered_calls(system: System, columns: Columns, tables: list[Integers]) -> Integers:
    """Turn calls into rules, with a table for each set of targets and each parameter or result."""
    by_address = {each.address: each for each in system.functions}
    functions = [by_address[each] for each in columns.fields[: columns.functions].tolist()]
    width = -(-len(functions) // BLOCK_BITS) * BLOCK_BITS
    acceptance = Acceptance(functions)
    counts = np.array([len(each.parameters) for each in functions], np.int32)
    firsts = np.cumsum(counts + 2) - counts - 2
    every_port = [(each.result, *each.parameters, each.rest) for each in functions]
    ports = np.fromiter(chain.from_iterable(every_port), np.int32)

    @functools.cache
    def at_port(port: int) -> Integers:
        return np.asarray(ports[firsts + np.minimum(port, counts + 1)])

    @functools.cache
    def targets(count: int, signature: str) -> bytes:
        return acceptance.of(count, signature).tobytes()

    @functools.cache
    def channel(targets: bytes, port: int) -> int:
        """Port 0 is the result. Return 0 if none of the targets has the port."""
        table = np.zeros(width, np.int32)
        table[: len(functions)] = at_port(port) * np.frombuffer(targets, np.bool_)
        if not table.any():
            return 0
        tables.append(table)
        return len(tables) - 1

    rules: list[int] = []
    load, store = Rule.LOAD.value, Rule.STORE.value
    for result, pointer, arguments, signature in system.calls:
        accepting = targets(len(arguments), signature)
        if result and (number := channel(accepting, 0)):
            rules += load, result, pointer, number
        for port, argument in enumerate(arguments, 1):
            if argument and (number := channel(accepting, port)):
                rules += store, pointer, argument, number
    return np.array(rules, np.int32).reshape(-1, 4)
