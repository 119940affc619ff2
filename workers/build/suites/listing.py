"""Learns a project's tests, in the copy of its tree where its build has just run."""

import dataclasses
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from workers.build.builder import BuildError
from workers.build.suites.ctest import list_ctest
from workers.build.suites.meson import list_meson
from workers.build.suites.recorder import NOTES
from workers.build.suites.test import ProjectTest
from workers.build.suites.watched import TEMPORARY, WatchedTests, executions_in
from workers.build.trace import Tracer
from workers.errors import InputError
from workers.process import snapshot
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.scratch import remove_folder
from workers.process.watcher import Completion

CTEST, MESON = "ctest", "meson"
WANTED = ".sweepyard-wanted"
"""Where, in the tree, a stand-in writes the name of the program that it stands for."""

_PLAIN_CTEST = re.compile(
    r"""(?:cd\s+(?P<folder>[^\s$`]+)\s*&&\s*)?ctest"""
    r"""(?P<options>(?:\s(?:'[^']*'|"(?:[^"$`]|\$(?![\w{(]))*"|[^|&;<>`$'"]|\$(?![\w{(]))*)?)"""
)
_JOBS = re.compile(r"""\s(-j|--parallel)\s*"?\$(\(nproc\)|\{?\w+\}?)"?""")
_RUNS_CTEST = re.compile(r"(^|[;&|(]|=\S*\s)\s*ctest\b")
_PLAIN_MESON = re.compile(r"meson(\s+test(\s+-C\s*\S+)?)?")
_PATH = re.compile(r"[^\s:;,=\"']+")

Shell = Callable[[str, Mapping[str, str]], Completion]
"""Runs a command in the tree, watched as the build was, with further variables."""


def is_listed(runner: str) -> bool:
    """Tell whether a runner can be asked for its tests. Any other command has to be watched."""
    if _ctest_options(runner) is not None or _PLAIN_MESON.fullmatch(runner):
        return True
    if _RUNS_CTEST.search(runner):
        remedy = "write `ctest` and its options alone; variables go under `environment`"
        raise InputError("CTest cannot be asked for its tests within this command", remedy)
    return False


def _ctest_options(runner: str) -> list[str] | None:
    if not (found := _PLAIN_CTEST.fullmatch(_JOBS.sub("", runner))):
        return None
    folder = f"--test-dir {found['folder']}" if found["folder"] else ""
    return shlex.split(f"{folder} {found['options']}")


class SuiteReader:
    def __init__(
        self, runner: str, root: Path, notes: Path, variables: Mapping[str, str], attempt: Attempt
    ) -> None:
        """`variables` are all that the build ran under."""
        self.overwritten: list[Path] = []
        """The files that a watched test command changed, and that were there before it."""
        self._runner = runner
        self._root = root
        self._notes = notes
        self._variables = variables
        self._attempt = attempt
        self._watched: Completion | None = None

    def watch(self, shell: Shell) -> None:
        """Run a test command, and take away what its programs wrote. It may also build them."""
        if is_listed(self._runner):
            return
        existing = set(snapshot.walk(self._root))
        (self._notes / NOTES).mkdir()
        (temporary := self._root / TEMPORARY).mkdir()
        # With -k, make goes on to the other tests after one has failed.
        more = {"SWEEPYARD_TESTED": f"{self._root}/", "TMPDIR": str(temporary), "MAKEFLAGS": "-k"}
        self._watched = shell(self._runner, more)
        remove_folder(temporary)
        for path in {Path(each) for run in executions_in(self._notes) for each in run["wrote"]}:
            if path in existing:
                self.overwritten.append(path)
            elif path.is_file():
                path.unlink()

    def tests(self, tracer: Tracer, places: Mapping[str, str]) -> tuple[ProjectTest, ...]:
        """`places` has the names of the built programs and libraries, by path in the tree."""
        if self._watched:
            tests = self._executed(tracer, self._watched)
        elif self._runner.startswith(MESON):
            tests = list(list_meson(self._root, self._variables))
        else:
            options = _ctest_options(self._runner) or []
            tests = list(list_ctest(options, self._root, self._variables, self._ask))
        cores = len(self._attempt.cores or os.sched_getaffinity(0))
        return tuple(
            dataclasses.replace(
                test,
                name=name,
                processors=max(min(test.processors, cores), 1),
                programs=self._mentioned(test, places) | test.programs,
            )
            for test, name in zip(tests, _numbered(each.name for each in tests), strict=True)
        )

    def _executed(self, tracer: Tracer, watched: Completion) -> list[ProjectTest]:
        reader = WatchedTests(
            self._root, Artifacts(self._notes / "kept"), self._variables, self._attempt
        )
        tests = []
        for execution in executions_in(self._notes):
            path = Path(execution["program"])
            program = tracer.add_program(path, execution["digest"])
            if program or not path.is_relative_to(self._root):
                tests.append(reader.test(execution, program, watched.exit.ok))
        if not tests and not watched.exit.ok:
            raise BuildError(f"`{self._runner}` ran no test: {watched.complaint}")
        if not watched.exit.ok and not any(each.criteria.may_crash for each in tests):
            # Unlike Automake's driver, a recipe or a script may stop at its first failure.
            why = f"it fails ({watched.complaint}), so tests after that point may be missing"
            tests.append(ProjectTest(self._runner, obstacle=why))
        return tests

    def _ask(self, command: Sequence[str], folder: Path) -> str:
        asked = self._attempt.run(
            command,
            timeout=600,
            folder=folder,
            environment={"PATH": self._variables["PATH"]},
            record=False,
            whole=True,
        )
        if not asked.exit.ok:
            raise BuildError(f"`{shlex.join(command)}` failed with {asked.complaint}")
        with asked.streams[0].open() as stream:
            return stream.read().decode(errors="replace")

    def _mentioned(self, test: ProjectTest, places: Mapping[str, str]) -> dict[str, str]:
        texts = (*test.command, *test.environment.values())
        words = {*test.command, *(word for text in texts for word in _PATH.findall(text))}
        paths = (os.path.realpath(self._root / test.directory / word) for word in sorted(words))
        names = (os.path.relpath(path, self._root) for path in paths)
        return {name: places[name] for name in names if name in places}


def leave_stand_in(path: Path, name: str, root: Path) -> None:
    """Replace a built program by a script that only says that it was wanted."""
    path.unlink()
    path.write_text(f"#!/bin/sh\necho {shlex.quote(name)} >> {root / WANTED}\nexit 127\n")
    path.chmod(0o755)


def _numbered(names: Iterable[str]) -> Iterable[str]:
    uses = Counter[str]()
    for name in names:
        uses[name] += 1
        yield name if uses[name] == 1 else f"{name} #{uses[name]}"
