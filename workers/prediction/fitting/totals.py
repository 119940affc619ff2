"""Predicts from the runs alone, where the source could not be followed to the end.

Each MPI function's calls and bytes are fitted, and so is the busiest rank's computation. The calls
are then priced by the calibration, as if no rank waited for another.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workers.prediction.analysis.passes import Question
from workers.prediction.figures import times_of
from workers.prediction.fitting.extrapolation import Extrapolation, extrapolated, looseness
from workers.prediction.fitting.runs import Run
from workers.prediction.fitting.sizes import influential, process_grid, sizes_of
from workers.prediction.fitting.speed import UNROUTED_ERROR
from workers.prediction.fitting.variables import variables_of
from workers.prediction.prediction import (
    Basis,
    Formulas,
    Interval,
    LeadingTerm,
    Prediction,
    SiteCount,
    Symbol,
    Traffic,
)
from workers.prediction.skeleton import blocking_name
from workers.prediction.timing.platform import SEND, Platform

_REPEAT_FACTOR = 1.15
_CLOSE = 0.03
"""A narrower interval is not worth further runs, or the loss of the lines."""
_MEANINGS = {"p": "ranks", "dims": "a side of the process grid"}
_TOTALS = ("messages", "bytes", "collective_calls", "collective_bytes")


def with_fitted_counts(
    prediction: Prediction, question: Question, runs: Sequence[Run]
) -> Prediction:
    """Take the runs' totals where the source gave no counts, or far looser ones."""
    is_derived = prediction.counts_basis is Basis.DERIVED
    if prediction.has_counts and (is_derived or _looseness(prediction) <= _CLOSE):
        return prediction
    if not (fitted := _fitted_counts(prediction, question, runs)):
        return prediction
    if not prediction.has_counts:
        return replace(fitted, loops=[], times=None, formulas=Formulas())
    if _looseness(fitted) > _CLOSE and "bytes" in prediction.intervals:
        return prediction
    return replace(fitted, intervals=prediction.intervals | fitted.intervals)


def is_exact(question: Question, runs: Sequence[Run]) -> bool:
    fitted = _fitted_counts(Prediction(question.ranks, question.arguments), question, runs)
    return bool(fitted and _looseness(fitted) <= _CLOSE)


def _looseness(prediction: Prediction) -> float:
    return max(looseness(prediction.intervals.get(name)) for name in _TOTALS)


def _fitted_counts(
    prediction: Prediction, question: Question, runs: Sequence[Run]
) -> Prediction | None:
    """Return None if the runs do not span the question."""
    if _has_dormant_number(question, runs):
        return None
    sites, parts = [], {name: list[Extrapolation]() for name in _TOTALS}
    for name in sorted({name for run in runs for name in run.counted.calls if "MPI_" in name}):
        calls = extrapolated(question, [(e.question, e.counted.calls.get(name, 0)) for e in runs])
        sums = [(e.question, e.counted.sums.get(name, 0)) for e in runs]
        size = extrapolated(question, sums, calls.shapes)
        counts = round(calls.value), round(size.value)
        sites.append(SiteCount("", 0, name, *counts, calls.formula, size.formula))
        parts["messages" if _is_send(name) else "collective_calls"].append(calls)
        parts["bytes" if _is_send(name) else "collective_bytes"].append(size)
    is_spanned = variables_of(question, [each.question for each in runs]).is_spanned
    if not all(e.interval for found in parts.values() for e in found) or not (sites or is_spanned):
        return None
    totals = [sum(round(each.value) for each in parts[name]) for name in _TOTALS]
    return replace(
        prediction,
        point_to_point=Traffic(*totals[:2]),
        collectives=Traffic(*totals[2:]),
        sites=sites,
        intervals={name: _added(found) for name, found in parts.items()},
        counts_basis=Basis.FITTED,
    )


def _has_dormant_number(question: Question, runs: Sequence[Run]) -> bool:
    """Whether one is far beyond the runs, and has done nothing in them. What it does is unseen."""
    seen = influential(((each.question, each) for each in runs), Run.differs_from)
    active = set(process_grid(question)).union(*seen)
    return any(
        size > 2 * max(sizes_of(each.question).get(name, 0) for each in runs)
        for name, size in sizes_of(question).items()
        if name not in active
    )


def _is_send(name: str) -> bool:
    return "send" in name.lower()


def _added(estimates: Sequence[Extrapolation]) -> Interval:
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
        Symbol(name, _MEANINGS.get(name.rstrip("012"), "a number of the input"), value)
        for name, value in (work.variables or {}).items()
    ]
    for name in sorted({each.call for each in prediction.sites}) if platform.networks else ():
        sites = [each for each in prediction.sites if each.call == name]
        calls, size = sum(e.calls or 0 for e in sites), sum(e.bytes or 0 for e in sites)
        operation = SEND if _is_send(name) else blocking_name(name)
        cost = platform.operation(operation, ranks, np.array([size / max(calls, 1)]))[0]
        seconds, symbol = float(cost * calls / ranks), f"T_{name.removeprefix('MPI_').lower()}"
        terms.append(LeadingTerm("", 0, name, symbol, seconds))
        symbols.append(
            Symbol(
                symbol,
                f"seconds for a rank's calls, of which it makes {calls / ranks:,.0f}",
                seconds,
            )
        )
    total = sum(each.seconds or 0 for each in terms)
    talking = total - work.value
    low = work.interval[0] / _REPEAT_FACTOR + talking / UNROUTED_ERROR
    high = work.interval[1] * _REPEAT_FACTOR + talking * UNROUTED_ERROR
    return replace(
        prediction,
        times=times_of(total, work.value, talking, prediction.cores, platform),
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
