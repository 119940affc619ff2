"""What a Ray node says of itself before it is given any trial."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from workers.process.attempt import Span
from workers.process.machine import Machine, this_machine

NODE_NAME = "SWEEPYARD_NODE_NAME"
NODE_CORES = "SWEEPYARD_NODE_CORES"
NODE_SPAN = "SWEEPYARD_NODE_SPAN"


@dataclass(frozen=True)
class Survey:
    machine: Machine
    name: str
    cores: int
    span: Span | None
    sees_home: bool
    problem: str


def survey(home: Path, check: Callable[[], str] | None) -> Survey:
    """`check` says what the node lacks, if anything."""
    machine, sees_home = this_machine(), (home / "native").is_dir()
    name = os.environ.get(NODE_NAME, machine.host)
    problem = check() if check and sees_home else ""
    cores = usable_cores(int(os.environ.get(NODE_CORES, 0)))
    return Survey(machine, name, cores, _span(), sees_home, problem)


def usable_cores(granted: int) -> int:
    visible = len(os.sched_getaffinity(0))
    return min(visible, granted or visible)


def localised(span: Span) -> Span:
    """Fill in the launcher's variables that stand for this node's own, as `${NAME}`."""
    own = {name: os.environ.get(name, "") for name in span.environment}
    filled = {k: own[k] if v == f"${{{k}}}" else v for k, v in span.environment.items()}
    return dataclasses.replace(span, environment=filled)


def _span() -> Span | None:
    text = os.environ.get(NODE_SPAN)
    return localised(msgspec.json.decode(text, type=Span)) if text else None
