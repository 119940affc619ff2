import os
import signal
import subprocess
import sys
import uuid

import psutil
import pytest

from tests.support.waiting import is_gone, processes_with, wait_until
from workers.process.output import Output
from workers.process.watcher import Watcher

ESCAPING = "setsid sleep 600 & (nohup sleep 600 &) ; "


@pytest.fixture
def watcher(shared_home):
    with Watcher(shared_home) as watcher:
        yield watcher


def shell(watcher, script, timeout=60, mark="", **options):
    environment = {"PATH": os.environ["PATH"], "MARK": mark}
    return watcher.run(["sh", "-c", script], "/", environment, timeout, **options)


def test_reports_output_and_status(watcher):
    done = shell(watcher, "echo out; echo err >&2; exit 7")
    assert (done.stdout, done.stderr, done.exit.status) == (b"out\n", b"err\n", 7)
    assert done.complaint == "exit status 7: err"


def test_reports_a_signal(watcher):
    assert shell(watcher, "kill -SEGV $$").exit.status == -signal.SIGSEGV


def test_a_missing_program_is_a_failure_with_a_reason(watcher):
    done = watcher.run(["no-such-program"], "/", {"PATH": "/bin"}, 10)
    assert done.exit.status == 127
    assert b"no-such-program: No such file" in done.stderr


def test_the_environment_is_only_what_is_given(watcher):
    assert watcher.run(["/usr/bin/env"], "/", {"A": "b=c"}, 10).stdout == b"A=b=c\n"


def test_long_output_keeps_its_start_and_its_end(watcher):
    whole = subprocess.check_output(["seq", "200000"])
    done = shell(watcher, "seq 200000", streams=(Output(1000), Output()))
    assert done.truncated
    assert done.stdout == whole[:1000] + whole[-(2**16) :]
    exact = shell(watcher, "seq 200000", streams=(Output(len(whole) - 5), Output()))
    assert (exact.stdout, exact.truncated) == (whole, False)


def test_endless_output_still_times_out(watcher):
    done = shell(watcher, "yes", timeout=0.3, streams=(Output(1000), Output()))
    assert done.exit.timed_out
    assert len(done.stdout) <= 1000 + 2**16


def test_peak_memory_is_the_commands_own(watcher):
    assert watcher.run(["/bin/true"], "/", {}, 10).exit.peak_bytes < 8 * 2**20
    hungry = [sys.executable, "-c", "b'x' * 200_000_000"]
    assert watcher.run(hungry, "/", {}, 60).exit.peak_bytes > 200_000_000


@pytest.mark.parametrize(("rest", "timed_out"), [("sleep 0.1", False), ("sleep 600", True)])
def test_no_descendant_outlives_its_command(watcher, rest, timed_out):
    mark = uuid.uuid4().hex
    done = shell(watcher, ESCAPING + rest, timeout=0.5 if timed_out else 60, mark=mark)
    assert done.exit.timed_out == timed_out
    assert processes_with("MARK", mark) == []


@pytest.mark.parametrize("victim", ["owner", "watcher", "guard and owner"])
def test_no_descendant_outlives_a_kill(shared_home, victim):
    mark = uuid.uuid4().hex
    program = f"""
import os, pathlib
from workers.process.watcher import Watcher
watcher = Watcher(pathlib.Path({str(shared_home)!r}))
print(watcher.scratch, flush=True)
watcher.run(["sh", "-c", "{ESCAPING} sleep 600"], "/", dict(os.environ, MARK="{mark}"), 600)
"""
    owner = psutil.Popen(
        [sys.executable, "-c", program],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    scratch = owner.stdout.readline().strip()
    wait_until(lambda: sum(p.name() == "sleep" for p in processes_with("MARK", mark)) == 3)
    (guard,) = owner.children()
    (watcher,) = guard.children()
    victims = {"owner": [owner], "watcher": [watcher], "guard and owner": [guard, owner]}
    for process in victims[victim]:
        process.kill()
    owner.wait()
    wait_until(lambda: is_gone(guard) and is_gone(watcher), 20)
    assert processes_with("MARK", mark) == []
    assert not os.path.exists(scratch)


def test_pinning_confines_commands(watcher):
    core = max(os.sched_getaffinity(0))
    watcher.pin([core])
    assert shell(watcher, "grep Cpus_allowed_list /proc/self/status").text.split()[1] == str(core)
