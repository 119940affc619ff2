"""Compares one part of a test's output with the baseline's."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from workers.numbers import read_number
from workers.variability.errors import (
    INCOMPARABLE,
    Errors,
    Floats,
    Tolerance,
    deviation,
    euclidean_norm,
    ulps_between,
)
from workers.variability.outputs import Array, Opaque, Part, Text
from workers.variability.text import Line, Role, Value


@dataclass(frozen=True)
class Difference:
    errors: Errors
    tolerated: bool
    message: str
    part: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.part}{f':{self.line}' if self.line else ''}: {self.message}"


def difference(
    name: str,
    expected: Part | None,
    actual: Part | None,
    ignored: Collection[Role],
    tolerance: Tolerance | None,
) -> Difference | None:
    match expected, actual:
        case Text(), Text():
            return _of_text(name, expected, actual, ignored, tolerance)
        case Array(), Array():
            return _of_arrays(name, expected, actual, tolerance)
        case Opaque(), Opaque() if expected == actual:
            return None
        case None, _:
            return Difference(INCOMPARABLE, False, "the baseline does not write it", name)
        case _, None:
            return Difference(INCOMPARABLE, False, "it is missing", name)
    return Difference(
        INCOMPARABLE, False, "its bytes differ (`compare:` can read its numbers)", name
    )


def first_unlike(expected: Text, actual: Text) -> tuple[Line | None, Line | None] | None:
    """The first pair of lines whose words differ."""
    for pair in itertools.zip_longest(expected.lines, actual.lines):
        if not (pair[0] and pair[1] and pair[0].shape == pair[1].shape):
            return pair
    return None


def _of_text(
    name: str, expected: Text, actual: Text, ignored: Collection[Role], tolerance: Tolerance | None
) -> Difference | None:
    if unlike := first_unlike(expected, actual):
        was, now = (quoted(line) if line else "nothing" for line in unlike)
        number = next(line.number for line in reversed(unlike) if line)
        return Difference(INCOMPARABLE, False, f"{now} in place of {was}", name, number)

    pairs = [
        (line, ours, theirs)
        for line, other in zip(expected.lines, actual.lines, strict=True)
        for slot, (ours, theirs) in enumerate(zip(line.values, other.values, strict=True))
        if not ignored or line.role(slot) not in ignored
    ]
    changed = [pair for pair in pairs if not pair[1].same_as(pair[2])]
    if not changed:
        return None
    if not all(ours.is_number for _, ours, _ in changed):
        line = next(line for line, ours, _ in changed if not ours.is_number)
        return Difference(INCOMPARABLE, False, f"the date in {quoted(line)}", name, line.number)
    before, after = np.array([_comparable(ours, theirs) for _, ours, theirs in changed]).T
    ulps = _ulps(before, after, [bool(ours.exact and theirs.exact) for _, ours, theirs in changed])
    # Counts and sizes that did not change would only swell the norm.
    measured = [
        ours.number for _, ours, theirs in pairs if ours.exact or not _same_count(ours, theirs)
    ]
    found = deviation(before, after, ulps, euclidean_norm(np.array(measured)), tolerance)
    line, ours, theirs = changed[found.worst]
    was, now = (ours.text, theirs.text)
    if was == now:
        was, now = map(repr, _comparable(ours, theirs))
    if was == now:
        was, now = (ours.exact, theirs.exact)
    message = f"{now} in place of {was} in {quoted(line)}"
    return Difference(found.errors, found.tolerated, message, name, line.number)


def _ulps(before: Floats, after: Floats, exact: list[bool]) -> Floats:
    """printf widens a float. Two doubles that are both exact as floats are whole or round."""
    with np.errstate(all="ignore"):
        first, second = before.astype(np.float32), after.astype(np.float32)
    are_round = (first.view(np.uint32) | second.view(np.uint32)) & 0xFF == 0
    are_whole = (before == np.floor(before)) & (after == np.floor(after))
    are_floats = (first == before) & (second == after) & ~are_round & ~are_whole & exact
    return np.where(are_floats, ulps_between(first, second), ulps_between(before, after))


def _same_count(ours: Value, theirs: Value) -> bool:
    return ours.is_whole and ours.text == theirs.text


def _comparable(ours: Value, theirs: Value) -> tuple[float, float]:
    """Exact against exact, or else printed against printed."""
    if not (ours.exact and theirs.exact):
        return ours.as_printed, theirs.as_printed
    pairs = zip((ours.exact, *ours.others), (theirs.exact, *theirs.others), strict=False)
    was, now = next((pair for pair in pairs if pair[0] != pair[1]), (ours.exact, theirs.exact))
    return read_number(was) or 0.0, read_number(now) or 0.0


def quoted(line: Line) -> str:
    text = " ".join(line.text.split())
    return f"`{text[:100]}...`" if len(text) > 100 else f"`{text}`"


def _of_arrays(
    name: str, expected: Array, actual: Array, tolerance: Tolerance | None
) -> Difference | None:
    ours, theirs = expected.array, actual.array
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        message = f"{theirs.dtype}{list(theirs.shape)} in place of {ours.dtype}{list(ours.shape)}"
        return Difference(INCOMPARABLE, False, message, name)
    if ours.dtype.kind not in "fiub":
        same = expected.digest(()) == actual.digest(())
        return None if same else Difference(INCOMPARABLE, False, "it differs", name)

    ours, theirs = (each.ravel().astype(each.dtype.newbyteorder("=")) for each in (ours, theirs))
    is_ieee = ours.dtype.kind == "f" and ours.itemsize <= 8
    if is_ieee:
        bits = f"u{ours.itemsize}"
        changed = np.flatnonzero(ours.view(bits) != theirs.view(bits))
    else:  # a long double has padding, which may hold anything
        changed = np.flatnonzero((ours != theirs) & ((ours == ours) | (theirs == theirs)))
    if not changed.size:
        return None
    before, after = ours[changed].astype(np.float64), theirs[changed].astype(np.float64)
    ulps = ulps_between(ours[changed], theirs[changed]) if is_ieee else ulps_between(before, after)
    found = deviation(before, after, ulps, euclidean_norm(ours.astype(np.float64)), tolerance)
    worst = changed[found.worst]
    where = ", ".join(map(str, np.unravel_index(worst, expected.array.shape)))
    message = f"{theirs[worst]} in place of {ours[worst]} at [{where}], of {changed.size} changed"
    return Difference(found.errors, found.tolerated, message, name)
