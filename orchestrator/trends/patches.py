"""How the campaign file and the sources differ between two runs, from their snapshots."""

import difflib
import itertools
import os
from dataclasses import dataclass

from orchestrator.store import queries
from orchestrator.store.database import Store
from workers.process.artifacts import Artifacts

MOST_FILES = 6
MOST_LINES = 80
LARGEST_FILE = 2**18
"""Bytes. Matching lines can take quadratic time."""


@dataclass(frozen=True)
class Patch:
    path: str
    lines: list[str]
    """As `diff -u` has them, below its two lines of names."""
    is_whole: bool


def patches(store: Store, artifacts: Artifacts, before: str, after: str) -> list[Patch]:
    """Of the first few text files that both runs had, and whose artifacts are still kept."""
    was, now = (queries.definition_of(store, each).provenance for each in (before, after))
    changed = [
        path for path, digest in now.sources.items() if was.sources.get(path, digest) != digest
    ]
    texts = [
        (os.path.basename(now.campaign_file), was.campaign, now.campaign),
        *(
            (path, _text(artifacts, was.sources[path]), _text(artifacts, now.sources[path]))
            for path in changed[:MOST_FILES]
        ),
    ]
    found = (
        _patch(path, old.splitlines(), new.splitlines()) for path, old, new in texts if old and new
    )
    return [each for each in found if each.lines]


def _text(artifacts: Artifacts, digest: str) -> str:
    if digest not in artifacts or artifacts.path(digest).stat().st_size > LARGEST_FILE:
        return ""
    text = artifacts.read(digest).decode(errors="replace")
    return "" if "\0" in text else text


def _patch(path: str, old: list[str], new: list[str]) -> Patch:
    lines = list(itertools.islice(difflib.unified_diff(old, new, lineterm=""), 2, 3 + MOST_LINES))
    return Patch(path, lines[:MOST_LINES], len(lines) <= MOST_LINES)
