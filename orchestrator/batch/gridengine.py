"""Grid Engine, through its commands."""

import math
import re
import shlex
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

from orchestrator.batch.scheduler import (
    Host,
    Job,
    Queued,
    Scheduler,
    clock_seconds,
    flags,
    is_this_node,
    with_host,
)
from orchestrator.model.site import ClusterSite
from workers.errors import InputError

_OF_THE_CLUSTER = r"SGE_(ROOT|CELL|ARCH|CLUSTER_NAME|QMASTER_PORT|EXECD_PORT)"


class GridEngine(Scheduler):
    title = "Grid Engine"
    commands = ("qsub", "qconf")
    passing = (
        r"commlib error|unable to (contact|send message to) qmaster|failed receiving gdi"
        r"|[Oo]nly \d+ jobs are allowed|timed out"
    )
    reserved_options = r"-(V|v|N|o|e|j|r|t|b|S|pe|wd|cwd|sync|hold_jid)|(.*,)?h_rt=.*"
    job_variables = (
        rf"(?!{_OF_THE_CLUSTER}$)SGE_\w+|JOB_(ID|NAME|SCRIPT)|PE|PE_HOSTFILE|ARC|QUEUE|REQUEST"
        r"|N(SLOTS|HOSTS|QUEUES)|RESTARTED"
    )

    @classmethod
    def check_site(cls, site: ClusterSite) -> None:
        if site.cores is None:
            remedy = "add `cores`, with the number on each node"
            raise InputError("Grid Engine has no one way to take a whole node", remedy, "cores")
        if site.nodes * site.cores > 1 and not site.parallel_environment:
            remedy = "add `parallel_environment`; `qconf -spl` lists them"
            raise InputError("more than one core needs a parallel environment", remedy, "cores")
        if site.gpus:
            remedy = "ask for them under `options`, like `-l gpu=1`"
            raise InputError("each Grid Engine has its own name for GPUs", remedy, "gpus")

    def submit(self, site: ClusterSite, job: Job) -> str:
        given = {
            "-N": job.name,
            "-q": site.partition,
            "-A": site.account,
            "-l": f"h_rt={math.ceil(job.seconds)}",
            "-o": job.log.name,
            "-hold_jid": job.after,
        }
        options = [*flags(dict(given)), "-terse", "-cwd", "-S", "/bin/bash", "-j", "y", "-r", "n"]
        if site.parallel_environment:
            options += ["-pe", site.parallel_environment, str(site.nodes * (site.cores or 1))]
        # Without `-w e`, a request that no queue can meet would wait for ever.
        command = ("qsub", *options, "-w", "e", *site.options)
        return self._id_in(self._ask(*command, script=job.script, folder=job.log.parent), r"^\d+$")

    def _queue(self) -> list[Queued]:
        return [
            Queued(
                job,
                entry.findtext("JB_name", ""),
                f"{entry.get('state')} {entry.findtext('queue_name', '')}".strip(),
                self._error_of(job) if "E" in entry.findtext("state", "") else "",
            )
            for job, entry in self._entries().items()
        ]

    def cancel(self, jobs: Sequence[str]) -> None:
        self._ask("qdel", *jobs)

    def this_job(self) -> str:
        is_usable = "SGE_JOB_SPOOL_DIR" in self._environment and shutil.which("qrsh")
        return self._environment.get("JOB_ID", "") if is_usable else ""

    def hosts(self) -> list[Host]:
        """A host has a line for each of its queues: its name, then its slots."""
        slots = Counter[str]()
        if file := self._environment.get("PE_HOSTFILE"):
            for name, count, *_ in map(str.split, Path(file).read_text().splitlines()):
                slots[name] += int(count)
        slots = slots or Counter([self._environment["HOSTNAME"]])
        return [Host(name, name, count) for name, count in slots.items()]

    def start_on_each(self, hosts: Sequence[Host], command: Sequence[str]) -> list[list[str]]:
        return [
            with_host(command, host)
            if is_this_node(host)
            else ["qrsh", "-inherit", "-nostdin", host.name, shlex.join(with_host(command, host))]
            for host in hosts
        ]

    def launcher_variables(self) -> dict[str, str]:
        return super().launcher_variables() | self._variables(_OF_THE_CLUSTER)

    def seconds_left(self) -> float | None:
        entry = self._entries("-r")[self.this_job()]
        if not (limit := entry.findtext("hard_request[@name='h_rt']")):
            return None
        started = datetime.fromisoformat(entry.findtext("JAT_start_time", ""))
        return started.timestamp() + clock_seconds(limit) - time.time()

    def _entries(self, *options: str) -> dict[str, ElementTree.Element]:
        listing = self._ask("qstat", "-xml", "-u", self._user, "-s", "prs", *options)
        entries = ElementTree.fromstring(listing).iter("job_list")
        return {entry.findtext("JB_job_number", ""): entry for entry in entries}

    def _error_of(self, job: str) -> str:
        reasons = re.findall(r"(?m)^error reason\s+\d*:\s*(.+)", self._ask("qstat", "-j", job))
        return "; ".join(reasons) or "it is in the error state"

    def _command_variables(self) -> dict[str, str]:
        return self._bare_variables(_OF_THE_CLUSTER)
