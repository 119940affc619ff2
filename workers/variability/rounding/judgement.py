"""Judges a difference against the noise of its test.

Each field gets one statistic, the norm of its change over the most that a sample has moved it.
Integers and words are never excused: if rounding may have tipped them, the answer is `undecided`.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from workers.variability.errors import Floats, euclidean_norm
from workers.variability.rounding.fields import Field, Reading, Wording
from workers.variability.rounding.noise import JUMP, FieldNoise, Noise, moves, norm_of

WITHIN, BEYOND = 5.0, 10.0
"""Ratios to the noise. Between the two, a difference is undecided."""
FEW_SAMPLES, BEYOND_FEW = 6, 30.0
MIN_STEADY = 2
CHAOTIC = 0.03
"""Noise of this share of a field leaves it no digit to judge by, unless it is a residual."""
COARSE = 1e-5
"""Noise of this share may be no rounding error, but comparisons that are tipped in every sample."""
RESIDUAL, SURELY_RESIDUAL = 1e-4, 1e-9
SLIGHT = 0.1
"""The share by which rounding may change a count of iterations, though no sample has."""

_COUNTS_WORK = re.compile(
    r"(?i)iter|\bits?\b|step|cycle|sweep|eval|restart|converg|after|\bn(st|fe|ni)\b"
)


class Rounding(StrEnum):
    """From the best to the worst."""

    WITHIN = "within"
    UNDECIDED = "undecided"
    BEYOND = "beyond"


@dataclass(frozen=True)
class Judgement:
    rounding: Rounding
    reason: str
    ratio: float | None = None
    field: str = ""

    def severity(self) -> tuple[int, float]:
        return list(Rounding).index(self.rounding), self.ratio or 0.0

    def __str__(self) -> str:
        verdict = (
            "undecided" if self.rounding == Rounding.UNDECIDED else f"{self.rounding} rounding"
        )
        return f"{verdict}: {self.reason}"


def judge(noise: Noise, expected: Reading, actual: Reading) -> Judgement:
    pairs = [
        (key, field, actual.fields[key])
        for key, field in expected.fields.items()
        if key in actual.fields
    ]
    pairs = [each for each in pairs if each[0] in noise.fields]
    decisions = list(_changed_decisions(noise, expected, actual))
    if not decisions:
        found = [_of_field(noise, noise.fields[key], was, now) for key, was, now in pairs]
        same = Judgement(
            Rounding.WITHIN, "no value has moved by as much as a double's last bit", 0.0
        )
        return max(filter(None, found), key=Judgement.severity, default=same)
    known = (each for each in pairs if noise.fields[each[0]].is_known)
    despite = (_despite_decisions(noise.fields[key], was, now) for key, was, now in known)
    return max([*decisions, *filter(None, despite)], key=Judgement.severity)


def _changed_decisions(noise: Noise, expected: Reading, actual: Reading) -> Iterator[Judgement]:
    """Judge the changes of words, of the number of lines, and of integers."""
    has_recounted = False
    for name in sorted(expected.wordings | actual.wordings):
        was, now = (each.wordings.get(name, Wording(frozenset())) for each in (expected, actual))
        if was == now:
            continue
        if was.is_opaque and name in noise.reworded:
            yield Judgement(
                Rounding.UNDECIDED,
                f"{name} cannot be read; give its type under `types`",
                field=name,
            )
        elif name in noise.reworded and (
            was.forms != now.forms or _is_near(was.lines, now.lines, 1)
        ):
            yield Judgement(
                Rounding.UNDECIDED, f"rounding alone changes the lines of {name} too", field=name
            )
        elif (
            was.forms == now.forms and _is_near(was.lines, now.lines, SLIGHT) and not noise.is_exact
        ):
            has_recounted = True
            yield Judgement(
                Rounding.UNDECIDED,
                f"{name} has {now.lines} lines in place of {was.lines}, as of other iterations",
                field=name,
            )
        else:
            yield Judgement(Rounding.BEYOND, f"{name} differs in more than its numbers", field=name)
    for key, field in expected.fields.items():
        if not (changes := moves(field, actual.fields.get(key))[1]).any():
            continue
        index = int(changes.argmax())
        before, after = field.values[index], actual.fields[key].values[index]
        what = f"the integer `{field.name}` is {after:.0f} in place of {before:.0f}"
        reach = noise.fields[key].integer_range if key in noise.fields else 0.0
        is_a_count = (
            has_recounted or noise.steady < noise.samples or _COUNTS_WORK.search(field.label)
        )
        if key in noise.fields and not noise.fields[key].is_known:
            reason = f"{what}, and under other rounding the test does not get that far"
            yield Judgement(Rounding.UNDECIDED, reason, field=field.name)
        elif changes[index] <= BEYOND * reach:
            yield Judgement(
                Rounding.UNDECIDED, f"{what}, and rounding alone changes it too", field=field.name
            )
        elif is_a_count and _is_near(before, after, SLIGHT) and not noise.is_exact:
            yield Judgement(
                Rounding.UNDECIDED, f"{what}, which rounding may have tipped", field=field.name
            )
        else:
            yield Judgement(Rounding.BEYOND, what, field=field.name)


def _moved(name: str, ratio: float) -> str:
    return f"`{name}` has moved {ratio:.2g} times as far as rounding moves it"


def _is_near(before: float, after: float, share: float) -> bool:
    return abs(after - before) <= max(share * abs(before), 1)


def _of_field(noise: Noise, own: FieldNoise, expected: Field, actual: Field) -> Judgement | None:
    distances = moves(expected, actual)[0]
    if not distances.any():
        return None
    name, change = own.name, norm_of(distances)

    def verdict(rounding: Rounding, reason: str, ratio: float | None = None) -> Judgement:
        return Judgement(rounding, reason, ratio, name)

    if math.isinf(change):
        if math.inf in own.unsteady:
            return verdict(
                Rounding.UNDECIDED, f"rounding alone can make `{name}` a NaN or an infinity"
            )
        reason = f"`{name}` is a number in only one of the two"
        if _have_no_digits(own, expected, np.flatnonzero(np.isinf(distances))):
            return verdict(Rounding.UNDECIDED, f"{reason}, where rounding leaves it no digit")
        return verdict(Rounding.BEYOND, reason, math.inf)
    step = max(expected.printed_step, actual.printed_step) * math.sqrt(np.count_nonzero(distances))
    if change <= 1.5 * step and max(own.ordinary, default=0) <= 0:
        return verdict(
            Rounding.UNDECIDED, f"`{name}` is printed too short, and its bits were not seen"
        )
    if noise.is_exact and not step and (own.size or change >= SURELY_RESIDUAL):
        reason = f"`{name}` has changed, and no rounding moves any of the test's numbers"
        return verdict(Rounding.BEYOND, reason, math.inf)
    changed = expected.values[: len(distances)][distances > 0]
    floor = max(own.epsilon * euclidean_norm(changed) / 2, step)
    if noise.steady < MIN_STEADY:
        return _among_unsteady(own, change, floor)
    if not (yardstick := max(own.largest, floor)):  # the baseline has zeros, as of x*y - x*y
        rounding = Rounding.UNDECIDED if change < SURELY_RESIDUAL else Rounding.BEYOND
        return verdict(
            rounding, f"`{name}` is 0 under any rounding, and is now {change:.2g}", math.inf
        )
    ratio = change / yardstick
    moved = _moved(name, ratio)
    if ratio > (BEYOND if noise.steady >= FEW_SAMPLES else BEYOND_FEW):
        jumps = [each for each in (*own.steady, *own.unsteady) if each > yardstick]
        if any(each / BEYOND**2 <= change <= each * BEYOND for each in jumps):
            reason = f"{moved}, but so it does in a few samples, as when rounding tips a decision"
            return verdict(Rounding.UNDECIDED, reason, ratio)
        return verdict(Rounding.BEYOND, moved, ratio)
    if stray := _stray_entry(own, expected, distances):
        return stray
    is_noise_itself = yardstick >= CHAOTIC * own.size or yardstick < SURELY_RESIDUAL
    is_residual = is_noise_itself and _is_a_residual(noise, own, expected)
    is_coarse = own.largest >= max(COARSE, JUMP * own.epsilon) * own.size
    if is_coarse and not is_residual and change > JUMP * own.epsilon * own.size:
        reason = (
            f"rounding alone leaves `{name}` too few digits to judge by ({own.digits:.1f}), "
            "through cancellation, chaos or comparisons that it tips"
        )
        return verdict(Rounding.UNDECIDED, reason, ratio)
    return verdict(Rounding.WITHIN if ratio <= WITHIN else Rounding.UNDECIDED, moved, ratio)


def _have_no_digits(own: FieldNoise, expected: Field, places: NDArray[np.intp]) -> bool:
    """Such values may as well have come out as 0, and a division by them as a NaN."""
    moved, values = np.frombuffer(own.entries)[places], expected.values[places]
    return bool((moved > CHAOTIC * np.abs(values)).all())


def _among_unsteady(own: FieldNoise, change: float, floor: float) -> Judgement:
    """Judge where nearly every sample has tipped a decision, and only a bound is known."""
    samples = [each for each in (*own.steady, *own.unsteady) if each] or [floor]
    if change <= WITHIN * max(min(*samples, JUMP * own.epsilon * own.size), floor):
        ratio = change / max(*samples, floor)
        return Judgement(
            Rounding.WITHIN, f"`{own.name}` has moved only in its last digits", ratio, own.name
        )
    ratio = change / largest if (largest := max(*samples, floor)) else math.inf
    if ratio > BEYOND_FEW and (largest or change >= SURELY_RESIDUAL) and own.unsteady:
        return Judgement(Rounding.BEYOND, _moved(own.name, ratio), ratio, own.name)
    reason = "too few samples are left, since rounding alone changes the test's counts or words"
    return Judgement(Rounding.UNDECIDED, reason, ratio, own.name)


def _stray_entry(own: FieldNoise, expected: Field, distances: Floats) -> Judgement | None:
    """Find a small value that is wholly wrong, which the field's norm would hide."""
    count = min(len(distances), len(entries := np.frombuffer(own.entries)))
    values, entries, distances = expected.values[:count], entries[:count], distances[:count]
    # What a cancellation leaves has few bits, and blocks that round alike may never move it.
    is_telling = (entries > 0) | (values.view(np.uint64) & 0xFFFFFFFFF != 0)
    with np.errstate(all="ignore"):
        bounds = np.maximum(
            entries, np.maximum(own.epsilon * np.abs(values), expected.printed_step)
        )
        ratios = np.where(is_telling & (distances > 0), distances / bounds, 0.0)
    if not count or ratios[index := int(ratios.argmax())] <= JUMP:
        return None
    reason = f"value {index + 1} of {_moved(own.name, ratios[index])}"
    return Judgement(Rounding.BEYOND, reason, float(ratios[index]), own.name)


def _is_a_residual(noise: Noise, own: FieldNoise, field: Field) -> bool:
    """Tell whether it is near zero, which only the test's other fields can give a scale to."""
    size = own.size / math.sqrt(len(field.values))
    has_digits = (0 < max(f.ordinary, default=0) < CHAOTIC * f.size for f in noise.fields.values())
    return size < SURELY_RESIDUAL or (size < RESIDUAL and any(has_digits))


def _despite_decisions(own: FieldNoise, expected: Field, actual: Field) -> Judgement | None:
    """Find a change that no tipped decision explains."""
    distances = moves(expected, actual)[0]
    largest = max(*own.steady, *own.unsteady, own.epsilon * own.size, 0.0)
    if len(expected.values) != len(actual.values) and not own.unsteady:
        distances = distances[: len(distances) // 2]  # a history, whose start is not yet affected
    elif own.size < RESIDUAL or norm_of(distances) < (0 if own.unsteady else 3 * SLIGHT * own.size):
        return None
    largest = max(largest, expected.printed_step * math.sqrt(len(distances)))
    if not largest or (ratio := norm_of(distances) / largest) <= BEYOND**2:
        return None
    return Judgement(Rounding.BEYOND, _moved(own.name, ratio), ratio, own.name)
