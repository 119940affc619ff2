"""A sweep of many tests in a few lines: what the variants do, and to which tests."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping

from orchestrator.kinds.sweep.results import ACCEPTED, Outcome
from orchestrator.kinds.sweep.summary import Standing, SweepSummary, TestSummary, badness
from orchestrator.model.phrases import counted, some
from orchestrator.model.view import Block, Cell, Code, Grid, Note, Square, Table
from orchestrator.stages.test.baseline import ignore_lines

ROWS_SHOWN = 10
GRID_ROWS, GRID_COLUMNS = 100, 16
_WIDEST_REMARK = 240


def overview(summary: SweepSummary) -> Iterator[Block]:
    tests = summary.tests
    effects = [
        (some(each.variants), _counts(each.outcomes), some(each.worst_tests))
        for each in summary.effects
    ]
    title = f"What the variants do to {counted(len(tests), 'test')}"
    yield Table(
        title,
        ("variants", "tests", "the worst"),
        effects[:ROWS_SHOWN],
        _more(len(effects)),
        headline=True,
    )
    yield from _worst(tests)
    if unstable := [name for name, test in tests.items() if test.instability]:
        rows = [(name, tests[name].instability) for name in unstable]
        yield Table(
            "Unstable tests",
            ("test", "the baseline differs from itself"),
            rows[:ROWS_SHOWN],
            _more(len(rows)),
        )
        if patterns := [each for name in unstable for each in tests[name].ignore_patterns]:
            yield Code("If those are no results", ignore_lines(patterns))
    yield from _blind_spots(tests)
    left_out = [(name, example) for name, test in tests.items() for example in test.ignored]
    if left_out:
        count = counted(len(dict(left_out)), "test")
        yield Note(f"\nTimers and the like are left out of {count}, such as {left_out[0][1]}.")
        yield Table("Not compared", ("test", "value"), left_out, lengthy=True)


def tests_by_variants(summary: SweepSummary) -> Grid:
    """Variants with one effect share a column, and the worst tests come first."""
    tests = summary.tests
    alike = [each.variants for each in summary.effects]
    alike = alike or [[each.variant] for each in next(iter(tests.values())).standings]
    columns = {names[0]: some(names, 1) for names in alike[:GRID_COLUMNS]}
    ranked = sorted(tests, key=lambda name: max(map(badness, tests[name].standings)), reverse=True)
    squares = [
        Square(name, columns[each.variant], each.outcome, _in_words(each), each.result)
        for name in ranked[:GRID_ROWS]
        for each in tests[name].standings
        if each.variant in columns
    ]
    cuts = ((GRID_ROWS, len(tests), "tests"), (GRID_COLUMNS, len(alike), "effects"))
    caption = " ".join(
        f"These are the worst {n} of {of:,} {noun}." for n, of, noun in cuts if of > n
    )
    return Grid("Tests by variants", "outcome", squares, caption)


def _in_words(standing: Standing) -> str:
    return standing.label.replace("within)", "by rounding)").replace("beyond)", "beyond rounding)")


def _worst(tests: Mapping[str, TestSummary]) -> Iterator[Table]:
    rows: list[tuple[Cell, ...]] = []
    worst = {name: max(test.standings, key=badness) for name, test in tests.items()}
    for name, each in sorted(worst.items(), key=lambda item: badness(item[1]), reverse=True):
        if each.outcome not in (*ACCEPTED, Outcome.SKIPPED, Outcome.UNSTABLE):
            count = sum(other.outcome == each.outcome for other in tests[name].standings)
            under = each.variant + f" and {count - 1} more" * (count > 1)
            rows.append(
                (
                    each.result,
                    name,
                    each.label,
                    under,
                    each.error,
                    textwrap.shorten(each.remark, _WIDEST_REMARK, placeholder=" ..."),
                )
            )
    columns = ("#", "test", "outcome", "under", "error", "why")
    if rows:
        caption = f"`sweepyard show RUN --result N` has each in full. {_more(len(rows))}"
        yield Table("The worst tests", columns, rows[:ROWS_SHOWN], caption.strip())
    if len(rows) > ROWS_SHOWN:
        yield Table("Every test that a variant changes", columns, rows, lengthy=True)


def _blind_spots(tests: Mapping[str, TestSummary]) -> Iterator[Table]:
    alike: dict[str, list[str]] = {}
    for name, test in tests.items():
        for remark in test.blind_spots:
            alike.setdefault(re.sub(r"^[\d,]+ of", "some of", remark), []).append(name)
    counts = Counter({remark: len(names) for remark, names in alike.items()})
    rows = [
        (count, remark, some(alike[remark])) for remark, count in counts.most_common(ROWS_SHOWN)
    ]
    if rows:
        yield Table("Where `equal` says less", ("tests", "why", "such as"), rows, _more(len(alike)))


def _counts(outcomes: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())


def _more(count: int) -> str:
    return f"--json has all {count}." * (count > ROWS_SHOWN)
