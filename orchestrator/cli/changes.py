"""Changes as a table, as JUnit, and as an exit status."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orchestrator.cli.destination import writing
from orchestrator.model.event import Change, Verdict
from orchestrator.model.view import Table, describe
from orchestrator.reporting.formats import JunitCase, write_cases

ROWS_SHOWN = 40
_MARKS = dict.fromkeys([Verdict.REGRESSION, Verdict.CHANGED, Verdict.NIGHT_FAILED], "failure")
_MARKS |= dict.fromkeys([Verdict.INCONCLUSIVE, Verdict.GONE], "skipped")

Junit = Annotated[Path | None, Parameter(help="Also write the changes to this file, for CI.")]


def changes_table(changes: Sequence[Change]) -> Table:
    rows = [
        (
            each.verdict,
            describe(each.parameters),
            each.metric or "result",
            each.before,
            each.after,
            each.message,
        )
        for each in changes
        if each.verdict != Verdict.UNCHANGED
    ]
    caption = f"--json has all {len(rows)}." * (len(rows) > ROWS_SHOWN)
    return Table(
        "Changes", ("verdict", "of", "metric", "before", "after", ""), rows[:ROWS_SHOWN], caption
    )


def write_junit(file: Path, name: str, changes: Sequence[Change]) -> None:
    def case(change: Change) -> JunitCase:
        title = f"{describe(change.parameters)} {change.metric}".strip()
        text = "\n".join([change.message, *map(str, change.functions)])
        return JunitCase(title, _MARKS.get(change.verdict, ""), change.verdict, text)

    with writing(file) as stream:
        write_cases(name, lambda: map(case, changes), stream)
