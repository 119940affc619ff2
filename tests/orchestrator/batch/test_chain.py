"""The chain's own rules, against a scheduler that only takes notes."""

import dataclasses
import subprocess
import threading
import time

import pytest

from orchestrator.batch import chain as chains
from orchestrator.batch.scheduler import BusyError, Queued
from orchestrator.batch.shift import Shift
from orchestrator.model.codec import encode
from orchestrator.model.run import Status
from orchestrator.model.settings import Settings
from orchestrator.model.trial import Needs, Order, Record
from orchestrator.store import allocations, usage
from orchestrator.store.database import open_store
from orchestrator.store.writer import Writer
from tests.support.stored import new_run
from workers.errors import InputError
from workers.process.machine import this_machine

HOUR = 3600


class Notebook:
    def __init__(self):
        self.jobs, self.living, self.refusals, self.lost_replies = [], {}, 0, 0
        self.is_down, self.current = False, ""

    def submit(self, site, job):
        if self.refusals:
            self.refusals -= 1
            raise BusyError("QOSMaxSubmitJobPerUserLimit")
        self.jobs.append(job)
        identity = str(len(self.jobs))
        self.living[identity] = Queued(identity, job.name, "pending")
        if self.lost_replies:
            self.lost_replies -= 1
            raise BusyError("Socket timed out")
        return identity

    def queue(self):
        if self.is_down:
            raise BusyError("Unable to contact the controller")
        return dict(self.living)

    def cancel(self, jobs):
        for job in jobs:
            del self.living[job]

    def why_ended(self, job):
        return "no node has 3 TB"

    def this_job(self):
        return self.current


@pytest.fixture
def chain(tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "FIRST_PAUSE", 0.01)
    with open_store(Settings(tmp_path)) as store:
        writer = new_run(store)
        writer.close(Status.INTERRUPTED)
        made = chains.Chain(store, writer.id, tmp_path)
        made.notebook = Notebook()
        made.scheduler = lambda site: made.notebook
        made.note = lambda number, **changes: allocations.note(store, writer.id, number, **changes)
        yield made


def shift_of(chain, number, job=None):
    chain.notebook.current = job or str(number)
    return Shift(chain, number, print)


def serve(chain, number, job=None):
    with shift_of(chain, number, job).serving() as is_wanted:
        return is_wanted


def test_three_allocations_without_progress_end_it(chain, site):
    chain.begin(site(), print)
    assert [serve(chain, number) for number in range(1, 5)] == [True, True, True, False]
    assert [job.after for job in chain.notebook.jobs] == ["", "1", "2", "3"]
    assert "finished no trial" in chain.state().message
    assert chain.state().given_up

    chain.begin(site(), print)
    assert [serve(chain, number) for number in range(5, 9)] == [True, True, True, False]


def test_a_job_whose_reply_was_lost_is_not_submitted_again(chain, site):
    chain.notebook.lost_replies = 1
    assert (chain.begin(site(), print), len(chain.notebook.jobs)) == (["1"], 1)


def test_a_job_or_a_run_that_is_submitted_twice_runs_once(chain, site):
    chain.begin(site(), print)
    with pytest.raises(InputError, match="submitted already"):
        chain.begin(site(), print)
    with shift_of(chain, 1, "its twin").serving() as is_wanted:
        assert (is_wanted, serve(chain, 1)) == (True, False)
        assert chain.allocations()[0].is_alive
    assert [job.after for job in chain.notebook.jobs] == ["", "its twin"]


def test_a_job_that_starts_after_a_cancel_that_the_scheduler_missed_does_nothing(
    chain, site, monkeypatch
):
    monkeypatch.setattr(chains, "CANCEL_SECONDS", 0)
    chain.begin(site(), print)
    chain.notebook.is_down = True
    with pytest.raises(BusyError):
        chain.cancel()
    chain.notebook.is_down = False
    chain.begin(site(), print)
    assert (serve(chain, 1), serve(chain, 2)) == (False, True)


def test_a_submitter_that_died_is_not_waited_for(chain, site):
    chain.begin(site(), print)
    chain.note(1, job="")
    chain.reconcile()
    assert chain.state().status == "running"
    chain.note(1, asked=0.0)
    chain.reconcile()
    assert chain.state().status == "interrupted"


def test_a_scheduler_that_is_down_or_forgetful_ends_nothing(chain, site):
    chain.begin(site(), print)
    chain.notebook.is_down = True
    with pytest.raises(BusyError):
        chain.reconcile()
    answers = iter([{}, chain.notebook.living])
    chain.notebook.queue = lambda: next(answers)
    assert chain.reconcile() == {"1": "pending"}

    chain.notebook.queue = dict
    with shift_of(chain, 1).serving():
        chain.reconcile()
        assert chain.state().status == "running"


