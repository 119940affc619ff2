"""Checks every GPU solver against the CPU's, and times each technique.

    python -m workers.pointsto.gpu [FILE.constraints...]

With no file it generates inputs of growing size. The host needs only this package, NumPy, CuPy and
g++. Put `compute-sanitizer` in front, with `--largest 1000 --repeats 1`, to look for bad accesses.
"""

import argparse
import math
import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from workers.errors import InputError
from workers.pointsto import checker
from workers.pointsto.constraint_reader import load_constraints
from workers.pointsto.constraints import System
from workers.pointsto.gpu.inputs import GENERATORS
from workers.pointsto.solvers import METHODS, Solved, Solver
from workers.process.home import home_folder

REFERENCE = "one core"
SMALLEST, GROWTH = 1000, 4
_WORST_SLOWDOWN = GROWTH**3
"""The most that a solve is expected to slow down by, from one size to the next."""


@dataclass
class Race:
    """Runs the solvers on one input after another, as far as the time allows."""

    solvers: dict[str, Solver]
    repeats: int
    deadline: float
    wrong: int = 0
    checked: set[str] = field(default_factory=set)
    """The solvers that have given an answer."""
    seconds: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    """By kind of input and solver, at the last size that was run."""
    gains: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))
    """By kind of input and technique: the baseline's time over the technique's, at each size."""

    def can_afford(self, kind: str, solver: str) -> bool:
        expected = _WORST_SLOWDOWN * self.seconds[kind].get(solver, 0.0)
        return time.monotonic() + expected < self.deadline

    def run(self, kind: str, system: System) -> None:
        print(f"{kind}: {len(system):,} constraints", flush=True)
        times: dict[str, float] = {}
        expected = ""
        for name, solver in self.solvers.items():
            if name != REFERENCE and not self.can_afford(kind, name):
                print(f"  {name:12} skipped: it might not end in time")
                continue
            try:
                solved, digests = self._quickest(solver, system)
            except InputError as error:
                if name == REFERENCE:
                    raise
                print(f"  {name:12} refused: {error}")
                continue
            if name == REFERENCE:
                expected = solved.solution.digest
            is_right = digests == {expected}
            if name == REFERENCE:
                is_right &= not any(checker.violations(system, solved.solution))
            self.wrong += not is_right
            self.checked.add(name)
            times[name] = solved.solve_seconds
            print(_line(name, is_right, solved, times[REFERENCE]), flush=True)
        self.seconds[kind] = {name: times.get(name, math.inf) for name in self.solvers}
        for technique in ("balanced", "grouped", "paper"):
            if "warp" in times and technique in times:
                self.gains[kind, technique].append(times["warp"] / times[technique])

    def _quickest(self, solver: Solver, system: System) -> tuple[Solved, set[str]]:
        """Return the quickest of the repeats, and the digests of all. A long solve runs once."""
        best = solver.solve(system)
        digests = {best.solution.digest}
        for _ in range(self.repeats - 1 if best.solve_seconds < 2 else 0):
            again = solver.solve(system)
            digests.add(again.solution.digest)
            best = min(best, again, key=lambda each: each.solve_seconds)
        return best, digests


def _line(name: str, is_right: bool, solved: Solved, reference_seconds: float) -> str:
    counters = solved.solution.counters
    text = f"  {name:12} {'right' if is_right else 'WRONG'}  solve {solved.solve_seconds:8.3f} s"
    text += f" {reference_seconds / solved.solve_seconds:8.2f}x one core"
    if "pooled_rounds" in counters:
        text += f"  {counters['pooled_rounds']} of {counters['rounds']} rounds pooled,"
        text += f" {counters['groups']:,} groups"
    return text


def _generated(race: Race, largest: int) -> Iterator[tuple[str, System]]:
    """All kinds are run at one size before any at the next."""
    size = min(SMALLEST, largest)
    while size <= largest:
        for kind, generate in GENERATORS.items():
            if race.can_afford(kind, REFERENCE):
                yield kind, generate(size)
        size *= GROWTH


def _arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    parser.add_argument("--largest", type=int, default=256_000, help="of the generated inputs")
    parser.add_argument("--minutes", type=float, default=6, help="for the generated inputs")
    parser.add_argument("--emulate", action="store_true", help="try this command with no GPU")
    arguments = parser.parse_args(words)
    if arguments.largest < 1:
        parser.error("--largest must be at least 1")
    return arguments


def main(words: list[str]) -> int:
    arguments = _arguments(words)
    deadline = math.inf if arguments.files else time.monotonic() + 60 * arguments.minutes
    device, home = "emulator" if arguments.emulate else "gpu", home_folder()
    cores = len(os.sched_getaffinity(0))
    solvers = {REFERENCE: Solver("cpu", home, 1), f"all {cores} cores": Solver("cpu", home, cores)}
    solvers |= {method: Solver(f"{device}-{method}", home) for method in arguments.methods}
    print("; ".join(dict.fromkeys(each.device_name for each in solvers.values())))

    race = Race(solvers, arguments.repeats, deadline)
    given = ((str(file), load_constraints(file).system) for file in arguments.files)
    for kind, system in given if arguments.files else _generated(race, arguments.largest):
        race.run(kind, system)
    if arguments.emulate:
        print("Those are the emulator's times, and say nothing of a GPU's.")
    else:
        for (kind, technique), gains in race.gains.items():
            mean = statistics.geometric_mean(gains)
            print(f"{kind}: {technique} is {mean:.2f}x warp, and {gains[-1]:.2f}x at the largest")
    print(f"{race.wrong} wrong")
    if unchecked := [name for name in solvers if name not in race.checked]:
        print(f"never checked: {', '.join(unchecked)}")
    return int(bool(race.wrong or unchecked))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except InputError as complaint:
        print(complaint, file=sys.stderr)
        sys.exit(2)
