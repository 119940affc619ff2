"""A view as Markdown, for a pull request. Whatever it holds stays text."""

import re
from collections.abc import Iterable, Iterator

from orchestrator.model.terminal import printable
from orchestrator.model.view import Block, Code, Note, Table

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#!]")


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def markdown_of(blocks: Iterable[Block]) -> str:
    return "\n\n".join(part for block in blocks for part in _parts(block)) + "\n"


def _parts(block: Block) -> Iterator[str]:
    if isinstance(block, Note):
        yield _escaped(_on_one_line(block.text))
    elif isinstance(block, Code):
        fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", block.text))])
        yield _literal(block.title)
        yield f"{fence}diff\n{printable(block.text)}\n{fence}"
    elif isinstance(block, Table):
        rows = [
            map(_escaped, block.columns),
            ("---" for _ in block.columns),
            *((_literal(str(cell)).replace("|", r"\|") for cell in row) for row in block.rows),
        ]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
        yield from filter(None, [_escaped(block.caption)])


def _literal(text: str) -> str:
    """Make a code span, in which forges link no address, issue or @name either."""
    ticks = "`" * max([1, *(len(each) + 1 for each in re.findall("`+", text))])
    return f"{ticks} {_on_one_line(text)} {ticks}" if text else ""


def _on_one_line(text: str) -> str:
    return " ".join(printable(text).split())
