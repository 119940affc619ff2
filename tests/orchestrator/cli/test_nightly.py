"""From a repository's commits to events, digests and the commits behind them."""

import http.server
import json
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from orchestrator.model.night import Night
from orchestrator.model.settings import Settings
from orchestrator.store import nights
from orchestrator.store.database import open_store
from tests.support.command import write_files
from tests.support.projects import campaign_of

# The program says what its run has cost, so that the machine's own noise plays no part.
CAMPAIGN = r"""
    name: heat
    kind: command
    repository: {url: origin, branch: trunk}
    schedule: {cron: '0 3 * * *', timezone: europe/berlin}
    parameters: {n: [1, 2]}
    inputs: [parts]
    command: ./solve ${n}
    metrics:
      energy: 'energy (\S+)'
      cost: {pattern: 'cost (\S+)', better: lower}
"""


class Origin:
    def __init__(self, folder):
        self.folder = folder / "origin"
        write_files(folder / "parts", {"factor": "2"})
        for each in (folder / "parts", self.folder):
            each.mkdir(exist_ok=True)
            self.git("init", "--initial-branch=trunk", folder=each)
        self.git("add", ".", folder=folder / "parts")
        self.git("commit", "-m", "parts", folder=folder / "parts")
        self.git("-c", "protocol.file.allow=always", "submodule", "add", "../parts")

    def git(self, *words, folder=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(
            ["git", *identity, *words], cwd=folder or self.folder, text=True
        ).strip()

    def commit(self, subject, energy=1, cost=100, builds=True):
        script = f"""
            #!/bin/bash
            # {subject}
            echo energy $(($(cat parts/factor) * ($1 == 2 ? {energy} : 1)))
            echo cost $(($1 == 1 ? {cost} : 100)).$((RANDOM % 10))
        """
        write_files(self.folder, {"solve": script})
        (self.folder / "solve").chmod(0o755 if builds else 0o644)
        self.git("add", ".")
        self.git("commit", "-m", subject)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def origin(sweepyard):
    sweepyard.write({"campaign.yaml": CAMPAIGN})
    made = Origin(sweepyard.folder)
    made.commit("first")
    return made


@pytest.fixture
def inbox(sweepyard):
    received = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sweepyard.environment["SWEEPYARD_NOTIFY"] = f"json://127.0.0.1:{server.server_port}/s3cret"
        sweepyard.environment["no_proxy"] = "127.0.0.1"
        yield received
        server.shutdown()


def test_a_slowdown_and_a_changed_result_are_each_traced_to_their_commit(sweepyard, origin):
    good = [sweepyard.json("run", "campaign.yaml")["run"] for _ in range(5)]
    origin.commit("harmless")
    slower = origin.commit("slower", cost=130)
    origin.commit("harmless too", cost=130)
    broken = origin.commit("broken", cost=130, builds=False)
    changed = origin.commit("changed", energy=3, cost=130)
    origin.commit("last", energy=3, cost=130)
    bad = [sweepyard.json("run", "campaign.yaml")["run"] for _ in range(3)]

    slowdown, change = sweepyard.json("events", "heat")
    assert (slowdown["verdict"], slowdown["parameters"], slowdown["metric"]) == (
        "regression",
        {"n": 1},
        "cost",
    )
    assert (change["verdict"], change["message"]) == ("changed", "energy is 6.0 in place of 2.0")
    for event in (slowdown, change):
        assert (event["last_good"], event["first_bad"]) == (good[-1], bad[0])
        assert [each["what"] for each in event["provenance"]] == ["commit", "file solve"]

    found = sweepyard.json("bisect-commits", slowdown["event"])
    assert (found["commit"], found["skipped"]) == (slower, [])
    found = sweepyard.json("bisect-commits", change["event"])
    assert (found["commit"], found["skipped"]) == (changed, [broken])
    assert sweepyard.json("bisect-commits", change["event"])["runs"] == 0

    sweepyard("acknowledge", slowdown["event"], "--reason", "a safer solver")
    (left,) = sweepyard.json("events")
    assert left["culprit"] == {"commit": changed, "subject": "changed", "skipped": [broken]}
    options = ("--fail-on", "changed", "--junit", "out.xml")
    assert (
        sweepyard.json("compare", good[0], bad[0], *options, status=1)["verdicts"]["changed"] == 1
    )
    assert len(ElementTree.parse(sweepyard.folder / "out.xml").findall(".//failure")) == 1


def test_a_night_runs_once_differs_from_what_was_accepted_and_tells_of_missed_ones(
    sweepyard, origin, inbox
):
    accepted = sweepyard.json("run", "campaign.yaml")["run"]
    sweepyard("accept", accepted, "--reason", "checked against theory")
    origin.commit("changed", energy=3)
    sweepyard("run", "campaign.yaml")
    with open_store(Settings(sweepyard.home)) as store:
        then = datetime.now(UTC) - timedelta(days=3)
        nights.claim(store, Night("heat", then, accepted, "", "", then, told=True))

    night = sweepyard.json("night", "campaign.yaml", "--fail-on", "changed", status=1)
    assert night["verdicts"] == {"changed": 1}
    (digest,) = inbox
    assert digest["title"] == "heat: 1 changed"
    assert digest["message"].count("nothing started it") == 2
    assert sweepyard.json("night", "campaign.yaml")["run"] == night["run"]
    changed, missed = sweepyard.json("events")
    assert (len(inbox), changed["verdict"]) == (1, "changed")
    assert (missed["verdict"], len(missed["also"])) == ("night_failed", 1)
    for reason in ("the node was down", "and so was cron"):
        sweepyard("acknowledge", missed["event"], "--reason", reason)
    notes = sweepyard.json("events", "--all")[1]["notes"]
    assert [each["text"] for each in notes] == ["the node was down", "and so was cron"]

    sweepyard("accept", night["run"], "--reason", "a better scheme")
    assert sweepyard.json("events") == []
    assert sweepyard.json("night", "campaign.yaml", "--fail-on", "changed")["verdicts"] == {}


def test_a_failing_notifier_fails_no_run_and_its_digest_waits(sweepyard, origin, inbox):
    working = sweepyard.environment["SWEEPYARD_NOTIFY"]
    sweepyard.environment["SWEEPYARD_NOTIFY"] = "unheard-of://s3cret"
    said = sweepyard("night", "campaign.yaml").stderr
    assert "the digest was not sent" in said
    assert "s3cret" not in said
    sweepyard.environment["SWEEPYARD_NOTIFY"] = working
    sweepyard("night", "campaign.yaml")
    assert [each["title"] for each in inbox] == ["heat: no change"]


def test_gc_keeps_results_and_references_and_leaves_no_damage(sweepyard):
    runs = []
    for text in "abc":
        sweepyard.write({"data": text})
        runs.append(
            sweepyard.run(f"kind: command\nname: {text}\ncommand: cp data out\nfiles: out")["run"]
        )
    sweepyard("accept", runs[0], "--reason", "right")
    assert sweepyard.json("gc", "--older-than", "1d")["runs"] == []
    assert sweepyard.json("gc", "--keep-size", "2")["runs"] == [runs[1]]
    assert sweepyard.json("gc", "--older-than", "0s")["runs"] == [runs[2]]
    assert [path.read_text() for path in sweepyard.home.glob("artifacts/*/*")] == ["a"]
    assert sweepyard.json("verify")["ok"]
    assert len(sweepyard.results(runs[1])) == 1
    assert "freed" in sweepyard("replay", runs[1], status=2).stderr


def test_an_event_names_the_number_that_changed_behind_its_digits(sweepyard):
    program = '#include <stdio.h>\nint main(void) { printf("sum = %.2f\\n", SUM); }'
    for value in ("0.5", "0.5000001"):
        sweepyard.write({"main.c": program.replace("SUM", value)})
        sweepyard.run(campaign_of("{sources: main.c}", more="variants: gcc -O1\ntiming: false"))
    (event,) = sweepyard.json("events", "last")
    assert event["message"] == "stdout:1: 0.5000001 in place of 0.5 in `sum = 0.50`"
