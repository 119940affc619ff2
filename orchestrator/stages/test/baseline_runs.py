"""Runs the baseline against itself on one test, to learn what other builds can be held to."""

import dataclasses
import os
from collections.abc import Sequence

from orchestrator.model.trial import Answer, Finished, Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.building import VariantBuild
from orchestrator.stages.test.definition import TestPlan
from orchestrator.stages.test.reference import BASELINE_RUNS, Reference, SetAside, runs_needed
from workers.build.recipe import Recipe
from workers.build.suites.test import OwnCheck
from workers.build.trials import Built
from workers.errors import InputError
from workers.process.folder import is_named
from workers.variability.calibrate import Calibration, CalibrationRequest, calibrate
from workers.variability.discovery import Discovery, DiscoveryRequest, discover
from workers.variability.launch import Test
from workers.variability.observe import Observation, ObservationRequest, observe, seeds_from
from workers.variability.outputs import STREAMS, Outputs
from workers.variability.own_discovery import discover_own

MAX_BASELINE_SECONDS = 3600.0


class _SettingAsideError(Exception):
    def __init__(self, set_aside: SetAside) -> None:
        self.set_aside = set_aside


class BaselineRuns:
    """The first run finds what the test uses. `earlier` is as in a `Reference`."""

    def __init__(
        self,
        run: Run,
        build: VariantBuild,
        built: Built,
        recipe: Recipe,
        plan: TestPlan,
        node_type: str,
        earlier: list[Reference] | None,
    ) -> None:
        self._run = run
        self._build = build
        self._recipe = recipe
        self._plan = plan
        self._earlier = earlier
        self._needs = dataclasses.replace(plan.needs, node_type=node_type)
        programs = {name: name for each in earlier or () for name in each.programs}
        test = dataclasses.replace(plan.test, executables=programs | plan.test.executables)
        seeds = seeds_from([each.observation for each in earlier]) if earlier else None
        self._request = ObservationRequest(
            built, test, plan.timeout or MAX_BASELINE_SECONDS, seeds=seeds
        )
        self._discovered: Finished[Discovery] | None = None
        self._obstacle = build.failure_for(test)
        self._is_disabled = False
        if listed := recipe.test_named.get(plan.name):
            self._obstacle = self._obstacle or listed.obstacle
            self._is_disabled = listed.is_disabled

    def discover(self) -> None:
        if self._obstacle or self._is_disabled:
            return
        request = DiscoveryRequest(self._request, self._plan.folder, self._plan.top)
        trial = Trial(discover, request, self._needs)
        if self._plan.test.own:
            trial = Trial(discover_own, self._request, self._needs)
        self._discovered = self._run.one(trial)

    def conclude(self) -> Reference | SetAside:
        try:
            if self._is_disabled:
                raise self._aside("the project has disabled it", OwnCheck.SKIPPED, is_skipped=True)
            if not self._discovered:
                raise self._aside(self._obstacle, OwnCheck.FAILED)
            return self._reference(self._answer(self._discovered))
        except _SettingAsideError as error:
            discovery = self._discovered and self._discovered.answer
            return dataclasses.replace(
                error.set_aside, missed=discovery.missed if discovery else ()
            )

    def _reference(self, discovery: Discovery) -> Reference:
        first = self._passed(discovery.observation, self._discovered)
        if discovery.compiles and not discovery.programs:
            reason = "it compiles what it runs, and no variant's flags reach that"
            raise self._aside(reason, first.own_check, is_skipped=True)
        test, built = self._as_discovered(discovery), self._request.built
        if test.own:
            built = built.narrowed(discovery.programs, self._recipe)
        # A second later, so that a program which seeds itself from the time of day shows it.
        self._request = dataclasses.replace(
            self._request, built=built, test=test, not_before=first.finished + 1
        )
        repeats = range(1, runs_needed(self._plan, first, BASELINE_RUNS))
        trials = [Trial(observe, self._request, self._needs, n) for n in repeats]
        reruns = list(self._run.map(trials))
        observations = [self._passed(self._answer(each), each) for each in reruns]
        self._check_files(observations[0])
        if test.own:
            test, (first, *observations) = _with_steady_files(test, [first, *observations])
            self._request = dataclasses.replace(self._request, test=test)

        calibration, further_runs = self._calibrated(first, observations)
        if calibration.nans and not calibration.reals and not test.own:
            remedy = "that compares nothing, so give it an input that it can solve"
            problem = f"the baseline's numbers in test `{self._plan.name}` are all NaN"
            error = InputError(problem, remedy, self._plan.place)
            raise _SettingAsideError(SetAside(self._plan, "its numbers are all NaN", error))
        return Reference(
            plan=dataclasses.replace(self._plan, test=test),
            needs=self._needs,
            baseline=self._build,
            built=built,
            observed=dataclasses.replace(reruns[0], answer=observations[0]),
            observation=observations[0],
            calibration=calibration,
            executions=discovery.executions + len(reruns) + further_runs,
            doubt=discovery.doubt,
            earlier=self._earlier,
            reruns=tuple(each.outputs for each in (first, *observations[1:]))
            if calibration.instability or calibration.noise
            else (),
        )

    def _as_discovered(self, discovery: Discovery) -> Test:
        test = dataclasses.replace(self._plan.test, files=discovery.files)
        if not test.own:
            return test
        own = dataclasses.replace(test.own, written=_written([discovery.observation]))
        return dataclasses.replace(test, own=own, executables={n: n for n in discovery.programs})

    def _calibrated(
        self, first: Observation, reruns: Sequence[Observation]
    ) -> tuple[Calibration, int]:
        """Calibrate, with runs under other clocks where they may tell. Count those runs."""
        own, outputs = self._request.test.own, tuple(each.outputs for each in reruns)
        unasked = (own and own.written) or ()
        ignored = (each.calibration.ignored.values() for each in self._earlier or ())
        known = tuple(sorted({role for parts in ignored for roles in parts for role in roles}))
        evidence = CalibrationRequest(
            (*outputs, first.outputs), self._plan.rules, unasked=unasked, known_timers=known
        )
        calibration, runs = self._calibration(evidence), 0
        if calibration.has_steady_timers:
            jumped, runs = self._under_other_clocks(first), 1
            calibration = self._calibration(
                evidence := dataclasses.replace(evidence, under_jumping_clocks=jumped)
            )
        if calibration.instability and calibration.ignore_patterns:
            paced, runs = [self._under_other_clocks(first, pace) for pace in (1, 2)], runs + 2
            evidence = dataclasses.replace(evidence, paced=tuple(filter(None, paced)) * all(paced))
            calibration = self._calibration(evidence)
        if (
            calibration.instability
            and not own
            and not (self._calibration(dataclasses.replace(evidence, runs=outputs)).instability)
        ):
            hint = "(in a copy of its whole folder; list the files that it looks for as `inputs`)"
            calibration = dataclasses.replace(
                calibration,
                instability=f"{calibration.instability} {hint}",
                unsteady=(),
                ignore_patterns=(),
            )
        return calibration, runs

    def _calibration(self, evidence: CalibrationRequest) -> Calibration:
        return self._answer(self._run.one(Trial(calibrate, evidence)))

    def _under_other_clocks(self, usual: Observation, pace: int = 0) -> Outputs | None:
        limit = round(5 + 3 * usual.exit.seconds)
        request = dataclasses.replace(self._request, timeout=limit, jumping_clocks=True, pace=pace)
        seen = self._run.one(Trial(observe, request, self._needs)).answer
        return seen.outputs if seen and seen.is_sound else None

    def _answer(self, finished: Finished[Answer]) -> Answer:
        if finished.answer is None:
            problem = f"test `{self._plan.name}` could not be carried out on the baseline"
            error = InputError(problem, "check its memory use", self._plan.place, finished.fault)
            reason = finished.fault.strip().rpartition("\n")[2]
            raise _SettingAsideError(SetAside(self._plan, reason, error, trials=(finished.key,)))
        return finished.answer

    def _passed(self, observation: Observation, trial: Finished[Answer] | None) -> Observation:
        if observation.has_passed:
            return observation
        has_its_reason = observation.exit.ok or observation.own_check
        why = str(
            observation.report or (observation.complaint if has_its_reason else observation.exit)
        )
        remedy = "" if has_its_reason else "mend the test, which runs in a copy of its `directory`"
        problem = f"the baseline fails test `{self._plan.name}`: {why}"
        raise _SettingAsideError(
            SetAside(
                plan=self._plan,
                reason=why if has_its_reason else observation.complaint or why,
                error=InputError(problem, remedy, self._plan.place, observation.log),
                own_check=observation.own_check,
                is_skipped=observation.own_check == OwnCheck.SKIPPED,
                trials=(trial.key,) if trial else (),
            )
        )

    def _aside(
        self, reason: str, own_check: OwnCheck | None, is_skipped: bool = False
    ) -> _SettingAsideError:
        problem = f"test `{self._plan.name}` cannot be used: {reason}"
        error = InputError(problem, "", self._plan.place, self._build.log)
        return _SettingAsideError(SetAside(self._plan, reason, error, own_check, is_skipped))

    def _check_files(self, observation: Observation) -> None:
        files = self._plan.test.files
        inputs = [os.path.relpath(name, files.directory) for name in files.inputs]
        for pattern in files.outputs:
            names = (*observation.outputs.files, *inputs)
            if not any(is_named(name, os.path.normpath(pattern)) for name in names):
                problem = f"`{pattern}` is neither beside the campaign nor written by the baseline"
                raise InputError(problem, "check its name under `files`", self._plan.place)


def _written(runs: Sequence[Observation]) -> tuple[str, ...]:
    """Return the files that all these runs wrote."""
    names = set.intersection(*(set(each.outputs.files) for each in runs))
    return tuple(sorted(names - set(STREAMS)))


def _with_steady_files(test: Test, runs: Sequence[Observation]) -> tuple[Test, list[Observation]]:
    """Drop the files that get another name in each run."""
    written = _written(runs)

    def narrowed(run: Observation) -> Observation:
        files = {
            name: each for name, each in run.outputs.files.items() if name in (*STREAMS, *written)
        }
        return dataclasses.replace(run, outputs=dataclasses.replace(run.outputs, files=files))

    own = test.own and dataclasses.replace(test.own, written=written)
    return dataclasses.replace(test, own=own), list(map(narrowed, runs))
