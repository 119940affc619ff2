"""What a `sparse` run comes to."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.kinds.sparse.cells import Cell, Grid
from orchestrator.kinds.sparse.plan import SparsePlan
from orchestrator.kinds.sparse.ranking import Ranking, rank
from orchestrator.kinds.sparse.restructuring import Payoff, payoff
from orchestrator.kinds.sparse.results import NOT_APPLICABLE, verdict_of
from orchestrator.model.result import Result
from workers.build.families import Language
from workers.build.remarks import Loop
from workers.process.conditions import Conditions
from workers.sparse.launch import Ending
from workers.sparse.race import RaceTimes
from workers.sparse.stored import StoredMatrix
from workers.sparse.suite import Pattern
from workers.sparse.verdicts import Verdict, verdict
from workers.statistics import estimate

Reported = Mapping[Cell, Sequence[tuple[int, Result]]]
"""Each variant's result, with its number."""


@dataclass(frozen=True)
class MatrixSize:
    rows: int
    columns: int
    nonzeros: int


@dataclass(frozen=True)
class Speed:
    kernel: str
    version_of: str
    matrix: str
    layout: str
    threads: int
    ns_per_nonzero: float
    bandwidth_share: float
    in_cache: bool
    payoff: Payoff | None


@dataclass(frozen=True)
class Compilation:
    """One variant's, summed over the kernels' files."""

    files: int
    seconds: float | None
    code_bytes: int
    loops: list[Loop] | None


@dataclass(frozen=True)
class Control:
    comparisons: int
    called_different: int


@dataclass(frozen=True)
class Declined:
    matrix: str
    kernel: str
    reason: str


@dataclass(frozen=True)
class Failure:
    """The results of one kernel and variant that ended in one way. `result` is the first."""

    result: int
    count: int
    kernel: str
    variant: str
    outcome: str
    why: str


@dataclass(frozen=True)
class SparseSummary:
    baseline: str
    compilers: dict[str, str]
    matrices: dict[str, MatrixSize]
    overall: Ranking | None
    by_kernel: dict[str, Ranking]
    by_pattern: dict[str, Ranking]
    verdicts: dict[str, dict[Verdict, int]]
    """How each variant did against the baseline, case by case."""
    control: Control
    leader: str
    """The variant whose `speeds` these are: the first in the overall ranking."""
    speeds: list[Speed]
    compilations: dict[str, Compilation]
    declined: list[Declined]
    failures: list[Failure]
    bandwidth: dict[int, float]
    """The median, in bytes per second, by the number of cores."""
    timing: list[Conditions]
    search: str = ""
    """How the search for a further variant went."""


def summarise(
    plan: SparsePlan,
    matrices: Mapping[str, StoredMatrix],
    grid: Grid,
    reported: Reported,
    races: Sequence[RaceTimes],
) -> SparseSummary:
    names = [variant.name for variant in plan.variants]
    cells = list(grid.values())
    ranked = [cell for cell in cells if cell.kernel.ranked]
    overall = rank(ranked, names)
    leader = names.index(overall.standings[0].variant) if overall else 0
    by_kernel = {
        kernel.name: [cell for cell in cells if cell.kernel.name == kernel.name]
        for kernel in plan.kernels
    }
    by_pattern = {
        each.value: [cell for cell in ranked if each in cell.kernel.patterns] for each in Pattern
    }
    controls = Counter(
        verdict(estimate(timed.control_gains)) for cell in cells if (timed := cell.timed(0))
    )
    bandwidths: dict[int, list[float]] = {}
    for race in races:
        bandwidths.setdefault(len(race.conditions.cores), []).append(race.bandwidth)
    return SparseSummary(
        baseline=names[0],
        compilers={
            name: toolchain.compiler(Language.C).version
            for name, toolchain in plan.toolchains.items()
        },
        matrices={
            name: MatrixSize(each.rows, each.columns, each.nonzeros)
            for name, each in matrices.items()
        },
        overall=overall,
        by_kernel=_rankings(by_kernel, names),
        by_pattern=_rankings(by_pattern, names),
        verdicts={name: _verdicts(ranked, index) for index, name in enumerate(names) if index},
        control=Control(controls.total(), controls[Verdict.FASTER] + controls[Verdict.SLOWER]),
        leader=names[leader],
        speeds=list(_speeds(grid, leader, reported)),
        compilations={name: _compilation(cells, index) for index, name in enumerate(names)},
        declined=_declined(cells),
        failures=_failures(reported),
        bandwidth={cores: statistics.median(each) for cores, each in sorted(bandwidths.items())},
        timing=[race.conditions for race in races],
    )


def _rankings(groups: Mapping[str, list[Cell]], names: Sequence[str]) -> dict[str, Ranking]:
    return {group: ranking for group, cells in groups.items() if (ranking := rank(cells, names))}


def _verdicts(cells: Sequence[Cell], variant: int) -> dict[Verdict, int]:
    counts = Counter(verdict_of(timed) for cell in cells if (timed := cell.compared(variant)))
    return {each: counts[each] for each in Verdict}


def _speeds(grid: Grid, variant: int, reported: Reported) -> Iterator[Speed]:
    for cell in grid.values():
        if cell.case and (timed := cell.timed(variant)):
            metrics = reported[cell][variant][1].metrics
            yield Speed(
                kernel=cell.kernel.name,
                version_of=cell.kernel.version_of,
                matrix=cell.matrix,
                layout=cell.layout,
                threads=cell.case.threads,
                ns_per_nonzero=metrics["ns_per_nonzero"].value,
                bandwidth_share=metrics["bandwidth_share"].value,
                in_cache=cell.case.working_bytes <= timed.race.cache_bytes,
                payoff=payoff(cell, variant, grid),
            )


def _compilation(cells: Sequence[Cell], variant: int) -> Compilation:
    by_program = {cell.kernel.program: cell.compiled[variant].inspected for cell in cells}
    files = [each for each in by_program.values() if each]
    seconds = [statistics.geometric_mean(each.cpu_seconds) for each in files if each.cpu_seconds]
    # A header's loop is compiled with each file that includes it, and is listed once.
    loops = sorted(
        (loop for each in files for loop in each.loops or ()), key=lambda each: each.vectorised
    )
    by_place = {(loop.file, loop.line): loop for loop in loops}
    has_remarks = any(each.loops is not None for each in files)
    return Compilation(
        files=len(files),
        seconds=sum(seconds) if seconds else None,
        code_bytes=sum(each.code_bytes or 0 for each in files),
        loops=[by_place[place] for place in sorted(by_place)] if has_remarks else None,
    )


def _declined(cells: Sequence[Cell]) -> list[Declined]:
    each_once = dict.fromkeys(
        Declined(cell.matrix, cell.kernel.name, cell.offer.answer.reason)
        for cell in cells
        if cell.offer.answer and cell.offer.answer.reason
    )
    return list(each_once)


def _failures(reported: Reported) -> list[Failure]:
    groups: dict[tuple[str, str, str], list[tuple[int, Result]]] = {}
    for cell, results in reported.items():
        for number, result in results:
            if result.outcome not in (Ending.VERIFIED, NOT_APPLICABLE):
                key = (cell.kernel.name, str(result.parameters["variant"]), result.outcome)
                groups.setdefault(key, []).append((number, result))
    return [
        Failure(alike[0][0], len(alike), *key, alike[0][1].findings[0].message)
        for key, alike in groups.items()
    ]
