"""What gcc and clang say of each loop that they tried to vectorise."""

import os
import re
from dataclasses import dataclass

FLAGS = {
    "gcc": ("-fopt-info-vec-optimized-missed",),
    "clang": tuple(f"-Rpass{which}=loop-vectorize" for which in ("", "-missed", "-analysis")),
}
"""By compiler family."""

_REMARK = re.compile(
    r"^(.+?):(\d+):\d+: (?:optimized|missed|remark): +(.+?)(?: \[-Rpass\S*\])?$", re.MULTILINE
)
_VECTORISED = re.compile(r"loop vectorized|vectorized loop")
_REASON = re.compile(r"(?:loop )?not vectorized: +(.+)|(the cost-model .* vectorization .*)")
_GCC_GAVE_UP = "couldn't vectorize loop"
_CLANG_GAVE_UP = re.compile(r"loop not vectorized( \(.*\))?")


@dataclass(frozen=True)
class Loop:
    file: str
    line: int
    vectorised: bool
    remark: str


def loops_in(log: str) -> list[Loop]:
    """One for each line with a loop. It counts as vectorised if any copy of it was.

    A reason carries the place of the statement at fault. It follows the loop's own remark in
    gcc's log, and comes before it in clang's.
    """
    loops: dict[tuple[str, int], Loop] = {}
    awaiting: tuple[str, int] | None = None
    pending = ""

    def note(place: tuple[str, int], vectorised: bool, remark: str) -> None:
        known = loops.get(place)
        if not known or (vectorised, bool(remark)) > (known.vectorised, bool(known.remark)):
            loops[place] = Loop(*place, vectorised, remark)

    for file, line, text in _REMARK.findall(log):
        place = (os.path.normpath(file), int(line))
        reason = _REASON.match(text)
        why = (reason[1] or reason[2]).rstrip(".") if reason else ""
        if _VECTORISED.match(text):
            note(place, True, text)
            awaiting, pending = None, ""
        elif text == _GCC_GAVE_UP:
            note(awaiting := place, False, "")
        elif _CLANG_GAVE_UP.fullmatch(text):
            note(place, False, pending)
            pending = ""
        elif reason and reason[2]:
            note(place, False, why)
        elif reason and awaiting:
            note(awaiting, False, why)
            awaiting = None
        else:
            pending = pending or why
    return [loops[place] for place in sorted(loops)]
