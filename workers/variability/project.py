"""Runs one of the project's own tests, in a view of the built tree that no other test shares.

The tree keeps the path that it was built at, since commands, scripts and programs all hold it. The
variant's programs are linked into their places, over stand-ins that tell if they are run.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workers.build.copy import BINARY_MAGIC, start_of
from workers.build.recipe import Recipe
from workers.build.suites.listing import WANTED
from workers.build.suites.test import OwnCheck, ProjectTest
from workers.build.tree import borrowed
from workers.process.artifacts import file_digest
from workers.process.attempt import Attempt
from workers.process.output import MAX_IN_MEMORY, Output
from workers.process.overlay import overlay_on
from workers.process.snapshot import Entry, Snapshot, lay_out

MAX_WRITTEN = 500
_NO_RESULT = re.compile(r"(.*/)?(gmon\.out|core(\.\d+)?|\.sweepyard-.*|.*\.(pyc|gcda|profraw))")


@dataclass(frozen=True)
class OwnTest:
    """A test of the project's, by its name in whichever recipe is being tested."""

    name: str
    after: tuple[str, ...] = ()
    """All the tests that have to run first, in order."""
    written: tuple[str, ...] | None = None
    """The files to compare, by path in the tree. Until that is known, all that it writes."""


class ProjectFolder:
    """`seeds` are the files that the tests before it left. Without them, those run again."""

    def __init__(
        self, own: OwnTest, recipe: Recipe, seeds: Snapshot | None, attempt: Attempt
    ) -> None:
        self.test = recipe.test_named[own.name]
        self.root = Path(recipe.root)
        self.start = self.root / self.test.directory
        self.changes = attempt.fresh_folder("work")
        self._own = own
        self._recipe = recipe
        self._attempt = attempt
        earlier = (recipe.test_named.get(name) for name in own.after if seeds is None)
        self._earlier = [each for each in earlier if each and each.command and not each.is_disabled]
        self._given = {**(seeds or {}), **self.test.inputs}
        self._failed_fixture = attempt.fresh_folder("fixtures") / "failed"

    @property
    def launcher(self) -> tuple[str, ...]:
        """The start of its command, if that is an MPI launcher's, up to the built program."""
        command = self.test.command
        if not self.test.is_launched or ":" in command:
            return ()
        places = (os.path.relpath(os.path.realpath(self.start / w), self.root) for w in command)
        return command[: next((i for i, p in enumerate(places) if p in self._recipe.places), 0)]

    @property
    def stdin(self) -> str:
        return self.test.stdin and str(self._attempt.artifacts.existing(self.test.stdin))

    def after_earlier_tests(self, arguments: tuple[str, ...]) -> tuple[str, ...]:
        """Put them in one shell with the test, so that a server which they start lives on."""
        if not self._earlier:
            return arguments
        fixtures = {name for each in (self.test, *self._earlier) for name in each.fixtures}
        lines = [self._line(each, each.name in fixtures) for each in self._earlier]
        return ("bash", "-c", "\n".join([*lines, 'exec "$@"']), "sweepyard", *arguments)

    def _line(self, earlier: ProjectTest, is_fixture: bool) -> str:
        unset = [*self.test.environment, *(() if is_fixture else ["SWEEPYARD_BITS"])]
        own = [f"{name}={value}" for name, value in earlier.environment.items()]
        command = shlex.join(
            ["env", *(f"--unset={name}" for name in unset), *own, *earlier.command]
        )
        folder = shlex.quote(str(self.root / earlier.directory))
        line = f"(cd {folder} && exec {command}) < /dev/null >> {self._failed_fixture}.log 2>&1"
        if not is_fixture or earlier.criteria.should_fail or earlier.criteria.pass_patterns:
            return line
        return f"{line} || {{ echo {shlex.quote(earlier.name)} > {self._failed_fixture}; exit 1; }}"

    @contextmanager
    def entered(self, programs: dict[str, Path]) -> Iterator[Path | None]:
        """Yield the overlay for one command. `programs` are the installed ones, by name."""
        for test in (*self._earlier, self.test):
            if not test.directory.startswith(".."):
                (self.changes / test.directory).mkdir(parents=True, exist_ok=True)
        lay_out(self._given, self.changes, self._attempt.artifacts)
        for place, name in (self._recipe.places | self.test.programs).items():
            if name in programs:
                (self.changes / place).parent.mkdir(parents=True, exist_ok=True)
                (self.changes / place).unlink(missing_ok=True)
                (self.changes / place).symlink_to(programs[name])
        if overlay := overlay_on(self.root, self.changes, self._attempt):
            yield overlay
        else:
            with borrowed(self.root, self._recipe.tree, self.changes, self._attempt):
                yield None

    def verdict(self, status: int, streams: Collection[Output]) -> tuple[OwnCheck, str]:
        if self._failed_fixture.exists():
            return OwnCheck.FAILED, f"its fixture {self._failed_fixture.read_text().strip()} failed"
        texts = []
        for stream in streams if self.test.criteria.reads_output else ():
            with stream.open() as file:
                texts.append(file.read(MAX_IN_MEMORY).decode(errors="replace"))
        return self.test.criteria.verdict(status, "".join(texts))

    def wanted(self) -> set[str]:
        """Return the programs that it ran and was not given."""
        path = self.changes / WANTED
        return set(path.read_text().splitlines()) if path.exists() else set()

    def written(self) -> dict[str, Path]:
        if self._own.written is not None:
            paths = {name: self.changes / name for name in self._own.written}
            return {name: path for name, path in paths.items() if path.is_file()}
        changed = [
            (name, path)
            for name, path in self._files()
            if name not in self._given or self._given[name].digest != file_digest(path)
            if not (_NO_RESULT.fullmatch(name) or start_of(path).startswith(BINARY_MAGIC))
        ]
        return dict(changed[:MAX_WRITTEN])

    def unlisted(self) -> list[str]:
        return []

    def left(self) -> Snapshot | None:
        """Keep all that a later test would find, unless that is too many files."""
        if len(files := list(self._files())) > 10 * MAX_WRITTEN:
            return None
        keep = self._attempt.keep_output
        folders = (
            path for path in self.changes.rglob("*") if path.is_dir() and not any(path.iterdir())
        )
        return {str(path.relative_to(self.changes)): Entry() for path in folders} | {
            name: Entry(keep(path), os.access(path, os.X_OK)) for name, path in files
        }

    def _files(self) -> Iterator[tuple[str, Path]]:
        for path in sorted(self.changes.rglob("*")):
            name = os.fsencode(path.relative_to(self.changes)).decode(errors="replace")
            if path.is_file() and not path.is_symlink() and (self.changes / name).exists():
                yield name, path
