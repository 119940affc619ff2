"""One job's part in its run's chain: it claims its allocation, shows that it lives, and has a
successor queued.

Of the jobs that are alive, the one that started first drives the run, and the others lend it
their nodes. That only saves work: the run's lease is what keeps it to one driver.
"""

import contextlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.batch.chain import MAX_OUTAGE_SECONDS, Chain, Say
from orchestrator.batch.scheduler import BusyError
from orchestrator.model.site import Allocation, ClusterSite
from orchestrator.store import allocations, usage
from orchestrator.store.database import retry_for
from orchestrator.store.lease import LEASE_SECONDS
from orchestrator.store.writer import DrivenError
from workers.errors import InputError

STALLS_TO_END = 3


class Shift:
    def __init__(self, chain: Chain, number: int, say: Say) -> None:
        self._chain = chain
        self._number = number
        self._say = say
        self._key = (chain.store, chain.run_id, number)
        self._ends_lane = False
        self.site = allocations.site_of(chain.store, chain.run_id)
        self.scheduler = chain.scheduler(self.site)

    @contextmanager
    def serving(self) -> Iterator[bool]:
        """Yield whether there is anything to do. There is not for a second copy of a job."""
        job = self.scheduler.this_job()
        if not (self.site and allocations.start(*self._key, job)):
            yield False
            return
        over = threading.Event()
        threads = [threading.Thread(target=self._beat, args=(over,))]
        if is_stalled := self._is_stalled():
            self._chain.end(f"{STALLS_TO_END} allocations in a row finished no trial", True)
        elif self.is_wanted():
            threads.append(threading.Thread(target=self._queue_next, args=(self.site, job, over)))
        for thread in threads:
            thread.start()
        try:
            yield not is_stalled and self.is_wanted()
        except DrivenError as error:
            self._say(error.problem)
        except InputError as error:
            if self._chain.state().driven:  # by another job, which can do without this one
                self.end_lane()
            else:
                self._chain.end(str(error))
            raise
        finally:
            over.set()
            for thread in threads:
                thread.join()
            retry_for(MAX_OUTAGE_SECONDS, self._leave)

    def is_wanted(self) -> bool:
        return not (self._own(self._chain.allocations()).ended or self._chain.state().finished)

    def should_drive(self) -> bool:
        known = self._chain.allocations()
        alive = [self._own(known), *(each for each in known if each.is_alive)]
        first = min(alive, key=lambda each: (each.started, each.number))
        return first.number == self._number and not self._chain.state().driven

    def note_cores(self, cores: int) -> None:
        """Record how many each node has for us, which is what idle time is counted against."""
        allocations.note(*self._key, cores=cores)

    def end_lane(self) -> None:
        """Have no job follow this one, since it would fail in the same way."""
        self._ends_lane = True

    def _own(self, known: list[Allocation]) -> Allocation:
        return next(each for each in known if each.number == self._number)

    def _is_stalled(self) -> bool:
        known = self._chain.allocations()
        own = each = self._own(known)
        for _ in range(STALLS_TO_END):
            before = [e for e in known if e.job == each.follows and e.number < each.number]
            if not (each.follows and before) or before[-1].trials_before != own.trials_before:
                return False
            each = before[-1]
        return True

    def _beat(self, over: threading.Event) -> None:
        while not over.wait(LEASE_SECONDS / 6):
            allocations.beat(*self._key)

    def _queue_next(self, site: ClusterSite, job: str, over: threading.Event) -> None:
        try:
            successor = self._chain.submit(site, job, self._say, over)
            self._say(f"job {successor} will follow" if successor else "no job will follow")
        except InputError as error:
            self._say(f"no job will follow: {error}")

    def _leave(self) -> None:
        chain, is_wanted = self._chain, self.is_wanted()
        allocations.end(*self._key)
        known = chain.allocations()
        own = self._own(known)
        unwanted = [each for each in known if each.follows == own.job and each.number > own.number]
        if chain.state().finished:
            unwanted = known
            chain.end("")
        elif is_wanted and self._ends_lane:
            for each in unwanted:
                allocations.end(chain.store, chain.run_id, each.number)
        elif is_wanted:
            if self.site and self.site.node_hours and not unwanted:
                # Its hours were all reserved when it began, and it has not used them.
                (impatient := threading.Event()).set()
                self._queue_next(self.site, own.job, impatient)
            unwanted = []
        if is_wanted and not any(each.is_pending or each.is_alive for each in chain.allocations()):
            chain.end("no further job could be had within the site's limits", given_up=True)
        usage.settle(chain.store, chain.run_id)
        with contextlib.suppress(BusyError):  # then they start, and find nothing to do
            chain.cancel_jobs([each for each in unwanted if not each.started])
