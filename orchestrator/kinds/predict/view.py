"""One prediction, as things to draw."""

import shlex
from collections.abc import Iterator, Mapping

from orchestrator.kinds.phrases import counted
from orchestrator.model.view import Block, Cell, Code, Lines, Note, Point, Scatter, Table
from workers.prediction.prediction import TO_ITS_LIMIT, Prediction, Times, Traffic
from workers.prediction.scaling import Scaling
from workers.prediction.timing.platform import Platform

SITES_SHOWN = 12
_LONGEST_MEANING = 100


def overview(prediction: Prediction, platform: Platform | None) -> Iterator[Block]:
    given = f", with arguments {shlex.join(prediction.arguments)}" if prediction.arguments else ""
    partial = " It is PARTIAL." if prediction.gaps else ""
    yield Note(f"Prediction for {counted(prediction.ranks, 'rank')}{given}.{partial}")
    yield Note(f"Point to point: {_traffic(prediction.point_to_point, 'message')}.")
    yield Note(f"Collectives: {_traffic(prediction.collectives, 'call')}.")
    if not platform:
        yield Note("For seconds, measure a platform with `sweepyard calibrate`.")
    elif not (times := prediction.times):
        why = (
            "an unknown is not set"
            if prediction.unset
            else f"{platform.name} was calibrated with one rank"
        )
        yield Note(f"There is no run time, because {why}.")
    else:
        what = "Predicted time of what was followed" if prediction.gaps else "Predicted run time"
        where = f"{platform.name} (simulated)" if platform.simulated else platform.name
        parts = f"{times.computation:.3g} s computation, {times.communication:.3g} s communication"
        yield Note(f"{what} on {where}: {times.seconds:.3g} s ({parts}).")
        if prediction.ranks > platform.most_ranks:
            yield Note(f"Its costs are extrapolated from {counted(platform.most_ranks, 'rank')}.")
        if not prediction.gaps:
            yield Note(f"Suggested time limit: {_clock(times)}.")


def _traffic(traffic: Traffic, noun: str) -> str:
    calls = (
        f"an unknown number of {noun}s"
        if traffic.messages is None
        else counted(traffic.messages, noun)
    )
    size = "an unknown number of bytes" if traffic.bytes is None else counted(traffic.bytes, "byte")
    return f"{calls}, {size}, over all ranks"


def _clock(times: Times) -> str:
    return f"{times.time_limit // 3600}:{times.time_limit // 60 % 60:02}:00"


def formula_blocks(prediction: Prediction) -> Iterator[Block]:
    formulas = prediction.formulas
    width = max((len(each.formula) for each in formulas.terms if len(each.formula) < 70), default=0)
    lines = [
        f"{'  +' if position else 'T ='} {each.formula:{width}}"
        f"   # {each.file}:{each.line}, {each.what}"
        + ("" if each.seconds is None else f", {each.seconds:.3g} s")
        for position, each in enumerate(formulas.terms)
    ]
    yield Code("Run time of the slowest rank, by its leading terms", "\n".join(lines) or "T = 0")
    rows = [(each.name, each.value, _shortened(each.meaning)) for each in formulas.symbols]
    caption = (
        "send(bytes) and, say, allreduce(ranks, bytes) are the platform's seconds for one call."
    )
    if rows:
        yield Table("Where", ("name", "value", "meaning"), rows, caption)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_MEANING else f"{text[: _LONGEST_MEANING - 3]}..."


def site_table(prediction: Prediction, is_whole: bool) -> Iterator[Block]:
    heaviest = sorted(
        prediction.sites, key=lambda e: (e.bytes is not None, -(e.bytes or 0), -(e.calls or 0))
    )
    shown = [each for each in prediction.sites if is_whole or each in heaviest[:SITES_SHOWN]]
    rows = [(f"{e.file}:{e.line}", e.call, e.calls, e.bytes) for e in shown]
    rest = len(prediction.sites) - len(shown)
    if rows:
        caption = f"--exact shows {rest} more, and each count as a formula." if rest else ""
        yield Table(
            "Calls that send, over all ranks", ("where", "call", "calls", "bytes"), rows, caption
        )


