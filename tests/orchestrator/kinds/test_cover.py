"""Covering arrays in a sweep, and the flags behind their results."""

import itertools
import random

import pytest

from workers.covering import covering_array


@pytest.mark.parametrize("seed", range(20))
def test_every_combination_occurs(seed):
    draw = random.Random(seed)
    sizes = [draw.randint(1, 4) for _ in range(draw.randint(3, 9))]
    strength = draw.randint(1, 3)
    rows = list(covering_array(sizes, strength))
    for columns in itertools.combinations(range(len(sizes)), strength):
        seen = {tuple(row[column] for column in columns) for row in rows}
        assert seen == set(itertools.product(*(range(sizes[column]) for column in columns)))


def test_rows_grow_with_the_logarithm_of_the_flags():
    assert len(list(covering_array([2] * 100, 2))) <= 24


@pytest.mark.slow
def test_the_flag_and_the_pair_behind_bad_results_are_named(local):
    source = r"""
        #include <stdio.h>
        int main(void) {
        #if defined B && defined E
            return 3;
        #elif defined C
            puts("total 2.5");
        #else
            puts("total 1.5");
        #endif
        }
    """
    local.write({"a.c": source})
    summary = local("""
        kind: sweep
        program: {sources: a.c}
        tests: {main: "${exe}"}
        baseline: gcc -O0
        variants:
          - {compilers: gcc, options: [-DA, -DB, -DC, -DD, -DE, -DF, -DG, -DH], cover: 2}
        timing: false
        rounding: false
    """)
    assert summary.variants < 12
    causes = {each.least: each.outcome for each in summary.interactions}
    assert causes == {"gcc -DC": "differs", "gcc -DB -DE": "crashed"}
    assert "it takes only `gcc -DB -DE`" in local.findings
