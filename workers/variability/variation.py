"""What changes between the baseline's own runs without being a result: timers and chatter."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workers.variability.difference import changes, first_unlike
from workers.variability.outputs import Opaque, Part
from workers.variability.text.lines import MARK, Role
from workers.variability.text.reading import Origin, Text, Values

MAX_CHATTER_BYTES = 2**20
MAX_CHATTER_PATTERNS = 20
MAX_SEARCHED_BYTES = 2**24
_INCIDENTALS = {
    "a temporary path": r"(?:TRIAL/tmp|\.sweepyard-tmp|/tmp|/dev/shm)/([^\s'\":,]+)",
    "an address": r"\b(0x[0-9a-f]{12})\b(?![.p])",
    "a process's number": r"(?i)\b(?:pid|process id)\W{1,4}(\d+)",
    "its use of memory": r"(?i)\b(?:rss|maxrss|resident|high.water|peak memory|memory usage)\b"
    r"[^\d\n]{0,30}([\d.]+)",
}
_SPECIAL = re.compile(r"[][\\.*+?(){}|^$]")
_MIN_TELLING = 8
"""A smaller whole number may be half of another by chance."""
_ROUNDING = 1e-6
_MIN_TIMESTAMP = 1e6


class Varying(NamedTuple):
    role: Role
    token: int
    is_whole: bool
    """Whether that token is no real number."""
    could_be_a_clock: bool
    """A clock's readings all change, and by more than rounding does."""
    is_slight: bool
    """Whether none of its values changes by more than that."""


def words_differ(ours: Part | None, theirs: Part | None) -> bool:
    if isinstance(ours, Text) and isinstance(theirs, Text):
        return first_unlike(ours, theirs) is not None
    return ours != theirs if isinstance(ours, Opaque) else type(ours) is not type(theirs)


def varying(ours: Text, others: Sequence[Part | None]) -> Iterator[Varying]:
    alike = [each for each in others if isinstance(each, Text) and not words_differ(ours, each)]
    first: dict[int, Values] = {}
    steady: set[int] = set()
    moved: set[int] = set()
    for steps in zip(*(changes(ours, each) for each in alike), strict=True):
        block = steps[0][0]
        varied = block[np.any([changed for _, _, changed in steps], axis=0)]
        for value in varied[np.sort(np.unique(varied["role"], return_index=True)[1])]:
            first.setdefault(int(value["role"]), value)
        ticked = np.any([changed & _is_a_tick(*pair) for *pair, changed in steps], axis=0)
        moved.update(np.unique(block["role"][ticked]).tolist())
        is_exact = (block["origin"] == Origin.SEEN) & np.isfinite(block["number"])
        steady.update(
            np.unique(block["role"][is_exact & ~ticked & (block["number"] != 0)]).tolist()
        )
    for role, value in first.items():
        is_whole = value["origin"] in (Origin.WHOLE, Origin.TEXT)
        token = int(value["token"])
        yield Varying(ours.lines.role(role), token, is_whole, role not in steady, role not in moved)


def following_the_clock(slow: Part | None, fast: Part | None) -> set[Role]:
    """Find the values that a clock of twice the pace doubles or halves, and the shares of those.

    A result that is seeded by the clock, or cut short by it, does neither.
    """
    if not (isinstance(slow, Text) and isinstance(fast, Text)) or words_differ(slow, fast):
        return set()
    scaled, unchanged, results, others = (set[int]() for _ in range(4))
    for ours, theirs, changed in changes(slow, fast):
        before, after = ours["number"], theirs["number"]
        is_whole = ours["origin"] == Origin.WHOLE
        is_scaled = changed & (~is_whole | (np.minimum(before, after) >= _MIN_TELLING))
        is_scaled &= np.any(
            [
                np.isclose(after, before * f, rtol=1e-3, atol=0)
                | is_whole & (abs(after - before * f) <= 1)
                for f in (2, 0.5)
            ],
            axis=0,
        )
        is_same = np.isclose(after, before, rtol=1e-6, atol=0)
        for roles, chosen in (
            (scaled, is_scaled),
            (unchanged, is_same),
            (results, is_same & (before != 0)),
            (others, ~is_scaled & ~is_same),
        ):
            roles.update(np.unique(ours["role"][chosen]).tolist())
    timers = set(map(slow.lines.role, scaled - others - results))
    beside = {role[:2] for role in timers}
    steady = map(slow.lines.role, unchanged - others - scaled)
    return timers | {r for r in steady if r[:2] in beside or "%" in r[0] + r[1]}


def incidentals_in(files: Sequence[Path]) -> list[tuple[str, str]]:
    """Find the sorts of word that are no result and differ between these runs' texts.

    Each comes as a pattern that leaves it out, and an example.
    """
    if any(file.stat().st_size > MAX_SEARCHED_BYTES for file in files):
        return []
    texts = [file.read_text(errors="backslashreplace") for file in files]
    found = []
    for what, pattern in _INCIDENTALS.items():
        runs = [re.findall(pattern, text) for text in texts]
        if any(run != runs[0] for run in runs) and (example := re.search(pattern, texts[0])):
            found.append((pattern, f"{what}, as in `{example[0][:100]}`"))
    return found


def pattern_for(shape: str, slots: Collection[int]) -> str:
    """Write an `ignore` pattern for these values of the lines with a shape."""
    labels = [r"\s+".join(map(_escaped, each.split())) for each in MARK.split(shape)]
    value = r"\S+" if any(labels) else r"[-+.\d]\S*"
    pattern = labels[0]
    for slot, label in enumerate(labels[1:]):
        gap = r"\s*" if labels[slot] else r"\s+" * bool(slot)
        pattern += gap + (f"({value})" if slot in slots else value) + (label and rf"\s*{label}")
    return rf"^\s*{pattern}\s*$"


def _escaped(word: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", word)


def _is_a_tick(ours: Values, theirs: Values) -> NDArray[np.bool_]:
    size = np.abs(ours["number"])
    with np.errstate(invalid="ignore"):
        is_rounding = np.abs(ours["number"] - theirs["number"]) <= _ROUNDING * size
    return np.asarray(~is_rounding | (size >= _MIN_TIMESTAMP))


def chatter_in(files: Sequence[Path]) -> list[str]:
    """Make patterns for the lines whose words change from run to run, as a temporary file's name
    does.

    There are none if some such line has no steady word to be known by.
    """
    if any(file.stat().st_size > MAX_CHATTER_BYTES for file in files):
        return []
    runs = [
        {
            tuple(re.sub(r"(?<!\S)[-+.\d][-+.\d:eEdD]*(?!\S)", "0", line).split())
            for line in text.splitlines()
        }
        for text in (file.read_text(errors="backslashreplace") for file in files)
    ]
    steady = set.intersection(*({word for line in run for word in line} for run in runs)) - {"0"}
    patterns = set()
    for line in set.union(*runs) - set.intersection(*runs):
        if steady.isdisjoint(line):
            return []
        words = (re.escape(word) if word in steady else r"\S+" for word in line)
        patterns.add(r"^\s*" + r"\s+".join(words) + r"\s*$")
    return sorted(patterns) if len(patterns) <= MAX_CHATTER_PATTERNS else []
