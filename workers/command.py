"""The trial of kind `command`: run anything once, and read numbers from what it prints."""

import re
from dataclasses import dataclass
from enum import StrEnum

from workers.numbers import read_number
from workers.process.attempt import Attempt
from workers.process.folder import Files, furnish, stdin_path, written
from workers.process.template import SHELL
from workers.process.watcher import Exit

_SIGNALS_IN_A_SHELL = range(129, 160)


class Ending(StrEnum):
    OK = "ok"
    FAILED = "failed"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"


@dataclass(frozen=True, slots=True)
class Invocation:
    values: dict[str, str]
    """The parameters. They keep apart two combinations that give the same command."""
    arguments: tuple[str, ...]
    timeout: float
    environment: dict[str, str]
    files: Files
    patterns: dict[str, str]


@dataclass(frozen=True, slots=True)
class Reading:
    ending: Ending
    exit: Exit
    metrics: dict[str, float]
    files: dict[str, str]
    complaint: str = ""


def invoke(invocation: Invocation, attempt: Attempt) -> Reading:
    start = furnish(invocation.files, attempt.folder, attempt.artifacts)
    completion = attempt.run(
        invocation.arguments,
        timeout=invocation.timeout,
        folder=start,
        environment=invocation.environment,
        stdin=stdin_path(invocation.files, start, attempt.artifacts),
    )
    metrics = {}
    for name, pattern in invocation.patterns.items():
        value = _last_number(pattern, completion.stdout)
        if value is None:
            value = _last_number(pattern, completion.stderr)
        if value is not None:
            metrics[name] = value
    files = written(invocation.files, start)
    kept = {name: attempt.artifacts.keep_file(path) for name, path in files.items()}
    ending = ending_of(completion.exit, invocation.arguments)
    complaint = "" if ending == Ending.OK else completion.complaint
    return Reading(ending, completion.exit, metrics, kept, complaint)


def _last_number(pattern: str, output: bytes) -> float | None:
    text = output.decode(errors="replace").replace("\r\n", "\n")
    found = re.findall(pattern, text, re.MULTILINE)
    return read_number(found[-1].strip().rstrip(",;")) if found else None


def ending_of(ended: Exit, arguments: tuple[str, ...]) -> Ending:
    if ended.timed_out:
        return Ending.TIMED_OUT
    in_shell = arguments[: len(SHELL)] == SHELL
    if ended.status < 0 or (in_shell and ended.status in _SIGNALS_IN_A_SHELL):
        return Ending.CRASHED
    return Ending.OK if ended.status == 0 else Ending.FAILED
