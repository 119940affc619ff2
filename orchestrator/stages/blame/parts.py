"""The levels inside a file: functions and lines.

There are several ways to take a file apart, and any may change what it computes. So each is run at
both ends first, and the search uses the first whose ends are the whole files' results.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.stages.blame.answer import Culprit, Level, LevelAnswer
from orchestrator.stages.blame.files import Suspects
from orchestrator.stages.blame.probing import MixingError, Probing
from workers.process.attempt import Attempt
from workers.variability.mixing import trials
from workers.variability.mixing.candidates import LIGHTEST, Candidate, Place, merged
from workers.variability.mixing.switches import Unit
from workers.variability.mixing.trials import Parts, StrictLines, UnitRequest
from workers.variability.probe import Probed
from workers.variability.search.inquiry import Inquiry
from workers.variability.search.oracle import NOTHING, Oracle

_NOT_INLINED = "with inlining off"
_UNFUSED = "with only contraction and vector math undone"
_STRICT = "with only clang's floating-point flags undone"


@dataclass(frozen=True)
class Mixture:
    way: str
    candidates: list[Candidate]
    probed: Callable[[Sequence[Sequence[Candidate]]], list[Probed]]
    """Runs the program with each of these sets taken from the variant."""

    @functools.cached_property
    def ends(self) -> list[Probed]:
        return self.probed([[], self.candidates])

    def by_function(self) -> "Mixture":
        """Group a mixture's lines by their functions."""
        lines = by_function(self.candidates)

        def probed(sets: Sequence[Sequence[Candidate]]) -> list[Probed]:
            return self.probed([[line for each in taken for line in lines[each]] for taken in sets])

        return Mixture(self.way, list(lines), probed)


def by_function(lines: Iterable[Candidate]) -> dict[Candidate, list[Candidate]]:
    """Make a candidate of each function, with the lines that it stands for."""
    within: dict[Place, list[Candidate]] = {}
    for line in lines:
        within.setdefault(line.within or line.place, []).append(line)
    return {
        Candidate(place, sum(c.weight for c in own), tuple(s for c in own for s in c.switches)): own
        for place, own in within.items()
    }


