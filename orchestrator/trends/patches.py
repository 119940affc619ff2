"""How the files of two runs differ, line by line."""

import difflib
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.store import queries
from orchestrator.store.database import Store
from workers.process.artifacts import Artifacts, digest_of

FILES_DIFFED = 6
MAX_LINES = 80
MAX_FILE_BYTES = 2**18
"""Bytes. Matching lines can take quadratic time."""


@dataclass(frozen=True)
class Patch:
    path: str
    before: str | None
    after: str | None
    """Digests. A new file has no first, and a removed one no second."""
    lines: Sequence[str] = ()
    """As `diff -u` has them, below its two lines of names."""
    is_whole: bool = False
    problem: str = ""
    """Why it cannot be diffed."""


def patches(
    store: Store, artifacts: Artifacts, before: str, after: str, first: Collection[str] = ()
) -> list[Patch]:
    """List all that differs in the campaign files and sources of two runs, from `first` on."""
    was, now = (queries.definition_of(store, each).provenance for each in (before, after))
    found = between(artifacts, was.sources, now.sources, first)
    name = os.path.basename(now.campaign_file)
    if (lines := _diff(was.campaign, now.campaign)) and all(e.path != name for e in found):
        own = Patch(name, digest_of(was.campaign), digest_of(now.campaign), lines, is_whole=True)
        found.insert(sum(each.path in first for each in found), own)
    return found


def between(
    artifacts: Artifacts,
    was: Mapping[str, str],
    now: Mapping[str, str],
    first: Collection[str] = (),
) -> list[Patch]:
    """List the files that differ between two sets of digests, and diff the first few."""
    paths = [path for path in {**now, **was} if was.get(path) != now.get(path)]
    paths.sort(key=lambda path: (path not in first, path not in was, path not in now))
    found = [Patch(path, was.get(path), now.get(path)) for path in paths]
    return [*(diffed(e, artifacts, MAX_LINES) for e in found[:FILES_DIFFED]), *found[FILES_DIFFED:]]


def diffed(patch: Patch, artifacts: Artifacts, most: int | None = None) -> Patch:
    texts = []
    for digest in (patch.before, patch.after):
        if digest and digest not in artifacts:
            return replace(patch, problem="its text is no longer kept")
        if digest and artifacts.path(digest).stat().st_size > MAX_FILE_BYTES:
            return replace(patch, problem=f"it is over {MAX_FILE_BYTES // 2**10} KiB")
        texts.append(artifacts.read(digest).decode(errors="replace") if digest else "")
    if "\0" in "".join(texts):
        return replace(patch, problem="it is binary")
    if not (lines := _diff(*texts)):
        return replace(patch, problem="none of its lines differs, but for their ends")
    return replace(patch, lines=lines[:most], is_whole=len(lines[:most]) == len(lines))


def _diff(old: str, new: str) -> list[str]:
    return list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:]
