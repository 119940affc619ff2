"""A project's own tests, which are known only once the baseline has been built."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from orchestrator.campaign.fields import suggest
from orchestrator.model.trial import Needs
from orchestrator.stages.test.definition import TestPlan
from workers.build.recipe import Recipe
from workers.build.suites.listing import is_listed
from workers.build.suites.test import ProjectTest
from workers.errors import InputError
from workers.graphs import postorder
from workers.process.folder import Files
from workers.process.template import Template
from workers.variability.compare import Rules
from workers.variability.launch import Test
from workers.variability.project import OwnTest


@dataclass(frozen=True)
class Selection:
    """Regular expressions, as for `ctest -R`, `-L`, `-E` and `-LE`."""

    names: Sequence[str] = ()
    labels: Sequence[str] = ()
    without_names: Sequence[str] = ()
    without_labels: Sequence[str] = ()

    def takes(self, test: ProjectTest) -> bool:
        def matches(patterns: Sequence[str], texts: Iterable[str]) -> bool:
            return any(re.search(pattern, text) for text in texts for pattern in patterns)

        return (
            (not self.names or matches(self.names, [test.name]))
            and (not self.labels or matches(self.labels, test.labels))
            and not matches(self.without_names, [test.name])
            and not matches(self.without_labels, test.labels)
        )


@dataclass(frozen=True)
class Suite:
    runner: str
    selection: Selection
    rules: Rules
    timeout: float | None
    node_type: str
    timed: int
    """How many of its tests are timed."""
    place: str
    only: str = ""
    """The name of the one test that is wanted, whatever the selection."""

    def plans(self, recipe: Recipe) -> list[TestPlan]:
        if not recipe.tests:
            raise InputError(*self._why_none(), self.place)
        if self.only and self.only not in recipe.test_named:
            remedy = suggest(self.only, recipe.test_named)[:1000]
            raise InputError(f"there is no test `{self.only}`", remedy, self.place)
        wanted = [
            test
            for test in recipe.tests
            if (test.name == self.only if self.only else self.selection.takes(test))
        ]
        if not wanted:
            labels = sorted({label for test in recipe.tests for label in test.labels})
            remedy = f"they have names like `{recipe.tests[0].name}`, and labels {labels or 'none'}"
            raise InputError(
                f"`select` leaves none of {len(recipe.tests)} tests", remedy, self.place
            )
        return [self._plan(test, recipe) for test in wanted]

    def _why_none(self) -> tuple[str, str]:
        instead = "or write tests like `small: ${exe} 64`, with an `executable`"
        if is_listed(self.runner):
            return (
                f"`{self.runner}` lists no test",
                f"have `build` turn the project's tests on, {instead}",
            )
        problem = f"`{self.runner}` ran no program that the build had linked dynamically"
        return problem, f"name the command that runs the project's tests, {instead}"

    def _plan(self, test: ProjectTest, recipe: Recipe) -> TestPlan:
        plan = TestPlan(
            name=test.name,
            test=Test(
                command=Template((self.runner.split()[0], test.name), ()),
                files=Files(),
                executables={name: name for name in test.programs.values()},
                threads=test.processors if test.processors > 1 and not test.is_launched else None,
                own=OwnTest(test.name),
            ),
            rules=self.rules,
            needs=Needs(test.processors, node_type=self.node_type, whole_node=test.runs_alone),
            timeout=self.timeout or test.timeout,
            place=self.place,
        )
        return running_after(plan, test.after, recipe)


def running_after(plan: TestPlan, others: Sequence[str], recipe: Recipe) -> TestPlan:
    """Have these tests run before it, each after those that it needs in turn."""
    tests = recipe.test_named
    known = plan.test.own.after if plan.test.own else ()
    order = postorder([*known, *others], lambda name: tests[name].after if name in tests else ())
    after = tuple(name for name in order if name in tests and name != plan.name)
    theirs = {program: program for name in after for program in tests[name].programs.values()}
    test = dataclasses.replace(
        plan.test, own=OwnTest(plan.name, after), executables=plan.test.executables | theirs
    )
    return dataclasses.replace(plan, test=test)
