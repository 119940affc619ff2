import numpy as np
import pytest
from scipy import stats

from workers.sparse.verdicts import verdict
from workers.statistics import Estimate, geometric_mean, paired


def test_a_difference_of_two_means_has_yuens_interval():
    random = np.random.RandomState(0)
    one, other = random.normal(0.3, 0.1, 5), random.normal(0, 0.02, 12)
    ours = geometric_mean([(1, one), (-1, other)])
    theirs = stats.ttest_ind(one, other, equal_var=False, trim=0.2).confidence_interval(0.975)
    assert np.log([ours.low, ours.high]) == pytest.approx(theirs)


def test_only_the_rounds_that_both_ran_are_paired():
    assert np.exp(paired([4, 9, 100], [2, 3])) == pytest.approx([2, 3])


@pytest.mark.parametrize(
    ("low", "high", "control", "expected"),
    [
        (1.05, 1.1, 1.0, "faster"),
        (0.8, 0.9, 1.0, "slower"),
        (0.9, 1.3, 1.0, "inconclusive"),
        (1.004, 1.008, 1.0, "inconclusive"),
        (1.05, 1.1, 0.93, "inconclusive"),
        (1.05, 1.1, 0.97, "faster"),
        (1.0, 1.0, 1.0, "identical"),
    ],
)
def test_a_verdict_clears_the_least_difference_and_the_control(low, high, control, expected):
    assert (
        verdict(
            Estimate((low + high) / 2, low, high), Estimate(control, control - 0.01, control + 0.01)
        )
        == expected
    )
