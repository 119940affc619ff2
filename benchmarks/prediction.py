"""Predictions against PMPI counters, SimGrid, Extra-P and the clock.

    python -m benchmarks.prediction counts|network|unseen|growth [--extrap PYTHON]

`unseen` is `network` for a second set of programs and rank counts.
`--programs` takes a file like prediction.yaml. `--keep FOLDER` saves the runs and calibrations, so
that only the predictions are made again.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import yaml

from benchmarks.figures import print_machine, report
from orchestrator.engine.unstored import UnstoredRun
from orchestrator.kinds.predict.here import Sources, model_here
from orchestrator.model.codec import decode, decode_plainly, encode, to_json
from orchestrator.model.trial import Order, Record
from orchestrator.stages.calibration.section import ANY_RANKS
from orchestrator.stages.calibration.stored import read_platform
from tests.support.local import LocalRun
from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.runner import RunOptions
from workers.process.home import home_folder

HERE = Path(__file__).parent
CLUSTERS = {
    "ethernet": f"--cfg=smpi/coll-selector:mpich {ANY_RANKS}",
    "gigabit": ANY_RANKS,
    "infiniband": ANY_RANKS,
    "fat-tree": ANY_RANKS,
    "torus": ANY_RANKS,
}
CALIBRATED = [2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64]
HELD_OUT = {"network": [29, 56, 96, 127, 256], "unseen": [37, 81, 150]}
SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
EXTRAP_DEFAULT = 3
"""Its place among the settings: logarithms, cross-validation and no negative exponents."""
REAL, SIMULATED = [1, 7, 64], [127, 1024]


class KeptRun(LocalRun):
    """Answers from a folder the trials that run something."""

    def engine(self, executor, workplace):
        run = UnstoredRun(executor, workplace)
        for file in self.folder.glob("*.trial"):
            run.add_trial("", *decode(file.read_bytes(), tuple[Order, Record]))
        return run

    def __call__(self, campaign):
        summary = super().__call__(campaign)
        for order, record in self.trials.items():
            is_measured = order.function in ("predict.survey", "predict.run")
            if is_measured and not decode_plainly(record.answer)["failure"]:
                (self.folder / f"{order.key.hex()}.trial").write_bytes(encode((order, record)))
        return summary


def cluster(name):
    return {"simgrid": str(HERE.parent / f"examples/predict/{name}.xml"), "options": CLUSTERS[name]}


def calibration(run, name, **keys):
    summary = run(json.dumps({"kind": "calibrate", "name": name, "compiler": "gcc -O2", **keys}))
    (run.folder / f"{name}.json").write_text(to_json(summary.platform))
    return f"{name}.json"


def comparisons(run, entry, arguments, platforms):
    keys = {"program": entry["program"], "arguments": str(arguments), "platforms": platforms}
    return run(json.dumps({"kind": "predict", "compiler": "gcc -O2", **keys})).comparisons


def counts(run, programs, _):
    here = {"calibration": calibration(run, "quick", quick=True)}
    simulated = cluster("fat-tree")
    simulated["calibration"] = calibration(run, "small", **simulated, ranks=[2, 4], quick=True)
    exact = 0
    for name, entry in programs.items():
        platforms = {
            "here": here | {"ranks": entry.get("real", REAL)},
            "simulated": simulated | {"ranks": entry.get("simulated", SIMULATED)},
        }
        found = comparisons(run, entry, entry["counts"], platforms)
        misses = [each for each in found if each.counts != "exact" or each.remark]
        exact += not misses
        print(
            name,
            [each.ranks for each in found],
            *(f"\n  {e.ranks}: {e.remark}" for e in misses),
            flush=True,
        )
    report("programs with exact counts", exact, at_least=len(programs))


def network(run, programs, options):
    held_out, errors = options.ranks or HELD_OUT[options.part], {}
    for platform in options.platforms:
        keys = cluster(platform)
        # SimGrid takes minutes for the all-to-alls of 32 ranks on a torus.
        known = CALIBRATED[:-3] if platform == "torus" else CALIBRATED
        keys["calibration"] = calibration(run, platform, **keys, ranks=known)
        keys["ranks"] = held_out + known[2:] * bool(options.extrap)
        series, ours = {}, {}
        for name, entry in programs.items():
            found = comparisons(run, entry, entry[options.part], {platform: keys})
            series[name] = {each.ranks: each for each in found if each.observed}
            # A point that was simulated and not predicted counts as wholly wrong.
            own = {p: 1 if e.error is None else e.error for p, e in series[name].items()}
            ours |= {(name, p): abs(own[p]) for p in held_out if p in own}
            shown = (f"{own[p]:+7.1%}" if p in own else " failed" for p in held_out)
            print(f"{name} on {platform}".ljust(28), *shown, flush=True)
        theirs = extrap_errors(series, held_out, options.extrap) if options.extrap else {}
        errors[platform] = [(error, theirs.get(point)) for point, error in ours.items()]
        report_errors(platform, errors[platform])
    report_errors("all", [point for each in errors.values() for point in each])


def report_errors(platform, points):
    ours, theirs = zip(*points, strict=True)
    report(f"{platform}: median error of {len(ours)}", 100 * statistics.median(ours), "%", 10)
    report(f"{platform}: worst error", 100 * max(ours), "%", at_most=25)
    if None not in theirs:
        report(f"{platform}: Extra-P's median error", 100 * statistics.median(theirs), "%")
        report(f"{platform}: Extra-P's worst error", 100 * max(theirs), "%")
        closer = statistics.mean(mine < other for mine, other in points)
        report(f"{platform}: points at which we are closer", 100 * closer, "%", at_least=80)


def extrap_fits(training, points, python):
    question = json.dumps({"training": training, "ranks": points})
    command = [python, HERE / "prediction_extrap.py"]
    answer = subprocess.run(command, input=question, text=True, stdout=subprocess.PIPE, check=True)
    return json.loads(answer.stdout)


def extrap_errors(series, held_out, python):
    """For each series, with the settings that turn out best on its held-out points."""
    training = {n: {p: s[p].observed for p in s if p in CALIBRATED} for n, s in series.items()}
    errors = {}
    for name, fits in extrap_fits(training, held_out, python).items():
        seen = series[name]
        choices = [
            {(name, p): abs(fit[str(p)] / seen[p].observed - 1) for p in held_out if p in seen}
            for fit in fits
        ]
        errors |= min(choices, key=lambda each: sum(each.values()))
    return errors


def growth(run, programs, options):
    """Fit five runs on one rank, and predict the processor time of 8 times the largest's data."""
    file = options.calibration or run.folder / calibration(run, "here", ranks=[1])
    platform, errors, held, training, truths = read_platform(file), [], 0, {}, {}
    for name, entry in programs.items():
        words, size, dimensions = entry["growth"]
        sizes = [round(size * share ** (1 / dimensions)) for share in (*SHARES, 8)]
        *small, large = (Question(1, tuple(words.replace("N", str(n)).split())) for n in sizes)
        campaign = run.folder / "growth.yaml"
        campaign.write_text(json.dumps({"kind": "predict", "program": entry["program"]}))
        sources, runs = Sources([campaign], "", "", "gcc -O2"), RunOptions(20, small)
        with model_here(sources, large, platform, runs, 30, home_folder()) as (model, _):
            assert model.runner
            found, alone = model.predict(large), model.source.predict(large).seconds
            # Settings that differ keep the runner from answering with the first run.
            repeats = (replace(large, settings=(("repeat", n),)) for n in range(3))
            truth = statistics.median(model.runner.run(each).computing for each in repeats)
            training[name] = {
                n: model.runner.run(q).computing for n, q in zip(sizes, small, strict=False)
            }
        low, high = found.intervals.get("seconds", (0, 0))
        truths[name], held = (sizes[-1], truth), held + (low <= truth <= high)
        errors.append(abs((found.seconds or 0) / truth - 1))
        times = f"{found.seconds or 0:.3f} s ({low:.3f} to {high:.3f}), unfitted {alone or 0:.3f}"
        print(f"{name}: {times}, measured {truth:.3f}, from {training[name]}", flush=True)
    report(f"median error of {len(errors)}", 100 * statistics.median(errors), "%", at_most=15)
    report("worst error", 100 * max(errors), "%")
    report("intervals that hold the truth", 100 * held / len(errors), "%", at_least=90)
    if options.extrap:
        fits = extrap_fits(training, [size for size, _ in truths.values()], options.extrap)
        table = [[abs(e[str(n)] / truth - 1) for e in fits[k]] for k, (n, truth) in truths.items()]
        medians = [100 * statistics.median(column) for column in zip(*table, strict=True)]
        report("Extra-P's median error, by default", medians[EXTRAP_DEFAULT], "%")
        report("Extra-P's median error, with its best setting", min(medians), "%")


def main():
    parts = {"counts": counts, "network": network, "unseen": network, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--programs", type=Path, nargs="+", default=[HERE / "prediction.yaml"])
    parser.add_argument("--only", nargs="+", help="names of programs")
    parser.add_argument("--platforms", nargs="+", choices=CLUSTERS, default=list(CLUSTERS)[:3])
    parser.add_argument("--extrap", help="a Python that has Extra-P")
    parser.add_argument("--calibration", type=Path, help="for `growth`, of this machine")
    parser.add_argument("--ranks", type=int, nargs="+", help="in place of the held-out counts")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    programs = {}
    for file in options.programs:
        for name, entry in yaml.safe_load(file.read_text()).items():
            entry["program"].setdefault("directory", str(file.resolve().parent))
            if options.part in entry and name in (options.only or [name]):
                programs[name] = entry
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](KeptRun(options.keep or Path(folder), home_folder()), programs, options)


if __name__ == "__main__":
    main()
