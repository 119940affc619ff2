"""How an allocation's nodes find the Ray head of their run's driver, in whichever job that is."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import msgspec

from orchestrator.batch import handover
from orchestrator.batch.allocation import Granted, NodeProcesses
from orchestrator.dispatch import launch
from orchestrator.dispatch.survey import NODE_SPAN


@dataclass(frozen=True)
class Head:
    address: str
    variables: dict[str, str] = field(repr=False)
    """With its token."""

    @classmethod
    def of_this_process(cls, address: str) -> Self:
        return cls(address, {k: v for k, v in os.environ.items() if k in launch.SHARED_WITH_NODES})


def join_head(head: Head, granted: Granted, home: Path) -> NodeProcesses:
    command = [sys.executable, "-P", "-m", "orchestrator.dispatch.node", str(home), head.address]
    span = msgspec.json.encode(granted.span).decode()
    return granted.start_on_each(command, head.variables | {NODE_SPAN: span})


@contextmanager
def publishing(head: Head, home: Path, run_id: str) -> Iterator[None]:
    """Only the holder of the run's lease may."""
    handover.write_privately(_file(home, run_id), msgspec.json.encode(head).decode())
    try:
        yield
    finally:
        if published_head(home, run_id) == head:
            _file(home, run_id).unlink(missing_ok=True)


def published_head(home: Path, run_id: str) -> Head | None:
    try:
        return msgspec.json.decode(_file(home, run_id).read_bytes(), type=Head)
    except OSError:  # NFS has other errors too for a file that has just been replaced
        return None


def _file(home: Path, run_id: str) -> Path:
    return handover.private_folder(home) / f"{run_id}.head"
