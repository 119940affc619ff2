"""What a worker function is given: a private folder, the artifacts, and a way to run commands.

Every command that goes through an attempt is recorded, and becomes the trial's provenance.
"""

import errno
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
from workers.process.scratch import remove_folder
from workers.process.watcher import Completion, Exit, Watcher

SHORT_LOG = 4096
CULL_SECONDS = 2.0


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
class Workplace:
    """What the attempts of one run share on one node."""

    home: Path
    environment: Mapping[str, str]
    secrets: Mapping[str, str] = field(default_factory=dict)
    reuse_builds: bool = True
    span: Span | None = None


class Attempt:
    def __init__(self, workplace: Workplace, watcher: Watcher, cores: Sequence[int] = ()) -> None:
        self.workplace = workplace
        self.cores = cores
        self.folder = watcher.scratch / "trial"
        self.artifacts = Artifacts.in_home(workplace.home)
        self.executions: list[Execution] = []
        self._watcher = watcher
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
    ) -> Completion:
        """Run a command with the run's environment, changed by `environment`."""
        where = os.fspath(folder or self.folder)
        changes = environment or {}
        variables = {**self.workplace.environment, **self.workplace.secrets, **changes}
        completion = self._watcher.run(arguments, where, variables, timeout, stdin or os.devnull)
        if self.workplace.secrets:
            stdout, stderr = map(self.without_secrets, (completion.stdout, completion.stderr))
            completion = Completion(completion.exit, stdout, stderr, completion.truncated)
        if not completion.exit.ok:
            self._check_disk(completion)
            self._check_spared(completion.exit)
        if record:
            public = {name: value for name, value in changes.items() if not is_secret(name, value)}
            log, whole_log = self._keep_log(completion.stdout + completion.stderr)
            self.executions.append(
                Execution(tuple(arguments), where, public, stdin, completion.exit, log, whole_log)
            )
        return completion

    @property
    def last_log(self) -> str:
        return self.executions[-1].log if self.executions else ""

    def replace_log(self, log: bytes) -> None:
        """For a command whose streams are not what a reader would want to see."""
        short, whole = self._keep_log(log)
        self.executions[-1] = replace(self.executions[-1], log=short, whole_log=whole)

    def pin(self, cores: Sequence[int]) -> None:
        self._watcher.pin(cores)

    def without_secrets(self, output: bytes) -> bytes:
        for name, value in self.workplace.secrets.items():
            output = output.replace(os.fsencode(value), f"[{name}]".encode())
        return output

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

    def _keep_log(self, log: bytes) -> tuple[str, str]:
        if len(log) <= SHORT_LOG:
            return log.decode(errors="replace"), ""
        ends = log[: SHORT_LOG // 2] + b"\n[...]\n" + log[-SHORT_LOG // 2 :]
        return ends.decode(errors="replace"), self.artifacts.keep(log)

    def _check_disk(self, completion: Completion) -> None:
        """A full disk is the node's fault, and must not be stored as the command's."""
        message = os.strerror(errno.ENOSPC)
        scratch = self._watcher.scratch
        if message.encode() in completion.stderr and shutil.disk_usage(scratch).free < 2**28:
            raise OSError(errno.ENOSPC, message, str(scratch))

    def _check_spared(self, ended: Exit) -> None:
        """A batch system ends a job by killing its processes in any order. If that is what this
        was, the watcher is about to go as well, and the command's death is no outcome."""
        killers = (signal.SIGTERM, signal.SIGKILL)
        if not ended.timed_out and any(ended.status in (-each, 128 + each) for each in killers):
            time.sleep(CULL_SECONDS)
            self._watcher.run(["true"], "/", {"PATH": os.defpath}, timeout=60)


@contextmanager
def local_attempt(workplace: Workplace) -> Iterator[Attempt]:
    """For work in the calling process."""
    with Watcher(workplace.home) as watcher:
        yield Attempt(workplace, watcher)


def attempt_here(home: Path) -> AbstractContextManager[Attempt]:
    """The same outside any run, with the user's own environment."""
    return local_attempt(Workplace(home, inherited(os.environ)))
