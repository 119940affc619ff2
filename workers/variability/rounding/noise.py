"""How far rounding alone moves each field of a test, from samples of it under random rounding.

A sample is *steady* if only its real numbers have moved. In any other, rounding has tipped a
decision, and its numbers are those of another computation.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from workers.process.artifacts import Artifacts
from workers.variability.errors import Deviation, Errors, Floats, euclidean_norm
from workers.variability.rounding.fields import Field, Reading

JUMP = 1000.0
"""A sample that moves this many times more than most has tipped a decision, though unseen."""
MIN_COVER = 0.9
"""A sample that stops before this share of a field says nothing of it."""
MAX_DRIFT = 6.0
RANDOM_OVER_NEAREST = math.sqrt(5)
"""An operation errs by 0.29 ulp to nearest and by 0.58 at random, and the two runs' errors add."""


@dataclass(frozen=True)
class FieldNoise:
    name: str
    size: float
    """The norm of the baseline's values."""
    epsilon: float
    steady: list[float]
    """The norms by which the steady samples have moved it, in ascending order."""
    unsteady: list[float]
    entries: bytes
    """The most that a steady sample has moved each value, as doubles."""
    integer_range: float
    """The most that any sample has moved one of its integers."""
    drift: float = 0.0
    """The most that it moves when nearly every operation errs the same way."""

    @property
    def is_known(self) -> bool:
        return bool(self.steady or self.unsteady)

    @property
    def largest(self) -> float:
        """Return the yardstick for a difference.

        Random errors cancel, and those of a constant that a compiler has folded do not. Drift
        shows that, but overstates any long sum, so it counts only up to a limit.
        """
        random = max(self.ordinary, default=0.0)
        return max(random, min(self.drift / 2, MAX_DRIFT * random))

    @property
    def ordinary(self) -> list[float]:
        moved = [each for each in self.steady if each]
        return [
            each for each in self.steady if not moved or each <= JUMP * moved[(len(moved) - 1) // 2]
        ]

    @property
    def digits(self) -> float:
        """How many decimal digits of it are significant, by its norm."""
        most = -math.log10(self.epsilon / 2)
        moves = self.steady or self.unsteady  # where few bits are left, every move is a jump
        error = math.hypot(*moves) / math.sqrt(len(moves) or 1) / RANDOM_OVER_NEAREST
        if not error:
            return most * self.is_known
        return (
            min(max(math.log10(self.size / error), 0.0), most)
            if self.size and error < math.inf
            else 0.0
        )


@dataclass(frozen=True)
class Noise:
    fields: dict[str, FieldNoise]
    samples: int
    steady: int
    reworded: list[str]
    """The parts whose words or lines some sample has changed."""

    @functools.cached_property
    def is_exact(self) -> bool:
        return self.steady == self.samples and not any(any(f.steady) for f in self.fields.values())

    def keep(self, artifacts: Artifacts) -> str:
        return artifacts.keep(msgspec.msgpack.encode(self))


def load_noise(digest: str, artifacts: Artifacts) -> Noise:
    return _load(artifacts.existing(digest))


@functools.lru_cache(maxsize=4)
def _load(path: Path) -> Noise:
    return msgspec.msgpack.decode(path.read_bytes(), type=Noise)


def moves(expected: Field, actual: Field | None) -> tuple[Floats, Floats]:
    """Return how far each real number has moved, and each integer, as far as both have values."""
    if actual is None:
        return np.zeros(0), np.zeros(0)
    count = min(len(expected.values), len(actual.values))
    before, after = expected.values[:count], actual.values[:count]
    with np.errstate(invalid="ignore", over="ignore"):
        distances = np.abs(after - before)
    alike = (before == after) | (np.isnan(before) & np.isnan(after))
    distances = np.where(alike, 0.0, np.where(np.isnan(distances), np.inf, distances))
    are_integers = expected.is_integer[:count] & actual.is_integer[:count]
    return np.where(are_integers, 0.0, distances), np.where(are_integers, distances, 0.0)


def norm_of(distances: Floats) -> float:
    return euclidean_norm(distances) if np.isfinite(distances).all() else math.inf


def noise_of(
    expected: Reading, samples: Sequence[Reading], failed: int = 0, leaning: Sequence[Reading] = ()
) -> Noise:
    """`failed` further samples did not run to their end."""
    steady: dict[str, list[float]] = {key: [] for key in expected.fields}
    unsteady: dict[str, list[float]] = {key: [] for key in expected.fields}
    entries = {key: np.zeros(len(field.values)) for key, field in expected.fields.items()}
    ranges = dict.fromkeys(expected.fields, 0.0)
    reworded, count = set[str](), 0
    for sample in samples:
        moved = {
            key: moves(field, sample.fields.get(key)) for key, field in expected.fields.items()
        }
        parts = expected.wordings | sample.wordings
        changed = {
            name for name in parts if expected.wordings.get(name) != sample.wordings.get(name)
        }
        reworded |= changed
        is_steady = all(
            not whole.any() and np.isfinite(real).all() for real, whole in moved.values()
        )
        is_steady &= all(expected.wordings.get(name, parts[name]).is_opaque for name in changed)
        count += is_steady
        for key, (real, whole) in moved.items():
            ranges[key] = max(ranges[key], float(whole.max(initial=0.0)))
            if len(real) >= MIN_COVER * len(entries[key]):
                (steady if is_steady else unsteady)[key].append(norm_of(real))
            if is_steady:
                np.maximum(entries[key][: len(real)], real, out=entries[key][: len(real)])
    fields = {
        key: FieldNoise(
            name=field.name,
            size=euclidean_norm(field.values[~field.is_integer]),
            epsilon=field.epsilon,
            steady=sorted(steady[key]),
            unsteady=sorted(unsteady[key]),
            entries=entries[key].tobytes(),
            integer_range=ranges[key],
            drift=max(
                (norm_of(moves(field, each.fields.get(key))[0]) for each in leaning), default=0.0
            ),
        )
        for key, field in expected.fields.items()
    }
    return Noise(fields, len(samples) + failed, count, sorted(reworded))


def errors_of(noise: Noise, expected: Reading) -> Errors:
    """Express the noise in the measures that a variant's error has."""
    deviation = Deviation(None)
    for key, field in expected.fields.items():
        values, moved = field.values, np.frombuffer(noise.fields[key].entries)
        deviation.add_baseline(values[~field.is_integer])
        if moved.any():
            with np.errstate(all="ignore"):
                ulps = moved / np.spacing(np.abs(values)) * (np.finfo(float).eps / field.epsilon)
            deviation.add(values, values + moved, ulps)
    return deviation.errors
