"""Finds the whole numbers in a program's arguments and input files, and changes them."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from workers.prediction.analysis.passes import Question

MAX_DECK = 1 << 16
"""Bytes. The numbers in a larger input file are data, and no sizes."""

_IN_WORD = re.compile(r"(-[a-zA-Z]|[-\w]+=|)(\d{1,18})")
_IN_FILE = re.compile(r"([a-zA-Z]\w*)(?:[ \t]*=[ \t]*|[ \t]+)(\d{1,18})(?![\w.])")


class _Number(NamedTuple):
    name: str
    text: int
    """Which of the arguments, or of the files after them, holds it."""
    match: re.Match[str]


def _texts(question: Question) -> list[str]:
    return [*question.arguments, *(content.decode("latin-1") for _, content in question.files)]


def _numbers(question: Question) -> Iterator[_Number]:
    """Each is named after its option or key, or else after its position."""
    texts, seen = _texts(question), Counter(["p"])
    for at, text in enumerate(texts):
        if at >= len(question.arguments):
            found = [(e[1], e) for e in _IN_FILE.finditer(text)] if len(text) <= MAX_DECK else []
        elif match := _IN_WORD.fullmatch(text):
            option = match[1] or (
                texts[at - 1] if at and re.match("--?[a-zA-Z]", texts[at - 1]) else ""
            )
            found = [(option.strip("-=") or f"arg{at + 1}", match)]
        else:
            continue
        for label, match in found:
            seen[name := re.sub(r"\W", "_", label)] += 1
            yield _Number(name if seen[name] == 1 else f"{name}_{seen[name]}", at, match)


def sizes_of(question: Question) -> dict[str, int]:
    return {each.name: int(each.match[2]) for each in _numbers(question)}


def resized(question: Question, ranks: int, sizes: Mapping[str, int]) -> Question:
    texts, count = _texts(question), len(question.arguments)
    for name, at, match in reversed(list(_numbers(question))):
        if sizes.get(name, int(match[2])) != int(match[2]):
            texts[at] = f"{texts[at][: match.start(2)]}{sizes[name]}{texts[at][match.end(2) :]}"
    contents = (each.encode("latin-1") for each in texts[count:])
    files = tuple(zip(dict(question.files), contents, strict=True))
    return replace(question, ranks=ranks, arguments=tuple(texts[:count]), files=files)


def process_grid(question: Question) -> tuple[str, ...]:
    """Name up to three numbers in a row that multiply to the rank count, as `--px 4 --py 2` do."""
    sizes = sizes_of(question)
    rows = (tuple(sizes)[at : at + n] for n in (3, 2, 1) for at in range(len(sizes) - n + 1))
    return next((e for e in rows if math.prod(sizes[name] for name in e) == question.ranks), ())
