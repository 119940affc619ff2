"""How often tuning claims a gain that cannot exist: python -m benchmarks.tuning

The program's time goes to x86-64 assembly, which no flag changes. The code around it does change,
so that the search has distinct builds to race.
"""

import tempfile
from pathlib import Path

from benchmarks.figures import print_machine, report
from tests.support.local import LocalRun

RUNS = 20
SOURCE = r"""
    #include <stdio.h>
    double terms[100];
    int main(int count, char **words) {
        unsigned long x = count;
        double sum = 0;
        for (int i = 0; i < 100; i++) terms[i] = i * count, sum += terms[i];
        __asm__ volatile(
            "mov $900000, %%ecx\n .p2align 6\n"
            "1: .rept 16\n imul %0, %0\n .endr\n dec %%ecx\n jnz 1b"
            : "+r"(x) : : "ecx", "cc");
        printf("%lu %g\n", x, sum);
    }
"""
CAMPAIGN = """
    kind: tune
    program: {{sources: main.c}}
    tests: {{all: '${{exe}}'}}
    baseline: gcc -O3
    budget: 24 builds
    timing: {{budget: 0.5s}}
    seed: {seed}
"""


def main():
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        local = LocalRun(Path(folder, "project"), Path(folder, "home"))
        local.write({"main.c": SOURCE})
        summaries = [local(CAMPAIGN.format(seed=seed)) for seed in range(RUNS)]
    report("distinct builds in a run", sum(each.distinct_builds for each in summaries) / RUNS)
    report(f"gains claimed in {RUNS} runs", sum(bool(each.best) for each in summaries), at_most=1)


if __name__ == "__main__":
    main()
