"""Which colour an outcome gets. It is always shown beside its name."""

import functools
import itertools

from orchestrator.model.result import ABANDONED
from orchestrator.plugin.registry import load_kind
from workers.errors import InputError

_SOUND = ("blue", "teal", "grey", "yellow")
_FAILED = ("orange", "purple", "brown", "pink")
_WORDS = {
    "complete": "blue",
    "running": "teal",
    "interrupted": "yellow",
    "failed": "orange",
    "regression": "orange",
    "changed": "purple",
    "improvement": "blue",
    "inconclusive": "grey",
    "new": "teal",
    "gone": "yellow",
    "night_failed": "brown",
    "machine": "teal",
}


@functools.cache
def tones_of(kind_name: str) -> dict[str, str]:
    """Give sound outcomes cool colours, and failures warm ones."""
    try:
        kind = load_kind(kind_name)
    except InputError:
        return {}
    sound, failed = itertools.cycle(_SOUND), itertools.cycle(_FAILED)
    tones = {each: next(failed if each in kind.failures else sound) for each in kind.outcomes}
    return tones | {ABANDONED: "brown"}


def tone(word: str, kind_name: str = "", unknown: str = "grey") -> str:
    """Return the tone of a kind's outcome or, with no kind, of a status or a verdict."""
    return (tones_of(kind_name) if kind_name else _WORDS).get(word, unknown)
