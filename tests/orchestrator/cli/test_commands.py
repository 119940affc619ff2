import contextlib
import os
import pty
import subprocess

import pytest

from tests.support.command import PROGRAM

COUNTING = "kind: command\nparameters: {n: [1, 2, 3]}\ncommand: cat data.txt\nrepeats: 2\n"


def test_check_counts_and_runs_nothing(alone):
    alone.write({"campaign.yaml": COUNTING, "data.txt": "x"})
    assert alone.json("check", "campaign.yaml")["trials"] == 6
    assert alone.json("runs") == []
    assert not (alone.home / "artifacts").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["show", "absent"], "there is no run or campaign `absent`"),
        (["run", "absent.yaml"], "absent.yaml: cannot read it"),
        (["run", "campaign.yaml", "--fail-on", "crash"], "did you mean `crashed`?"),
        (["export", "--format", "xls"], "xls"),
        (["init", "absent"], "not a folder"),
    ],
)
def test_bad_arguments_exit_with_2_and_print_nothing(alone, arguments, words):
    alone.write({"campaign.yaml": COUNTING})
    ended = alone(*arguments, status=2)
    assert words in ended.stderr
    assert ended.stdout == ""


def test_reading_commands_import_neither_service(alone):
    alone.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    modules = {line.split("|")[-1].strip() for line in alone("runs").stderr.splitlines()}
    assert "sqlalchemy" in modules
    assert not modules & {"ray", "prefect", "numpy"}


def test_provenance_and_replay_outlive_the_checkout(sweepyard):
    sweepyard.write({"data.txt": "as it was\n"})
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "first"]):
        subprocess.run(["git", *words], cwd=sweepyard.folder, check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=sweepyard.folder, text=True)
    sweepyard.run(COUNTING)
    sweepyard.write({"data.txt": "changed\n"})

    shown = sweepyard.json("show", "--result", 2)
    assert shown["provenance"]["checkout"] == {"commit": commit.strip(), "dirty": False}
    assert shown["provenance"]["campaign"] == COUNTING
    trial = shown["trials"][0]
    assert trial["machine"]["host"] == os.uname().nodename
    assert trial["commands"][0]["arguments"] == ["cat", "data.txt"]
    assert 0 < trial["commands"][0]["exit"]["peak_bytes"] < 20 * 2**20

    replayed = sweepyard("replay", "last", 2, "--keep", "kept").stdout
    assert "cat data.txt\n    as it was" in replayed
    assert (sweepyard.folder / "kept/data.txt").read_text() == "as it was\n"

    next(path for path in (sweepyard.home / "artifacts").rglob("*") if path.is_file()).unlink()
    assert "is missing" in sweepyard("verify", status=1).stdout


def test_a_terminal_gets_a_bar_and_standard_output_only_json(sweepyard):
    sweepyard.write({"campaign.yaml": COUNTING, "data.txt": "x"})
    screen, terminal = pty.openpty()
    driver = subprocess.Popen(
        [PROGRAM, "run", "campaign.yaml", "--json"],
        cwd=sweepyard.folder,
        env=sweepyard.environment | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
    )
    os.close(terminal)
    drawn = b""
    with contextlib.suppress(OSError):  # a terminal's end of file
        while more := os.read(screen, 2**16):
            drawn += more
    assert "\u2501".encode() in drawn
    assert b"6/6" in drawn
    assert driver.communicate()[0] == sweepyard("show", "--json").stdout