def test_a_submit_limit_is_waited_out_and_a_vanished_job_is_noticed(chain, site):
    chain.notebook.refusals = 2
    assert chain.begin(site(), print) == ["1"]
    assert chain.state().status == "running"
    chain.notebook.living.clear()
    assert "its jobs have ended (no node has 3 TB)" in chain.wait().message


def test_a_job_that_can_never_start_is_removed_with_the_reason(chain, site):
    chain.begin(site(), print)
    chain.notebook.living["1"] = Queued("1", "", "pending", fault="can't chdir")
    assert "can't chdir" in chain.wait().message
    assert chain.notebook.living == {}


def test_the_budget_shortens_the_last_job_and_ends_it(chain, site):
    chain.begin(dataclasses.replace(site(), node_hours=60), print)
    serve(chain, 1)
    chain.note(1, started=1.0, ended=1.0 + 24 * HOUR)
    serve(chain, 2)  # it is pre-empted at once, and its hours go to another
    with shift_of(chain, 3).serving():
        chain.note(3, started=time.time() - 6 * HOUR)
    assert [round(job.seconds / HOUR) for job in chain.notebook.jobs] == [24, 6, 6]
    assert chain.state().status == "interrupted"


def test_jobs_side_by_side_share_one_budget(chain, site):
    wide = dataclasses.replace(site(), jobs=2, node_hours=2 * 24 * 3.5)
    assert chain.begin(wide, print) == ["1", "2"]
    askers = [
        threading.Thread(target=chain.submit, args=(wide, "1", print, threading.Event()))
        for _ in range(4)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, askers))
    assert sorted(job.seconds / HOUR for job in chain.notebook.jobs) == [12, 24, 24, 24]


def test_the_job_that_started_first_drives_until_it_falls_silent(chain, site):
    chain.begin(dataclasses.replace(site(), jobs=2), print)
    with (first := shift_of(chain, 2)).serving(), (second := shift_of(chain, 1)).serving():
        chain.note(2, started=1.0)
        assert (first.should_drive(), second.should_drive()) == (True, False)
        chain.note(2, seen=2.0)
        assert second.should_drive()
        Writer(chain.store, chain.run_id).close(Status.COMPLETE)
        assert not second.is_wanted()
    assert set(chain.notebook.living) == {"1", "2"}  # and neither's successor


def test_a_lane_that_ends_leaves_the_others(chain, site):
    chain.begin(dataclasses.replace(site(), jobs=2), print)
    with (shift := shift_of(chain, 1)).serving():
        shift.end_lane()
    assert (set(chain.notebook.living), chain.state().status) == ({"1", "2"}, "running")


def test_node_hours_count_a_killed_job_until_it_was_last_seen(chain, site):
    chain.begin(site(), print)
    start = time.time() - 10 * HOUR
    chain.note(1, started=start, seen=start + 2 * HOUR, cores=8)
    writer = Writer(chain.store, chain.run_id)
    trials = [(Needs(4), 1), (Needs(whole_node=True), 1), (Needs(nodes=2), 1), (Needs(8), -5)]
    for needs, hour in trials:
        record = Record(b"", "", encode([]), "", start + hour * HOUR, HOUR / 2, this_machine())
        writer.add_trial("", Order.of("", b"", needs, 0), record)
    writer.close(Status.INTERRUPTED)
    usage.settle(chain.store, chain.run_id)
    run = chain.state()
    assert (run.node_hours, run.idle_share) == pytest.approx((4, 1 - (0.25 + 0.5 + 1) / 4))


def test_a_job_gets_its_variables_from_a_private_file_and_no_needless_secret(
    chain, site, monkeypatch
):
    given = {"SCRATCH": "it's $(here)\n", "PGPASSWORD": "hunter2", "AWS_SECRET_KEY": "xyzzy"}
    given |= {"SLURM_JOB_ID": "7", "BASH_FUNC_spack%%": '() { echo "spack $1"\n}'}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    show = 'spack load; echo "$SCRATCH$PGPASSWORD/$AWS_SECRET_KEY/$SLURM_JOB_ID"; exit'
    chain.begin(dataclasses.replace(site(), setup=(show,)), print)
    script = chain.notebook.jobs[0].script
    assert "hunter2" not in script
    said = subprocess.check_output(["/bin/bash", "-c", script], env={}, text=True)
    assert said == "spack load\nit's $(here)\nhunter2//\n"
    (file,) = chain.home.glob("jobs/*/*")
    assert (file.stat().st_mode | file.parent.stat().st_mode) & 0o077 == 0
    chain.cancel()
    assert not file.exists()


def test_another_user_cannot_take_a_queued_job_for_ended(chain, site, monkeypatch):
    chain.begin(site(), print)
    monkeypatch.setattr("getpass.getuser", lambda: "teammate")
    with pytest.raises(BusyError, match="alone can ask"):
        chain.reconcile()
    assert chain.state().status == "running"
