"""Runs a program under the PMPI counters."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from workers.build.builder import Build
from workers.build.program import Program
from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.analysis.trace import REFUSAL
from workers.prediction.measuring.building import build_of, installed, with_counters
from workers.prediction.measuring.target import Target, complaint, in_this_home, launch
from workers.process.attempt import Attempt
from workers.process.conditions import Bench, Conditions
from workers.process.machine import this_machine
from workers.registry import trial_function

_FEW_CALLS = 12
"""The most that a rank makes in a run that only checks its input."""
_ON_ONE_NODE = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
"""Looking for a network takes Open MPI longer than most small runs do."""


@dataclass(frozen=True)
class Launch:
    program: Program
    target: Target
    ranks: int
    arguments: tuple[str, ...]
    repeats: int = 1
    timeout: float = 3600.0


@dataclass(frozen=True)
class Counted:
    """Totals over all ranks, by MPI function or by the number of a probe."""

    calls: dict[str, int] = field(default_factory=dict)
    sums: dict[str, int] = field(default_factory=dict)
    seconds: tuple[float, ...] = ()
    """For each repeat, of the slowest rank, from MPI_Init to MPI_Finalize."""
    failure: str = ""
    conditions: Conditions | None = None
    computing: float = 0
    """Of a small run: the processor seconds that the busiest rank spent outside MPI."""
    busiest: "Counted | None" = None
    """And that rank's own counts."""


@trial_function("predict.run")
def run_counted(request: Launch, attempt: Attempt) -> Counted:
    target = in_this_home(request.target, attempt)
    try:
        build = build_of(request.program, target.toolchain, target.flags, attempt)
        return count(build, replace(request, target=target), attempt)
    except InputError as error:
        return Counted(failure=str(error))


def count(build: Build, request: Launch, attempt: Attempt) -> Counted:
    program = CountingProgram(build, request.target, attempt)
    bench = Bench(1 if request.target.cluster else request.ranks, attempt)
    seconds: tuple[float, ...] = ()
    for _ in range(request.repeats):
        counted = program.run(Question(request.ranks, request.arguments), request.timeout)
        if counted.failure:
            return counted
        seconds += counted.seconds
    return replace(counted, seconds=seconds, conditions=bench.conditions())


class CountingProgram:
    """A program that is linked with the counters."""

    def __init__(self, build: Build, target: Target, attempt: Attempt) -> None:
        self._target, self._attempt = target, attempt
        self._path, self._environment = installed(with_counters(build, target, attempt), attempt)

    def run(
        self,
        question: Question,
        timeout: float,
        is_small: bool = False,
        protect: Sequence[str] = (),
    ) -> Counted:
        """A small run has its computation timed, and may take half of this machine's memory.
        With paths to `protect`, it also starts no commands."""
        attempt, ranks = self._attempt, question.ranks
        counts = attempt.fresh_folder("counts") / "counts"
        variables = {
            **self._environment,
            "SWEEPYARD_COUNTS": str(counts),
        }
        variables["OMP_NUM_THREADS"] = str(question.threads)
        if is_small:
            variables["SWEEPYARD_SMALL_RUN"] = str(this_machine().memory_bytes // 2 // ranks)
            variables |= _ON_ONE_NODE | {"OMP_WAIT_POLICY": "passive"}
        if protect:
            variables["SWEEPYARD_CONFINED"] = "1"
        command = [self._path, *question.arguments]
        ran = launch(
            self._target, ranks, command, variables, timeout, attempt, question.files, protect
        )
        blocks = counts.read_text().split("seconds ")[1:] if counts.exists() else []
        if not ran.exit.ok or len(blocks) != ranks:
            why = (
                f"only {len(blocks)} ranks reached MPI_Finalize" if ran.exit.ok else complaint(ran)
            )
            failure = f"the program failed on {ranks} ranks: {why}"
            return Counted(failure=failure, computing=timeout / ranks if ran.exit.timed_out else 0)
        counted = _over_ranks([_of_one_rank(each) for each in blocks], is_small)
        is_brief = (
            sum(n for name, n in counted.calls.items() if "MPI_" in name) < _FEW_CALLS * ranks
        )
        if is_small and is_brief and (refusal := REFUSAL.search(ran.log)):
            return Counted(failure=f"the program said {refusal[0].strip()!r} on {ranks} ranks")
        return counted


def _of_one_rank(block: str) -> Counted:
    (seconds, computing), *rows = map(str.split, block.splitlines())
    calls, sums = ({row[0]: int(row[at]) for row in rows} for at in (1, 2))
    return Counted(calls, sums, (float(seconds),), computing=float(computing))


def _over_ranks(ranks: Sequence[Counted], is_small: bool) -> Counted:
    calls, sums = Counter[str](), Counter[str]()
    for each in ranks:
        calls.update(each.calls)
        sums.update(each.sums)
    seconds, busiest = max(each.seconds for each in ranks), max(ranks, key=lambda e: e.computing)
    own = busiest if is_small else None
    return Counted(dict(calls), dict(sums), seconds, computing=busiest.computing, busiest=own)
