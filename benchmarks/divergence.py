"""The figures of docs/divergence.md.

python -m benchmarks.divergence generated 10000
python -m benchmarks.divergence analysis FOLDER     # of PTX files
python -m benchmarks.divergence allocator FOLDER
"""

import argparse
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.figures import print_machine, report
from workers.divergence.allocator.compare import Comparison, budget_for
from workers.divergence.allocator.machine import assemble
from workers.divergence.allocator.rewrite import Policy, limited
from workers.divergence.analysis.solve import analyse
from workers.divergence.analysis.transfer import Mode
from workers.divergence.checking.fuzz import examine
from workers.divergence.ptx.reader import read_file
from workers.divergence.ptx.writer import with_function, write
from workers.divergence.report.kernel import Reporter
from workers.divergence.selection import demangled, short_name
from workers.process.attempt import attempt_here

CAP = 32


def generated(count, attempt):
    totals = Counter()
    for seed in range(int(count)):
        examination = examine(seed)
        for fault in examination.faults:
            print(f"kernel {seed}: {fault}", flush=True)
        totals.update(
            faults=len(examination.faults),
            claims=examination.claims,
            recomputed=examination.rewritten.recomputed,
            slots=examination.rewritten.in_shared,
            barriers=examination.ptx.count("bar.warp.sync"),
        )
    report("generated kernels", int(count), at_least=10_000)
    print(dict(totals))
    report("false claims and changed outputs", totals["faults"], at_most=0)


def analysis(folder, attempt):
    kernels = instructions = seconds = 0
    values, branches = {mode: Counter() for mode in Mode}, Counter()
    for file in sorted(Path(folder).glob("*.ptx")):
        started = time.process_time()
        module = read_file(file)
        reporter = Reporter(module, Mode.SOUND, folder)
        reports = [reporter.report(kernel, None) for kernel in module.kernels]
        text = write(module)
        seconds += time.process_time() - started
        assemble(text, module.target, attempt)
        kernels += len(reports)
        instructions += sum(len(function.instructions) for function in module.functions)
        for kernel in module.kernels:
            for mode in Mode:
                solved = analyse(module, kernel, None, mode)
                values[mode].update(solved.classes())
                branches[mode] += len(solved.divergent)
            branches["all"] += sum(bool(solved.conditions(each)) for each in solved.ssa.blocks)
    report("kernels read, reported on, written and assembled", kernels, at_least=250)
    print(f"{instructions} instructions, {branches['all']} branches")
    report("instructions a second, ptxas aside", instructions / seconds, at_least=10_000)
    for mode, counts in values.items():
        for name, count in counts.items():
            report(f"{mode}: {name} values", 100 * count / counts.total(), "%")
        report(f"{mode}: uniform branches", 100 - 100 * branches[mode] / branches["all"], "%")


def spilling_kernels(module, attempt):
    capped = module
    for kernel in module.kernels:
        capped = with_function(capped, limited(kernel, None, CAP))
    _, log = assemble(write(capped), module.target, attempt)
    parts = {part.partition("'")[0]: part for part in log.split("entry function '")}
    return [k for k in module.kernels if re.search(r"\b[1-9]\d* bytes spill stores", parts[k.name])]


def allocator(folder, attempt):
    """Each policy has one budget, and nothing falls back on the original."""
    rows = []
    for file in sorted(Path(folder).glob("*.ptx")):
        module = read_file(file)
        for kernel in spilling_kernels(module, attempt):
            comparison = Comparison(module, kernel, None, 0, module.target, attempt)
            row = {"ptxas": comparison.candidate("ptxas", CAP, None, kernel)}
            for policy in (Policy.DEMOTE, Policy.PAPER, Policy.LOCAL):
                row[policy.value] = comparison.rewritten(policy, CAP, budget_for(policy, CAP))
            row["shared-spilling"] = comparison.shared_spilling(CAP)
            counts = {method: each and each.code.local_accesses for method, each in row.items()}
            print(file.stem, short_name(demangled(kernel.name)), counts, flush=True)
            rows.append(row)
    report(f"kernels that spill at {CAP} registers", len(rows))
    for method in rows[0] if rows else ():
        _report_method(method, [(row["ptxas"], row[method]) for row in rows])
    against = [(row["paper"], row["local"]) for row in rows if row["paper"] and row["local"]]
    fewer = sum(a.code.local_accesses < b.code.local_accesses for a, b in against)
    report("kernels where paper has fewer local accesses than local", fewer)


def _report_method(method, pairs):
    left_alone = sum(ours is None for _, ours in pairs)
    pairs = [(plain, ours or plain) for plain, ours in pairs]
    changes = [ours.code.local_accesses - plain.code.local_accesses for plain, ours in pairs]
    fewer, more = sum(each < 0 for each in changes), sum(each > 0 for each in changes)
    print(f"\n{method}: {fewer} with fewer, {more} with more, {left_alone} left alone")
    at_least = 60 if method == Policy.DEMOTE else None
    report("kernels with fewer local accesses", 100 * fewer / len(pairs), "%", at_least=at_least)
    print(f"local accesses in all: {sum(ours.code.local_accesses for _, ours in pairs)}")
    report(
        "kernels with less traffic",
        sum(b.code.local_traffic < a.code.local_traffic for a, b in pairs),
    )
    report("kernels with lower occupancy", sum(b.occupancy < a.occupancy for a, b in pairs))
    report("mean occupancy", 100 * statistics.mean(ours.occupancy for _, ours in pairs), "%")
    added = [ours.code.shared_bytes - plain.code.shared_bytes for plain, ours in pairs]
    report(
        "median shared memory added, where any is",
        statistics.median([*filter(None, added)] or [0]),
        "B",
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (generated, analysis, allocator)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("what")
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as home, attempt_here(Path(home)) as attempt:
        parts[options.part](options.what, attempt)
