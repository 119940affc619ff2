"""A file as people save and type it means what a clean one does."""

import dataclasses

import pytest

CLEAN = """\
kind: command
parameters:
  n: {from: 1, to: 1000, step: 333}
command: echo ${n}
timeout: 5400
"""


def meaning(prepared):
    plan = prepared.plan
    return list(plan.matrix.combinations()), plan.command, plan.timeout


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "---\n# a comment\n\n" + CLEAN.replace("\n", "  \n\n") + "...\n",
        CLEAN.rstrip(),
        CLEAN.replace("kind: command", "Kind: COMMAND").replace("from", "From"),
        *(CLEAN.replace("1000", number) for number in ("1e3", "1_000", "1000.0", "1D+03", "+1000")),
        *(CLEAN.replace("5400", time) for time in ("1:30:00", "90m", "1h 30min", "1.5 Hours")),
        CLEAN + "inputs:\n",
    ],
)
def test_another_spelling_gives_the_same_plan(prepare, text):
    assert meaning(prepare(text)) == meaning(prepare(CLEAN))
    assert meaning(prepare(text))[0] == [{"n": n} for n in ("1", "334", "667", "1000")]


def test_values_stay_as_they_were_typed(prepare):
    values = ["12.10", "1:30:00", "on", "no", "007", "0x10", "null", "~"]
    prepared = prepare(f"kind: command\nparameters: {{v: [{', '.join(values)}]}}\ncommand: 'true'")
    assert [each["v"] for each in prepared.plan.matrix.combinations()] == values


def test_decimal_ranges_do_not_drift(prepare):
    prepared = prepare(CLEAN.replace("1, to: 1000, step: 333", "0.1, to: 0.3, step: 0.1"))
    assert [each["n"] for each in prepared.plan.matrix.combinations()] == ["0.1", "0.2", "0.3"]


def test_variants_are_expanded_once_each_and_counted(prepare):
    prepared = prepare("""
        kind: sweep
        program: {sources: main.c}
        tests: {one: '${exe}', two: '${exe} 2'}
        baseline: gcc -O0
        variants:
          - gcc   -O2
          - compilers: [gcc, clang]
            levels: [-O0, -O2]
            switches: ["", -mavx2 -mfma]
    """)
    assert [variant.name for variant in prepared.plan.variants] == [
        "gcc -O2",
        "gcc -O0 -mavx2 -mfma",
        "gcc -O2 -mavx2 -mfma",
        "clang -O0",
        "clang -O0 -mavx2 -mfma",
        "clang -O2",
        "clang -O2 -mavx2 -mfma",
    ]
    assert dataclasses.astuple(prepared.forecast)[:2] == (14, 8)
