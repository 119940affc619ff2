"""Makes a test of each execution of a built program that a test command was seen to start."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from workers.build.copy import BINARY_MAGIC, start_of
from workers.build.suites.recorder import NOTES, Execution
from workers.build.suites.test import GNU_HARD_ERROR, GNU_SKIP, Criteria, ProjectTest
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.snapshot import Entry

TEMPORARY = ".sweepyard-tmp"
"""The test command's TMPDIR. It lies in the tree, so that the tests can be given it again."""

_OF_THE_RUNNER = re.compile(r"_|PWD|OLDPWD|SHLVL|MAKE\w*|MFLAGS|LD_PRELOAD|TMPDIR|SWEEPYARD_\w+")
_MAX_NAME = 120


def executions_in(notes: Path) -> list[Execution]:
    return [json.loads(path.read_bytes()) for path in sorted((notes / NOTES).iterdir())]


class WatchedTests:
    def __init__(
        self, root: Path, kept: Artifacts, variables: Mapping[str, str], attempt: Attempt
    ) -> None:
        """`kept` has the files that the recorder saw, and `variables` are the test command's."""
        self._root = root
        self._kept = kept
        self._variables = variables
        self._attempt = attempt

    def test(self, execution: Execution, program: str, has_passed: bool) -> ProjectTest:
        """`program` is its name in the recipe, if it has one.

        If the whole test command `has_passed`, each exit status was the one that it wanted.
        """
        directory = os.path.relpath(execution["directory"], self._root)
        words = execution["arguments"]
        if words[1:] and Path(words[1]).name in ("test-driver", "tap-driver.sh"):
            name, command, criteria = _under_test_driver(words, directory)
        else:
            command = (execution["program"] if program else words[0], *words[1:])
            name = self._name([program or Path(words[0]).name, *words[1:]])
            criteria = Criteria(
                max(execution["status"], 0) if has_passed else 0, skip_status=GNU_SKIP
            )
        place = os.path.relpath(execution["program"], self._root)
        return ProjectTest(
            name=name,
            command=command,
            directory=directory,
            environment={
                variable: value
                for variable, value in execution["environment"].items()
                if self._variables.get(variable) != value and not _OF_THE_RUNNER.fullmatch(variable)
            },
            criteria=criteria,
            inputs=dict(self._inputs(execution)),
            stdin=execution["stdin"] and self._keep(execution["stdin"]),
            programs={place: program} if program else {},
            obstacle=f"it runs in {execution['directory']}, outside the tree"
            * directory.startswith(".."),
        )

    def _name(self, words: Sequence[str]) -> str:
        text = shlex.join(words).replace(f"{self._root}/", "")
        return re.sub(rf"{re.escape(TEMPORARY)}/[^/\s]+", "TMP", text)[:_MAX_NAME]

    def _inputs(self, execution: Execution) -> Iterator[tuple[str, Entry]]:
        for path in execution["wrote"]:
            yield os.path.relpath(os.path.dirname(path), self._root), Entry()
        for path, digest in execution["read"].items():
            if not start_of(self._kept.path(digest)).startswith(BINARY_MAGIC):
                entry = Entry(self._keep(digest), os.access(path, os.X_OK))
                yield os.path.relpath(path, self._root), entry

    def _keep(self, digest: str) -> str:
        return self._attempt.keep_output(self._kept.path(digest))


def _under_test_driver(words: list[str], directory: str) -> tuple[str, tuple[str, ...], Criteria]:
    """Read the command line of Automake's script, which ends with `--` and the test's own."""
    end = words.index("--")
    options = dict(zip(words[2:end:2], words[3:end:2], strict=False))
    speaks_tap = Path(words[1]).name == "tap-driver.sh"
    criteria = Criteria(
        speaks_tap=speaks_tap,
        should_fail=options.get("--expect-failure") == "yes",
        skip_status=None if speaks_tap else GNU_SKIP,
        error_status=None if options.get("--enable-hard-errors") == "no" else GNU_HARD_ERROR,
        may_crash=True,
    )
    name = os.path.normpath(os.path.join(directory, options.get("--test-name", words[end + 1])))
    return name, tuple(words[end + 1 :]), criteria
