"""A sweep's summary as tables and a chart."""

from collections.abc import Iterator
from dataclasses import replace

from orchestrator.kinds.sweep.overview import overview, tests_by_variants
from orchestrator.kinds.sweep.results import Outcome
from orchestrator.kinds.sweep.summary import (
    Group,
    Standing,
    SweepSummary,
    TestSummary,
    Winner,
    with_baseline,
)
from orchestrator.model.phrases import NAMES_SHOWN, conditions_note, counted, interval_text, some
from orchestrator.model.view import (
    Bar,
    Bars,
    Block,
    Code,
    Grid,
    Note,
    Point,
    Scatter,
    Square,
    Table,
)
from orchestrator.stages.blame.view import bisection_view
from orchestrator.stages.test.baseline import ignore_lines
from workers.variability.rounding.judgement import Rounding

ROWS_SHOWN = 24
SHORT_TEST = 0.02
TESTS_IN_FULL = 4
"""More tests than this are shown together."""
_SIGNS: dict[str, str] = {Outcome.WITHIN_TOLERANCE: "≈", Outcome.DIFFERS: "≠"}


def view_of(summary: SweepSummary) -> Iterator[Block]:
    if summary.rounding:
        yield Note(_headline(summary.rounding))
    yield Note(
        f"The baseline `{summary.baseline}` and {counted(summary.variants, 'variant')} give "
        f"{counted(summary.distinct_executables, 'distinct executable')} and "
        f"{counted(summary.distinct_results, 'distinct result')}; "
        f"{counted(summary.compilations, 'compile or link command')} had to run."
    )
    yield _toolchains(summary)
    yield from _changes(summary)
    if summary.set_aside:
        aside = list(summary.set_aside.items())
        yield Table(
            "Tests set aside", ("test", "why"), aside[:ROWS_SHOWN], _more(len(aside)).strip()
        )
    if len(summary.tests) > 1:
        yield tests_by_variants(summary)
    if len(summary.tests) > TESTS_IN_FULL:
        yield from overview(summary)
        timed = [name for name, test in summary.tests.items() if test.pareto_front]
        for name in timed[:TESTS_IN_FULL]:
            yield _speed_chart(name, summary.tests[name], summary.baseline)
    else:
        for name, test in summary.tests.items():
            yield from _test(name, test, summary.baseline)
    if causes := [(e.test, e.outcome, e.least, len(e.variants)) for e in summary.interactions]:
        heads = ("test", "outcome", "it takes only", "variants")
        hidden = (
            "A combination that occurs only beside these is untested; take them out and run again."
        )
        yield Table(
            "The flags behind each", heads, causes[:ROWS_SHOWN], hidden + _more(len(causes))
        )
    for bisection in summary.bisections:
        yield Note("")
        yield from bisection_view(bisection)
    if summary.unbisected:
        yield Note(
            f"\n{counted(summary.unbisected, 'differing result')} with other causes are left; "
            "`sweepyard bisect --test` takes any one."
        )
    if summary.timing:
        yield conditions_note(summary.timing)
    winners = {
        "bit-equal": summary.fastest_equal,
        "within tolerance": summary.fastest_within_tolerance,
    }
    rows = [_winner(title, winner) for title, winner in winners.items() if winner]
    if rows:
        title = "Fastest builds" + (", over all tests" if len(summary.tests) > 1 else "")
        columns = ("", "variant", "speed-up", "95% interval", "too close to call")
        yield Table(title, columns, rows, headline=True)


def _headline(variants: dict[str, list[str]]) -> str:
    total = sum(map(len, variants.values()))
    clauses = [f"{counted(total, 'build')} differ{'s' * (total == 1)}"]
    clauses.append(f"{len(variants.get(Rounding.WITHIN, ()))} by rounding alone")
    for rounding, words in ((Rounding.BEYOND, "by more"), (Rounding.UNDECIDED, "undecided")):
        if names := variants.get(rounding):
            clauses.append(f"{len(names)} {words}: {some(names)}")
    return "; ".join(clauses) + "."


def _toolchains(summary: SweepSummary) -> Table:
    rows = [
        (name, language.title_name, compiler.real_path, compiler.version)
        for name, compilers in summary.toolchains.items()
        for language, compiler in compilers.items()
    ]
    return Table("Compilers", ("toolchain", "language", "compiler", "version"), rows)


def _changes(summary: SweepSummary) -> Iterator[Block]:
    by_removed: dict[str, list[str]] = {}
    for variant, change in summary.flags.items():
        by_removed.setdefault(" ".join(change.removed), []).append(variant)
    if any(by_removed):
        rows = [(removed or "none", some(names)) for removed, names in by_removed.items()]
        caption = "Each variant then adds the flags in its name, to every compile and link."
        yield Table("The project's own flags", ("removed", "by"), rows, caption)
    by_remark: dict[str, list[str]] = {}
    for variant, remarks in summary.idle_flags.items():
        for remark in remarks:
            by_remark.setdefault(remark, []).append(variant)
    if by_remark:
        rows = [(remark, some(names)) for remark, names in by_remark.items()]
        caption = f"An agreeing result says nothing of these.{_more(len(rows))}"
        yield Table("Flags that do nothing", ("flag", "in"), rows[:ROWS_SHOWN], caption)
    if summary.not_varied:
        yield Note(f"\nThe same in every variant: {some(summary.not_varied, ROWS_SHOWN)}.")


