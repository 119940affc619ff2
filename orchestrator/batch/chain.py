"""The batch jobs that carry a run past time limits and pre-emption.

A site's `jobs` are submitted at once. Each, as it starts, queues one successor that waits for it
to end, so the jobs form that many lanes. When the run ends, the successors are cancelled. So no
process has to outlive a job, and nothing runs on a login node.
"""

import contextlib
import dataclasses
import getpass
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from orchestrator.batch import handover
from orchestrator.batch.allocation import asking_again
from orchestrator.batch.registry import scheduler_of
from orchestrator.batch.scheduler import BusyError, Job, Queued, Scheduler
from orchestrator.model.run import RunState, Status
from orchestrator.model.settings import OWN_COMMAND
from orchestrator.model.site import Allocation, ClusterSite
from orchestrator.store import allocations, queries, usage
from orchestrator.store.database import Store, retry_for
from orchestrator.store.writer import revoke
from workers.errors import InputError

FIRST_PAUSE, MAX_PAUSE = 2.0, 300.0
MIN_JOB_SECONDS = 60.0
MAX_SUBMISSION_SECONDS = 2 * MAX_PAUSE
"""Whoever has not asked the scheduler again for this long has died."""
MAX_OUTAGE_SECONDS = 900.0
CANCEL_SECONDS = 30.0

Say = Callable[[str], None]


