"""A test of a built program, and how it is started."""

import dataclasses
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workers.build.recipe import load_recipe
from workers.build.trials import Built, install
from workers.process.attempt import Attempt
from workers.process.folder import Files, WorkingFolder
from workers.process.output import Output
from workers.process.scratch import remove_folder
from workers.process.snapshot import Snapshot
from workers.process.template import Template
from workers.process.watcher import Completion
from workers.variability.outputs import STREAMS
from workers.variability.project import OwnTest, ProjectFolder
from workers.variability.ranks import MPI_DEFAULTS, across_nodes, in_rank_order, on_each_rank

_LISTS = ("LD_PRELOAD", "SAN_OPTIONS")
"""The endings of the variables to which we add, since the user may have set them too."""
_DEFAULTS = {
    "OMP_NUM_THREADS": "1",
    # flang and Intel's compilers then print as gfortran does: in lines of any length, and no STOP.
    "FORT_FMT_RECL": "1000000",
    "NO_STOP_MESSAGE": "1",
}


@dataclass(frozen=True)
class Test:
    command: Template
    files: Files
    executables: dict[str, str]
    """The executable that each of the command's placeholders stands for."""
    threads: int | None = None
    """Or else as the campaign's environment says, or else one."""
    launcher: tuple[str, ...] = ()
    """What starts the command on each MPI rank."""
    spanning_ranks: int | None = None
    """For ranks on several nodes, which the site's launcher starts instead."""
    ranks: int | None = None
    own: OwnTest | None = None
    """For one of the project's own tests, whose `command` then only names it."""


@dataclass(frozen=True)
class Launched:
    completion: Completion
    arguments: tuple[str, ...]
    folder: WorkingFolder | ProjectFolder
    streams: tuple[Output, Output]
    """The program's own, rank by rank, without what a launcher says on standard error."""


