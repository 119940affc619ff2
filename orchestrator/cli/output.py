"""What all commands share: their common options, exit statuses, and the two output streams."""

import re
import sys
from enum import IntEnum
from typing import Annotated, Any

from cyclopts import Parameter

Json = Annotated[bool, Parameter(help="Print one JSON document.")]
RunName = Annotated[
    str, Parameter(help="A run's id or the start of it, a campaign's name, or `last`.")
]
SiteName = Annotated[str, Parameter(help="A cluster's site file, or its name in the home folder.")]

_CONTROL = re.compile(r"\x1b\[[0-9;]*[mK]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class ExitStatus(IntEnum):
    FINISHED = 0
    FOUND = 1
    BAD_INPUT = 2
    UNFINISHED = 3


def printable(text: str) -> str:
    """A program's output must not steer the user's terminal."""
    return _CONTROL.sub("", text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    from orchestrator.model.codec import to_json

    print(to_json(document, indent=2))
