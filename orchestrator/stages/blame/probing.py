"""Has probes built and run across the cluster, none of them twice, and counts the executions."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from orchestrator.model.trial import Finished, Needs, Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.test.noise import measure_noise
from orchestrator.stages.test.reference import Reference
from workers.build.builder import Build
from workers.build.recipe import Recipe, load_recipe
from workers.build.trials import Built, Compilation, Made, compile_object, link_program
from workers.process.attempt import Attempt
from workers.variability.outputs import Outputs
from workers.variability.probe import (
    SAME,
    Probed,
    ProbeRequest,
    Reassessment,
    probe,
    reassess,
    rejudge,
)
from workers.variability.search.oracle import Response

Answer = TypeVar("Answer")
_Key = tuple[object, tuple[int, ...]]
"""What a program loads, and the switches that are on."""


class MixingError(Exception):
    """A probe could not be made. That ends a level, and blames nothing."""


@dataclass(frozen=True)
class Linked:
    built: Built
    made: Made


class Probing:
    def __init__(self, run: Run, reference: Reference) -> None:
        self.reference = reference
        self.executables = reference.programs
        self.executions = Counter[str]()
        self.trials: dict[bytes, None] = {}
        """The keys of the probes, in order."""
        self.level = ""
        """What the executions are counted under."""
        self.variables: dict[str, str | None] = {}
        """What every probe runs under, whichever toolchain linked it."""
        self._run = run
        self.standard = reference.standard
        self._origins: dict[_Key, Outputs | None] = {}
        own = Probed(Response(SAME), outputs=reference.observation.outputs)
        made = Made(0, executables=dict(reference.baseline.executables))
        self._seen: dict[_Key, Probed] = {(self._identity(Linked(reference.built, made)), ()): own}

    def measure_from(self, origin: Probed | None) -> None:
        outputs = origin.outputs if origin and origin.differs else None
        self.standard = dataclasses.replace(self.standard, origin=outputs)

    def judge_by_rounding(self) -> None:
        """Measure the test's noise, and judge the probes so far again."""
        measure_noise(self._run, self.reference)
        if self.standard.rules == self.reference.standard.rules:
            return
        self.standard = self.reference.standard
        again = {key: each for key, each in self._seen.items() if each.outputs and each.differs}
        requests = [
            Reassessment(self.standard, each.outputs) for each in again.values() if each.outputs
        ]
        for (key, old), new in zip(again.items(), self.work(rejudge, requests), strict=True):
            if not old.fails_own_check:
                self._seen[key] = dataclasses.replace(new, seconds=old.seconds, fault=old.fault)

    def work(
        self,
        function: Callable[[Any, Attempt], Answer],
        requests: Iterable[Any],
        whole_node: bool = False,
    ) -> list[Answer]:
        """Run trials that execute no test. They may compile for the tests' type of node."""
        needs = Needs(node_type=self.reference.needs.node_type, whole_node=whole_node)
        finishes = list(self._run.map([Trial(function, each, needs) for each in requests]))
        return list(map(_answer, finishes))

    def on_test_node(self, function: Callable[[Any, Attempt], Answer], request: Any) -> Answer:
        """Run a trial that executes the test in a way of its own."""
        finished = self._run.one(Trial(function, request, self.reference.needs))
        self.trials[finished.key] = None
        return _answer(finished)

    def recipe_of(self, build: Build) -> Recipe:
        return load_recipe(build.recipe, self._run.artifacts)

    def build(self, builds: Sequence[Build]) -> list[Linked]:
        """Build with a trial per object, for builds that share none with any before them."""
        for build in builds:
            for wave in self.recipe_of(build).waves(self.executables):
                made = self.work(
                    compile_object,
                    [Compilation(dataclasses.replace(build, only=()), step) for step in wave],
                )
                if any(each.failure for each in made):
                    break
        return self.try_linking(builds)

    def try_linking(self, builds: Sequence[Build]) -> list[Linked]:
        builds = [
            dataclasses.replace(build, only=build.only or self.executables) for build in builds
        ]
        made = [
            dataclasses.replace(
                each, failure=each.failure or min(each.unbuilt.values(), default="")
            )
            for each in self.work(link_program, builds)
        ]
        return [Linked(Built(b, each.files), each) for b, each in zip(builds, made, strict=True)]

    def link(self, builds: Sequence[Build]) -> list[Linked]:
        linked = self.try_linking(builds)
        for each in linked:
            if each.made.failure:
                raise MixingError(f"a mixed build does not link: {each.made.failure}")
        return linked

    def of_builds(self, builds: Sequence[Build]) -> list[Probed]:
        return self.run([(linked, ()) for linked in self.link(builds)])

    def run(self, probes: Sequence[tuple[Linked, tuple[int, ...]]], units: int = 0) -> list[Probed]:
        """Run each program with these switches on. Those that load the same code count as one."""
        probes = [(self._under_variables(linked), chosen) for linked, chosen in probes]
        keys = [(self._identity(linked), chosen) for linked, chosen in probes]
        new = {
            key: ProbeRequest(self.standard, linked.built, units, chosen)
            for key, (linked, chosen) in zip(keys, probes, strict=True)
            if key not in self._seen
        }
        self._seen.update(zip(new, self._execute(list(new.values())), strict=True))
        self._origins.update(dict.fromkeys(new, self.standard.origin))
        return [self._from_the_origin(key) for key in keys]

    def _from_the_origin(self, key: _Key) -> Probed:
        probed = self._seen[key]
        if (
            not probed.outputs
            or probed.fails_own_check
            or self._origins.get(key) == self.standard.origin
        ):
            return probed
        (response,) = self.work(reassess, [Reassessment(self.standard, probed.outputs)])
        return dataclasses.replace(probed, response=response)

    def again(self, linked: Linked, times: int) -> list[Probed]:
        return self._execute([ProbeRequest(self.standard, linked.built)], range(1, times + 1))

    def _execute(self, requests: list[ProbeRequest], repeats: Iterable[int] = (0,)) -> list[Probed]:
        needs = self.reference.needs
        trials = [Trial(probe, each, needs, repeat) for repeat in repeats for each in requests]
        finishes = list(self._run.map(trials))
        self.executions.update([self.level] * len(finishes))
        self.trials.update(dict.fromkeys(finished.key for finished in finishes))
        return list(map(_answer, finishes))

    def _under_variables(self, linked: Linked) -> Linked:
        variables = self.variables | linked.built.variables
        return Linked(dataclasses.replace(linked.built, variables=variables), linked.made)

    def _identity(self, linked: Linked) -> object:
        executables = (linked.made.executables[name] for name in self.executables)
        return linked.built.build.toolchain.setup, *linked.built.variables.items(), *executables


def _answer(finished: Finished[Answer]) -> Answer:
    if finished.fault:
        raise MixingError(finished.fault.strip().splitlines()[-1])
    return cast(Answer, finished.answer)
