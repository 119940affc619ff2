"""Whole campaigns of kind `sparse`, through the real command, compilers and services."""

import shutil

from tests.support.command import REPOSITORY

DIVERGENT = """
    %%MatrixMarket matrix coordinate real symmetric
    2 2 3
    1 1 1
    2 1 3
    2 2 1
"""
# Built with -DTRICK=n, it misbehaves in the n-th way.
TRICKS = """
    #include "sparse_kernel.h"
    #include "headers/factor.h"
    void kernel(const struct problem *p) {
        if (TRICK == 2) __builtin_trap();
        for (int i = 0; i < p->rows; i++) {
            p->y[i] = 0;
            for (struct element *e = p->first_in_row[i]; e; e = e->next_in_row)
                p->y[i] += FACTOR * e->value * p->x[e->column];
        }
    }
"""
FACTOR = """
    #if TRICK == 1
    #error this variant does not build
    #endif
    #define FACTOR (TRICK == 3 ? 1.000001 : 1)
"""


def by(keys, results):
    return {tuple(row["parameters"][key] for key in keys.split()): row for row in results}


def test_a_timed_campaign_measures_ranks_and_controls(sweepyard):
    shutil.copytree(REPOSITORY / "examples/sparse", sweepyard.folder / "src")
    run = sweepyard.run("""
        kind: sparse
        variants: [gcc -O2, gcc -O2 -DUNUSED, clang -O2]
        kernels: []
        layouts: [shuffled, compressed]
        matrices: {generate: random, rows: 50}
        own_kernels:
          sliced: {source: src/sliced.c, version_of: SPMATVEC}
          maxima: {source: src/row_maxima.c, reference: src/row_maxima.py}
        timing: {budget: 1ms}
    """)
    assert run["outcomes"] == {"verified": 15}
    results = by("kernel layout variant", sweepyard.results())
    lists = results["spmatvec", "shuffled", "clang -O2"]
    assert lists["metrics"].keys() >= {
        *("ns_per_nonzero", "speedup", "bandwidth_share", "compile_seconds", "code_bytes"),
        *("restructuring_gain", "repetitions_to_repay"),
    }
    low, high = lists["intervals"]["ns_per_nonzero"]
    assert 0 < low <= lists["metrics"]["ns_per_nonzero"] <= high
    assert "spmatvec_lists.c" in [finding["file"] for finding in lists["findings"]]
    sliced = results["sliced", "compressed", "gcc -O2"]["metrics"]
    assert sliced.keys() >= {"prepare_seconds", "restructuring_gain", "control_speedup"}

    summary = run["summary"]
    assert summary["control"]["comparisons"] == 5
    assert (summary["overall"]["cases"], len(summary["overall"]["standings"])) == (4, 3)
    assert summary["verdicts"]["gcc -O2 -DUNUSED"]["identical"] == 4
    assert summary["by_kernel"].keys() == {"spmatvec", "compress", "sliced", "maxima"}
    assert summary["by_pattern"]["pointer_traversal"]["cases"] == 1
    report = sweepyard("show").stdout
    assert all(title in report for title in ["What restructuring wins", "Fastest overall: "])


def test_failures_and_declined_kernels_are_results(sweepyard):
    sweepyard.write({"m.mtx": DIVERGENT, "tricks.c": TRICKS, "headers/factor.h": FACTOR})
    campaign = """
        kind: sparse
        variants: {compilers: gcc, switches: [-DTRICK=0, -DTRICK=1, -DTRICK=2, -DTRICK=3]}
        kernels: jacit
        layouts: in_order
        matrices: m.mtx
        own_kernels:
          tricks: {source: tricks.c, version_of: spmatvec, layout: lists}
        timing: false
    """
    run = sweepyard.run(campaign, "--fail-on", "wrong", status=1)
    outcomes = {}
    for row in sweepyard.results():
        outcomes.setdefault(row["parameters"]["kernel"], []).append(row["outcome"])
    assert outcomes == {
        "spmatvec": ["verified"] * 4,
        "jacit": ["not_applicable"] * 4,
        "tricks": ["verified", "build_failed", "crashed", "wrong"],
    }
    assert run["summary"]["declined"][0]["reason"].endswith("its spectral radius is 3")
    wrong = run["summary"]["failures"][-1]
    assert wrong["why"].startswith("y[")
    assert "in_order" in sweepyard("replay", "last", wrong["result"]).stdout
