"""What a batch job does: it drives its run, or lends its nodes to the job that does."""

import os
import signal
import time

from orchestrator.batch.allocation import Granted
from orchestrator.batch.chain import MAX_OUTAGE_SECONDS
from orchestrator.batch.shift import Shift
from orchestrator.dispatch.survey import usable_cores
from orchestrator.launcher.head import Head, join_head, published_head
from orchestrator.launcher.launcher import Launcher
from orchestrator.model.site import Placement
from orchestrator.model.terminal import say
from workers.errors import UnfinishedError

POLL_SECONDS = 2.0
RETRY_SECONDS = 15.0
FAILURES_TO_LEAVE = 4
"""Together they outlast the lease of a driver that has died."""


def serve_allocation(run_id: str, number: int) -> None:
    os.environ.pop("RAY_ADDRESS", None)
    signal.signal(signal.SIGTERM, _stop)
    with Launcher(Placement(local=False), unattended=True, patience=MAX_OUTAGE_SECONDS) as launcher:
        shift = Shift(launcher.chain(run_id), number, say)
        with shift.serving() as is_wanted:
            if not is_wanted:
                say("this job has nothing to do")
                return
            granted = launcher.granted = Granted(shift.scheduler, launcher.home, run_id)
            shift.note_cores(usable_cores(granted.hosts[0].cores))
            if _lend_until_needed(launcher, shift, granted):
                _drive(launcher, shift, run_id)


def _drive(launcher: Launcher, shift: Shift, run_id: str) -> None:
    def check_wanted() -> None:
        if not shift.is_wanted():
            raise UnfinishedError("the run has ended while this job was starting")

    state = launcher.relaunch(run_id, check_wanted)
    say(f"run {run_id} is {state.status}" if state.finished else "this job is over")


def _lend_until_needed(launcher: Launcher, shift: Shift, granted: Granted) -> bool:
    """Return whether this job is now to drive the run."""

    def is_spare() -> bool:
        granted.check_time()
        return shift.is_wanted() and not shift.should_drive()

    failures: list[Head] = []
    not_before = 0.0
    while is_spare():
        head = published_head(launcher.home, granted.run_id)
        # With no driver, the head is a dead one's.
        if (
            head
            and time.monotonic() >= not_before
            and launcher.chain(granted.run_id).state().driven
        ):
            say(f"this job's nodes join the driver at {head.address}")
            with join_head(head, granted, launcher.home) as nodes:
                while published_head(launcher.home, granted.run_id) == head and is_spare():
                    if not nodes.is_alive:
                        say(f"they have stopped\n{nodes.last_words}".strip())
                        failures.append(head)
                        not_before = time.monotonic() + RETRY_SECONDS
                        break
                    time.sleep(POLL_SECONDS)
            if failures.count(head) >= FAILURES_TO_LEAVE:
                say("this job cannot work for the driver; try `sweepyard doctor --site`")
                shift.end_lane()
                return False
        time.sleep(POLL_SECONDS / 2)
    return shift.is_wanted()


def _stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # a scheduler may send another while this job tidies up
    raise UnfinishedError(f"stopped by {signal.Signals(number).name}")
