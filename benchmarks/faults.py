"""Campaigns under a hail of faults: python -m benchmarks.faults [--count N] [--seed N]

It needs root, for hosts and a Slurm in namespaces of their own. Each campaign has to end with the
results of an undisturbed run, no process left, and `verify` clean. The three settings run side by
side, since each mostly waits.
"""

import argparse
import itertools
import os
import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.figures import print_machine, report
from tests.support.faults import LONG_FAULTS, Disturbance
from tests.support.hosts import running_hosts
from tests.support.postgres import running_postgres
from tests.support.projects import C_FILES
from tests.support.schedulers import running_scheduler, slurm_allocation

PROGRAM = "program: {sources: src/*.c}\ntests: {t: '${exe}; PAUSE'}\n"
VARIANTS = ", ".join(
    f"-falign-functions={2**n} -f{flag}-math"
    for n in range(12)
    for flag in ("fast", "no-fast", "reciprocal")
)
CAMPAIGNS = {
    "sweep": f"{PROGRAM}baseline: gcc -O0\ntiming: false\n"
    f"variants: {{compilers: gcc, levels: [-O1, -O2], switches: [{VARIANTS}]}}",
    "bisect": f"{PROGRAM}baseline: gcc -O0\nvariant: gcc -O2 -ffast-math",
    "command": "parameters: {n: {from: 1, to: 1500}}\ncommand: echo ${n} > out; PAUSE\nfiles: out",
}
SETTINGS = {
    "Slurm and Postgres": {
        "link": 100,
        "frozen database": 50,
        "worker": 40,
        "sessions": 30,
        "pause": 25,
        "pool": 15,
        "watcher": 15,
        "postgres": 8,
        "full disk": 4,
        "node": 3,
        "driver": 2,
        "head": 2,
        "prefect": 2,
        "two resumes": 1,
        **dict.fromkeys(LONG_FAULTS, 1),
    },
    "--local and Postgres": {
        "frozen database": 90,
        "sessions": 70,
        "worker": 60,
        "full disk": 50,
        "driver": 40,
        "watcher": 30,
        "pause": 30,
        "postgres": 20,
        "two resumes": 8,
        "stale driver": 1,
        "long freeze": 1,
    },
    "--local and SQLite": {
        "worker": 80,
        "pause": 70,
        "full disk": 60,
        "watcher": 40,
        "driver": 40,
        "two resumes": 10,
    },
}
"""How many of each thousand. Those that cost a new Ray are few."""


def disturb(setting, count, seed):
    draw = random.Random(f"{seed} {setting}")
    shares = SETTINGS[setting].items()
    left = [fault for fault, share in shares for _ in range(round(share * count / 1000))]
    draw.shuffle(left)
    injected = Counter()
    with ExitStack() as stack:
        postgres = stack.enter_context(running_postgres()) if "Postgres" in setting else None
        if "Slurm" in setting:
            hosts = stack.enter_context(running_scheduler("slurm"))
            variables = stack.enter_context(slurm_allocation(hosts))
        else:
            hosts, variables = stack.enter_context(running_hosts()), {"SWEEPYARD_LOCAL": "1"}
        for kind in itertools.chain(CAMPAIGNS, itertools.repeat("command")):
            asked = list(left)
            with tempfile.TemporaryDirectory() as folder:
                run = Disturbance(hosts, postgres, Path(folder), os.environ | variables, draw)
                run.sweepyard.write(C_FILES)
                results = run.run(f"kind: {kind}\n{CAMPAIGNS[kind]}", left)
            injected.update(done := asked[: len(asked) - len(left)])
            report(f"{setting}: faults in a whole {kind} of {results} results", len(done))
            if not left:
                return injected
    return injected


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the settings with this in their names")
    options = parser.parse_args()
    print_machine()
    settings = [each for each in SETTINGS if options.only in each]
    with ProcessPoolExecutor(len(settings)) as pool:
        each = [pool.submit(disturb, name, options.count, options.seed) for name in settings]
        for future in each:
            future.add_done_callback(lambda f: f.exception() and print(f.exception(), flush=True))
        injected = sum((future.result() for future in each), Counter())
    for fault, count in injected.most_common():
        report(f"  {fault}", count)
    report("in all", injected.total(), at_least=1000)


if __name__ == "__main__":
    main()
