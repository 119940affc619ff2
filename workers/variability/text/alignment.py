"""Pairs one output's tokens with their entries in the log of exact values.

The log does not say where a number went, so numbers are paired by their keys, much as patience
diff pairs lines. Where an output has a key just as often as the log does, they pair up in order.
Those pairs then anchor the rest: each takes the first free entry between its neighbours' entries.
That is a guess, so the entries left over there are its *alternatives*, and are compared as well.

Then come the tokens that can only take an entry which no output has claimed: those that gfortran
rounded, scaled or starred out after they were logged, and those that may never have been logged,
being whole or spelled like some text of the program's.
"""

import bisect
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from workers.numbers import read_number
from workers.variability.text.bits import BitsLog
from workers.variability.text.spelling import NO_KEY, Keys, last_place

NONE = -1

_PER_BUCKET = 2**14
_LOOKAHEAD = 256
_MAX_SCALE = 20
_TELLING_LENGTH = 3

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Tokens = Sequence[tuple[int, str]]
"""Each by its index and its text."""


class Alignment:
    def __init__(self, keys: Keys, log: BitsLog) -> None:
        """Pairs the tokens that have a key."""
        self.entries = np.full(len(keys), NONE, np.int32)
        """For each token."""
        self.alternatives: dict[int, list[int]] = defaultdict(list)
        self._log = log
        self._is_anchor = np.zeros(len(keys), np.bool_)
        doubtful = [self._pair_by_count(keys, *bucket) for bucket in _buckets(keys, log.keys)]
        if len(tokens := np.sort(np.concatenate(doubtful))):
            self.pair_between_anchors(tokens, keys[tokens], np.ones(len(log.keys), np.bool_))

    def _pair_by_count(self, keys: Keys, tokens: Indices, entries: Indices) -> Indices:
        """Pair tokens with entries by count, and return the tokens that are in doubt."""
        tokens = tokens[np.argsort(keys[tokens], kind="stable")]
        entries = entries[np.argsort(self._log.keys[entries], kind="stable")]
        ours, theirs = keys[tokens], self._log.keys[entries]
        first, end = (np.searchsorted(theirs, ours, side) for side in ("left", "right"))
        own_first, own_end = (np.searchsorted(ours, ours, side) for side in ("left", "right"))
        surplus = (end - first) - (own_end - own_first)
        is_logged = end > first
        if not is_logged.any():
            return np.empty(0, np.intp)
        checksums = self._log.checksums[entries]
        changes = np.concatenate([[0], np.cumsum(checksums[1:] != checksums[:-1])])
        are_alike = changes[first.clip(max=len(entries) - 1)] == changes[end - 1]
        is_sure = is_logged & ((surplus == 0) | ((surplus > 0) & are_alike))
        rank = np.arange(len(tokens)) - own_first
        self.entries[tokens[is_sure]] = entries[(first + rank)[is_sure]]
        self._is_anchor[tokens[is_sure & (surplus == 0)]] = True
        return np.asarray(tokens[is_logged & ~is_sure])

    def pair_between_anchors(self, tokens: Indices, keys: Keys, is_free: Mask) -> None:
        free: dict[int, list[int]] = defaultdict(list)
        candidates = np.flatnonzero(is_free & np.isin(self._log.keys, keys))
        for entry, key in zip(
            candidates.tolist(), self._log.keys[candidates].tolist(), strict=True
        ):
            free[key].append(entry)
        taken: set[int] = set()
        next_place: dict[int, int] = {}
        guesses, strays = [], []
        reached = 0
        for key, (token, floor, ceiling) in zip(keys.tolist(), self._windows(tokens), strict=True):
            floor = reached if floor < reached < ceiling else floor
            entries = free[key]
            place = bisect.bisect_left(entries, floor, next_place.get(key, 0))
            if place < len(entries) and entries[place] < ceiling:
                self.entries[token], next_place[key] = entries[place], place + 1
                taken.add(entries[place])
                guesses.append((token, entries, place, ceiling))
                reached = entries[place] + 1 if key >= 0 else reached
            elif key >= 0:
                strays.append((token, key))

        for token, entries, place, ceiling in guesses:
            while (place := place + 1) < len(entries) and entries[place] < ceiling:
                if entries[place] in taken:
                    break
                self.alternatives[token].append(entries[place])
        # These were formatted in another order than they were printed in.
        spare = {
            key: [e for e in reversed(free[key]) if e not in taken] for key in dict(strays).values()
        }
        last_of_key = {}
        for token, key in strays:
            if spare[key]:
                self.entries[token], last_of_key[key] = spare[key].pop(), token
        for key, token in last_of_key.items():
            self.alternatives[token] += reversed(spare[key])

    def pair_rounded(self, numbers: Tokens, is_free: Mask) -> None:
        free = self._of_fortran(is_free)
        taken: set[int] = set()
        guesses = []
        place = 0
        windows = self._windows(np.array([token for token, _ in numbers], np.intp))
        for (_, text), (token, floor, ceiling) in zip(numbers, windows, strict=True):
            first = max(place, bisect.bisect_left(free, floor))
            for each in range(first, min(first + _LOOKAHEAD, bisect.bisect_left(free, ceiling))):
                if _fits(text, self._log.values[free[each]]):
                    self.entries[token], self._is_anchor[token], place = free[each], True, each + 1
                    taken.add(free[each])
                    guesses.append((token, text, place, ceiling))
                    break
        for token, text, place, ceiling in guesses:
            for entry in free[place : place + _LOOKAHEAD]:
                if entry >= ceiling or entry in taken:
                    break
                if _fits(text, self._log.values[entry]):
                    self.alternatives[token].append(entry)

    def pair_stars(self, stars: Tokens, is_free: Mask, literals: Collection[str]) -> None:
        """Pair fields of asterisks.

        One run of them may be several fields, so the last in a gap takes all that is left. A run
        that is wider than those together is a rule.
        """
        free = self._of_fortran(is_free)
        widths_before = np.cumsum([0, *self._log.fortran_widths[free].tolist()])
        place = 0
        last_in_gap = {}
        self._is_anchor |= self.entries != NONE
        windows = self._windows(np.array([token for token, _ in stars], np.intp))
        for (_, text), (token, floor, ceiling) in zip(stars, windows, strict=True):
            place = max(place, bisect.bisect_left(free, floor))
            if place == len(free) or free[place] >= ceiling:
                continue
            end = place + 1 if text in literals else bisect.bisect_left(free, ceiling)
            if widths_before[end] - widths_before[place] >= len(text):
                self.entries[token], place = free[place], place + 1
                last_in_gap[ceiling] = token, place
        for ceiling, (token, place) in last_in_gap.items():
            self.alternatives[token] += free[place : bisect.bisect_left(free, ceiling)]

    def _of_fortran(self, is_free: Mask) -> list[int]:
        entries: list[int] = np.flatnonzero(is_free & (self._log.fortran_widths > 0)).tolist()
        return entries

    def _windows(self, tokens: Indices) -> Iterator[tuple[int, int, int]]:
        """Yield each token, with the range of entries that lies between its neighbouring
        anchors'."""
        anchors = np.flatnonzero(self._is_anchor)
        bounds = np.concatenate([[NONE], self.entries[anchors], [len(self._log.keys)]])
        gaps = np.searchsorted(anchors, tokens)
        return zip(
            tokens.tolist(), (bounds[gaps] + 1).tolist(), bounds[gaps + 1].tolist(), strict=True
        )


