"""Predicts from the runs alone, where the source could not be followed to the end.

Each MPI function's calls and bytes are fitted, and so is the busiest rank's computation. The calls
are then priced by the calibration, as if no rank waited for another.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workers.prediction.analysis.passes import Question
from workers.prediction.figures import time_limit
from workers.prediction.fitting.laws import Estimate, extrapolated
from workers.prediction.fitting.runs import Run
from workers.prediction.prediction import (
    Basis,
    Formulas,
    Interval,
    LeadingTerm,
    Prediction,
    SiteCount,
    Symbol,
    Times,
    Traffic,
)
from workers.prediction.skeleton import blocking_name
from workers.prediction.timing.platform import SEND, Platform

_COMMUNICATION_ERROR = 2
"""The factor by which waiting and overlap are taken to be able to change the calls' time."""
_NOISE = 1.15
_TOTALS = ("messages", "bytes", "collective_calls", "collective_bytes")


def with_fitted_counts(
    prediction: Prediction, question: Question, runs: Sequence[Run]
) -> Prediction:
    """Leave it as it is if the runs do not span the question."""
    sites, parts = [], {name: list[Estimate]() for name in _TOTALS}
    for name in sorted({name for run in runs for name in run.counted.calls if "MPI_" in name}):
        calls, size = (
            extrapolated(
                question, [(e.question, getattr(e.counted, of).get(name, 0)) for e in runs]
            )
            for of in ("calls", "sums")
        )
        counts = round(calls.value), round(size.value)
        sites.append(SiteCount("", 0, name, *counts, calls.formula, size.formula))
        for total, part in zip(_TOTALS[2 * (not _is_send(name)) :], (calls, size), strict=False):
            parts[total].append(part)
    is_spanned = extrapolated(question, [(each.question, 1) for each in runs]).interval
    if not (is_spanned and all(each.interval for found in parts.values() for each in found)):
        return prediction
    totals = [sum(round(each.value) for each in parts[name]) for name in _TOTALS]
    return replace(
        prediction,
        point_to_point=Traffic(*totals[:2]),
        collectives=Traffic(*totals[2:]),
        sites=sites,
        loops=[],
        times=None,
        formulas=Formulas(),
        intervals={name: _added(found) for name, found in parts.items()},
        counts_basis=Basis.FITTED,
    )


def _is_send(name: str) -> bool:
    return "send" in name.lower()


def _added(estimates: Sequence[Estimate]) -> Interval:
    low, high = (round(sum(e.interval[end] for e in estimates if e.interval)) for end in (0, 1))
    return low, high


def with_fitted_seconds(
    prediction: Prediction, question: Question, runs: Sequence[Run], platform: Platform
) -> Prediction:
    ranks = question.ranks
    work = extrapolated(question, [(each.question, each.counted.computing) for each in runs])
    if not work.interval or not (platform.networks or ranks == 1):
        return prediction
    terms = [LeadingTerm("", 0, "computation, fitted", work.formula, work.value)]
    symbols = [
        Symbol(name, "ranks" if name == "p" else "a number of the input", value)
        for name, value in (work.variables or {}).items()
    ]
    for name in sorted({each.call for each in prediction.sites}) if platform.networks else ():
        sites = [each for each in prediction.sites if each.call == name]
        calls, size = sum(e.calls or 0 for e in sites), sum(e.bytes or 0 for e in sites)
        operation = SEND if _is_send(name) else blocking_name(name)
        cost = platform.operation(operation, ranks, np.array([size / max(calls, 1)]))[0]
        seconds, symbol = float(cost * calls / ranks), f"T_{name.removeprefix('MPI_').lower()}"
        terms.append(LeadingTerm("", 0, name, symbol, seconds))
        symbols.append(Symbol(symbol, f"seconds for {calls / ranks:.3g} calls on a rank", seconds))
    total = sum(each.seconds or 0 for each in terms)
    talking = total - work.value
    low = work.interval[0] / _NOISE + talking / _COMMUNICATION_ERROR
    high = work.interval[1] * _NOISE + talking * _COMMUNICATION_ERROR
    return replace(
        prediction,
        times=Times(total, work.value, talking, talking, time_limit(total, platform)),
        formulas=replace(
            prediction.formulas,
            formula=" + ".join(each.formula for each in terms),
            terms=terms,
            symbols=symbols,
            python="",
        ),
        critical_path={each.what: each.seconds or 0 for each in terms},
        intervals=prediction.intervals | {"seconds": (low, high)},
        seconds_basis=Basis.FITTED,
    )
