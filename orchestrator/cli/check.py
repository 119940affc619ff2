"""`check` and `schema`."""

import os
import tempfile
from pathlib import Path

from orchestrator.batch.estimate import Estimate, estimate
from orchestrator.batch.registry import enclosing_allocation
from orchestrator.batch.site import read_site
from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.schema import campaign_schema
from orchestrator.cli.output import Json, SiteName, print_json
from orchestrator.dispatch.local_executor import this_node
from orchestrator.engine.prepare import check_needs, prepare_new
from orchestrator.model.phrases import counted, node_hours
from orchestrator.model.settings import Settings
from orchestrator.model.site import ClusterSite
from orchestrator.model.terminal import printable
from orchestrator.plugin.registry import installed_kinds, load_kind
from orchestrator.store.database import open_store
from workers.process.scratch import scratch_root


def check(file: Path, /, *, site: SiteName = "", json: Json = False) -> None:
    settings = Settings.from_environment()
    cluster = read_site(site, settings.home) if site else None
    with open_store(settings) as store, tempfile.TemporaryDirectory(dir=scratch_root()) as unkept:
        prepared = prepare_new(Campaign(file), settings.home, snapshot_into=Path(unkept))
        cost = cluster and estimate(store, prepared, cluster)
    definition, forecast = prepared.definition, prepared.forecast
    if not (site or os.environ.get("RAY_ADDRESS") or enclosing_allocation(settings.home)):
        check_needs(forecast, [this_node().capacity])
    if json:
        counts = {"trials": forecast.trials, "compilations": forecast.compilations}
        named = {"name": definition.name, "kind": definition.kind}
        hours = {"node_hours": cost.node_hours, "node_hours_basis": cost.basis} if cost else {}
        print_json({**named, **counts, "remark": forecast.remark, **hours})
        return
    work = {"trial": forecast.trials, "compilation": forecast.compilations}
    known = " and ".join(counted(count, noun) for noun, count in work.items() if count)
    print(printable(f"{file} is valid. Known in advance: {known or 'nothing'}."))
    if forecast.remark:
        print(forecast.remark)
    if cluster and cost:
        print(printable(_cost_in_words(cost, cluster)))


def _cost_in_words(cost: Estimate, site: ClusterSite) -> str:
    if cost.node_hours is None:
        return f"Cannot tell its node-hours, because {cost.basis}."
    words = f"It should use about {node_hours(cost.node_hours)}, {cost.basis}."
    if site.node_hours is not None and cost.node_hours > site.node_hours:
        words += f" The site allows only {site.node_hours:g}, so it would stop unfinished."
    return words


def schema() -> None:
    print_json(campaign_schema({k: load_kind(k).section for k in sorted(installed_kinds().names)}))
