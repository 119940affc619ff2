"""Has variants built across the cluster: a trial per object, then one to link each variant."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.model.trial import Finished, Needs, Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.changes import not_varied
from orchestrator.stages.build.variants import Variant
from workers.build.builder import Build, is_native
from workers.build.idle_flags import find_idle_flags
from workers.build.program import FoundRecipe, Program, RecipeRequest, find_recipe
from workers.build.recipe import Recipe, load_recipe
from workers.build.toolchain import Toolchain
from workers.build.trials import Built, Compilation, Executable, Made, compile_object, link_program
from workers.variability.launch import Test
from workers.variability.observe import Observation


@dataclass
class VariantBuild:
    """How far one variant got. `trials` ends with the one that stopped it, if any did."""

    variant: Variant
    trials: list[bytes] = field(default_factory=list)
    build: Build | None = None
    built: Built | None = None
    executables: Mapping[str, Executable] = field(default_factory=dict)
    failure: str = ""
    log: str = ""
    abandoned: bool = False
    not_varied: Sequence[str] = ()
    idle_flags: Sequence[str] = ()
    """A remark on each of its flags that does nothing."""
    unbuilt: Mapping[str, str] = field(default_factory=dict)
    """Why each program failed, of a project whose other tests can do without it."""
    recipe: Recipe | None = None
    first_runs: dict[str, Observation | None] = field(default_factory=dict)
    """By test, for the tests that need the files which it left."""

    def failure_for(self, test: Test) -> str:
        """Say why this test has no build, if it has none."""
        if self.failure or not (test.own and self.recipe):
            return self.failure
        if test.own.name not in self.recipe.test_named:
            return f"under `{self.variant.toolchain}`, the project has no such test"
        for name in test.executables.values():
            if name not in self.executables:
                return self.unbuilt.get(
                    name, f"under `{self.variant.toolchain}`, no {name} is built"
                )
        return self.recipe.test_named[test.own.name].obstacle

    def built_for(self, test: Test) -> Built | None:
        if not self.built or self.failure_for(test):
            return None
        programs = sorted(set(test.executables.values()))
        return (
            self.built.narrowed(programs, self.recipe) if test.own and self.recipe else self.built
        )

    def note(self, finished: Finished[Made] | Finished[FoundRecipe]) -> None:
        if self.failure:
            return
        self.trials.append(finished.key)
        self.abandoned = finished.answer is None
        self.failure = finished.answer.failure if finished.answer else finished.fault
        self.log = finished.answer.log if finished.answer else ""


class Building:
    def __init__(
        self, run: Run, program: Program, toolchains: Mapping[str, Toolchain], needs: Needs
    ) -> None:
        """`needs` are those of the node that the programs will run on."""
        self.node_type = needs.node_type
        """Native builds are made for it. If the campaign names none, the first node met is it."""
        self.commands_run = 0
        """Compiler, linker and build commands that the cache could not answer."""
        self.only: tuple[str, ...] = ()
        """The programs to build, if not all."""
        self.recipes: dict[str, Recipe] = {}
        self._run = run
        self._program = program
        self._toolchains = toolchains
        self._needs = needs
        self._found: dict[str, Finished[FoundRecipe]] = {}

    def build(self, variants: Sequence[Variant]) -> list[VariantBuild]:
        self.find_recipes(variants)
        return self.finish([self.begin(variant) for variant in variants])

    def finish(self, builds: Sequence[VariantBuild]) -> list[VariantBuild]:
        """Compile and link what `begin` gave. Its `build` may have been changed since."""
        waves = {name: recipe.waves(self.only) for name, recipe in self.recipes.items()}
        for depth in range(max(map(len, waves.values()), default=0)):
            compilations = [
                (
                    each,
                    Trial(
                        compile_object,
                        Compilation(
                            dataclasses.replace(each.build, lender=None, borrowed=()), step
                        ),
                        self._where(each, step),
                    ),
                )
                for each in builds
                if each.build and not each.failure
                for wave in waves[each.variant.toolchain][depth : depth + 1]
                for step in sorted(set(wave) - dict(each.build.borrowed).keys())
            ]
            self._make(
                compilations,
                may_fail=bool(self._program.own_build and self._program.own_build.tests),
            )
        links = [
            (
                each,
                Trial(
                    link_program, dataclasses.replace(each.build, only=self.only), self._where(each)
                ),
            )
            for each in builds
            if each.build and not each.failure
        ]
        for each, made in self._make(links):
            if each.build and not each.failure:
                each.built, each.executables = Built(each.build, made.files), made.executables
                each.unbuilt, each.log = made.unbuilt, made.log
        return list(builds)

    def toolchain_of(self, variant: Variant) -> Toolchain:
        return self._toolchains[variant.toolchain]

    def find_idle_flags(self, builds: Sequence[VariantBuild]) -> None:
        built = [each for each in builds if each.built and each.variant.flags.added]
        trials = [
            Trial(
                find_idle_flags, dataclasses.replace(each.build, only=self.only), self._where(each)
            )
            for each in built
            if each.build
        ]
        for each, finished in zip(built, self._run.map(trials), strict=True):
            if finished.answer:
                each.idle_flags = finished.answer.remarks
                self.commands_run += finished.answer.commands_run

    def find_recipes(self, variants: Sequence[Variant]) -> None:
        """Learn how each toolchain builds the program. Call it before building side by side."""
        names = dict.fromkeys(variant.toolchain for variant in variants)
        new = [name for name in names if name not in self._found]
        # The user's own build may start any number of jobs, and may ask what CPU it is on.
        whole_node = self._program.own_build is not None
        needs = Needs(self._needs.cores, self._needs.gpus, self.node_type, whole_node)
        requests = [RecipeRequest(self._program, self._toolchains[name]) for name in new]
        trials = [Trial(find_recipe, request, needs) for request in requests]
        for name, finished in zip(new, self._run.map(trials), strict=True):
            self._found[name] = finished
            self.node_type = self.node_type or finished.node_type
            if finished.answer:
                self.commands_run += finished.answer.commands_run
            if finished.answer and finished.answer.recipe:
                self.recipes[name] = load_recipe(finished.answer.recipe, self._run.artifacts)

    def begin(self, variant: Variant) -> VariantBuild:
        found = self._found[variant.toolchain]
        begun = VariantBuild(variant)
        begun.note(found)
        if found.answer and found.answer.recipe:
            toolchain = self._toolchains[variant.toolchain]
            begun.recipe = self.recipes[variant.toolchain]
            begun.not_varied = not_varied(begun.recipe)
            begun.build = Build(
                found.answer.recipe, toolchain, variant.flags, self._program.timeout
            )
        return begun

    def _where(self, each: VariantBuild, step: int | None = None) -> Needs:
        recipe = self.recipes[each.variant.toolchain]
        steps = recipe.steps
        if step is not None:
            steps = tuple(steps[index] for index in (step, *steps[step].modules_from))
        build, toolchain = each.build, self._toolchains[each.variant.toolchain]
        if toolchain.target:  # where the cross compiler was found
            return Needs(node_type=self.node_type)
        native = build and any(is_native(one, build) for one in steps)
        return Needs(node_type=toolchain.node_type or self.node_type if native else "")

    def _make(
        self, work: Sequence[tuple[VariantBuild, Trial[Made]]], may_fail: bool = False
    ) -> list[tuple[VariantBuild, Made]]:
        """With `may_fail`, it is left to the link to say which programs a failure costs."""
        answers = []
        finishes = self._run.map([trial for _, trial in work])
        for (each, _), finished in zip(work, finishes, strict=True):
            if not (may_fail and finished.answer):
                each.note(finished)
            if finished.answer:
                self.commands_run += finished.answer.commands_run
                answers.append((each, finished.answer))
        return answers
