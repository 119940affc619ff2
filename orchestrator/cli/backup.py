"""`backup` and `restore`."""

import zipfile
from pathlib import Path

from orchestrator.cli.output import ExitStatus, Json, print_json
from orchestrator.model.phrases import counted
from orchestrator.model.settings import Settings
from orchestrator.model.terminal import printable, say
from orchestrator.store import backup as backups
from orchestrator.store import queries
from orchestrator.store.database import describe, open_store
from workers.errors import InputError


def backup(file: Path, /, *, json: Json = False) -> int:
    if not file.parent.is_dir():
        raise InputError(f"there is no folder {file.parent}", "make it, or name another file")
    if file.exists() and not _may_replace(file):
        raise InputError(f"{file} exists, and is no backup", "name another file")
    settings = Settings.from_environment()
    with open_store(settings) as store:
        if file.exists() and file.stat().st_size and not queries.list_runs(store, 1):
            problem = f"{describe(store)} has no run, and would replace the backup {file}"
            raise InputError(problem, "check SWEEPYARD_HOME, or did you mean `restore`?")
        copied = backups.back_up(store, settings.home, file)
    if json:
        print_json(copied)
    else:
        print(printable(f"{file} has {_contents(copied)}."))
    if copied.unreadable:
        lacking = f"{counted(len(copied.unreadable), 'artifact')}, such as {copied.unreadable[0]}"
        say(f"it lacks {lacking}; have their owners open them to you, or make backups too")
    return ExitStatus.FOUND if copied.unreadable else ExitStatus.FINISHED


def restore(file: Path, /, *, json: Json = False) -> None:
    settings = Settings.from_environment()
    with open_store(settings) as store:
        copied = backups.restore(store, settings.home, file)
    if json:
        print_json(copied)
    else:
        print(f"Restored {_contents(copied)}.")


def _may_replace(file: Path) -> bool:
    if not (file.is_file() and zipfile.is_zipfile(file)):
        return file.is_file() and not file.stat().st_size
    with zipfile.ZipFile(file) as archive:
        return backups.MANIFEST in archive.namelist()


def _contents(copied: backups.Copied) -> str:
    return f"{counted(copied.runs, 'run')} and {counted(copied.artifacts, 'artifact')}"
