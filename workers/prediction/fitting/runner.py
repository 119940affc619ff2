"""Builds the program for small runs, with probes and without, and runs each at most once."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from workers.build.program import Program
from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.code.model import Code
from workers.prediction.fitting.sizes import sizes_of
from workers.prediction.measuring.building import build_of
from workers.prediction.measuring.confining import paths_to_protect
from workers.prediction.measuring.profile import Watch
from workers.prediction.measuring.running import Counted, CountingProgram
from workers.prediction.measuring.target import Target
from workers.process.attempt import Attempt

_CHOSEN, _SHRUNK = 30, 0.25
"""When a run is taken to hang, in multiples of the time for all runs."""


@dataclass(frozen=True)
class RunOptions:
    seconds: float
    """For all runs together, less what compiling and the analysis take."""
    chosen: Sequence[Question] = ()
    is_allowed: bool = False
    """Whether the program may write outside its folder, and start commands."""
    started: float = field(default_factory=time.monotonic)


class Runner:
    """`target` builds the program for timing."""

    def __init__(
        self, program: Program, target: Target, options: RunOptions, attempt: Attempt
    ) -> None:
        self.options, self.attempt, self._program, self._target = options, attempt, program, target
        self.protected: Sequence[str] = ()
        self._builds: dict[Watch | None, CountingProgram] = {}
        self._results: dict[tuple[Watch | None, Question], Counted] = {}

    def confine(self, code: Code | None) -> None:
        if not (self.options.chosen or self.options.is_allowed):
            self.protected = paths_to_protect(code, self.attempt)

    @property
    def builds(self) -> bool:
        try:
            return bool(self.built(None))
        except InputError:
            return False

    def run(self, question: Question, watch: Watch | None = None) -> Counted:
        if (watch, question) not in self._results:
            patience = _CHOSEN if self.options.chosen else _SHRUNK if sizes_of(question) else 1
            self._results[watch, question] = self.built(watch).run(
                question, patience * self.options.seconds, is_small=True, protect=self.protected
            )
        return self._results[watch, question]

    def built(self, watch: Watch | None) -> CountingProgram:
        if watch not in self._builds:
            target, attempt = self._target, self.attempt
            if watch:
                build = watch.build
            else:
                build = build_of(self._program, target.toolchain, target.flags, attempt)
            target = replace(target, toolchain=build.toolchain)
            self._builds[watch] = CountingProgram(build, target, attempt)
        return self._builds[watch]


def command_of(run: Question, asked: Question | None = None) -> str:
    """Describe a run, and the numbers in which its input files differ from the question's."""
    command = shlex.join(["mpirun", "-n", str(run.ranks), "program", *run.arguments])
    own, given = (sizes_of(replace(each, arguments=())) for each in (run, asked or run))
    changed = ", ".join(f"{name}={size}" for name, size in own.items() if size != given.get(name))
    return f"{command}  # {changed}" if changed else command
