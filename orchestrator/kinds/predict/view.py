"""One prediction, as things to draw."""

import shlex
from collections.abc import Iterator, Mapping

from orchestrator.kinds.predict.scaling_view import scaling_blocks, time_limit
from orchestrator.model.phrases import counted
from orchestrator.model.view import Block, Cell, Code, Note, Table
from workers.prediction.prediction import TO_ITS_LIMIT, Basis, NamedUnknown, Prediction
from workers.prediction.scaling import Scaling
from workers.prediction.timing.platform import Platform

SITES_SHOWN = 12
_MAX_MEANING = 100
_COUNTS = {
    Basis.DERIVED: "derived from the source",
    Basis.PARTLY_FITTED: "derived from the source, with its unknowns FITTED to small runs",
    Basis.FITTED: "FITTED to the totals of small runs, and not derived from the source",
}
_SECONDS = {
    Basis.DERIVED: "derived from the source and the calibration alone",
    Basis.PARTLY_FITTED: "derived from the source and the calibration, and fitted to small runs",
    Basis.FITTED: "FITTED to small runs of one thread a rank, with calls priced as if none waited",
}


def whole_view(
    prediction: Prediction,
    platform: Platform | None,
    scalings: Mapping[str, Scaling],
    is_exact: bool,
) -> Iterator[Block]:
    yield from _overview(prediction, platform)
    yield from formula_blocks(prediction)
    yield from _site_table(prediction, is_exact)
    if is_exact:
        yield from _exact_blocks(prediction)
    for name, scaling in scalings.items():
        yield from scaling_blocks(scaling, f"{name.title()} scaling", platform is not None)
    yield from caveats(prediction, {})
    if len(prediction.runs) > 1:
        yield Code("The small runs", "\n".join(prediction.runs))


def _overview(prediction: Prediction, platform: Platform | None) -> Iterator[Block]:
    given = f", with arguments {shlex.join(prediction.arguments)}" if prediction.arguments else ""
    is_partial = bool(prediction.gaps) and prediction.counts_basis is not Basis.FITTED
    partial = " It is PARTIAL." * (is_partial and prediction.seconds is None)
    yield Note(f"Prediction for {counted(prediction.ranks, 'rank')}{given}.{partial}")
    for title, noun, calls, size in (
        ("Point to point", "message", "messages", "bytes"),
        ("Collectives", "call", "collective_calls", "collective_bytes"),
    ):
        figures = _count(prediction, calls, noun), _count(prediction, size, "byte")
        yield Note(f"{title}: {', '.join(figures)}, over all ranks.")
    if prediction.has_counts:
        is_loose = (
            prediction.counts_basis is not Basis.DERIVED and "bytes" not in prediction.intervals
        )
        warning = " The runs were too few for an interval, so the counts may be far off." * is_loose
        yield Note(f"The counts are {_COUNTS[prediction.counts_basis]}.{warning}")
        if prediction.counts_basis is Basis.FITTED:
            threads = ", with one thread" * (prediction.threads in prediction.unset)
            yield Note(f"They hold if the program divides its work as it did in those{threads}.")
    elif (unset := prediction.threads) and unset.in_messages and unset.value is None:
        yield Note("The counts depend on the threads. Give their number with --set threads=N.")
    elif prediction.runs:
        yield Note("The small runs do not tell the counts. If they were too few, raise --timeout.")
    if prediction.confirmation:
        yield Note(prediction.confirmation)
    if not platform:
        yield Note("For seconds, measure a platform with `sweepyard calibrate`.")
    elif not (times := prediction.times):
        why = (
            "it is partial" if prediction.gaps else f"{platform.name} was calibrated with one rank"
        )
        why = "an unknown is not set" if prediction.unset else why
        if prediction.counts_basis is Basis.FITTED and platform.networks:
            why = "that takes a calibration of this processor, and runs with one thread"
        yield Note(f"There is no run time, because {why}.")
    else:
        what = (
            "Predicted time of what was followed"
            if prediction.seconds is None
            else "Predicted run time"
        )
        where = f"{platform.name} (simulated)" if platform.simulated else platform.name
        parts = f"{times.computation:.3g} s computation, {times.communication:.3g} s communication"
        yield Note(f"{what} on {where}: {times.seconds:.3g} s ({parts}).")
        yield Note(_how_timed(prediction))
        if prediction.ranks > platform.most_ranks:
            yield Note(f"Its costs are extrapolated from {counted(platform.most_ranks, 'rank')}.")
        if prediction.seconds is not None:
            yield Note(f"Suggested time limit: {time_limit(times)}.")


def _count(prediction: Prediction, name: str, noun: str) -> str:
    if (figure := prediction.figures[name]) is None:
        return f"an unknown number of {noun}s"
    low, high = prediction.intervals.get(name, (0, 0))
    return counted(int(figure), noun) + f" ({low:,.0f} to {high:,.0f})" * (low != high)


def _how_timed(prediction: Prediction) -> str:
    how, (low, high) = (
        _SECONDS[prediction.seconds_basis],
        prediction.intervals.get("seconds", (0, 0)),
    )
    return f"It is {how}, " + (
        f"and likely {low:.3g} to {high:.3g} s." if low < high else "with no interval."
    )


def _place(file: str, line: int) -> str:
    return f"{file}:{line}" if file else "whole program"


