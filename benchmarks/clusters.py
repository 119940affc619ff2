"""Large and shared machines, on a small one: python -m benchmarks.clusters [--only NAME]

`logins` needs root, for two nodes in namespaces of their own.
"""

import argparse
import fcntl
import heapq
import os
import random
import shutil
import tempfile
import time
from collections import deque
from contextlib import ExitStack
from functools import partial
from multiprocessing import connection
from pathlib import Path
from unittest import mock

import psutil
from sqlalchemy import func, select, text

from benchmarks.figures import print_machine, report
from orchestrator.campaign.campaign import Campaign
from orchestrator.dispatch import launch
from orchestrator.dispatch.execute import Delivery, attempt_chunk
from orchestrator.dispatch.local_executor import LocalExecutor
from orchestrator.engine.driver import Backend, drive
from orchestrator.engine.prepare import prepare_new
from orchestrator.model.settings import Settings
from orchestrator.store import footprint, queries
from orchestrator.store.database import open_store
from orchestrator.store.schema import trials
from orchestrator.store.writer import create_run
from tests.support.command import Sweepyard, write_files
from tests.support.logins import two_logins, up_at_once
from tests.support.postgres import running_postgres
from tests.support.waiting import wait_until

NODES, CORES, ROUNDS = 8, 1000, 60
RACES, WIDE_NODE, OPEN_FILES = 50, 128, 1024


class SimulatedCores(LocalExecutor):
    """Each trial holds its core for 0.9 to 1.1 s, and answers as the first, real one did.

    A core gets its next trial only when the node's pool wakes up and hands it one.
    """

    def __init__(self, node):
        self.nodes, self._queue = [node], deque()
        self._ending, self._record, self._draw = [], None, random.Random(node.id)

    def wait(self, tasks, timeout, *wakers):
        if self._ending:
            timeout = max(self._ending[0][0] - time.time(), 0.002)
        connection.wait(wakers, timeout)
        ended = {}
        while self._ending and self._ending[0][0] <= time.time():
            _, _, task, records = heapq.heappop(self._ending)
            ended[task] = Delivery(records)
        self._start_queued()
        return ended

    def _start_queued(self):
        while self._queue and len(self._ending) < self.nodes[0].capacity.cores:
            task = self._queue.popleft()
            self._record = self._record or attempt_chunk(task.chunk).records[0]
            now, seconds = time.time(), self._draw.uniform(0.9, 1.1)
            records = [self._record._replace(started=now, seconds=seconds)]
            heapq.heappush(self._ending, (now + seconds, id(task), task, records))


def simulated_cores(folder):
    """All else is real: the engine, a Ray of several nodes with a pool on each, and Postgres."""
    home = folder / "home"
    count = CORES * ROUNDS

    def prepare(last):
        campaign = (
            f"kind: command\nparameters: {{n: {{from: 1, to: {last}}}}}\ncommand: echo ${{n}}"
        )
        write_files(folder, {"project/campaign.yaml": campaign})
        return prepare_new(Campaign(folder / "project/campaign.yaml"), home)

    with ExitStack() as stack:
        postgres = stack.enter_context(running_postgres())
        store = stack.enter_context(open_store(Settings(home, postgres.new_database())))
        head = stack.enter_context(launch.start_ray(home, [launch.LOOPBACK])).address()
        for _ in range(NODES):
            stack.enter_context(launch.start_ray_process(home, [launch.LOOPBACK, "1", head]))
        from orchestrator.dispatch.pool_executor import PoolExecutor
        from orchestrator.dispatch.ray_executor import connected

        class Simulation(PoolExecutor):
            on_node = SimulatedCores

            def _cores_of(self, found, resources):
                return CORES // NODES

        cluster = stack.enter_context(connected(head, home, Simulation))
        cluster.await_nodes(lambda here: here == NODES)
        backend = Backend(cluster)
        # The first run starts the pools, which here have to take turns on this machine's cores.
        for each in (prepare(CORES), prepare(count)):
            began, spent = time.time(), time.process_time()
            run_id = drive(store, each, partial(create_run, store, each.definition), backend, QUIET)
        ended, spent = time.time(), time.process_time() - spent
        assert queries.find_run(store, run_id).outcomes == {"ok": count}
        last = func.max(trials.c.started + trials.c.seconds)
        with store.connect() as reader:
            query = select(func.sum(trials.c.seconds), last - func.min(trials.c.started))
            busy, span = reader.execute(
                query.where(trials.c.run == queries.number_of(run_id))
            ).one()
            on_disk = reader.scalar(text("SELECT pg_database_size(current_database())"))
        lasting, of_trials = footprint.database_bytes(store)
    report(f"{CORES} cores busy, first trial to last", 100 * busy / CORES / span, "%", at_least=95)
    report("  over the whole run", 100 * busy / CORES / (ended - began), "%")
    report("  trials per CPU-second of the driver", count / spent)
    report("  the load on this machine", os.getloadavg()[0])
    report(
        "the database's size by `gc`, over its files'",
        (lasting + sum(of_trials.values())) / on_disk,
    )


