"""Totals that are fitted to small runs, against the true counts of generated MPI programs.

    python -m benchmarks.prediction_fitted [--first SEED] [--count 200]

The fit does not see the source. The analysis stands in for each run, and for the truth, since
`prediction_generated` shows that its counts are those of a traced run.
"""

import argparse
import math
import random
import tempfile
from pathlib import Path

from benchmarks.figures import print_machine, report
from tests.workers.prediction.bench import Bench, predicted
from tests.workers.prediction.generated import read_batch
from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.design import SmallRuns
from workers.prediction.fitting.evidence import runs_for_a_fit
from workers.prediction.fitting.sizes import sizes_of
from workers.prediction.fitting.totals import with_fitted_counts
from workers.prediction.measuring.running import Counted
from workers.prediction.prediction import Prediction
from workers.process.attempt import attempt_here
from workers.process.home import home_folder

BATCH = 25
SECONDS_TO_START, SECONDS_FOR_A_CELL = 0.005, 2e-5
"""What a run is said to cost, which keeps the runs to a few percent of the question."""


def fitted_and_true(subject, program):
    def analysed(run):
        return subject.predict(run.ranks, " ".join([*run.arguments, str(program.seed)]))

    def execute(run):
        if not (found := analysed(run)).has_counts:
            return Counted(failure="a count rests on an unknown")
        calls, sums = ({k: e[at] for k, e in predicted(found).items()} for at in (0, 1))
        seconds = SECONDS_TO_START + SECONDS_FOR_A_CELL * math.prod(sizes_of(run).values())
        return Counted(calls, sums, computing=seconds / run.ranks)

    choose = random.Random(program.seed).choice
    words = program.usage.format(n=choose([2000, 5000, 9000]), steps=choose([100, 300, 1000]))
    question = Question(choose([24, 30, 36, 48, 60, 64]), tuple(words.split()))
    small, fitted = SmallRuns(question, execute, math.inf), Prediction(question.ranks, ())
    small.first()
    if small.made:
        runs_for_a_fit(small)
        fitted = with_fitted_counts(fitted, question, small.made)
    return fitted, analysed(question)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=60_000)
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    print_machine()
    seeds, close, held = range(options.first, options.first + options.count), [], []
    with attempt_here(home_folder()) as attempt, tempfile.TemporaryDirectory() as folder:
        for start in range(0, len(seeds), BATCH):
            batch = seeds[start : start + BATCH]
            programs, subject = read_batch(Bench(attempt), batch, Path(folder))
            for program in programs:
                fitted, true = fitted_and_true(subject, program)
                if not (fitted.has_counts and true.has_counts):
                    continue
                rows = [
                    (fitted.figures[k], true.figures[k], e) for k, e in fitted.intervals.items()
                ]
                close.append(all(abs(value - truth) <= truth / 100 for value, truth, _ in rows))
                held.append(all(e[0] * 0.99 <= truth <= e[1] * 1.01 for _, truth, e in rows))
                if not held[-1]:
                    print(f"seed {program.seed}: {rows}", flush=True)
    report(f"programs with counts, of {len(seeds)}", len(close))
    report("all four totals within 1%", 100 * sum(close) / len(close), "%")
    report("all four within 1% of their intervals", 100 * sum(held) / len(held), "%", at_least=90)


if __name__ == "__main__":
    main()