class Chain:
    def __init__(self, store: Store, run_id: str, home: Path) -> None:
        self.store = store
        self.run_id = run_id
        self.home = home

    def log_of(self, number: int) -> Path:
        return self.home / "logs" / f"{self.run_id}-{number}.log"

    def allocations(self) -> list[Allocation]:
        return retry_for(
            MAX_OUTAGE_SECONDS, lambda: allocations.allocations_of(self.store, self.run_id)
        )

    def state(self) -> RunState:
        return retry_for(MAX_OUTAGE_SECONDS, lambda: queries.find_run(self.store, self.run_id))

    def scheduler(self, site: ClusterSite | None) -> Scheduler:
        return scheduler_of(site, self.home)

    def begin(self, site: ClusterSite, say: Say) -> list[str]:
        """Submit the first jobs. A limit on submissions is waited out for the very first alone."""
        site = dataclasses.replace(site, submitter=getpass.getuser())
        if not allocations.begin(self.store, self.run_id, site):
            raise InputError(f"run {self.run_id} has been submitted already", "let that finish")
        try:
            secrets = queries.definition_of(self.store, self.run_id).provenance.secrets
            variables = handover.exports(handover.portable_variables(secrets))
            handover.write_privately(self._variables_file, variables)
            if not (first := self.submit(site, "", say, threading.Event())):
                raise InputError("the site's `node_hours` are used up", "raise them")
        except BaseException as error:
            self.end(f"it was not submitted: {error}")
            raise
        jobs, impatient = [first], threading.Event()
        impatient.set()
        try:
            while len(jobs) < site.jobs and (job := self.submit(site, "", say, impatient)):
                jobs.append(job)
        except InputError as error:
            say(str(error))
        return jobs

    def reconcile(self) -> dict[str, str]:
        """Return the states of the run's live jobs. If it waits for one and has none, end it."""
        ours = self._queued(self.allocations())
        if self._is_stranded(ours):
            # A scheduler can leave out a job that is between two states.
            time.sleep(FIRST_PAUSE / 2)
            known = self.allocations()
            if self._is_stranded(ours := self._queued(known)) and known == self.allocations():
                self.end(self._why_stranded(known, ours))
                self.cancel_jobs(known)
        return {job: each.fault or each.state for job, each in ours.items()}

    def wait(self) -> RunState:
        """Wait for the run to end, asking the store often and the scheduler seldom."""
        pause, asked = FIRST_PAUSE, time.monotonic()
        while (state := self.state()).status == Status.RUNNING:
            time.sleep(FIRST_PAUSE)
            if not state.driven and time.monotonic() - asked > pause:
                with contextlib.suppress(BusyError):
                    retry_for(MAX_OUTAGE_SECONDS, self.reconcile)
                pause, asked = min(2 * pause, MAX_PAUSE), time.monotonic()
        usage.settle(self.store, self.run_id)
        return self.state()

    def cancel(self) -> None:
        known = self.allocations()
        self.end("it was cancelled", given_up=True)
        self.cancel_jobs(known)

    def end(self, why: str, given_up: bool = False) -> None:
        """Stop the run unless it has finished. Any job that starts now will leave at once."""
        revoke(self.store, self.run_id, why, given_up)
        allocations.finish(self.store, self.run_id)
        usage.settle(self.store, self.run_id)
        for file in (self.home / "jobs").glob(f"*/{self.run_id}.*"):
            file.unlink(missing_ok=True)

    def cancel_jobs(self, known: Sequence[Allocation]) -> None:
        """Cancel those that have not started first, or the end of the others would start them."""
        wanted = sorted(known, key=lambda each: (each.started is not None, -each.number))
        for site, of_site in itertools.groupby(wanted, lambda each: each.site):
            if jobs := [each.job for each in of_site if each.job and not each.ended]:
                _check_ours(site)
                self._cancel(self.scheduler(site), jobs)

    def submit(self, site: ClusterSite, after: str, say: Say, over: threading.Event) -> str:
        """Submit a job. Return "" if the budget is used up, or if `over` is set first."""
        wanted = retry_for(
            MAX_OUTAGE_SECONDS,
            lambda: allocations.reserve(self.store, self.run_id, site, after, MIN_JOB_SECONDS),
        )
        if not wanted:
            return ""
        number, log = wanted.number, self.log_of(wanted.number)
        log.parent.mkdir(exist_ok=True)
        command = [*OWN_COMMAND, "serve-allocation", self.run_id, str(number)]
        script = handover.job_script(site, self.home, self._variables_file, command)
        job = Job(f"sweepyard-{self.run_id[:8]}-{number}", script, wanted.limit_seconds, log, after)
        submitted = ""
        try:
            submitted = self._insist(site, job, number, say, over)
        finally:
            retry_for(
                MAX_OUTAGE_SECONDS,
                lambda: allocations.submitted(self.store, self.run_id, number, submitted),
            )
        if submitted and self.allocations()[number - 1].ended:  # the run has ended meanwhile
            with contextlib.suppress(BusyError):
                self._cancel(self.scheduler(site), [submitted])
        return submitted

    def _insist(
        self, site: ClusterSite, job: Job, number: int, say: Say, over: threading.Event
    ) -> str:
        scheduler, pause = self.scheduler(site), FIRST_PAUSE
        while True:
            try:
                if pause > FIRST_PAUSE:  # a request that timed out may have got through
                    named = [e.id for e in scheduler.queue().values() if e.name == job.name]
                    started = [e.job for e in self.allocations() if e.number == number and e.job]
                    if named or started:
                        return [*started, *named][0]
                return scheduler.submit(site, job)
            except BusyError as error:
                say(str(error) if over.is_set() else f"{error}; trying again in {pause:.0f} s")
                if over.wait(pause):
                    return ""
                pause = min(2 * pause, MAX_PAUSE)
                allocations.note(self.store, self.run_id, number, asked=time.time())

    def _cancel(self, scheduler: Scheduler, jobs: Sequence[str]) -> None:
        def cancel_the_living() -> None:
            queue = scheduler.queue()
            try:
                if living := [job for job in jobs if job in queue]:
                    scheduler.cancel(living)
            except InputError as error:
                raise BusyError(error.problem) from None

        if jobs:
            asking_again(CANCEL_SECONDS, cancel_the_living)

    def _queued(self, known: Sequence[Allocation]) -> dict[str, Queued]:
        """Ask the scheduler of the newest site. The jobs of any earlier one have been ended."""
        unended = {each.job for each in known if each.job and not each.ended}
        if unended:
            _check_ours(known[-1].site)
        queue = self.scheduler(known[-1].site).queue() if unended else {}
        return {job: each for job, each in queue.items() if job in unended}

    def _is_stranded(self, queued: dict[str, Queued]) -> bool:
        is_coming = any(not each.fault for each in queued.values()) or any(
            each.is_alive
            or (not (each.job or each.ended) and time.time() - each.asked < MAX_SUBMISSION_SECONDS)
            for each in self.allocations()
        )
        state = self.state()
        return state.status == Status.RUNNING and not (is_coming or state.driven)

    def _why_stranded(self, known: Sequence[Allocation], queued: dict[str, Queued]) -> str:
        words = [each.fault for each in queued.values()]
        if known and known[-1].job and not (known[-1].started or words):
            with contextlib.suppress(BusyError, InputError):
                words = [self.scheduler(known[-1].site).why_ended(known[-1].job)]
        said = f" ({words[0]})" if any(words) else ""
        return f"its jobs have ended{said}; see `sweepyard logs {self.run_id}`"

    @property
    def _variables_file(self) -> Path:
        return handover.private_folder(self.home) / f"{self.run_id}.variables"


def _check_ours(site: ClusterSite | None) -> None:
    """A scheduler lists only our own jobs, so another user's would seem to have ended."""
    if site and site.submitter not in ("", getpass.getuser()):
        raise BusyError(f"its jobs are {site.submitter}'s, who alone can ask the scheduler")
