"""Builds the baseline and runs its tests, each after those whose files it needs."""

import dataclasses
from collections.abc import Iterator, Sequence

from orchestrator.model.phrases import counted, some
from orchestrator.model.terminal import say
from orchestrator.model.trial import Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.building import Building, VariantBuild
from orchestrator.stages.test.baseline_runs import BaselineRuns
from orchestrator.stages.test.definition import TestPlan
from orchestrator.stages.test.noise import measure_noise
from orchestrator.stages.test.plan import Subject
from orchestrator.stages.test.reference import Reference, SetAside
from orchestrator.stages.test.suite import running_after
from workers.build.recipe import Recipe
from workers.build.trials import Built
from workers.errors import InputError
from workers.variability.compare import Comparison
from workers.variability.decompositions import CountsRequest, ignoring_counts
from workers.variability.outputs import STREAMS, UNCLAIMED, WHOLE_PART

Examined = Reference | SetAside


def establish(run: Run, subject: Subject, building: Building) -> list[Reference]:
    """Build and calibrate the baseline. Raise InputError, with the log, if it passes no test."""
    return [each for each in examine(run, subject, building) if isinstance(each, Reference)]


def examine(run: Run, subject: Subject, building: Building) -> list[Examined]:
    """Do as `establish`, and return the tests that are set aside too, all in their order."""
    baseline, built = _built(subject, building)
    recipe = building.recipes[subject.baseline.toolchain]
    plans = subject.suite.plans(recipe) if subject.suite else list(subject.tests)
    # Every test runs on one type of node, since math libraries choose their code by the CPU.
    node_type = built.build.toolchain.node_type or building.node_type
    done: dict[str, Examined] = {}
    pending = plans
    while pending:
        names = {plan.name for plan in pending}
        ready = [plan for plan in pending if names.isdisjoint(_after(plan))] or pending
        tests = [
            BaselineRuns(
                run, baseline, built, recipe, plan, node_type, _earlier(plan, done, recipe)
            )
            for plan in ready
        ]
        run.side_by_side(BaselineRuns.discover, tests)
        done |= {each.plan.name: each for each in run.side_by_side(BaselineRuns.conclude, tests)}
        pending = [plan for plan in pending if plan not in ready]
        pending += _lacking_files([done.get(plan.name) for plan in plans], pending, recipe)
    examined = [done[plan.name] for plan in plans]
    references = [each for each in examined if isinstance(each, Reference)]
    varying = [e for e in references if e.plan.rules.by_rounding and e.calibration.instability]
    run.side_by_side(lambda reference: measure_noise(run, reference), varying)
    examined = [_with_leader(run, each, done) for each in examined]
    _announce(examined)
    if subject.suite:
        used = (each.programs for each in examined if isinstance(each, Reference))
        building.only = tuple(sorted({name for programs in used for name in programs}))
    return examined


def _built(subject: Subject, building: Building) -> tuple[VariantBuild, Built]:
    (baseline,) = building.build([subject.baseline])
    if baseline.built is None:
        problem = f"the baseline `{baseline.variant.name}` does not build: {baseline.failure}"
        remedy = "mend the build (if it needs the project's own flags, add `as-built` to them)"
        raise InputError(problem, remedy, subject.baseline_place, baseline.log)
    return baseline, baseline.built


def _with_leader(run: Run, test: Examined, done: dict[str, Examined]) -> Examined:
    """Hold a test to the one that it has to agree with."""
    if not (test.plan.leader and isinstance(test, Reference)):
        return test
    if isinstance(leader := done[test.plan.leader], SetAside):
        return dataclasses.replace(
            leader, plan=test.plan, reason=f"{leader.plan.name}: {leader.reason}"
        )
    counts = tuple(
        (leader.plan.counts.get(key, 0), count) for key, count in test.plan.counts.items()
    )
    theirs, ours = leader.calibration.ignored, test.calibration.ignored
    ignored = {name: (*theirs.get(name, ()), *ours.get(name, ())) for name in theirs | ours}
    ignored[UNCLAIMED] = (WHOLE_PART,)
    if test.plan.title != leader.plan.title or not test.plan.title:
        # Another command prints other things, so if it writes files, those are what must agree.
        ignored |= dict.fromkeys(STREAMS if test.plan.test.files.outputs else (), (WHOLE_PART,))
    comparison = Comparison(
        leader.observation.outputs, test.observation.outputs, test.plan.rules, ignored
    )
    found = run.one(Trial(ignoring_counts, CountsRequest(comparison, counts))).answer
    test.leader, test.between_tests = leader, found or ignored
    return test


def _after(plan: TestPlan) -> tuple[str, ...]:
    return plan.test.own.after if plan.test.own else ()


def _earlier(plan: TestPlan, done: dict[str, Examined], recipe: Recipe) -> list[Reference] | None:
    """Return the tests before it, if the files that they left can stand in for running them."""
    if not (names := _after(plan)) or any(
        recipe.test_named[n].fixtures for n in (plan.name, *names)
    ):
        return None
    references = [each for name in names if isinstance(each := done.get(name), Reference)]
    have_left = all(each.observation.left is not None for each in references)
    return references if len(references) == len(names) and have_left else None


def _lacking_files(
    examined: Sequence[Examined | None], pending: Sequence[TestPlan], recipe: Recipe
) -> Iterator[TestPlan]:
    """Find the tests that failed for want of a file which an earlier one writes.

    Projects rely on the order of their tests without saying so.
    """
    waiting = {plan.name for plan in pending}
    writers: dict[str, Reference] = {}
    for each in examined:
        if isinstance(each, Reference) and each.plan.test.own:
            writers |= dict.fromkeys(each.plan.test.own.written or (), each)
        elif isinstance(each, SetAside) and each.plan.name not in waiting:
            needed = (writers[path].plan for path in each.missed if path in writers)
            names = [name for plan in needed for name in (*_after(plan), plan.name)]
            if set(names) - set(_after(each.plan)):
                yield running_after(each.plan, names, recipe)


def _announce(examined: Sequence[Examined]) -> None:
    """Say what the user may want to mend before the variants are built."""
    aside = [each for each in examined if isinstance(each, SetAside)]
    failing = [each for each in aside if not each.is_skipped]
    if len(aside) == len(examined):
        error = (failing or aside)[0].error
        if len(examined) > 1:
            say(f"The baseline passes none of the {len(examined)} tests.")
        raise error
    if failing:
        names = some([each.plan.name for each in failing], 10)
        say(f"Set aside, since the baseline fails {counted(len(failing), 'test')}: {names}")
    unstable = [e for e in examined if isinstance(e, Reference) and e.calibration.instability]
    for reference in unstable:
        say(f"Test {reference.plan.name} varies from run to run:")
        for line in reference.calibration.unsteady or [reference.calibration.instability]:
            say(f"  {line}")
    if pasted := ignore_lines([p for each in unstable for p in each.calibration.ignore_patterns]):
        say(f"If those are no results, add to the campaign:\n{pasted}")


def ignore_lines(patterns: Sequence[str]) -> str:
    """Write them as a campaign's `ignore`."""
    quoted = (pattern.replace("'", "''") for pattern in dict.fromkeys(patterns))
    return "\n".join(["ignore:", *(f"  - '{each}'" for each in quoted)]) if patterns else ""
