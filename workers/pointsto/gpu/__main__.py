"""Checks and times every solver on a GPU host, which needs only this package, NumPy, CuPy and g++.

    python -m workers.pointsto.gpu FILE.constraints...

Put `compute-sanitizer` in front, with small files and `--repeats 1`, to look for bad accesses.
"""

import argparse
import os
import statistics
import sys
from pathlib import Path

from workers.errors import InputError
from workers.pointsto import checker
from workers.pointsto.constraint_reader import load_constraints
from workers.pointsto.constraints import System
from workers.pointsto.solvers import METHODS, Solver
from workers.process.home import home_folder


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    parser.add_argument("--emulate", action="store_true", help="try this command with no GPU")
    arguments = parser.parse_args(words)
    device, home = "emulator" if arguments.emulate else "gpu", home_folder()
    solvers = {"one core": Solver("cpu", home, threads=1)}
    cores = len(os.sched_getaffinity(0))
    solvers[f"all {cores} cores"] = Solver("cpu", home, threads=cores)
    solvers |= {method: Solver(f"{device}-{method}", home) for method in arguments.methods}

    faults, gains = 0, []
    for file in arguments.files:
        system = load_constraints(file).system
        print(f"{file}: {len(system):,} constraints", flush=True)
        seconds, wrong = _race(system, solvers, max(1, arguments.repeats))
        faults += wrong
        if "warp" in seconds and "paper" in seconds:
            gains.append(seconds["warp"] / seconds["paper"])
    if arguments.emulate:
        print("Those are the emulator's times, and say nothing of a GPU's.")
    elif gains:
        print(f"paper over warp, geometric mean: {statistics.geometric_mean(gains):.2f}x")
    return int(faults > 0)


def _race(system: System, solvers: dict[str, Solver], repeats: int) -> tuple[dict[str, float], int]:
    """Each solver's time, and how many were wrong. The rest are held to the first."""
    seconds: dict[str, float] = {}
    expected, faults = "", 0
    for name, solver in solvers.items():
        digests = set()
        try:
            for _ in range(repeats):
                solved = solver.solve(system)
                digests.add(solved.solution.digest)
                seconds[name] = min(seconds.get(name, solved.solve_seconds), solved.solve_seconds)
        except InputError as error:
            if not expected:
                raise
            print(f"  {name:12} refused: {error}")
            continue
        is_right = (
            digests == {expected}
            if expected
            else not any(checker.violations(system, solved.solution))
        )
        expected, faults = expected or solved.solution.digest, faults + (not is_right)
        times = f"prepare {solved.prepare_seconds:.3f} s, solve {seconds[name]:9.3f} s"
        ratio = f"{seconds['one core'] / seconds[name]:8.2f}x one core"
        print(
            f"  {name:12} {'right' if is_right else 'WRONG'}  {times} {ratio}  {solved.method}",
            flush=True,
        )
    return seconds, faults


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except InputError as complaint:
        print(complaint, file=sys.stderr)
        sys.exit(2)
