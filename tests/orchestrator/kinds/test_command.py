import os
from pathlib import Path

import pytest


def test_products_zips_exclusions_repeats_and_metrics(sweepyard):
    run = sweepyard.run(r"""
        kind: command
        parameters:
          n: {from: 1, to: 2}
          method: [cg, gmres]
          order: [10, 20]
        zip: [method, order]
        exclude: [{n: 2, method: gmres}]
        repeats: 2
        command: echo residual = ${n}.5D-${order}
        metrics:
          residual: 'residual = (\S+)'
          absent: 'absent = (\S+)'
    """)
    assert (run["status"], run["outcomes"]) == ("complete", {"ok": 3})
    rows = sweepyard.results()
    assert [(row["parameters"], row["metrics"]["residual"]) for row in rows] == [
        ({"n": 1, "method": "cg", "order": 10}, 1.5e-10),
        ({"n": 1, "method": "gmres", "order": 20}, 1.5e-20),
        ({"n": 2, "method": "cg", "order": 10}, 2.5e-10),
    ]
    assert len(rows[0]["samples"]["seconds"]) == 2
    assert "no number for `absent`" in rows[0]["findings"][0]["message"]


def test_each_way_to_end_is_an_outcome(sweepyard):
    sweepyard.write({"end": '#!/bin/sh\neval "$1"\n'})
    campaign = """
        kind: command
        parameters:
          how: [exit 0, echo bad mesh >&2; exit 3, kill -SEGV $$, sleep 600]
        command: ./end ${how}
        timeout: 3s
    """
    run = sweepyard.run(campaign, "--fail-on", "crashed", status=1)
    rows = sweepyard.results()
    assert [row["outcome"] for row in rows] == ["ok", "failed", "crashed", "timed_out"]
    assert rows[1]["findings"][0]["message"] == "exit status 3: bad mesh"
    assert sweepyard.json("resume", run["run"], "--fail-on", "abandoned") == run


@pytest.mark.parametrize("command", ["./keep ${v}", "./keep ${v} | cat", 'true && ./keep "${v}"'])
def test_a_value_is_always_one_argument(sweepyard, command):
    sweepyard.write({"keep": '#!/bin/sh\nprintf "%s:%s" $# "$1" > kept\n'})
    sweepyard.run(f"""
        kind: command
        parameters:
          v: ['a  b', '$(echo x); *', "it's", '']
        files: [kept]
        command: {command}
    """)
    for row in sweepyard.results():
        digest = row["artifacts"]["kept"]
        kept = Path(sweepyard.home, "artifacts", digest[:2], digest[2:]).read_text()
        assert kept == f"1:{row['parameters']['v']}"


def test_a_trial_has_its_own_folder_cores_and_environment(sweepyard):
    sweepyard.environment |= {"STRAY": "1", "MY_TOKEN": "s3cr3t-value"}
    sweepyard.write({"data/in.txt": "1\n2\n3\n", "unrelated": ""})
    sweepyard.run(f"""
        kind: command
        parameters:
          cores: [1, {min(2, len(os.sched_getaffinity(0)))}]
        cores: ${{cores}}
        inputs: [data]
        environment: {{GIVEN: 7}}
        secrets: [MY_TOKEN]
        command: |
          set -e
          test -z "$STRAY" -a ${{cores}} = "$OMP_NUM_THREADS"
          test "$(ls)" = data -a "$(wc -l < data/in.txt)" = 3
          echo 4 >> data/in.txt
          echo "given $GIVEN $MY_TOKEN"
    """)
    assert [row["outcome"] for row in sweepyard.results()] == ["ok", "ok"]
    assert (sweepyard.folder / "data/in.txt").read_text() == "1\n2\n3\n"
    assert "given 7 [MY_TOKEN]" in sweepyard("show", "--result", 1).stdout
    stored = [path for path in sweepyard.home.rglob("*") if path.is_file()]
    assert not [path for path in stored if b"s3cr3t-value" in path.read_bytes()]


def test_many_short_trials_reach_postgres_once_each(sweepyard, postgres):
    sweepyard.environment["SWEEPYARD_DATABASE_URL"] = postgres.new_database()
    sweepyard.run(r"""
        kind: command
        parameters:
          n: {from: 1, to: 3000}
        command: echo ${n}
        metrics: {echoed: '(\d+)'}
    """)
    assert [row["metrics"]["echoed"] for row in sweepyard.results()] == list(range(1, 3001))
    assert sweepyard.json("verify")["ok"]
    assert not (sweepyard.home / "sweepyard.sqlite").exists()


def test_the_environment_takes_parameters(sweepyard):
    sweepyard.run(r"""
        kind: command
        parameters: {threads: [3, 5]}
        environment: {OMP_NUM_THREADS: '${threads}'}
        command: printenv OMP_NUM_THREADS
        metrics: {seen: '(\d+)'}
    """)
    assert [row["metrics"]["seen"] for row in sweepyard.results()] == [3, 5]
