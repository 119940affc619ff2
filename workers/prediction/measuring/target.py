"""A platform to run on, real or simulated, and how a program gets started there."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workers.build.flags import Flags
from workers.build.toolchain import Toolchain, search_path
from workers.errors import InputError
from workers.prediction.analysis.trace import REFUSAL
from workers.process import template
from workers.process.attempt import Attempt
from workers.process.files import published
from workers.process.watcher import Completion
from workers.variability.ranks import MPI_DEFAULTS, across_nodes

SIMGRID = "simgrid"
LIBRARIES = {
    "openmpi": ("mpicc.openmpi", "mpicxx.openmpi", "mpirun.openmpi"),
    "mpich": ("mpicc.mpich", "mpicxx.mpich", "mpirun.mpich"),
    SIMGRID: ("smpicc", "smpicxx", "smpirun"),
}
"""Their commands, as a system that has several names them."""
_LIBRARY_SETUP = re.compile(rf"export PATH=.*/native/({'|'.join(LIBRARIES)})'?:\"\$PATH\"")
_SIMULATED = ("--cfg=smpi/simulate-computation:no", "--log=root.thres:warning")
_YIELDING = {"OMPI_MCA_mpi_yield_when_idle": "1"}


@dataclass(frozen=True)
class Target:
    name: str
    toolchain: Toolchain
    """Its set-up lines put the MPI library's commands on PATH."""
    flags: Flags
    launcher: str = "mpirun -n ${ranks}"
    cluster: str = ""
    """The digest of SimGrid's platform file, if it is simulated."""
    options: tuple[str, ...] = ()
    ranks_per_node: int = 0
    """If it has several nodes."""


def library_setup(library: str, path: str, home: Path) -> str:
    """A set-up line that makes `mpicc`, `mpicxx` and `mpirun` this library's."""
    folder = home / "native" / library
    for name, command in zip(("mpicc", "mpicxx", "mpirun"), LIBRARIES[library], strict=True):
        if not (found := shutil.which(command, path=path)):
            remedy = (
                "install it"
                if library == SIMGRID
                else "install it, or load it with `setup:` instead"
            )
            raise InputError(f"there is no `{command}`", remedy)
        with published(folder / name) as draft:
            draft.write_text(f'#!/bin/sh\nexec {shlex.quote(found)} "$@"\n')
            draft.chmod(0o755)
    return f'export PATH={shlex.quote(str(folder))}:"$PATH"'


def in_this_home(target: Target, attempt: Attempt) -> Target:
    """Make its library's commands again, since the home folder may have moved or been purged."""
    setup: tuple[str, ...] = ()
    for line in target.toolchain.setup:
        if ours := _LIBRARY_SETUP.fullmatch(line):
            line = library_setup(ours[1], search_path(setup, attempt), attempt.workplace.home)
        setup += (line,)
    return replace(target, toolchain=replace(target.toolchain, setup=setup))


def check_commands(path: str) -> None:
    if not shutil.which("mpicc", path=path):
        raise InputError("there is no `mpicc`", "install MPI, or load it with `setup:`")


def launch(
    target: Target,
    ranks: int,
    command: Sequence[str],
    environment: Mapping[str, str],
    timeout: float,
    attempt: Attempt,
    files: Sequence[tuple[str, bytes]] = (),
    protect: Sequence[str] = (),
) -> Completion:
    folder = attempt.fresh_folder("run")
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    cores = len(attempt.cores or os.sched_getaffinity(0))
    defaults = MPI_DEFAULTS | (_YIELDING if ranks > cores else {})
    variables = {
        k: v for k, v in defaults.items() if k not in attempt.workplace.environment
    } | dict(environment)
    if target.cluster or protect:  # for MPI's own files, such as SimGrid's copies of the program
        variables["TMPDIR"] = str(folder)
    if target.cluster:
        attempt.artifacts.copy(target.cluster, folder / "cluster.xml")
        launcher = (
            "mpirun",
            "-np",
            str(ranks),
            "-platform",
            "cluster.xml",
            *_SIMULATED,
            *target.options,
        )
    elif 0 < target.ranks_per_node < ranks:
        passed = (f"{name}={value}" for name, value in environment.items())
        launcher = (*across_nodes(attempt.workplace.span, ranks, folder, timeout), "env", *passed)
    else:
        launcher = template.parse(target.launcher).arguments({"ranks": str(ranks)})
    # The launcher is sought on the toolchain's PATH.
    words = ["env", *launcher, *command]
    return attempt.run(
        words, timeout=timeout, folder=folder, environment=variables, protect=protect
    )


def complaint(ran: Completion) -> str:
    """The program, or SimGrid, says what went wrong long before the launcher's last line."""
    critical = re.search(r"/(?:CRITICAL|ERROR)\] (.+)", ran.log)
    if critical:
        return critical[1][:300]
    refusal = REFUSAL.search(ran.log.partition("-" * 40)[0])
    return refusal[0].strip()[:300] if refusal else ran.complaint.rstrip(":- ")
