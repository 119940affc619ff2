"""The Matrix Market format: a banner, comments, a line of sizes, and an entry on each line."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from workers.sparse.reading.entries import (
    Entries,
    Field,
    Header,
    Symmetry,
    as_indices,
    as_values,
    check_half,
    dense_count,
    dense_places,
    whole,
)
from workers.sparse.reading.text import Shape, Text, quoted

Meaning = TypeVar("Meaning")

BANNER = "%%MatrixMarket matrix coordinate real general"

_IS_DENSE = {"coordinate": False, "array": True}
_FIELDS = {each.value: each for each in Field} | {
    "double": Field.REAL,
    "unsigned-integer": Field.INTEGER,
}
_SYMMETRIES = {each.value: each for each in Symmetry}


def read_market(first_line: str, text: Text) -> Entries:
    is_dense, header = _header(first_line, text)
    sizes_line = text.line
    entries = _array(header, text) if is_dense else _coordinates(header, text)
    while (line := text.next_line()) is not None:
        if not _is_comment(line):
            problem = f"this is past the {header.listed:,} entries that line {sizes_line} promises"
            raise text.error(problem, "correct the count, or remove the rest")
    return whole(entries)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("%")


def _header(line: str, text: Text) -> tuple[bool, Header]:
    while (words := line.lower().replace("%", " ").split())[:1] != ["matrixmarket"]:
        if not _is_comment(line):
            raise text.error("no banner comes before this line", f"start with one like `{BANNER}`")
        line = text.header_line("its banner")
    if len(words) != 5 or words[1] != "matrix":
        raise text.error("this is not the banner of a matrix", f"write it like `{BANNER}`")
    is_dense = _meaning(words[2], _IS_DENSE, text)
    field, symmetry = _meaning(words[3], _FIELDS, text), _meaning(words[4], _SYMMETRIES, text)
    if is_dense and field == Field.PATTERN:
        raise text.error("an array cannot be a pattern", "write `coordinate`, or another field")

    while _is_comment(line):
        line = text.header_line("its sizes")
    sizes = text.counts(line.partition("%")[0].split())
    if len(sizes) != 3 - is_dense:
        wanted = "rows and columns" if is_dense else "rows, columns and entries"
        raise text.error(f"{quoted(line)} is not the sizes", f"give the numbers of {wanted}")
    rows, columns = sizes[:2]
    listed = dense_count(rows, columns, symmetry) if is_dense else sizes[2]
    header = Header(f"Matrix Market {words[2]}", field, symmetry, rows, columns, listed)
    header.check(text)
    return is_dense, header


def _meaning(word: str, known: Mapping[str, Meaning], text: Text) -> Meaning:
    if word not in known:
        raise text.error(f"{quoted(word)} has no meaning here", f"use one of {', '.join(known)}")
    return known[word]


def _array(header: Header, text: Text) -> Entries:
    each = header.field.numbers
    numbers = np.empty(header.listed * each)
    for part in text.numbers(len(numbers), Shape(each), "entries", each):
        numbers[part.first : part.first + len(part.values)] = part.values
    row, column = dense_places(header.rows, header.columns, header.symmetry)
    return Entries(header, row, column, as_values(numbers, header))


def _coordinates(header: Header, text: Text) -> Entries:
    each = 2 + header.field.numbers
    row, column = np.empty(header.listed, np.int32), np.empty(header.listed, np.int32)
    numbers = np.empty((header.listed, header.field.numbers))
    lines = np.empty(header.listed * header.is_half, np.int64)
    for part in text.numbers(header.listed * each, Shape(each), "entries", each):
        table = part.values.reshape(-1, each)
        these = slice(part.first // each, part.first // each + len(table))
        row[these] = as_indices(table[:, 0], header.rows, "row", part.lines, text)
        column[these] = as_indices(table[:, 1], header.columns, "column", part.lines, text)
        numbers[these] = table[:, 2:]
        if header.is_half:
            lines[these] = part.lines
    entries = Entries(header, row, column, as_values(numbers.ravel(), header))
    if header.is_half:
        check_half(entries, lines, text)
    return entries