def formula_blocks(prediction: Prediction) -> Iterator[Block]:
    formulas = prediction.formulas
    width = max((len(each.formula) for each in formulas.terms if len(each.formula) < 70), default=0)
    lines = [
        f"{'  +' if position else 'T ='} {each.formula:{width}}"
        f"   # {_place(each.file, each.line)}, {each.what}"
        + ("" if each.seconds is None else f", {each.seconds:.3g} s")
        for position, each in enumerate(formulas.terms)
    ]
    if formulas.formula:
        yield Code("The critical path, by its leading terms", "\n".join(lines) or "T = 0")
    rows = [(each.name, each.value, _shortened(each.meaning)) for each in formulas.symbols]
    caption = "A call is written as send(bytes) or, say, allreduce(ranks, bytes)."
    if rows:
        yield Table("Where", ("name", "value", "meaning"), rows, caption)


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_MEANING else f"{text[: _MAX_MEANING - 3]}..."


def _site_table(prediction: Prediction, is_whole: bool) -> Iterator[Block]:
    heaviest = sorted(
        prediction.sites, key=lambda e: (e.bytes is not None, -(e.bytes or 0), -(e.calls or 0))
    )
    shown = [each for each in prediction.sites if is_whole or each in heaviest[:SITES_SHOWN]]
    rows = [(_place(e.file, e.line), e.call, e.calls, e.bytes) for e in shown]
    remarks = []
    if any(None in row for row in rows):
        remarks.append("An empty cell rests on an unknown that is not set.")
    if prediction.gaps and prediction.counts_basis is not Basis.FITTED:
        remarks.append("These are of what was followed.")
    if prediction.counts_basis is Basis.FITTED:
        remarks.append("Each row is fitted, and may be as far off as the intervals above allow.")
    if rest := len(prediction.sites) - len(shown):
        remarks.append(f"--exact shows {rest} more, and each count as a formula.")
    if rows:
        columns = ("where", "call", "calls", "bytes")
        yield Table("Calls that send, over all ranks", columns, rows, " ".join(remarks))


def _exact_blocks(prediction: Prediction) -> Iterator[Block]:
    lines = [f"{name} = {text}" for name, text in prediction.formulas.definitions.items()]
    for site in prediction.sites:
        lines += [
            f"\n# {_place(site.file, site.line)}, {site.call}",
            f"calls = {site.calls_formula}",
        ]
        lines += [f"bytes = {site.bytes_formula}"]
    for loop in prediction.loops:
        each = ", ".join(f"{count:g} {name}" for name, count in loop.operations.items())
        lines += [
            f"\n# {loop.file}:{loop.line}, a loop{f' of {each}' if each else ''}",
            f"iterations = {loop.formula}",
        ]
    is_fitted = prediction.counts_basis is Basis.FITTED
    yield Code(
        "Fitted counts over all ranks" if is_fitted else "Exact counts for rank r",
        "\n".join(lines).strip(),
    )


def _fit(unknown: NamedUnknown) -> str:
    low, high = unknown.interval or (0, 0)
    if high == TO_ITS_LIMIT:
        return f"fitted: {unknown.fit}; at least {low:.4g}"
    return f"fitted: {unknown.fit}" + f"; {low:.4g} to {high:.4g}" * (low != high)


def _unknowns(prediction: Prediction, profiled: Mapping[str, float]) -> Table:
    rows: list[tuple[Cell, ...]] = []
    shown = [e for e in prediction.unknowns if _matters(e, prediction)]
    for each in shown:
        if each.value is None:
            source = "not set"
        elif each.fit:
            source = _fit(each)
        else:
            source = "profiled" if profiled.get(each.name) == each.value else "set"
        value = "its limit" if each.value == TO_ITS_LIMIT else each.value
        decides = "messages" if each.in_messages else "time"
        rows.append((each.name, _place(each.file, each.line), value, source, decides, each.meaning))
    caption = ""
    if prediction.unset:
        caption = "Give values with --set NAME=VALUE, or choose small runs with --profile."
    elif profiled or any(e.fit and e.value and not e.interval for e in prediction.unknowns):
        caption = "A value with no interval is taken to hold at every size and rank count."
    if rest := len(prediction.unknowns) - len(shown):
        caption += f" --json lists {rest} more, which were fitted and weigh little."
    return Table(
        "Unknowns", ("name", "where", "value", "", "decides", "meaning"), rows, caption.strip()
    )


def _matters(unknown: NamedUnknown, prediction: Prediction) -> bool:
    texts = (prediction.formulas.formula, *(each.meaning for each in prediction.formulas.symbols))
    return not unknown.fit or unknown.in_messages or any(unknown.name in each for each in texts)


def caveats(prediction: Prediction, profiled: Mapping[str, float]) -> Iterator[Block]:
    is_shown = prediction.counts_basis is not Basis.FITTED or prediction.formulas.python
    if is_shown and any(_matters(each, prediction) for each in prediction.unknowns):
        yield _unknowns(prediction, profiled)
    lines = [f"{_place(e.file, e.line)}: not followed: {e.what}" for e in prediction.gaps]
    lines += [f"{each.file}:{each.line}: note: {each.what}" for each in prediction.notes]
    if lines:
        yield Note("\n" + "\n".join(lines))
