"""Times the pointer analysis on the programs of `pointsto_programs`, and beside SVF's.

    python -m benchmarks.pointsto FOLDER [NAME...] [--wpa COMMAND]

Times are CPU seconds, from bitcode to the targets of every call. It leaves FOLDER/NAME.constraints
for `python -m workers.pointsto.gpu`. COMMAND runs SVF's `wpa`, which PyPI's `pysvf` ships. That
reads the same bitcode, and its output stays in FOLDER/NAME.svf for `pointsto_real_calls`.
"""

import argparse
import os
import re
import resource
import shlex
import shutil
import statistics
import subprocess
from pathlib import Path

from benchmarks.figures import print_machine, report
from benchmarks.pointsto_programs import PROGRAMS, bitcode_of, executable_of
from workers.demangle import qualified_name
from workers.pointsto.analysis import Options, analyse
from workers.pointsto.constraint_writer import constraint_text

REPEATS = 3
SVF_SECONDS = 900


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)


def timed(file, home):
    start = cpu_seconds()
    analysis = analyse(file, Options(names=False), threads=1, home=home)
    analysis.indirect_calls()
    return analysis, cpu_seconds() - start


def empty(cache):
    shutil.rmtree(cache, ignore_errors=True)


def drop_largest(cache):
    max(cache.iterdir(), key=os.path.getsize).unlink()


def median_time(file, home, change_cache):
    times = []
    for _ in range(REPEATS):
        change_cache(home / "pointsto")
        times.append(timed(file, home)[1])
    return statistics.median(times)


def targets_of(analysis):
    """Return the file, line, column and target of the program's own indirect calls."""
    calls = [each for each in analysis.indirect_calls() if not each.through]
    return {(Path(c.file).name, c.line, c.column, name) for c in calls for name in c.targets}


def source_name(symbol):
    """Linking has numbered the static functions that share a name."""
    return qualified_name(re.sub(r"(\.\d+)+$", "", symbol))


def svf_targets(output):
    targets = set()
    for site in output.split("\nCallSite: ")[1:]:
        if place := re.search(r'"ln": (\d+), "cl": (\d+), "fl": "(.*?)"', site):
            line, column, path = place.groups()
            names = map(source_name, re.findall(r"^\t([\w.$]+)$", site, re.MULTILINE))
            targets |= {(Path(path).name, int(line), int(column), name) for name in names}
    return targets


def run_svf(command, file):
    """Return its CPU seconds and its targets, which are None if it was stopped."""
    start = cpu_seconds()
    done = subprocess.run(
        [*shlex.split(command), "-ander", "-print-fp", "-ind-call-limit=100000000", file],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (SVF_SECONDS, SVF_SECONDS)),
    )
    seconds = cpu_seconds() - start
    if done.returncode and seconds > SVF_SECONDS - 1:
        return seconds, None
    done.check_returncode()
    file.with_suffix(".svf").write_text(done.stdout)
    return seconds, svf_targets(done.stdout)


def measure(name, folder, home, wpa):
    file, executable = bitcode_of(name, folder), executable_of(name, folder)
    analysis, _ = timed(file, home)
    (folder / f"{name}.constraints").write_text(constraint_text(analysis.program))
    targets = len(targets_of(analysis))
    print(f"{name}: {len(analysis.program.system):,} constraints, {targets:,} targets")
    del analysis
    report("  from linked bitcode", seconds := median_time(file, home, empty), "s")
    report("  from the executable's modules", median_time(executable, home, empty), "s")
    again = median_time(executable, home, drop_largest)
    report("  again, with all but the largest cached", again, "s")
    if wpa:
        their_seconds, theirs = run_svf(wpa, file)
        label = "was stopped" if theirs is None else f"{len(theirs):,} targets"
        report(f"  SVF ({their_seconds:.1f} s, {label})", their_seconds / seconds, "x", at_least=30)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--wpa")
    arguments = parser.parse_args()
    print_machine()
    folder = arguments.folder.resolve()
    # This finds LLVM and compiles the analysis, neither of which is timed.
    analyse(Path(__file__).parents[1] / "examples/pointsto/events.c", home=folder / "home")
    for name in arguments.names:
        measure(name, folder, folder / "home", arguments.wpa)


if __name__ == "__main__":
    main()
