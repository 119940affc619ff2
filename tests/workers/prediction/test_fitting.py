"""Which small runs are made, and what is extrapolated from them."""

import math

import numpy as np
import pytest

from workers.prediction.analysis.passes import Question
from workers.prediction.fitting.design import RUN_SECONDS, SmallRuns
from workers.prediction.fitting.extrapolation import extrapolated
from workers.prediction.fitting.runs import Run
from workers.prediction.fitting.sizes import implicit_scale_model, process_grid, resized, sizes_of
from workers.prediction.fitting.terms import Shape
from workers.prediction.fitting.totals import with_fitted_counts
from workers.prediction.measuring.running import Counted
from workers.prediction.prediction import Prediction, Traffic
from workers.prediction.symbolic.operations import grid_sides


def asked(ranks, arguments, **files):
    return Question(ranks, tuple(arguments.split()), (), tuple(files.items()))


def small_runs(question, accepts=lambda ranks, sizes: True):
    def execute(run):
        sizes = sizes_of(run)
        if not accepts(run.ranks, sizes):
            return Counted(failure="refused")
        return Counted(computing=1e-8 * sizes["n"] ** 2 * sizes.get("steps", 1) / run.ranks)

    runs = SmallRuns(question, execute, 60)
    runs.first()
    runs.vary()
    runs.grow()
    return runs.made


@pytest.mark.parametrize(
    ("law", "formula"),
    [
        (lambda p, n, steps: 8 * n * steps * math.sqrt(p), "8*p**0.5*n*steps"),
        (lambda p, n, steps: (p - 1) * (steps + 2) * 5, "5*(p - 1)*(steps + 2)"),
        (lambda p, n, steps: n * n * steps * (1 - 1 / p), "1*(1 - 1/p)*n**2*steps"),
        (lambda p, n, steps: 7, "7"),
    ],
)
def test_a_law_is_found_from_the_chosen_runs(law, formula):
    question = asked(512, "-n 20000 --steps=900")
    runs = [each.question for each in small_runs(question)]
    found = extrapolated(question, [(each, law(each.ranks, **sizes_of(each))) for each in runs])
    assert sorted(found.formula.split(" + ")) == sorted(formula.split(" + "))
    assert found.value == pytest.approx(law(512, 20000, 900), rel=1e-3)


def halo(p, n, steps, dimensions=2):
    """The cells that cross between ranks, with corners, and one exchange at the start."""
    sides = grid_sides(p, dimensions, "MPICH")
    faces = ((s - 1) * math.prod(n + 4 * e for e in sides) / (n + 4 * s) for s in sides)
    return (steps + 1) * sum(faces)


@pytest.mark.parametrize(("ranks", "dimensions"), [(600, 2), (1000, 3)])
def test_a_halo_follows_the_process_grid(ranks, dimensions):
    question = asked(ranks, "-n 20000 --steps=900")
    runs = [each.question for each in small_runs(question)]
    observed = [(e, halo(e.ranks, **sizes_of(e), dimensions=dimensions)) for e in runs]
    found, truth = extrapolated(question, observed), halo(ranks, 20000, 900, dimensions)
    assert found.value == pytest.approx(truth, rel=0.01)
    assert found.interval[0] <= truth * 1.000001 <= found.interval[1] * 1.00001


def test_laws_that_the_runs_cannot_tell_apart_share_the_interval():
    # Up to 8 ranks, a grid has half as many cuts as ranks. At 16 it has 6, and not 8.
    low, high = extrapolated(asked(16, ""), [(asked(p, ""), p / 2) for p in (2, 4, 6, 8)]).interval
    assert (low, high) == (pytest.approx(6), pytest.approx(8))


