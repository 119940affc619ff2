"""What a worker function is given: a private folder, the artifacts, and a way to run commands.

Every command that goes through an attempt is recorded, and becomes the trial's provenance.
"""

import errno
import functools
import os
import shutil
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import TracebackType
from typing import Self

from workers.process.artifacts import Artifacts
from workers.process.environment import inherited, is_secret
from workers.process.limits import settings_for
from workers.process.output import MAX_IN_MEMORY, Output
from workers.process.readers import EVERYONE, Readers, readers_by_mode, readers_of
from workers.process.redaction import Redactor
from workers.process.scratch import remove_folder
from workers.process.watcher import Completion, Exit, Protection, Watcher

SHORT_LOG = 4096
CULL_SECONDS = 2.0
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True, slots=True)
class Execution:
    """The record of one command. A long log keeps its two ends here, and all of it as an artifact.

    `environment` holds only what differs from the run's, and no secret.
    """

    arguments: tuple[str, ...]
    folder: str
    environment: dict[str, str]
    stdin: str
    exit: Exit
    log: str
    whole_log: str = ""
    from_cache: bool = False


@dataclass(frozen=True)
class Span:
    """How to start a program on several nodes, and which ones a trial holds."""

    launcher: str
    environment: Mapping[str, str]
    hosts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Originals:
    """The user's own files, of which a run works on copies."""

    protected: tuple[str, ...] = ()
    """What commands and tests cannot change, even by its full path."""
    readers: Readers = EVERYONE
    tree: str = ""
    """The source tree, from which files that were not stored are fetched."""


@dataclass(frozen=True)
class Workplace:
    """What the attempts of one run share on one node."""

    home: Path
    environment: Mapping[str, str]
    secrets: Mapping[str, str] = field(default_factory=dict)
    reuse_builds: bool = True
    span: Span | None = None
    limits: Mapping[str, int] = field(default_factory=dict)
    originals: Originals = Originals()


