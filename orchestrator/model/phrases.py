"""Pieces of text that several kinds' reports share."""

import math
import statistics
from collections.abc import Sequence

from orchestrator.model.view import Note
from workers.process.conditions import Conditions

NAMES_SHOWN = 3


def conditions_note(timings: Sequence[Conditions]) -> Note:
    places = {f"{each.host}, cores {','.join(map(str, each.cores))}" for each in timings}
    governors = {each.governor for each in timings if each.governor}
    busy = statistics.mean(each.busy for each in timings)
    governed = f" under the {' and '.join(sorted(governors))} governor" if governors else ""
    return Note(
        f"\nTimes are measured on {some(sorted(places))}{governed}; "
        f"the other cores were {max(busy, 0):.0%} busy."
    )


def interval_text(interval: tuple[float, float] | None) -> str:
    return (
        f"{interval[0]:.2f} to {interval[1]:.2f}" if interval and interval[0] < interval[1] else ""
    )


def figure(value: float, digits: int = 4) -> str:
    """Write these digits, or as many more as keep it from passing for a round number."""
    is_large = 10 ** (digits - 1) <= abs(value) + 0.5 < 1e12
    text = f"{value:.0f}" if is_large else f"{value:.{digits}g}"
    if not math.isfinite(value) or float(text) == value:
        return text
    if (roundest := float(f"{value:.1g}")) != float(text):
        return text if is_large else f"{value:#.{digits}g}"
    telling = next(n for n in range(digits, 18) if float(f"{value:.{n}g}") != roundest)
    return f"{value:.{min(telling + 1, 17)}g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], shown: int = NAMES_SHOWN) -> str:
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def node_hours(hours: float) -> str:
    return f"{hours:,.0f} node-hours" if hours >= 100 else f"{float(f'{hours:.2g}'):g} node-hours"
