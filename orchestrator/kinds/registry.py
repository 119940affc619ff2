"""Finds the installed kinds, ours and third parties' alike."""

from importlib.metadata import entry_points
from typing import Any

from orchestrator.campaign.fields import suggest
from orchestrator.kinds.contract import Kind
from workers.errors import InputError

AnyKind = Kind[Any, Any, Any]


def load_kind(name: str) -> AnyKind:
    installed = entry_points(group="sweepyard.kinds")
    if name not in installed.names:
        problem = f"no kind `{name}` is installed" if name else "`kind` is missing"
        raise InputError(problem, suggest(name, installed.names))
    kind: AnyKind = installed[name].load()()
    return kind
