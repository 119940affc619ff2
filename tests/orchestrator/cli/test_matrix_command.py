from tests.support.command import REPOSITORY

HERMITIAN = """
    %%MatrixMarket matrix coordinate complex hermitian
    3 3 2
    1 1 1.5D+03 0
    3 1 0.25 7
"""


def test_a_matrix_is_described_in_json_or_refused_with_its_line(alone):
    alone.write({"good.mtx": HERMITIAN, "cut.mtx": HERMITIAN.replace("3 3 2", "3 3 5")})
    assert alone.json("matrix", "good.mtx") == {
        "rows": 3,
        "columns": 3,
        "nonzeros": 3,
        "sum": 1500.5,
    }
    refused = alone("matrix", "cut.mtx", "--json", status=2)
    assert refused.stdout == ""
    assert refused.stderr.startswith("cut.mtx:4: the file ends after 2 of its 5 entries")


def test_a_fault_of_the_home_folder_is_not_blamed_on_the_matrix(alone):
    alone.write({"good.mtx": HERMITIAN, "taken": ""})
    alone.environment["SWEEPYARD_HOME"] = str(alone.folder / "taken")
    refused = alone("matrix", "good.mtx", status=3)
    assert "taken" in refused.stderr
    assert "damaged" not in refused.stderr


def test_fields_left_over_on_a_sections_last_line_are_not_read(sweepyard):
    described = sweepyard.json("matrix", REPOSITORY / "tests/cases/trials/leftover.rra")
    assert [described[key] for key in ("rows", "columns", "nonzeros", "sum")] == [3, 2, 3, 7]
