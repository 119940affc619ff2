"""What a `command` run comes to. It is gathered result by result, and stays small."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

from orchestrator.model.result import Metric, Parameter, Result
from orchestrator.model.view import Block, Explorer, Note, Table, describe
from workers.command import Ending

ROWS_SHOWN = 30


@dataclass(frozen=True)
class Extreme:
    value: float
    parameters: Mapping[str, Parameter]


@dataclass
class Spread:
    """Of one metric's finite values, over the results that are `ok`."""

    count: int
    mean: float
    lowest: Extreme
    highest: Extreme


@dataclass(frozen=True)
class Row:
    result: int
    parameters: Mapping[str, Parameter]
    outcome: str
    metrics: dict[str, float]
    remark: str


@dataclass
class CommandSummary:
    metrics: dict[str, Metric]
    results: int = 0
    spreads: dict[str, Spread] = field(default_factory=dict)
    first_results: list[Row] = field(default_factory=list)
    first_problems: list[Row] = field(default_factory=list)
    """The first few of each outcome. One that is `ok` is here for its findings."""
    not_finite: dict[str, dict[str, int]] = field(default_factory=dict)
    """By metric, how many of its values were `nan` and how many `infinite`."""
    problems: dict[str, int] = field(default_factory=dict)
    """How many each outcome has in all."""

    def add(self, result: Result) -> None:
        self.results += 1
        if len(self.first_results) < ROWS_SHOWN:
            self.first_results.append(self._row(result))
        if result.findings or result.outcome != Ending.OK:
            count = self.problems[result.outcome] = self.problems.get(result.outcome, 0) + 1
            if count <= ROWS_SHOWN:
                self.first_problems.append(self._row(result))
        if result.outcome == Ending.OK:
            for name, measurement in result.metrics.items():
                if math.isfinite(measurement.value):
                    self._spread_over(name, measurement.value, result.parameters)
                else:
                    counts = self.not_finite.setdefault(name, {"nan": 0, "infinite": 0})
                    counts["nan" if math.isnan(measurement.value) else "infinite"] += 1

    def _row(self, result: Result) -> Row:
        values = {name: measurement.value for name, measurement in result.metrics.items()}
        remark = "; ".join(finding.message for finding in result.findings)
        return Row(self.results, result.parameters, result.outcome, values, remark)

    def _spread_over(self, name: str, value: float, parameters: Mapping[str, Parameter]) -> None:
        spread = self.spreads.get(name)
        if spread is None:
            only = Extreme(value, parameters)
            self.spreads[name] = Spread(1, value, only, only)
            return
        spread.count += 1
        spread.mean += value / spread.count - spread.mean / spread.count
        if value < spread.lowest.value:
            spread.lowest = Extreme(value, parameters)
        elif value > spread.highest.value:
            spread.highest = Extreme(value, parameters)


def view_of(summary: CommandSummary) -> list[Block]:
    blocks: list[Block] = [_results_table(summary)]
    if summary.results > 1 and summary.spreads:
        blocks.append(_spreads_table(summary))
    for name, counts in summary.not_finite.items():
        blocks.append(
            Note(
                f"\nOf the values of {name}, {counts['nan']:,} NaN and {counts['infinite']:,} "
                "infinite are in no mean, lowest or highest."
            )
        )
    return [*blocks, *_problems(summary), *_explorer(summary)]


def _problems(summary: CommandSummary) -> Iterator[Table]:
    by_outcome = defaultdict(list)
    for row in summary.first_problems:
        by_outcome[row.outcome].append(row)
    remarked = {Ending.OK: by_outcome.pop(Ending.OK, [])}
    for title, groups in (("Problems", by_outcome), ("Remarks on results that are ok", remarked)):
        in_turn = filter(None, chain.from_iterable(zip_longest(*groups.values())))
        shown = sorted(islice(in_turn, ROWS_SHOWN), key=lambda row: row.result)
        counts = {each: summary.problems.get(each, len(rows)) for each, rows in groups.items()}
        told = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
        caption = f"These are {len(shown)} of {told}; `sweepyard export` gives them all."
        caption *= sum(counts.values()) > len(shown)
        if not summary.problems and len(summary.first_problems) == ROWS_SHOWN:
            caption = "This run's summary kept only its first few; `sweepyard export` has all."
        if cells := [(e.result, describe(e.parameters), e.outcome, e.remark) for e in shown]:
            yield Table(title, ("#", "parameters", "outcome", "why"), cells, caption)


def _explorer(summary: CommandSummary) -> list[Explorer]:
    """Open the explorer on the user's own metric, against a numeric parameter."""
    parameters = summary.first_results[0].parameters
    if not (parameters and summary.spreads):
        return []
    parameter = min(parameters, key=lambda name: isinstance(parameters[name], str))
    return [Explorer(parameter, next(name for name in summary.metrics if name in summary.spreads))]


def _results_table(summary: CommandSummary) -> Table:
    parameters = list(summary.first_results[0].parameters)
    rows = [
        (
            row.result,
            *map(str, row.parameters.values()),
            row.outcome,
            *(row.metrics.get(name) for name in summary.metrics),
        )
        for row in summary.first_results
    ]
    caption = f"Tables stop at {ROWS_SHOWN} rows; `sweepyard export` gives them all."
    caption *= summary.results > ROWS_SHOWN
    return Table(
        "Results", ("#", *parameters, "outcome", *summary.metrics), rows, caption, excerpt=True
    )


def _spreads_table(summary: CommandSummary) -> Table:
    rows = [
        (
            name,
            summary.metrics[name].unit,
            spread.mean,
            spread.lowest.value,
            describe(spread.lowest.parameters),
            spread.highest.value,
            describe(spread.highest.parameters),
        )
        for name, spread in summary.spreads.items()
    ]
    return Table("Metrics", ("metric", "unit", "mean", "lowest", "at", "highest", "at"), rows)
