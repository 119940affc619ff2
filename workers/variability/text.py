"""Reads a program's text as lines of words and numbers.

A line's *shape* is its words, with a mark for each number. Two outputs can be compared number
by number when their shapes agree. Spacing is no part of it, since padding follows the values.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workers.numbers import read_number

NUMBER = "\0"
STAMP = "\1"

_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_FIELD = r"[ \d]\d"
"""Of a date or a time. Fortran pads it with a space."""
_TOKEN = re.compile(
    rf"""(?=[-+.\dA-Zin])(?:
      (?P<stamp> (?<![\w.]) (?:
          (?:{_DAY},?\s+)? (?:{_MONTH}\s+\d\d?|\d\d?[\s-]{_MONTH})\b (?:,?[\s-]\d{{4}}\b)?
        | \d{{4}}[-/]{_FIELD}[-/]{_FIELD} T? | \d\d?\.\d\d\.\d{{4}}\b
        | \d\d? (?:/[ \d]?\d/|-[ \d]?\d-) \d{{4}}\b
        | \d+:{_FIELD}:{_FIELD} (?:[.,]\d+)? (?:\s[AP]M)? (?:\s(?:[A-Z]{{3,4}}\s)?\d{{4}}\b(?!\.))?
      ) | (?<=\dT) \d\d:\d\d:\d\d (?:[.,]\d+)? )
    | (?: [-+] | (?<![A-Za-z_\d]) ) (?:
          0[xX][\da-fA-F]+ \.? [\da-fA-F]* (?:[pP][-+]?\d+)?
        | \d*\.\d{{3,}} [-+]\d{{3}} (?![\d.])      # Fortran's exponent with no room for its letter
        | (?:\d++\.?\d*|\.\d+) (?:[eEdDqQ][-+]?\d+)?
        | (?i:nan|inf(?:inity)?)\b
      ))""",
    re.VERBOSE,
)
_SPACE_AT_MARKS = re.compile(r" ?([\0\1]) ?")
_HAS_WORD = re.compile(r"[^\W\d_]")


Role = tuple[str, str, int]
"""A heading, a shape and a slot in it. Values that mean the same, as a column's do, share one."""


@dataclass(slots=True)
class Value:
    text: str
    number: float
    exact: str = ""
    """The value behind the text, in hexadecimal, where that is known."""
    others: tuple[str, ...] = ()
    """Further values that were printed alike nearby. Any of them may be the one behind the text."""

    @property
    def is_whole(self) -> bool:
        return self.text.lstrip("+-").isdigit()

    @property
    def is_number(self) -> bool:
        """As against a date or a time of day."""
        return read_number(self.text) is not None

    @property
    def as_printed(self) -> float:
        return read_number(self.text) or 0.0

    def same_as(self, other: "Value") -> bool:
        if self.exact and other.exact and (self.exact, self.others) != (other.exact, other.others):
            return False
        return self.text == other.text


@dataclass(slots=True)
class Line:
    number: int
    text: str
    shape: str
    heading: str
    """The last line above that had words and no numbers, such as a table's column names."""
    values: list[Value]

    def role(self, slot: int) -> Role:
        return self.heading, self.shape, slot


def read_lines(data: bytes) -> list[Line]:
    text = data.decode(errors="backslashreplace")
    return list(_lines(text.replace(NUMBER, "\u2400").replace(STAMP, "\u2401")))


def _lines(text: str) -> Iterator[Line]:
    heading, heading_is_used = "", False
    shapes: dict[str, str] = {}
    values: list[Value] = []

    def mark(found: re.Match[str]) -> str:
        number = None if found["stamp"] else read_number(found[0])
        values.append(Value(found[0], math.nan if number is None else number))
        return STAMP if found["stamp"] else NUMBER

    for number, line in enumerate(re.split(r"\r\n|[\r\n]", text), 1):
        if not line.strip():
            heading = "" if heading_is_used else heading
            continue
        values = []
        marked = _TOKEN.sub(mark, line)
        if marked not in shapes:
            shapes[marked] = _shape(marked)
        if not values and _HAS_WORD.search(line):
            heading, heading_is_used = line.strip()[:400], False
        heading_is_used |= bool(values)
        yield Line(number, line, shapes[marked], heading if values else "", values)


def without(lines: list[Line], patterns: Sequence[str]) -> list[Line]:
    """Drop the lines that match; or, where a pattern has groups, what is inside those."""
    compiled = [re.compile(pattern) for pattern in patterns]
    kept = []
    for line in lines:
        matches = [found for pattern in compiled for found in pattern.finditer(line.text)]
        if any(not found.re.groups for found in matches):
            continue
        kept.append(_without_groups(line, matches) if matches else line)
    return kept


def _without_groups(line: Line, matches: list[re.Match[str]]) -> Line:
    hidden = {
        position
        for found in matches
        for group in range(1, found.re.groups + 1)
        for position in range(*found.span(group))
    }
    pieces = ["" if at in hidden else character for at, character in enumerate(line.text)]
    values = []
    for token, value in zip(_TOKEN.finditer(line.text), line.values, strict=True):
        start, end = token.span()
        pieces[start:end] = [""] * (end - start)
        if hidden.isdisjoint(range(start, end)):
            values.append(value)
            pieces[start] = STAMP if token["stamp"] else NUMBER
    return Line(line.number, line.text, _shape("".join(pieces)), line.heading, values)


def _shape(marked: str) -> str:
    return _SPACE_AT_MARKS.sub(r"\1", " ".join(marked.split()))
