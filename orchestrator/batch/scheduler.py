"""The contract that every batch scheduler is behind."""

import os
import pwd
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from orchestrator.model.site import ClusterSite
from workers.errors import InputError, UnfinishedError
from workers.process.watcher import Watcher

COMMAND_SECONDS = 120.0
MPIRUN = "mpirun -host ${hosts} -n ${ranks}"
"""Open MPI, MPICH and Intel MPI all take this, and find the scheduler by its variables."""
RANKS_IN_TURN = {
    "OMPI_MCA_rmaps_base_mapping_policy": "node",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": "node:oversubscribe",
}
"""Left alone, Open MPI would take each host that is named for a single slot."""
_FINDS_PROGRAMS = re.compile(r"PATH|LD_LIBRARY_PATH|HOME|USER|LOGNAME|TZ|KRB5CCNAME")


class BusyError(UnfinishedError):
    """The scheduler will not take or answer this now, but may later."""


@dataclass(frozen=True)
class Job:
    name: str
    script: str
    seconds: float
    log: Path
    after: str = ""
    """A job that has to end first, in whatever way."""


@dataclass(frozen=True)
class Queued:
    """A job that has not ended."""

    id: str
    name: str
    state: str
    fault: str = ""
    """Why it will never start, though the scheduler keeps it."""


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    cores: int = 0
    """How many are ours. 0 stands for all that a process there may use."""


class Scheduler(ABC):
    """Promised by an adapter: a job gets none of the submitter's variables, its standard output
    and error go to its log, and the scheduler does not start it again after a failure.

    Not promised: that a failed `submit` has submitted nothing, or that a job is warned of its end.
    """

    title: ClassVar[str]
    commands: ClassVar[tuple[str, ...]]
    """Those by which it is recognised on PATH."""
    passing: ClassVar[str]
    """A pattern for the refusals that waiting may cure."""
    reserved_options: ClassVar[str]
    """A pattern for the options that a site may not give, since they are ours to set."""
    job_variables: ClassVar[str]
    """A pattern for the variables that describe one job, and so must not reach another."""
    launcher: ClassVar[str] = MPIRUN
    """What starts ranks on several nodes, unless the site names something else."""

    def __init__(self, home: Path, site: ClusterSite | None = None) -> None:
        """There is no site in an allocation that the user has made."""
        self.site = site
        self._home = home
        self._environment = dict(os.environ)
        self._user = pwd.getpwuid(os.getuid()).pw_name

    @classmethod
    def is_installed(cls) -> bool:
        return all(map(shutil.which, cls.commands))

    @classmethod
    def check_site(cls, site: ClusterSite) -> None:
        """Raise InputError, with a key for its place, if this scheduler cannot serve the site."""
        return

    # On a login node, or in a job:

    @abstractmethod
    def submit(self, site: ClusterSite, job: Job) -> str:
        """Return the job's id."""

    @abstractmethod
    def _queue(self) -> list[Queued]: ...

    def queue(self) -> dict[str, Queued]:
        """List this user's jobs. No failure says anything of them, so each is a `BusyError`."""
        try:
            return {job.id: job for job in self._queue()}
        except InputError as error:
            raise BusyError(error.problem) from None
        except (ValueError, LookupError, SyntaxError) as error:
            raise BusyError(f"{self.title}'s list of jobs cannot be read: {error}") from None

    @abstractmethod
    def cancel(self, jobs: Sequence[str]) -> None:
        """It may raise InputError if one of them has just ended."""

    def why_ended(self, job: str) -> str:
        """Give the scheduler's words for a job that it took, and then never started."""
        return ""

    # In a job:

    @abstractmethod
    def this_job(self) -> str:
        """Return the id of the allocation that this process is in and can use, if any."""

    @abstractmethod
    def hosts(self) -> list[Host]:
        """List the allocation's nodes, the job script's first."""

    @abstractmethod
    def start_on_each(self, hosts: Sequence[Host], command: Sequence[str]) -> list[list[str]]:
        """Return commands that between them run this one once on each host, and last as long.

        It is given two more arguments: the host's name, and its cores.
        """

    def launcher_variables(self) -> dict[str, str]:
        """Return what the launcher of ranks has to know of the job."""
        return RANKS_IN_TURN | self._variables(self.job_variables)

    @abstractmethod
    def seconds_left(self) -> float | None:
        """Return None if the allocation has no limit."""

    # For adapters:

    def _variables(self, pattern: str) -> dict[str, str]:
        return {k: v for k, v in self._environment.items() if re.fullmatch(pattern, k)}

    def _command_variables(self) -> dict[str, str]:
        """Return the variables of the scheduler's own commands."""
        return self._environment

    def _bare_variables(self, pattern: str) -> dict[str, str]:
        """Return few, for where a site's defaults can have all of them copied into a job."""
        return self._variables(f"{_FINDS_PROGRAMS.pattern}|{pattern}")

    def _ask(self, *command: str, script: str = "", folder: Path | None = None) -> str:
        variables = self._command_variables() | {"LC_ALL": "C"}
        with Watcher(self._home) as watcher:
            (stdin := watcher.scratch / "script").write_text(script)
            where = folder or self._home
            done = watcher.run(command, where, variables, COMMAND_SECONDS, str(stdin))
        if done.exit.ok:
            return done.text
        said = done.stderr.decode(errors="replace").strip() or done.text.strip()
        reason = "; ".join(said.splitlines()) or f"{command[0]}: {done.exit}"
        if done.exit.timed_out or done.exit.status < 0 or re.search(self.passing, reason):
            raise BusyError(reason)
        is_absent = done.exit.status == 127
        remedy = f"run this where {command[0]} is" if is_absent else "check the site file"
        raise InputError(f"{self.title} refused: {reason}", remedy)

    def _id_in(self, reply: str, pattern: str) -> str:
        """Find a job's id among whatever a site's wrappers print around it."""
        if not (found := re.findall(pattern, reply, re.MULTILINE)):
            problem = f"{self.title} named no job, and said: {reply.strip() or 'nothing'}"
            raise InputError(problem, "check the site file's `options`")
        return str(found[-1])


def with_host(command: Sequence[str], host: Host) -> list[str]:
    return [*command, host.name, str(host.cores)]


def is_this_node(host: Host) -> bool:
    return host.name.partition(".")[0] == os.uname().nodename.partition(".")[0]


def flags(given: dict[str, object]) -> list[str]:
    """Write each option that has a value as two words."""
    return [word for name, value in given.items() if value for word in (name, str(value))]


def clock_seconds(text: str) -> float:
    """Read [[days-]hours:]minutes:seconds, or seconds alone."""
    parts = reversed(re.split("[-:]", text.strip()))
    return sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