class Attempt:
    def __init__(self, workplace: Workplace, watcher: Watcher, cores: Sequence[int] = ()) -> None:
        self.workplace = workplace
        self.cores = cores
        self.folder = watcher.scratch / "trial"
        self.scratch = watcher.scratch
        """It outlasts the attempt, but not its worker."""
        self.artifacts = Artifacts.in_home(workplace.home, workplace.originals.readers)
        self.originals: set[Path] = set()
        """While a run is prepared, the user's files and folders that it has copies of."""
        self.executions: list[Execution] = []
        self._watcher = watcher
        self._has_spilled = False
        if not os.path.isdir(self.folder):
            self.folder.mkdir()
        if cores:
            watcher.pin(cores)

    def run(
        self,
        arguments: Sequence[str],
        *,
        timeout: float,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        stdin: str = "",
        record: bool = True,
        protect: Sequence[str] = (),
        whole: bool = False,
        overlay: Path | None = None,
    ) -> Completion:
        """Run a command with the run's environment, changed by `environment`.

        It cannot change the paths in `protect`. With `whole`, long output goes to files, which
        the completion's `streams` give until the next such command.
        """
        where = os.fspath(folder or self.folder)
        changes = environment or {}
        variables = {**self.workplace.environment, **self.workplace.secrets, **changes}
        watcher = self._watcher.protecting(protect) if protect else self._watcher
        limits = settings_for(self.workplace.limits)
        out, err = _spill_files(self.scratch) if whole else (None, None)
        streams = (Output(spill=out), Output(spill=err))
        completion = watcher.run(
            arguments, where, variables, timeout, stdin or os.devnull, limits, streams, overlay
        )
        self._has_spilled |= bool(streams[0].file or streams[1].file)
        if self.workplace.secrets:
            stdout, stderr = map(self.redactor.text, (completion.stdout, completion.stderr))
            completion = replace(completion, stdout=stdout, stderr=stderr)
        self._check_disk(completion)
        if not completion.exit.ok:
            self._check_spared(completion.exit)
        if record:
            public = {name: value for name, value in changes.items() if not is_secret(name, value)}
            log, whole_log = self._keep_log(self._log_of(completion))
            self.executions.append(
                Execution(tuple(arguments), where, public, stdin, completion.exit, log, whole_log)
            )
        return completion

    def can_protect(self, paths: Sequence[str]) -> bool:
        return self._watcher.protecting(paths).protection is not Protection.NONE

    @functools.cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.workplace.secrets)

    def keep_output(self, path: Path, kept: Artifacts | None = None) -> str:
        """Keep a file that a command wrote or linked to, without any secret in it."""
        kept = kept or self.artifacts
        is_ours = path.resolve().is_relative_to(self.scratch)
        readers = readers_by_mode(path) if is_ours else readers_of(path, kept.root)
        if self.redactor.is_in(path):
            return kept.keep(self.redactor.file(path), readers)
        return kept.keep_file(path, readers)

    def check_room(self) -> None:
        """Raise OSError if the disk is full, since a command may not notice that it cut a file."""
        probe = self.scratch / "room"
        try:
            with probe.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, 2**20)
        except OSError as error:
            if error.errno in _DISK_ERRORS:
                raise OSError(error.errno, error.strerror, str(self.scratch)) from None
        finally:
            probe.unlink(missing_ok=True)

    @property
    def last_log(self) -> str:
        return self.executions[-1].log if self.executions else ""

    def replace_log(self, log: bytes) -> None:
        """Replace the last command's log, where its streams are not what a reader would want."""
        short, whole = self._keep_log(log)
        self.executions[-1] = replace(self.executions[-1], log=short, whole_log=whole)

    def pin(self, cores: Sequence[int]) -> None:
        self._watcher.pin(cores)

    def fresh_folder(self, name: str) -> Path:
        folder = self.folder / name
        remove_folder(folder)
        folder.mkdir(parents=True)
        return folder

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        """Leave nothing for the next attempt. An empty folder is cheaper to keep than to remake."""
        if not os.access(self.folder, os.R_OK | os.W_OK | os.X_OK) or os.listdir(self.folder):
            remove_folder(self.folder)
        for file in _spill_files(self.scratch) if self._has_spilled else ():
            file.unlink(missing_ok=True)

    def _log_of(self, completion: Completion) -> bytes:
        if not any(stream.file for stream in completion.streams):
            return completion.stdout + completion.stderr
        pieces = []
        for stream in completion.streams:
            with stream.open() as file:
                pieces.append(file.read(MAX_IN_MEMORY))
            pieces += [b"\n[...]\n", stream.tail] * (stream.size > MAX_IN_MEMORY)
        return self.redactor.text(b"".join(pieces))

    def _keep_log(self, log: bytes) -> tuple[str, str]:
        if len(log) <= SHORT_LOG:
            return log.decode(errors="replace"), ""
        ends = log[: SHORT_LOG // 2] + b"\n[...]\n" + log[-SHORT_LOG // 2 :]
        return ends.decode(errors="replace"), self.artifacts.keep(log)

    def _check_disk(self, completion: Completion) -> None:
        """Raise OSError for a full disk, which is the node's fault and not the command's."""
        for code in _DISK_ERRORS if completion.stderr else ():
            message = os.strerror(code)
            if message.encode() in completion.stderr:
                self.check_room()
                if shutil.disk_usage(self.scratch).free < 2**28:
                    raise OSError(code, message, str(self.scratch))

    def _check_spared(self, ended: Exit) -> None:
        """Wait to see whether we are next.

        A batch system ends a job by killing its processes in any order. If that is what this was,
        the watcher is about to go as well, and the command's death is no outcome.
        """
        killers = (signal.SIGTERM, signal.SIGKILL)
        if not ended.timed_out and any(ended.status in (-each, 128 + each) for each in killers):
            time.sleep(CULL_SECONDS)
            self._watcher.run(["true"], "/", {"PATH": os.defpath}, timeout=60)


@functools.lru_cache(maxsize=4)
def _spill_files(scratch: Path) -> tuple[Path, Path]:
    return scratch / "stdout", scratch / "stderr"


@contextmanager
def local_attempt(workplace: Workplace, cores: Sequence[int] = ()) -> Iterator[Attempt]:
    """Open an attempt in the calling process."""
    with Watcher(workplace.home) as watcher:
        yield Attempt(workplace, watcher, cores)


def attempt_here(home: Path) -> AbstractContextManager[Attempt]:
    """Open an attempt outside any run, with the user's own environment."""
    return local_attempt(Workplace(home, inherited(os.environ)))
