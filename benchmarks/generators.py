"""Many seeds of a generator in tests/generators: python -m benchmarks.generators NAME COUNT"""

import argparse
import functools
import multiprocessing
import os
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.figures import print_machine, report
from tests.generators import errors, folders, printing
from tests.support.local import LocalRun
from workers.process.scratch import remove_folder

GENERATORS = {"printing": printing, "errors": errors, "folders": folders}


def checked(name, top, seed):
    folder = top / str(seed)
    (folder / "home").mkdir(parents=True)
    (folder / "home/native").symlink_to(top / "native")
    try:
        return GENERATORS[name].check(seed, LocalRun(folder / "project", folder / "home"))
    except AssertionError as error:
        print(f"seed {seed}: {error}"[:1500], flush=True)
        return "WRONG"
    finally:
        remove_folder(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=GENERATORS)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    print_machine()
    seeds = range(arguments.first, arguments.first + arguments.count)
    # More processes than cores, since a sweep waits a second between its baseline's runs.
    processes = 3 * len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as top, multiprocessing.Pool(processes) as pool:
        Path(top, "native").mkdir()
        work = functools.partial(checked, arguments.name, Path(top))
        counts = Counter(pool.imap_unordered(work, seeds))
    report("wrong", counts.pop("WRONG", 0), at_most=0)
    for what, count in sorted(counts.items()):
        report(what, count)


if __name__ == "__main__":
    main()
