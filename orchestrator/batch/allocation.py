"""The allocation that this process is in: its nodes, how ranks span them, and its time limit."""

import contextlib
import os
import secrets
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from orchestrator.batch import handover
from orchestrator.batch.scheduler import BusyError, Scheduler
from workers.errors import InputError, UnfinishedError
from workers.process import template
from workers.process.attempt import Span

Value = TypeVar("Value")

MAX_MARGIN_SECONDS = 20.0
"""Work stops this long before the limit, since some schedulers kill without warning."""
PATIENCE_SECONDS = 300.0


class Granted:
    def __init__(self, scheduler: Scheduler, home: Path, run_id: str = "") -> None:
        self.scheduler = scheduler
        self.hosts = asking_again(PATIENCE_SECONDS, scheduler.hosts)
        self.run_id = run_id
        """The run that it was submitted for, unless the user has made it."""
        self._home = home
        left = self._seconds_left()
        self._margin = min(MAX_MARGIN_SECONDS, max(left / 10, 1))
        self._stop_at = time.monotonic() + left - self._margin

    @property
    def span(self) -> Span:
        site = self.scheduler.site
        launcher = site.launcher if site else os.environ.get("SWEEPYARD_LAUNCHER")
        words = template.split(launcher or self.scheduler.launcher)
        launcher = shlex.join([*words, *(site.launcher_options if site else ())])
        names = tuple(host.name for host in self.hosts)
        return Span(launcher, self.scheduler.launcher_variables(), names)

    def check_time(self) -> None:
        if time.monotonic() < self._stop_at:
            return
        left = self._seconds_left(unknown=0)  # the limit may have been raised
        if left < 2 * self._margin:
            raise UnfinishedError("its allocation has reached its time limit")
        self._stop_at = time.monotonic() + left - self._margin

    def start_on_each(
        self, command: Sequence[str], variables: Mapping[str, str]
    ) -> "NodeProcesses":
        """Run a command on every node, with this process's variables and these.

        It is given three more arguments: a file that lasts while it is wanted, and the node's
        name and cores.
        """
        name = f"{self.run_id or 'own'}.{secrets.token_hex(8)}.sh"
        script = handover.private_folder(self._home) / name
        settings = handover.exports(handover.portable_variables() | dict(variables))
        handover.write_privately(script, f'{settings}cd /\nexec {shlex.join(command)} "$0" "$@"\n')
        starters = self.scheduler.start_on_each(self.hosts, ["/bin/bash", str(script)])
        return NodeProcesses(starters, script)

    def _seconds_left(self, unknown: float = float("inf")) -> float:
        try:
            left = self.scheduler.seconds_left()
        except (BusyError, InputError, ValueError, LookupError, SyntaxError):
            return unknown
        return float("inf") if left is None else left


class NodeProcesses:
    """The scheduler's commands that hold a process on each node.

    No watcher guards them, for there may be hundreds. What they start has to end by itself.
    """

    def __init__(self, commands: Sequence[Sequence[str]], script: Path) -> None:
        self._script = script
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._processes = [
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                cwd="/",
                start_new_session=True,
            )
            for command in commands
        ]

    @property
    def ended(self) -> int:
        return sum(process.poll() is not None for process in self._processes)

    @property
    def is_alive(self) -> bool:
        return self.ended < len(self._processes)

    @property
    def last_words(self) -> str:
        self._log.seek(0)
        return self._log.read()[-2000:].decode(errors="replace").strip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._script.unlink(missing_ok=True)
        for process in self._processes:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
                process.wait()
        self._log.close()


def asking_again(seconds: float, question: Callable[[], Value]) -> Value:
    """Repeat a question to a scheduler that is slow or down, for up to this long."""
    deadline, pause = time.monotonic() + seconds, 1.0
    while True:
        try:
            return question()
        except BusyError:
            if time.monotonic() + pause > deadline:
                raise
            time.sleep(pause)
            pause *= 2
