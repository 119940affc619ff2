"""`doctor --site`: submits a one-minute job that tries what a night will need, and waits for it."""

import contextlib
import dataclasses
import secrets
import shlex
import shutil
import sys
import time
from pathlib import Path

from orchestrator.batch import handover
from orchestrator.batch.allocation import asking_again
from orchestrator.batch.chain import CANCEL_SECONDS, FIRST_PAUSE, Say
from orchestrator.batch.registry import scheduler_of
from orchestrator.batch.scheduler import BusyError, Job, Scheduler
from orchestrator.model.codec import decode, encode
from orchestrator.model.site import ClusterSite
from orchestrator.setup import site_probe
from orchestrator.setup.dependencies import Item
from orchestrator.setup.site_probe import CHECKS, REPORT, REQUEST, Request, verdict
from workers.errors import InputError
from workers.process.artifacts import file_digest

JOB_SECONDS = 60.0
MAX_PAUSE = 30.0
_OUTPUT, _SET_UP = "output", "set-up"
"""The first is the script's alone, where the log has the scheduler's remarks too."""
_COMPILERS = ("cc", "gcc", "g++", "gfortran", "clang")


def check_site(site: ClusterSite, home: Path, say: Say) -> list[Item]:
    """Return an item for each check. One that could not be made fails, and says why."""
    folder = handover.private_folder(home) / f"doctor-{secrets.token_hex(4)}"
    folder.mkdir()
    try:
        found = _run_job(site, home, folder, say)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    made = {each.name: each for each in found}
    first = next((name for name in CHECKS if name in made and not made[name].found), "")
    unchecked = f"not checked; mend `{first}` first"
    return [made.get(name) or verdict(name, "", unchecked) for name in CHECKS]


def _run_job(site: ClusterSite, home: Path, folder: Path, say: Say) -> list[Item]:
    scheduler, job = scheduler_of(site, home), _job(site, home, folder)
    try:
        identity = scheduler.submit(site, job)
    except (InputError, BusyError) as error:
        return [verdict("scheduler", "", str(error))]
    say(f"waiting for job {identity}; Ctrl-C cancels it")
    try:
        fault = _wait(scheduler, identity, say)
    finally:
        with contextlib.suppress(BusyError, InputError):
            if identity in asking_again(CANCEL_SECONDS, scheduler.queue):
                scheduler.cancel([identity])
    taken = verdict("scheduler", f"{scheduler.title} took job {identity}")
    left = {path.name for path in folder.iterdir()}  # a listing gets past NFS's cache
    name = _OUTPUT if _OUTPUT in left else job.log.name
    log = (folder / name).read_text(errors="replace").strip()[-600:] if name in left else ""
    if REPORT in left:
        items = decode((folder / REPORT).read_bytes(), list[Item])
        cut_short = f"the job ended while ranks were tried: {log or 'no message'}; try `launcher`"
        return [taken, verdict("MPI", "", cut_short), *items]
    if _OUTPUT not in left:
        with contextlib.suppress(BusyError, InputError):
            fault = fault or scheduler.why_ended(identity)
        cause = fault or log or "it was cancelled, or its node cannot see that folder"
        remedy = "set SWEEPYARD_HOME to a folder that all nodes share"
        return [
            taken,
            verdict("shared folder", "", f"the job left nothing in {home}: {cause}; {remedy}"),
        ]
    if _SET_UP not in left:
        return [taken, verdict("modules", "", f"a `setup` line failed: {log}; try it in bash")]
    remedy = f"install it where nodes see {sys.executable}, and load what that needs in `setup`"
    return [taken, verdict("nodes", "", f"Sweepyard did not run in the job: {log}; {remedy}")]


def _job(site: ClusterSite, home: Path, folder: Path) -> Job:
    """Write the job as a run's would be, with marks that show how far it gets."""
    output, set_up = (shlex.quote(str(folder / name)) for name in (_OUTPUT, _SET_UP))
    paths = {Path(path).resolve() for path in map(shutil.which, _COMPILERS) if path}
    request = Request(site, {str(path): file_digest(path) for path in sorted(paths)})
    (folder / REQUEST).write_bytes(encode(request))
    variables = handover.exports(handover.portable_variables()) + f"exec > {output} 2>&1\n"
    handover.write_privately(folder / "variables", variables)
    marked = dataclasses.replace(site, setup=(*site.setup, f": > {set_up}"))
    command = [sys.executable, "-P", "-m", site_probe.__name__, str(folder)]
    script = handover.job_script(marked, home, folder / "variables", command)
    return Job(f"sweepyard-{folder.name}", script, JOB_SECONDS, folder / "log")


def _wait(scheduler: Scheduler, job: str, say: Say) -> str:
    """Wait for its end, and return the scheduler's reason if it can never start."""
    pause = FIRST_PAUSE
    while True:
        time.sleep(pause)
        try:
            queued = scheduler.queue().get(job)
            if not queued or queued.fault:
                return queued.fault if queued else ""
        except BusyError as error:
            say(str(error))
        pause = min(1.2 * pause, MAX_PAUSE)
