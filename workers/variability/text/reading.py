"""A test's text outputs as values, each with its role and, if it was seen, its exact value."""

import bisect
import hashlib
import itertools
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workers.variability.text.alignment import NONE, Alignment, Mask
from workers.variability.text.bits import BitsLog, Exact
from workers.variability.text.lines import HIDDEN, MARK, Lines, Role
from workers.variability.text.spelling import NO_KEY, checksums_of
from workers.variability.text.spool import Spool
from workers.variability.text.tokens import Chunk, chunks_of

BLOCK = 2**15
_HAS_FRACTION = re.compile(r"[-+]?(\d*\.\d+|\d+\.?(?=[eEdDqQ])|\d+\.(?=[-+]))[^.]*")
_NAMES_A_VERSION = re.compile(r"\b(version|revision)\W{0,3}$", re.IGNORECASE)
MAX_LITERAL_DIGITS = 4
"""A longer number that the program also holds as text may be a result beside its expected value."""
_NANS = [zlib.crc32(sign + nan) for sign in (b"", b"+", b"-") for nan in (b"nan", b"NaN", b"NAN")]


class Origin(IntEnum):
    """How much is known of the value behind a token."""

    SEEN = 0
    UNSEEN = 1
    """It has a fraction, and nothing says where that came from."""
    WHOLE = 2
    TEXT = 3
    """A date, a banner, a NaN, or digits that the program holds as text."""


VALUE = np.dtype(
    [
        ("number", np.float64),  # exact if it was seen, and otherwise as printed
        ("printed", np.float64),
        ("spelling", np.uint32),  # a checksum of its text
        ("bits", np.uint32),  # a checksum of its exact value
        ("role", np.int32),
        ("token", np.int32),
        ("origin", np.uint8),
    ]
)
Values = NDArray[Any]


class Unclaimed(NamedTuple):
    """The values that a program formatted, and that were found in none of its texts."""

    entries: int
    checksum: int

    def differs_from(self, other: "Unclaimed") -> bool:
        """Compare two runs' unclaimed values.

        Libraries format values for themselves, so two lists of unlike length show nothing.
        """
        return self.entries == other.entries and self.checksum != other.checksum


