"""Predictions over a range of rank counts, as a table and its plots."""

import shlex
from collections.abc import Iterator, Sequence

from orchestrator.model.phrases import counted
from orchestrator.model.view import Block, Cell, Lines, Point, Scatter, Table
from workers.prediction.prediction import Times
from workers.prediction.scaling import Scaling, Step

_PARTS = ("seconds", "computation", "communication")
_COLUMNS = ("ranks", "arguments", "messages", *_PARTS, "efficiency, %", "time limit")


def time_limit(times: Times) -> str:
    """As Slurm takes it."""
    return f"{times.time_limit // 3600}:{times.time_limit // 60 % 60:02}:00"


def scaling_blocks(scaling: Scaling, title: str, is_calibrated: bool) -> Iterator[Block]:
    timed = [each for each in scaling.steps if each.efficiency]
    caption = _caption(scaling, timed) if is_calibrated else "Times need a calibration."
    yield Table(f"{title}, predicted", _COLUMNS, [_row(each) for each in scaling.steps], caption)
    if len(timed) < 2:
        return
    efficiencies = [
        Point(each.ranks, 100 * share, str(each.ranks), share < scaling.threshold)
        for each in timed
        if (share := each.efficiency)
    ]
    below = f"below {scaling.threshold:.0%}"
    yield Scatter(f"{title}: predicted efficiency", "ranks", "%", efficiencies, True, below)
    curves = [
        Point(each.ranks, seconds, "total" if part == "seconds" else part)
        for part in _PARTS
        for each in timed
        if (seconds := getattr(each.times, part)) > 0
    ]
    yield Lines(f"{title}: predicted time", "ranks", "seconds", curves, True, True)


def _caption(scaling: Scaling, timed: Sequence[Step]) -> str:
    sentences = []
    if timed:
        verdict = f"stays above {scaling.threshold:.0%}"
        if scaling.falls_at:
            verdict = f"first falls below {scaling.threshold:.0%} at {scaling.falls_at} ranks"
            verdict += f", mostly because of {scaling.limited_by}"
        sentences.append(f"Efficiency, against {counted(timed[0].ranks, 'rank')}, {verdict}.")
        cheapest = f", and cheapest in node-hours at {scaling.cheapest}" if scaling.cheapest else ""
        sentences.append(f"It is fastest at {counted(scaling.fastest or 0, 'rank')}{cheapest}.")
        last, ends = timed[-1], timed[-1].interval
        likely = f"likely {ends[0]:.3g} to {ends[1]:.3g} s" if ends else "with no interval"
        sentences.append(f"Times are {last.basis}; at {counted(last.ranks, 'rank')} {likely}.")
    if not all(each.times for each in scaling.steps):
        sentences.append("For why a row has no time, give its count as --ranks.")
    return " ".join(sentences)


def _row(step: Step) -> tuple[Cell, ...]:
    start = (step.ranks, shlex.join(step.arguments), step.messages)
    if not step.times:
        return (*start, *[None] * (len(_COLUMNS) - len(start)))
    seconds = (getattr(step.times, part) for part in _PARTS)
    percent = step.efficiency and round(100 * step.efficiency, 1)
    return (*start, *seconds, percent, time_limit(step.times))
