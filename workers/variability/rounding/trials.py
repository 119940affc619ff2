"""The trials that sample a test under random rounding, and that sum the samples up."""

import dataclasses
import json
from dataclasses import dataclass, field

import msgspec

from workers.build.cache import BuildCache, CacheEntry
from workers.build.trials import Built
from workers.process.artifacts import digest_of
from workers.process.attempt import Attempt
from workers.process.machine import this_machine
from workers.registry import trial_function
from workers.variability.compare import Comparer, Rules
from workers.variability.errors import Errors
from workers.variability.launch import Test
from workers.variability.mixing import switches
from workers.variability.observe import BITS, EVENTS, ROUNDING, Observer
from workers.variability.outputs import Ignored, Outputs
from workers.variability.rounding.fields import Reading
from workers.variability.rounding.judgement import RESIDUAL, Judgement, Rounding, judge
from workers.variability.rounding.noise import Noise, errors_of, moves, noise_of, norm_of

MAX_RUN_TO_RUN = 1e-5
"""A program whose own runs differ by more than this share has a race or a seed, not rounding."""
DIGITS_KEPT = 200


@dataclass(frozen=True)
class SampleRequest:
    built: Built
    test: Test
    timeout: float
    seed: int
    share: float
    """Of the operations, how many are perturbed."""
    lean: float = 0.5
    """Of those, how many go the same way."""
    identity: str = ""
    """Stands for the program and the test. With it, the sample is kept for later runs."""
    units: int = 0
    chosen: tuple[int, ...] = ()
    """For a program that is taken apart by line, the switches of those that are perturbed."""


@dataclass(frozen=True)
class Sample:
    outputs: Outputs | None
    """None if it did not run to its end."""
    complaint: str = ""
    was_perturbed: bool = False
    seconds: float = 0.0
    reached: tuple[int, ...] = ()


@trial_function("rounding.sample")
def sample(request: SampleRequest, attempt: Attempt) -> Sample:
    cache = BuildCache(attempt)
    known = (request.identity, request.seed, request.share, request.lean, this_machine().node_type)
    key = digest_of(repr((known, sorted(attempt.workplace.environment.items()))))
    for entry in (
        cache.entries(key, attempt.folder)
        if request.identity and attempt.workplace.reuse_builds
        else ()
    ):
        if all(digest in attempt.artifacts for digest in entry.outputs.values()):
            attempt.artifacts.added.update(entry.outputs.values())
            attempt.executions.append(entry.execution)
            stored = entry.outputs["sample"]
            return dataclasses.replace(
                msgspec.convert(json.loads(attempt.artifacts.read(stored)), Sample), seconds=0.0
            )
    taken = _take(request, attempt)
    if request.identity and taken.outputs:
        stored = attempt.artifacts.keep(json.dumps(dataclasses.asdict(taken)).encode())
        outputs = {digest: digest for digest in attempt.artifacts.added} | {"sample": stored}
        cache.add(key, CacheEntry(outputs, {}, attempt.executions[-1]))
    return taken


def _take(request: SampleRequest, attempt: Attempt) -> Sample:
    variables = {"SWEEPYARD_ROUNDING": f"{request.seed} {request.share} {request.lean}"}
    table = attempt.folder / "switches"
    if request.units:
        switches.write_table(table, request.units, request.chosen)
        variables[switches.VARIABLE] = str(table)
    observer = Observer(request.built, attempt, attempt.artifacts, (ROUNDING, BITS, EVENTS))
    seen = observer.observe(request.test, request.timeout, variables)
    return Sample(
        outputs=seen.outputs if seen.is_sound else None,
        complaint=seen.complaint,
        was_perturbed=bool(observer.events.details["perturbed"]),
        seconds=seen.exit.seconds,
        reached=switches.reached_in(table) if request.units else (),
    )


@dataclass(frozen=True)
class NoiseRequest:
    baseline: Outputs
    rules: Rules
    ignored: Ignored
    unperturbed: Outputs
    samples: tuple[Outputs | None, ...]
    reruns: tuple[Outputs, ...] = ()
    """The baseline's other runs, if they differ from it."""
    leaning: tuple[Outputs, ...] = ()
    """Samples in which nearly every operation goes the same way."""


