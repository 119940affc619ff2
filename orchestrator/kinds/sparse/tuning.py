"""Searches for the flags under which the kernels are fastest, and still verified."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.kinds.sparse import stages
from orchestrator.kinds.sparse.cells import Compiled, Entrant, Grid
from orchestrator.kinds.sparse.plan import SparsePlan
from orchestrator.kinds.sparse.timing import Timekeeper
from orchestrator.model.phrases import counted
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.variants import Variant
from orchestrator.stages.tuning.budget import Budget
from orchestrator.stages.tuning.search import Search, shares_of
from orchestrator.stages.tuning.space import Candidate, space_of
from orchestrator.stages.tuning.track import Contender, Track
from workers.build.families import Language
from workers.build.flags import Flags
from workers.process.timing import Policy
from workers.sparse.programs import EXECUTABLE
from workers.statistics import Estimate, Logs, geometric_mean


@dataclass(eq=False, kw_only=True)
class VerifiedKernels(Contender):
    grid: Grid
    """Of one variant, and only the cells that have a case."""


def tuned(plan: SparsePlan, offers: stages.Offers, run: Run) -> tuple[SparsePlan, str]:
    """Add the search's winner to the variants, among which it is timed afresh. Say how it went."""
    if not (plan.budget and plan.timing):
        return plan, ""
    track = _KernelTrack(run, plan, offers, plan.budget, plan.timing)
    if not (baseline := track.verified(plan.variants[0])).is_right:
        return plan, "There was no search, since the baseline is not verified in every case."
    toolchains = {name: (each, Language.C) for name, each in plan.toolchains.items()}
    search = Search(run, track, baseline)
    search.climb(space_of(run, toolchains, plan.variants[0], plan.seed))
    shares = shares_of(search.shrink())
    tried = f"A search of {counted(len(track.tried), 'build')}"
    if not search.best.candidate:
        return plan, f"{tried} found nothing faster than the baseline."
    winner = _variant(search.best.candidate)
    parts = "".join(f"; {flags} gives {share:.0%}" for flags, share in shares.items() if share)
    variants = tuple(dict.fromkeys([*plan.variants, winner]))
    return dataclasses.replace(plan, variants=variants), f"{tried} led to `{winner.name}`{parts}."


def _variant(candidate: Candidate) -> Variant:
    return Variant(candidate.toolchain, Flags(candidate.words()))


class _KernelTrack(Track[VerifiedKernels]):
    def __init__(
        self, run: Run, plan: SparsePlan, offers: stages.Offers, budget: Budget, policy: Policy
    ) -> None:
        super().__init__(run, budget)
        self._plan = dataclasses.replace(plan, kernels=tuple(k for k in plan.kernels if k.ranked))
        self._offers = offers
        self._policy = dataclasses.replace(policy, drops_losers=True)
        self._node_type = plan.node_type

    def build_and_check(self, candidate: Candidate) -> VerifiedKernels:
        return dataclasses.replace(self.verified(_variant(candidate)), candidate=candidate)

    def verified(self, variant: Variant) -> VerifiedKernels:
        plan = dataclasses.replace(self._plan, variants=(variant,), node_type=self._node_type)
        builds, self._node_type = stages.build_kernels(plan, self._run)
        compiled = {program: [Compiled(build, None)] for program, (build,) in builds.items()}
        whole = stages.make_grid(plan, self._offers, compiled)
        grid = {key: cell for key, cell in whole.items() if cell.case}
        stages.verify_cells(grid.values(), self._node_type, self._run)
        entrants = [cell.entrants[0] for cell in grid.values()]
        is_right = bool(grid) and all(each and each.is_verified for each in entrants)
        code = tuple(build.executables.get(EXECUTABLE) for (build,) in builds.values())
        return VerifiedKernels(code=code, ran=is_right, is_right=is_right, grid=grid)

    def race(
        self, against: VerifiedKernels, rivals: Sequence[VerifiedKernels], repeat: int = 0
    ) -> list[Estimate | None]:
        grid: Grid = {}
        for key, cell in against.grid.items():
            entrants: list[Entrant | None] = [
                Entrant(entrant.built, entrant.verification)
                for each in (against, *rivals)
                for entrant in each.grid[key].distinct_entrants
            ]
            grid[key] = dataclasses.replace(cell, entrants=entrants)
        if rivals:
            Timekeeper(self._run, self._policy, self._node_type, repeat).time_cells(grid)

        def speedup(position: int) -> Estimate | None:
            timings = [cell.compared(position) for cell in grid.values()]
            terms: list[tuple[float, Logs]] = [(1 / len(grid), e.gains) for e in timings if e]
            return geometric_mean(terms) if len(terms) == len(grid) else None

        return [speedup(position) for position in range(1, len(rivals) + 1)]
