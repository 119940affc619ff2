"""How the parsers stand up: python -m benchmarks.readers [--count N] [--seed N]

Each gets damaged files, which it must read or refuse. Then it gets ten times the usual size, and
long runs of one sign, on which a careless pattern would take quadratic time.
"""

import argparse
import contextlib
import random
import tempfile
import time
import tracemalloc
from pathlib import Path

from benchmarks.figures import print_machine, report
from tests.support.readers import READERS, fuzz
from workers.errors import InputError

LINES = 3000
RUN = 20_000
SIGNS = [" ", "\n", "1", "a", ".", "(", "[", "{", '"', "1.", ".a ", "/*", "1 ", "1:", "-"]


def seconds(reader, text, folder):
    (file := folder / "sample").write_text(text)
    start = time.process_time()
    with contextlib.suppress(InputError):
        reader.read(file, folder)
    return time.process_time() - start


def peak(reader, text, folder):
    tracemalloc.start()
    seconds(reader, text, folder)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def with_a_run(text, sign, draw):
    at = draw.randrange(len(text))
    return text[:at] + sign * RUN + text[at:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print_machine()
    draw = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, reader in READERS.items():
            refused = fuzz(reader, options.count, draw, folder, folder)
            report(f"{title}: of {options.count:,} damaged files, refused", refused)
            texts = [reader.with_lines(count) for count in (LINES, 10 * LINES)]
            for what, cost in (("time", seconds), ("memory", peak)):
                small, large = (cost(reader, text, folder) for text in texts)
                report(f"  {what} at ten times the size", large / small, "x", at_most=15)
            samples = [reader.with_lines(3), *reader.others]
            runs = [
                with_a_run(draw.choice(samples), s, draw) for s in SIGNS * (options.count // 500)
            ]
            slowest = max(seconds(reader, text, folder) for text in runs)
            report(f"  the slowest with {RUN:,} of one sign", slowest, "s", at_most=1)


if __name__ == "__main__":
    main()
