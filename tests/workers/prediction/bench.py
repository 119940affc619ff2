"""Reads the programs here, predicts for them, and runs them under SimGrid."""

import functools
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from workers.build.arguments import CompilerCall
from workers.build.families import language_of
from workers.build.flags import Flags
from workers.build.listed import Listed, freeze
from workers.build.program import Program
from workers.build.toolchain import ToolchainRequest, find_toolchain, search_path
from workers.prediction.analysis.passes import Question
from workers.prediction.code.loading import load_code
from workers.prediction.figures import Goal, SourceModel
from workers.prediction.measuring.running import Launch, run_counted
from workers.prediction.measuring.target import SIMGRID, Target, library_setup
from workers.prediction.trials import Reading, read_or_raise

PROGRAMS = Path(__file__).with_name("programs")
EXAMPLES = Path(__file__).parents[3] / "examples/predict"


class Bench:
    def __init__(self, attempt):
        self.attempt, self.home = attempt, attempt.workplace.home
        self.clang = find_toolchain(ToolchainRequest("clang"), attempt)

    @functools.cached_property
    def simulator(self):
        if not shutil.which("smpirun"):
            pytest.skip("SimGrid is not installed")
        attempt = self.attempt
        setup = library_setup(SIMGRID, search_path((), attempt), self.home)
        return Target(
            name="simulated",
            toolchain=find_toolchain(ToolchainRequest("gcc", setup=(setup,)), attempt),
            flags=Flags(("-O0",)),
            cluster=attempt.artifacts.keep_file(EXAMPLES / "ethernet.xml"),
        )

    def read(self, name, profile=None, flags=()):
        file = PROGRAMS / name if (PROGRAMS / name).exists() else EXAMPLES / name
        listed = [Listed(file, language_of(file.name), file.parent, ())]
        link, artifacts = CompilerCall((), None, False, True), self.attempt.artifacts
        recipe = freeze(listed, link, file.parent, "program", artifacts).keep(artifacts)
        program = Program(("program",), 600, None, recipe, mpi=True)
        reading = Reading(program, self.clang, Flags(flags), profile)
        read = read_or_raise(reading, self.attempt)
        return Subject(self, reading, load_code(read.bitcode, artifacts.root), read.profiled)


@dataclass
class Subject:
    bench: Bench
    reading: Reading
    code: object
    profiled: dict

    def predict(self, ranks, arguments="", platform=None, formulas=False, **settings):
        question = Question(ranks, tuple(arguments.split()), tuple(settings.items()))
        model = SourceModel(self.code, platform, self.bench.home)
        return model.predict(question, Goal.FORMULAS if formulas else Goal.SECONDS)

    def trace(self, ranks, arguments):
        launch = Launch(self.reading.program, self.bench.simulator, ranks, tuple(arguments.split()))
        counted = run_counted(launch, self.bench.attempt)
        assert not counted.failure, counted.failure
        return counted

    def run(self, ranks, arguments):
        """Calls and bytes by MPI function."""
        counted = self.trace(ranks, arguments)
        return {name: (calls, counted.sums[name]) for name, calls in counted.calls.items()}


def by_function(sites):
    """From the name, calls and bytes of each site."""
    totals = {}
    for name, calls, size in sites:
        if calls != 0:
            before = totals.get(name, (0, 0))
            totals[name] = before[0] + calls, before[1] + size
    return totals


def predicted(prediction):
    return by_function((each.call, each.calls, each.bytes) for each in prediction.sites)


def model_of(prediction):
    namespace = {}
    exec(prediction.formulas.python, namespace)
    return namespace["model"]


def modelled(result):
    return by_function((site.split()[-1], *counts) for site, counts in result["sites"].items())
