import numpy as np
import pytest

from benchmarks import false_alarms
from workers.history.steps import find_steps


def history(series=1, nights=20):
    return np.exp(np.random.default_rng(0).normal(0, 0.01, (series, nights)))


def steps(values, start=0):
    return [(s.series, s.first, s.sure) for s in find_steps(values, np.full(len(values), start))]


@pytest.mark.parametrize(("nights", "sure"), [(1, False), (2, False), (3, True), (5, True)])
def test_a_step_is_suspected_at_once_and_sure_on_its_third_night(nights, sure):
    values = history()
    values[:, -nights:] *= 1.3
    assert steps(values) == [(0, 20 - nights, sure)]


def test_a_step_is_found_once_and_hides_no_later_one():
    values = history()
    values[:, 10:] *= 2
    assert steps(values[:, :15], start=10) == []
    values[:, 17:] *= 1.15
    assert steps(values, start=10) == [(0, 17, True)]


def test_an_outlier_and_a_gap_make_no_step():
    values = history()
    values[0, -2], values[0, 5] = 3, np.nan
    assert steps(values) == []


def test_slow_nights_are_forgiven_but_a_lasting_slowdown_of_all_is_not():
    values = history(series=50)
    values[:, -2:] *= 1.2
    assert steps(values) == []
    values[:, -3] *= 1.2
    assert steps(values) == [(series, 17, True) for series in range(50)]


def test_a_thousand_series_give_few_false_alarms_and_miss_few_steps():
    rates = false_alarms.rates(
        false_alarms.by_steps, false_alarms.HISTORIES["correlations of 0 to 0.6"], months=1
    )
    assert rates.false_alarms_a_month <= 1
    assert rates.found >= 0.95


@pytest.mark.parametrize("gap", [2, 3])
def test_a_step_close_behind_another_is_put_on_its_own_night(gap):
    values = history(nights=17)
    values[:, 10:] *= 1.2
    values[:, 10 + gap :] *= 1.2
    assert steps(values, start=10) == [(0, 10 + gap, True)]


def test_a_series_with_two_levels_makes_no_step_by_changing_between_them():
    values = history(nights=40)
    values[:, -4:] *= 1.3
    assert steps(values) == [(0, 36, True)]
    values[:, [*range(5, 9), *range(17, 20)]] *= 1.3
    assert steps(values) == []
    values[:, -4:] *= 1.3
    assert steps(values) == [(0, 36, True)]