@dataclass(frozen=True)
class Digits:
    name: str
    digits: float
    noise: float
    """The most that a steady sample has moved it, as a norm."""
    key: str = ""


@dataclass(frozen=True)
class Measured:
    noise: str = ""
    """Its digest."""
    obstacle: str = ""
    """Why there is none."""
    digits: list[Digits] = field(default_factory=list)
    """Of the real-valued fields, those with the fewest first."""
    run_to_run: Judgement | None = None
    """Of the baseline's own runs, if they differ."""
    errors: Errors | None = None
    """The largest that rounding alone has caused."""


@trial_function("rounding.measure")
def measure(request: NoiseRequest, attempt: Attempt) -> Measured:
    rules = dataclasses.replace(request.rules, tolerance=None, judge=None, noise="")

    def reading(outputs: Outputs) -> Reading:
        return Reading.of(
            rules.read(outputs, attempt.artifacts, request.ignored).by_name, request.ignored
        )

    plain = Comparer(request.baseline, rules, request.ignored, attempt).verdict(
        request.unperturbed, attempt.artifacts
    )
    if not (plain.agrees or request.reruns):
        return Measured(
            obstacle=f"with its hooks in and no perturbation, the baseline gives {plain.message}"
        )
    expected = reading(request.baseline)
    samples = [reading(each) for each in request.samples if each]
    leaning, failed = list(map(reading, request.leaning)), len(request.samples) - len(samples)
    noise = noise_of(expected, samples, failed, leaning)
    reruns = [reading(each) for each in (*request.reruns, request.unperturbed) if request.reruns]
    run_to_run = max(
        (judge(noise, expected, each) for each in reruns), key=Judgement.severity, default=None
    )
    if run_to_run and run_to_run.rounding == Rounding.WITHIN:
        run_to_run = _unless_too_large(run_to_run, noise_of(expected, reruns))
        noise = noise_of(expected, [*samples, *reruns], failed, leaning)
    if run_to_run and run_to_run.rounding != Rounding.WITHIN:
        obstacle = (
            f"the baseline's own runs differ by what may not be rounding ({run_to_run.reason})"
        )
        return Measured(obstacle=obstacle, run_to_run=run_to_run)
    real = [key for key, each in expected.fields.items() if not each.is_integer.all()]
    digits = [
        Digits(own.name, own.digits, max(own.steady or own.unsteady, default=0.0), key)
        for key, own in ((key, noise.fields[key]) for key in real)
        if own.size or any(own.steady)
    ]
    digits.sort(key=lambda each: each.digits)
    errors = errors_of(noise, expected) if noise.steady else None
    return Measured(noise.keep(attempt.artifacts), "", digits[:DIGITS_KEPT], run_to_run, errors)


def _unless_too_large(judgement: Judgement, among_reruns: Noise) -> Judgement:
    """The samples vary from run to run too, so by themselves they would excuse any race."""
    for own in among_reruns.fields.values():
        if (
            own.size > RESIDUAL
            and (share := max(own.steady, default=0) / own.size) > MAX_RUN_TO_RUN
        ):
            return Judgement(
                Rounding.UNDECIDED, f"`{own.name}` varies by {share:.1g} of itself", field=own.name
            )
    return judgement


@dataclass(frozen=True)
class MovesRequest:
    baseline: Outputs
    rules: Rules
    ignored: Ignored
    samples: tuple[Outputs | None, ...]
    fields: tuple[Digits, ...]


@trial_function("rounding.share_of_noise")
def share_of_noise(request: MovesRequest, attempt: Attempt) -> float:
    """Return the largest share of any of these fields' noise that these samples come to."""
    expected, *samples = (
        Reading.of(
            request.rules.read(each, attempt.artifacts, request.ignored).by_name, request.ignored
        )
        for each in (request.baseline, *filter(None, request.samples))
    )
    shares = (
        norm_of(moves(expected.fields[field.key], each.fields.get(field.key))[0]) / field.noise
        for field in request.fields
        for each in samples
    )
    return min(max(shares, default=1.0), 1.0)
