"""No file gets a traceback, and none past a limit gets far."""

import random

import pytest

from tests.support.readers import READERS, fuzz

CAPS = ["prlimit", f"--data={2**30}", "--cpu=30"]
LAUGHS = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(name, tmp_path, shared_home):
    refused = fuzz(READERS[name], 200, random.Random(0), tmp_path, shared_home)
    assert (refused > 0) == (name != "program output")


@pytest.mark.parametrize(
    ("command", "name", "text", "size", "said"),
    [
        ("check", "deep.yaml", "a: " + "[" * 10**6, 0, "nesting"),
        ("check", "aliases.yaml", LAUGHS, 0, "1,000,000"),
        ("check", "large.yaml", "kind: command", 2**36, "8 MiB"),
        ("divergence", "large.ptx", ".version 8.7", 2**36, "256 MiB"),
        (
            "matrix",
            "m.mtx",
            f"%%MatrixMarket matrix array real general\n{10**6} {10**6}\n",
            0,
            "entries",
        ),
    ],
    ids=lambda value: value if str(value).count(".") == 1 and len(value) < 20 else "",
)
def test_a_file_past_a_limit_is_refused_within_caps(alone, command, name, text, size, said):
    with (alone.folder / name).open("w") as file:
        file.write(text)
        file.truncate(size or None)
    alone.environment["OPENBLAS_NUM_THREADS"] = "1"
    assert said in alone(command, name, status=2, prefix=CAPS).stderr
