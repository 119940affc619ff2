"""Compares the analysis with a traced run."""

import math
import re
from collections import Counter

from workers.prediction.code.flow import mentioned_by
from workers.prediction.code.model import Code
from workers.prediction.measuring.running import Counted
from workers.prediction.prediction import Prediction

MEANS_TOLERANCE = 0.02
"""How far counts that rest on measured means may be off."""
_NOT_COUNTED = re.compile(
    r"MPI_(I?(neighbor_|alltoallw)|R?(put|get|(get_)?accumulate)\b|Fetch_and|Compare_and|Psend)",
    re.IGNORECASE,
)


def verdict(prediction: Prediction, counted: Counted, run: str) -> tuple[bool | None, str]:
    if not prediction.is_followed or any(each.calls is None for each in prediction.sites):
        return None, f"Not confirmed: the source does not tell the calls of {run}."
    is_fitted = any(each.in_messages and each.value is not None for each in prediction.unknowns)
    if found := differences(prediction, counted, MEANS_TOLERANCE * is_fitted):
        return False, f"The analysis of the source was WRONG in {run}. {'; '.join(found)}."
    what = "all calls and bytes"
    if any(each.bytes is None for each in prediction.sites):
        what = "all calls, and the bytes that rest on no unknown,"
    given = ", given that run's unknowns" * is_fitted
    return True, f"Confirmed: {what} were as predicted in {run}{given}."


def unreached(asked: Prediction, run: Prediction) -> str:
    """Say which calls of the question the run did not make."""
    made = {(each.file, each.line) for each in run.sites}
    places = [f"{e.file}:{e.line}" for e in asked.sites if e.calls and (e.file, e.line) not in made]
    return f" That run did not reach {', '.join(places[:3])}." if places else ""


def differences(prediction: Prediction, counted: Counted, tolerance: float = 0) -> list[str]:
    """Compare calls and bytes by MPI function, collectives included, except bytes left open."""
    calls, sizes = Counter[str](), Counter[str]()
    for site in prediction.sites:
        calls[site.call] += site.calls or 0
        sizes[site.call] += site.bytes or 0
    left_open, found = {each.call for each in prediction.sites if each.bytes is None}, []
    for name in sorted(calls.keys() | {each for each in counted.calls if "MPI_" in each}):
        real = counted.calls.get(name, 0), counted.sums.get(name, 0)
        is_same = math.isclose(calls[name], real[0], rel_tol=tolerance)
        if name in left_open:
            said = f"{name}: {calls[name]:,} calls predicted, but {real[0]:,} counted"
        else:
            is_same &= math.isclose(sizes[name], real[1], rel_tol=tolerance)
            predicted = f"{calls[name]:,} calls and {sizes[name]:,} bytes predicted"
            said = f"{name}: {predicted}, but {real[0]:,} and {real[1]:,} counted"
        found += [] if is_same else [said]
    return found


def misses_calls(code: Code | None, prediction: Prediction) -> bool:
    """Whether the program may communicate in a way that the counters do not see."""
    names = [each.what for each in prediction.gaps]
    if code and not prediction.sites:
        names += [each.key.name for each in mentioned_by(code.main)]
    return any(map(_NOT_COUNTED.match, names))
