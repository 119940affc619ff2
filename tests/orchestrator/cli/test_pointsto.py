import importlib.util
import json
import shutil

import pytest

from tests.support.command import REPOSITORY


@pytest.fixture
def example(sweepyard):
    shutil.copytree(REPOSITORY / "examples/pointsto", sweepyard.folder, dirs_exist_ok=True)
    return sweepyard


def test_the_example_is_answered(example):
    asked = ["--variable", "devices.open", "--alias", "count:total", "timers", "--check"]
    outputs = ["--call-graph", "calls.json", "--constraints", "a.constraints"]
    report = example.json("pointsto", "events.c", *asked, *outputs)
    assert [
        (c["file"], c["line"], c["caller"], c["targets"]) for c in report["indirect_calls"]
    ] == [
        ("events.c", 53, "main", ["open_disk", "open_network"]),
        ("events.c", 58, "main", ["by_due"]),
        ("events.c", 59, "main", ["announce", "count"]),
        ("events.c", 60, "main", ["close_disk", "close_network"]),
    ]
    assert report["unmodelled"] == report["violations"] == []
    assert [each["line"] for each in report["points_to"]["devices.open"]] == [26, 28]
    assert report["aliases"] == [{"variables": ["count:total", "timers"], "may_alias": False}]
    graph = json.loads((example.folder / "calls.json").read_text())
    assert {"caller": "main", "callee": "count", "indirect": True} in graph["calls"]

    for file in ("a.constraints", "campaign.yaml"):
        assert "events.c:59: main may call announce, count\n" in example("pointsto", file).stdout


def test_bad_input_is_refused_and_overwrites_nothing(example):
    before = (example.folder / "events.c").read_text()
    example("pointsto", "events.c", "--constraints", "events.c", status=2)
    assert (example.folder / "events.c").read_text() == before
    assert "cannot read absent.c" in example("pointsto", "absent.c", status=2).stderr
    assert "--flags=-I." in example("pointsto", "events.c", "-I.", status=2).stderr


def test_a_build_folder_with_several_mains_is_refused_with_their_names(sweepyard):
    sources = {"a.c": "int main() {}", "b.c": "int shared;", "c.c": "int main() {}"}
    for name, text in sources.items():
        (sweepyard.folder / name).write_text(text)
    folder = str(sweepyard.folder)
    commands = [{"directory": folder, "file": n, "command": f"cc -c {n}"} for n in sources]
    (sweepyard.folder / "compile_commands.json").write_text(json.dumps(commands))
    assert "2 files define `main`: a.c, c.c;" in sweepyard("pointsto", ".", status=2).stderr


@pytest.mark.skipif(bool(importlib.util.find_spec("cupy")), reason="there may be a GPU")
def test_a_missing_gpu_is_an_error(example):
    done = example("pointsto", "events.c", "--backend", "gpu", status=2)
    assert (done.stdout, "there is no GPU" in done.stderr) == ("", True)


def test_a_campaign_stores_each_solvers_counters(example):
    assert example.json("run", "campaign.yaml")["outcomes"] == {"ok": 4}
    results = example.results()
    assert [each["parameters"]["solver"] for each in results] == ["cpu", "naive"] * 2
    assert [each["metrics"]["call_targets"] for each in results] == [7, 7, 11, 11]
    assert all(each["metrics"]["rounds"] >= 2 for each in results)


def test_questions_about_calls_are_answered_in_words_and_sarif(example):
    example("pointsto", "events.c", "--call-graph", "before.json")
    source = example.folder / "events.c"
    changed = source.read_text().replace("1, count, &ticks", "1, announce, 0")
    source.write_text("\n" + changed.replace("static void count", "void count"))
    asked = ["--dead", "--since", "before.json", "--why", "events.c:60", "count"]
    asked += ["--path", "main", "puts", "--callers", "by_due", "--sarif", "calls.sarif"]
    printed = example("pointsto", "events.c", *asked).stdout
    for line in (
        "events.c:60 cannot call count through a pointer: its address does not get there",
        "main may call by_due",
        "main may lead to puts",
        "events.c:38: count is never called",
        "calls since the earlier graph: 0 new, 1 gone\n  gone: main may call count",
    ):
        assert line + "\n" in printed
    (run,) = json.loads((example.folder / "calls.sarif").read_text())["runs"]
    assert [each["ruleId"] for each in run["results"]] == ["indirect-call"] * 4 + ["dead-function"]
    refused = example("pointsto", "events.c", "--since", "calls.sarif", status=2)
    assert "calls.sarif: this is not a call graph" in refused.stderr
