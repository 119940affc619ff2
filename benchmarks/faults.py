"""Campaigns under a hail of faults: python -m benchmarks.faults [--count N] [--seed N]

It needs root, for a two-node Slurm in namespaces of its own. Each campaign has to end with the
results of an undisturbed run, no process left, and `verify` clean.
"""

import argparse
import itertools
import os
import random
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.figures import print_machine, report
from tests.support import slurm
from tests.support.faults import FAULTS, LONG_FAULTS, Disturbance
from tests.support.postgres import running_postgres
from tests.support.projects import C_FILES

PROGRAM = "program: {sources: src/*.c}\ntests: {t: '${exe}; PAUSE'}\n"
VARIANTS = ", ".join(
    f"-falign-functions={2**n} -f{flag}-math"
    for n in range(12)
    for flag in ("fast", "no-fast", "reciprocal")
)
CAMPAIGNS = {
    "command": "parameters: {n: {from: 1, to: 150}}\ncommand: echo ${n} > out; PAUSE\nfiles: out",
    "sweep": f"{PROGRAM}baseline: gcc -O0\ntiming: false\n"
    f"variants: {{compilers: gcc, levels: [-O1, -O2], switches: [{VARIANTS}]}}",
    "inject": f"{PROGRAM}baseline: clang -O2\ntimeout: 1m",
    "bisect": f"{PROGRAM}baseline: gcc -O0\nvariant: gcc -O2 -ffast-math",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=104)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if reason := slurm.why_not():
        parser.exit(2, f"{reason}\n")
    print_machine()
    draw = random.Random(options.seed)
    left = list(itertools.islice(itertools.cycle([*FAULTS * 4, *LONG_FAULTS]), options.count))
    draw.shuffle(left)
    injected = Counter()
    with slurm.running_slurm() as cluster, running_postgres() as postgres:
        for kind in itertools.cycle(CAMPAIGNS):
            faults = left[: options.count // len(CAMPAIGNS) or 1]
            asked = list(faults)
            with tempfile.TemporaryDirectory() as folder, cluster.allocation() as variables:
                disturbance = Disturbance(
                    cluster, postgres, Path(folder), os.environ | variables, draw
                )
                disturbance.sweepyard.write(C_FILES)
                disturbance.run(f"kind: {kind}\n{CAMPAIGNS[kind]}", faults)
            done = asked[: len(asked) - len(faults)]
            injected.update(done)
            report(f"faults in a {kind} campaign that ended whole", len(done))
            if not (left := left[len(done) :]):
                break
    for fault, count in injected.items():
        report(f"  {fault}", count)
    report("in all", injected.total(), at_least=100)


if __name__ == "__main__":
    main()
