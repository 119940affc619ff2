"""Everything that can be checked and frozen before a run starts."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from orchestrator import __version__
from orchestrator.campaign.campaign import Campaign, CampaignSection
from orchestrator.model.codec import decode, encode
from orchestrator.model.result import ABANDONED
from orchestrator.model.run import CompilerUsed, Definition, Provenance, RunState
from orchestrator.model.trial import Capacity
from orchestrator.plugin.contract import Forecast
from orchestrator.plugin.registry import AnyKind, load_kind
from workers.build.toolchain import check_all_unchanged
from workers.errors import InputError
from workers.process.artifacts import Artifacts
from workers.process.attempt import Originals, Workplace, local_attempt
from workers.process.environment import inherited
from workers.process.limits import own_limits
from workers.process.machine import this_machine
from workers.repository import checkout_of, fetched

MAX_PROTECTED_SINGLY = 32
"""Each costs a mount, so a folder with more inputs than this is protected whole."""


@dataclass(frozen=True)
class Prepared:
    definition: Definition
    kind: AnyKind
    plan: object
    workplace: Workplace

    @property
    def forecast(self) -> Forecast:
        return self.kind.forecast(self.plan)


def read_section(campaign: Campaign) -> tuple[AnyKind, CampaignSection]:
    with campaign.at("kind"):
        kind = load_kind(campaign.kind)
    return kind, campaign.validate(kind.section)


def prepare_new(
    campaign: Campaign, home: Path, snapshot_into: Path | None = None, fetch: bool = True
) -> Prepared:
    """Check a campaign and freeze its inputs; into `snapshot_into`, if none is to be kept.

    Without `fetch`, the campaign's folder is already the checkout that is wanted.
    """
    file = campaign.folder / campaign.file.name
    kind, section = read_section(campaign)
    with campaign.at("secrets"):
        environment = inherited(os.environ) | section.environment
        workplace = Workplace(home, environment, _secrets(section.secrets), limits=own_limits())
    with ExitStack() as stack, campaign.at():
        attempt = stack.enter_context(local_attempt(workplace))
        if section.repository and fetch and kind.fetches:
            with campaign.at("repository"):
                repository = stack.enter_context(
                    fetched(section.repository.url, file.parent, attempt)
                )
                repository.check_out(repository.tip_of(section.repository.branch))
            campaign.folder = repository.folder
        if snapshot_into:
            attempt.artifacts = Artifacts(snapshot_into)
        planned = kind.prepare(section, campaign, attempt)
        plan, sources = encode(planned), dict(kind.sources(planned, attempt.artifacts))
        source_folder = kind.source_folder(section, campaign)
        checkout = checkout_of(source_folder, attempt, set(sources) - {file.name})
    protected = _fewest_paths(attempt.originals) if section.protect else ()
    originals = Originals(protected, attempt.artifacts.readers, str(source_folder))
    workplace = dataclasses.replace(workplace, originals=originals)
    # The first start reads its plan back just as a resumed one will.
    stored_plan = decode(plan, kind.plan)
    provenance = Provenance(
        campaign_file=str(file),
        campaign=campaign.text,
        sweepyard=__version__,
        driver=this_machine(),
        environment=environment,
        secrets=tuple(section.secrets),
        checkout=checkout,
        options=campaign.options,
        sources=sources,
        compilers=tuple(
            CompilerUsed(name, language, compiler.real_path, compiler.version, compiler.digest)
            for name, toolchain in kind.toolchains(stored_plan).items()
            for language, compiler in toolchain.compilers.items()
        ),
        limits=dict(workplace.limits),
        originals=originals,
    )
    definition = Definition(
        name=campaign.name(section),
        kind=campaign.kind,
        plan=plan,
        metrics=kind.metrics(stored_plan),
        failures=(*kind.failures, ABANDONED),
        provenance=provenance,
        artifacts=tuple(sorted(attempt.artifacts.added)),
        format=kind.format,
    )
    return Prepared(definition, kind, stored_plan, workplace)


def prepare_again(definition: Definition, home: Path) -> Prepared:
    kind = kind_of(definition)
    plan = decode(definition.plan, kind.plan)
    workplace = workplace_of(definition, home)
    with local_attempt(workplace) as attempt:
        check_all_unchanged(kind.toolchains(plan).values(), attempt)
        kind.check_resumable(plan, attempt)
    return Prepared(definition, kind, plan, workplace)


def kind_of(definition: Definition) -> AnyKind:
    """Load the kind that can repeat this run's trials."""
    kind = load_kind(definition.kind)
    if kind.format != definition.format:
        version = definition.provenance.sweepyard
        problem = f"this run began under another version of kind `{definition.kind}`"
        raise InputError(problem, f"use Sweepyard {version} as it was then, or start a new run")
    return kind


def check_whole(state: RunState) -> None:
    if state.purged:
        raise InputError(f"`gc` has freed the sources of run {state.id}", "start a new run")


def workplace_of(definition: Definition, home: Path) -> Workplace:
    provenance = definition.provenance
    return Workplace(
        home,
        provenance.environment,
        _secrets(provenance.secrets),
        limits=provenance.limits,
        originals=provenance.originals,
    )


def check_needs(forecast: Forecast, nodes: Sequence[Capacity]) -> None:
    for needs, place in forecast.needs.items():
        suited = sum(node.meets(needs) for node in nodes)
        if 0 < suited < needs.nodes:
            problem = f"this needs {needs.nodes} nodes, and there are {suited}"
            raise InputError(problem, "run it with `--site`, or in a larger allocation", place)
        if not suited:
            offered = " or ".join(sorted(set(map(str, nodes)))) or "no node"
            remedy = f"ask for less, or join a cluster that has it (here there is {offered})"
            raise InputError(f"no node has {needs}", remedy, place)


def _fewest_paths(paths: set[Path]) -> tuple[str, ...]:
    while True:
        paths = {path for path in paths if paths.isdisjoint(path.parents)}
        counts = Counter(path.parent for path in paths)
        if len(paths) > MAX_PROTECTED_SINGLY**2:
            crowded = set(counts)
        else:
            crowded = {folder for folder, count in counts.items() if count > MAX_PROTECTED_SINGLY}
        if not crowded:
            return tuple(sorted(map(str, paths)))
        paths |= crowded


def _secrets(names: Iterable[str]) -> dict[str, str]:
    for name in names:
        if not os.environ.get(name):
            raise InputError(f"the secret {name} is not set", "export it in this shell")
    return {name: os.environ[name] for name in names}
