"""Text for the user's terminal."""

import re
import sys

_CONTROL = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|\([A-Z])|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def printable(text: str) -> str:
    """Remove the control sequences with which a program's output could steer the terminal."""
    return _CONTROL.sub("", text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