class PartFinder:
    def __init__(self, probing: Probing, suspects: Suspects, inquiry: Inquiry) -> None:
        self._probing = probing
        self._suspects = suspects
        self._inquiry = inquiry
        self._likely: set[Place] = set()
        """The functions that have been blamed."""

    def functions(self) -> LevelAnswer:
        not_inlined = functools.partial(self._switched, _NOT_INLINED, trials.switch_functions)
        ways: list[Callable[[], Mixture]] = [
            not_inlined,
            lambda: self._fused.by_function(),
            lambda: self._strict.by_function(),
        ]
        answer = self._blame(Level.FUNCTION, ways)
        if answer.faithful:
            self._likely = set(map(_function_of, answer.culprits))
        return answer

    def lines(self) -> LevelAnswer:
        answer = self._blame(Level.LINE, [lambda: self._fused, lambda: self._strict])
        if answer.faithful or not self._likely:
            return answer
        # What a faithful search has cleared, an unfaithful one does not accuse.
        culprits = tuple(each for each in answer.culprits if _function_of(each) in self._likely)
        return dataclasses.replace(answer, culprits=culprits)

    def _blame(self, level: Level, ways: Iterable[Callable[[], Mixture]]) -> LevelAnswer:
        wanted = [each.exact for each in (self._suspects.origin, self._suspects.target)]
        unfaithful, reasons, faithful = [], [], True
        for way in ways:
            try:
                mixture = way()
                none, every = results = [each.exact for each in mixture.ends]
                if results == wanted:
                    return self._search(level, mixture, faithful=True)
                faithful = False
                if none != every:
                    unfaithful.append(mixture)
                reasons.append(f"{mixture.way}, the two builds give the same result")
            except MixingError as error:
                reasons.append(str(error))
        if unfaithful:
            return self._search(level, unfaithful[0], faithful=False)
        return LevelAnswer(level, faithful=faithful, remark="; ".join(dict.fromkeys(reasons)))

    def _search(self, level: Level, mixture: Mixture, faithful: bool) -> LevelAnswer:
        self._probing.measure_from(mixture.ends[0])
        none, every = mixture.probed([[], mixture.candidates])
        reached = {*none.reached, *every.reached}
        candidates = [c for c in mixture.candidates if not c.switches or reached & set(c.switches)]
        weights = {index: self._weight(each) for index, each in enumerate(candidates)}
        oracle = Oracle(
            lambda probes: [
                each.response
                for each in mixture.probed([[candidates[i] for i in sorted(p)] for p in probes])
            ],
            known={NOTHING: none.response, frozenset(weights): every.response},
        )
        blame = oracle.conduct(self._inquiry.search(weights))
        remark = "" if faithful else f"{mixture.way}, the builds give other results than when whole"
        return LevelAnswer.of(level, candidates, blame, faithful, remark)

    def _weight(self, candidate: Candidate) -> float:
        is_likely = dataclasses.replace(candidate.place, line=0) in self._likely
        return candidate.weight * (1 if is_likely or not self._likely else LIGHTEST)

    @functools.cached_property
    def _fused(self) -> Mixture:
        return self._switched(_UNFUSED, trials.switch_contraction)

    def _switched(self, way: str, trial: Callable[[UnitRequest, Attempt], Parts]) -> Mixture:
        sides, files = self._suspects.sides, self._suspects.files
        requests = [UnitRequest(sides.of(f), Unit(n, len(files))) for n, f in enumerate(files)]
        parts = self._parts(trial, requests)
        candidates = merged(candidate for each in parts for candidate in each.candidates)
        if not candidates:
            lacking = (
                "nothing is fused, and no vector math function is called"
                if way == _UNFUSED
                else f"{way}, every function is the same"
            )
            raise MixingError(lacking)
        objects = {file: each.object for file, each in zip(files, parts, strict=True)}
        (linked,) = self._probing.link([sides.mixed((), objects)])

        def probed(sets: Sequence[Sequence[Candidate]]) -> list[Probed]:
            chosen = [tuple(sorted(s for each in taken for s in each.switches)) for taken in sets]
            return self._probing.run([(linked, each) for each in chosen], len(files))

        return Mixture(way, candidates, probed)

    @functools.cached_property
    def _strict(self) -> Mixture:
        sides, files = self._suspects.sides, self._suspects.files
        listed = self._parts(trials.list_liberties, map(sides.of, files))
        lines = [{(c.place.file, c.place.line) for c in each.candidates} for each in listed]
        by_line = {(c.place.file, c.place.line): c for each in listed for c in each.candidates}
        if not by_line:
            raise MixingError("no line has floating-point flags")

        def probed(sets: Sequence[Sequence[Candidate]]) -> list[Probed]:
            requests = [
                StrictLines(
                    sides.of(file),
                    tuple(sorted(own - {(c.place.file, c.place.line) for c in taken})),
                )
                for taken in sets
                for file, own in zip(files, lines, strict=True)
            ]
            objects = iter(self._parts(trials.compile_strictly, requests))
            builds = [sides.mixed((), {file: next(objects).object for file in files}) for _ in sets]
            return self._probing.of_builds(builds)

        return Mixture(_STRICT, merged(by_line.values()), probed)

    def _parts(
        self, trial: Callable[[Any, Attempt], Parts], requests: Iterable[Any]
    ) -> list[Parts]:
        parts = self._probing.work(trial, requests)
        for each in parts:
            if each.failure:
                raise MixingError(each.failure)
        return parts


def _function_of(culprit: Culprit) -> Place:
    return Place(culprit.file or "", 0, culprit.function or "")
