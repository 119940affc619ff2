"""Flux, through its commands. A batch job is an instance of its own, inside the system's."""

import functools
import math
from collections.abc import Sequence

from orchestrator.batch.scheduler import Host, Job, Queued, Scheduler
from orchestrator.model.site import ClusterSite

_NO_LIMIT = 2**32 - 1
_WITH_HOST = 'exec "$@" "$(flux hostlist -n "$(flux getattr rank)" instance)" 0'
"""A job's broker is bound to the cores that the job has, and so is all that it starts."""


class Flux(Scheduler):
    title = "Flux"
    commands = ("flux",)
    passing = (
        r"[Uu]nable to connect|Connection (refused|reset)|No route to host|timed out|temporarily"
        r"|submission is disabled|Upstream Flux broker is offline|max active jobs"
    )
    reserved_options = (
        r"--(wrap|dependency|output|error|time-limit|nodes|nslots|env|env-file|cwd|job-name)(=.*)?"
        r"|-[tNn].*"
    )
    job_variables = r"FLUX_\w+"
    launcher = "flux run --requires=host:${hosts} --nodes=${nodes} --ntasks=${ranks}"

    def submit(self, site: ClusterSite, job: Job) -> str:
        # `flux exec` hides no GPU, so a job that has some takes its nodes whole.
        is_whole = site.cores is None or site.gpus
        given = {
            "job-name": job.name,
            "nodes": site.nodes,
            "nslots": site.nodes,
            "cores-per-slot": site.cores,
            "gpus-per-slot": site.gpus,
            "queue": site.partition,
            "setattr": site.account and f"bank={site.account}",
            "time-limit": f"{math.ceil(job.seconds)}s",
            "output": job.log.name,
            "dependency": job.after and f"afterany:{job.after}",
        }
        options = [f"--{name}={value}" for name, value in given.items() if value]
        # The job's own broker needs these two, before any script of ours has run.
        options += ["--env=-*", "--env=PATH", "--env=LD_LIBRARY_PATH", "-o", "output.mode=append"]
        options += ["--exclusive"] * bool(is_whole)
        command = (*self._system, "batch", *options, *site.options)
        return self._id_in(self._ask(*command, script=job.script, folder=job.log.parent), r"^f\w+$")

    def _queue(self) -> list[Queued]:
        listing = self._jobs("{id.f58plain}|{state}|{nodelist}|{name}", "--count=0")
        jobs = (line.split("|", 3) for line in listing.splitlines())
        return [
            Queued(job, name, f"{'running' if state == 'RUN' else state.lower()} {where}".strip())
            for job, state, where, name in jobs
        ]

    def cancel(self, jobs: Sequence[str]) -> None:
        self._ask(*self._system, "cancel", *jobs)

    def why_ended(self, job: str) -> str:
        return self._jobs("{exception.note}", job).strip()

    def this_job(self) -> str:
        is_usable = "FLUX_URI" in self._environment and self.is_installed()
        job = self._environment.get("FLUX_ENCLOSING_ID", "") if is_usable else ""
        return job.replace("\N{LATIN SMALL LETTER F WITH HOOK}", "f")

    def hosts(self) -> list[Host]:
        return [
            Host(name, name) for name in self._ask("flux", "hostlist", "-e", "instance").split()
        ]

    def start_on_each(self, hosts: Sequence[Host], command: Sequence[str]) -> list[list[str]]:
        """Not as a job of the instance, which would leave no core for the ranks of a test."""
        return [["flux", "exec", "--noinput", "--dir=/", "sh", "-c", _WITH_HOST, "sh", *command]]

    def launcher_variables(self) -> dict[str, str]:
        """FLUX_URI differs from node to node, so a launcher is left the one of its own."""
        return {"FLUX_URI": "${FLUX_URI}"}

    def seconds_left(self) -> float | None:
        left = int(self._ask("flux", "job", "timeleft"))
        return None if left >= _NO_LIMIT else left

    @functools.cached_property
    def _system(self) -> tuple[str, ...]:
        """The command that reaches the outermost instance, however deep this process is."""
        return ("flux", *["--parent"] * int(self._ask("flux", "getattr", "instance-level")))

    def _jobs(self, form: str, *options: str) -> str:
        return self._ask(*self._system, "jobs", "--no-header", f"--format={form}", *options)

    def _command_variables(self) -> dict[str, str]:
        return self._environment | {"FLUX_F58_FORCE_ASCII": "1"}