class Installation:
    """One build, in place and ready to be tested any number of times."""

    def __init__(self, built: Built, name: str, attempt: Attempt) -> None:
        self.folder = attempt.fresh_folder(name)
        self._built = built
        self._attempt = attempt
        self._environment = install(built, self.folder, attempt)
        self._programs = {Path(name).name: self.folder / name for name in built.files}
        if built.build.toolchain.emulator:
            self._programs |= {p.name: self._emulated(p) for p in self.folder.glob("bin/*")}

    def _emulated(self, program: Path) -> Path:
        """Write a script that starts the program in the toolchain's emulator."""
        command = shlex.join([*self._built.build.toolchain.emulator, str(program)])
        script = self.folder / "emulated" / program.name
        script.parent.mkdir(exist_ok=True)
        script.write_text(f'#!/bin/sh\nQEMU_ARGV0="$0" exec {command} "$@"\n')
        script.chmod(0o755)
        return script

    def renew(self) -> None:
        """Install it again, as new files."""
        for name in self._built.files:
            path = self.folder / name
            shutil.copy(path, copy := path.with_name(".new"))
            copy.replace(path)

    @contextmanager
    def launch(
        self,
        test: Test,
        timeout: float,
        watching: Mapping[str, str],
        record: bool = True,
        prepare: Callable[[Path], None] | None = None,
        seeds: Snapshot | None = None,
    ) -> Iterator[Launched]:
        """Run a test.

        `watching` holds variables for the program alone, and not for its MPI launcher.
        """
        attempt = self._attempt

        def run(arguments: tuple[str, ...], overlay: Path | None = None) -> Launched:
            completion = attempt.run(
                arguments,
                timeout=timeout,
                folder=folder.start,
                environment=environment,
                stdin=folder.stdin,
                record=record,
                # A launcher reaches other nodes by ssh or srun, which a user namespace may break.
                protect=() if test.spanning_ranks else attempt.workplace.originals.protected,
                whole=True,
                overlay=overlay,
            )
            streams = completion.streams
            if test.launcher or test.spanning_ranks:
                completion, streams = self._gathered(completion, attempt.folder / "ranks", record)
            return Launched(completion, arguments, folder, streams)

        folder: WorkingFolder | ProjectFolder
        if test.own:
            recipe = load_recipe(self._built.build.recipe, attempt.artifacts)
            folder = ProjectFolder(test.own, recipe, seeds, attempt)
            test = dataclasses.replace(test, launcher=folder.launcher)
            words, own = folder.test.command[len(test.launcher) :], folder.test.environment
            arguments, environment = self._command(test, words, own, timeout, watching)
            with folder.entered(self._programs) as overlay:
                launched = run(folder.after_earlier_tests(arguments), overlay)
            yield launched
            return
        root = attempt.fresh_folder("work")
        paths = {key: str(self._programs[name]) for key, name in test.executables.items()}
        arguments, environment = self._command(
            test, test.command.arguments(paths), {}, timeout, watching
        )
        with WorkingFolder(test.files, root, attempt) as folder:
            if prepare:
                prepare(root)
            yield run(arguments)

    def _command(
        self,
        test: Test,
        arguments: tuple[str, ...],
        variables: Mapping[str, str],
        timeout: float,
        watching: Mapping[str, str],
    ) -> tuple[tuple[str, ...], dict[str, str]]:
        """Return its whole command, and its environment. `variables` are the test's own."""
        attempt = self._attempt
        environment, watching = self._variables(test, variables, watching)
        if not (test.launcher or test.spanning_ranks):
            return arguments, environment | watching
        ranks = attempt.folder / "ranks"
        for stream in STREAMS:
            attempt.fresh_folder(f"{ranks.name}/{stream}")
        if not test.spanning_ranks:
            return (*test.launcher, *on_each_rank(arguments, ranks, watching)), environment
        span = attempt.workplace.span
        launcher = across_nodes(span, test.spanning_ranks, ranks, timeout)
        arguments = (*launcher, *on_each_rank(arguments, ranks, environment | watching))
        return arguments, environment | dict(span.environment if span else {})

    def _variables(
        self, test: Test, variables: Mapping[str, str], watching: Mapping[str, str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Return those for the whole command, and those for the program alone."""
        toolchain = self._built.build.toolchain
        own = {**self._attempt.workplace.environment, **self._environment, **variables}
        defaults = {**({} if test.spanning_ranks else MPI_DEFAULTS), **_DEFAULTS}
        if toolchain.emulator and toolchain.sysroot:
            defaults["QEMU_LD_PREFIX"] = toolchain.sysroot
        environment = {
            **{name: value for name, value in defaults.items() if name not in own},
            "TMPDIR": str(self._attempt.fresh_folder("tmp")),
            **self._environment,
            **({"OMP_NUM_THREADS": str(test.threads)} if test.threads else {}),
            **variables,
        }
        if libraries := "LD_LIBRARY_PATH" in variables and self._environment.get("LD_LIBRARY_PATH"):
            environment["LD_LIBRARY_PATH"] += f":{libraries}"
        watching = {
            name: f"{own[name]}:{value}" if name in own and name.endswith(_LISTS) else value
            for name, value in watching.items()
        }
        if toolchain.emulator and toolchain.target:  # this machine's programs cannot load them
            preloaded = [each.pop("LD_PRELOAD", "") for each in (watching, environment)]
            watching["QEMU_SET_ENV"] = f"LD_PRELOAD={next(filter(None, preloaded), '')}"
        return environment, watching

    def _gathered(
        self, completion: Completion, ranks: Path, record: bool
    ) -> tuple[Completion, tuple[Output, Output]]:
        stdout, stderr = streams = tuple(Output(spill=self._attempt.folder / n) for n in STREAMS)
        for name, stream in zip(STREAMS, streams, strict=True):
            for path in in_rank_order(ranks / name):
                with path.open("rb") as file:
                    while block := file.read(2**20):
                        stream.add(block)
        stdout.add(completion.stdout)
        remove_folder(ranks)
        shown = [self._attempt.redactor.text(stream.excerpt) for stream in streams]
        completion = dataclasses.replace(
            completion, stdout=shown[0], stderr=completion.stderr + shown[1]
        )
        if record:
            self._attempt.replace_log(completion.stdout + completion.stderr)
        return completion, (stdout, stderr)
