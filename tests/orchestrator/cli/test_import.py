"""History from other tools, and from another store."""

import json

import pytest

from workers.errors import InputError
from workers.history.benchmark_files import read_records


def google(*records, date="2025-03-01T02:00:00+01:00"):
    return json.dumps({"context": {"date": date}, "benchmarks": records}, indent=1)


def timed(name, time, **more):
    return {"name": name, "real_time": time, "cpu_time": time, "time_unit": "ms", **more}


def test_a_csv_history_gives_its_event_and_importing_twice_changes_nothing(serviceless):
    rows = [f"c{n},2025-01-{n:02},solve,{(2 if n > 15 else 1) + n % 3 / 500}" for n in range(1, 21)]
    head = "commit,date,benchmark,seconds"
    serviceless.write(
        {"a.csv": "\n".join([head, *rows[:10]]), "b.csv": "\n".join([head, *rows[10:]])}
    )
    for file, new in (("b.csv", 10), ("a.csv", 10), ("b.csv", 0)):
        assert serviceless.json("import", file, "--name", "old")["runs"] == new
    (event,) = serviceless.json("events", "old")
    assert (event["verdict"], event["evidence"]) == ("regression", "history")
    assert serviceless.json("show", event["first_bad"])["commit"] == "c16"
    assert serviceless.json("show", "old")["commit"] == "c20"
    assert serviceless.json("verify")["ok"]


def test_a_command_carries_on_the_series_that_were_imported(serviceless):
    repeats = [timed("BM_a/8", each, run_name="BM_a/8", flops=5) for each in (2, 4)]
    mean = timed("BM_a/8_mean", 3, run_name="BM_a/8", run_type="aggregate", aggregate_name="mean")
    failed = timed("BM_b", 0, error_occurred=True, error_message="no input")
    serviceless.write({"old.json": google(*repeats, mean, failed)})
    serviceless.run("""
        kind: command
        command: cp old.json out.json
        results: out.json
        metrics: {flops: {better: higher}}
    """)
    ran = serviceless.results()
    assert ran[0]["samples"]["seconds"] == [0.002, 0.004]
    assert [each["outcome"] for each in ran] == ["ok", "failed"]
    serviceless("import", "old.json", "--name", "campaign", "--node-type", ran[0]["node_type"])
    newer, older = (each["run"] for each in serviceless.json("runs"))
    assert [e["metrics"] for e in serviceless.results(older)] == [e["metrics"] for e in ran]
    assert "gone" not in serviceless.json("compare", older, newer)["verdicts"]


def test_hyperfine_needs_a_date_and_a_bad_file_stores_nothing(serviceless):
    result = {"command": "sleep 1", "mean": 1.5, "times": [1, 2], "user": 0.1, "system": 0.2}
    serviceless.write(
        {
            "h.json": json.dumps({"results": [result]}),
            "bad.csv": "name,date,s\na,2025-01-01,1\nb,2025-01-01,x",
        }
    )
    assert "--date" in serviceless("import", "h.json", "--name", "h", status=2).stderr
    options = ("--name", "h", "--date", "2025-01-01")
    assert "bad.csv:3" in serviceless("import", "h.json", "bad.csv", *options, status=2).stderr
    assert serviceless.json("runs") == []
    serviceless("import", "h.json", *options)
    assert serviceless.results()[0]["samples"] == {"seconds": [1, 2]}


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (google(timed("a", 1), timed("b", "slow")), "f:12"),
        (google(timed("a", 1))[:-9], "f:10"),
        ("name;date;seconds\na;2025-01-01;1,5", "f:2"),
        ("name,date,seconds\n\na,01/02/2025,1", "f:3"),
        ("name,seconds\na,1,234", "f:2"),
        ("[" * 100_000, "f"),
    ],
    ids=range(6),
)
def test_a_bad_record_is_named_by_its_line(text, place):
    with pytest.raises(InputError) as raised:
        read_records(text.encode(), "f")
    assert raised.value.place == place


def test_a_spreadsheets_csv_reads_like_a_clean_one():
    saved = '\ufeff"Benchmark";"Seconds";\r\n"a, é" ; 1.5;\r\n;;\r\n'.replace('" ;', '";')
    clean = 'benchmark,seconds\n"a, é",1.5\n'
    assert read_records(saved.encode(), "f") == read_records(clean.encode(), "f")


def test_remarks_and_missing_values_are_passed_over():
    (record,) = read_records(b"name,Items per second,remarks,bytes\na,5,checked,n/a", "f")
    assert record.samples == {"items_per_second": [5]}


def test_a_personal_store_is_merged_into_the_teams(alone, postgres, tmp_path):
    alone.environment["SWEEPYARD_LOCAL"] = "1"
    for text in "ab":
        alone.write({"data": text})
        alone.run("kind: command\ncommand: cp data out\nfiles: out")
    (event,) = alone.json("events", "campaign")
    alone("acknowledge", event["event"], "--reason", "meant")
    mine = alone.results()
    alone.environment["SWEEPYARD_HOME"] = str(tmp_path / "team")
    alone.environment["SWEEPYARD_DATABASE_URL"] = postgres.new_database()
    alone.run("kind: command\nname: theirs\ncommand: 'true'")
    assert [alone.json("import", alone.home)["runs"] for _ in range(2)] == [2, 0]
    assert alone.results("campaign") == mine
    assert alone.json("events", "--all")[0]["notes"][0]["text"] == "meant"
    assert alone.json("verify")["ok"]
    alone("replay", "campaign")


def test_the_files_of_one_commit_make_one_run_however_they_come(serviceless):
    serviceless.write({f"{name}.json": google(timed(name, 1, flops=2)) for name in "ab"})
    options = ("--name", "h", "--commit", "c1")
    calls = (["a.json"], ["b.json"], ["a.json", "b.json"], ["a.json", "--higher", "flops"])
    assert [serviceless.json("import", *each, *options)["runs"] for each in calls] == [1, 1, 0, 1]
    assert len(serviceless.json("runs")) == 1
    assert [each["parameters"]["benchmark"] for each in serviceless.results()] == ["a", "b"]