def test_scale_models_give_what_no_law_of_the_sizes_does():
    def per_rank(run):
        """The width of the cells, of at least 5, that fill a subdomain."""
        sizes = sizes_of(run)
        widths = (sizes["x"] / sizes["px"], sizes["y"] / sizes["py"])
        return sum(each / (each // 5) for each in widths)

    question = asked(96, "--px 12 --py 8 -x 168 -y 152")

    def execute(run):
        is_grid = sizes_of(run)["px"] * sizes_of(run)["py"] == run.ranks
        return Counted(computing=0.01) if is_grid else Counted(failure="refused")

    runs = SmallRuns(question, execute, 60)
    runs.first()
    runs.scale_models()
    found = extrapolated(question, [(e.question, per_rank(e.question)) for e in runs.made])
    assert found.value == pytest.approx(per_rank(question))


def test_the_interval_holds_the_truth_of_a_noisy_law():
    random, held = np.random.default_rng(1), 0
    for _ in range(20):
        sizes = (10, 20, 30, 40, 60)
        runs = [(asked(2, str(n)), n**1.5 * random.lognormal(0, 0.05)) for n in sizes]
        low, high = extrapolated(asked(2, "120"), runs).interval
        assert high < 10 * low
        held += low < 120**1.5 < high
    assert held >= 18


@pytest.mark.parametrize("question", [asked(8, "-n 99"), asked(2, "-n 99 -fast")])
def test_there_is_no_interval_for_what_the_runs_never_varied(question):
    runs = [(asked(2, f"-n {n}"), n) for n in (10, 20, 30)]
    assert extrapolated(question, runs).interval is None


def test_another_tolerance_is_another_question():
    runs = [(asked(2, f"-n {n} 1e-2"), 88) for n in (10, 20, 30)]
    assert extrapolated(asked(2, "-n 99 1e-12"), runs).interval is None


def test_a_one_beside_the_process_grid_is_no_side_of_it():
    assert process_grid(asked(24, "nnested=1 npey=6 npez=4")) == ("npey", "npez")
    assert process_grid(asked(24, "px=1 py=6 pz=4")) == ("px", "py", "pz")


def test_runs_stay_short_and_suit_the_program():
    def accepts(ranks, sizes):
        return sizes["px"] * sizes["py"] == ranks and sizes["room"] == 5000

    runs = small_runs(asked(96, "--px 12 --py 8 -n 100000 --room 5000"), accepts)
    assert {each.question.ranks for each in runs} == {2, 4, 6, 8, 12, 16}
    assert RUN_SECONDS / 10 < max(each.cost for each in runs) <= RUN_SECONDS


def test_a_program_that_needs_a_cube_gets_two():
    runs = small_runs(asked(1000, "-n 300"), lambda ranks, _: ranks in (8, 27))
    assert {each.question.ranks for each in runs} == {8, 27}


def test_only_the_sizes_of_an_input_file_are_changed():
    deck = b"&in\r\n nx = 960, dt=0.04, tol=1e-7\r\n steps 87 ! \xb5s\r\n/"
    question = asked(4, "5", deck=deck)
    assert sizes_of(question) == {"arg1": 5, "nx": 960, "steps": 87}
    smaller = resized(question, 2, {"nx": 16, "steps": 100})
    assert smaller == asked(2, "5", deck=deck.replace(b"960", b"16").replace(b"87", b"100"))


def periodic(p, n, steps):
    """Messages to distinct neighbours, with a burst every 50 steps; and the cells in them."""
    sides = grid_sides(p, 3, "MPICH")
    messages = p * sum(min(each - 1, 2) for each in sides) * (steps + 9 * (steps // 50))
    noise = 1 + 0.02 * math.sin(p * n)
    return messages, noise * steps * n * n * sum(each for each in sides if each > 1)


def test_all_the_steps_are_run_and_the_calls_tell_the_grid():
    def execute(run):
        sizes = sizes_of(run)
        calls, size = periodic(run.ranks, **sizes)
        seconds = 1e-6 * sizes["n"] ** 3 * sizes["steps"] / run.ranks
        return Counted({"MPI_Send": calls}, {"MPI_Send": size}, computing=seconds)

    question = asked(125, "-n 400 --steps=100")
    runs = SmallRuns(question, execute, 60)
    for stage in (runs.first, runs.vary, runs.grow, runs.run_all_steps, runs.vary_nearest):
        stage()
    found = with_fitted_counts(Prediction(125, question.arguments), question, runs.made)
    messages, size = periodic(125, 400, 100)
    assert found.point_to_point == Traffic(messages, pytest.approx(size, rel=0.05))


def test_a_law_may_not_ignore_the_one_run_past_a_threshold():
    def sent(p, n, steps):
        return p * steps + (n > 5000) * n

    small = [(p, n, steps) for p in (2, 4, 8) for n, steps in ((16, 20), (24, 20), (36, 20))]
    points = [*small, (4, 16, 16), (4, 16, 12), (4, 500, 16), (4, 8000, 16)]
    runs = [(asked(p, f"-n {n} -s {steps}"), sent(p, n, steps)) for p, n, steps in points]
    low, high = extrapolated(asked(24, "-n 10000 -s 20"), runs).interval
    assert low < sent(24, 10000, 20) < high


def test_rounding_at_small_sizes_is_not_taken_for_a_parabola():
    points = [(4, 16), (4, 20), (4, 24), (8, 24), (2, 20), (6, 16), (12, 24), (16, 20)]
    runs = [(asked(p, f"-n {n}"), (p - 1) * (n + n // 2 + n // 3)) for p, n in points]
    found, truth = extrapolated(asked(30, "-n 9000"), runs), 29 * 16_500
    assert found.value == pytest.approx(truth, rel=0.25)
    assert found.interval[0] < truth < found.interval[1]


@pytest.mark.parametrize(
    ("ranks", "side", "model"),
    [(1024, 480, (16, 120)), (27, 36, (8, 24)), (24, 36, None), (27, 35, None), (8, 36, None)],
)
def test_a_scale_model_keeps_each_ranks_share(ranks, side, model):
    found = implicit_scale_model(asked(ranks, f"-n {side} -s 50"), ["n"], 3)
    assert found == (model and asked(model[0], f"-n {model[1]} -s 50"))


def test_a_scale_model_shows_how_cells_fit_into_a_share():
    def halo_of(p, n):
        """It is 5% thicker where the cells divide evenly among the ranks."""
        sides = grid_sides(p, 3)
        return n * n * sum(e for e in sides if e > 1) * (1.05 if n / sides[0] == 12 else 1)

    points = [(4, 16), (4, 20), (4, 28), (8, 24), (2, 20), (6, 16), (12, 28), (16, 20), (8, 16)]
    runs = [(asked(p, f"-n {n}"), halo_of(p, n)) for p, n in points]
    found = extrapolated(asked(1000, "-n 120"), runs, [Shape(3, True)])
    assert found.value == pytest.approx(halo_of(1000, 120))


@pytest.mark.parametrize(("power", "has_counts"), [(0, False), (1, True)])
def test_a_far_larger_number_must_have_done_something_in_the_runs(power, has_counts):
    def run(n):
        counted = Counted({"MPI_Send": 12}, {"MPI_Send": 96}, computing=0.01 * n**power)
        return Run(asked(4, f"-n {n}"), counted)

    runs = [run(n) for n in (16, 64, 256)]
    found = with_fitted_counts(Prediction(4, ()), asked(4, "-n 100000"), runs)
    assert found.has_counts == has_counts
