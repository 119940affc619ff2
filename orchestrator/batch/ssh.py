"""A few workstations with no scheduler, reached by ssh. ssh_jobs.sh keeps their queue."""

import math
import secrets
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from orchestrator.batch.scheduler import RANKS_IN_TURN, Host, Job, Queued, Scheduler, with_host
from orchestrator.model.site import ClusterSite
from workers.errors import InputError

_UNATTENDED = ("-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=15")


class Ssh(Scheduler):
    title = "ssh"
    commands = ("ssh",)
    passing = r"timed out|Connection (refused|reset|closed)|No route to host|unreachable|Temporary"
    reserved_options = r"-[fnNtGVOW]"
    job_variables = r"SWEEPYARD_JOB_(ID|ENDS)"

    @classmethod
    def check_site(cls, site: ClusterSite) -> None:
        if site.nodes != len(site.hosts):
            remedy = "list the machines under `hosts`, and leave `nodes` out"
            raise InputError("a job takes every host", remedy, "nodes")
        for key in ("partition", "account", "gpus"):
            if getattr(site, key):
                raise InputError(f"plain hosts have no `{key}` to ask for", "leave it out", key)
        if site.jobs > 1:
            raise InputError("jobs on plain hosts take turns", "leave `jobs` out", "jobs")

    def submit(self, site: ClusterSite, job: Job) -> str:
        """Jobs take turns, so one that is submitted by another follows it."""
        identity, seconds = secrets.token_hex(4), str(math.ceil(job.seconds))
        reply = self._on_first("submit", identity, job.name, seconds, str(job.log), job.script)
        return self._id_in(reply, rf"^{identity}$")

    def _queue(self) -> list[Queued]:
        lines = self._on_first("list").splitlines()
        jobs = (line.split()[1:] for line in lines[: lines.index("end")] if line.startswith("job "))
        return [Queued(job, name, state) for job, name, state, _ in jobs]

    def cancel(self, jobs: Sequence[str]) -> None:
        self._on_first("cancel", *jobs)

    def this_job(self) -> str:
        return self._environment.get("SWEEPYARD_JOB_ID", "") if self.site else ""

    def hosts(self) -> list[Host]:
        return [Host(name, self._address(name), self._site.cores or 0) for name in self._site.hosts]

    def start_on_each(self, hosts: Sequence[Host], command: Sequence[str]) -> list[list[str]]:
        first, *others = hosts
        remote = ([*self._ssh, host.name, shlex.join(with_host(command, host))] for host in others)
        return [with_host(command, first), *remote]

    def launcher_variables(self) -> dict[str, str]:
        names = ("OMPI_MCA_plm_rsh_args", "PRTE_MCA_plm_ssh_args", "HYDRA_LAUNCHER_EXTRA_ARGS")
        return RANKS_IN_TURN | dict.fromkeys(names, " ".join(self._ssh[1:]))

    def seconds_left(self) -> float | None:
        return float(self._environment["SWEEPYARD_JOB_ENDS"]) - time.time()

    @property
    def _site(self) -> ClusterSite:
        assert self.site, "only a site names hosts"
        return self.site

    @property
    def _ssh(self) -> list[str]:
        return ["ssh", *self._site.options, *_UNATTENDED]

    def _address(self, name: str) -> str:
        """A name may be an alias in the user's configuration."""
        settings = (line.partition(" ") for line in self._ask(*self._ssh, "-G", name).splitlines())
        return next(value for key, _, value in settings if key == "hostname")

    def _on_first(self, *words: str) -> str:
        """All goes by standard input, so the login shell there may be of any kind."""
        first = self._site.hosts[0]
        arguments = shlex.join([str(self._home), first, *words])
        script = f"set -- {arguments}\n{Path(__file__).with_name('ssh_jobs.sh').read_text()}"
        return self._ask(*self._ssh, first, "bash", "-s", script=script)
