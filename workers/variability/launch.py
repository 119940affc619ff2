"""A test of a built program, and how it is started."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from workers.build.trials import Built, install
from workers.process.attempt import Attempt
from workers.process.folder import Files, furnish, stdin_path
from workers.process.template import SHELL, Template
from workers.process.watcher import OUTPUT_LIMIT, Completion

# All ranks share one node, where Sweepyard has chosen the cores. The user's own values win.
MPI_DEFAULTS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "^tcp,openib",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
_LISTS = ("LD_PRELOAD", "ASAN_OPTIONS")
"""Variables to which we add, since the user may have set them too."""
# Each rank's output goes to a file of its own, since a launcher merges them in any order.
_PER_RANK = (
    "rank=${OMPI_COMM_WORLD_RANK:-${PMIX_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}}; "
    f'"$@" | {{ head -c {OUTPUT_LIMIT + 1} >> "$0/$rank"; cat > /dev/null; }}'
)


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
        defaults = {**MPI_DEFAULTS, "OMP_NUM_THREADS": "1"}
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
        if test.launcher:
            settings = [f"{name}={value}" for name, value in watching.items()]
            arguments = (
                *test.launcher,
                *SHELL,
                _PER_RANK,
                str(ranks),
                "env",
                *settings,
                *arguments,
            )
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
        truncated = completion.truncated or any(len(each) > OUTPUT_LIMIT for each in by_rank)
        stdout = attempt.without_secrets(b"".join([*by_rank, completion.stdout]))
        if record and by_rank:
            attempt.replace_log(stdout + completion.stderr)
        return Launched(completion, arguments, start, stdout, truncated)


def in_rank_order(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(os.listdir(folder), key=int)]
