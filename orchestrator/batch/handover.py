"""Hands variables to a job and its nodes in files that only the user can read.

A scheduler is given none, because several show a job's variables to every user.
"""

import os
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from orchestrator.batch.registry import SCHEDULERS
from orchestrator.model.site import ClusterSite
from workers.build.toolchain import LOAD_MODULES
from workers.errors import InputError
from workers.process.environment import is_secret
from workers.process.files import published

_OF_ONE_PLACE = re.compile(
    r"_|PWD|OLDPWD|SHLVL|SHELLOPTS|BASHOPTS|BASH_VERSINFO|E?UID|PPID|HOST(NAME)?|DISPLAY|TERM|TMP"
    r"|(SSH|TMUX|DBUS|PMIX?|XDG_(RUNTIME|SESSION))(_\w+)?|KRB5CCNAME|ENVIRONMENT|OMP_NUM_THREADS"
    r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|RAY_(ADDRESS|AUTH_\w+)|"
    + "|".join(each.job_variables for each in SCHEDULERS.values())
)
"""True of one shell, node or job, and wrong in any other."""
_OUR_SECRETS = re.compile(r"SWEEPYARD_DATABASE_URL|PREFECT_\w+|PG[A-Z]+|SLURM_JWT")
_FUNCTION = re.compile(r"BASH_FUNC_([\w.:-]+)%%")


def private_folder(home: Path) -> Path:
    (folder := home / "jobs" / str(os.getuid())).parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o077:
        raise InputError(f"{folder} is open to other users", "remove it")
    return folder


def write_privately(file: Path, text: str) -> None:
    with published(file) as draft:
        draft.touch(0o600)
        draft.write_bytes(os.fsencode(text))


def portable_variables(secrets: Collection[str] = ()) -> dict[str, str]:
    """Return this process's variables that hold elsewhere, with no secret that a run can spare."""
    return {
        name: value
        for name, value in os.environ.items()
        if not _OF_ONE_PLACE.fullmatch(name)
        and (name in secrets or _OUR_SECRETS.fullmatch(name) or not is_secret(name, value))
    }


def exports(variables: Mapping[str, str]) -> str:
    """Write them for bash, with exported functions such as `module` and `spack`."""
    lines = []
    for name, value in variables.items():
        quoted = shlex.quote(value)
        if function := _FUNCTION.fullmatch(name):
            lines.append(f"eval {function[1]} {quoted} && export -f {function[1]}")
        elif name == "TMPDIR":  # one that the scheduler has made for the job is better
            lines.append(
                f'[ "${{TMPDIR:-/tmp}}" != /tmp -o ! -w {quoted} ] || export {name}={quoted}'
            )
        elif name.isascii() and name.isidentifier():
            lines.append(f"export {name}={quoted}")
    return "".join(f"{line}\n" for line in lines)


def job_script(site: ClusterSite, home: Path, variables: Path, command: Collection[str]) -> str:
    """Write a job's script, which others may be able to read."""
    folder = shlex.quote(str(home))
    start = [f"cd {folder} && . {shlex.quote(str(variables))} || exit", LOAD_MODULES, "set -e"]
    end = [f"export SWEEPYARD_HOME={folder}", f"exec {shlex.join(command)}"]
    return "\n".join(["#!/bin/bash", *start, *site.setup, *end, ""])
