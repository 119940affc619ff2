"""Counts from the source, against those of the PMPI counters."""

from dataclasses import replace

import pytest

from tests.workers.prediction.bench import model_of, modelled, predicted
from tests.workers.prediction.made_up import PLATFORM
from workers.errors import InputError

ARGUMENTS = {
    "heat.c": "101 23",
    "wavefront.c": "100 53 8",
    "butterfly.c": "1001 3",
    "elimination.c": "45",
    "farm.c": "103 7",
    "uneven.c": "-n 103 --rounds=3",
    "summa.c": "67 8",
    "ring.c": "53 0.8",
    "faces.c": "5 7",
    "levels.cpp": "--cells=40 --cycles 4",
    "teams.c": "9",
    "swap.c": "50 3",
    "gradient.c": "1000 5",
    "traps.c": "37",
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_counts_are_exact_with_no_unknown(program, name):
    subject, arguments = program(name), ARGUMENTS[name]
    ranks = 12 if name in ("heat.c", "summa.c", "faces.c") else 7
    prediction, counted = (
        subject.predict(ranks, arguments, formulas=True),
        subject.run(ranks, arguments),
    )
    assert (prediction.unknowns, prediction.gaps) == ([], [])
    assert predicted(prediction) == counted
    assert modelled(model_of(prediction)()) == counted


@pytest.mark.parametrize(
    ("name", "ranks", "arguments", "values"),
    [
        ("heat.c", 15, "64 31", {"n": 64, "steps": 31}),
        ("wavefront.c", 5, "77 20 3", {"columns": 77, "rows": 20, "block": 3}),
        ("elimination.c", 11, "30", {"n": 30}),
    ],
)
def test_the_function_holds_at_other_points(program, name, ranks, arguments, values):
    model = model_of(program(name).predict(6, ARGUMENTS[name], formulas=True))
    assert modelled(model(ranks, **values)) == program(name).run(ranks, arguments)


def test_the_function_refuses_where_the_program_takes_other_branches(program):
    model = model_of(program("swap.c").predict(4, "50 3", formulas=True))
    with pytest.raises(ValueError, match="other branches"):
        model(64)


def test_a_grid_is_that_of_the_platforms_library(program):
    simulated = replace(PLATFORM, library="SMPI Version 3.32")
    prediction = program("heat.c").predict(9, "20 1", simulated)
    assert predicted(prediction) == program("heat.c").run(9, "20 1")
    assert "9 x 1, as SimGrid has it; Open MPI makes it 3 x 3" in prediction.notes[0].what


def test_a_count_costs_no_more_for_being_large(program):
    traffic = program("wavefront.c").predict(65521, "1000000000 2000000000 1000").point_to_point
    assert (traffic.messages, traffic.bytes) == (65520 * 2_000_000, 65520 * 16_000_000_000)


@pytest.mark.parametrize(
    ("name", "arguments", "line", "formula"),
    [
        ("heat.c", "1000 100", 60, "c_60*n**2*steps/p"),
        ("elimination.c", "2000", 29, "c_29*n**3/(3*p)"),
        ("summa.c", "2000 64", 13, "c_13*n**3/p"),
        ("wavefront.c", "9000 1000 8", 31, "c_31*columns*(block*p - block + rows)/p"),
    ],
)
def test_leading_terms_read_as_in_a_textbook(program, name, arguments, line, formula):
    terms = program(name).predict(12, arguments, formulas=True).formulas.terms
    assert (line, formula) in [(each.line, each.formula) for each in terms]


def test_structs_that_change_places_keep_their_sizes_in_a_long_loop(program):
    found = program("fields.cpp").predict(3, "10 100001")
    assert predicted(found) == {"MPI_Bcast": (3 * 100_001, 3 * 80 * (50_001 + 2 * 50_000))}


def test_a_program_that_only_prints_its_usage_is_not_predicted(program):
    with pytest.raises(InputError, match="after printing 'Usage: fields N STEPS'"):
        program("fields.cpp").predict(3, "")
