"""Compares one part of a test's output with the baseline's."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from workers.variability.errors import (
    INCOMPARABLE,
    Deviation,
    Errors,
    Floats,
    Tolerance,
    ulps_between,
)
from workers.variability.outputs import STDERR, Array, Opaque, Part
from workers.variability.text.lines import Role
from workers.variability.text.reading import Origin, Text, Values


@dataclass(frozen=True)
class Difference:
    errors: Errors
    tolerated: bool
    message: str
    part: str
    line: int | None = None
    in_last_digit: bool = False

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
            return _of_words(name, expected, actual) or _of_values(
                name, expected, actual, ignored, tolerance
            )
        case Array(), Array():
            return _of_arrays(name, expected, actual, tolerance)
        case Opaque(), Opaque() if expected == actual:
            return None
        case (Text(), None) | (None, Text()) if name == STDERR:
            return _at_line(name, expected, actual, 0)
        case None, _:
            return Difference(INCOMPARABLE, False, "the baseline does not write it", name)
        case _, None:
            return Difference(INCOMPARABLE, False, "it is missing", name)
    return Difference(
        INCOMPARABLE, False, "its bytes differ (`compare:` can read its numbers)", name
    )


def first_unlike(expected: Text, actual: Text) -> int | None:
    """Return the index of the first line whose words differ."""
    known: dict[str, int] = {}
    ours, theirs = (
        np.array([known.setdefault(shape, len(known)) for _, shape in lines.layouts], np.int32)[
            lines.layout
        ]
        for lines in (expected.lines, actual.lines)
    )
    shared = min(len(ours), len(theirs))
    if len(unlike := np.flatnonzero(ours[:shared] != theirs[:shared])):
        return int(unlike[0])
    return None if len(ours) == len(theirs) else shared


def changes(expected: Text, actual: Text) -> Iterator[tuple[Values, Values, NDArray[np.bool_]]]:
    """Yield a block from each of two texts of one shape, and which of its values differ.

    Where an alternative is what differs, it takes its token's place.
    """
    doubtful = [list(each.alternatives) for each in (expected, actual)]
    for ours, theirs in zip(expected.blocks(), actual.blocks(), strict=True):
        both_seen = (ours["origin"] == Origin.SEEN) & (theirs["origin"] == Origin.SEEN)
        changed = _differ(ours, theirs, "spelling") | _differ(ours, theirs, "printed")
        if expected.is_of_fortran and actual.is_of_fortran:
            changed &= ~(both_seen & _only_respelled(ours, theirs))
        changed |= both_seen & (_differ(ours, theirs, "bits") | _differ(ours, theirs, "number"))
        if any(doubtful):
            in_doubt = np.isin(ours["token"], doubtful[0]) | np.isin(theirs["token"], doubtful[1])
            for index in np.flatnonzero(in_doubt & both_seen).tolist():
                was = expected.alternatives.get(int(ours["token"][index]), ())
                now = actual.alternatives.get(int(theirs["token"][index]), ())
                changed[index] |= repr(was) != repr(now)
                pairs = [(ours["number"][index], theirs["number"][index])]
                pairs += ((old, new) for (old, _), (new, _) in zip(was, now, strict=False))
                ours["number"][index], theirs["number"][index] = max(pairs, key=_distance)
        yield ours, theirs, changed


def _only_respelled(ours: Values, theirs: Values) -> NDArray[np.bool_]:
    """Fortran leaves it to each compiler how many digits `print *` shows, and any leading zero."""
    in_full = [np.isclose(e["printed"], e["number"], rtol=2e-7, atol=0) for e in (ours, theirs)]
    return np.asarray((ours["printed"] == theirs["printed"]) | (in_full[0] & in_full[1]))


def _differ(ours: Values, theirs: Values, column: str) -> NDArray[np.bool_]:
    bits = f"u{ours.dtype[column].itemsize}"
    return np.asarray(ours[column].view(bits) != theirs[column].view(bits))


def _distance(pair: tuple[float, float]) -> float:
    return abs(pair[0] - pair[1]) / (max(map(abs, pair)) or 1)


def _of_words(name: str, expected: Text, actual: Text) -> Difference | None:
    unlike = first_unlike(expected, actual)
    return None if unlike is None else _at_line(name, expected, actual, unlike)


def _at_line(name: str, expected: Part | None, actual: Part | None, index: int) -> Difference:
    quotes, number = [], 0
    for text in (expected, actual):
        if isinstance(text, Text) and (own := text.lines.number_of(index)):
            quotes.append(text.quoted(number := own))
        else:
            quotes.append("nothing")
    return Difference(INCOMPARABLE, False, f"{quotes[1]} in place of {quotes[0]}", name, number)


def _of_values(
    name: str, expected: Text, actual: Text, ignored: Collection[Role], tolerance: Tolerance | None
) -> Difference | None:
    deviation = Deviation(tolerance)
    worst = None
    for ours, theirs, changed in changes(expected, actual):
        compared = ~expected.is_ignored(ours, ignored)
        # Counts and sizes that did not change would only swell the norm.
        is_count = (ours["origin"] == Origin.WHOLE) & ~changed
        deviation.add_baseline(ours["number"][compared & ~is_count])
        ours, theirs = ours[changed & compared], theirs[changed & compared]
        if not len(ours):
            continue
        both_seen = (ours["origin"] == Origin.SEEN) & (theirs["origin"] == Origin.SEEN)
        # If only the text has changed, the change is in something that touches the number.
        both_seen &= (ours["number"] != theirs["number"]) | ~_differ(ours, theirs, "printed")
        before, after = (np.where(both_seen, e["number"], e["printed"]) for e in (ours, theirs))
        have_no_value = np.isnan(before) & np.isnan(after)  # such as two dates
        if (unlike := have_no_value & ~(Text.are_nan(ours) & Text.are_nan(theirs))).any():
            tokens = int(ours["token"][unlike][0]), int(theirs["token"][unlike][0])
            number, message = _described(expected, actual, tokens, (0.0, 0.0))
            return Difference(INCOMPARABLE, False, message, name, number)
        if (index := deviation.add(before, after, _ulps(before, after, both_seen))) is not None:
            tokens = int(ours["token"][index]), int(theirs["token"][index])
            worst = tokens, (float(before[index]), float(after[index]))
    if worst is None:
        return None
    number, message = _described(expected, actual, *worst)
    is_slight = _in_last_digit(expected.token(worst[0][0]), actual.token(worst[0][1]))
    return Difference(deviation.errors, deviation.is_tolerated, message, name, number, is_slight)


def _in_last_digit(*tokens: str) -> bool:
    try:
        was, now = (Decimal(token.lower().replace("d", "e")) for token in tokens)
        step = max(Decimal(1).scaleb(int(each.as_tuple().exponent)) for each in (was, now))
        return abs(was - now) <= step
    except (ArithmeticError, ValueError):  # a date, asterisks, an infinity or a NaN
        return False


def _described(
    expected: Text, actual: Text, tokens: tuple[int, int], values: tuple[float, float]
) -> tuple[int, str]:
    """Return the line's number, and what changed in it."""
    number = expected.lines.line_number_of(tokens[0])
    was, now = expected.token(tokens[0]), actual.token(tokens[1])
    if was == now:
        was, now = map(repr, values)
    change = f"{now} in place of {was}" if was != now else f"bits of {was} beyond a double's"
    return number, f"{change} in {expected.quoted(number)}"


def _ulps(before: Floats, after: Floats, exact: NDArray[np.bool_]) -> Floats:
    """Count ulps in the values' own precision.

    printf widens a float. Two doubles that are both exact as floats are whole or round.
    """
    with np.errstate(all="ignore"):
        first, second = before.astype(np.float32), after.astype(np.float32)
    are_round = (first.view(np.uint32) | second.view(np.uint32)) & 0xFF == 0
    are_whole = (before == np.floor(before)) & (after == np.floor(after))
    are_floats = (first == before) & (second == after) & ~are_round & ~are_whole & exact
    return np.where(are_floats, ulps_between(first, second), ulps_between(before, after))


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
    deviation = Deviation(tolerance)
    deviation.add_baseline(ours.astype(np.float64))
    worst = changed[deviation.add(before, after, ulps) or 0]
    where = ", ".join(map(str, np.unravel_index(worst, expected.array.shape)))
    message = f"{theirs[worst]} in place of {ours[worst]} at [{where}], of {changed.size} changed"
    return Difference(deviation.errors, deviation.is_tolerated, message, name)
