"""A test of a built program, and how it is started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from workers.build.trials import Built, install
from workers.process.attempt import Attempt
from workers.process.folder import Files, furnish, stdin_path
from workers.process.scratch import remove_folder
from workers.process.template import Template
from workers.process.watcher import OUTPUT_LIMIT, Completion
from workers.variability.ranks import MPI_DEFAULTS, across_nodes, in_rank_order, on_each_rank

_LISTS = ("LD_PRELOAD", "ASAN_OPTIONS")
"""Variables to which we add, since the user may have set them too."""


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


@dataclass(frozen=True)
class Launched:
    completion: Completion
    arguments: tuple[str, ...]
    start: Path
    stdout: bytes
    truncated: bool


class Installation:
    """One build, in place and ready to be tested any number of times."""

    def __init__(self, built: Built, name: str, attempt: Attempt) -> None:
        self._attempt = attempt
        self._folder = attempt.fresh_folder(name)
        self._environment = install(built, self._folder, attempt)

    def launch(
        self,
        test: Test,
        timeout: float,
        watching: Mapping[str, str] | None = None,
        record: bool = True,
    ) -> Launched:
        """`watching` holds variables for the program alone, and not for its MPI launcher."""
        attempt = self._attempt
        start = furnish(test.files, attempt.fresh_folder("work"), attempt.artifacts)
        ranks = attempt.fresh_folder("ranks")
        own = {**attempt.workplace.environment, **self._environment}
        defaults = {**({} if test.spanning_ranks else MPI_DEFAULTS), "OMP_NUM_THREADS": "1"}
        environment = {
            **{name: value for name, value in defaults.items() if name not in own},
            "TMPDIR": str(attempt.fresh_folder("tmp")),
            **self._environment,
            **({"OMP_NUM_THREADS": str(test.threads)} if test.threads else {}),
        }
        watching = {
            name: f"{own[name]}:{value}" if name in own and name in _LISTS else value
            for name, value in (watching or {}).items()
        }
        paths = {key: str(self._folder / "bin" / name) for key, name in test.executables.items()}
        arguments = test.command.arguments(paths)
        if test.spanning_ranks:
            span = attempt.workplace.span
            launcher = across_nodes(span, test.spanning_ranks, ranks, timeout)
            arguments = (*launcher, *on_each_rank(arguments, ranks, environment | watching))
            environment |= span.environment if span else {}
        elif test.launcher:
            arguments = (*test.launcher, *on_each_rank(arguments, ranks, watching))
        else:
            environment |= watching
        completion = attempt.run(
            arguments,
            timeout=timeout,
            folder=start,
            environment=environment,
            stdin=stdin_path(test.files, start, attempt.artifacts),
            record=record,
        )
        by_rank = [path.read_bytes() for path in in_rank_order(ranks)]
        remove_folder(ranks)
        truncated = completion.truncated or any(len(each) > OUTPUT_LIMIT for each in by_rank)
        stdout = attempt.without_secrets(b"".join([*by_rank, completion.stdout]))
        if record and by_rank:
            attempt.replace_log(stdout + completion.stderr)
        return Launched(completion, arguments, start, stdout, truncated)
