"""Trials that profile a test: by sampling, to see where its time goes, and for the compiler."""

import bisect
import functools
import shutil
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from workers.build.builder import Builder
from workers.build.elf import functions
from workers.build.recipe import Role
from workers.build.toolchain import PROBE_SECONDS, setup_environment
from workers.build.trials import Built
from workers.process.artifacts import Artifacts, digest_of, file_digest
from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.launch import Test
from workers.variability.observe import SAMPLER, ObservationRequest, Observer

ENOUGH_SAMPLES, MAX_SECONDS = 2000, 3.0
"""A short test is repeated until one of these is reached."""


@dataclass(frozen=True)
class Profile:
    """Shares of the samples. Time in another library counts as its caller's."""

    samples: int
    functions: dict[str, float]
    """By symbol."""
    files: dict[str, float]
    """By source. An inline function counts for each that holds a copy of it."""


@trial_function("test.profile")
def profile(request: ObservationRequest, attempt: Attempt) -> Profile:
    observer = Observer(request.built, attempt, Artifacts(attempt.folder / "outputs"), [SAMPLER])
    places, deadline = Counter[str](), time.monotonic() + MAX_SECONDS
    repeats = 0
    while places.total() < ENOUGH_SAMPLES and time.monotonic() < deadline:
        observer.observe(request.test, request.timeout, record=not repeats)
        repeats += 1
        places.update(observer.events.details["sample"])
    table = functools.cache(functions)
    counts = Counter[str]()
    for place, count in places.items():
        offset, _, module = place.partition(" ")
        known = table(Path(module))
        if index := bisect.bisect_right(known, int(offset, 16), key=lambda each: each[0]):
            counts[known[index - 1][2]] += count
    shares = {name: count / counts.total() for name, count in counts.most_common()}
    builder, files = Builder(request.built.build, attempt), {}
    for step in builder.needed(Role.OBJECT):
        own = functions(builder.cache.files.path(builder.product(step)))
        if share := sum(shares.get(name, 0.0) for _, _, name in own):
            files[builder.recipe.steps[step].name] = share
    return Profile(counts.total(), shares, files)


@dataclass(frozen=True)
class Training:
    built: Built
    """With `-fprofile-generate`."""
    tests: tuple[Test, ...]
    timeout: float


@trial_function("test.train")
def train(request: Training, attempt: Attempt) -> str:
    """Return the path to give `-fprofile-use`, which all nodes see; or nothing if there is none."""
    observer = Observer(request.built, attempt, Artifacts(attempt.folder / "outputs"), [])
    folder = attempt.fresh_folder("profile")
    variables = {
        "GCOV_PREFIX": str(folder),
        "GCOV_PREFIX_STRIP": "99",
        "LLVM_PROFILE_FILE": f"{folder}/%m.profraw",
    }
    if not all(observer.observe(t, request.timeout, variables).is_sound for t in request.tests):
        return ""
    if raw := sorted(folder.glob("*.profraw")):
        toolchain = request.built.build.toolchain
        environment = setup_environment(toolchain.setup, attempt)
        asked = [next(iter(toolchain.compilers.values())).path, "-print-prog-name=llvm-profdata"]
        tool = attempt.run(asked, timeout=PROBE_SECONDS, environment=environment).text.strip()
        merging = [tool, "merge", "-o", str(folder / "default.profdata"), *map(str, raw)]
        attempt.run(merging, timeout=PROBE_SECONDS, environment=environment)
    if not (files := sorted(each for each in folder.iterdir() if each not in raw)):
        return ""
    kept = attempt.workplace.home / "profiles" / digest_of(" ".join(map(file_digest, files)))[:16]
    kept.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, kept / file.name)
    return str(kept)
