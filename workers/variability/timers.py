"""Whether a value is labelled like a timer or a rate.

A label alone never gets a value ignored: it must also vary between the baseline's runs. So a
miss here makes a program `unstable`, which is safe, and a wrong hit needs a result that varies.
"""

import re

from workers.variability.text.lines import MARK, Role
from workers.variability.text.tokens import STAMP

_TIMER = re.compile(
    r"\b(times?|timers?|timings?|(run|wall|cpu|w)time|elapsed|wall.?clock|cpu|took"
    r"|duration|latency|(milli|micro|nano)?sec(ond)?s?|ticks|throughput|speedup"
    r"|fom|[kmgtp]?flops?|[mg]?lups|[mg]?ups|mops?|date|grind|overhead)\b"
    r"|/ ?([mµun]?s|sec|second)\b|[(\[](s|ms|us|µs|ns)[)\]]"
)
_TIMER_IF_ALONE = re.compile(r"\W*(wall|clock|rate|bandwidth|performance|profile)\W*")
"""Beside other words these are physics: wall pressure, heating rate, velocity profile."""
_PHYSICS = re.compile(
    r"\b(sim|simulat\w+|physical|model|final|dt|time ?steps?|convergence|strain|growth|decay"
    r"|reaction|flow|error|m ?/ ?s)\b"
)
_WALL = re.compile(
    r"\b(wall.?(clock|time)|cpu\w*|elapsed|took|runtime|run time|per|\w{3,} ?/ ?sec\w*)\b"
)
_UNIT = re.compile(
    r"\s*[(\[]?\s*(([mµun]?s|[mµun]?secs?|(milli|micro|nano)?seconds?|minutes?|[kmgtp]?flops?)\b"
    r"|(?!k?m/)\w+ ?(/|per) ?(s|sec|second)\b)(?!\s*[=:])"
)
_ADDS_NOTHING = re.compile(
    r"\([^()]*\)|^\s*[mµun]?s(ec(ond)?s?)?\b|\b(min|max|avg|mean|average|median|std|stddev|total"
    r"|best|worst|user|sys|system|real|overall|of|or|and|to)\b"
)
_PROFILE = re.compile(r"\b(profiler|profiling|timers|timings)\b")
"""Under such a heading, `timestep` or `reaction` names a routine."""
_SHARE = re.compile(r"^\W*(%|percent(age)?|share)\W*$")
_SECTION_OF_TIMERS = re.compile(
    r"\b(timers?|timings?|elapsed|wall.?(clock|times?)|seconds|[kmgtp]flops?|throughput)\b"
)


def is_timer(role: Role) -> bool:
    heading, shape, slot = role
    if MARK.findall(shape)[slot] == STAMP:
        return True
    labels = [_words(label) for label in MARK.split(shape)]
    label = _label(labels, slot)
    if _PHYSICS.search(label) and not (_WALL.search(label) or _PROFILE.search(_words(heading))):
        return False
    if _names_a_timer(label, _TIMER) or _UNIT.match(labels[slot + 1]):
        return True
    column = column_name(heading, labels, slot)
    if column is not None:
        if _SHARE.search(column):  # of what the other columns hold
            column = _words(heading)
        return bool(_TIMER.search(column)) and not _PHYSICS.search(column)
    return _names_a_timer(_words(heading), _SECTION_OF_TIMERS)


def _names_a_timer(text: str, telling: re.Pattern[str]) -> bool:
    return bool(telling.search(text) or _TIMER_IF_ALONE.fullmatch(_ADDS_NOTHING.sub("", text)))


def _words(text: str) -> str:
    """Split a name into words, as `wallTime` and `wall_time` are two."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|_", " ", text).lower()


def _label(labels: list[str], slot: int) -> str:
    """Return the words before a value.

    In `time: min 1 max 2`, the second has the first's as well.
    """
    label = labels[slot]
    if slot == 0:
        return label
    if unit := _UNIT.match(label):  # it belongs to the value before
        label = label[unit.end() :]
    has_own_words = re.search(r"[^\W\d]", _ADDS_NOTHING.sub("", label))
    names_a_result = re.fullmatch(r"\W*[=:]\W*", label)  # as in `energy at time 0.5 = 1.2`
    if has_own_words or names_a_result:
        return label
    return f"{_label(labels, slot - 1) if slot < 16 else ''} {label}"


def column_name(heading: str, labels: list[str], slot: int) -> str | None:
    """Return the name of the value's column, if the heading has a name for each."""
    count = len(labels) - 1
    if heading.endswith(":") or any(re.search(r"[^\W\d]", label) for label in labels[1:]):
        return None
    named_row = bool(re.search(r"[^\W\d]", labels[0]))
    for separator in (r"\s*[|,;\t]\s*|\s{2,}", r"\s+(?![(\[])"):
        names = [name for name in re.split(separator, heading.strip("#| ")) if name]
        if len(names) > 1 and len(names) in (count, count + named_row):
            return _words(names[slot - count])
    return None
