"""A program that would fail or hang gets no time, and a library's calls back are not overlooked."""

import itertools

import pytest

from tests.workers.prediction.made_up import PLATFORM
from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.figures import Goal, SourceModel
from workers.prediction.symbolic import depth


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        ("", "16: .* an argument that is missing"),
        ("1", "17: .* rank 2 gives MPI_Send a rank that does not exist"),
        ("2", "18: .* rank 0 gives MPI_Bcast a negative count"),
        ("3", "19: .* divides by zero"),
    ],
)
def test_an_error_is_named_with_its_line(program, case, complaint):
    with pytest.raises(InputError, match=rf"faulty\.c:{complaint}"):
        program("faulty.c").predict(3, case)


@pytest.mark.parametrize(
    ("case", "line", "what"),
    [
        ("4", 21, "nothing answers this call, so the program may hang"),
        ("5", 23, "meet is called by atexit, and may send"),
    ],
)
def test_there_are_no_seconds_for(program, case, line, what):
    prediction = program("faulty.c").predict(3, case, PLATFORM)
    assert [(each.line, each.what) for each in prediction.gaps] == [(line, what)]
    assert prediction.seconds is None


def test_what_a_comparison_writes_is_unknown(program):
    assert [each.name for each in program("faulty.c").predict(3, "6").unset] == ["bytes_faulty_26"]


def test_a_check_that_would_send_as_it_fails_is_noted(program):
    prediction = program("faulty.c").predict(3, "7", PLATFORM)
    assert [each.line for each in prediction.notes] == [28]
    assert (prediction.gaps, prediction.times.communication) == ([], 0)


def test_an_analysis_that_would_never_end_is_stopped():
    with pytest.raises(InputError, match=r"stopped after 0\.01 s"):
        depth.with_deep_stack(spin, 0.01)


@pytest.mark.parametrize(
    ("stuck", "messages", "has_seconds"),
    [
        ("figures.analyse", None, False),
        ("figures.Simulation", 2, False),
        ("formula.writing.with_formulas", 2, True),
    ],
)
def test_at_its_time_limit_it_answers_with_what_it_has(
    program, bench, monkeypatch, stuck, messages, has_seconds
):
    monkeypatch.setattr(f"workers.prediction.{stuck}", spin)
    code, question = program("pipeline.c").code, Question(3, ("5",))
    prediction = SourceModel(code, PLATFORM, bench.home, 0.5).predict(question, Goal.FORMULAS)
    assert prediction.point_to_point.messages == messages
    assert (prediction.seconds is not None, prediction.formulas.formula) == (has_seconds, "")
    (remark,) = prediction.notes if has_seconds else prediction.gaps
    assert "stopped after 0.5 s" in remark.what


def spin(*_):
    return sum(each for each in itertools.count())
