"""What changed between two versions, as tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from orchestrator.model.event import Change, Verdict, counts_of
from orchestrator.model.view import Block, Code, Note, Table, describe
from workers.history.functions import SlowFunction

ROWS_SHOWN = 40


@dataclass(frozen=True)
class Comparison:
    before: str
    after: str
    changes: list[Change]
    """Of each result's numbers, and of its time. The gravest come first."""


def view_of(summary: Comparison) -> Iterator[Block]:
    told = ", ".join(f"{count} {name}" for name, count in counts_of(summary.changes).items())
    yield Note(f"From {summary.before} to {summary.after}: {told or 'nothing to compare'}.")
    rows = [
        (each.verdict, describe(each.parameters), each.metric or "numbers", each.message)
        for each in summary.changes
        if each.verdict != Verdict.UNCHANGED or (each.message and not each.metric)
    ]
    if rows:
        caption = f"--json has all {len(rows)}." * (len(rows) > ROWS_SHOWN)
        yield Table("Changes", ("verdict", "of", "in", "what"), rows[:ROWS_SHOWN], caption)
    yield from _functions(each.functions for each in summary.changes)


def _functions(lists: Iterable[Sequence[SlowFunction]]) -> Iterator[Block]:
    distinct: dict[tuple[str, str], SlowFunction] = {}
    for each in (function for functions in lists for function in functions):
        distinct.setdefault((each.function, each.file), each)
    for each in distinct.values():
        text = "\n".join([*each.remarks, each.diff or "Nothing has changed near these lines."])
        yield Code(str(each), text)
