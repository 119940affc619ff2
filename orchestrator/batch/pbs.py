"""PBS Professional and OpenPBS, through their commands. Torque asks for nodes in another way."""

import math
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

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

_STATES = {"Q": "pending", "H": "held", "W": "waiting", "R": "running", "E": "exiting"}


class Pbs(Scheduler):
    title = "PBS"
    commands = ("qsub", "pbsnodes")
    passing = (
        r"cannot connect to server|Connection (refused|reset|timed out)|Communication failure"
        r"|Maximum number of jobs|would exceed .*per-(user|group|project) limit"
        r"|Queue is not enabled"
    )
    reserved_options = r"-[VvNoejkrJIS].*|(-[lW])?(.*,)?(walltime|select|depend|block)=.*"
    job_variables = r"PBS_(?!CONF_FILE|DEFAULT|SERVER|EXEC|HOME)\w+|NCPUS"

    def submit(self, site: ClusterSite, job: Job) -> str:
        each = {"ncpus": site.cores, "mpiprocs": site.cores, "ngpus": site.gpus}
        chunk = "".join(f":{name}={count}" for name, count in each.items() if count)
        place = "scatter" if site.cores else "scatter:excl"
        given = {
            "-N": job.name,
            "-q": site.partition,
            "-A": site.account,
            "-o": job.log.name,
            "-W": job.after and f"depend=afterany:{job.after}",
        }
        options = [*flags(dict(given)), "-S", "/bin/bash", "-r", "n", "-j", "oe", "-k", "oed"]
        options += ["-l", f"select={site.nodes}{chunk}", "-l", f"place={place}"]
        options += ["-l", f"walltime={math.ceil(job.seconds)}"]
        reply = self._ask("qsub", *options, *site.options, script=job.script, folder=job.log.parent)
        return self._id_in(reply, r"^\d+\.\S+$")

    def _queue(self) -> list[Queued]:
        """`qstat -u` would cut ids and names short. Neither command lists a finished job."""
        jobs = self._ask("qselect", "-u", self._user).split()
        return [
            Queued(
                job,
                facts["Job_Name"],
                _STATES.get(facts["job_state"], facts["job_state"]),
                facts["comment"] if "too many failed attempts" in facts.get("comment", "") else "",
            )
            for job, facts in (self._attributes(jobs) if jobs else {}).items()
        ]

    def cancel(self, jobs: Sequence[str]) -> None:
        self._ask("qdel", *jobs)

    def this_job(self) -> str:
        is_usable = self._node_lines() and shutil.which("pbsdsh")
        return self._environment.get("PBS_JOBID", "") if is_usable else ""

    def hosts(self) -> list[Host]:
        lines = self._node_lines()
        if self.site:
            return [Host(name, name, self.site.cores or 0) for name in dict.fromkeys(lines)]
        cores = int(self._environment.get("NCPUS", 1))
        return [Host(name, name, max(cores, lines.count(name))) for name in dict.fromkeys(lines)]

    def start_on_each(self, hosts: Sequence[Host], command: Sequence[str]) -> list[list[str]]:
        """pbsdsh counts the lines of the node file, which has one for each rank."""
        lines = self._node_lines()
        return [
            ([] if is_this_node(host) else ["pbsdsh", "-n", str(lines.index(host.name)), "--"])
            + with_host(command, host)
            for host in hosts
        ]

    def seconds_left(self) -> float | None:
        (facts,) = self._attributes([self.this_job()]).values()
        if not (limit := facts.get("Resource_List.walltime")):
            return None
        return time.mktime(time.strptime(facts["stime"])) + clock_seconds(limit) - time.time()

    def _node_lines(self) -> list[str]:
        file = Path(self._environment.get("PBS_NODEFILE", ""))
        return file.read_text().split() if file.is_file() else []

    def _attributes(self, jobs: Sequence[str]) -> dict[str, dict[str, str]]:
        """Read `qstat -f`, in which a line that starts with a tab goes on from the last."""
        text = self._ask("qstat", "-f", *jobs).replace("\n\t", "")
        blocks = (block.partition("\n") for block in re.split(r"(?m)^Job Id: ", text)[1:])
        found = {job.strip(): dict(re.findall(r"(?m)^ +(\S+) = (.*)$", b)) for job, _, b in blocks}
        if len(found) != len(jobs):
            raise ValueError(f"qstat described {len(found)} of {len(jobs)} jobs")
        return found

    def _command_variables(self) -> dict[str, str]:
        return self._bare_variables(r"PBS_(CONF_FILE|DEFAULT|SERVER|EXEC|HOME)")