def _buckets(tokens: Keys, entries: Keys) -> Iterator[tuple[Indices, Indices]]:
    """Yield the tokens and the entries of a share of all keys at a time, which bounds the
    memory."""
    count = min(max(len(tokens), len(entries)) // _PER_BUCKET + 1, 251) | 1
    ours, theirs = (np.empty(len(keys), np.uint8) for keys in (tokens, entries))
    for keys, buckets in ((tokens, ours), (entries, theirs)):
        np.remainder(keys, count, out=buckets, casting="unsafe")
        buckets[keys == NO_KEY] = count
    for bucket in range(count):
        yield np.flatnonzero(ours == bucket), np.flatnonzero(theirs == bucket)


def _fits(text: str, exact: float) -> bool:
    """Tell whether text spells a value. The text may begin with an integer that touches it."""
    digits = len(re.findall(r"^\d*", text)[0])
    rests = (text[cut:] for cut in range(1, digits + 1) if len(text) - cut > _TELLING_LENGTH)
    return _is_printed_as(exact, text) or any(_is_printed_as(exact, rest) for rest in rests)


def _is_printed_as(exact: float, text: str) -> bool:
    """Tell whether some rounding mode and scale factor print that value so."""
    printed, size = abs(read_number(text) or 0.0), abs(float(exact))
    if not printed and re.search("[eEdDqQ]", text):  # only zero itself has no leading digit
        return not size
    slack = last_place(text) + 1e-15 * printed
    if abs(printed - size) <= slack:
        return True
    if not (0 < printed < math.inf and 0 < size < math.inf):
        return False
    scale = round(math.log10(printed) - math.log10(size))
    return abs(scale) <= _MAX_SCALE and abs(printed - size * 10.0**scale) <= slack
