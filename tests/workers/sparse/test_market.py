import bz2
import gzip
import io
import lzma
import math
import tarfile

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from tests.workers.sparse.workbench import dense

GENERAL = "%%MatrixMarket matrix coordinate real general\n"
SYMMETRIC = GENERAL.replace("general", "symmetric")
SMALL = GENERAL + "% a comment\n2 3 3\n1 1 1500\n2 3 -0.25\n1 2 0\n"
SMALL_DENSE = [[1500, 0, 0], [0, 0, -0.25]]


def column_of(words):
    return f"%%MatrixMarket matrix array real general\n{len(words)} 1\n" + "\n".join(words)


def long_file(count):
    return GENERAL + f"{count} 9 {count}\n" + "".join(f"{n + 1} 9 {n}.5\n" for n in range(count))


def archive_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
@pytest.mark.parametrize("field", ["real", "integer", "complex"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_every_kind_that_scipy_writes_is_read_back(read, form, field, symmetry):
    real, imaginary = np.random.RandomState(0).randint(-2, 3, (2, 5, 5))
    half = {"real": real / 7, "integer": real, "complex": real / 7 + 1j * imaginary}[field]
    matrix = {
        "general": half[:4],
        "symmetric": half + half.T,
        "skew-symmetric": half - half.T,
        "hermitian": half + half.conj().T,
    }[symmetry]
    written = io.BytesIO()
    scipy.io.mmwrite(written, form(matrix), field=field, symmetry=symmetry)
    assert np.array_equal(dense(read(written.getvalue())), matrix)


def test_a_pattern_is_ones_and_either_triangle_may_hold_an_entry(read):
    entries = read(SYMMETRIC.replace("real", "pattern") + "3 3 3\n1 1\n2 1\n2 3\n")
    assert dense(entries).tolist() == [[1, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_stored_zeros_and_repeated_entries_are_kept(read):
    assert read(GENERAL + "1 1 3\n1 1 2\n1 1 0\n1 1 3\n").value.tolist() == [2, 0, 3]


def test_numbers_as_c_and_fortran_spell_them(read):
    spellings = ["1.5D+03", "1.5d3", "+1500", "1500.", ".15E+004", "15Q2", "001500", "1.500+003"]
    assert read(column_of(spellings)).value.tolist() == [1500] * len(spellings)
    assert str(read(column_of(["NaN", "-Inf", "infinity", "-0"])).value) == "[ nan -inf  inf  -0.]"


def test_every_number_is_rounded_as_python_rounds_it(read):
    random = np.random.RandomState(0)
    sizes = random.standard_normal(40_000) * 10.0 ** random.randint(-30, 30, 40_000)
    words = [f"{size:.{14 + n % 7}e}" for n, size in enumerate(sizes)]
    words += [str(2**53 + 1), "9007199254740993.0001", "5e-324", "1.7976931348623157e308"]
    words += ["0." + "0" * 40 + "1", "1" * 30, "1e-999", "1e99999999999"]
    assert read(column_of(words)).value.tolist() == list(map(float, words))


@pytest.mark.parametrize(
    "saved",
    [
        SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "\r"),
        "\ufeff" + SMALL.upper().rstrip(),
        "\n\n" + SMALL.replace("\n", " \n\n  ").replace(" ", "\t"),
        SMALL.replace("2 3 -", "% between\n2.0 3e0 -").replace("1500", "1500 % after") + "% end",
        SMALL.replace("comment", "caf\xe9").encode("latin-1"),
        gzip.compress(SMALL.encode()),
        bz2.compress(SMALL.encode()),
        lzma.compress(SMALL.encode()),
        archive_of({"x/x_b.mtx": column_of(["1"]), "x/x.mtx": SMALL, "x/x_notes.txt": ""}),
        archive_of({"README.txt": "", "other.mtx": SMALL}),
        SMALL.replace("a comment", "mustard".rjust(len("ustard") + 255 - len(GENERAL))),
    ],
    ids=range(12),
)
def test_a_file_reads_the_same_however_it_was_saved(read, saved):
    assert dense(read(saved)).tolist() == SMALL_DENSE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "1: the file is empty"),
        ("row,column\n1,1\n", "1: this is not the start of a Matrix Market"),
        ("% no banner\n1 1 0\n", "2: no banner"),
        (GENERAL.replace("real", "float"), "1: `float` has no meaning here; use one of real,"),
        (GENERAL + "2 2\n", "2: `2 2` is not the sizes"),
        (GENERAL + "2 -2 1\n", "2: `-2` is not a count"),
        (SYMMETRIC + "2 3 0\n", "2: a symmetric matrix cannot be 2 by 3"),
        (GENERAL + "9 9 1e15\n", "2: a 9 by 9 matrix of 1,000,000,000,000,000 entries needs"),
        (GENERAL + "1e13 1 0\n", "2: a 10,000,000,000,000 by 1 matrix of 0 entries needs"),
        (GENERAL.replace("coordinate", "array") + "1e200 1e200\n", "2: a 99,999,999,999,"),
        (SMALL.replace("2 3 3", "2 3 4"), "6: the file ends after 3 of its 4 entries"),
        (SMALL.replace("2 3 3", "2 3 2"), "6: this is past the 2 entries that line 3 promises"),
        (SMALL[:-3], "6: this line of entries should have 3 numbers, and has 2; if it was cut"),
        (SMALL.replace("1500", "1500 7"), "4: this line of entries should have 3 numbers"),
        (SMALL.replace("2 3 -", "3 3 -"), "5: row 3 is not one of 1 to 2"),
        (SMALL.replace("2 3 -", "2 0 -"), "5: column 0 is not one of 1 to 3; indices start at 1"),
        (SMALL.replace("2 3 -", "1.5 3 -"), "5: row 1.5 is not"),
        (SMALL.replace("2 3 -", "4294967297 3 -"), "5: row 4294967297 is not"),
        (SMALL.replace("0.25", "0,25"), "5: `-0,25` is not a number; use a point"),
        *((SMALL.replace("1500", bad), f"4: `{bad}` is not a") for bad in ["1e", "1-2", "1.2.3"]),
        (SMALL.replace("1500", "15\x0000"), "4: `15?00` is not a number"),
        (SYMMETRIC + "2 2 2\n2 1 5\n1 2 5\n", "4: entry (1, 2) of a symmetric matrix is also"),
        (GENERAL.replace("general", "skew-symmetric") + "1 1 1\n1 1 5\n", "3: entry (1, 1) of"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_file_is_refused_with_its_line(refusal, content, message):
    assert refusal(content).startswith(f"m.mtx:{message}")


def test_lines_are_counted_across_blocks(read, refusal):
    text = long_file(60_000)
    assert read(text).real_sum() == math.fsum(n + 0.5 for n in range(60_000))
    assert refusal(text.replace("\n59000 9", "\n59000 10")).startswith("m.mtx:59002: column 10")
    assert refusal(GENERAL + "1 " * 2**20).startswith("m.mtx:2: this line is over 1 MiB")


def test_damaged_packing_is_refused(refusal):
    packed = gzip.compress(long_file(5000).encode())
    place, _, problem = refusal(packed[: len(packed) // 2]).partition(": ")
    assert 2000 < int(place.removeprefix("m.mtx:")) < 3000
    assert problem.startswith("the file is cut short or damaged")
    assert "CRC check failed" in refusal(packed[:-8] + bytes(8))
    archive = archive_of({"x/x.mtx": long_file(5000)})
    assert refusal(archive[:9000], "x.tar.gz").startswith("x.tar.gz(x/x.mtx):")
    assert "CRC check failed" in refusal(archive[:-8] + bytes(8))


def test_an_archive_of_several_matrices_is_refused(refusal):
    assert "none is named after it" in refusal(archive_of({"a.mtx": SMALL, "b.mtx": SMALL}))
    both = archive_of({"a/a.mtx": SMALL, "b/b.mtx": SMALL})
    assert refusal(both, "b.tar.gz").startswith("b.tar.gz: both `a/a.mtx` and `b/b.mtx` could be")


def test_utf_16_is_named_as_the_cause(refusal):
    assert "UTF-8" in refusal("%%MatrixMarket matrix array real general\n1 1\n1\n".encode("utf-16"))
