"""Slurm, through its commands."""

import math
import re
import shutil
from collections.abc import Sequence

from orchestrator.batch.scheduler import Host, Job, Queued, Scheduler, clock_seconds
from orchestrator.model.site import ClusterSite

_OF_THE_JOB = (
    r"SLURM_(CONF|CONF_SERVER|JWT|MPI_TYPE|JOB_?ID|(JOB_)?NODELIST|TASKS_PER_NODE"
    r"|JOB_CPUS_PER_NODE)"
)
_WOULD_STEER = re.compile(
    r"(SLURM|SLURMD|SRUN|SINFO|SQUEUE|SCANCEL)_(?!CONF|JWT)\w+"
    r"|SBATCH_(ARRAY_INX|CLUSTERS|ERROR|WAIT|EXPORT)"
)
"""Slurm takes these for options. Of sbatch's, the others are the user's own defaults."""
_WITH_HOST = 'exec "$@" "$SLURMD_NODENAME" "${SLURM_CPUS_ON_NODE:-0}"'


class Slurm(Scheduler):
    title = "Slurm"
    commands = ("sbatch", "srun")
    # Every breach of a policy mentions the "job submit limit", so only the reason's name tells.
    passing = (
        r"(Max|Grp)Submit|temporarily|timed out|Unable to contact|Connection refused|Rate limit"
        r"|connection failure|Zero Bytes|standby mode|queue full|submissions disabled"
    )
    reserved_options = (
        r"--(wrap|dependency|output|error|time|nodes|export|requeue|array|chdir|job-name"
        r"|clusters?)(=.*)?|-[doetNaDJM].*"
    )
    job_variables = r"SLURMD?_(?!CONF|JWT|MPI_TYPE)\w+|SRUN_\w+"
    launcher = "srun --nodelist=${hosts} --nodes=${nodes} --ntasks=${ranks} --whole --cpu-bind=none"

    def submit(self, site: ClusterSite, job: Job) -> str:
        given = {
            "job-name": job.name,
            "nodes": site.nodes,
            "ntasks-per-node": 1,
            "cpus-per-task": site.cores,
            "gres": site.gpus and f"gpu:{site.gpus}",
            "partition": site.partition,
            "account": site.account,
            "time": math.ceil(job.seconds / 60),
            "output": str(job.log).replace("%", "%%"),
            "dependency": job.after and f"afterany:{job.after}",
        }
        options = [f"--{name}={value}" for name, value in given.items() if value]
        options += ["--parsable", "--export=NONE", "--no-requeue", "--no-kill"]
        options += ["--open-mode=append", *["--exclusive"] * (site.cores is None)]
        reply = self._ask("sbatch", *options, *site.options, script=job.script)
        return self._id_in(reply, r"^(?:Submitted batch job )?(\d+)(?:;\S+)?$")

    def _queue(self) -> list[Queued]:
        listing = self._squeue("--all", f"--user={self._user}", "--format=%i|%T|%R|%j")
        jobs = (line.split("|", 3) for line in listing.splitlines())
        return [Queued(job, name, f"{state.lower()} {where}") for job, state, where, name in jobs]

    def cancel(self, jobs: Sequence[str]) -> None:
        self._ask("scancel", "--quiet", *jobs)

    def this_job(self) -> str:
        # A login to a job's node has only the id, and a container in a job has no srun.
        is_usable = "SLURM_JOB_NODELIST" in self._environment and shutil.which("srun")
        return self._environment.get("SLURM_JOB_ID", "") if is_usable else ""

    def hosts(self) -> list[Host]:
        nodes = f"--nodes={self._environment['SLURM_JOB_NODELIST']}"
        listing = self._ask("sinfo", "--noheader", "--Node", "--all", "--format=%N %o", nodes)
        addresses = dict(map(str.split, listing.splitlines()))
        cores = int(self._environment.get("SLURM_CPUS_ON_NODE", 0))  # a step asks on each node
        return [Host(name, address, cores) for name, address in addresses.items()]

    def start_on_each(self, hosts: Sequence[Host], command: Sequence[str]) -> list[list[str]]:
        step = [f"--nodes={len(hosts)}", f"--ntasks={len(hosts)}", "--ntasks-per-node=1"]
        # One node's loss must not end the others.
        step += ["--no-kill", "--kill-on-bad-exit=0", "--wait=0"]
        # This step is no MPI program, whatever the site starts ranks with.
        step += ["--overlap", "--whole", "--cpu-bind=none", "--mpi=none"]
        # Where our folder is missing Slurm starts in /tmp, from which Python would import.
        step += ["--chdir=/"]
        # Steps are told of the job alone. With SLURM_CPUS_PER_TASK, say, srun ignores --whole.
        others = sorted(self._environment.keys() - self._variables(_OF_THE_JOB).keys())
        unsteered = ["env", *(f"--unset={name}" for name in filter(_WOULD_STEER.fullmatch, others))]
        return [[*unsteered, "srun", *step, "/bin/sh", "-c", _WITH_HOST, "sh", *command]]

    def launcher_variables(self) -> dict[str, str]:
        return self._variables(_OF_THE_JOB) | {"SLURM_OVERLAP": "1"}

    def seconds_left(self) -> float | None:
        left = self._squeue(f"--job={self.this_job()}", "--format=%L").strip()
        return clock_seconds(left) if left[:1].isdigit() else None

    def _squeue(self, *options: str) -> str:
        return self._ask("squeue", "--noheader", *options)

    def _command_variables(self) -> dict[str, str]:
        return {k: v for k, v in self._environment.items() if not _WOULD_STEER.fullmatch(k)}
