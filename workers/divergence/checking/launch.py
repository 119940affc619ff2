"""One launch of a kernel, for the interpreter or a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers.divergence.analysis.threads import Shape

Array = NDArray[Any]


@dataclass(frozen=True)
class Launch:
    grid: Shape
    block: Shape
    arguments: Sequence[Array | np.generic]
    """An array is a buffer, passed by its address and never changed. A scalar goes by value."""
    shared_bytes: int = 0


class CannotRunError(Exception):
    """The kernel faulted or hung, or uses what the interpreter lacks."""


def same_outputs(one: Sequence[Array], other: Sequence[Array]) -> bool:
    return all(a.tobytes() == b.tobytes() for a, b in zip(one, other, strict=True))