class Text:
    def __init__(self, path: Path, chunks: Iterable[Chunk]) -> None:
        self.alternatives: dict[int, tuple[Exact, ...]] = {}
        """By token, further values that may be the one behind it."""
        self.is_of_fortran = False
        self._path = path
        self._chunks = Spool[Chunk]()
        self._token_starts = [0]
        self._values = Spool[Values]()
        for chunk in chunks:
            self._chunks.append(chunk)
            self._token_starts.append(self._token_starts[-1] + len(chunk.values))
        self.lines = Lines(chunk.skeleton for chunk in self._chunks)

    def blocks(self) -> Iterator[Values]:
        """Yield its values, BLOCK at a time, so that two texts of one shape can be read in step."""
        return iter(self._values)

    def is_ignored(self, block: Values, roles: Collection[Role]) -> NDArray[np.bool_]:
        if not roles:
            return np.zeros(len(block), np.bool_)
        return np.isin(block["role"], self.lines.indices_of(roles))

    def compared(self, ignored: Collection[Role]) -> Iterator[Values]:
        return (block[~self.is_ignored(block, ignored)] for block in self.blocks())

    @staticmethod
    def are_nan(block: Values) -> NDArray[np.bool_]:
        """Mark the NaNs, as against dates and other tokens that have no value."""
        return np.isin(block["spelling"], _NANS)

    def token(self, index: int) -> str:
        chunk = bisect.bisect_right(self._token_starts, index) - 1
        return self._chunks[chunk].tokens[index - self._token_starts[chunk]]

    def quoted(self, number: int) -> str:
        """Return the line with this number in the file."""
        with self._path.open(errors="backslashreplace") as file:
            pieces = iter(lambda: file.readline(2**16), "")
            for _ in itertools.islice((p for p in pieces if p.endswith("\n")), number - 1):
                pass
            text = " ".join(next(pieces, "").split())
        return f"`{text[:100]}...`" if len(text) > 100 else f"`{text}`"

    def digest(self, ignored: Collection[Role]) -> bytes:
        shapes = [zlib.crc32(shape.encode()) for _, shape in self.lines.layouts]
        digest = hashlib.sha256(np.array(shapes, np.uint32)[self.lines.layout].tobytes())
        for block in self.compared(ignored):
            is_seen = block["origin"] == Origin.SEEN
            # A NaN's sign follows the order of operands, which any compilation may swap.
            identities = np.where(is_seen, block["bits"], block["spelling"])
            digest.update(np.where(np.isnan(block["number"]), np.nan, block["number"]).tobytes())
            digest.update(np.where(self.are_nan(block), 0, identities).tobytes())
            tokens = block["token"][np.isin(block["token"], list(self.alternatives))]
            digest.update(repr([self.alternatives[each] for each in tokens.tolist()]).encode())
        return digest.digest()

    def align(self, log: BitsLog, literals: Collection[str]) -> Alignment:
        keys = np.empty(self._token_starts[-1], np.int64)
        for start, chunk in self._numbered_chunks():
            is_optional = chunk.whole | _are_literal(chunk, literals)
            keys[start : start + len(chunk.values)] = np.where(is_optional, NO_KEY, chunk.keys)
        return Alignment(keys, log)

    def pair_optional(self, alignment: Alignment, log: BitsLog, is_free: Mask) -> None:
        """Pair the tokens that are whole or spelled like a literal, and have a key that the log
        has."""
        free_keys = np.unique(log.keys[is_free])
        tokens, keys = [np.empty(0, np.intp)], [np.empty(0, np.int64)]
        for start, chunk in self._numbered_chunks():
            own = chunk.keys
            is_unpaired = alignment.entries[start : start + len(own)] == NONE
            places = np.searchsorted(free_keys, own).clip(max=len(free_keys) - 1)
            chosen = np.flatnonzero(is_unpaired & (free_keys[places] == own) & (own != NO_KEY))
            tokens.append(start + chosen)
            keys.append(own[chosen])
        alignment.pair_between_anchors(np.concatenate(tokens), np.concatenate(keys), is_free)

    def unpaired(self, alignment: Alignment) -> Iterator[tuple[int, str]]:
        """Yield the tokens with no entry that gfortran may have printed."""
        for start, chunk in self._numbered_chunks():
            entries, tokens = alignment.entries[start : start + len(chunk.values)], chunk.tokens
            for index in np.flatnonzero((entries == NONE) & ~chunk.whole).tolist():
                if tokens[index][0] == "*" or not np.isnan(chunk.values[index]):
                    yield start + index, tokens[index]

    def _numbered_chunks(self) -> Iterator[tuple[int, Chunk]]:
        """Yield each chunk with the index of its first token."""
        return zip(self._token_starts, self._chunks, strict=False)

    def settle(
        self, alignment: Alignment, log: BitsLog, literals: Collection[str], is_free: Mask
    ) -> None:
        """Give the tokens their exact values. A claimed entry is no other token's alternative."""
        self.is_of_fortran = log.has_fortran
        for token, candidates in alignment.alternatives.items():
            others = [entry for entry in candidates if is_free[entry]]
            distinct = dict.fromkeys(map(log.exact, [alignment.entries[token], *others]))
            if len(distinct) > 1:
                self.alternatives[token] = tuple(distinct)[1:]
        pending = np.empty(0, VALUE)
        for start, chunk in self._numbered_chunks():
            entries = alignment.entries[start : start + len(chunk.values)]
            values = self._values_of(chunk, start, entries, log, literals)
            pending = np.concatenate([pending, values[values["role"] != HIDDEN]])
            while len(pending) >= BLOCK:
                self._values.append(pending[:BLOCK])
                pending = pending[BLOCK:]
        self._values.append(pending)

    def _values_of(
        self,
        chunk: Chunk,
        start: int,
        entries: NDArray[np.int32],
        log: BitsLog,
        literals: Collection[str],
    ) -> Values:
        tokens = chunk.tokens
        values = np.zeros(len(tokens), VALUE)
        values["token"] = np.arange(start, start + len(tokens))
        values["role"] = self.lines.roles_of(values["token"])
        values["number"] = values["printed"] = chunk.values
        values["spelling"] = checksums_of(tokens)
        values["origin"] = np.where(chunk.whole, Origin.WHOLE, Origin.TEXT)
        is_seen = entries != NONE
        exact, printed = log.values[entries[is_seen]], chunk.values[is_seen]
        values["number"][is_seen] = np.where(np.signbit(printed), -np.abs(exact), exact)
        values["bits"][is_seen] = log.checksums[entries[is_seen]]
        values["origin"][is_seen] = Origin.SEEN
        versions: dict[int, bool] = {}
        for index in np.flatnonzero(~is_seen & ~chunk.whole).tolist():
            text, role = tokens[index], int(values["role"][index])
            if role != HIDDEN and _HAS_FRACTION.fullmatch(text) and not _is_fixed(text, literals):
                if role not in versions:
                    versions[role] = _is_a_version(self.lines.role(role))
                if not versions[role] and not np.isnan(chunk.values[index]):
                    values["origin"][index] = Origin.UNSEEN
        return values


