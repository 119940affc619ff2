"""Small traced runs confirm or refute the counts, and give what the source cannot tell."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.kinds.predict.here import Sources, model_here
from tests.workers.prediction.bench import PROGRAMS, predicted
from tests.workers.prediction.made_up import PLATFORM
from workers.prediction.analysis.passes import Question
from workers.prediction.figures import Goal
from workers.prediction.fitting.runner import RunOptions
from workers.prediction.measuring.confirming import differences
from workers.prediction.measuring.running import Counted, CountingProgram
from workers.prediction.prediction import Traffic
from workers.process.attempt import Attempt
from workers.process.machine import this_machine

needs_flang = pytest.mark.skipif(
    not any(map(shutil.which, ["flang", "flang-new", "flang-new-19"])), reason="there is no flang"
)


@pytest.fixture
def checked(shared_home):
    with ExitStack() as stack:

        def answer(name, ranks, arguments, runs=(), flags="", platform=None, **settings):
            options = RunOptions(60, [Question(ranks, tuple(each.split())) for each in runs])
            sources = Sources([PROGRAMS / name], flags, "", "")
            asked = Question(ranks, tuple(arguments.split()), tuple(settings.items()))
            here = model_here(sources, asked, platform, options, 60, shared_home)
            return stack.enter_context(here)[0].predict(asked, Goal.FORMULAS)

        yield answer


def answering(monkeypatch, counted):
    """Stand in for the runs, where the test is of what is made of them."""
    monkeypatch.setattr(CountingProgram, "__init__", lambda *_: None)
    monkeypatch.setattr(CountingProgram, "run", lambda _, question, *__, **___: counted(question))


def test_a_run_that_fails_decides_nothing(checked, monkeypatch):
    answering(monkeypatch, lambda _: Counted(failure="it crashed"))
    found = checked("wavefront.c", 4096, "100 20 8")
    assert (found.confirmed, found.counts_basis) == (None, "derived")
    assert "`mpirun -n 4 program 16 16 8` failed: it crashed" in found.confirmation


def test_a_run_that_sends_something_else_refutes_it(checked):
    found = checked("shifty.c", 1, "3")
    assert found.confirmed is False
    assert "MPI_Barrier: 3 calls and 0 bytes predicted, but 4 and 0 counted" in found.confirmation
    assert (found.collectives.messages, found.counts_basis) == (4, "fitted")


def test_an_unknown_is_fitted_to_the_runs(checked):
    found = checked("settling.c", 1, "1000", ["4", "8", "20"])
    assert (found.confirmed, found.counts_basis) == (True, "partly fitted")
    assert [(each.line, each.fit) for each in found.unknowns] == [(16, "3*arg1")]
    assert found.collectives.messages == 3000
    assert found.intervals["collective_calls"] == (3000, 3000)


def test_what_cannot_be_followed_is_fitted_whole(checked, monkeypatch):
    def counted(question):
        size = int(question.arguments[0])
        return Counted({"MPI_Barrier": 3 * size}, {"MPI_Barrier": 0}, computing=1e-6 * size**2)

    answering(monkeypatch, counted)
    here = replace(PLATFORM, cpu=this_machine().cpu)
    found = checked("settling.c", 1, "100000 recursively", platform=here)
    assert (found.counts_basis, found.seconds_basis, found.confirmed) == ("fitted", "fitted", None)
    assert (found.collectives.messages, found.seconds) == (300_000, pytest.approx(1e4))
    assert found.formulas.terms[0].formula == "1e-06*arg1**2"


@pytest.mark.parametrize(("cpu", "factor"), [(this_machine().cpu, 3), ("another", 1)])
def test_runs_set_the_speed_only_on_the_calibrated_processor(
    checked, program, monkeypatch, cpu, factor
):
    def modelled(arguments):
        return program("pipeline.c").predict(1, arguments, PLATFORM).seconds

    answering(monkeypatch, lambda run: Counted(computing=3 * modelled(run.arguments[0])))
    found = checked(
        "pipeline.c", 1, "1000000000", ["10000000"], platform=replace(PLATFORM, cpu=cpu)
    )
    assert found.seconds == pytest.approx(factor * modelled("1000000000"))
    low, high = found.intervals["seconds"]
    assert low < found.seconds < high
    assert (high == pytest.approx(2 * found.seconds)) == (found.seconds_basis == "derived")
    assert (found.seconds_basis == "derived") == (factor == 1)
    assert found.times.time_limit >= high


def test_a_refuted_analysis_gives_no_figures(checked):
    found = checked("shifty.c", 1, "30", ["3"], platform=PLATFORM)
    assert (found.confirmed, found.has_counts, found.seconds) == (False, False, None)
    assert found.formulas.python == ""


def test_the_busiest_rank_sets_the_work_and_an_unseen_branch_the_interval(checked):
    found = checked("lopsided.c", 2, "2000", ["100", "400"])
    assert {each.line: each.value for each in found.unknowns} == {12: 10, 13: 0}
    assert found.counts_basis != "derived"
    assert found.intervals["collective_calls"] == pytest.approx((0, 4000), rel=0.021)


def test_an_unknown_that_is_set_is_still_watched(checked):
    found = checked("settling.c", 1, "1000", ["8"], iterations_settling_16=50)
    assert (found.confirmed, found.collectives.messages) == (True, 50)


def test_calls_that_no_counter_sees_are_not_fitted_as_none(checked, monkeypatch):
    answering(monkeypatch, lambda _: Counted({"MPI_Barrier": 1}, {"MPI_Barrier": 0}))
    assert not checked("lopsided.c", 1, "9 put").has_counts


def test_calls_are_compared_where_bytes_rest_on_an_unknown(program):
    prediction = program("faulty.c").predict(3, "6")
    assert differences(prediction, Counted({"MPI_Bcast": 3}, {"MPI_Bcast": 12})) == []
    assert differences(prediction, Counted({"MPI_Bcast": 4}, {"MPI_Bcast": 12})) == [
        "MPI_Bcast: 3 calls predicted, but 4 counted"
    ]


def test_a_small_run_overwrites_no_results_and_starts_no_command(checked, tmp_path):
    results = tmp_path / "results"
    results.write_text("a week's work")
    found = checked("shifty.c", 1, f"3 {results}", flags="-DWRITES")
    assert (found.confirmed, results.read_text()) == (True, "a week's work")


def test_without_protection_a_program_that_writes_is_not_run(checked, monkeypatch):
    monkeypatch.setattr(Attempt, "can_protect", lambda *_: False)
    found = checked("shifty.c", 1, "3 out", flags="-DWRITES")
    assert (found.confirmed, found.runs) == (None, [])
    assert "only --confirm runs it" in found.confirmation


def test_a_loop_that_is_warmed_up_runs_to_its_limit(checked):
    found = checked("warmed.c", 1, "1000", ["8", "20"])
    assert (found.confirmed, found.collectives.messages) == (True, 1001)
    assert found.intervals["collective_calls"] == pytest.approx((21, 1001), rel=0.021)


@needs_flang
def test_fortran_is_counted_exactly(checked):
    found = checked("plate.f90", 4, "-v 30 7")
    assert (found.confirmed, found.unknowns, found.gaps) == (True, [], [])
    assert predicted(found)["MPI_Sendrecv"] == (4 * 7, 4 * 7 * 17 * 8)
    assert "steps*send(" in found.formulas.formula


@needs_flang
def test_fortran_directives_make_threads_an_unknown(checked):
    def ask(**threads):
        return checked("threaded.f90", 1, "1000000", ["9"], "-fopenmp", PLATFORM, **threads)

    assert ([(e.name, e.line) for e in ask().unset], ask().seconds) == ([("threads", 17)], None)
    shared = ask(threads=4).seconds / ask(threads=1).seconds
    assert shared == pytest.approx((1 / 4 + 1) / 2, rel=0.01)


@needs_flang
def test_fortran_keeps_its_lines_when_another_file_changes(shared_home, tmp_path):
    files = [shutil.copy(PROGRAMS / "threaded.f90", tmp_path), tmp_path / "other.f90"]
    sources, asked = Sources([*map(Path, files)], "", "", ""), Question(1, ("50",))
    for name in ("before", "after"):
        files[1].write_text(f"subroutine {name}\nend\n")
        with model_here(sources, asked, None, None, 60, shared_home) as (model, _):
            loops = [(Path(each.file).name, each.line) for each in model.predict(asked).loops]
        assert loops == [("threaded.f90", 17), ("threaded.f90", 21)]


@pytest.mark.parametrize(("each", "calls", "basis"), [(0, 1, "derived"), (1, 4, "fitted")])
def test_counts_follow_the_threads(checked, each, calls, basis):
    flags = f"-fopenmp -DEACH={each}"
    found = checked("talkative.c", 1, "", flags=flags, threads=3)
    assert (found.collectives, found.counts_basis) == (Traffic(calls, 12), basis)
    assert not checked("talkative.c", 1, "", flags=flags).has_counts


@needs_flang
def test_fortran_keeps_the_lines_that_only_openmp_compiles(checked):
    found = checked("hybrid.f", 1, "", flags="-fopenmp -fbacktrace -funroll-loops", threads=3)
    assert (found.confirmed, found.collectives) == (True, Traffic(4, 4 * 12))
    assert [(Path(each.file).name, each.line) for each in found.sites] == [("hybrid.f", 16)]


def test_the_source_is_read_with_the_compilers_definitions(shared_home):
    sources = Sources([PROGRAMS / "talkative.c"], "", "", "gcc -O3 -fopenmp -D EACH=0")
    asked = Question(1).with_threads(5)
    with model_here(sources, asked, None, None, 60, shared_home) as (model, _):
        assert model.predict(asked).collectives == Traffic(1, 20)
