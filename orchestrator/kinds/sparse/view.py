"""A `sparse` run's summary as tables. The answer comes last, so a terminal leaves it in sight."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from orchestrator.kinds.sparse.charts import charts_of
from orchestrator.kinds.sparse.ranking import Ranking
from orchestrator.kinds.sparse.restructuring import Payoff
from orchestrator.kinds.sparse.summary import Failure, SparseSummary, Speed
from orchestrator.model.view import Block, Cell, Note, Table
from workers.sparse.suite import CEILING, Layout
from workers.sparse.tasks import Task
from workers.sparse.verdicts import Verdict
from workers.statistics import Estimate

ROWS_SHOWN = 60
VARIANTS_SHOWN = 5
NAMES_SHOWN = 3

Row = Sequence[Cell]


def view_of(summary: SparseSummary) -> Iterator[Block]:
    tables = [
        _table("Compilers", ("toolchain", "version"), list(summary.compilers.items())),
        _matrices(summary),
        _declined(summary),
        _compilations(summary),
        _loops(summary),
        _times(summary),
        _bandwidth(summary),
        _restructuring(summary),
        _own_versions(summary),
        _by_group("kernel", summary.by_kernel, summary),
        _by_group("access pattern", summary.by_pattern, summary),
        _failures(summary),
        *([_overall(summary.overall, summary)] if summary.overall else []),
    ]
    yield from charts_of(summary)
    yield from (table for table in tables if table.rows)
    if summary.search:
        yield Note(summary.search)
    if summary.timing:
        yield _conditions(summary)
    if summary.overall and len(summary.compilations) > 1:
        yield Note(f"Fastest overall: {_fastest(summary.overall)}.")


def _table(title: str, columns: Sequence[str], rows: Sequence[Row], caption: str = "") -> Table:
    more = f" --json has all {len(rows)} rows." if len(rows) > ROWS_SHOWN else ""
    return Table(title, columns, rows[:ROWS_SHOWN], (caption + more).strip())


def _matrices(summary: SparseSummary) -> Table:
    rows = [(name, m.rows, m.columns, m.nonzeros) for name, m in summary.matrices.items()]
    return _table("Matrices", ("matrix", "rows", "columns", "nonzeros"), rows)


def _declined(summary: SparseSummary) -> Table:
    kernels: dict[tuple[str, str], list[str]] = {}
    for each in summary.declined:
        kernels.setdefault((each.matrix, each.reason), []).append(each.kernel)
    rows = [(matrix, ", ".join(names), reason) for (matrix, reason), names in kernels.items()]
    return _table("Kernels that do not apply", ("matrix", "kernels", "why"), rows)


def _failures(summary: SparseSummary) -> Table:
    alike: dict[tuple[str, str], list[Failure]] = {}
    for each in summary.failures:
        alike.setdefault((each.variant, each.outcome), []).append(each)
    rows = [
        (
            group[0].result,
            *key,
            _some([each.kernel for each in group]),
            sum(each.count for each in group),
            group[0].why,
        )
        for key, group in alike.items()
    ]
    columns = ("#", "variant", "outcome", "kernels", "cases", "the first one")
    return _table("Failures", columns, rows, "`sweepyard show RUN --result N` has the log.")


def _compilations(summary: SparseSummary) -> Table:
    rows = [
        (
            variant,
            each.files,
            _rounded(each.seconds),
            each.code_bytes,
            None if each.loops is None else sum(loop.vectorised for loop in each.loops),
        )
        for variant, each in summary.compilations.items()
        if each.files
    ]
    columns = ("variant", "files", "CPU seconds", "code bytes", "loops vectorised")
    return _table("Compiling the kernels", columns, rows)


def _shown_variants(summary: SparseSummary) -> list[str]:
    """List the baseline, and then the best variants."""
    best = [each.variant for each in summary.overall.standings] if summary.overall else []
    return list(dict.fromkeys([summary.baseline, *best, *summary.compilations]))[:VARIANTS_SHOWN]


def _loops(summary: SparseSummary) -> Table:
    vectorised = {
        variant: {(loop.file, loop.line) for loop in loops if loop.vectorised}
        for variant in _shown_variants(summary)
        if (loops := summary.compilations[variant].loops) is not None
    }
    lines: dict[str, dict[str, list[str]]] = {}
    for variant, places in vectorised.items():
        for file, line in sorted(places):
            lines.setdefault(file, {}).setdefault(variant, []).append(str(line))
    rows = [
        (file, *(", ".join(lines[file].get(variant, "-")) for variant in vectorised))
        for file in sorted(lines)
    ]
    caption = "`sweepyard show RUN --result N` has the compiler's remark on every loop."
    return _table("Lines with a vectorised loop", ("file", *vectorised), rows, caption)


def _by_layout(speeds: Sequence[Speed]) -> dict[tuple[str, str], dict[str, Speed]]:
    rows: dict[tuple[str, str], dict[str, Speed]] = {}
    for speed in speeds:
        rows.setdefault((speed.matrix, speed.kernel), {})[speed.layout] = speed
    return rows


def _layouts(speeds: Sequence[Speed]) -> list[str]:
    return [layout for layout in Layout if any(speed.layout == layout for speed in speeds)]


def _times(summary: SparseSummary) -> Table:
    layouts = _layouts(summary.speeds)
    rows = [
        (*key, *(_rounded(row[each].ns_per_nonzero) if each in row else None for each in layouts))
        for key, row in _by_layout(summary.speeds).items()
    ]
    title = f"Nanoseconds per nonzero, with {summary.leader}"
    return _table(title, ("matrix", "kernel", *layouts), rows)


def _bandwidth(summary: SparseSummary) -> Table:
    rows = [
        (
            each.matrix,
            each.kernel,
            each.threads,
            f"{each.bandwidth_share:.0%}" + " (fits in cache)" * each.in_cache,
        )
        for each in summary.speeds
        if each.layout == Layout.COMPRESSED
        and {each.kernel, each.version_of} & {Task.SPMATVEC, CEILING}
    ]
    measured = " and ".join(
        f"{bandwidth / 1e9:.1f} GB/s on {cores} {'cores' if cores > 1 else 'core'}"
        for cores, bandwidth in summary.bandwidth.items()
    )
    title = f"The compressed product against memory bandwidth, with {summary.leader}"
    caption = f"Memory was read at {measured}."
    return _table(title, ("matrix", "kernel", "threads", "share"), rows, caption)


def _payoffs(title: str, speeds: Sequence[Speed], caption: str) -> Table:
    layouts = _layouts(speeds)
    rows = [
        (*key, *(_payoff(row[each].payoff) if each in row else "" for each in layouts))
        for key, row in _by_layout(speeds).items()
    ]
    return _table(title, ("matrix", "kernel", *layouts), rows, caption)


def _restructuring(summary: SparseSummary) -> Table:
    speeds = [each for each in summary.speeds if each.payoff and not each.version_of]
    caption = "The speed-up from lists to compressed rows, and the calls that repay converting."
    return _payoffs(f"What restructuring wins, with {summary.leader}", speeds, caption)


def _own_versions(summary: SparseSummary) -> Table:
    speeds = [each for each in summary.speeds if each.payoff and each.version_of]
    caption = "The speed-up over the suite's kernel, and the calls that repay `prepare`."
    return _payoffs(f"What your versions win, with {summary.leader}", speeds, caption)


def _payoff(payoff: Payoff | None) -> str:
    if payoff is None:
        return ""
    gain = f"{payoff.gain.value:.2f}x"
    if payoff.verdict != Verdict.FASTER:
        return f"{gain}, {payoff.verdict}"
    calls = math.ceil(payoff.repetitions or 0)
    return f"{gain} after {calls:,} {'calls' if calls > 1 else 'call'}" if calls else gain


def _by_group(what: str, rankings: Mapping[str, Ranking], summary: SparseSummary) -> Table:
    variants = _shown_variants(summary)[1:]

    def row(name: str, ranking: Ranking) -> Row:
        cells = {
            each.variant: f"{each.speedup.value:.2f}" + "?" * (each.verdict == Verdict.INCONCLUSIVE)
            for each in ranking.standings
        }
        speedups = (cells.get(variant, "failed") for variant in variants)
        return (name, ranking.cases, *speedups, _fastest(ranking))

    rows = [row(name, ranking) for name, ranking in rankings.items() if variants]
    title = f"Speed-up over {summary.baseline}, by {what}"
    caption = "Geometric means; ? marks one that is inconclusive."
    return _table(title, (what, "cases", *variants, "fastest"), rows, caption)


def _overall(ranking: Ranking, summary: SparseSummary) -> Table:
    def cases(variant: str) -> Row:
        counts = summary.verdicts.get(variant, {})
        return (counts.get(Verdict.FASTER), counts.get(Verdict.SLOWER))

    rows: list[Row] = [
        (
            each.rank,
            each.variant,
            round(each.speedup.value, 3),
            _interval(each.speedup),
            "baseline" if each.variant == summary.baseline else each.verdict,
            *cases(each.variant),
        )
        for each in ranking.standings
    ]
    rows += [(None, name, None, "", "failed in some", *cases(name)) for name in ranking.unranked]
    control = ranking.control
    rows.append((None, "control", round(control.value, 3), _interval(control), "", None, None))
    columns = ("rank", "variant", "speed-up", "95% interval", "verdict", "faster in", "slower in")
    caption = f"Geometric means over {ranking.cases} cases, with the same weight for each kernel."
    return replace(_table("Ranking", columns, rows, caption), headline=True)


def _conditions(summary: SparseSummary) -> Note:
    hosts = _some(sorted({each.host for each in summary.timing}))
    busy = statistics.mean(each.busy for each in summary.timing)
    control = summary.control
    text = (
        f"\nTimes are measured, for the kernel alone, on {hosts}; the other cores were "
        f"{busy:.0%} busy. The control, a copy of the baseline's executable, was called different "
        f"in {control.called_different} of {control.comparisons} cases."
    )
    if control.called_different > max(1, 0.05 * control.comparisons):
        text += " That is over 5%, so distrust close results, and repeat this on a quieter node."
    return Note(text)


def _fastest(ranking: Ranking) -> str:
    names = _some(ranking.fastest)
    if not ranking.conclusive:
        return f"inconclusive between {names}"
    return f"{names} (the same code)" if len(ranking.fastest) > 1 else names


def _interval(mean: Estimate) -> str:
    return f"{mean.low:.3f} to {mean.high:.3f}" if mean.low < mean.high else ""


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")


def _some(names: Sequence[str]) -> str:
    rest = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
