"""Measures one test's digits with every operation rounded at random, and finds where they go.

The search is bisection's: a probe rounds only some functions or lines at random, and its size is
the share of the whole noise that they cause.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.model.trial import Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.blame.answer import Culprit, Level, LevelAnswer
from orchestrator.stages.blame.parts import by_function
from orchestrator.stages.blame.probing import MixingError, Probing
from orchestrator.stages.blame.sources import with_sources
from orchestrator.stages.test.noise import measure_noise
from orchestrator.stages.test.reference import Reference
from workers.variability.mixing.candidates import Candidate, merged
from workers.variability.mixing.objects import Sides, files_in_both
from workers.variability.mixing.switches import Unit
from workers.variability.mixing.trials import UnitRequest
from workers.variability.probe import SAME
from workers.variability.rounding.by_line import switch_lines
from workers.variability.rounding.judgement import RESIDUAL
from workers.variability.rounding.trials import (
    Digits,
    MovesRequest,
    NoiseRequest,
    Sample,
    SampleRequest,
    measure,
    sample,
    share_of_noise,
)
from workers.variability.search.biggest import find_biggest
from workers.variability.search.oracle import NOTHING, Oracle, Probe, Response

SAMPLES, SAMPLES_PER_PROBE = 12, 4
MIN_SHARE = 0.05
"""A part that causes less of the noise is no culprit."""
SLOWDOWN = 300
"""The most that setting the mode of every operation is expected to cost."""


@dataclass(frozen=True)
class TestDigits:
    test: str
    fields: list[Digits]
    remark: str = ""


class Losses:
    def __init__(self, run: Run, reference: Reference) -> None:
        self.reference = reference
        self._run = run
        self._probing = Probing(run, reference)
        self._request: SampleRequest | None = None
        self._lines: list[Candidate] = []
        self._fields: list[Digits] = []

    def measure(self) -> TestDigits:
        try:
            self._fields, remark = self._by_line(), ""
        except MixingError as error:
            noise, self._lines = measure_noise(self._run, self.reference), []
            self._fields = noise.digits
            remark = (
                noise.obstacle
                or f"whole blocks were rounded at random, and no line is blamed: {error}"
            )
        uses, fields = Counter[str](), []
        for field in self._fields:
            uses[field.name] += 1
            fields.append(
                dataclasses.replace(
                    field, name=field.name + f" #{uses[field.name]}" * (uses[field.name] > 1)
                )
            )
        remark = remark or "the test gives no real numbers" * (not fields)
        return TestDigits(self.reference.plan.name, fields, remark)

    def digits_lost(self) -> float:
        return (
            -min((each.digits for each in self._weakest()), default=math.inf)
            if self._lines
            else -math.inf
        )

    def culprits(self, count: int) -> tuple[tuple[Culprit, ...], tuple[Culprit, ...]]:
        """Return the functions whose rounding costs most, and the lines in them."""
        if not (self._lines and self._weakest()):
            return (), ()
        functions = by_function(self._lines)
        blamed = self._search(Level.FUNCTION, list(functions), count)
        names = {(each.file, each.function) for each in blamed}
        lines = [
            c
            for f, own in functions.items()
            if (f.place.file, f.place.function) in names
            for c in own
        ]
        return blamed, self._search(Level.LINE, lines, count) if lines else ()

    def _weakest(self) -> list[Digits]:
        """Return the fields to search by. One with no digit at all may only be a residual."""
        noisy = [each for each in self._fields if 0 < each.noise < math.inf]
        telling = [each for each in noisy if each.digits > 0 or each.noise > RESIDUAL] or noisy
        return [each for each in telling if each.digits <= telling[0].digits + 1]

    def _by_line(self) -> list[Digits]:
        reference, probing = self.reference, self._probing
        build = dataclasses.replace(reference.built.build, only=())
        recipe = probing.recipe_of(build)
        sides = Sides(build, build, files_in_both(recipe, recipe, reference.programs))
        files = [each for each in sides.files if not each.name.lower().endswith(".s")]
        requests = [
            UnitRequest(sides.of(file), Unit(n, len(files))) for n, file in enumerate(files)
        ]
        parts = probing.work(switch_lines, requests)
        if failure := next((each.failure for each in parts if each.failure), ""):
            raise MixingError(failure)
        objects = {
            file: each.object for file, each in zip(files, parts, strict=True) if each.object
        }
        (linked,) = probing.link([sides.mixed((), objects)])
        if not objects or any(each.static for each in linked.made.executables.values()):
            raise MixingError("no operation was found whose mode can be set")
        timeout = round(10 + SLOWDOWN * reference.observation.exit.seconds)
        self._request = SampleRequest(
            linked.built, reference.plan.test, timeout, 0, 1, units=len(files)
        )
        (plain,) = self._samples([[]], 1)[0]
        if not (plain and plain.outputs):
            raise MixingError(f"taken apart by line, it fails: {plain and plain.complaint}")
        reached = set(plain.reached)
        self._lines = [
            c
            for c in merged(c for each in parts for c in each.candidates)
            if reached & set(c.switches)
        ]
        samples = tuple(
            each.outputs if each else None for each in self._samples([self._lines], SAMPLES)[0]
        )
        rules, ignored = reference.plan.rules, reference.calibration.ignored
        request = NoiseRequest(
            reference.observation.outputs, rules, ignored, plain.outputs, samples, reference.reruns
        )
        (measured,) = probing.work(measure, [request])
        if measured.obstacle or not any(samples):
            raise MixingError(
                measured.obstacle or "it does not end with every operation rounded at random"
            )
        return measured.digits

    def _samples(
        self, choices: Sequence[Sequence[Candidate]], count: int
    ) -> list[list[Sample | None]]:
        """Sample the test with each of these sets rounded at random."""
        trials = [
            Trial(
                sample,
                dataclasses.replace(self._request, seed=seed, chosen=chosen),
                self.reference.needs,
            )
            for chosen in (tuple(sorted(s for c in each for s in c.switches)) for each in choices)
            for seed in range(count)
            if self._request
        ]
        answers = [each.answer for each in self._run.map(trials)]
        return [answers[start : start + count] for start in range(0, len(answers), count)]

    def _search(self, level: Level, candidates: list[Candidate], count: int) -> tuple[Culprit, ...]:
        reference, fields = self.reference, tuple(self._weakest())

        def responses(probes: list[Probe]) -> list[Response]:
            sampled = self._samples(
                [[candidates[i] for i in each] for each in probes], SAMPLES_PER_PROBE
            )
            requests = [
                MovesRequest(
                    reference.observation.outputs,
                    reference.plan.rules,
                    reference.calibration.ignored,
                    tuple(e.outputs if e else None for e in samples),
                    fields,
                )
                for samples in sampled
            ]
            shares = self._probing.work(share_of_noise, requests)
            return [
                Response(repr(share) if share >= MIN_SHARE else SAME, share) for share in shares
            ]

        oracle = Oracle(responses, known={NOTHING: Response(SAME)})
        blame = oracle.conduct(find_biggest({i: c.weight for i, c in enumerate(candidates)}, count))
        tree = self._probing.recipe_of(reference.built.build).tree
        return with_sources(
            LevelAnswer.of(level, candidates, blame), tree, self._run.artifacts
        ).culprits
