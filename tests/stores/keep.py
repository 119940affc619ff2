"""Keeps a store of this version: python -m tests.stores.keep COMMAND

COMMAND is a `sweepyard` installed from a wheel, under /tmp, since a store records paths.
"""

import json
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from pathlib import Path

from orchestrator import __version__
from orchestrator.model.settings import SQLITE_FILE
from tests.stores.campaigns import run_every_kind
from tests.support.command import Sweepyard
from tests.support.waiting import wait_until

STORES = Path(__file__).parent
ANSWERS = "answers.json"
"""What the commands of that version printed, by their arguments."""
NIGHTLY = """
    name: nightly
    kind: command
    command: sh solve
    metrics: {energy: 'energy (\\S+)'}
    schedule: '30 2 * * *'
"""


def unpack(archive, home):
    shutil.unpack_archive(archive, home)
    return json.loads((home / ANSWERS).read_text())


def _run_nights(sweepyard):
    sweepyard.write({"nightly.yaml": NIGHTLY, "solve": "echo energy 1"})
    sweepyard("schedule", "add", "nightly.yaml")
    sweepyard("night", "nightly.yaml")
    sweepyard("accept", "nightly", "--reason", "it matches the paper")
    sweepyard.write({"solve": "echo energy 2"})
    sweepyard("run", "nightly.yaml")
    sweepyard("events", "nightly")


def _leave_a_run_unfinished(sweepyard):
    def progress():
        run = sweepyard.json("show")
        return run["name"], run["outcomes"]

    hold = sweepyard.folder / "hold"
    campaign = "name: unfinished\nkind: command\nparameters: {n: [1, 2]}\n"
    campaign += f"command: while [ ${{n}} = 2 -a -e {hold} ]; do sleep 1; done"
    sweepyard.write({"unfinished.yaml": campaign, "hold": ""})
    with sweepyard.start("run", "unfinished.yaml") as driver:
        wait_until(lambda: progress() == ("unfinished", {"ok": 1}), pause=1)
        driver.send_signal(signal.SIGINT)


def _answers(sweepyard):
    questions = ["runs", "events --all"]
    for run in sweepyard.json("runs"):
        questions += [f"show {run['run']} --results", f"show {run['run']} --result 1"]
    return {each: _promised(sweepyard.json(*each.split())) for each in questions}


def _promised(answer):
    """Without the fields that the public interface leaves free to change."""
    if isinstance(answer, dict):
        free = ("plan", "description", "answer")
        return {key: _promised(value) for key, value in answer.items() if key not in free}
    return list(map(_promised, answer)) if isinstance(answer, list) else answer


def _anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(command):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        home = Path(name, "home")
        environment = {"SWEEPYARD_HOME": str(home), "HOME": name, "PATH": os.defpath}
        sweepyard = Sweepyard(Path(name, "project"), environment, program=command)
        run_every_kind(sweepyard)
        _run_nights(sweepyard)
        _leave_a_run_unfinished(sweepyard)
        (home / ANSWERS).write_text(json.dumps(_answers(sweepyard)))
        with tarfile.open(STORES / f"{__version__}.tar.xz", "x:xz") as archive:
            for part in (SQLITE_FILE, "artifacts", ANSWERS):
                archive.add(home / part, part, filter=_anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
