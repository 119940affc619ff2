import math

import pytest

from workers.numbers import read_number


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1.5D+03", 1500),
        ("+1.5", 1.5),
        (".5e1", 5),
        ("1d0", 1),
        ("0.1234-101", 0.1234e-101),
        ("0x1.8p+1", 3),
        ("-Infinity", -math.inf),
        ("1,5", None),
        ("add", None),
        ("", None),
    ],
)
def test_reads_numbers_as_programs_print_them(text, number):
    assert read_number(text) == number
