"""Finds the functions in which a slower build spends its extra time, and what changed in them.

Both builds are sampled in turn until one function stands out, or the time is up. A sample counts
for the innermost function of the project's source, whether or not that was inlined.
"""

import contextlib
import difflib
import math
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from workers.build import remarks
from workers.build.builder import Builder, BuildError
from workers.build.recipe import Role
from workers.build.tree import ready_tree
from workers.demangle import demangled
from workers.history.functions import SlowFunction
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.faults import located, symbolised
from workers.variability.observe import SAMPLER, ObservationRequest, Observer

CLEAR, PLAUSIBLE = 4.5, 2.5
"""Standard errors: to stop sampling, and to be named."""
MIN_SHARE = 0.1
MAX_FUNCTIONS, MAX_DIFF_LINES = 5, 60
SECONDS_BETWEEN_LOOKS = 1.0

Function = tuple[str, str]
"""A name and a file."""


@dataclass(frozen=True)
class Slowdown:
    before: ObservationRequest
    after: ObservationRequest
    """Both with debug information."""
    ratio: float
    """Of the time after to the time before."""
    seconds: float
    """That sampling may take."""


@trial_function("change.explain_slowdown")
def explain_slowdown(request: Slowdown, attempt: Attempt) -> list[SlowFunction]:
    before, after = _Side(request.before, "0", attempt), _Side(request.after, "1", attempt)
    deadline, extra = time.monotonic() + request.seconds, list[tuple[Function, float, float]]()
    while time.monotonic() < deadline and not any(z > CLEAR for _, _, z in extra[:1]):
        look = min(time.monotonic() + SECONDS_BETWEEN_LOOKS, deadline)
        while time.monotonic() < look:
            if not (before.sample() and after.sample()):
                return []
        extra = _extra_time(before.counts(), after.counts(), request.ratio)
    named = [(each, share) for each, share, z in extra if z > PLAUSIBLE and share > MIN_SHARE]
    return [_explained(each, share, before, after) for each, share in named[:MAX_FUNCTIONS]]


def _extra_time(
    before: Counter[Function], after: Counter[Function], ratio: float
) -> list[tuple[Function, float, float]]:
    """Return each function's share of it, with that in standard errors, the largest first."""
    extra, names = [], {name for name, _ in after}
    vanished = sum(count for (name, _), count in before.items() if name not in names)
    for function in after if before else ():
        # It may have moved to another file, or be a vanished one under a new name.
        moved = sum(n for old, n in before.items() if old[0] == function[0] and old not in after)
        count = before[function] or moved or min(vanished, after[function])
        was, now = count / before.total(), after[function] / after.total()
        variance = sum(
            (share * (1 - share) + 1 / side.total()) / side.total() * scale**2
            for share, side, scale in ((was, before, 1), (now, after, ratio))
        )
        grown = now * ratio - was
        extra.append((function, min(grown / (ratio - 1), 1), grown / math.sqrt(variance)))
    return sorted(extra, key=lambda each: (each[2] <= PLAUSIBLE, -each[1], -each[2]))


class _Side:
    def __init__(self, request: ObservationRequest, name: str, attempt: Attempt) -> None:
        self.lines: dict[Function, Counter[int]] = defaultdict(Counter)
        self._request = request
        self._attempt = attempt
        kept = Artifacts(attempt.folder / "outputs")
        self._observer = Observer(request.built, attempt, kept, [SAMPLER], f"build-{name}")
        self._builder = Builder(request.built.build, attempt)
        self._unplaced: dict[str, Counter[str]] = defaultdict(Counter)

    def sample(self) -> bool:
        seen = self._observer.observe(self._request.test, self._request.timeout, record=False)
        for offset, _, module in (
            e.partition(" ") for e in self._observer.events.details["sample"]
        ):
            self._unplaced[module][offset] += 1
        return seen.is_sound

    def counts(self) -> Counter[Function]:
        sources = self._observer.sources
        for module, offsets in self._unplaced.items():
            stacks = symbolised(module, list(offsets), self._attempt)
            for count, frames in zip(offsets.values(), stacks, strict=False):
                if (place := located("", frames, sources)).line:
                    self.lines[place.function, place.file][place.line] += count
        self._unplaced.clear()
        return Counter({function: lines.total() for function, lines in self.lines.items()})

    def source(self, file: str) -> list[str]:
        recipe = self._builder.recipe
        path = ready_tree(Path(recipe.root), recipe.tree, self._attempt) / file
        return path.read_text(errors="replace").splitlines() if path.is_file() else []

    def remarks_on(self, file: str) -> str | None:
        """Compile it again to hear them. None for a header, or a compiler that cannot be asked."""
        builder = self._builder
        for index in builder.needed(Role.OBJECT):
            step = builder.recipe.steps[index]
            if step.name != file:
                continue
            if flags := remarks.WITH_INLINING.get(builder.toolchain.compiler(step.language).family):
                with contextlib.suppress(BuildError):
                    return builder.remarks(index, flags)
        return None


def _explained(function: Function, share: float, before: _Side, after: _Side) -> SlowFunction:
    name, file = function
    old, new = before.source(file), after.source(file)
    matcher = difflib.SequenceMatcher(None, old, new)
    sampled = after.lines[function]
    named = re.compile(rf"\b{re.escape(name.partition('(')[0].split('::')[-1])}\b", re.IGNORECASE)
    heads = (n for n, line in enumerate(new[: min(sampled)]) if named.search(line))
    lines = range(max(heads, default=min(sampled)) - 1, max(sampled) + 3)
    lost = []
    if (was := before.remarks_on(file)) is not None and (now := after.remarks_on(file)) is not None:
        lost = [*_lost_loops(was, now, matcher, file, lines), *_lost_inlining(was, now)]
    diff = "\n".join(_hunks(old, new, matcher, lines)[:MAX_DIFF_LINES])
    return SlowFunction(name, file, sampled.most_common()[0][0], share, diff, lost)


def _hunks(
    old: list[str], new: list[str], matcher: "difflib.SequenceMatcher[str]", lines: range
) -> list[str]:
    diff = []
    for group in matcher.get_grouped_opcodes(1):
        if any(t != "equal" and a < lines.stop and b > lines.start for t, _, _, a, b in group):
            diff.append(f"@@ -{group[0][1] + 1} +{group[0][3] + 1} @@")
            for tag, first, end, new_first, new_end in group:
                diff += (f"{' ' if tag == 'equal' else '-'}{each}" for each in old[first:end])
                diff += (f"+{each}" for each in new[new_first:new_end] if tag != "equal")
    return diff


def _lost_loops(
    was: str, now: str, matcher: "difflib.SequenceMatcher[str]", file: str, lines: range
) -> list[str]:
    def loops(log: str) -> list[remarks.Loop]:
        return [each for each in remarks.loops_in(log) if Path(each.file).name == Path(file).name]

    vectorised = {
        line
        for loop in loops(was)
        for tag, first, end, new_first, new_end in matcher.get_opcodes()
        if loop.vectorised and first < loop.line <= end
        for line in (
            [loop.line - first + new_first] if tag == "equal" else range(new_first + 1, new_end + 1)
        )
    }
    return [
        f"the loop at line {each.line} is no longer vectorised: {each.remark or 'no reason given'}"
        for each in loops(now)
        if not each.vectorised and each.line in vectorised and each.line in lines
    ]


def _lost_inlining(was: str, now: str) -> list[str]:
    lost = map(demangled, remarks.inlined_in(was) - remarks.inlined_in(now))
    return [f"{each} is no longer inlined" for each in sorted(lost)]
