"""The stages of kind `sparse`: pose the problems, build the kernels, verify them, and time them."""

import dataclasses
from collections.abc import Mapping

from orchestrator.kinds.sparse import stages
from orchestrator.kinds.sparse.narrowing import narrow
from orchestrator.kinds.sparse.plan import SparsePlan, make_plan
from orchestrator.kinds.sparse.results import BUILD_FAILED, METRICS, OUTCOMES, result_of
from orchestrator.kinds.sparse.section import SparseCampaign
from orchestrator.kinds.sparse.summary import SparseSummary, summarise
from orchestrator.kinds.sparse.timing import Timekeeper
from orchestrator.kinds.sparse.tuning import tuned
from orchestrator.kinds.sparse.view import view_of
from orchestrator.model.result import Metric, Parameter
from orchestrator.model.trial import Needs
from orchestrator.plugin.contract import Forecast, Kind, Run
from workers.build.recipe import load_recipe
from workers.build.toolchain import Toolchain
from workers.process.artifacts import Artifacts
from workers.process.snapshot import digests, load_snapshot
from workers.sparse.launch import Ending


class SparseKind(Kind[SparseCampaign, SparsePlan, SparseSummary]):
    section = SparseCampaign
    plan = SparsePlan
    summary = SparseSummary
    outcomes = OUTCOMES
    failures = (Ending.WRONG, Ending.CRASHED, Ending.TIMED_OUT, BUILD_FAILED)
    prepare = staticmethod(make_plan)
    view = staticmethod(view_of)

    def forecast(self, plan: SparsePlan) -> Forecast:
        cases = len(plan.matrices) * sum(len(kernel.layouts) for kernel in plan.kernels)
        cores = max(kernel.threads for kernel in plan.kernels)
        return Forecast(
            trials=cases * len(plan.variants),
            compilations=len({kernel.program for kernel in plan.kernels}) * len(plan.variants),
            needs={Needs(cores, 0, plan.node_type): plan.needs_place},
            remark=f"That is each variant in {cases:,} cases of a kernel, a matrix and a layout.",
        )

    def metrics(self, plan: SparsePlan) -> dict[str, Metric]:
        return METRICS

    def narrowed(self, plan: SparsePlan, parameters: Mapping[str, Parameter]) -> SparsePlan:
        return narrow(plan, parameters)

    def sources(self, plan: SparsePlan, artifacts: Artifacts) -> Mapping[str, str]:
        trees = (load_recipe(kernel.program.listed, artifacts).tree for kernel in plan.kernels)
        return digests(dict(f for tree in trees for f in load_snapshot(tree, artifacts).items()))

    def toolchains(self, plan: SparsePlan) -> Mapping[str, Toolchain]:
        return plan.toolchains

    def stages(self, plan: SparsePlan, run: Run) -> SparseSummary:
        matrices = run.stage("generate", lambda: stages.make_matrices(plan, run))
        offers = run.stage("pose", lambda: stages.pose_problems(plan, matrices, run))
        search = ""
        if plan.budget:
            plan, search = run.stage("search", lambda: tuned(plan, offers, run))
        builds, node_type = run.stage("build", lambda: stages.build_kernels(plan, run))
        compiled = run.stage(
            "inspect", lambda: stages.inspect_kernels(plan, builds, node_type, run)
        )
        grid = stages.make_grid(plan, offers, compiled)
        run.stage("verify", lambda: stages.verify_cells(grid.values(), node_type, run))
        races = []
        if plan.timing:
            timekeeper = Timekeeper(run, plan.timing, node_type)
            races = run.stage("time", lambda: timekeeper.time_cells(grid))
            run.stage("duel", lambda: timekeeper.hold_duels(grid))
        reported = {}
        for cell in grid.values():
            results = [result_of(cell, each, grid, node_type) for each in range(len(plan.variants))]
            reported[cell] = [(run.report(result), result) for result in results]
        return dataclasses.replace(summarise(plan, matrices, grid, reported, races), search=search)
