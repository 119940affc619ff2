"""Calls the functions of `library.cpp`."""

import ctypes
from pathlib import Path

import numpy as np

from workers.errors import InputError
from workers.pointsto.columns import Integers
from workers.pointsto.native import call_giving, loaded


def load(home: Path) -> ctypes.CDLL:
    flags = ("-O3", "-fopenmp", "-fvisibility-inlines-hidden")
    return loaded(Path(__file__).with_suffix(".cpp"), home, flags)


def call(name: str, home: Path, *arguments: object) -> list[bytes] | None:
    """Return the arrays that the function hands back, or None if it ran out of memory."""
    function = load(home)[name]
    function.restype = ctypes.c_bool
    had_memory, given = call_giving(function, *arguments)
    return given if had_memory else None


def merge_equal_variables(
    rules: Integers, is_stored_to: Integers, home: Path
) -> tuple[Integers, Integers, Integers]:
    """Return each variable's node, each node's level, and the rules over nodes."""
    given = call("merge", home, rules.ctypes, len(rules), is_stored_to.ctypes, len(is_stored_to))
    if given is None:
        raise InputError(f"there is too little memory to prepare {len(rules):,} constraints")
    node_of, levels, merged = (np.frombuffer(each, np.int32) for each in given)
    return node_of, levels, merged.reshape(-1, 4)
