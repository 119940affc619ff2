"""Compares the analysis with a traced run, and tells whether a program is safe to run unasked."""

import math
import re
from collections import Counter
from collections.abc import Mapping

from workers.prediction.analysis.passes import Question
from workers.prediction.code.flow import mentioned_by
from workers.prediction.code.lowering import MAX_TABLE
from workers.prediction.code.model import BYTE, Code, Variable
from workers.prediction.measuring.running import Counted
from workers.prediction.prediction import Prediction

_MEANS = 0.02
"""How far counts that rest on measured means may be off."""
_CHANGES_FILES = re.compile(
    r"(f|fre|p)?open(at)?(64)?|creat(64)?|remove|rename(at)?|unlink(at)?|(mk|rm|ch)dir|truncate(64)?"
    r"|(sym)?link|chmod|exec\w+|.*(filebuf|fstream|filesystem).*|_FortranAioBeginOpen.*"
)
_OUTSIDE = re.compile(r"^/(?=\w)(?!dev/(null|u?random|std)|proc/)|^~|\.\./")
_IN_DECK = re.compile(rb"""[\s='"](/\w|~/|\.\./)""")
_SOURCE = re.compile(r"\.(f|f\d\d|for|h|inc)\x00?$", re.IGNORECASE)
"""flang keeps the path of each source, for its error messages."""


def verdict(prediction: Prediction, counted: Counted, run: str) -> tuple[bool | None, str]:
    if not prediction.is_followed or any(each.calls is None for each in prediction.sites):
        return None, f"Not confirmed: the source does not tell the calls of {run}."
    is_fitted = any(each.in_messages and each.value is not None for each in prediction.unknowns)
    if found := differences(prediction, counted, _MEANS * is_fitted):
        return False, f"The analysis of the source was WRONG in {run}. {'; '.join(found)}."
    what = "all calls and bytes"
    if any(each.bytes is None for each in prediction.sites):
        what = "all calls, and the bytes that rest on no unknown,"
    given = ", given that run's unknowns" * is_fitted
    return True, f"Confirmed: {what} were as predicted in {run}{given}."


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


def may_write_outside(code: Code, question: Question, environment: Mapping[str, str]) -> bool:
    """Whether the program can change files, and knows of a path beyond its working folder."""
    used = [each.key for start in (code.main, *code.constructors) for each in mentioned_by(start)]
    if any(each.name in ("system", "_FortranAExecuteCommandLine") for each in used):
        return True
    if not any(_CHANGES_FILES.fullmatch(each.name) for each in used):
        return False
    tables = (each.cells.values() for each in used if isinstance(each, Variable) and each.cells)
    texts = ["".join(chr((v.number or 0) % 256) for s, v in e if s == BYTE) for e in tables]
    return (
        any("/" in word or ".." in word for word in question.arguments)
        or any(each.name.endswith("getpwuid") for each in used)
        or any("/" in environment.get(each.rstrip("\0"), "") for each in texts)
        or any(_OUTSIDE.search(each) for each in texts if not _SOURCE.search(each))
        or any(_IN_DECK.search(content[:MAX_TABLE]) for _, content in question.files)
    )
