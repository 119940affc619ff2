"""The table through which a run of a mixed program is told which version of each part to use.

A switch has two bytes: we set the first to choose the variant's version, and the program sets the
second when it gets there. The table is a file that the program maps, so it outlasts a crash and is
shared by MPI ranks. Each *unit*, an object file that is taken apart, has its own stretch of it.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from workers.build.builder import BuildError

TABLE = "sweepyard_switches"
VARIABLE = "SWEEPYARD_SWITCHES"
RUNTIME = Path(__file__).with_name("switches.c")
PER_UNIT = 2**16
_LARGEST_PAGE = 2**16


class Band(IntEnum):
    """Where each sort of switch starts in a unit's stretch."""

    FUNCTIONS = 0
    LINES = 2**14
    SITES = 2**15


@dataclass(frozen=True)
class Unit:
    number: int
    count: int
    """Of all the program's units."""

    def switch(self, band: Band, index: int) -> int:
        room = min(start for start in (*Band, PER_UNIT) if start > band) - band
        if index >= room:
            raise BuildError(f"a file has over {room:,} {band.name.lower()} to switch")
        return self.number * PER_UNIT + band + index

    @property
    def table_definition(self) -> list[str]:
        return [f"\t.comm {TABLE},{_size(self.count)},{_LARGEST_PAGE}", f"\t.hidden {TABLE}"]


def chosen_offset(switch: int) -> int:
    return 2 * switch


def reached_offset(switch: int) -> int:
    return 2 * switch + 1


def _size(units: int) -> int:
    return 2 * PER_UNIT * units


def write_table(path: Path, units: int, chosen: Iterable[int]) -> None:
    table = np.zeros(_size(units), dtype=np.bool_)
    table[[chosen_offset(switch) for switch in chosen]] = True
    # Not truncated first: the file system would have to find its pages anew for every probe.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(table.data)


def reached_in(path: Path) -> tuple[int, ...]:
    offsets = np.flatnonzero(np.fromfile(path, dtype=np.bool_))
    return tuple((offsets[offsets % 2 == 1] // 2).tolist())
