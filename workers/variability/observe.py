"""Runs a test once, and keeps all that it wrote."""

import functools
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.build.elf import is_static
from workers.build.recipe import load_recipe
from workers.build.suites.test import OwnCheck
from workers.build.trials import Built
from workers.command import Ending, ending_of
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.native import preloadable
from workers.process.output import Output
from workers.process.snapshot import Snapshot, load_snapshot
from workers.process.watcher import Exit
from workers.registry import trial_function
from workers.variability import events, literals
from workers.variability.faults import Fault, fortran_check, sanitizer_report
from workers.variability.launch import Installation, Launched, Test
from workers.variability.outputs import STDERR, STDOUT, STREAMS, Outputs, is_text
from workers.variability.project import ProjectFolder
from workers.variability.ranks import in_rank_order

BITS, EVENTS, CLOCKS, CRASHES, HEAP = "bits.c", "events.c", "clocks.c", "crashes.c", "heap.c"
ROUNDING, TRAPS, SAMPLER = "rounding.c", "traps.c", "sampler.c"
"""The libraries in preload/."""

_MAX_WAIT = 2.0
_MAX_UNLISTED = 100
_SANITIZERS = ("ASAN", "UBSAN", "TSAN", "MSAN", "LSAN")


@dataclass(frozen=True)
class ObservationRequest:
    built: Built
    test: Test
    timeout: float
    not_before: float = 0.0
    """A time of day, in seconds."""
    jumping_clocks: bool = False
    pace: int = 0
    """With it, clocks only count their readings, this many times as fast; see clocks.c."""
    seeds: Snapshot | None = None
    """What the project's tests before this one left. Without that, they run again."""


@dataclass(frozen=True)
class Observation:
    ending: Ending
    exit: Exit
    finished: float
    outputs: Outputs
    complaint: str = ""
    log: str = ""
    unlisted: tuple[str, ...] = ()
    """The first of the files that it wrote and that `files` does not name."""
    report: Fault | None = None
    """A sanitizer's, however the test ended."""
    failed_check: Fault | None = None
    """A Fortran run-time check that ended it."""
    is_parallel: bool = False
    """Whether it ran several threads or ranks."""
    own_check: OwnCheck | None = None
    """For one of the project's own tests. If it did not pass, `complaint` says why."""
    left: Snapshot | None = None
    """The files that such a test left in the tree."""
    names_host: bool = False

    @property
    def is_sound(self) -> bool:
        return self.ending == Ending.OK and not self.report

    @property
    def has_passed(self) -> bool:
        return self.is_sound and self.own_check in (None, OwnCheck.PASSED)


@trial_function("test.observe", revision=2)
def observe(request: ObservationRequest, attempt: Attempt) -> Observation:
    libraries = (BITS, EVENTS, CLOCKS) if request.jumping_clocks else (BITS, EVENTS)
    observer = Observer(request.built, attempt, attempt.artifacts, libraries)
    time.sleep(min(max(request.not_before - time.time(), 0), _MAX_WAIT))
    variables = {"SWEEPYARD_PACE": str(request.pace)} if request.pace else {}
    return observer.observe(request.test, request.timeout, variables, seeds=request.seeds)


def seeds_from(earlier: Sequence[Observation | None]) -> Snapshot | None:
    """Merge what the tests before one left, if all of that is known."""
    left = [each.left for each in earlier if each and each.left is not None]
    merged = {name: entry for files in left for name, entry in files.items()}
    return merged if len(left) == len(earlier) else None