class Quiet:
    def started(self, run_id):
        pass

    def progressed(self, progress):
        pass


QUIET = Quiet()
WIDE = """
import os
os.sched_getaffinity = lambda process: set(range({cores}))
os.sched_setaffinity = lambda process, cores: None
"""


def open_files(folder):
    """The real command, told that it has many cores. No trial ends until all have begun."""
    gate, arrived = folder / "gate", folder / "arrived"
    files = {
        "wide/sitecustomize.py": WIDE.format(cores=WIDE_NODE),
        "wait": f"#!/bin/sh\necho >> {arrived}; flock --shared {gate} true\n",
        "project/campaign.yaml": f"kind: command\nparameters: {{n: {{from: 1, to: {WIDE_NODE}}}}}\n"
        f"command: {folder}/wait ${{n}}",
        "arrived": "",
    }
    write_files(folder, files)
    own = {"SWEEPYARD_HOME": str(folder / "home"), "PYTHONPATH": str(folder / "wide")}
    sweepyard = Sweepyard(folder / "project", os.environ | own)
    limit = ["prlimit", f"--nofile={OPEN_FILES}:{OPEN_FILES}"]
    with gate.open("w") as closed:
        fcntl.flock(closed, fcntl.LOCK_EX)
        run = sweepyard.start("run", "campaign.yaml", prefix=limit)
        wait_until(lambda: arrived.stat().st_size == WIDE_NODE or run.poll() is not None, 600, 1)
        driver = psutil.Process(run.pid)
        most = max(each.num_fds() for each in [driver, *driver.children(recursive=True)])
    said = run.communicate()[1]
    assert sweepyard.json("show")["outcomes"] == {"ok": WIDE_NODE}, said
    report(
        f"most open files in a process, with {WIDE_NODE} trials at once", most, at_most=OPEN_FILES
    )


def logins(folder):
    """Every tenth race starts from an empty home folder. Only Postgres is started."""
    sound = 0
    with two_logins() as both:
        disk = both[0].folder / "disk"
        for race in range(RACES):
            if race % 10 == 0:
                shutil.rmtree(disk / "postgres", ignore_errors=True)
                (disk / "environment").unlink(missing_ok=True)
            said, running = up_at_once(both[:: 1 if race % 2 else -1])
            sound += len(running) == 1 and [status for _, status in said] == [0, 0]
            if race == RACES - 1:
                assert [login.json("runs") for login in both] == [[], []]
            running[0]("down")
    report("races of two `up` that left one Postgres", sound, at_least=RACES)


TRIALS = {"cores": simulated_cores, "open-files": open_files, "logins": logins}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TRIALS)
    parser.add_argument("--cores", type=int, default=CORES)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    globals().update(CORES=options.cores, ROUNDS=options.rounds)
    print_machine()
    for name, trial in TRIALS.items():
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
                trial(Path(folder))


if __name__ == "__main__":
    main()
