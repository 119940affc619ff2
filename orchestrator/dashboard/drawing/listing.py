"""A kind's remarks, on the lines of the source that the run had."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.model.view import Listing, Remark
from workers.process.artifacts import Artifacts

CONTEXT = 3
MAX_REMARKED = 150
MAX_LINE_LENGTH = 300
MAX_FILE_BYTES = 2**24


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    remarks: list[Remark]
    follows_gap: bool


@dataclass(frozen=True)
class Excerpt:
    title: str
    path: str
    digest: str | None
    """None if the source is not kept, and the remarks stand alone."""
    lines: list[Line]
    left_out: int


def lines_of(digest: str, artifacts: Artifacts) -> list[bytes]:
    """Read a source's lines, unless it is gone, too large or binary."""
    if digest not in artifacts or artifacts.path(digest).stat().st_size > MAX_FILE_BYTES:
        return []
    return [] if b"\0" in (text := artifacts.read(digest)) else text.splitlines()


def excerpt_of(listing: Listing, sources: Mapping[str, str], artifacts: Artifacts) -> Excerpt:
    digest = sources.get(listing.path)
    texts = lines_of(digest, artifacts) if digest else []
    remarks = defaultdict(list)
    for remark in sorted(listing.remarks, key=lambda each: -each.weight):
        remarks[remark.line].append(remark)
    remarked = list(remarks)[:MAX_REMARKED]
    near = {line + step for line in remarked for step in range(-CONTEXT, CONTEXT + 1)}
    shown = {*remarked, *(line for line in near if 0 < line <= len(texts))}
    lines = [
        Line(
            number,
            b"".join(texts[number - 1 : number]).decode(errors="replace")[:MAX_LINE_LENGTH],
            remarks.get(number, []),
            follows_gap=number - 1 not in shown,
        )
        for number in sorted(shown)
    ]
    return Excerpt(
        listing.title, listing.path, digest if texts else None, lines, len(remarks) - len(remarked)
    )
