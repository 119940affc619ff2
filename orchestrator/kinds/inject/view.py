"""An injection campaign's summary as text and tables."""

from collections.abc import Iterator, Sequence

from orchestrator.kinds.blame.view import short_name
from orchestrator.kinds.inject.summary import InjectSummary, Sensitivity
from orchestrator.kinds.phrases import counted
from orchestrator.model.view import Block, Note, Table

ROWS_SHOWN = 20


def view_of(summary: InjectSummary) -> Iterator[Block]:
    unseen = summary.never_executed + summary.absorbed
    yield Note(
        f"{counted(summary.injections, 'injection')} among {counted(summary.sites, 'site')}; "
        f"{unseen:,} changed no result: {summary.never_executed:,} were never executed, "
        f"and {summary.absorbed:,} were absorbed."
    )
    if summary.left_out:
        yield Note(f"{counted(summary.left_out, 'operation')} could not be made a site.")
    if summary.recall is not None:
        scores = f"precision is {summary.precision or 0:.1%} and recall {summary.recall:.1%}"
        yield Note(f"To the {summary.level}, {scores}.")
        caption = (
            f"The means are {summary.mean_executions:.2f} and {summary.mean_halving:.2f}, with "
            f"detection and verification. The floor is {summary.floor:.2f}, without them."
        )
        columns = ("executions", f"injections ({summary.search})", "by FLiT's halving (simulated)")
        yield Table("Executions", columns, summary.executions, caption)
        seen = [each for each in summary.functions if each.median_effect is not None]
        yield _table(
            "The most sensitive functions",
            sorted(seen, key=lambda each: -(each.median_effect or 0)),
        )
    for name, spots in (("function", summary.functions), ("line", summary.lines)):
        blind = [each for each in spots if each.never_executed or each.absorbed]
        if blind:
            blind.sort(key=lambda each: -each.never_executed - each.absorbed)
            yield _table(f"Blind spots, by {name}", blind)


def _table(title: str, spots: Sequence[Sensitivity]) -> Table:
    columns = ("place", "function", "injections", "never executed", "absorbed", "median effect")
    rows = [
        (
            f"{s.file}:{s.line}",
            short_name(s.function),
            s.injections,
            s.never_executed,
            s.absorbed,
            s.median_effect,
        )
        for s in spots[:ROWS_SHOWN]
    ]
    return Table(title, columns, rows, f"--json has all {len(spots)}." * (len(spots) > ROWS_SHOWN))
