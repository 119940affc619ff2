"""Times on a made-up platform, whose round numbers give the right answers by hand."""

from dataclasses import replace

import numpy as np
import pytest

from tests.workers.prediction.bench import model_of
from tests.workers.prediction.made_up import LATENCY, ONE_WAY, PLATFORM, platform
from workers.prediction import scaling
from workers.prediction.analysis.passes import Question
from workers.prediction.figures import SourceModel
from workers.prediction.fitting.checked import CheckedModel
from workers.prediction.timing import events
from workers.prediction.timing.linear import linear_forms


def iteration_seconds(prediction, line):
    return next(each.iteration_seconds for each in prediction.loops if each.line == line)


def test_a_pipeline_pays_for_filling(program):
    prediction = program("wavefront.c").predict(16, "160000 80 8", PLATFORM, formulas=True)
    step = 8 * 10_000 * 2e-9  # each element waits for the two operations of the one before
    assert prediction.times.computation == pytest.approx(10 * step, rel=0.01)
    assert prediction.seconds == pytest.approx((10 + 15) * (step + LATENCY), rel=0.01)
    assert model_of(prediction)()["seconds"] == pytest.approx(prediction.seconds, rel=0.1)


def test_time_follows_the_slowest_rank(program):
    even, uneven = (program("ring.c").predict(8, f"{n} 1", PLATFORM).times for n in (8, 15))
    assert uneven.computation > 4 * even.computation


def test_a_long_run_is_shortened_with_no_loss(program, monkeypatch):
    whole = program("heat.c").predict(9, "300 1000", PLATFORM).seconds
    monkeypatch.setattr(events, "TARGET_EVENTS", 20_000)
    assert program("heat.c").predict(9, "300 1000", PLATFORM).seconds == pytest.approx(
        whole, rel=0.03
    )
    assert program("heat.c").predict(9, "300 1000000000", PLATFORM).seconds == pytest.approx(
        1e6 * whole, rel=0.1
    )


def test_an_iteration_costs_by_working_set_and_stride(program):
    small, large = (program("swap.c").predict(1, f"{n} 5", PLATFORM) for n in (100, 3000))
    assert iteration_seconds(small, 36) < 1e-9
    assert iteration_seconds(large, 36) == pytest.approx(5e-8, rel=0.1)
    assert iteration_seconds(large, 24) == pytest.approx(1e-8 / 8, rel=0.1)


def test_costs_grow_beyond_the_calibration_as_they_did_within():
    assert PLATFORM.collective("Bcast", 1024, np.array([1024.0])) == pytest.approx(
        10 * ONE_WAY.seconds[1]
    )
    forms = {each.operation: each.seconds for each in linear_forms(PLATFORM)}
    assert (forms["send"], forms["Bcast"]) == ("1e-05 + 1e-09 * b", "(1e-05 + 1e-09 * b) * log2(p)")


def test_strong_scaling_falls_off_where_weak_scaling_holds(program, bench):
    ask = SourceModel(program("heat.c").code, PLATFORM, bench.home).predict
    given, counts = Question(4, ("500", "40")), [4, 16, 64, 100]
    strong = scaling.strong(ask, given, counts, 0.5)
    assert (strong.falls_at, strong.fastest, strong.cheapest) == (64, 64, 4)
    assert strong.steps[3].times.seconds > strong.steps[2].times.seconds
    assert strong.limited_by.startswith("send at heat.c:")
    weak = scaling.weak(ask, given, 0, counts, 0.5)
    assert [each.arguments[0] for each in weak.steps] == ["500", "1000", "2000", "2500"]
    assert weak.falls_at is None


def test_a_full_node_costs_what_one_rank_on_it_does(program, bench):
    nodes = replace(PLATFORM, ranks_per_node=16)
    ask = SourceModel(program("heat.c").code, nodes, bench.home).predict
    strong = scaling.strong(ask, Question(4, ("500", "40")), [4, 16, 64], 0.5)
    assert strong.cheapest == 16
    assert strong.steps[2].times.node_hours == pytest.approx(strong.steps[2].times.seconds / 900)


@pytest.mark.parametrize(
    ("network", "ranks", "factor"),
    [
        (PLATFORM, 8, 1.25),
        (PLATFORM, 16, 2),
        (platform(node=4), 8, 2),
        (replace(PLATFORM, simulated=False), 8, 2),
    ],
)
def test_unknown_routes_widen_the_interval(program, bench, network, ranks, factor):
    model = CheckedModel(SourceModel(program("butterfly.c").code, network, bench.home))
    found = model.predict(Question(ranks, ("1", "50")))
    ends = found.seconds / factor, found.seconds * factor
    assert found.intervals["seconds"] == pytest.approx(ends, rel=0.01)
