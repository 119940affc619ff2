"""One of a project's own tests, and its own check."""

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum

from workers.process.snapshot import Snapshot

GNU_SKIP, GNU_HARD_ERROR = 77, 99
"""Exit statuses that Automake and Meson give a meaning."""

MPI_LAUNCHER = re.compile(r"(mpirun|mpiexec)([.][a-z]+)?|orterun|prterun|srun|jsrun|aprun")

_TAP_RESULT = re.compile(r"^(not )?ok\b[^#\n]*(?:#\s*(?i:(skip|todo)))?", re.MULTILINE)
_TAP_PLAN = re.compile(r"^1\.\.(\d+)", re.MULTILINE)


class OwnCheck(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Criteria:
    """When the project's runner counts a test as passed."""

    status: int = 0
    should_fail: bool = False
    skip_status: int | None = None
    error_status: int | None = None
    """It fails even a test that should."""
    may_crash: bool = False
    """Whether a signal is a failure like any other, which `should_fail` then inverts."""
    pass_patterns: tuple[str, ...] = ()
    """If there are any, the exit status does not count."""
    fail_patterns: tuple[str, ...] = ()
    skip_patterns: tuple[str, ...] = ()
    speaks_tap: bool = False

    @property
    def reads_output(self) -> bool:
        return bool(self.pass_patterns + self.fail_patterns + self.skip_patterns or self.speaks_tap)

    def verdict(self, status: int, output: str) -> tuple[OwnCheck, str]:
        """Judge a run, and say why unless it passed. A negative status is a signal."""
        if status == self.skip_status or _first_found(self.skip_patterns, output):
            return OwnCheck.SKIPPED, "it asks to be skipped"
        if self.speaks_tap and not status and _skips_all(output):
            return OwnCheck.SKIPPED, "it skips all its checks"
        if status == self.error_status or (status < 0 and not self.may_crash):
            return OwnCheck.FAILED, f"exit status {status}"
        failure = self._failure(status, output)
        if bool(failure) == self.should_fail:
            return OwnCheck.PASSED, ""
        return OwnCheck.FAILED, failure or "it is expected to fail, and did not"

    def _failure(self, status: int, output: str) -> str:
        if found := _first_found(self.fail_patterns, output):
            return f"it prints `{found[0].strip()[:100]}`"
        if self.pass_patterns:
            is_found = _first_found(self.pass_patterns, output)
            return "" if is_found else "it does not print what it has to"
        if status != self.status:
            return f"exit status {status}"
        return _tap_failure(output) if self.speaks_tap else ""


@dataclass(frozen=True)
class ProjectTest:
    """Its paths are those of the tree that it was listed in."""

    name: str
    command: tuple[str, ...] = ()
    directory: str = "."
    environment: dict[str, str] = field(default_factory=dict)
    criteria: Criteria = Criteria()
    labels: tuple[str, ...] = ()
    processors: int = 1
    runs_alone: bool = False
    timeout: float | None = None
    after: tuple[str, ...] = ()
    """The tests that run before it."""
    fixtures: tuple[str, ...] = ()
    """Those of them that have to succeed, and may leave a process running for it."""
    inputs: Snapshot = field(default_factory=dict)
    """What a test script had made for it, by path in the tree."""
    stdin: str = ""
    """A digest."""
    programs: dict[str, str] = field(default_factory=dict)
    """Names by path in the tree, of programs that it is known to use."""
    obstacle: str = ""
    """Why it cannot run at all."""
    is_disabled: bool = False

    @property
    def is_launched(self) -> bool:
        """Whether its command starts with an MPI launcher."""
        return bool(self.command and MPI_LAUNCHER.fullmatch(os.path.basename(self.command[0])))


def _first_found(patterns: tuple[str, ...], output: str) -> re.Match[str] | None:
    return next(filter(None, (re.search(each, output, re.DOTALL) for each in patterns)), None)


def _skips_all(output: str) -> bool:
    results = _TAP_RESULT.findall(output)
    are_skipped = all(not failed and word.lower() == "skip" for failed, word in results)
    return are_skipped and not _tap_failure(output)


def _tap_failure(output: str) -> str:
    results = list(_TAP_RESULT.finditer(output))
    for result in results:
        if bool(result[1]) != ((result[2] or "").lower() == "todo"):
            return f"it prints `{result[0].strip()[:100]}`"
    if re.search("^Bail out!", output, re.MULTILINE):
        return "it bails out"
    if (plan := _TAP_PLAN.search(output)) and int(plan[1]) != len(results):
        return f"it plans {plan[1]} checks and makes {len(results)}"
    return ""
