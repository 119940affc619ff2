import io
import subprocess

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from tests.workers.sparse.workbench import dense

FORTRAN_READER = """
    character(200) :: form, line
    double precision :: x(3)
    do
        read (*, '(a/a)', end=9) form, line
        read (line, form) x
        print '(3es30.17e3)', x
    end do
9   end
"""
FIELDS = [
    ("(3E10.3)", "-0.150E+04-0.250E-01-0.100E+01"),
    ("(1P3D10.3)", " 1.500D+03 2.500D-02 1.000D+00"),
    ("(1P,3E10.3)", "      15.0   1.5E+00      1500"),
    ("(3F6.2)", "150000  -125   1.5"),
    ("(3E9.2)", " 0.15E 04-0.25E-01 0.10+101"),
    ("(3(1X,ES9.2))", "  1.50E+03 -2.50E-02  1.00E+00"),
    ("( 3g8.2 )", "  1.5+03    1.25    15e2"),
    ("(3I2)", "10-211"),
]


def card_file(kind, sizes, formats, *body, cards="9 1 1 1"):
    return "\n".join(["A title", cards, f"{kind} {sizes}", formats, *body, ""])


SMALL = card_file(
    "RUA", "3 2 3 0", "(3I1) (3I1) (2E9.2)", "134", "132", "-1.00E+00-2.00E+00", " 3.00E+00"
)
SMALL_DENSE = [[-1, 0], [0, 3], [-2, 0]]


def test_fields_mean_what_they_mean_to_fortran(read, tmp_path):
    (tmp_path / "reader.f90").write_text(FORTRAN_READER)
    subprocess.run(["gfortran", "reader.f90"], cwd=tmp_path, check=True)
    lines = "".join(f"{form.replace('I2', 'F2.0')}\n{line}\n" for form, line in FIELDS)
    said = subprocess.check_output([tmp_path / "a.out"], input=lines, text=True).splitlines()
    for (form, line), theirs in zip(FIELDS, said, strict=True):
        entries = read(card_file("RUA", "3 1 3", f"(2I2) (3I2) {form}", " 1 4", " 1 2 3", line))
        assert entries.value.tolist() == list(map(float, theirs.split())), form


def test_what_scipy_writes_is_read_although_it_ignores_its_own_widths(read):
    matrix = np.random.RandomState(0).standard_normal((12, 12)).round() / 3
    written = io.StringIO()
    scipy.io.hb_write(written, sparse.csc_array(matrix))
    assert np.array_equal(dense(read(written.getvalue())), matrix)


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("RSA", ["1. 2."], [[1, 2], [2, 0]]),
        ("rza", ["0. 2."], [[0, -2], [2, 0]]),
        ("CHA", ["1. 0. 2.", "3."], [[1, 2 - 3j], [2 + 3j, 0]]),
        ("iua", ["1 2"], [[1, 0], [2, 0]]),
        ("PSA", [], [[1, 1], [1, 0]]),
    ],
)
def test_fields_and_symmetries(read, kind, values, expected):
    text = card_file(kind, "2 2 2 0", "(3I2) (3I2) (3F4.0)", " 1 3 3", " 1 2", *values)
    assert dense(read(text)).tolist() == expected


def test_elements_are_assembled(read):
    body = [" 1 3 5", " 1 2 3 2", "1. 2. 3. 10. 20. 30."]
    entries = read(card_file("RSE", "3 2 4 6", "(3I2) (4I2) (6F4.0)", *body))
    assert dense(entries).tolist() == [[1, 2, 0], [2, 33, 20], [0, 20, 10]]
    assert len(entries.value) == 7


@pytest.mark.parametrize(
    "saved",
    [
        SMALL,
        SMALL.lower().replace("\n", "  \r\n") + "\r\n",
        SMALL.replace("A title", "").rstrip(),
        SMALL.replace("A title", "1 2 3 4"),
        SMALL.replace("\n132\n", "\n" + "132".ljust(72) + "SMALL006\n"),
        SMALL.replace("1 1 1", "1 1 1 17").replace("2)\n", "2) (3F4.0)\nF 1 0\n")
        + "  1.  2.  3.\n",
    ],
    ids=range(6),
)
def test_a_file_reads_the_same_however_it_was_saved(read, saved):
    assert dense(read(saved)).tolist() == SMALL_DENSE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3 2 3 0", "3 2 1e14 0", "3: a 3 by 2 matrix of 100,000,000,000,000 entries needs"),
        ("RUA", "RSA", "3: a symmetric matrix cannot be 3 by 2"),
        ("(2E9.2)", "(2A9)", "4: cannot follow the formats in `(2A9)`"),
        ("3 2 3 0", "3 2 4 0", "5: the pointers cover 3 entries, and the header 4"),
        ("134", "135", "5: pointer 5 is not one of 1 to 4"),
        ("134", "234", "5: the first pointer is not 1"),
        ("134", "143", "5: pointer 3 is below the one before it"),
        ("132", "142", "6: row 4 is not one of 1 to 3"),
        ("132", "13", "6: this line of row indices should have 3 numbers, and has 2"),
        ("-2.00E", "-2.O0E", "7: `-2.O0E+00` is not a number"),
        (" 3.00E+00\n", "", "7: the file ends after 2 of its 3 values"),
        (" 3.00E+00\n", " 3.00E+0", "8: the file ends in the middle of its values"),
        (" 3.00E+00\n", " 3.00E+00\n 4.00E+00\n", "9: this is past all that the header promises"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(refusal, old, new, message):
    assert refusal(SMALL.replace(old, new), "m.rua").startswith(f"m.rua:{message}")
