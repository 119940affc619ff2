import subprocess
import sys

import pytest

from tests.support.command import REPOSITORY
from tests.support.logins import two_logins, up_at_once, why_not

pytestmark = pytest.mark.slow

LOCK = "import fcntl, sys; fcntl.lockf(f := open('home/lock', 'w'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
WRITE_RUNS = """
from orchestrator.model.result import Result
from orchestrator.model.run import Status
from orchestrator.store.database import open_store
from tests.support.stored import add_trial, new_run

with open_store() as store:
    for _ in range(15):
        writer = new_run(store)
        writer.add_result(1, Result({}, "ok", trials=(add_trial(writer, 1),)))
        writer.close(Status.COMPLETE)
"""


@pytest.fixture
def logins():
    if reason := why_not():
        pytest.skip(reason)
    with two_logins() as both:
        yield both


def python_on(login, code, **options):
    command = [*login.prefix, sys.executable, "-c", code]
    return subprocess.Popen(command, env=login.environment, **options)


def test_one_postgres_serves_both_and_moves_only_when_it_has_stopped(logins):
    said, (first,) = up_at_once(logins)
    (second,) = set(logins) - {first}
    assert sorted(said) == [("", 0), (f"the services are up already, on {first.name}\n", 0)]
    assert second.json("runs") == []
    assert f"run on {first.name}" in second("down", status=2).stderr
    assert "still running" in second("up", "--take-over", status=2).stderr

    first("down")
    second("up")
    assert (first.json("runs"), first.postmasters(), len(second.postmasters())) == ([], [], 1)

    second.lose_power()
    assert "cannot tell" in first("up", status=2).stderr
    assert first.postmasters() == []
    first("up", "--take-over")
    assert first.json("verify")["ok"]


def test_both_write_to_one_sqlite_store(logins):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with python_on(logins[0], f"{LOCK}; print(flush=True); sys.stdin.read()", **pipes) as holder:
        holder.stdout.readline()
        assert [python_on(each, LOCK).wait() for each in logins] == [1, 0]  # the premise

    code = f"import sys; sys.path.append({str(REPOSITORY)!r})\n{WRITE_RUNS}"
    assert [each.wait() for each in [python_on(login, code) for login in logins]] == [0, 0]
    assert [run["outcomes"] for run in logins[0].json("runs")] == [{"ok": 1}] * 30
    assert logins[1].json("verify")["ok"]