def _test(name: str, test: TestSummary, baseline: str) -> Iterator[Block]:
    if test.instability:
        yield Note(
            f"\nTest {name} is unstable, since the baseline differs from itself: "
            f"{test.instability}. If that is no result, name it under `ignore:`."
        )
        if len(test.unsteady) > 1:
            yield Table(f"Test {name}: all that varies", ("value",), [(e,) for e in test.unsteady])
        if test.ignore_patterns:
            yield Code("To leave that out", ignore_lines(test.ignore_patterns))
    for remark in test.blind_spots:
        yield Note(f"\nIn test {name}, {remark}.")
    if test.groups:
        yield _groups(name, test)
    if test.digits:
        fewest = sorted(test.digits.items(), key=lambda each: each[1])[:NAMES_SHOWN]
        listed = ", ".join(f"`{field}` {digits:.0f}" for field, digits in fewest)
        yield Note(f"The fields with the fewest significant digits: {listed}.")
        bars = [Bar(field, round(digits, 1)) for field, digits in reversed(test.digits.items())]
        yield Bars(f"Test {name}: the fewest significant digits", "digits", bars)
    for rounding in (Rounding.BEYOND, Rounding.UNDECIDED):
        if judged := [each for each in test.standings if each.rounding == rounding]:
            yield Note(f"`{judged[0].variant}`: {judged[0].remark}.")
    ignored = [(line, "it varies, and is no result") for line in test.ignored[:ROWS_SHOWN]]
    ignored += [(pattern, "`ignore:`") for pattern in test.ignored_on_request]
    if ignored:
        yield Table(f"Test {name}: not compared", ("value", "why"), ignored)
    yield from _speeds(name, test, baseline)
    yield _map(name, test)
    failed = [e for e in test.standings if e.error is None or e.outcome == Outcome.TEST_FAILED]
    if failed:
        rows = [(each.result, each.variant, each.outcome, each.remark) for each in failed]
        caption = f"`sweepyard show RUN --result N` has the log.{_more(len(rows))}"
        yield Table(
            f"Test {name}: failures", ("#", "variant", "outcome", "why"), rows[:ROWS_SHOWN], caption
        )


def _map(name: str, test: TestSummary) -> Grid:
    def square(standing: Standing) -> Square:
        toolchain, _, flags = standing.variant.partition(" ")
        sign = _SIGNS.get(standing.outcome)
        verdict = f"{sign} {standing.error or 0:.1g}" if sign else standing.outcome
        speedup = f", {standing.speedup:.2f}x" if standing.speedup else ""
        place = (flags or "no flags", toolchain)
        return Square(*place, standing.outcome, verdict + speedup, standing.result)

    caption = "≈ is an error within the tolerance, and ≠ one beyond it."
    squares = list(map(square, test.standings))
    return Grid(f"Test {name}: each compiler and flag", "outcome", squares, caption)


def _groups(name: str, test: TestSummary) -> Table:
    def row(group: Group) -> tuple[str | int | float | None, ...]:
        errors = (group.errors.get(each) for each in ("error", "ulp_error", "norm_error"))
        names = some(group.variants)
        return (group.outcome, group.rounding, len(group.variants), *errors, names, group.where)

    columns = (
        "outcome",
        "rounding",
        "count",
        "error",
        "ulps",
        "norm",
        "variants",
        "largest difference",
    )
    caption = f"The error is {test.error_measure}.{_more(len(test.groups))}"
    rows = [row(group) for group in test.groups if group.variants][:ROWS_SHOWN]
    return Table(f"Test {name}: variants with the same result", columns, rows, caption)


def _speeds(name: str, test: TestSummary, baseline: str) -> Iterator[Block]:
    standings = with_baseline(test.standings, baseline) or test.standings
    timed = sorted(
        (each for each in standings if each.speedup), key=lambda each: -(each.speedup or 0)
    )
    if not timed:
        return
    front = set(test.pareto_front)
    room = max(ROWS_SHOWN - len(front), 0)
    others = [each.variant for each in timed if each.variant not in front][:room]
    rows = [
        _speed(each, each.variant in front) for each in timed if each.variant in {*front, *others}
    ]
    columns = ("#", "variant", "outcome", "error", "speed-up", "95% interval", "front")
    caption = (
        f"No build beats one on the Pareto front (#) in both speed and error.{_more(len(timed))}"
    )
    if test.baseline_seconds < SHORT_TEST:
        caption += " The test is so short that starting it is much of its time."
    yield Table(f"Test {name}: speed", columns, rows, caption)
    yield replace(_speed_chart(name, test, baseline), lengthy=len({e.error for e in timed}) == 1)


def _speed_chart(name: str, test: TestSummary, baseline: str) -> Scatter:
    standings = with_baseline(test.standings, baseline) or test.standings
    return Scatter(
        f"Test {name}: speed-up against error",
        f"error ({test.error_measure})",
        "speed-up",
        [_point(each, each.variant in test.pareto_front) for each in standings if each.speedup],
        logarithmic_x=True,
        marked_label="Pareto front",
        best=test.fastest_within_tolerance.variant if test.fastest_within_tolerance else "",
        limit=test.tolerance,
        noise=test.noise,
        lengthy=True,
    )


def _point(each: Standing, on_front: bool) -> Point:
    place = (each.error or 0, each.speedup or 0)
    remark = each.rounding and f"rounding: {each.rounding}"
    return Point(*place, each.variant, on_front, each.outcome, each.result, remark)


def _speed(each: Standing, on_front: bool) -> tuple[str | int | float | None, ...]:
    speed = (round(each.speedup or 0, 2), interval_text(each.interval), "#" * on_front)
    return (each.result, each.variant, each.outcome, each.error, *speed)


def _winner(title: str, winner: Winner) -> tuple[str | float, ...]:
    speed = (round(winner.speedup, 2), interval_text(winner.interval))
    return (title, winner.variant, *speed, some(winner.ties))


def _more(count: int) -> str:
    return f" --json has all {count}." if count > ROWS_SHOWN else ""
