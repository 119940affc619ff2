"""A run's outputs as fields: the values that mean one thing, as a column's or an array's do."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workers.process.artifacts import digest_of
from workers.variability.errors import Floats
from workers.variability.outputs import STDOUT, WHOLE_PART, Array, Ignored, Part
from workers.variability.text.lines import MARK, Role
from workers.variability.text.reading import Origin, Text, Values
from workers.variability.text.spelling import last_place
from workers.variability.timers import column_name

_MAX_EXACT = 2.0**53
_FLOAT_TELLS = 0xFF
"""A double that is exact as a float is one, unless these last bits of the float are all zero."""


@dataclass(frozen=True)
class Field:
    name: str
    values: Floats
    is_integer: NDArray[np.bool_]
    epsilon: float
    """Of the type that the values were computed in."""
    printed_step: float = 0.0
    """If their bits were not seen, what one unit of the last printed digit is worth."""
    label: str = ""
    """Its name, and the words after it."""


@dataclass(frozen=True)
class Wording:
    """All of a part but its numbers."""

    forms: frozenset[str]
    """Its sorts of line; an array's type and shape; or the digest of bytes that cannot be read."""
    lines: int = 0

    @property
    def is_opaque(self) -> bool:
        """Whether it is bytes that cannot be read."""
        return bool(self.forms) and not self.lines


@dataclass(frozen=True)
class Reading:
    fields: dict[str, Field]
    wordings: dict[str, Wording]

    @staticmethod
    def of(parts: Mapping[str, Part], ignored: Ignored) -> "Reading":
        fields, wordings = dict[str, Field](), {}
        for name, part in parts.items():
            if WHOLE_PART in (roles := ignored.get(name, ())):
                continue
            if isinstance(part, Text):
                fields.update(_of_text(name, part, roles))
                forms = frozenset(shape for _, shape in part.lines.layouts) | _large_integers(
                    part, roles
                )
                wordings[name] = Wording(forms, len(part.lines.layout))
            elif isinstance(part, Array) and part.array.dtype.kind in "fiub":
                fields[name] = _of_array(name, part)
                wordings[name] = Wording(
                    frozenset({f"{part.array.dtype}{part.array.shape[1:]}"})
                    | _large_integers(part, roles),
                    part.array.size,
                )
            else:
                wordings[name] = Wording(frozenset({part.digest(()).hex()}))
        return Reading(fields, wordings)


def _large_integers(part: Text | Array, ignored: Collection[Role]) -> set[str]:
    """Stand for those that a double cannot hold, which count as words."""
    if isinstance(part, Array):
        values = part.array.ravel() if part.array.dtype.kind in "iu" else np.zeros(0)
        large = values[np.abs(values.astype(np.float64)) >= _MAX_EXACT].tobytes()
    else:
        large = " ".join(
            part.token(token)
            for own in part.compared(ignored)
            for token in own["token"][
                (own["origin"] == Origin.WHOLE) & (abs(own["number"]) >= _MAX_EXACT)
            ].tolist()
        ).encode()
    return {digest_of(large)} if large else set()


def _of_array(name: str, part: Array) -> Field:
    is_real = part.array.dtype.kind == "f"
    epsilon = np.finfo(part.array.dtype if is_real else np.float64).eps
    values = part.array.ravel().astype(np.float64)
    epsilon = max(epsilon, np.finfo(np.float64).eps)
    return Field(
        name.removesuffix(":array"), values, np.full(len(values), not is_real), float(epsilon)
    )


def _of_text(part: str, text: Text, ignored: Collection[Role]) -> Iterator[tuple[str, Field]]:
    values = np.concatenate(list(text.compared(ignored)))
    values = values[np.argsort(values["role"], kind="stable")]
    for own in np.split(values, np.flatnonzero(np.diff(values["role"])) + 1) if len(values) else ():
        role = text.lines.role(int(own["role"][0]))
        name = _name(role) if part == STDOUT else f"{part}: {_name(role)}"
        is_integer = own["origin"] == Origin.WHOLE
        field = Field(
            name,
            own["number"].copy(),
            is_integer,
            _epsilon(own),
            _printed_step(text, own),
            f"{name} {MARK.split(role[1])[role[2] + 1]}",
        )
        yield repr((part, *role)), field


def _epsilon(own: Values) -> float:
    numbers = own["number"][np.isfinite(own["number"]) & (own["origin"] == Origin.SEEN)]
    with np.errstate(all="ignore"):
        floats = numbers.astype(np.float32)
    is_single = (floats == numbers).all() and (floats.view(np.uint32) & _FLOAT_TELLS).any()
    is_single = is_single and (numbers != np.floor(numbers)).any()
    return float(np.finfo(np.float32 if is_single else np.float64).eps)


def _printed_step(text: Text, own: Values) -> float:
    if not len(unseen := own[own["origin"] == Origin.UNSEEN]):
        return 0.0
    return last_place(text.token(int(unseen["token"][np.argmax(np.abs(unseen["number"]))])))


def _name(role: Role) -> str:
    """Name a value by the words before it, by its column, or by its place in the line."""
    heading, shape, slot = role
    labels = [label.strip(" :=,;|([") for label in MARK.split(shape)]
    worded = [
        index for index, label in enumerate(labels[: slot + 1]) if re.search(r"[^\W\d]", label)
    ]
    if worded and worded[-1] == slot:
        return labels[slot]
    if column := column_name(heading, labels, slot):
        return f"{labels[0]} {column}".strip()
    start = labels[worded[-1]] if worded else heading.rstrip(":") or "column"
    return f"{start} {slot + 1 - (worded[-1] if worded else 0)}" if len(labels) > 2 else start
