import numpy as np

from workers.variability.rounding.fields import Field, Reading, Wording
from workers.variability.rounding.judgement import judge
from workers.variability.rounding.noise import noise_of


def reading(norms, counts):
    def field(name, values, is_integer):
        return Field(name, np.array(values, float), np.full(len(values), is_integer), 2.0**-52)

    fields = {"norm": field("norm", norms, False), "exit": field("exit", counts, True)}
    return Reading(fields, {"stdout": Wording(frozenset({"line"}), len(norms))})


def test_samples_that_stop_early_bound_nothing_after_that():
    baseline = reading([0.3, 0.7, 0.9], [1, 1, 2])
    noise = noise_of(baseline, [reading([0.3], [1])] * 10)
    assert judge(noise, baseline, reading([0.3, 0.7, 1.9], [1, 1, 5])).rounding == "undecided"


def test_a_nan_is_beyond_rounding_unless_it_replaces_a_value_with_no_digit():
    baseline = reading([0.3, 1e-17], [1, 1])
    noise = noise_of(baseline, [reading([0.3 + 1e-16, n * 1e-17], [1, 1]) for n in range(2, 12)])
    assert judge(noise, baseline, reading([0.3, np.nan], [1, 1])).rounding == "undecided"
    assert judge(noise, baseline, reading([np.nan, np.nan], [1, 1])).rounding == "beyond"
