"""IBM Spectrum LSF 10, through its commands."""

import math
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Sequence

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

_STATES = {"PEND": "pending", "RUN": "running", "UNKWN": "out of touch"}
_NO_JOBS = "No unfinished job found"


class Lsf(Scheduler):
    title = "LSF"
    commands = ("bsub", "bjobs")
    passing = (
        r"not responding|LSF is down|Cannot connect to LSF|Please wait|threshold reached"
        r"|Failed in an LSF library call|Queue has been closed"
    )
    reserved_options = r"-(env|J|oo?|eo?|W|w|n|nnodes|cwd|r|K|I\w*)"
    job_variables = r"LSB_(?!DEFAULT|SHAREDIR|CONFDIR)\w+|LS_(JOBPID|SUBCWD|EXEC\w+)|LSF_PM_\w+"

    def submit(self, site: ClusterSite, job: Job) -> str:
        slots = site.cores or 1
        given = {
            "-J": job.name,
            "-n": site.nodes * slots,
            "-R": f"span[ptile={slots}]",
            "-gpu": site.gpus and f"num={site.gpus}",
            "-q": site.partition,
            "-P": site.account,
            "-W": math.ceil(job.seconds / 60),
            "-o": job.log.name,
            "-w": job.after and f"ended({job.after})",
        }
        options = [*flags(given), "-env", "none", "-rn", *["-x"] * (site.cores is None)]
        # LSF would hold the output back until the job has ended.
        interpreter, _, rest = job.script.partition("\n")
        script = f"{interpreter}\nexec >> {shlex.quote(str(job.log))} 2>&1\n{rest}"
        reply = self._ask("bsub", *options, *site.options, script=script, folder=job.log.parent)
        return self._id_in(reply, r"Job <(\d+)> is submitted")

    def _queue(self) -> list[Queued]:
        try:
            listing = self._fields("jobid stat job_name", "-u", self._user)
        except InputError as error:
            if _NO_JOBS not in error.problem:  # some versions count that as a failure
                raise
            return []
        # LSF mixes pleas for patience into its output, and then goes on to answer.
        lines = [line for line in listing.splitlines() if not re.search(self.passing, line)]
        jobs = (line.split("|", 2) for line in lines if line and line != _NO_JOBS)
        return [
            Queued(job, name, _STATES.get(state, state.lower()))
            for job, state, name in jobs
            if state not in ("DONE", "EXIT")
        ]

    def cancel(self, jobs: Sequence[str]) -> None:
        self._ask("bkill", *jobs)

    def this_job(self) -> str:
        is_usable = "LSB_MCPU_HOSTS" in self._environment and shutil.which("blaunch")
        return self._environment.get("LSB_JOBID", "") if is_usable else ""

    def hosts(self) -> list[Host]:
        words, slots = self._environment["LSB_MCPU_HOSTS"].split(), Counter[str]()
        for name, count in zip(words[::2], words[1::2], strict=True):
            slots[name] += int(count)
        is_whole = self.site and self.site.cores is None
        return [Host(name, name, 0 if is_whole else count) for name, count in slots.items()]

    def start_on_each(self, hosts: Sequence[Host], command: Sequence[str]) -> list[list[str]]:
        return [
            ([] if is_this_node(host) else ["blaunch", "-no-shell", host.name])
            + with_host(command, host)
            for host in hosts
        ]

    def launcher_variables(self) -> dict[str, str]:
        return super().launcher_variables() | self._variables(r"LSF_\w+")

    def seconds_left(self) -> float | None:
        listing = self._fields("run_time runtimelimit", "-hms", self.this_job())
        used, limit = listing.split()[-1].partition("/")[0].split("|")
        return None if limit == "-" else clock_seconds(limit) - clock_seconds(used)

    def _fields(self, names: str, *options: str) -> str:
        return self._ask("bjobs", "-noheader", "-o", f"{names} delimiter='|'", *options)

    def _command_variables(self) -> dict[str, str]:
        """With BSUB_QUIET, bsub would not name the job."""
        return {k: v for k, v in self._environment.items() if not k.startswith("BSUB_")}