def _are_literal(chunk: Chunk, literals: Collection[str]) -> Mask:
    unsigned = chunk.joined_tokens.replace("\n-", "\n").lstrip("-").split("\n")
    return np.fromiter(map(literals.__contains__, unsigned), np.bool_, len(chunk.values))


def _is_fixed(token: str, literals: Collection[str]) -> bool:
    if (unsigned := token.lstrip("+-")) not in literals:
        return False
    digits = re.split("[eEdDqQ]", unsigned)[0].replace(".", "").strip("0")
    return len(digits) <= MAX_LITERAL_DIGITS


def _is_a_version(role: Role) -> bool:
    _, shape, slot = role
    return bool(_NAMES_A_VERSION.search(MARK.split(shape)[slot]))


def read_texts(
    paths: Mapping[str, Path],
    ignore: Mapping[str, Sequence[str]],
    banners: Sequence[str],
    log: BitsLog,
    literals: Collection[str],
) -> tuple[dict[str, Text], Unclaimed]:
    """Read all of one run's texts, since they share its log. `ignore` has the patterns for each."""
    texts = {
        name: Text(path, chunks_of(path, ignore[name], banners, log))
        for name, path in paths.items()
    }
    aligned = [(text, text.align(log, literals)) for text in texts.values()]
    is_free = _pair_the_rest(aligned, log, literals)
    for text, alignment in aligned:
        text.settle(alignment, log, literals, is_free)
    checksum = int(log.checksums.sum(where=is_free, dtype=np.uint64))
    return texts, Unclaimed(int(is_free.sum()), checksum)


def _pair_the_rest(
    aligned: Sequence[tuple[Text, Alignment]], log: BitsLog, literals: Collection[str]
) -> Mask:
    """Hand out the entries that no output has claimed, to the likeliest tokens first."""
    is_free = np.ones(len(log.keys), np.bool_)

    def still_free() -> Mask:
        for _, each in aligned:
            for entries in np.array_split(each.entries, len(each.entries) // BLOCK + 1):
                is_free[entries[entries != NONE]] = False
        return is_free

    def in_turn(applies: bool = True) -> Iterator[tuple[Text, Alignment]]:
        for text, alignment in aligned if applies else ():
            if still_free().any():
                yield text, alignment

    for text, alignment in in_turn(log.has_fortran):
        numbers = [each for each in text.unpaired(alignment) if each[1][0] != "*"]
        alignment.pair_rounded([n for n in numbers if n[1].lstrip("+-") not in literals], is_free)
    for text, alignment in in_turn():
        text.pair_optional(alignment, log, is_free)
    for text, alignment in in_turn(log.has_fortran):
        alignment.pair_rounded([n for n in text.unpaired(alignment) if n[1][0] != "*"], is_free)
    for text, alignment in in_turn(log.has_fortran):
        stars = [each for each in text.unpaired(alignment) if each[1][0] == "*"]
        alignment.pair_stars(stars, is_free, literals)
    return still_free()
