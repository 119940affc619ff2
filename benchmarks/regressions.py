"""Nights with really timed programs: python -m benchmarks.regressions

Every tenth night, one of six functions gets enough work to slow the whole by 5%. Every fifth,
a harmless change gives another executable. A busy neighbour comes and goes.
"""

import contextlib
import io
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import print_machine, report
from orchestrator.campaign.campaign import Campaign
from orchestrator.launcher.launcher import Launcher
from orchestrator.model.event import Cause, Verdict
from orchestrator.model.site import Placement
from orchestrator.nightly.confirm import confirm
from orchestrator.trends.review import Reviewer

NIGHTS, SLOWDOWN, STEPS = 200, 0.05, 1_000_000
CAMPAIGN = """
kind: sweep
program: {sources: main.c}
tests: {all: '${exe}'}
baseline: gcc -O1
variants: gcc -O2
timing: {budget: 0.2s}
confirm: 60s
"""
NEIGHBOUR = "import time\nend = time.time() + 600\nwhile time.time() < end: bytes(2**24)"


def source(work, edition):
    """Each step waits for the last, so every function's time is in proportion to its steps."""
    functions = [
        f"static unsigned long part{n}(unsigned long x) {{\n"
        f"    for (long i = 0; i < {round(steps)}; i++) x = x * x + {2 * n + 1}, x ^= x >> 7;\n"
        "    return x;\n}"
        for n, steps in enumerate(work)
    ]
    calls = " ".join(f"kept = part{n}(kept);" for n in range(len(work)))
    main = f'int main(int n, char **w) {{ {calls} puts(n > 1 ? "{"?" * edition}" : "sum 1.5"); }}'
    return "\n".join(["#include <stdio.h>", "volatile unsigned long kept;", *functions, main])


def night(launcher, file):
    with contextlib.redirect_stderr(io.StringIO()):
        state = launcher.start(Campaign(file))
        confirm(launcher, state)
    return [each.event for each in Reviewer(launcher.store, state.name).review(state.id).incidents]


def nights(folder, launcher):
    """Yield for each its events, and the function that was slowed, if any."""
    draw, work, edition, neighbour = random.Random(0), [float(STEPS)] * 6, 0, None
    (file := folder / "heat.yaml").write_text(CAMPAIGN)
    with contextlib.ExitStack() as stack:
        for number in range(NIGHTS):
            slowed = draw.randrange(len(work)) if number % 10 == 7 else None
            if slowed is not None:
                work[slowed] += SLOWDOWN * sum(work)
            edition += number % 5 == 4
            if draw.random() < 0.1:
                if neighbour:
                    stack.close()
                    neighbour = None
                else:
                    neighbour = stack.enter_context(
                        subprocess.Popen([sys.executable, "-c", NEIGHBOUR])
                    )
                    stack.callback(neighbour.kill)
            (folder / "main.c").write_text(source(work, edition))
            yield night(launcher, file), slowed


def main():
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(SWEEPYARD_HOME=f"{folder}/home", SWEEPYARD_DATABASE_URL="")
        (project := Path(folder, "project")).mkdir()
        with Launcher(Placement(local=True)) as launcher:
            found = list(nights(project, launcher))
    planted = [(events, f"part{slowed}") for events, slowed in found if slowed is not None]
    confirmed = [
        (event.change.functions, name)
        for events, name in planted
        for event in events
        if (event.cause, event.change.verdict) == (Cause.CODE, Verdict.REGRESSION)
    ]
    named = sum(name in [each.function for each in functions[:1]] for functions, name in confirmed)
    others = [event for events, slowed in found if slowed is None for event in events]
    moved = (Verdict.REGRESSION, Verdict.IMPROVEMENT)
    report("slowdowns", len(planted))
    report("confirmed on their first night", 100 * len(confirmed) / len(planted), "%", at_least=90)
    report("with the right function first", 100 * named / max(len(confirmed), 1), "%", at_least=90)
    report("confirmed on other nights", sum(e.change.verdict in moved for e in others), at_most=1)
    for verdict in (Verdict.MACHINE, Verdict.INCONCLUSIVE):
        report(f"{verdict} on other nights", sum(e.change.verdict == verdict for e in others))


if __name__ == "__main__":
    main()
