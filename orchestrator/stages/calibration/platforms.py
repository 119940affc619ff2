"""Checks a platform's keys, and has it measured."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.document import Key, read_text
from orchestrator.model.trial import Finished, Needs, Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.section import ToolchainSection
from orchestrator.stages.build.variants import VariantReader
from orchestrator.stages.calibration.section import PlatformKeys
from workers.build.toolchain import search_path
from workers.errors import InputError
from workers.prediction.measuring.calibration import Part, Survey, Surveyed, platform_from, survey
from workers.prediction.measuring.target import SIMGRID, Target, check_commands, library_setup
from workers.prediction.timing.platform import Platform
from workers.process import template
from workers.process.attempt import Attempt

SIMULATED_RANKS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)


@dataclass(frozen=True)
class PlatformPlan:
    target: Target
    ranks: tuple[int, ...]
    """To calibrate with."""
    cores: int
    """Of one node."""
    node_type: str
    quick: bool
    place: str

    def needs(self, ranks: int) -> Needs:
        """Say what a run with these ranks needs. A simulation is not timed, and takes one core."""
        if self.target.cluster:
            return Needs(node_type=self.node_type)
        nodes = math.ceil(ranks / (self.target.ranks_per_node or ranks))
        return Needs(min(ranks, self.cores), 0, self.node_type, True, nodes)

    def is_crowded(self, ranks: int) -> bool:
        """Tell whether ranks have to share cores, so that their time says nothing."""
        return not (self.target.cluster or self.target.ranks_per_node) and ranks > self.cores

    def surveys(self, collectives: tuple[str, ...] | None = None) -> Iterator[Trial[Surveyed]]:
        # A simulated cluster is taken to have a node for each rank, with this machine's core.
        busy = [1] if self.target.cluster else sorted({1, min(max(self.ranks), self.cores)})
        for ranks in busy:
            request = Survey(self.target, Part.PROCESSOR, ranks, self.quick)
            yield Trial(survey, request, Needs(ranks, 0, self.node_type, True))
        parts = [(Part.NETWORK, each) for each in self.ranks if each > 1]
        for part, ranks in [(Part.MESSAGES, 2), *parts] if parts else []:
            yield Trial(
                survey, Survey(self.target, part, ranks, self.quick, collectives), self.needs(ranks)
            )


@dataclass(frozen=True)
class PlatformReader:
    campaign: Campaign
    compiler: str
    toolchains: Mapping[str, ToolchainSection]
    attempt: Attempt

    def read(self, name: str, keys: PlatformKeys, ranks: Sequence[int], *path: Key) -> PlatformPlan:
        campaign, cores = self.campaign, keys.ranks_per_node or len(os.sched_getaffinity(0))
        with campaign.at(*path):
            target = self._target(name, keys, path)
        if not ranks and keys.simgrid:
            ranks = SIMULATED_RANKS
        ranks = ranks or [cores, *(each for each in _halves_and_powers() if each < cores)]
        plan = PlatformPlan(
            target,
            tuple(sorted(set(ranks))),
            cores,
            keys.node_type,
            keys.quick,
            campaign.place(*path),
        )
        if plan.is_crowded(max(ranks)):
            problem = f"{max(ranks)} ranks on {cores} cores would only measure their crowding"
            remedy = "give fewer; a cluster needs `ranks_per_node` in a campaign file, or SimGrid"
            raise InputError(problem, remedy, plan.place)
        return plan

    def _target(self, name: str, keys: PlatformKeys, path: Sequence[Key]) -> Target:
        campaign, attempt = self.campaign, self.attempt
        toolchain_name = next(iter(template.split(self.compiler)), "")
        described = self.toolchains.get(toolchain_name, ToolchainSection())
        setup = (*described.setup, *keys.setup)
        if library := SIMGRID if keys.simgrid else keys.mpi:
            setup += (library_setup(library, search_path(setup, attempt), attempt.workplace.home),)
        check_commands(search_path(setup, attempt))
        reader = VariantReader(
            campaign, {toolchain_name: described.model_copy(update={"setup": setup})}, attempt
        )
        variant = reader.one(self.compiler, campaign.place("compiler"))
        with campaign.at(*path, "launcher"):
            if template.parse(keys.launcher).names != ("ranks",):
                raise InputError(
                    "the launcher needs ${ranks}, and can have no other placeholder",
                    "write it like `srun -n ${ranks}`",
                )
        target = Target(name, reader.toolchains[variant.toolchain], variant.flags, keys.launcher)
        if not keys.simgrid:
            return replace(target, ranks_per_node=keys.ranks_per_node or 0)
        with campaign.at(*path, "simgrid"):
            text = read_text(campaign.folder / os.path.expanduser(keys.simgrid))
        return replace(
            target,
            cluster=attempt.artifacts.keep(text.lstrip().encode()),
            options=tuple(template.split(keys.options)),
        )


def _halves_and_powers() -> list[int]:
    return [each << shift for shift in range(12) for each in (2, 3)]


def calibrated(
    plan: PlatformPlan, run: Run, collectives: tuple[str, ...] | None = None
) -> tuple[Platform, list[tuple[Survey, Finished[Surveyed]]]]:
    trials = list(plan.surveys(collectives))
    finishes = [
        (trial.description, each) for trial, each in zip(trials, run.map(trials), strict=True)
    ]
    for _, each in finishes:
        if not each.answer or each.answer.failure:
            why = each.answer.failure if each.answer else each.fault
            raise InputError(f"{plan.target.name} cannot be calibrated: {why}", "", plan.place)
    surveyed = [(survey, each.answer) for survey, each in finishes if each.answer]
    platform = platform_from(plan.target, surveyed, run.artifacts)
    return replace(platform, ranks_per_node=1 if platform.simulated else plan.cores), finishes
