"""Measures a test's rounding noise: a build with a hook at each block, and samples of it."""

import dataclasses
import itertools

from orchestrator.model.codec import short_digest
from orchestrator.model.trial import Needs, Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.test.reference import Reference
from workers.build.flags import Flags
from workers.build.link_hooks import block_hook_flags
from workers.build.recipe import load_recipe
from workers.build.trials import Built, Compilation, Made, compile_object, link_program
from workers.variability.compare import Rules
from workers.variability.rounding.judgement import Rounding
from workers.variability.rounding.trials import (
    Measured,
    NoiseRequest,
    Sample,
    SampleRequest,
    measure,
    sample,
)

SHARES = (1, 1, 1 / 8, 1 / 8, 1 / 8, 1 / 8, 1, 1, 1 / 8, 1 / 8)
"""Of the operations that each sample perturbs. All of them shows every inexact one, and a few leave
most samples clear of those that decide something, as `int(end / step)` does."""
LEANS = (15 / 16, 15 / 16)
"""Of two further samples. With 1, a loop that looks for the machine's epsilon would never end."""
SLOWDOWN = 3
"""About what the hooks cost."""


def estimated_seconds(reference: Reference) -> float:
    return (len(SHARES) + len(LEANS) + 1) * SLOWDOWN * reference.observation.exit.seconds


def measure_noise(run: Run, reference: Reference) -> Measured:
    """Give the reference its `noise`, unless it has it. That may show it not to be unstable."""
    if reference.noise:
        return reference.noise
    noise = reference.noise = run.stage("rounding", lambda: _measured(run, reference))
    calibration = reference.calibration
    is_excused = noise.run_to_run and noise.run_to_run.rounding == Rounding.WITHIN
    if is_excused and calibration.instability and reference.plan.rules.by_rounding:
        reference.calibration = dataclasses.replace(
            calibration,
            instability="",
            noise=calibration.instability,
            unsteady=(),
            ignore_patterns=(),
        )
    return noise


def _measured(run: Run, reference: Reference) -> Measured:
    built, made = _with_hooks(run, reference)
    if failure := made.failure or min(made.unbuilt.values(), default=""):
        return Measured(
            obstacle=f"the baseline does not build with a hook at each block: {failure}"
        )
    known = (
        sorted(made.executables.items()),
        dataclasses.replace(reference.plan, rules=Rules()).definition(reference.baseline.variant),
        reference.calibration.numbers * (not reference.reruns),
    )
    identity = short_digest((known, built.build.toolchain.setup))
    timeout = reference.timeout if not reference.plan.timeout else 2 * SLOWDOWN * reference.timeout

    def trial(seed: int, share: float, lean: float = 0.5) -> Trial[Sample]:
        request = SampleRequest(built, reference.plan.test, timeout, seed, share, lean, identity)
        return Trial(sample, request, reference.needs)

    plain = run.one(trial(0, 0)).answer
    if not (plain and plain.outputs):
        return Measured(
            obstacle=f"the baseline fails with a hook at each block: {plain and plain.complaint}"
        )
    if not plain.was_perturbed:
        return Measured(obstacle="no library can be preloaded into it, as into a static program")
    # A loop that needs round-to-nearest to end must not hold the run up.
    timeout = min(timeout, round(5 + 10 * SLOWDOWN * reference.observation.exit.seconds))
    trials = [
        *itertools.starmap(trial, enumerate(SHARES)),
        *(trial(n, 1, e) for n, e in enumerate(LEANS)),
    ]
    samples = [each.answer.outputs if each.answer else None for each in run.map(trials)]
    request = NoiseRequest(
        baseline=reference.observation.outputs,
        rules=reference.plan.rules,
        ignored=reference.calibration.ignored,
        unperturbed=plain.outputs,
        samples=tuple(samples[: len(SHARES)]),
        reruns=reference.reruns,
        leaning=tuple(filter(None, samples[len(SHARES) :])),
    )
    finished = run.one(Trial(measure, request))
    return finished.answer or Measured(obstacle=finished.fault.strip().rpartition("\n")[2])


def _with_hooks(run: Run, reference: Reference) -> tuple[Built, Made]:
    own = reference.built.build
    flags = Flags((*own.flags.added, *block_hook_flags(own.toolchain)), own.flags.as_built)
    build = dataclasses.replace(own, flags=flags, only=())
    needs = Needs(node_type=reference.needs.node_type)
    for wave in load_recipe(build.recipe, run.artifacts).waves(reference.programs):
        list(run.map([Trial(compile_object, Compilation(build, step), needs) for step in wave]))
    build = dataclasses.replace(build, only=reference.programs)
    linked = run.one(Trial(link_program, build, needs))
    made = linked.answer or Made(0, linked.fault)
    return Built(build, made.files), made
