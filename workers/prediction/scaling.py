"""Strong and weak scaling: predictions over a range of rank counts."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.analysis.trace import ProgramFailsError
from workers.prediction.prediction import Basis, Interval, Prediction, Times

Predictor = Callable[[Question], Prediction]


@dataclass(frozen=True)
class Step:
    ranks: int
    arguments: tuple[str, ...]
    times: Times | None
    """None if the program refuses to run so, or an unknown is not set."""
    messages: int | None = None
    efficiency: float | None = None
    critical_path: dict[str, float] = field(default_factory=dict, compare=False)
    basis: Basis = Basis.DERIVED
    interval: Interval | None = None
    """Of the seconds. So is the basis, if there are any."""


@dataclass(frozen=True)
class Scaling:
    steps: list[Step]
    threshold: float
    falls_at: int | None
    """The first rank count whose efficiency is below the threshold."""
    limited_by: str | None = None
    """The part of the critical path that has lost most efficiency by then."""
    fastest: int | None = None
    cheapest: int | None = None
    """The rank counts with the least seconds, and with the least node-hours."""


def strong(predict: Predictor, given: Question, counts: Sequence[int], threshold: float) -> Scaling:
    steps = [_step(predict, [replace(given, ranks=each)]) for each in counts]
    return _with_efficiency(steps, threshold, lambda step: step.ranks)


def weak(
    predict: Predictor, given: Question, position: int, counts: Sequence[int], threshold: float
) -> Scaling:
    """Grow the number in one argument so that each rank keeps the work that it has in `given`."""
    word = given.arguments[position] if 0 <= position < len(given.arguments) else ""
    if not (number := re.search(r"\d+$", word)) or not int(number[0]):
        raise InputError(
            f"argument {position + 1} is not a size", "give --weak the position of one, from 1"
        )
    size = int(number[0])

    def resized(ranks: int, new: int) -> Question:
        arguments = list(given.arguments)
        arguments[position] = f"{word[: number.start()]}{new}"
        return replace(given, ranks=ranks, arguments=tuple(arguments))

    work, doubled = (predict(resized(given.ranks, each)).operations for each in (size, 2 * size))
    if not work or not doubled or doubled < 1.2 * work:
        problem = f"the work does not grow with argument {position + 1}, or rests on an unknown"
        raise InputError(problem, "give --weak the position of the problem's size")
    power = math.log2(doubled / work)
    power = round(power) or power
    # A program that takes its size for each rank already has more work with more of them.
    is_per_rank = _is_per_rank(predict, given, counts, work)

    def tries(ranks: int) -> Iterator[Question]:
        ideal = size * (1 if is_per_rank else ranks / given.ranks) ** (1 / power)
        for multiple in (1, ranks):
            yield resized(ranks, max(round(ideal / multiple), 1) * multiple)

    return _with_efficiency(
        [_step(predict, list(tries(each))) for each in counts], threshold, lambda _: 1
    )


def _is_per_rank(predict: Predictor, given: Question, counts: Sequence[int], work: float) -> bool:
    for ranks in (each for each in counts if each != given.ranks):
        try:
            other = predict(replace(given, ranks=ranks)).operations
        except ProgramFailsError:
            continue
        return bool(other) and math.log((other or 1) / work) / math.log(ranks / given.ranks) > 0.8
    return False


def _step(predict: Predictor, questions: Sequence[Question]) -> Step:
    """Predict for the first of the questions that the program accepts."""
    for question in questions:
        try:
            found = predict(question)
        except ProgramFailsError:
            continue
        times = found.times if found.seconds is not None else None
        return Step(
            question.ranks,
            question.arguments,
            times,
            found.point_to_point.messages,
            None,
            found.critical_path,
            found.seconds_basis if times else found.counts_basis,
            found.intervals.get("seconds"),
        )
    return Step(questions[0].ranks, questions[0].arguments, None)


def _with_efficiency(steps: list[Step], threshold: float, factor: Callable[[Step], int]) -> Scaling:
    """Add each step's parallel efficiency, relative to the first step that has a time."""
    costs = {
        each: each.times.seconds * factor(each)
        for each in steps
        if each.times and each.times.seconds
    }
    least = next(iter(costs.values()), 0)
    steps = [
        replace(each, efficiency=least / costs[each]) if each in costs else each for each in steps
    ]
    timed = [each for each in steps if each.efficiency]
    if not timed:
        return Scaling(steps, threshold, None)
    times = {each.ranks: each.times for each in timed if each.times}
    fastest = min(times, key=lambda ranks: times[ranks].seconds)
    hours = {ranks: each.node_hours for ranks, each in times.items() if each.node_hours}
    cheapest = min(hours, key=hours.__getitem__, default=None)
    first, fallen = timed[0], next((e for e in timed if (e.efficiency or 0) < threshold), None)
    if not fallen:
        return Scaling(steps, threshold, None, None, fastest, cheapest)
    losses = {
        part: spent * factor(fallen) - first.critical_path.get(part, 0) * factor(first)
        for part, spent in fallen.critical_path.items()
    }
    limit = max(losses, key=losses.__getitem__)
    return Scaling(steps, threshold, fallen.ranks, limit, fastest, cheapest)
