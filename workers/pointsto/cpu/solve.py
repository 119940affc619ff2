"""Runs the solver of `solver.hpp`."""

import ctypes
from pathlib import Path

import numpy as np

from workers.errors import InputError
from workers.pointsto.columns import BLOCK_BITS, BLOCK_WORDS
from workers.pointsto.constraints import FEW_FUNCTIONS
from workers.pointsto.cpu.library import call
from workers.pointsto.problem import Problem
from workers.pointsto.solution import Solution

_COUNTERS = ("rounds", "visits", "tree_nodes")


class _Problem(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_int * 7), ("arrays", ctypes.c_void_p * 6))


def solve(problem: Problem, threads: int, memory: int, home: Path) -> Solution:
    """Solve on the CPU, with at most `memory` bytes for the sets."""
    columns = problem.columns
    width = len(columns) // BLOCK_BITS
    rules, guards, channels = problem.rules, problem.guards, problem.channels
    sizes = (problem.nodes, len(rules), len(guards), len(channels) - 1, width)
    limits = columns.functions, FEW_FUNCTIONS
    arrays = (rules, guards, problem.steps, columns.periods, problem.cells, channels)
    described = _Problem((*sizes, *limits), tuple(each.ctypes.data for each in arrays))
    given = call("solve", home, ctypes.byref(described), threads, ctypes.c_size_t(memory))
    if given is None:
        unshared = problem.nodes * len(columns) / 8
        raise InputError(
            f"the solver needs more than the {memory / 2**20:,.1f} MiB that it may use "
            f"(with nothing shared, the answer would take {unshared / 2**20:,.1f} MiB)",
            "give it more memory, or analyse without fields",
        )
    row_of, rows, blocks, counters = given
    return Solution(
        columns,
        np.frombuffer(row_of, np.int32)[problem.node_of],
        np.frombuffer(rows, np.int32).reshape(-1, width),
        np.frombuffer(blocks, np.uint64).reshape(-1, BLOCK_WORDS),
        dict(zip(_COUNTERS, np.frombuffer(counters, np.int64).tolist(), strict=True)),
    )