class Observer:
    """One build, ready to be observed any number of times. Its outputs go into `kept`."""

    def __init__(
        self,
        built: Built,
        attempt: Attempt,
        kept: Artifacts,
        libraries: Sequence[str] = (BITS, EVENTS),
        name: str = "program",
    ) -> None:
        self.installation = Installation(built, name, attempt)
        self.events = events.Events(attempt.folder / "no events")
        self.wanted: set[str] = set()
        """These two are the latest run's. The second has programs that it ran and was not given."""
        self._built = built
        self._attempt = attempt
        self._kept = kept
        self._recipe = load_recipe(built.build.recipe, attempt.artifacts)
        sources = (Path(__file__).parent / "preload" / each for each in libraries)
        home = attempt.workplace.home
        compiler = built.build.toolchain.cross_compiler
        self._preloaded = ":".join(preloadable(s, home, attempt.scratch, compiler) for s in sources)
        self._names_host = False

    @functools.cached_property
    def sources(self) -> set[str]:
        return set(load_snapshot(self._recipe.tree, self._attempt.artifacts))

    def observe(
        self,
        test: Test,
        timeout: float,
        variables: Mapping[str, str] | None = None,
        record: bool = True,
        prepare: Callable[[Path], None] | None = None,
        seeds: Snapshot | None = None,
    ) -> Observation:
        """Run a test and keep its outputs.

        `prepare` is given the working folder's root, once the inputs are in it.
        """
        logs = self._attempt.fresh_folder("logs")
        watching = self._watching(logs) | dict(variables or {})
        with self.installation.launch(test, timeout, watching, record, prepare, seeds) as launched:
            completion, folder = launched.completion, launched.folder
            self.events = events.Events(logs / "events")
            ending = ending_of(completion.exit, launched.arguments)
            complaint = completion.complaint if ending != Ending.OK else ""
            own_check, left = None, None
            if isinstance(folder, ProjectFolder):
                ending, own_check, complaint = self._as_its_runner_sees(launched, folder, ending)
                left = folder.left() if record else None
            if invalidity := self.events.invalidity(test.ranks):
                ending, complaint = Ending.FAILED, invalidity
            report = self._sanitizer_report(launched, logs, record)
            is_ok = ending == Ending.OK
            return Observation(
                ending=ending,
                exit=completion.exit,
                finished=time.time(),
                outputs=self._outputs(test, launched, logs) if is_ok else Outputs(),
                complaint=complaint,
                log="" if is_ok and not (report or complaint) else self._attempt.last_log,
                unlisted=tuple(folder.unlisted()[:_MAX_UNLISTED] if record else ()),
                report=report,
                failed_check=None
                if completion.exit.ok
                else fortran_check(completion.log, self.sources),
                is_parallel=self.events.is_parallel,
                own_check=own_check,
                left=left,
                names_host=self._names_host,
            )

    def _as_its_runner_sees(
        self, launched: Launched, folder: ProjectFolder, ending: Ending
    ) -> tuple[Ending, OwnCheck, str]:
        """Judge one of the project's tests. If it ends by itself, it has outputs to compare."""
        completion, self.wanted = launched.completion, folder.wanted()
        if self.wanted:
            complaint = f"it runs {min(self.wanted)}, which it does not under the baseline"
            return Ending.FAILED, OwnCheck.FAILED, complaint
        if ending == Ending.TIMED_OUT:
            return ending, OwnCheck.FAILED, completion.complaint
        own_check, why = folder.verdict(completion.exit.status, launched.streams)
        if own_check == OwnCheck.FAILED and ending == Ending.CRASHED:
            return ending, own_check, completion.complaint
        return Ending.OK, own_check, completion.complaint if why == str(completion.exit) else why

    def _watching(self, logs: Path) -> dict[str, str]:
        (logs / "bits").mkdir()
        # A sanitizer's report goes to a file, since a test may throw standard error away.
        options = {f"{name}_OPTIONS": f"log_path={logs}/sanitizer" for name in _SANITIZERS}
        options["ASAN_OPTIONS"] += ":verify_asan_link_order=0"  # it objects to preloaded libraries
        options["UBSAN_OPTIONS"] += ":print_stacktrace=1"
        return {
            "LD_PRELOAD": self._preloaded,
            "SWEEPYARD_BITS": str(logs / "bits"),
            "SWEEPYARD_INSTALLATION": str(self.installation.folder),
            events.VARIABLE: str(logs / "events"),
            **options,
        }

    def _sanitizer_report(self, launched: Launched, logs: Path, record: bool) -> Fault | None:
        files = sorted(name for name in os.listdir(logs) if name.startswith("sanitizer"))
        logged = self._attempt.redactor.text(b"".join((logs / f).read_bytes() for f in files))
        completion = launched.completion
        if logged and record:
            self._attempt.replace_log(completion.stdout + completion.stderr + logged)
        text = logged + completion.stderr + b"\n" + completion.stdout
        if b"Sanitizer" not in text and b"runtime error" not in text:
            return None
        return sanitizer_report(text.decode(errors="replace"), self.sources, self._attempt)

    def _outputs(self, test: Test, launched: Launched, logs: Path) -> Outputs:
        self._attempt.check_room()
        stdout, stderr = launched.streams
        files = {STDOUT: self._keep_stream(stdout)}
        if stderr.size:
            files[STDERR] = self._keep_stream(stderr)
        for name, path in launched.folder.written().items():
            files[f"./{name}" if name in STREAMS else name] = self._keep_file(path)
        words = self._recipe.test_named[test.own.name].command if test.own else test.command.words
        words += tuple(self._attempt.workplace.environment.values())
        found = self._literals | literals.of_test(words, test.files, self._attempt.artifacts)
        return Outputs(
            files=files,
            bits=self._kept.keep_file(_joined(in_rank_order(logs / "bits"), logs / "all")),
            truncated=stdout.is_cut or stderr.is_cut,
            literals=self._kept.keep(self._attempt.redactor.text(b" ".join(sorted(found)))),
            static=not self._static.isdisjoint(test.executables.values()),
        )

    @functools.cached_property
    def _static(self) -> set[str]:
        return {path.name for path in self.installation.folder.glob("bin/*") if is_static(path)}

    @functools.cached_property
    def _literals(self) -> frozenset[bytes]:
        folder = self.installation.folder
        each = (literals.of_binary(folder / name, d) for name, d in self._built.files.items())
        return frozenset().union(*each)

    def _keep_stream(self, stream: Output) -> str:
        if stream.file:
            return self._keep_file(stream.file, is_stream=True)
        return self._keep_text(stream.excerpt)

    def _keep_file(self, path: Path, is_stream: bool = False) -> str:
        if _holds_any(path, [*self._own_paths, _host_names()[-1]]) and (is_stream or is_text(path)):
            return self._keep_text(path.read_bytes())
        return self._attempt.keep_output(path, self._kept)

    def _keep_text(self, text: bytes) -> str:
        for path, name in self._own_paths.items():
            text = text.replace(path, name)
        if (names := _host_names())[-1] in text:
            pattern = rb"(?<![\w.-])(%s)(?![\w-])" % b"|".join(map(re.escape, names))
            text, count = re.subn(pattern, b"HOST", text)
            self._names_host |= bool(count)
        return self._kept.keep(self._attempt.redactor.text(text))

    @property
    def _own_paths(self) -> dict[bytes, bytes]:
        """These are others for each trial or toolchain, and programs print them."""
        return {
            os.fsencode(self.installation.folder): b"TRIAL/program",
            os.fsencode(self._attempt.folder): b"TRIAL",
            os.fsencode(self._recipe.root): b"TREE",
        }


def _host_names() -> list[bytes]:
    """Return this node's name in full, and without its domain."""
    name = os.fsencode(os.uname().nodename)
    return [name, name.partition(b".")[0]]


def _holds_any(path: Path, texts: list[bytes]) -> bool:
    overlap = max(map(len, texts))
    with path.open("rb") as file:
        end = b""
        while block := file.read(2**20):
            if any(text in end + block for text in texts):
                return True
            end = block[-overlap:]
    return False


def _joined(files: list[Path], whole: Path) -> Path:
    if len(files) == 1:
        return files[0]
    with whole.open("wb") as joined:
        for path in files:
            with path.open("rb") as file:
                shutil.copyfileobj(file, joined)
    return whole
