"""Compares `sound` mode with LLVM 19's uniformity analysis, branch by branch.

    python -m benchmarks.divergence_llvm FOLDER     # of NVPTX IR with line tables

Each conditional branch gets a line number of its own, by which it is found again in the PTX. LLVM
sees the IR as its own back end does, with address spaces inferred, and with block indices and
sizes turned into loads of constants, since it does not know them to be uniform.
"""

import itertools
import re
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

from benchmarks.figures import report
from workers.divergence.analysis.solve import analyse
from workers.divergence.ptx.reader import read

FIRST_TAG = 1_000_000
BLOCK_REGISTER = re.compile(
    r"= [^=\n]*call [^@\n]*@llvm\.nvvm\.read\.ptx\.sreg\.n?(?:ctaid|(?<=n)tid)\..\(\).*"
)


def run(command, text):
    done = subprocess.run(command.split(), input=text, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def tagged(ir):
    tags, lines, scope = itertools.count(FIRST_TAG), [], None
    for line in ir.splitlines():
        if line.startswith("define"):
            scope = re.search(r"!dbg (!\d+)", line)
        elif line.startswith("  br i1") and scope:
            line = re.sub(r", !dbg !\d+", "", line)
            line += f", !dbg !DILocation(line: {next(tags)}, scope: {scope[1]})"
        lines.append(line)
    return "\n".join(lines)


def llvm_verdicts(ir):
    """Whether each tag is uniform wherever it occurs."""
    dump = run("llc-19 -mcpu=sm_90 -stop-after=codegenprepare -o -", ir)
    lowered = textwrap.dedent(dump.partition("\n")[2].partition("\n...")[0])
    told = BLOCK_REGISTER.sub("= load i32, ptr addrspace(4) @block", lowered)
    told += "\n@block = external addrspace(4) global i32\n"
    printed = run("opt-19 -passes=print<uniformity> -disable-output", told)
    tags = dict(re.findall(r"(?m)^(!\d+) = (?:distinct )?!DILocation\(line: (\d+)", told))
    bodies = re.findall(r"(?ms)^define .*?^}", told)
    verdicts = {}
    for body, info in zip(bodies, printed.split("UniformityInfo for")[1:], strict=True):
        marks = re.findall(r"(?m)^ *(DIVERGENT:)? +br i1", info)
        for number, branch in enumerate(re.findall(r"(?m)^ *br i1.*", body)):
            place = re.search(r"!dbg (!\d+)", branch)
            tag = int(tags[place[1]]) if place else 0
            is_uniform = "ALL VALUES UNIFORM" in info or not marks[number]
            verdicts[tag] = verdicts.get(tag, True) and is_uniform
    return verdicts


def our_verdicts(module, kernel):
    analysis, verdicts = analyse(module, kernel), {}
    for block in analysis.ssa.blocks:
        location = block.instructions[-1].location if analysis.conditions(block) else None
        if location and location.line >= FIRST_TAG:
            is_uniform = block not in analysis.divergent
            verdicts[location.line] = verdicts.get(location.line, True) and is_uniform
    return verdicts


def main(folder):
    kernels, pairs = 0, Counter()
    for file in sorted(Path(folder).glob("*.ll")):
        ir = tagged(file.read_text())
        theirs, module = llvm_verdicts(ir), read(run("llc-19 -mcpu=sm_90 -o -", ir), file.name)
        for kernel in module.kernels:
            kernels += 1
            for tag, ours in our_verdicts(module, kernel).items():
                if tag in theirs:
                    pairs[ours, theirs[tag]] += 1
                    if theirs[tag] and not ours:
                        print(f"{file.name}: only LLVM proves branch {tag} of {kernel.name}")
    report("kernels", kernels)
    report("branches found in both the IR and the PTX", pairs.total())
    by_llvm = pairs[True, True] + pairs[False, True]
    report("uniform by LLVM 19", by_llvm)
    report("uniform by Sweepyard", pairs[True, True] + pairs[True, False], at_least=by_llvm)
    report("uniform by LLVM alone", pairs[False, True])


if __name__ == "__main__":
    main(sys.argv[1])
