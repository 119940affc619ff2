"""What gcc and clang say of the loops that they tried to vectorise, and of inlining."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

FLAGS = {
    "gcc": ("-fopt-info-vec-optimized-missed",),
    "clang": tuple(f"-Rpass{which}=loop-vectorize" for which in ("", "-missed", "-analysis")),
}
"""By compiler family."""
WITH_INLINING = {
    "gcc": ("-fopt-info-vec-inline-optimized-missed",),
    "clang": (*FLAGS["clang"], "-Rpass=inline|loop-vectorize"),
}

_REMARK = re.compile(
    r"^(.+?):(\d+):\d+: (?:optimized|missed|remark): +(.+?)\.?(?: \[-Rpass\S*\])?$", re.MULTILINE
)
_INLINED = re.compile(r"Inlining (.+?)/\d+ into |Inlined (.+?)/\d+ into |'(.+?)' inlined into ")
_VECTORISED = re.compile(r"loop vectorized|vectorized loop")
_GCC_GAVE_UP = "couldn't vectorize loop"
_CLANG_GAVE_UP = re.compile(r"loop not vectorized( \(.*\))?")
_CLANG_DECLINED = re.compile(r"the cost-model indicates that vectorization .*")
_BEFORE_REASON = re.compile(r"^(loop )?not vectorized[:,] +")


@dataclass(frozen=True)
class Loop:
    file: str
    line: int
    vectorised: bool
    remark: str


def loops_in(log: str) -> list[Loop]:
    """List one loop for each line that has any. It counts as vectorised if any copy of it was."""
    loops: dict[tuple[str, int], Loop] = {}
    for loop in _verdicts(log):
        known = loops.setdefault(place := (loop.file, loop.line), loop)
        if loop.vectorised and not known.vectorised:
            loops[place] = loop
    return [loops[place] for place in sorted(loops)]


def inlined_in(log: str) -> set[str]:
    """Name the functions that were inlined somewhere. gcc gives C++ signatures; clang, symbols."""
    found = (_INLINED.match(text) for _, _, text in _REMARK.findall(log))
    return {next(filter(None, each.groups())) for each in found if each}


def _verdicts(log: str) -> Iterator[Loop]:
    """Parse the remarks.

    A reason has the place of the statement at fault, not the loop's. gcc gives it after its remark
    on the loop, and clang before.
    """
    remarks = _REMARK.findall(log)
    reasons = ["", *(_BEFORE_REASON.sub("", text) for _, _, text in remarks), ""]
    for position, (file, line, text) in enumerate(remarks, 1):
        place = (os.path.normpath(file), int(line))
        if _VECTORISED.match(text):
            yield Loop(*place, True, text)
        elif _CLANG_DECLINED.fullmatch(text):
            yield Loop(*place, False, text)
        elif text == _GCC_GAVE_UP:
            yield Loop(*place, False, reasons[position + 1].replace(_GCC_GAVE_UP, ""))
        elif _CLANG_GAVE_UP.fullmatch(text):
            has_reason = position > 1 and _BEFORE_REASON.match(remarks[position - 2][2])
            yield Loop(*place, False, reasons[position - 1] if has_reason else "")
