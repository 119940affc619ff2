"""Predictions for generated MPI programs, against traced runs under SimGrid.

python -m benchmarks.prediction_generated [--first SEED] [--count 2000] [--platform infiniband]
"""

import argparse
import statistics
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks.figures import print_machine, report
from orchestrator.stages.calibration.section import ANY_RANKS
from tests.workers.prediction.bench import EXAMPLES, Bench
from tests.workers.prediction.generated import compare, read_batch
from tests.workers.prediction.made_up import FREE, processor
from workers.build.flags import Flags
from workers.prediction.measuring.calibration import Part, Survey, platform_from, survey
from workers.prediction.timing.platform import Processor
from workers.process.attempt import attempt_here
from workers.process.home import home_folder

BATCH = 25
CALIBRATED = (2, 3, 4, 6, 8, 12, 16)


def calibrated(target, attempt):
    """SimGrid skips computation, so the processor is one on which only sleeping takes time."""
    target = replace(target, flags=Flags(("-O2",)))
    surveys = [Survey(target, Part.MESSAGES, 2)]
    surveys += [Survey(target, Part.NETWORK, ranks, quick=True) for ranks in CALIBRATED]
    surveyed = [(each, survey(each, attempt)) for each in surveys]
    platform = platform_from(target, surveyed, attempt.artifacts)
    core = processor()
    free = Processor(1, dict.fromkeys(core.operations, 0), dict.fromkeys(core.memory, FREE))
    return replace(platform, processors=(free,))


def measure(bench, platform, seeds, folder):
    verdicts, errors = Counter(), []
    for start in range(0, len(seeds), BATCH):
        programs, subject = read_batch(bench, seeds[start : start + BATCH], folder)
        for program in programs:
            verdict, error = compare(subject, program, platform)
            verdicts[verdict] += 1
            errors.append(1 if error is None else abs(error))  # no time counts as a wrong one
            if verdict != "exact" or errors[-1] > 0.1:
                time = "open" if error is None else f"{error:+.0%}"
                print(f"seed {program.seed}: counts {verdict}, time {time}", flush=True)
        close = sum(each <= 0.1 for each in errors)
        print(f"{len(errors)} so far: {dict(verdicts)}, {close} within 10%", flush=True)
    report(f"exact counts, of {len(seeds)} programs", verdicts["exact"])
    report("counts that rest on a named unknown or gap", verdicts["open"])
    report("silently wrong counts", verdicts["wrong"], at_most=0)
    report("median error of the time", 100 * statistics.median(errors), "%")
    report("times within 10%", 100 * statistics.mean(e <= 0.1 for e in errors), "%", at_least=95)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=10_000)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--platform", default="infiniband")
    options = parser.parse_args()
    print_machine()
    with attempt_here(home_folder()) as attempt, tempfile.TemporaryDirectory() as folder:
        bench = Bench(attempt)
        cluster = attempt.artifacts.keep_file(EXAMPLES / f"{options.platform}.xml")
        bench.simulator = replace(bench.simulator, cluster=cluster, options=(*ANY_RANKS.split(),))
        seeds = range(options.first, options.first + options.count)
        measure(bench, calibrated(bench.simulator, attempt), seeds, Path(folder))


if __name__ == "__main__":
    main()
