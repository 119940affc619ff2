"""What a `predict` run comes to."""

import shlex
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from orchestrator.kinds.predict.comparison import Comparison
from orchestrator.kinds.predict.view import caveats, formula_blocks
from orchestrator.model.phrases import conditions_note, counted
from orchestrator.model.view import Block, Lines, Note, Point, Table
from workers.prediction.prediction import Prediction
from workers.process.conditions import Conditions

ROWS_IN_A_TERMINAL = 60


@dataclass
class PredictSummary:
    comparisons: list[Comparison] = field(default_factory=list)
    model: Prediction | None = None
    """For the case with the most ranks, with its formulas."""
    model_platform: str = ""
    profiled: dict[str, float] = field(default_factory=dict)
    conditions: list[Conditions] = field(default_factory=list)


def view_of(summary: PredictSummary) -> Iterator[Block]:
    platforms: dict[str, list[Comparison]] = {}
    for each in summary.comparisons:
        platforms.setdefault(each.platform, []).append(each)
    columns: tuple[str, ...]
    columns = ("platform", "compared with", "points", "exact counts", "median error, %", "worst, %")
    caption = "A simulation skips computation, so there both times are of communication alone."
    is_simulated = any(each.simulated for each in summary.comparisons)
    yield Table(
        "Errors",
        columns,
        [_errors(*each) for each in platforms.items()],
        caption * is_simulated,
        headline=True,
    )
    if summary.model:
        yield Note(_formulas_case(summary.model, summary.model_platform))
        yield from formula_blocks(summary.model)
        yield from caveats(summary.model, summary.profiled)
    for name, comparisons in platforms.items():
        how = _how(comparisons[0])
        columns = (
            "size",
            "ranks",
            *(["with computation, s"] if how == "simulated" else []),
            "predicted, s",
            f"{how}, s",
            "error, %",
            "counts",
            "outcome",
            "",
        )
        rows = [
            (
                e.size,
                e.ranks,
                *([e.whole] if e.simulated else []),
                e.predicted,
                e.observed,
                e.error and round(100 * e.error, 1),
                e.counts,
                e.outcome,
                e.remark,
            )
            for e in comparisons
        ]
        yield Table(f"On {name}", columns, rows, lengthy=len(rows) > ROWS_IN_A_TERMINAL)
        yield _lines(name, comparisons)
    if summary.conditions:
        yield conditions_note(summary.conditions)


def _formulas_case(model: Prediction, platform: str) -> str:
    given = f", with arguments {shlex.join(model.arguments)}" if model.arguments else ""
    total = "" if model.seconds is None else f" It gives {model.seconds:.3g} s, with computation."
    return f"\nThe formula is that of {counted(model.ranks, 'rank')} on {platform}{given}.{total}"


def _how(comparison: Comparison) -> str:
    return "simulated" if comparison.simulated else "measured"


def _errors(name: str, comparisons: Sequence[Comparison]) -> tuple[str | int | float | None, ...]:
    errors = [round(100 * abs(each.error), 1) for each in comparisons if each.error is not None]
    exact = sum(each.counts == "exact" for each in comparisons)
    median = statistics.median(errors) if errors else None
    return name, _how(comparisons[0]), len(comparisons), exact, median, max(errors, default=None)


def _lines(name: str, comparisons: Sequence[Comparison]) -> Lines:
    points = [
        Point(each.ranks, seconds, f"{label}, size {each.size}" if each.size else label)
        for each in comparisons
        for label, seconds in (("predicted", each.predicted), (_how(each), each.observed))
        if seconds
    ]
    return Lines(
        f"Predicted and {_how(comparisons[0])} on {name}", "ranks", "seconds", points, True, True
    )
