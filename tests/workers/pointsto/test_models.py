import pytest

from workers.errors import InputError
from workers.pointsto.front.models import Models, models_in, read_models

GOOD = '"entries = a2" = "put"\n"result = entries" = "get"\n'


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('"import os" = "f"', "is not a model"),
        ('"a0.x = 1" = "f"', "is not a model"),
        ('"copy(a0)" = "f"', "is not a model"),
        ('"a0 = a1" = "f"', "is not a model"),
        ('"result = new" = "f"', "is not a model"),
        ('f = "result = a0"', "is not a model"),
        ("f = 3", "has no functions"),
        ('"result = entires" = "f"', "no model sets `entires`; did you mean `entries`"),
        ('"entries = A1" = "f"', "no model sets `A1`; did you mean `a1`"),
        ('"Result = a0" = "f"', "no model uses `Result`; did you mean `result`"),
        ("a." * 300 + "a = 1", "over 200 dots"),
        (f'"result = a0{"[0]" * 200}" = "f"', "over 500 characters"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_line(line, complaint):
    with pytest.raises(InputError, match=f"^m:3: .*{complaint}"):
        read_models(GOOD + line, "m")


def test_a_function_listed_twice_has_both_models_and_replaces_the_built_in_one():
    models = Models('"result = a0" = "malloc"\n"a1()" = "other, malloc"')
    assert len(models.of("malloc")) == 2


def test_a_file_past_the_limit_is_refused(tmp_path):
    (file := tmp_path / "m.toml").write_text("#" * 2**20 + "\n")
    with pytest.raises(InputError, match="over 1 MiB"):
        models_in(file)
