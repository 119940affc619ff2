"""Runs campaigns on the hosts of hosts.py while things are killed, frozen, filled and cut off."""

import contextlib
import os
import time
import uuid

import psutil
import psycopg

from orchestrator.store.lease import LEASE_SECONDS
from tests.support.command import Sweepyard
from tests.support.local import LocalRun
from tests.support.waiting import is_gone, processes_with, wait_until

VICTIMS = {
    "worker": "workers.process.child",
    "watcher": "/native/watcher-",
    "pool": "ray::NodePool",
    "node": "raylet/raylet",
    "driver": "/sweepyard r",
    "head": "gcs_server",
    "prefect": "orchestrator.flows.server",
}
"""Each is a fault, which kills a process with this in its command line."""
FAULTS = (
    *VICTIMS,
    *("postgres", "sessions", "frozen database", "full disk", "pause", "link", "two resumes"),
)
LONG_FAULTS = ("stale driver", "long cut", "long freeze")
"""These outlast a lease, or Ray's patience with a node."""
TRIALS_BETWEEN_BLAMES = 10
"""A trial whose worker is killed three times is rightly abandoned, which is not what is tested."""


class Disturbance:
    def __init__(self, hosts, postgres, folder, environment, random):
        """With no `postgres`, the store is an SQLite file on the disk that fills."""
        self._hosts, self._postgres, self._random = hosts, postgres, random
        self._mark = uuid.uuid4().hex
        self._database = postgres.new_database() if postgres else ""
        self._folder, self._disk = folder, folder / "disk"
        for each in (self._disk, folder / "project"):
            each.mkdir()
        hosts("mount", "-t", "tmpfs", "-o", "size=200m", "none", self._disk)
        hosts("mkdir", self._disk / "tmp")
        own = {
            "SWEEPYARD_HOME": str(self._disk / "home"),
            "SWEEPYARD_DATABASE_URL": self._database,
            "MARK": self._mark,
        }
        if environment.get("SWEEPYARD_LOCAL"):
            own["TMPDIR"] = str(self._disk / "tmp")
        self.sweepyard = Sweepyard(folder / "project", {**environment, **hosts.variables, **own})
        self.sweepyard.prefix = hosts.entering(self.sweepyard.folder)
        self._drivers, self._is_complete = [], False

    def run(self, campaign, faults):
        """Injects faults from the front of the list for as long as the run lasts, and checks it.

        `PAUSE` in the campaign stands for a command that takes a while until they are all done.
        """
        slow, ticks = self._folder / "slow", self._folder / "ticks"
        pause = self._folder / "pause"
        pause.write_text(f"#!/bin/sh\necho >> {ticks}; test ! -e {slow} || sleep 0.4\n")
        pause.chmod(0o755)
        for each in (slow, ticks):
            each.touch()
        campaign = campaign.replace("PAUSE", str(pause))
        self.sweepyard.write({"campaign.yaml": campaign})
        struck = blamed = idle_starts = 0
        self._start("run", "campaign.yaml")
        while True:
            before = ticks.stat().st_size
            while self._is_driven():
                done = ticks.stat().st_size
                is_blamed = faults and faults[0] in ("worker", "watcher")
                due = max(struck, before, (blamed + TRIALS_BETWEEN_BLAMES) * is_blamed or 0)
                if faults and done > due:
                    if self._inject(faults[0]):
                        faults.pop(0)
                    struck = ticks.stat().st_size
                    blamed = struck if is_blamed else blamed
                if not faults:
                    slow.unlink(missing_ok=True)
                time.sleep(0.1)
            wait_until(lambda: not processes_with("MARK", self._mark), seconds=90, pause=0.2)
            if self._is_complete:
                break
            idle_starts = idle_starts + 1 if ticks.stat().st_size == before else 0
            assert idle_starts < 5, self._last_words
            self._start("resume", "last")

        slow.unlink(missing_ok=True)
        (undisturbed := LocalRun(self.sweepyard.folder, self._folder / "calm"))(campaign)
        found = [(r["parameters"], r["outcome"], r["artifacts"]) for r in self.sweepyard.results()]
        wanted = [(each.parameters, each.outcome, each.artifacts) for each in undisturbed.results]
        assert len(found) == len(wanted)
        for number, (ours, right) in enumerate(zip(found, wanted, strict=True), 1):
            assert ours == right, self.sweepyard("show", "--result", number).stdout
        assert self.sweepyard.json("verify")["ok"]
        self._hosts("umount", "--lazy", self._disk)
        return len(found)

    def _start(self, *arguments):
        self._drivers.append(self.sweepyard.start(*arguments))

    def _is_driven(self):
        for driver in [each for each in self._drivers if each.poll() is not None]:
            self._drivers.remove(driver)
            self._last_words = driver.communicate()[1]
            assert "Traceback" not in self._last_words, self._last_words
            self._is_complete |= driver.returncode == 0
        return bool(self._drivers)

    def _inject(self, fault):
        """Whether there was anything to do it to."""
        seconds = self._random.uniform(0.3, 2)
        match fault:
            case "postgres":
                self._postgres.crash()
            case "sessions":
                others = "FROM pg_stat_activity WHERE datname = current_database()"
                with psycopg.connect(self._database) as connection:
                    query = f"SELECT pg_terminate_backend(pid) {others} AND pid != pg_backend_pid()"
                    return bool(connection.execute(query).fetchall())
            case "frozen database" | "long freeze":
                server = psutil.Process(self._postgres.process_id)
                seconds = LEASE_SECONDS + 5 if fault == "long freeze" else seconds
                with _suspended([server]), _suspended(server.children()):
                    time.sleep(seconds)
            case "full disk":
                fill = f"cat /dev/zero > {self._disk}/filler; sleep {seconds}"
                self._hosts("sh", "-c", f"{fill}; rm -f {self._disk}/filler")
            case "link" | "long cut":
                link = f"ip link set {self._random.choice(['to-n1', 'to-n2', 'switch'])}"
                seconds = 75 if fault == "long cut" else seconds
                self._hosts("sh", "-c", f"{link} down; sleep {seconds}; {link} up")
            case _:
                return self._strike(fault, seconds)
        return True

    def _strike(self, fault, seconds):
        names = list(VICTIMS) if fault == "pause" else [fault if fault in VICTIMS else "driver"]
        if not (victims := self._processes([VICTIMS[name] for name in names])):
            return False
        victim = self._random.choice(victims)
        with contextlib.suppress(psutil.NoSuchProcess):
            if fault == "pause":
                with _suspended([victim]):
                    time.sleep(seconds)
            elif fault == "stale driver":
                with _suspended([victim]):
                    time.sleep(LEASE_SECONDS + 1)
                    self._start("resume", "last")
                    time.sleep(LEASE_SECONDS)
            else:
                victim.kill()
        if fault == "two resumes":
            wait_until(lambda: is_gone(victim))
            self._start("resume", "last")
            self._start("resume", "last")
        return True

    def _processes(self, phrases):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if os.readlink(f"/proc/{process.pid}/ns/pid") == self._hosts.process_table:
                    line = " ".join(process.cmdline()[:4])
                    found += [process] * any(phrase in line for phrase in phrases)
        return found


@contextlib.contextmanager
def _suspended(processes):
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.suspend()
    try:
        yield
    finally:
        for each in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.resume()
                if each.parent().name() == "nsenter":  # it stops when its child does
                    each.parent().resume()