def exact_blocks(prediction: Prediction) -> Iterator[Block]:
    lines = [f"{name} = {text}" for name, text in prediction.formulas.definitions.items()]
    for site in prediction.sites:
        lines += [f"\n# {site.file}:{site.line}, {site.call}", f"calls = {site.calls_formula}"]
        lines += [f"bytes = {site.bytes_formula}"]
    for loop in prediction.loops:
        each = ", ".join(f"{count:g} {name}" for name, count in loop.operations.items())
        lines += [
            f"\n# {loop.file}:{loop.line}, a loop{f' of {each}' if each else ''}",
            f"iterations = {loop.formula}",
        ]
    yield Code("Exact counts for rank r", "\n".join(lines).strip())


def caveats(prediction: Prediction, profiled: Mapping[str, float]) -> Iterator[Block]:
    if prediction.unknowns:
        rows: list[tuple[Cell, ...]] = []
        for each in prediction.unknowns:
            source = (
                "not set"
                if each.value is None
                else "profiled"
                if profiled.get(each.name) == each.value
                else "set"
            )
            value = "its limit" if each.value == TO_ITS_LIMIT else each.value
            decides = "messages" if each.in_messages else "time"
            rows.append(
                (each.name, f"{each.file}:{each.line}", value, source, decides, each.meaning)
            )
        caption = "Give values with --set NAME=VALUE, or have a small run find them with --profile."
        if not prediction.unset:
            caption = "A profiled value is taken to hold at every size and rank count." * bool(
                profiled
            )
        yield Table("Unknowns", ("name", "where", "value", "", "decides", "meaning"), rows, caption)
    lines = [f"{each.file}:{each.line}: not followed: {each.what}" for each in prediction.gaps]
    lines += [f"{each.file}:{each.line}: note: {each.what}" for each in prediction.notes]
    if lines:
        yield Note("\n" + "\n".join(lines))


def scaling_blocks(scaling: Scaling, title: str) -> Iterator[Block]:
    rows = [
        (
            each.ranks,
            shlex.join(each.arguments),
            each.messages,
            *_step_cells(each.times, each.efficiency),
        )
        for each in scaling.steps
    ]
    columns = (
        "ranks",
        "arguments",
        "messages",
        "seconds",
        "computation",
        "communication",
        "efficiency, %",
        "time limit",
    )
    timed = [each for each in scaling.steps if each.times and each.efficiency]
    falls = (
        f"first falls below {scaling.threshold:.0%} at {scaling.falls_at} ranks"
        if scaling.falls_at
        else f"stays above {scaling.threshold:.0%}"
    )
    caption = f"Efficiency, against {counted(timed[0].ranks, 'rank')}, {falls}." if timed else ""
    if timed and len(timed) < len(rows):
        caption += (
            " Where a row is empty, the program stops with an error or an unknown is not set."
        )
    yield Table(f"{title}, predicted", columns, rows, caption)
    if len(timed) > 1:
        points = [
            Point(
                e.ranks,
                100 * (e.efficiency or 0),
                str(e.ranks),
                (e.efficiency or 0) < scaling.threshold,
            )
            for e in timed
        ]
        yield Scatter(f"{title}: efficiency", "ranks", "%", points, True, "below the threshold")
        parts = ("seconds", "computation", "communication")
        curves = [
            Point(e.ranks, y, part)
            for part in parts
            for e in timed
            if (y := getattr(e.times, part)) > 0
        ]
        yield Lines(f"{title}: predicted time", "ranks", "seconds", curves, True, True)


def _step_cells(times: Times | None, efficiency: float | None) -> tuple[Cell, ...]:
    if not times:
        return (None,) * 5
    return (
        times.seconds,
        times.computation,
        times.communication,
        efficiency and round(100 * efficiency),
        _clock(times),
    )
